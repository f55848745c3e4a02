"""Works off pending analysis with a worker of its own."""

import time
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass

from django import db
from django.db.models import Count, QuerySet
from django.db.models.functions import Now
from kombu.exceptions import OperationalError

from atlas.errors import MarkerlensError
from atlas.files.processes import available_cores
from atlas.models import Analysis, State
from atlas.models.ledger import OPEN_STATES
from atlas.work.attempts import OUTAGE_PATIENCE_SECONDS
from atlas.work.progress import Progress, no_progress
from atlas.work.wake import ANALYSES, broker_connection
from workers.ledger import sweep_ledger
from workers.supervisor import supervising

POLL_SECONDS = 0.2
POLLS_PER_SWEEP = 10
RESTARTS_WITHOUT_PROGRESS = 3


@dataclass(frozen=True)
class Processed:
    states: Counter[str]
    problems: list[str]


def process_pending(*, jobs: int | None = None, progress: Progress = no_progress) -> Processed:
    """Returns when no analysis is open, also if other workers did some of them."""
    open_rows = Analysis.objects.filter(state__in=OPEN_STATES)
    started = open_rows.annotate(now=Now()).values_list("now", flat=True).first()
    if started is None:
        return Processed(Counter(), [])
    try:
        broker_connection().release()
    except OperationalError as error:
        raise MarkerlensError(f"The broker cannot be reached: {error}") from error
    total = fewest = open_rows.count()
    with supervising([ANALYSES, "--concurrency", str(min(jobs or available_cores(), total))]) as supervisor:
        polls = 0
        while left := _count_patiently(open_rows):
            if left < fewest:
                fewest, supervisor.restarts = left, 0
            if supervisor.restarts > RESTARTS_WITHOUT_PROGRESS:
                raise MarkerlensError("The worker keeps ending, for the reason above. Nothing is lost")
            total = max(total, left)
            progress(1 - left / total, f"Analysing: {left:,} images to go")
            if (polls := polls + 1) % POLLS_PER_SWEEP == 0:
                supervisor.restart_ended()
                with suppress(db.OperationalError, db.InterfaceError):
                    sweep_ledger()
            time.sleep(POLL_SECONDS)
    finished = Analysis.objects.filter(finished_at__gte=started)
    refused = finished.exclude(state=State.OK).select_related("field", "core").order_by("state", "pk")
    return Processed(
        Counter(dict(finished.values_list("state").annotate(Count("pk")).order_by())),
        [f"{row.image.name}: {row.state}: {row.reason}" for row in refused],
    )


def _count_patiently(rows: QuerySet[Analysis]) -> int:
    """Outlasts a restart of the database."""
    for _ in range(OUTAGE_PATIENCE_SECONDS):
        try:
            return rows.count()
        except db.OperationalError, db.InterfaceError:
            db.connection.close()
            time.sleep(1)
    return rows.count()
