"""The scheduled jobs: a screen's tick (sync, wait for analyses, screen, send mail), and the daily upkeep."""

from datetime import timedelta
from typing import Any

from django.conf import settings
from django.db.models.functions import Now

from atlas.analysis.queue import require_reanalysed
from atlas.errors import AtlasUnavailableError, InputError
from atlas.ingest.uploads.service import remove_abandoned_drafts
from atlas.models import Job
from atlas.models.ledger import OPEN_STATES
from atlas.storage.picture_cache import prune_derived
from atlas.storage.pruning import prune_blobs
from atlas.sync.request import SyncRequest
from atlas.sync.service import run_sync
from atlas.work import leases
from atlas.work.attempts import NotYetError
from atlas.work.progress import Progress
from screening.models import Screen, ScreenRun
from screening.runs.screens import find_scope
from screening.runs.service import run_screen
from screening.scheduling.notifications import MailError, mail_changed_calls

WAIT_SECONDS = 2
RETRY_SECONDS = 3600
KEPT_PROBLEMS = 100


def tick_job(job: Job, progress: Progress) -> dict[str, Any]:
    """The result has the new run or null, the images fetched, the addresses mailed, and any problems."""
    screen = Screen.objects.filter(pk=job.arguments["screen"]).first()
    if screen is None:
        raise InputError("The screen no longer exists")
    if not job.result:  # A tick that has waited for analyses runs again, and should not sync twice.
        job.result = _sync(screen, progress)
        leases.held(job).update(result=job.result)
    cores = find_scope(screen).cores
    require_reanalysed(cores)
    if waiting := cores.filter(analysis__state__in=OPEN_STATES).count():
        raise NotYetError(f"Waiting for the analysis of {waiting:,} cores", seconds=WAIT_SECONDS)
    try:
        run = run_screen(screen, user=job.created_by, only_if_changed=True, progress=progress)
    except InputError as error:
        raise InputError(". ".join([str(error), *job.result["problems"][:3]])) from error
    result: dict[str, Any] = job.result | {"run": run.pk if run else None, "mailed": []}
    try:
        result["mailed"] = mail_changed_calls(screen)
    except MailError as error:
        result["problems"].append(str(error))
        if settings.MAILERS:
            _tick_again_within(screen, RETRY_SECONDS)
    return result


def _sync(screen: Screen, progress: Progress) -> dict[str, Any]:
    """Syncs the watch list or, if there is none, the genes that have cores in the comparison."""
    genes = screen.cohort.is_atlas and (screen.genes or _genes_with_cores(screen))
    if not genes:
        return {"fetched": 0, "problems": [], "notes": []}
    request = SyncRequest(genes, cancer=screen.cancer, normals=screen.normals, images="tissue")
    try:
        outcome = run_sync(request, progress=progress)
    except AtlasUnavailableError as error:
        _tick_again_within(screen, error.seconds or RETRY_SECONDS)
        if find_scope(screen).cores.filter(blob=None).exists():
            raise  # Wait for the whole download, because partial data gives misleading calls.
        return {"fetched": 0, "problems": [str(error)], "notes": []}
    if not outcome.genes:  # An Atlas under maintenance answers, but only with errors or web pages.
        _tick_again_within(screen, RETRY_SECONDS)
    return {"fetched": outcome.cores, "problems": outcome.problems[:KEPT_PROBLEMS], "notes": outcome.notes}


def _genes_with_cores(screen: Screen) -> list[str]:
    scope = find_scope(screen)
    targets = scope.targets.filter(antibody__in=scope.cores.values("antibody"))
    return sorted(set(targets.values_list("protein__ensembl_id", flat=True)))


def _tick_again_within(screen: Screen, seconds: float) -> None:
    soon = Now() + timedelta(seconds=seconds)
    Screen.objects.filter(pk=screen.pk, next_tick_at__gt=soon).update(next_tick_at=soon)


def upkeep_job(job: Job, progress: Progress) -> dict[str, Any]:
    """The result has the bytes freed."""
    progress(0, "Removing unused files")
    remove_abandoned_drafts()
    ScreenRun.objects.filter(complete=False, created_at__lt=Now() - timedelta(days=1)).delete()
    runs = ScreenRun.objects.values_list("files", flat=True)
    unnamed = prune_blobs(keep={sha256 for files in runs.iterator() for sha256 in files.values()})
    progress(0.5, "Removing old pictures")
    return {"unnamed_bytes": unnamed, "cached_bytes": prune_derived()}
