"""The REST API's routes, under /api/v1/. The reference lists them in this order."""

from django.urls import path, re_path
from drf_spectacular.views import SpectacularJSONAPIView
from rest_framework.routers import SimpleRouter

from atlas.api import (
    batches,
    classifiers,
    entry,
    images,
    jobs,
    people,
    predictions,
    proteins,
    reviews,
    teaching,
    uploads,
)
from screening.api import exports, runs, screens

app_name = "api"

router = SimpleRouter()
for prefix, views in {
    # Ingest
    "uploads": uploads.Uploads,
    "drafts": uploads.Drafts,
    "batches": batches.Batches,
    "batches/(?P<batch>[0-9]{1,18})/rows": batches.Rows,
    "syncs": jobs.Syncs,
    # Catalog and images
    "cohorts": proteins.Cohorts,
    "proteins": proteins.Proteins,
    "antibodies": proteins.Antibodies,
    "fields": images.Fields,
    "cells": predictions.Cells,
    "cores": images.Cores,
    "predictions": predictions.Predictions,
    "reviews": reviews.Reviews,
    "scorer-versions": teaching.ScorerVersions,
    # Screens
    "screens": screens.Screens,
    "runs": runs.Runs,
    "results": runs.Results,
    # Classifiers
    "trainings": classifiers.Trainings,
    "classifiers": classifiers.Classifiers,
    # Work and accounts
    "jobs": jobs.Jobs,
    "users": people.Users,
    "tokens": people.Tokens,
}.items():
    router.register(prefix, views, basename=prefix.rpartition("/")[2])

urlpatterns = [
    *router.urls,
    re_path(
        r"^runs/(?P<pk>[0-9]{1,18})/files/(?P<file>[^/]+)\Z",
        runs.Runs.as_view({"get": "file"}),
        name="runs-file",
    ),
    re_path(
        r"^exports/(?P<table>[a-z]+)\.csv\Z", exports.Exports.as_view({"get": "retrieve"}), name="exports"
    ),
    path("schema/", SpectacularJSONAPIView.as_view(), name="schema"),
    path("docs/", entry.Docs.as_view(), name="docs"),
    path("", entry.Index.as_view(), name="index"),
    re_path("", entry.unmatched),
]
