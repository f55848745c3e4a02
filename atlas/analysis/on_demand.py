"""Measures, for images that are already analysed, the features that are not stored by default."""

import io
from collections.abc import Collection, Iterable
from functools import partial
from typing import BinaryIO

from atlas.analysis.features import store_features
from atlas.models import Analysis, Field, StoredFeatures
from atlas.work.progress import Progress, no_progress
from imaging.feature_set import FeatureSet
from imaging.fluorescence.loading import load_field
from imaging.learning.deep.features import measure_deep
from imaging.learning.families import check_installed, current_version, measure_core_on_demand, on_demand
from imaging.tissue.analysis import CoreResult, analyze_core


def field_streams(field: Field) -> dict[str, BinaryIO]:
    return {file.name: io.BytesIO(file.blob.read()) for file in field.files.select_related("blob")}


def analyse_stored_core(analysis: Analysis, *, families: Iterable[str]) -> CoreResult:
    assert analysis.core is not None
    assert analysis.core.blob is not None
    with analysis.core.blob.open() as stream:
        return analyze_core(
            stream,
            pixel_size=analysis.given_pixel_size,
            region=analysis.given_mask.read() if analysis.given_mask else None,
            features=True,
            more_features=partial(measure_core_on_demand, families=families),
        )


def ensure_features(
    analysis_ids: Collection[int], *, families: Iterable[str], progress: Progress = no_progress
) -> None:
    """Each image's features are stored as they come, so an interrupted run loses nothing."""
    for family in on_demand(families):
        stored = StoredFeatures.objects.filter(names__family=family, names__version=current_version(family))
        missing = sorted(set(analysis_ids) - set(stored.values_list("analysis", flat=True)))
        if missing:
            check_installed([family])
        for done, pk in enumerate(missing):
            progress(
                done / len(missing), f"Measuring {family} features: {len(missing) - done:,} images to go"
            )
            analysis = Analysis.objects.get(pk=pk)
            store_features(
                analysis, [found for found in _measure(analysis, family) if found.family == family]
            )


def _measure(analysis: Analysis, family: str) -> tuple[FeatureSet, ...]:
    if analysis.field is None:
        return analyse_stored_core(analysis, families=[family]).features
    field = load_field(
        field_streams(analysis.field), channels=analysis.given_channels, pixel_size=analysis.given_pixel_size
    )
    return measure_deep(field.image, [family])
