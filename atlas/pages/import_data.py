"""Brings data in: genes from the Atlas, or a lab's own files with their sheet."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from django import forms
from django.http import HttpResponse, JsonResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.template.loader import render_to_string
from django.urls import reverse

from atlas.catalog.cohorts import DEFAULT_COHORT
from atlas.catalog.tissues import CANCERS
from atlas.errors import InputError, MarkerlensError
from atlas.files.uploads.incoming import Incoming, incoming
from atlas.files.uploads.manifest import TABLE_ENDINGS, Parcel, open_parcel
from atlas.ingest.batches import Outcome
from atlas.ingest.uploads import service
from atlas.ingest.uploads.service import check_parcel, submit_upload
from atlas.models import Cohort, Role, Upload
from atlas.pages.access import Request, View, action, attempt, cleaned, page
from atlas.pages.batches import newest_batches
from atlas.pages.gene_field import GenesField
from atlas.pages.listing import optional_choice, page_of
from atlas.sync.request import SyncRequest, queue_sync

LISTED_PROBLEMS = 200
BATCHES_PER_PAGE = 20


class SyncForm(forms.Form):
    genes = GenesField(
        required=False,
        help_text="Symbols, synonyms or Ensembl ids, or colon-markers for 22 known markers.",
    )
    cancer = optional_choice("Cancer type", "Every tissue", [(name, name.capitalize()) for name in CANCERS])
    cancer.help_text = "With its normal tissue. Every tissue means 576 cores for each antibody."
    images = forms.ChoiceField(
        choices={
            "all": "Cores and fields",
            "tissue": "Cores only",
            "fields": "Fields only",
            "none": "Labels only",
        }
    )
    tables = forms.BooleanField(required=False, label="Also fetch the Atlas's tables, which cover every gene")


class CohortForm(forms.Form):
    cohort = forms.CharField(max_length=100, required=False)


@page()
def data(request: Request) -> HttpResponse:
    return _data_page(request, SyncForm(initial=request.GET.dict()))


@action(Role.CURATOR)
def sync(request: Request) -> HttpResponse:
    def queue(values: dict[str, Any]) -> int:
        return queue_sync(SyncRequest(**values), user=request.user).pk

    form = SyncForm(request.POST)
    return redirect("job", job) if (job := attempt(form, queue)) else _data_page(request, form)


def _data_page(request: Request, form: SyncForm) -> HttpResponse:
    context = {
        "form": form,
        "page": page_of(request, newest_batches(), size=BATCHES_PER_PAGE),
        "cohorts": Cohort.objects.exclude(name=Cohort.ATLAS_NAME).order_by("name"),
        "default_cohort": DEFAULT_COHORT,
        "table_endings": " ".join(TABLE_ENDINGS),
    }
    return render(request, "data/data.html", context)


def _upload_step(view: Callable[..., HttpResponse]) -> View:
    """The page's script sends these, and shows a refusal's text in place."""

    @wraps(view)
    def step(request: Request, **arguments: Any) -> HttpResponse:
        try:
            return view(request, **arguments)
        except MarkerlensError as error:
            return JsonResponse({"refusal": str(error)})

    return action(Role.CURATOR)(step)


@_upload_step
def check_upload(request: Request) -> HttpResponse:
    """The dry run. Files too many to send twice are given by name alone."""
    names = request.POST.get("names", "").splitlines()
    writer = check_parcel(_parcel(request), names=names)
    problems = [item for item in writer.items if item.outcome in (Outcome.FAILED, Outcome.SKIPPED)]
    context = {
        "batch": writer.batch,
        "valid": len(writer.items) - len(problems),
        "problem_count": len(problems),
        "problems": problems[:LISTED_PROBLEMS],
        "names_only": bool(names),
    }
    return JsonResponse({"report": render_to_string("data/dry_run.html", context)})


@_upload_step
def start_upload(request: Request) -> HttpResponse:
    upload = service.start_upload(_parcel(request), user=request.user)
    return JsonResponse({step: reverse(f"upload-{step}", args=[upload.pk]) for step in ("files", "submit")})


@_upload_step
def add_files(request: Request, pk: int) -> HttpResponse:
    service.add_files(_own_upload(request, pk), _files(request))
    return JsonResponse({})


@_upload_step
def submit(request: Request, pk: int) -> HttpResponse:
    return JsonResponse({"batch": reverse("batch", args=[submit_upload(_own_upload(request, pk)).pk])})


def _own_upload(request: Request, pk: int) -> Upload:
    return get_object_or_404(Upload, pk=pk, created_by=request.user)


def _files(request: Request) -> list[Incoming]:
    files, paths = request.FILES.getlist("files"), request.POST.getlist("paths")
    if len(files) != len(paths):
        raise InputError("Each file must come with its path")
    return [incoming(file, path=path) for file, path in zip(files, paths, strict=True)]


def _parcel(request: Request) -> Parcel:
    return open_parcel(_files(request), defaults=cleaned(CohortForm(request.POST)))
