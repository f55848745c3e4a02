"""Classifiers: their cards, training, activation and the protein map."""

import io
from typing import Any, BinaryIO, cast

from django import forms
from django.contrib import messages
from django.http import FileResponse, Http404, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse

from atlas.errors import InputError
from atlas.models import Classifier, Cohort, Job, ProteinMap, Role, Task
from atlas.models.ledger import OPEN_STATES
from atlas.pages.base import Request, action, attempt, cached_plot, page, render_live
from atlas.pages.listing import add_choices, optional_choice
from atlas.training import cards, exchange, jobs
from atlas.training import request as options
from atlas.training.plots import protein_scatter
from atlas.training.request import TrainingRequest
from imaging.learning.choices import LEARNERS, SELECTIONS

VERSIONS_SHOWN = 20
METHOD_DEFAULT = "The method's own"


class TrainingForm(forms.Form):
    """For one task, since the units and classes depend on it."""

    method = forms.ChoiceField(choices=options.METHODS)
    cohort = optional_choice("Learn from", "Every labelled or reviewed image", ())
    activate = forms.ChoiceField(label="Make it active", choices=options.ACTIVATIONS)
    name = forms.CharField(max_length=options.MAX_NAME_LENGTH, required=False, help_text="Optional.")
    preset = forms.ChoiceField(label="Fetch from the Atlas first", choices=options.PRESETS, required=False)
    size = forms.IntegerField(label="Images to fetch", initial=TrainingRequest.size)
    learner = optional_choice("Learner", METHOD_DEFAULT, LEARNERS.items())
    selection = optional_choice("Feature selection", METHOD_DEFAULT, SELECTIONS.items())
    features = forms.ChoiceField(choices=options.FEATURES)
    unit = optional_choice("Unit", METHOD_DEFAULT, ())
    classes = optional_choice("Classes", METHOD_DEFAULT, ())
    folds = forms.IntegerField(initial=TrainingRequest.folds)

    BASIC = ("method", "cohort", "activate", "name")

    def __init__(self, task: Task, data: Any) -> None:
        super().__init__(data)
        add_choices(self, "cohort", ((one.name, one.label) for one in Cohort.objects.order_by("name")))
        add_choices(self, "unit", options.UNITS[task].items())
        add_choices(self, "classes", options.CLASS_SETS[task].items())


@page()
def classifier_list(request: Request) -> HttpResponse:
    ordered = Classifier.objects.order_by("-active", "-pk")
    tasks = [
        (task, [(row, cards.headline(row)) for row in ordered.filter(task=task)[:VERSIONS_SHOWN]])
        for task in Task
    ]
    open_jobs = Job.objects.filter(kind__in=[jobs.TRAIN, jobs.ACTIVATE], state__in=OPEN_STATES).order_by("pk")
    return render_live(request, "classifiers/list.html", {"tasks": tasks, "open_jobs": open_jobs})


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
    return cached_plot(
        lambda: protein_scatter(
            shown.points, shown.clusters, link=lambda point: reverse("protein", args=[point["protein"]])
        ),
        "map",
        pk,
        shown.created_at,
    )


@action(Role.CURATOR)
def draw_map(request: Request) -> HttpResponse:
    return redirect("job", jobs.queue_protein_map(user=request.user).pk)
