"""Gathers a training set from the database, and says what it left out."""

import hashlib
from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np

from atlas.analysis.features import ensure_features
from atlas.catalog.cohorts import find_cohort
from atlas.errors import InputError
from atlas.models import State, Target, Task
from atlas.models.images import AnyImage
from atlas.training.labels import Label, classes_of, images_of, is_multi_label, labelled, real_if_any
from atlas.training.request import TrainingRequest
from atlas.training.stored_rows import families_for, stored_rows
from atlas.work.progress import Progress, no_progress
from imaging.feature_set import FeatureSet
from imaging.learning.examples import Examples
from imaging.learning.families import check_installed
from imaging.learning.folds import connect, groups_per_class

# With fewer, some fold could not both learn a class and calibrate it.
LEAST_PROTEINS = 3
# Past this many cells, each field gives an equal number of them, which bounds memory.
MOST_CELLS = 200_000


@dataclass(frozen=True)
class TrainingSet:
    """`images` follow the examples. `layout` is one image's features, for their family, version and names."""

    examples: Examples
    images: list[AnyImage]
    layout: FeatureSet
    group_of_antibody: dict[int, int]
    sources: Counter[str]
    notes: list[str]

    @property
    def simulated(self) -> bool:
        return all(image.antibody.cohort.simulated for image in self.images)

    @property
    def analysis_ids(self) -> list[int]:
        return [image.analysis_id or 0 for image in self.images]


def gather(
    request: TrainingRequest, *, families: Sequence[str] = (), progress: Progress = no_progress
) -> TrainingSet:
    """Raises InputError if fewer than two classes have enough examples."""
    families = families or families_for(request)
    check_installed(families)
    progress(0, "Reading labels")
    left_out, unplaced = Counter[str](), Counter[str]()
    chosen = _labelled_images(request, left_out, unplaced)
    ensure_features(chosen, families=families, progress=progress)
    rows = _rows(list(chosen), families)
    left_out["analysed by an earlier version; run `markerlens process`"] = len(chosen) - len(rows)
    images, labels = [chosen[pk][0] for pk in rows], [chosen[pk][1] for pk in rows]
    group_of_antibody = _groups(images, [values for values, _, _ in rows.values()])
    groups = np.array([group_of_antibody[image.antibody_id] for image in images], int)

    wanted = classes_of(request)
    table = np.array([[name in label.classes for name in wanted] for label in labels], bool).reshape(
        -1, len(wanted)
    )
    proteins = groups_per_class(table, groups)
    enough = proteins >= LEAST_PROTEINS
    kept = table[:, enough].sum(axis=1) > 0
    left_out["only of classes with too few examples"] = int((~kept).sum())
    notes = _notes(request, dict(zip(wanted, proteins.tolist(), strict=True)), left_out, unplaced)
    notes += _joined_note(images, groups)
    if enough.sum() < 2:
        need = f"Training needs two classes with analysed, labelled images of {LEAST_PROTEINS} proteins each"
        raise InputError(" ".join([f"{need}. Load a sheet with labels, or use a preset.", *notes]))
    values, weights, layouts = zip(
        *(row for row, keep in zip(rows.values(), kept, strict=True) if keep), strict=True
    )
    examples = Examples(
        values=np.vstack(values),
        weights=np.concatenate(weights),
        sizes=np.array([len(part) for part in values]),
        labels=table[np.ix_(kept, enough)],
        groups=groups[kept],
        classes=tuple(name for name, keep in zip(wanted, enough, strict=True) if keep),
        multi_label=is_multi_label(request),
    )
    sources = Counter(labels[index].source for index in np.flatnonzero(kept))
    images = [images[index] for index in np.flatnonzero(kept)]
    return TrainingSet(examples, images, layouts[0], group_of_antibody, sources, notes)


def _labelled_images(
    request: TrainingRequest, left_out: Counter[str], unplaced: Counter[str]
) -> dict[int, tuple[AnyImage, Label]]:
    """By analysis."""
    images = images_of(request.task).filter(analysis__isnull=False)
    if request.cohort:
        images = images.filter(antibody__cohort=find_cohort(request.cohort))
    else:
        real = real_if_any(images)
        left_out["simulated"], images = images.count() - real.count(), real
    # No classifier is asked about these, so they must not count in its scores.
    unplaceable = images.filter(analysis__measurements__location="").values_list("pk", flat=True)
    unasked = set(unplaceable if request.task == Task.TISSUE_LOCATION else ())
    chosen = {}
    for image, label in labelled(images, request):
        assert image.analysis is not None
        unplaced.update(label.unplaced)
        if not label.classes:
            left_out[label.why_none] += 1
        elif image.pk in unasked:
            left_out["with no stain or no nuclei to place it by"] += 1
        elif image.analysis.state == State.OK:
            chosen[image.analysis.pk] = image, label
        elif image.analysis.state in (State.UNUSABLE, State.FAILED):
            left_out[image.analysis.state] += 1
        else:
            left_out["not analysed yet; run `markerlens process`"] += 1
    return chosen


def _rows(ids: list[int], families: Sequence[str]) -> dict[int, tuple[np.ndarray, np.ndarray, FeatureSet]]:
    """By analysis: values, weights, and the layout that all share."""
    most, rows, layout = max(MOST_CELLS // max(len(ids), 1), 2), {}, None
    for pk, features, weights in stored_rows(ids, families):
        layout = layout or features
        whole_first = np.sort(np.argsort(-weights, kind="stable")[:most])
        rows[pk] = features.values[whole_first], weights[whole_first], layout
    return rows


def _groups(images: Sequence[AnyImage], values: Sequence[np.ndarray]) -> dict[int, int]:
    """By antibody. Antibodies share a group if they share a protein, or the very same image."""
    links: list[tuple[Hashable, Hashable]] = [
        (antibody, f"protein {protein}")
        for antibody, protein in Target.objects.order_by("pk").values_list("antibody", "protein")
    ]
    links += [
        (image.antibody_id, hashlib.sha1(own.tobytes()).digest())
        for image, own in zip(images, values, strict=True)
    ]
    return {antibody: group for antibody, group in connect(links).items() if isinstance(antibody, int)}


def _joined_note(images: Sequence[AnyImage], groups: np.ndarray) -> list[str]:
    """One control image that is listed for every protein would otherwise leave the counts a riddle."""
    antibodies, count = {image.antibody_id for image in images}, len(np.unique(groups))
    targets = Target.objects.values_list("antibody", "protein")
    proteins = len({protein for antibody, protein in targets if antibody in antibodies})
    rule = "Proteins that share an antibody or an identical image count as one"
    return [f"{rule}: {proteins:,} count as {count:,}."] if proteins > count else []


def _notes(
    request: TrainingRequest, proteins: dict[str, int], left_out: Counter[str], unplaced: Counter[str]
) -> list[str]:
    things = "Fields" if request.task == Task.FIELD_PATTERN else "Cores"
    # Most of the full vocabulary is absent from any one collection.
    least_listed = 1 if request.classes == "locations" else 0
    scarce = {name: count for name, count in proteins.items() if least_listed <= count < LEAST_PROTEINS}
    listings = {
        f"Classes left out for too few examples (proteins found, of the {LEAST_PROTEINS} needed)": scarce,
        "Locations that belong to no class (fields)": dict(unplaced.most_common()),
        f"{things} left out": dict((+left_out).most_common()),
    }
    return [
        f"{heading}: {', '.join(f'{name} ({count:,})' for name, count in counts.items())}."
        for heading, counts in listings.items()
        if counts
    ]
