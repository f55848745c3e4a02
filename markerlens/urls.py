import gc

from django.urls import include, path

urlpatterns = [
    path("api/v1/", include("markerlens.api_urls")),
    path("", include("atlas.pages.urls")),
    path("", include("screening.pages.urls")),
]

# Every library is loaded by now. Left to the collector, its objects would stall one request in twenty.
gc.freeze()
