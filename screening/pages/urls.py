from django.urls import path

from screening.pages import evidence, overview, protein, protein_list, review, runs, screens

urlpatterns = [
    path("", overview.overview, name="overview"),
    path("proteins/", protein_list.protein_list, name="proteins"),
    path("proteins/<int:pk>/", protein.protein, name="protein"),
    path("<kind:kind>s/<int:pk>/", review.image, name="image"),
    path("review/", review.review_queue, name="review"),
    path("review/start/", review.start_review, name="start-review"),
    path("review/decisions/", review.decisions, name="decisions"),
    path("screens/", screens.screen_list, name="screens"),
    path("screens/new/", screens.new_screen, name="new-screen"),
    path("screens/<int:pk>/", screens.screen, name="screen"),
    path("screens/<int:pk>/run/", screens.run_now, name="run-now"),
    path("screens/<int:pk>/schedule/", screens.set_schedule, name="schedule"),
    path("runs/<int:pk>/", runs.run, name="run"),
    path("runs/<int:pk>/volcano/", runs.volcano, name="volcano"),
    path("runs/<int:pk>/compare/", runs.compare, name="compare"),
    path("runs/<int:pk>/files/<name>", runs.run_file, name="run-file"),
    path("runs/<int:run>/proteins/<int:protein>/", evidence.result, name="result"),
    path("runs/<int:run>/proteins/<int:protein>/verdict/", evidence.verdict, name="verdict"),
]
