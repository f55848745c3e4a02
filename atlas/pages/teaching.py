"""A cohort's scoring: its versions, painting tissue types on a core, and thresholds from control cores."""

import base64
import json
from typing import Any

from django import forms
from django.contrib import messages
from django.db.models import Q
from django.http import HttpResponse, JsonResponse, QueryDict
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse

from atlas.analysis.pictures import type_map_png
from atlas.analysis.scoring import undo_version, version_options
from atlas.errors import InputError, MarkerlensError
from atlas.models import Cohort, Role, ScorerVersion, Target, TissueImage
from atlas.models.kinds import CORE
from atlas.pages import listing
from atlas.pages.base import Request, action, cleaned, is_htmx, page, render_live, script_action
from atlas.pages.decisions import SeenForm
from atlas.pages.images import find_image, pictures_url, viewer_context
from atlas.review import teaching
from imaging.quality import QualityFlag
from imaging.tissue.overlays import TYPE_COLOURS
from imaging.vocabulary import INTENSITIES

VERSIONS_PER_PAGE = 20
CORES_SHOWN = 12
TYPE_HINTS = ("and tumour", "and muscle", "cells", "mucus, blood, debris")
GRADES = INTENSITIES[1:]


class NoteForm(SeenForm):
    """Here `seen` is the version that was in effect when the page was rendered."""

    note = forms.CharField(label="Note (optional)", max_length=teaching.MAX_NOTE_LENGTH, required=False)


class ThresholdsForm(NoteForm):
    from_weak, from_moderate, from_strong = (
        forms.FloatField(
            label=f"{grade.capitalize()} from", widget=forms.NumberInput({"step": "any", "min": 0})
        )
        for grade in GRADES
    )


class CoreFilters(listing.Filters):
    q = listing.search_field("File, patient, protein or antibody")


def _find_cohort(pk: int) -> Cohort:
    return get_object_or_404(Cohort.objects.select_related("scorer_version"), pk=pk)


def _thumbnails(cores: Any) -> list[dict[str, Any]]:
    return [{"core": core, "pictures": pictures_url(core)} for core in cores]


@page()
def cohort(request: Request, pk: int) -> HttpResponse:
    shown = _find_cohort(pk)
    versions = listing.page_of(request, teaching.versions_of(shown), size=VERSIONS_PER_PAGE)
    cores = teaching.cores_in(shown).order_by("pk")
    lacking = cores.filter(analysis__flags__contains=QualityFlag.NO_TARGET)
    context = {
        "cohort": shown,
        "thresholds": zip(GRADES, version_options(shown.scorer_version).thresholds, strict=True),
        "page": versions,
        "rows": [(one, teaching.version_state(one), teaching.describe_changes(one)) for one in versions],
        "progress": teaching.reanalysis(shown),
        "lacking": (count := lacking.count()),
        "cores": _thumbnails((lacking if count else cores)[:CORES_SHOWN]),
    }
    return render_live(request, "cohorts/cohort.html", context)


@action(Role.CURATOR)
def undo(request: Request, pk: int) -> HttpResponse:
    shown = _find_cohort(pk)
    restored = undo_version(shown, author=request.user, **cleaned(SeenForm(request.POST)))
    messages.success(request, f"{shown} is scored with {restored or 'the defaults'} again.")
    return redirect("cohort", pk)


@page(Role.CURATOR)
def teach(request: Request, pk: int) -> HttpResponse:
    core = find_image(CORE, pk)
    assert isinstance(core, TissueImage)
    own = core.antibody.cohort
    others = teaching.cores_in(own).exclude(pk=pk).order_by("pk")
    groups = {
        "Too few target cells": others.filter(analysis__flags__contains=QualityFlag.NO_TARGET),
        "Same antibody": others.filter(antibody=core.antibody_id),
    }
    applied = own.scorer_version.strokes if own.scorer_version else []
    context = {
        "image": core,
        "cohort": own,
        "stage": viewer_context(core),
        "is_current": teaching.cores_in(own).filter(pk=pk).exists(),
        "types": [(*pair, hint) for pair, hint in zip(TYPE_COLOURS.items(), TYPE_HINTS, strict=True)],
        "applied": [stroke for stroke in applied if stroke["core"] == pk],
        "applied_count": len(applied),
        "others": {title: _thumbnails(cores[:CORES_SHOWN]) for title, cores in groups.items()},
    }
    return render(request, "cohorts/teach.html", context)


def _strokes(request: Request) -> object:
    try:
        return json.loads(request.POST.get("strokes", ""))
    except (ValueError, RecursionError) as error:
        raise InputError("The strokes could not be read") from error


