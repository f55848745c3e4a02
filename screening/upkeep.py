"""The daily job that keeps storage from growing with what nobody needs."""

from datetime import timedelta
from typing import Any

from django.db.models.functions import Now

from atlas.derived import prune_derived
from atlas.models import Job
from atlas.pruning import prune_blobs
from atlas.uploads.discarding import remove_abandoned_drafts
from atlas.work.progress import Progress
from screening.models import ScreenRun


def upkeep_job(job: Job, progress: Progress) -> dict[str, Any]:
    """The result has the bytes freed."""
    progress(0, "Removing files that nothing names")
    remove_abandoned_drafts()
    ScreenRun.objects.filter(complete=False, created_at__lt=Now() - timedelta(days=1)).delete()
    runs = ScreenRun.objects.values_list("files", flat=True)
    unnamed = prune_blobs(also_named={sha256 for files in runs.iterator() for sha256 in files.values()})
    progress(0.5, "Removing old pictures")
    return {"unnamed_bytes": unnamed, "cached_bytes": prune_derived()}
