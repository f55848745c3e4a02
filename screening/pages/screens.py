"""Saved screens: creating one, running it and setting its schedule."""

from typing import Any, Self

from django import forms
from django.contrib import messages
from django.db.models import F
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render

from atlas.errors import InputError
from atlas.models import Analysis, Cohort, Job, Role, Tissue, User
from atlas.models.ledger import OPEN_STATES
from atlas.pages.base import Request, action, attempt, cleaned, page
from atlas.pages.data import GenesField
from atlas.pages.listing import add_choices, page_of
from screening.models import Screen, Verdict
from screening.runs.screens import build_screen, find_scope, latest_runs, queue_run, save_once, since
from screening.scheduling import schedule
from screening.scheduling.schedule import DAY
from screening.statistics.parameters import ScreenParameters

RUNS_PER_PAGE = 15
_DEFAULTS = ScreenParameters()
_PARAMETERS = ("method", "design", "expression_margin", "location_margin")
USUAL_INTERVALS = {60: "Every hour", DAY: "Every day", 7 * DAY: "Every week", 30 * DAY: "Every 30 days"}


class ScreenForm(forms.Form):
    cohort = forms.ChoiceField(help_text="A screen never pools cohorts.")
    cancer = forms.ChoiceField(label="Cancer type")
    subtype = forms.CharField(
        label="Histological subtype",
        max_length=100,
        required=False,
        help_text="Optional. Keeps the cancer cores whose histology holds this text, such as adenocarcinoma.",
    )
    genes = GenesField(
        label="Watch list",
        required=False,
        help_text="Optional. Symbols or Ensembl ids; leave it empty to screen every protein.",
    )
    name = forms.CharField(max_length=200, required=False, help_text="Optional.")
    normals = forms.MultipleChoiceField(
        label="Normal tissues", required=False, help_text="Choose none for the cancer's usual counterpart."
    )
    method = forms.ChoiceField(
        choices={"default": "Patients as samples, with false discovery control", "paper": "As published"}
    )
    design = forms.ChoiceField(
        choices={"auto": "Paired where patients match", "paired": "Paired", "unpaired": "Unpaired"}
    )
    expression_margin = forms.FloatField(
        initial=_DEFAULTS.expression_margin, help_text="The smallest change that matters, in levels."
    )
    location_margin = forms.FloatField(
        initial=_DEFAULTS.location_margin, help_text="The smallest change that matters, in nuclear share."
    )

    BASIC = ("cohort", "cancer", "subtype", "genes", "name")

    def __init__(self, data: Any) -> None:
        """Defaults to the cohort and cancer of the newest cancer core."""
        newest = Analysis.objects.filter(core__tissue__is_cancer=True).order_by("-pk")
        defaults = newest.values(cohort=F("core__antibody__cohort__name"), cancer=F("core__tissue__name"))
        super().__init__(data, initial=dict(defaults.first() or {}))
        add_choices(self, "cohort", ((one.name, one.label) for one in Cohort.objects.order_by("name")))
        for name, is_cancer in (("cancer", True), ("normals", False)):
            tissues = Tissue.objects.filter(is_cancer=is_cancer).order_by("name")
            add_choices(self, name, ((tissue.name, tissue.name.capitalize()) for tissue in tissues))

    def build(self, *, user: User) -> Screen:
        values = dict(self.cleaned_data)
        parameters = ScreenParameters(**{name: values.pop(name) for name in _PARAMETERS})
        screen = build_screen(**values, parameters=parameters, user=user)
        if not find_scope(screen).cores.exists():
            raise InputError(f"{screen.cohort} has no images of {screen.cancer} for these proteins")
        return screen


class ScheduleForm(forms.Form):
    every_minutes = forms.IntegerField(label="Check for changes", required=False)
    emails = forms.CharField(
        label="Email changed calls to", required=False, help_text="Addresses, with commas between them."
    )

    @classmethod
    def of(cls, screen: Screen) -> Self:
        """Offers the usual intervals, and the screen's own if it has another."""
        minutes = screen.every_minutes
        form = cls(initial={"every_minutes": minutes, "emails": ", ".join(screen.emails)})
        own = {minutes: interval_in_words(minutes)} if minutes else {}
        choices = {"": interval_in_words(None)} | USUAL_INTERVALS | own
        form.fields["every_minutes"].widget = forms.Select(choices=choices.items())
        return form

    def clean_emails(self) -> list[str]:
        return self.cleaned_data["emails"].replace(",", " ").replace(";", " ").split()


def interval_in_words(minutes: int | None) -> str:
    return USUAL_INTERVALS.get(minutes, f"Every {minutes:,} minutes") if minutes else "By hand only"


@page()
def screen_list(request: Request) -> HttpResponse:
    shown = page_of(request, Screen.objects.select_related("cohort").order_by("-pk"))
    runs = {run.screen_id: run for run in latest_runs().filter(screen__in=[screen.pk for screen in shown])}
    rows = [(screen, runs.get(screen.pk), interval_in_words(screen.every_minutes)) for screen in shown]
    return render(request, "screens/list.html", {"page": shown, "rows": rows})


@page(Role.CURATOR, form=True)
def new_screen(request: Request) -> HttpResponse:
    form = ScreenForm(request.POST or None)
    if built := attempt(form, lambda _: form.build(user=request.user)):
        saved = save_once(built)
        if saved is not built:
            messages.success(request, f"The screen {saved} already asks this, so the run joins its history.")
        return redirect("job", queue_run(saved, user=request.user).pk)
    return render(request, "screens/new.html", {"form": form})


@page()
def screen(request: Request, pk: int) -> HttpResponse:
    shown = get_object_or_404(Screen.objects.select_related("cohort", "created_by", "last_tick"), pk=pk)
    runs = shown.runs.finished().select_related("created_by").order_by("-pk")
    latest = runs.first()
    standing = shown.verdicts.filter(stands=True).exclude(decision=Verdict.Decision.REOPENED)
    verdicts = standing.select_related("protein", "author")
    context = {
        "screen": shown,
        "latest": latest,
        "since": latest and since(latest),
        "page": page_of(request, runs, size=RUNS_PER_PAGE),
        "open_job": Job.objects.filter(state__in=OPEN_STATES, arguments__screen=pk).first(),
        "verdicts": page_of(
            request, verdicts.order_by("-decision", "-pk"), size=RUNS_PER_PAGE, key="verdicts"
        ),
        "interval": interval_in_words(shown.every_minutes),
        "schedule_form": ScheduleForm.of(shown),
    }
    return render(request, "screens/screen.html", context)


@action(Role.CURATOR)
def run_now(request: Request, pk: int) -> HttpResponse:
    return redirect("job", queue_run(get_object_or_404(Screen, pk=pk), user=request.user).pk)


@action(Role.CURATOR)
def set_schedule(request: Request, pk: int) -> HttpResponse:
    shown = get_object_or_404(Screen, pk=pk)
    schedule.set_schedule(shown, **cleaned(ScheduleForm(request.POST)))
    messages.success(request, f"The schedule is saved: {interval_in_words(shown.every_minutes).lower()}.")
    return redirect("screen", pk)
