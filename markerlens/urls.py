"""The dashboard's routes, in the order of its sections. The REST API's are in `api_urls`."""

import gc

from django.contrib.auth.decorators import login_not_required
from django.contrib.auth.views import LogoutView
from django.urls import include, path, register_converter

from atlas.models.kinds import KINDS, ImageKind, kind_named
from atlas.pages import accounts, classifiers, data, decisions, images, teaching, work
from screening.pages import evidence, overview, proteins, review, runs, screens


class KindConverter:
    """Gives a view the `ImageKind`. `reverse` takes a kind or its name."""

    regex = "|".join(kind.name for kind in KINDS)

    def to_python(self, value: str) -> ImageKind:
        return kind_named(value)

    def to_url(self, value: ImageKind | str) -> str:
        return str(value)


register_converter(KindConverter, "kind")

urlpatterns = [
    path("api/v1/", include("markerlens.api_urls")),
    # Overview and work
    path("", overview.overview, name="overview"),
    path("work/", work.work, name="work"),
    path("work/now/", work.work_panel, name="work-panel"),
    path("work/retry/", work.retry_analysis, name="retry-analyses"),
    path("work/retry/<int:pk>/", work.retry_analysis, name="retry-analysis"),
    path("jobs/<int:pk>/", work.job, name="job"),
    path("jobs/<int:pk>/retry/", work.retry, name="retry-job"),
    # Proteins and their images
    path("proteins/", proteins.protein_list, name="proteins"),
    path("proteins/<int:pk>/", proteins.protein, name="protein"),
    path("<kind:kind>s/<int:pk>/", review.image, name="image"),
    path("<kind:kind>s/<int:pk>/pictures/<slug:key>/<name>", images.image_picture, name="picture"),
    path("fields/<int:pk>/cells.geojson", images.cells, name="cells"),
    # Review
    path("review/", review.review_queue, name="review"),
    path("review/start/", review.start_review, name="start-review"),
    path("review/decisions/", review.decisions, name="decisions"),
    path("review/blind/<kind:kind>s/", decisions.blind_read, name="blind-read"),
    path("review/agreement/", decisions.agreement, name="agreement"),
    path("<kind:kind>s/<int:pk>/accept/", decisions.accept, name="accept"),
    path("<kind:kind>s/<int:pk>/correct/", decisions.correct, name="correct"),
    path("<kind:kind>s/<int:pk>/exclude/", decisions.exclude, name="exclude"),
    path("<kind:kind>s/<int:pk>/undo/", decisions.undo, name="undo"),
    path("<kind:kind>s/<int:pk>/second-read/", decisions.second_read, name="second-read"),
    path("cores/<int:pk>/region/", decisions.draw_region, name="region"),
    # A cohort's scoring
    path("cohorts/<int:pk>/", teaching.cohort, name="cohort"),
    path("cohorts/<int:pk>/thresholds/", teaching.thresholds, name="thresholds"),
    path("cohorts/<int:pk>/strokes/", teaching.apply_strokes, name="apply-strokes"),
    path("cohorts/<int:pk>/undo/", teaching.undo, name="undo-scoring"),
    path("cores/<int:pk>/teach/", teaching.teach, name="teach"),
    path("cores/<int:pk>/teach/preview/", teaching.preview_strokes, name="preview-strokes"),
    # Screens and their runs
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
    # Data
    path("data/", data.data, name="data"),
    path("data/sync/", data.sync, name="sync"),
    path("data/check/", data.check_upload, name="upload-check"),
    path("data/uploads/", data.start_upload, name="upload-start"),
    path("data/uploads/<int:pk>/files/", data.add_files, name="upload-files"),
    path("data/uploads/<int:pk>/submit/", data.submit, name="upload-submit"),
    path("data/batches/<int:pk>/", data.batch, name="batch"),
    path("data/batches/<int:pk>/withdraw/", data.withdraw, name="withdraw"),
    # Classifiers
    path("classifiers/", classifiers.classifier_list, name="classifiers"),
    path("classifiers/import/", classifiers.import_file, name="import-classifier"),
    path("classifiers/map/", classifiers.protein_map, name="protein-map"),
    path("classifiers/map/<int:pk>/", classifiers.map_plot, name="map-plot"),
    path("classifiers/map/draw/", classifiers.draw_map, name="draw-map"),
    path("classifiers/<int:pk>/", classifiers.classifier, name="classifier"),
    path("classifiers/<int:pk>/activate/", classifiers.activate, name="activate"),
    path("classifiers/<int:pk>/file/", classifiers.export, name="export-classifier"),
    path("classifiers/<slug:task>/train/", classifiers.train, name="train"),
    path("classifiers/<slug:task>/roll-back/", classifiers.roll_back, name="roll-back"),
    # Accounts
    path("login/", accounts.Login.as_view(), name="login"),
    path("logout/", login_not_required(LogoutView.as_view()), name="logout"),
    path("account/", accounts.account, name="account"),
    path("account/tokens/", accounts.create_token, name="create-token"),
    path("account/tokens/<int:pk>/revoke/", accounts.revoke_token, name="revoke-token"),
    path("people/", accounts.people_list, name="people"),
    path("people/<int:pk>/access/", accounts.change_access, name="change-access"),
    path("people/<int:pk>/password/", accounts.reset_password, name="reset-password"),
]

# Every library is loaded by now. Scanning their objects for garbage would stall one request in twenty.
gc.freeze()
