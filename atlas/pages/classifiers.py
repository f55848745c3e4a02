"""Classifiers: their cards, training, activation and the protein map."""

import io
from typing import BinaryIO, cast

from django.contrib import messages
from django.http import FileResponse, Http404, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse

from atlas.errors import InputError
from atlas.models import Classifier, Job, ProteinMap, Role, Task
from atlas.models.ledger import OPEN_STATES
from atlas.pages.access import Request, action, attempt, page
from atlas.pages.plots import kept_plot
from atlas.pages.training_form import TrainingForm
from atlas.training import cards, exchange, jobs
from atlas.training.plots import protein_scatter
from atlas.training.request import TrainingRequest

VERSIONS_SHOWN = 20


@page()
def classifier_list(request: Request) -> HttpResponse:
    ordered = Classifier.objects.order_by("-active", "-pk")
    tasks = [
        (task, [(row, cards.headline(row)) for row in ordered.filter(task=task)[:VERSIONS_SHOWN]])
        for task in Task
    ]
    under_way = Job.objects.filter(kind__in=[jobs.TRAIN, jobs.ACTIVATE], state__in=OPEN_STATES).order_by("pk")
    return render(request, "classifiers/list.html", {"tasks": tasks, "open_jobs": under_way})


@page()
def classifier(request: Request, pk: int) -> HttpResponse:
    shown = get_object_or_404(Classifier, pk=pk)
    return render(request, "classifiers/card.html", {"classifier": shown, "card": cards.describe(shown)})


@page(Role.ADMIN, form=True)
def train(request: Request, task: str) -> HttpResponse:
    if task not in Task.values:
        raise Http404
    form = TrainingForm(Task(task), request.POST or None)
    job = attempt(
        form, lambda values: jobs.queue_training(TrainingRequest(task, **values), user=request.user)
    )
    if job:
        return redirect("job", job.pk)
    return render(request, "classifiers/train.html", {"task": Task(task), "form": form})


@action(Role.ADMIN)
def activate(request: Request, pk: int) -> HttpResponse:
    return redirect("job", jobs.queue_activation(get_object_or_404(Classifier, pk=pk), user=request.user).pk)


@action(Role.ADMIN)
def roll_back(request: Request, task: str) -> HttpResponse:
    return redirect("job", jobs.queue_rollback(task, user=request.user).pk)


@page()
def export(request: Request, pk: int) -> FileResponse:
    name, data = exchange.export_classifier(get_object_or_404(Classifier, pk=pk, file__isnull=False))
    return FileResponse(io.BytesIO(data), as_attachment=True, filename=name)


@action(Role.ADMIN)
def import_file(request: Request) -> HttpResponse:
    files = request.FILES.getlist("file")
    if not files:
        raise InputError("Choose a classifier's file")
    imported, is_new = exchange.import_classifier(cast(BinaryIO, files[0].open()))
    messages.success(
        request, "Imported. It is not active yet." if is_new else "This classifier is already here."
    )
    return redirect("classifier", imported.pk)


@page()
def protein_map(request: Request) -> HttpResponse:
    return render(request, "classifiers/map.html", {"map": ProteinMap.objects.defer("points").last()})


@page()
def map_plot(request: Request, pk: int) -> HttpResponse:
    shown = get_object_or_404(ProteinMap.objects.defer("points"), pk=pk)
    return kept_plot(
        lambda: protein_scatter(
            shown.points, shown.clusters, link=lambda at: reverse("protein", args=[at["protein"]])
        ),
        "map",
        pk,
        shown.created_at,
    )


@action(Role.CURATOR)
def draw_map(request: Request) -> HttpResponse:
    return redirect("job", jobs.queue_protein_map(user=request.user).pk)
