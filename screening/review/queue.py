"""The review queues: uncertain predictions, those that disagree with a label, and influential cores."""

import io
import json
from collections.abc import Callable, Iterable
from dataclasses import astuple, dataclass
from itertools import batched
from typing import Any

import numpy as np
import pandas as pd
from django.db.models import OuterRef, QuerySet, Subquery

from atlas.files.columns import NUMBER_COLUMNS
from atlas.models import Classifier, Prediction, Task, TissueImage
from atlas.models.kinds import CORE, kind_of_task
from atlas.storage.picture_cache import derived_file, derived_key
from screening.models import ScreenRun
from screening.runs.files import INPUTS, read_spans
from screening.runs.screens import latest_runs
from screening.statistics.axes import AXES, LOCATION, Axis
from screening.statistics.cores import usable_cores
from screening.statistics.parameters import CANDIDATE_Q, SUGGESTIVE_P
from screening.statistics.patients import is_undetected

# Pathologists often differ from each other by one step.
MIN_GAP = 2
LENGTH = 200
EVERYTHING = "all"
RECENT_SCREENS = 5
INFLUENCE_CACHE_VERSION = 2
MAX_PROTEINS = 100
MAX_CORES = 1000
# Proteins up to this P are near enough to a call for a core or two to matter.
NEAR_P = 0.2
# A core counts if it could move its arm's mean by this share of the axis.
MIN_SHIFT = 0.02


@dataclass(frozen=True)
class QueueEntry:
    """An image in a review queue. `kind` is field or core, and a larger `urgency` goes first."""

    kind: str
    image_id: int
    why: str
    urgency: tuple[float, ...]


def uncertain() -> list[QueueEntry]:
    """The least confident first."""
    return [
        QueueEntry(kind, image, f"The model is {confidence:.0%} sure of the {aspect}", (-confidence,))
        for kind, aspect, predictions in _undecided()
        for image, confidence in predictions.filter(uncertain=True, confidence__isnull=False)
        .order_by("confidence")
        .values_list("image", "confidence")[:LENGTH]
    ]


def disagreeing() -> list[QueueEntry]:
    """The widest gaps first, and among equals the most confident predictions."""
    return [
        QueueEntry(kind, image, _gap_in_words(aspect, gap), (gap, confidence or 0))
        for kind, aspect, predictions in _undecided()
        for image, gap, confidence in predictions.filter(label_gap__gte=MIN_GAP)
        .order_by("-label_gap", "-confidence")
        .values_list("image", "label_gap", "confidence")[:LENGTH]
    ]


def _gap_in_words(aspect: str, gap: int) -> str:
    if aspect == "pattern":
        return "No predicted pattern is among the given locations"
    if aspect == "location":
        return "One says nuclear and the other cytoplasmic"
    return f"The prediction is {gap} levels from the given label"


def _undecided() -> list[tuple[str, str, QuerySet[Any]]]:
    """By active classifier: the kind of image, the aspect, and the predictions for unreviewed images."""
    found = []
    for classifier, task in Classifier.objects.filter(active=True).order_by("task").values_list("pk", "task"):
        kind = kind_of_task(task)
        # As a subquery, this lets the database walk an index and stop at the limit. A join reads every row.
        image = kind.objects.current().filter(analysis=OuterRef("analysis"), review=None).values("pk")[:1]
        predictions = Prediction.objects.filter(classifier=classifier).annotate(image=Subquery(image))
        found.append((kind.name, Task(task).aspect, predictions.filter(image__isnull=False)))
    return found


def influential_cores(run: ScreenRun) -> list[QueueEntry]:
    """The most influential first. A run never changes, so the ranking is cached."""

    def make() -> dict[str, bytes]:
        return {"influence.json": json.dumps(list(map(astuple, _rank_cores(run)))).encode()}

    key = derived_key(INFLUENCE_CACHE_VERSION, run.files[INPUTS], run.fingerprint)
    stored = derived_file(key, "influence.json", make)
    return [QueueEntry(kind, core, why, tuple(urgency)) for kind, core, why, urgency in json.loads(stored)]


