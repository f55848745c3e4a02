"""Feature sets in and out of the database."""

from collections import defaultdict
from collections.abc import Collection, Iterable

import numpy as np

from atlas.models import Analysis, Cell, FeatureNames, StoredFeatures
from imaging.feature_set import FeatureSet

_STORED_TYPE = "<f4"


def store_features(analysis: Analysis, feature_sets: Iterable[FeatureSet]) -> None:
    listed = FeatureNames.objects.values_list("family", "version", "pk")
    known = {(family, version): pk for family, version, pk in listed}
    rows = [
        StoredFeatures(
            analysis=analysis,
            names_id=known.get((features.family, features.version)) or _register_names(features),
            data=features.values.astype(_STORED_TYPE).tobytes(),
        )
        for features in feature_sets
    ]
    StoredFeatures.objects.bulk_create(rows, ignore_conflicts=True)


def _register_names(features: FeatureSet) -> int:
    return FeatureNames.objects.get_or_create(
        family=features.family, version=features.version, defaults={"names": list(features.names)}
    )[0].pk


def load_features(analysis_ids: Collection[int], *, families: Collection[str]) -> dict[int, list[FeatureSet]]:
    """These families' feature sets, by analysis."""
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
