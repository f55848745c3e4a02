"""Stores and loads feature sets."""

import io
from collections import defaultdict
from collections.abc import Collection, Iterable
from typing import BinaryIO

import numpy as np

from atlas.models import Analysis, Cell, FeatureNames, Field, StoredFeatures
from imaging.feature_set import FeatureSet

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
