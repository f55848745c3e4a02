"""The review queue: what would most change a result, what is uncertain, and what contradicts a label."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import batched

from atlas.models import TissueImage
from atlas.review import uncertain
from atlas.review.uncertain import Doubt
from screening.review.influence import influential_cores
from screening.runs.latest import latest_runs

LENGTH = 200
RECENT_SCREENS = 5


@dataclass(frozen=True)
class Queue:
    title: str
    meaning: str
    find: Callable[..., list[Doubt]]


def influential(*, limit: int) -> list[Doubt]:
    """The unreviewed influential cores of the most recent screens' latest runs."""
    ranked = _ordered(doubt for run in latest_runs()[:RECENT_SCREENS] for doubt in influential_cores(run))
    undecided = TissueImage.objects.current().filter(review=None)
    found: list[Doubt] = []
    for some in batched(ranked, 2 * limit, strict=False):
        waiting = set(
            undecided.filter(pk__in=[doubt.image_id for doubt in some]).values_list("pk", flat=True)
        )
        found += [doubt for doubt in some if doubt.image_id in waiting]
        if len(found) >= limit:
            break
    return found


QUEUES = {
    "influence": Queue(
        "Could change a result", "Cores that weigh most on a call in the latest runs", influential
    ),
    "uncertain": Queue("Uncertain", "Images that the model is least sure of", uncertain.uncertain),
    "disagreement": Queue(
        "Disagrees with its label", "Far from what the Atlas or the sheet says", uncertain.disagreeing
    ),
}
EVERYTHING = "all"


def queued(name: str) -> list[Doubt]:
    """The first LENGTH images of one queue, or of all the queues in turn."""
    found: list[Doubt] = []
    for queue in QUEUES.values() if name == EVERYTHING else [QUEUES[name]]:
        if len(found) < LENGTH:
            found = _each_image_once([*found, *_ordered(queue.find(limit=LENGTH))])
    return found[:LENGTH]


def _ordered(found: Iterable[Doubt]) -> list[Doubt]:
    return _each_image_once(sorted(found, key=lambda doubt: doubt.urgency, reverse=True))


def _each_image_once(found: list[Doubt]) -> list[Doubt]:
    first: dict[tuple[str, int], Doubt] = {}
    for doubt in found:
        first.setdefault((doubt.kind, doubt.image_id), doubt)
    return list(first.values())
