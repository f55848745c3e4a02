"""Runs a sync, or says what it would fetch. The command, the API, the pages and the schedule come here."""

from dataclasses import asdict, dataclass, field
from typing import Any

from atlas.models import Job, User
from atlas.sync.request import SyncRequest
from atlas.work.jobs import Progress, no_progress


@dataclass
class SyncOutcome:
    """What a sync fetched or, in a dry run, would fetch.

    `batches` are the ids of the batches that hold an outcome per gene, table and failed image.
    `problems` names each gene, table or image that failed, with the reason. A dry run's `bytes` is an estimate.
    """

    genes: int = 0
    tables: int = 0
    cores: int = 0
    fields: int = 0
    bytes: int = 0
    already_stored: int = 0
    batches: list[int] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def run_sync(
    request: SyncRequest, *, user: User | None = None, progress: Progress = no_progress
) -> SyncOutcome:
    """Fetches what is missing, and queues its analysis."""
    raise NotImplementedError


def plan_sync(request: SyncRequest, *, progress: Progress = no_progress) -> SyncOutcome:
    """The dry run. It reads each gene's XML, so it takes about a second a gene, and stores no Atlas data."""
    raise NotImplementedError


def sync_job(job: Job, progress: Progress) -> dict[str, Any]:
    return asdict(run_sync(SyncRequest(**job.arguments), user=job.created_by, progress=progress))
