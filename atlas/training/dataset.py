"""Gathers a training set from stored features and labels, with notes on what was left out."""

import hashlib
from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any

import numpy as np
from django.db.models import QuerySet

from atlas.analysis.features import border_flags, load_features
from atlas.analysis.queue import require_reanalysed
from atlas.analysis.run import ensure_features
from atlas.catalog.cohorts import find_cohort
from atlas.errors import InputError
from atlas.models import AnyImage, State, Target, Task
from atlas.models.analysis import NOT_ANALYSED
from atlas.models.kinds import CORE, FIELD
from atlas.training.labels import Label, classes_of, is_multi_label, labelled, prefer_real
from atlas.training.request import TrainingRequest
from atlas.work.progress import Progress, no_progress
from imaging.feature_set import FeatureSet, join_families
from imaging.fluorescence.features import CELL_FAMILY, FIELD_FAMILY
from imaging.fluorescence.patterns import cell_weights
from imaging.learning.deep.features import deep_family
from imaging.learning.examples import Examples, connected_groups, groups_per_class
from imaging.learning.families import check_installed, current_version

# With fewer, some fold could not both learn a class and calibrate it.
MIN_PROTEINS = 3
# Past this many cells, each field gives an equal number of them, which bounds memory.
MAX_CELLS = 200_000

_ANALYSES_AT_ONCE = 500


@dataclass(frozen=True)
class TrainingSet:
    """`images` follow the examples. `layout` is one image's features, for their family, version and names.

    `folds` is the number requested, or the number of groups if that is smaller.
    """

    examples: Examples
    images: list[AnyImage]
    layout: FeatureSet
    group_of_antibody: dict[int, int]
    sources: Counter[str]
    notes: list[str]
    folds: int

    @property
    def simulated(self) -> bool:
        return all(image.antibody.cohort.simulated for image in self.images)

    @property
    def analysis_ids(self) -> list[int]:
        return [image.analysis_id or 0 for image in self.images]


def gather_training_set(
    request: TrainingRequest, *, families: Sequence[str] = (), progress: Progress = no_progress
) -> TrainingSet:
    """Raises InputError if fewer than two classes have enough examples."""
    families = families or families_for(request)
    check_installed(families)
    progress(0, "Reading labels")
    left_out, unmapped = Counter[str](), Counter[str]()
    chosen = _labelled_images(request, left_out, unmapped)
    ensure_features(chosen, families=families, progress=progress)
    rows = _rows(list(chosen), families)
    left_out["analysed by an earlier version; run `markerlens process`"] = len(chosen) - len(rows)
    images, labels = [chosen[pk][0] for pk in rows], [chosen[pk][1] for pk in rows]
    group_of_antibody = _groups(images, [values for values, _, _ in rows.values()])
    groups = np.array([group_of_antibody[image.antibody_id] for image in images], int)

    wanted = classes_of(request)
    table = np.array([[name in label.classes for name in wanted] for label in labels], bool)
    table = table.reshape(-1, len(wanted))  # There may be no labels.
    proteins = groups_per_class(table, groups)
    enough = proteins >= MIN_PROTEINS
    kept = table[:, enough].sum(axis=1) > 0
    left_out["only of classes with too few examples"] = int((~kept).sum())
    notes = _notes(request, dict(zip(wanted, proteins.tolist(), strict=True)), left_out, unmapped)
    notes += _joined_note(images, groups)
    if enough.sum() < 2:
        need = f"Training needs two classes with analysed, labelled images of {MIN_PROTEINS} proteins each"
        raise InputError(" ".join([f"{need}. Load a sheet with labels, or use a preset.", *notes]))
    values, weights, layouts = zip(*compress(rows.values(), kept), strict=True)
    examples = Examples(
        values=np.vstack(values),
        weights=np.concatenate(weights),
        sizes=np.array([len(part) for part in values]),
        labels=table[np.ix_(kept, enough)],
        groups=groups[kept],
        classes=tuple(compress(wanted, enough)),
        multi_label=is_multi_label(request),
    )
    sources = Counter(label.source for label in compress(labels, kept))
    images = list(compress(images, kept))
    folds = min(request.folds, len(np.unique(examples.groups)))
    return TrainingSet(examples, images, layouts[0], group_of_antibody, sources, notes, folds)


def families_for(request: TrainingRequest) -> list[str]:
    """The feature families to train on. For cores, the default method adds the built-in scorer's."""
    paper, patches = request.method == "paper", request.unit == "patches"
    deep = request.features != "measured"
    network = [deep_family(request.features, patches=patches, outputs=paper)] if deep else []
    if request.kind is FIELD:
        return network or [FIELD_FAMILY] if request.unit == "field" else [CELL_FAMILY, *network]
    of_patches = "patch_colour" if request.task == Task.TISSUE_LEVEL else "location"
    return ([] if paper else ["scorer"]) + (network or [of_patches if patches else "colour"])


