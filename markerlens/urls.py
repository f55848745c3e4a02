from django.urls import include, path

urlpatterns = [
    path("api/v1/", include("screening.api.urls")),
    path("", include("screening.pages.urls")),
]
