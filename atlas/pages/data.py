"""Importing data, from the Atlas or by upload, and the outcome of each batch."""

from typing import Any

from django import forms
from django.contrib import messages
from django.db.models import QuerySet
from django.http import HttpResponse, JsonResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.template.loader import render_to_string
from django.urls import reverse

from atlas.catalog.cohorts import DEFAULT_COHORT
from atlas.catalog.gene_lists import split_genes
from atlas.catalog.tissues import CANCERS
from atlas.errors import InputError
from atlas.files.uploads.incoming import Incoming, incoming
from atlas.files.uploads.manifest import TABLE_ENDINGS, Manifest, read_manifest
from atlas.ingest import batches
from atlas.ingest.uploads import service
from atlas.models import Batch, BatchItem, Cohort, Role, Upload
from atlas.models.kinds import KINDS
from atlas.models.ledger import OPEN_STATES
from atlas.pages.base import Request, action, attempt, cleaned, page, render_live, script_action
from atlas.pages.listing import optional_choice, page_of
from atlas.sync.request import SyncRequest, queue_sync

LISTED_PROBLEMS = 200
BATCHES_PER_PAGE = 20


class GenesField(forms.CharField):
    """Genes separated by spaces, commas or line breaks, cleaned to a list."""

    widget = forms.Textarea({"rows": 3, "placeholder": "TP53, CTNNB1, ENSG00000163347"})

    def clean(self, value: Any) -> list[str]:
        return split_genes(super().clean(value))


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


def newest_batches() -> QuerySet[Batch]:
    """Joined with the related rows that pages show."""
    return Batch.objects.select_related("created_by", "upload__job").order_by("-pk")


@page()
def data(request: Request) -> HttpResponse:
    return _data_page(request, SyncForm(initial=request.GET.dict()))


@action(Role.CURATOR)
def sync(request: Request) -> HttpResponse:
    form = SyncForm(request.POST)
    job = attempt(form, lambda values: queue_sync(SyncRequest(**values), user=request.user))
    return redirect("job", job.pk) if job else _data_page(request, form)


def _data_page(request: Request, form: SyncForm) -> HttpResponse:
    context = {
        "form": form,
        "page": page_of(request, newest_batches(), size=BATCHES_PER_PAGE),
        "cohorts": Cohort.objects.select_related("scorer_version").order_by("name"),
        "default_cohort": DEFAULT_COHORT,
        "table_endings": " ".join(TABLE_ENDINGS),
    }
    return render(request, "data/data.html", context)


@script_action(Role.CURATOR)
def check_upload(request: Request) -> HttpResponse:
    """The dry run. For a large upload, the script sends only the names of the images."""
    names = request.POST.get("names", "").splitlines()
    writer = service.check_upload(_manifest(request), names=names)
    problems = [
        item for item in writer.items if item.outcome in (BatchItem.Outcome.FAILED, BatchItem.Outcome.SKIPPED)
    ]
    context = {
        "batch": writer.batch,
        "valid": len(writer.items) - len(problems),
        "problem_count": len(problems),
        "problems": problems[:LISTED_PROBLEMS],
        "names_only": bool(names),
    }
    return JsonResponse({"report": render_to_string("data/data.html#dry_run", context)})


@script_action(Role.CURATOR)
def start_upload(request: Request) -> HttpResponse:
    upload = service.start_upload(_manifest(request), user=request.user)
    return JsonResponse({step: reverse(f"upload-{step}", args=[upload.pk]) for step in ("files", "submit")})


@script_action(Role.CURATOR)
def add_files(request: Request, pk: int) -> HttpResponse:
    service.add_files(_own_upload(request, pk), _files(request))
    return JsonResponse({})


@script_action(Role.CURATOR)
def submit(request: Request, pk: int) -> HttpResponse:
    submitted = service.submit_upload(_own_upload(request, pk))
    return JsonResponse({"batch": reverse("batch", args=[submitted.pk])})


def _own_upload(request: Request, pk: int) -> Upload:
    return get_object_or_404(Upload, pk=pk, created_by=request.user)


def _files(request: Request) -> list[Incoming]:
    files, paths = request.FILES.getlist("files"), request.POST.getlist("paths")
    if len(files) != len(paths):
        raise InputError("Each file must come with its path")
    return [incoming(file, path=path) for file, path in zip(files, paths, strict=True)]


def _manifest(request: Request) -> Manifest:
    return read_manifest(_files(request), defaults=cleaned(CohortForm(request.POST)))


@page()
def batch(request: Request, pk: int) -> HttpResponse:
    shown = get_object_or_404(newest_batches(), pk=pk)
    items = shown.items.order_by("pk")
    outcome = request.GET.get("outcome")
    if outcome in BatchItem.Outcome.values:
        items = items.filter(outcome=outcome)
    ids = page_of(request, items.values_list("pk", flat=True))
    related = [f"{kind}__{part}" for kind in KINDS for part in ("analysis", "antibody__cohort")]
    waiting = sum(batches.analysis_counts(shown, OPEN_STATES).values())
    context = {
        "batch": shown,
        "outcome": outcome,
        "total": sum(shown.counts.values()),
        "page": ids,
        "items": items.filter(pk__in=list(ids)).select_related(*related),
        "waiting": waiting,
        "job": batches.loading_job(shown),
        "busy": waiting or batches.batch_state(shown) == Batch.State.LOADING,
        "can_withdraw": shown.state == Batch.State.DONE and shown.kind in batches.SHEET_KINDS,
    }
    return render_live(request, "data/batch.html", context)


@action(Role.ADMIN)
def withdraw(request: Request, pk: int) -> HttpResponse:
    withdrawn = get_object_or_404(Batch, pk=pk)
    batches.withdraw_batch(withdrawn)
    messages.success(
        request, f"{withdrawn} is withdrawn. Earlier runs keep their results, and later ones leave it out."
    )
    return redirect("batch", pk)
