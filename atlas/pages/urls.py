from django.contrib.auth.decorators import login_not_required
from django.contrib.auth.views import LogoutView
from django.urls import path, register_converter
from django.urls.converters import StringConverter

from atlas.pages import (
    accounts,
    batches,
    classifiers,
    decisions,
    import_data,
    people,
    pictures,
    second_reads,
    work,
)


class KindConverter(StringConverter):
    regex = "core|field"


register_converter(KindConverter, "kind")

urlpatterns = [
    path("login/", accounts.Login.as_view(), name="login"),
    path("logout/", login_not_required(LogoutView.as_view()), name="logout"),
    path("account/", accounts.account, name="account"),
    path("account/tokens/", accounts.create_token, name="create-token"),
    path("account/tokens/<int:pk>/revoke/", accounts.revoke_token, name="revoke-token"),
    path("people/", people.people_list, name="people"),
    path("people/<int:pk>/access/", people.change_access, name="change-access"),
    path("people/<int:pk>/password/", people.reset_password, name="reset-password"),
    path("work/", work.work, name="work"),
    path("work/now/", work.work_panel, name="work-panel"),
    path("work/retry/", work.retry_analysis, name="retry-analyses"),
    path("work/retry/<int:pk>/", work.retry_analysis, name="retry-analysis"),
    path("jobs/<int:pk>/", work.job, name="job"),
    path("jobs/<int:pk>/retry/", work.retry, name="retry-job"),
    path("<kind:kind>s/<int:pk>/pictures/<slug:key>/<name>", pictures.image_picture, name="picture"),
    path("fields/<int:pk>/cells.geojson", pictures.cells, name="cells"),
    path("<kind:kind>s/<int:pk>/accept/", decisions.accept, name="accept"),
    path("<kind:kind>s/<int:pk>/correct/", decisions.correct, name="correct"),
    path("<kind:kind>s/<int:pk>/exclude/", decisions.exclude, name="exclude"),
    path("<kind:kind>s/<int:pk>/undo/", decisions.undo, name="undo"),
    path("<kind:kind>s/<int:pk>/second-read/", decisions.second_read, name="second-read"),
    path("cores/<int:pk>/region/", decisions.draw_region, name="region"),
    path("review/blind/<kind:kind>s/", second_reads.blind_read, name="blind-read"),
    path("review/agreement/", second_reads.agreement, name="agreement"),
    path("data/", import_data.data, name="data"),
    path("data/sync/", import_data.sync, name="sync"),
    path("data/check/", import_data.check_upload, name="upload-check"),
    path("data/uploads/", import_data.start_upload, name="upload-start"),
    path("data/uploads/<int:pk>/files/", import_data.add_files, name="upload-files"),
    path("data/uploads/<int:pk>/submit/", import_data.submit, name="upload-submit"),
    path("data/batches/<int:pk>/", batches.batch, name="batch"),
    path("data/batches/<int:pk>/withdraw/", batches.withdraw, name="withdraw"),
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
]
