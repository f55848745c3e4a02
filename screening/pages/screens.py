"""Saved screens: asking one, running it and setting its schedule."""

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render

from atlas.models import Job, Role
from atlas.models.ledger import OPEN_STATES
from atlas.pages.access import Request, action, attempt, cleaned, page
from atlas.pages.listing import page_of
from screening.models import Screen, Verdict
from screening.pages.screen_forms import ScheduleForm, ScreenForm, interval_in_words
from screening.runs.latest import latest_runs, since
from screening.runs.questions import queue_run, save_once
from screening.scheduling import schedule

RUNS_PER_PAGE = 15


@page()
def screen_list(request: Request) -> HttpResponse:
    shown = page_of(request, Screen.objects.select_related("cohort").order_by("-pk"))
    runs = {run.screen_id: run for run in latest_runs().filter(screen__in=[screen.pk for screen in shown])}
    rows = [(screen, runs.get(screen.pk), interval_in_words(screen.every_minutes)) for screen in shown]
    return render(request, "screens/list.html", {"page": shown, "rows": rows})


@page(Role.CURATOR, form=True)
def new_screen(request: Request) -> HttpResponse:
    form = ScreenForm(request.POST or None)
    if asked := attempt(form, lambda _: form.build(user=request.user)):
        saved = save_once(asked)
        if saved is not asked:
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