@script_action(Role.CURATOR)
def preview_strokes(request: Request, pk: int) -> HttpResponse:
    core = get_object_or_404(TissueImage.objects.exclude(blob=None), pk=pk)
    own = core.antibody.cohort
    trial = teaching.try_strokes(own, _strokes(request), shown=core)
    (effect,) = trial.effects
    answer = {
        "before": base64.b64encode(type_map_png(effect.before)).decode(),
        "after": base64.b64encode(type_map_png(effect.after)).decode(),
        "shares": effect.shares,
        "followed": effect.followed,
        "version": str(own.scorer_version_id or ""),
        "elsewhere": [
            {"name": one.core.name, "page": reverse("teach", args=[one.core.pk]), "changed": one.changed}
            for one in trial.elsewhere
        ],
    }
    return JsonResponse(answer)


@script_action(Role.CURATOR)
def apply_strokes(request: Request, pk: int) -> HttpResponse:
    values = cleaned(NoteForm(request.POST))
    version, _ = teaching.apply_strokes(_find_cohort(pk), _strokes(request), author=request.user, **values)
    return JsonResponse({"next": _announce(request, version)})


def _announce(request: Request, version: ScorerVersion) -> str:
    messages.success(request, f"{version.cohort} is now scored with {version}.")
    return reverse("cohort", args=[version.cohort_id])


@page(Role.CURATOR, form=True)
def thresholds(request: Request, pk: int) -> HttpResponse:
    """The controls and the user's numbers are in the URL, so a reload keeps them."""
    controls = {name: request.GET.getlist(name) for name in INTENSITIES}
    given = request.POST if request.method == "POST" else request.GET
    form = ThresholdsForm(given if "from_weak" in given or request.method == "POST" else None)
    numbers = [form.cleaned_data[f"from_{grade}"] for grade in GRADES] if form.is_valid() else None
    context: dict[str, Any] = {}
    try:
        if numbers and "apply" in request.POST:
            signature = {"author": request.user, **cleaned(NoteForm(request.POST))}
            version, _ = teaching.apply_thresholds(_find_cohort(pk), controls, numbers, **signature)
            return redirect(_announce(request, version))
    except MarkerlensError as error:
        context["refusal"] = str(error)
    shown = _find_cohort(pk)
    present = version_options(shown.scorer_version).thresholds
    try:
        if numbers or any(controls.values()):
            context["trial"] = teaching.try_thresholds(shown, controls, numbers)
    except MarkerlensError as error:
        context["refusal"] = str(error)
    start = context["trial"].thresholds if "trial" in context else present
    form.initial = {f"from_{grade}": number for grade, number in zip(GRADES, start, strict=True)}
    context |= {"cohort": shown, "form": form, "present": present, "query": _choice(controls)}
    if is_htmx(request):
        return render(request, "cohorts/thresholds.html#live", context)
    return render(request, "cohorts/thresholds.html", context | _control_picker(request, shown, controls))


def _choice(controls: dict[str, list[str]], core: str = "", intensity: str = "") -> str:
    """The query string of these controls, with this core given another intensity or none."""
    query = QueryDict(mutable=True)
    for name, cores in controls.items():
        query.setlist(name, [one for one in cores if one != core] + [core] * (name == intensity))
    return query.urlencode()


def _control_picker(request: Request, shown: Cohort, controls: dict[str, list[str]]) -> dict[str, Any]:
    filters, cores = CoreFilters(request.GET), teaching.cores_in(shown).order_by("pk")
    marked = {core: name for name, listed in controls.items() for core in listed}
    ids = [int(core) for core in marked if teaching.is_id(core)]
    names = {str(core.pk): core.name for core in cores.filter(pk__in=ids)}
    if text := filters.chosen()["q"]:
        binding = Target.objects.current().filter(protein__name__icontains=text).values("antibody")
        matches = (Q(**{f"{name}__icontains": text}) for name in ("name", "patient__name", "antibody__name"))
        cores = cores.filter(Q(*matches, Q(antibody__in=binding), _connector=Q.OR))
    listed = listing.page_of(request, cores, size=CORES_SHOWN)
    rows = _thumbnails(listed)
    for row in rows:
        core = str(row["core"].pk)
        row["marked"] = marked.get(core)
        row["choices"] = [(name, _choice(controls, core, name)) for name in INTENSITIES]
    place = QueryDict(mutable=True)
    place.update({name: request.GET[name] for name in ("q", "page") if request.GET.get(name)})
    chosen = [(core, names.get(core, core), name, _choice(controls, core)) for core, name in marked.items()]
    return {"filters": filters, "page": listed, "cores": rows, "chosen": chosen, "place": place.urlencode()}
