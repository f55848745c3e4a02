"""A batch's images, and the progress of their loading and analysis."""

from collections.abc import Sequence
from typing import Any

from django.db.models import Count, Max, Min, QuerySet

from atlas.models import Batch, BatchItem, Job, State
from atlas.models.kinds import KINDS, kind_of

SHEET_KINDS = (Batch.Kind.SHEET, Batch.Kind.UPLOAD)


def in_batch(images: QuerySet[Any], batch_id: int) -> QuerySet[Any]:
    """The fields or cores that a batch added or, if it is a sheet, listed."""
    column = kind_of(images.model).name
    rows = BatchItem.objects.filter(batch=batch_id, batch__kind__in=SHEET_KINDS)
    ids = rows.aggregate(first=Min(column), last=Max(column))
    if ids["first"] is None:
        return images.filter(batch=batch_id)
    # Without the bounds, the database scans every earlier image.
    return images.filter(pk__in=rows.values(column), pk__range=(ids["first"], ids["last"]))


def analysis_counts(batch: Batch, states: Sequence[str]) -> dict[str, int]:
    """The number of the batch's images whose analysis is in each of these states."""
    counts = dict.fromkeys(states, 0)
    for kind in KINDS:
        images = in_batch(kind.objects.filter(analysis__state__in=states), batch.pk)
        for state, count in images.values_list("analysis__state").annotate(Count("pk")):
            counts[state] += count
    return counts


def loading_job(batch: Batch) -> Job | None:
    """The job of an upload that has yet to load."""
    return batch.upload.job if batch.state == Batch.State.LOADING and hasattr(batch, "upload") else None


def batch_state(batch: Batch) -> str:
    """An upload whose job has failed counts as failed, though a retry can still load it."""
    job = loading_job(batch)
    return Batch.State.FAILED if job and job.state == State.FAILED else batch.state