def _labelled_images(
    request: TrainingRequest, left_out: Counter[str], unmapped: Counter[str]
) -> dict[int, tuple[AnyImage, Label]]:
    """The usable images and their labels, by analysis id. Counts the others in `left_out`."""
    images: QuerySet[Any] = request.kind.objects.current().filter(analysis__isnull=False)
    if request.cohort:
        images = images.filter(antibody__cohort=find_cohort(request.cohort))
    else:
        real = prefer_real(images)
        left_out["simulated"], images = images.count() - real.count(), real
    if request.kind is CORE:
        require_reanalysed(images)
    # No classifier predicts a location for these cores, so they must not count in its scores.
    without_location = images.filter(analysis__measurements__location="").values_list("pk", flat=True)
    skipped = set(without_location if request.task == Task.TISSUE_LOCATION else ())
    chosen = {}
    for image, label in labelled(images, request):
        assert image.analysis is not None
        unmapped.update(label.unmapped)
        if not label.classes:
            left_out[label.reason] += 1
        elif image.pk in skipped:
            left_out["with no stain or no nuclei to place it by"] += 1
        elif image.analysis.state == State.OK:
            chosen[image.analysis.pk] = image, label
        elif image.analysis.state in (State.UNUSABLE, State.FAILED):
            left_out[image.analysis.state] += 1
        else:
            left_out[f"{NOT_ANALYSED}; run `markerlens process`"] += 1
    return chosen


def _rows(ids: list[int], families: Sequence[str]) -> dict[int, tuple[np.ndarray, np.ndarray, FeatureSet]]:
    """By analysis: values, weights, and the layout that all share."""
    most, rows, layout = max(MAX_CELLS // max(len(ids), 1), 2), {}, None
    for pk, features, weights in stored_rows(ids, families):
        layout = layout or features
        whole_first = np.sort(np.argsort(-weights, kind="stable")[:most])
        rows[pk] = features.values[whole_first], weights[whole_first], layout
    return rows


def stored_rows(
    analysis_ids: Sequence[int], families: Sequence[str]
) -> Iterator[tuple[int, FeatureSet, np.ndarray]]:
    """Each analysis that has the current version of these features, with them and a weight for each row."""
    version = sum(map(current_version, families))
    names: tuple[str, ...] = ()
    for start in range(0, len(analysis_ids), _ANALYSES_AT_ONCE):
        ids = analysis_ids[start : start + _ANALYSES_AT_ONCE]
        features = load_features(ids, families=families)
        on_border = border_flags(ids) if CELL_FAMILY in families else {}
        for pk in ids:
            joined = join_families(features[pk], families)
            if joined and joined.version == version:
                names = names or joined.names  # One tuple for all, since joining makes a new one each time.
                weights = (
                    cell_weights(np.array(on_border[pk])) if pk in on_border else np.ones(len(joined.values))
                )
                yield pk, replace(joined, names=names), weights


def _groups(images: Sequence[AnyImage], values: Sequence[np.ndarray]) -> dict[int, int]:
    """Each antibody's group. Antibodies share a group if they share a protein, or the very same image."""
    links: list[tuple[Hashable, Hashable]] = [
        (antibody, f"protein {protein}")
        for antibody, protein in Target.objects.order_by("pk").values_list("antibody", "protein")
    ]
    links += [
        (image.antibody_id, hashlib.sha1(own.tobytes()).digest())
        for image, own in zip(images, values, strict=True)
    ]
    return {
        antibody: group for antibody, group in connected_groups(links).items() if isinstance(antibody, int)
    }


def _joined_note(images: Sequence[AnyImage], groups: np.ndarray) -> list[str]:
    """Explains a low protein count, as when one control image is listed for every protein."""
    antibodies, count = {image.antibody_id for image in images}, len(np.unique(groups))
    targets = Target.objects.values_list("antibody", "protein")
    proteins = len({protein for antibody, protein in targets if antibody in antibodies})
    rule = "Proteins that share an antibody or an identical image count as one"
    return [f"{rule}: {proteins:,} count as {count:,}."] if proteins > count else []


def _notes(
    request: TrainingRequest, proteins: dict[str, int], left_out: Counter[str], unmapped: Counter[str]
) -> list[str]:
    # Most of the full vocabulary is absent from any one collection.
    least_listed = 1 if request.classes == "locations" else 0
    scarce = {name: count for name, count in proteins.items() if least_listed <= count < MIN_PROTEINS}
    listings = {
        f"Classes left out for too few examples (proteins found, of the {MIN_PROTEINS} needed)": scarce,
        "Locations that belong to no class (fields)": dict(unmapped.most_common()),
        f"{request.kind.plural.capitalize()} left out": dict((+left_out).most_common()),
    }
    return [
        f"{heading}: {', '.join(f'{name} ({count:,})' for name, count in counts.items())}."
        for heading, counts in listings.items()
        if counts
    ]
