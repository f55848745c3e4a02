"""Stores and loads feature sets, and measures the families that are only computed on demand."""

import io
from collections import defaultdict
from collections.abc import Collection, Iterable
from functools import partial
from typing import BinaryIO

import numpy as np

from atlas.analysis.scoring import scoring_options
from atlas.models import Analysis, Cell, FeatureNames, Field, StoredFeatures
from atlas.work.progress import Progress, no_progress
from imaging.feature_set import FeatureSet
from imaging.fluorescence.loading import load_field
from imaging.learning.deep.features import measure_deep
from imaging.learning.families import check_installed, current_version, measure_core_on_demand, on_demand
from imaging.tissue.analysis import CoreResult, analyze_core

_STORED_TYPE = "<f4"


def store_features(analysis: Analysis, feature_sets: Iterable[FeatureSet]) -> None:
    listed = FeatureNames.objects.values_list("family", "version", "pk")
    known = {(family, version): pk for family, version, pk in listed}
    rows = []
    for features in feature_sets:
        key = family, version = features.family, features.version
        if key not in known:
            names = {"names": list(features.names)}
            known[key] = FeatureNames.objects.get_or_create(names, family=family, version=version)[0].pk
        data = features.values.astype(_STORED_TYPE).tobytes()
        rows.append(StoredFeatures(analysis=analysis, names_id=known[key], data=data))
    StoredFeatures.objects.bulk_create(rows, ignore_conflicts=True)


def load_features(analysis_ids: Collection[int], *, families: Collection[str]) -> dict[int, list[FeatureSet]]:
    columns = {row.pk: (row, tuple(row.names)) for row in FeatureNames.objects.filter(family__in=families)}
    stored = StoredFeatures.objects.filter(analysis__in=analysis_ids, names__in=list(columns))
    feature_sets = defaultdict(list)
    for analysis_id, names_id, data in stored.values_list("analysis", "names", "data"):
        row, names = columns[names_id]
        values = np.frombuffer(data, _STORED_TYPE).reshape(-1, len(names))
        feature_sets[analysis_id].append(FeatureSet(row.family, row.version, names, values))
    return feature_sets


def border_flags(analysis_ids: Collection[int]) -> dict[int, list[bool]]:
    """By analysis: whether each cell is cut by the border. A core has no cells."""
    flags = defaultdict(list)
    cells = Cell.objects.filter(analysis__in=analysis_ids).order_by("analysis", "label")
    for analysis_id, on_border in cells.values_list("analysis", "on_border"):
        flags[analysis_id].append(on_border)
    return flags


def field_streams(field: Field) -> dict[str, BinaryIO]:
    return {file.name: io.BytesIO(file.blob.read()) for file in field.files.select_related("blob")}


def analyse_stored_core(analysis: Analysis, *, families: Iterable[str]) -> CoreResult:
    """Scores the core with the analysis's settings, and also measures these on-demand families."""
    assert analysis.core is not None
    assert analysis.core.blob is not None
    with analysis.core.blob.open() as stream:
        return analyze_core(
            stream,
            pixel_size=analysis.given_pixel_size,
            region=analysis.given_mask.read() if analysis.given_mask else None,
            scoring=scoring_options(analysis),
            features=True,
            more_features=partial(measure_core_on_demand, families=families),
        )


def ensure_features(
    analysis_ids: Collection[int], *, families: Iterable[str], progress: Progress = no_progress
) -> None:
    """Measures the on-demand families where they are missing. An interrupted call keeps what it has done."""
    for family in on_demand(families):
        stored = StoredFeatures.objects.filter(names__family=family, names__version=current_version(family))
        missing = sorted(set(analysis_ids) - set(stored.values_list("analysis", flat=True)))
        if missing:
            check_installed([family])
        for done, pk in enumerate(missing):
            to_go = len(missing) - done
            progress(done / len(missing), f"Measuring {family} features: {to_go:,} images to go")
            analysis = Analysis.objects.get(pk=pk)
            store_features(analysis, _measure(analysis, family))


def _measure(analysis: Analysis, family: str) -> Iterable[FeatureSet]:
    if analysis.field is None:
        features = analyse_stored_core(analysis, families=[family]).features
        return [found for found in features if found.family == family]
    field = load_field(
        field_streams(analysis.field), channels=analysis.given_channels, pixel_size=analysis.given_pixel_size
    )
    return measure_deep(field.image, [family])