def possible_shift(cores: pd.DataFrame, axis: Axis) -> pd.Series:
    """How far each core could move its arm's mean, in the axis's units: its weight times its likely error.

    The error is the SD of the core's own probabilities, plus its distance from the arm's median.
    """
    cores = cores[cores[axis.score].notna()]
    arm = cores.groupby(["assay", "is_cancer"])
    of_patient = cores.groupby(["assay", "is_cancer", "person"])[axis.score].transform("size")
    weight = 1 / (arm["person"].transform("nunique") * of_patient)
    distances = np.linspace(0, axis.top, len(axis.classes)) - cores[[axis.score]].to_numpy()
    spread = np.sqrt((cores[axis.probabilities].to_numpy() * distances**2).sum(axis=1))
    return weight * (spread + (cores[axis.score] - arm[axis.score].transform("median")).abs())


def distance_to_call(p_value: float, q_value: float) -> float:
    """One plus the orders of magnitude to the nearer threshold of a call, so that it can be a divisor."""
    ratios = np.maximum([p_value / SUGGESTIVE_P, q_value / CANDIDATE_Q], 1e-300)
    return 1 + float(np.abs(np.log10(ratios)).min())


def _rank_cores(run: ScreenRun) -> list[QueueEntry]:
    near = run.ranking().filter(p_value__lte=NEAR_P).order_by("rank")[:MAX_PROTEINS]
    results = {str(result.protein_id): result for result in near}
    if not results:
        return []
    text = read_spans(run, INPUTS, [result.spans[INPUTS] for result in results.values()])
    texts = dict.fromkeys(("protein_id", "core_id", "antibody", "patient"), str)
    numbers = {column: [""] for column in NUMBER_COLUMNS}
    inputs = pd.read_csv(io.BytesIO(text), dtype=texts, keep_default_na=False, na_values=numbers)
    cores, assays, _ = usable_cores(inputs.assign(gene=inputs["protein_id"], image=inputs["core_id"]))
    cores["gene"] = cores["assay"].map(assays["gene"])
    cores.loc[is_undetected(cores), LOCATION.score] = np.nan
    entries = []
    for axis in AXES:
        shifts = possible_shift(cores, axis)
        chosen = cores.assign(shift=shifts)[lambda table, top=axis.top: table["shift"] >= MIN_SHIFT * top]
        for gene, core, shift in chosen[["gene", "image", "shift"]].itertuples(index=False):
            result = results[gene]
            if (axis_p := result.details.get(f"{axis.name}_p")) is not None and axis_p <= NEAR_P:
                call = result.get_call_display().lower()
                why = (
                    f"Could move the {axis.name} effect of {result.name} ({call}) by {shift:.2f} {axis.unit}"
                )
                urgency = shift / axis.top / distance_to_call(result.p_value or 0, result.q_value or 0)
                entries.append(QueueEntry(CORE.name, int(core), why, (urgency,)))
    return sorted(entries, key=lambda entry: entry.urgency, reverse=True)[:MAX_CORES]


def influential() -> list[QueueEntry]:
    """The unreviewed influential cores of the most recent screens' latest runs."""
    ranked = _ordered(entry for run in latest_runs()[:RECENT_SCREENS] for entry in influential_cores(run))
    undecided = TissueImage.objects.current().filter(review=None)
    found: list[QueueEntry] = []
    for some in batched(ranked, 2 * LENGTH, strict=False):
        waiting = set(undecided.filter(pk__in=[one.image_id for one in some]).values_list("pk", flat=True))
        found += [entry for entry in some if entry.image_id in waiting]
        if len(found) >= LENGTH:
            break
    return found


@dataclass(frozen=True)
class Queue:
    title: str
    meaning: str
    find: Callable[[], list[QueueEntry]]


QUEUES = {
    "influence": Queue(
        "Could change a result", "Cores that weigh most on a call in the latest runs", influential
    ),
    "uncertain": Queue("Uncertain", "Images that the model is least sure of", uncertain),
    "disagreement": Queue(
        "Disagrees with its label", "Far from what the Atlas or the sheet says", disagreeing
    ),
}


def queued(name: str) -> list[QueueEntry]:
    """The first LENGTH images of one queue, or of all the queues in turn."""
    found: list[QueueEntry] = []
    for queue in QUEUES.values() if name == EVERYTHING else [QUEUES[name]]:
        if len(found) < LENGTH:
            found = _each_image_once([*found, *_ordered(queue.find())])
    return found[:LENGTH]


def _ordered(found: Iterable[QueueEntry]) -> list[QueueEntry]:
    return _each_image_once(sorted(found, key=lambda entry: entry.urgency, reverse=True))


def _each_image_once(found: list[QueueEntry]) -> list[QueueEntry]:
    first: dict[tuple[str, int], QueueEntry] = {}
    for entry in found:
        first.setdefault((entry.kind, entry.image_id), entry)
    return list(first.values())
