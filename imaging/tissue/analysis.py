"""Analyses one DAB-stained core, from its file to its score."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import BinaryIO

import numpy as np

from imaging.errors import check_method, check_pixel_size
from imaging.feature_set import FeatureSet
from imaging.planes import resize_mask
from imaging.quality import UNRESOLVED_NUCLEI_FLAGS, QualityFlag
from imaging.tissue import paper
from imaging.tissue.cell_detection import find_cells
from imaging.tissue.grading import grade_core, scorer_features
from imaging.tissue.loading import load_section
from imaging.tissue.overlays import draw_overlays
from imaging.tissue.paper.unmixing import ATLAS_WHITE
from imaging.tissue.quality import assess_quality
from imaging.tissue.region import read_region
from imaging.tissue.score import CoreScore
from imaging.tissue.section import Section, UnusableError

MAX_PIXEL_FOR_NUCLEI = 1.8
"""Microns a pixel, past which a nucleus is not resolved from its cytoplasm."""


@dataclass(frozen=True)
class CoreResult:
    """The analysis of a core. An unusable one has only its reason.

    `pixel_size` is in microns. Each of `features` has one row, and `overlays` are (height, width, 3) uint8
    pictures by name.
    """

    unusable_reason: str = ""
    flags: tuple[QualityFlag, ...] = ()
    pixel_size: float | None = None
    pixel_size_source: str = ""
    score: CoreScore | None = None
    features: tuple[FeatureSet, ...] = ()
    overlays: dict[str, np.ndarray] = field(default_factory=dict)


def analyze_core(
    stream: BinaryIO,
    *,
    pixel_size: float | None = None,
    method: str = "default",
    region: bytes | None = None,
    features: bool = False,
    patch_features: bool = False,
    overlays: bool = False,
    more_features: Callable[[np.ndarray], tuple[FeatureSet, ...]] = lambda rgb: (),
) -> CoreResult:
    """Scores the image in `stream`, within `region` (a mask image or GeoJSON) if one is given.

    `pixel_size` is in microns, and overrides the metadata. The method "paper" takes the level from the
    thresholds of Xue et al. (2022). `more_features` is called with the white-balanced (height, width, 3)
    uint8 pixels that the published features are measured on.

    Raises ImageError for input that cannot be read. An image that can be read but not scored gives a result
    with an `unusable_reason`.
    """
    check_method(method)
    check_pixel_size(pixel_size)
    try:
        section = load_section(stream, pixel_size)
        pyramid = section.pyramid
        mask = None if region is None else read_region(region, width=pyramid.width, height=pyramid.height)
        scored = section if mask is None else section.within(mask)
        result = _score(scored, features=features or patch_features, overlays=overlays)
    except UnusableError as error:
        return CoreResult(unusable_reason=str(error))
    if method == "default" and not (features or patch_features or overlays):
        return result
    rgb = _on_atlas_glass(section, mask)
    if method == "paper":
        result = _rescored_as_published(result, rgb)
    if features or patch_features:
        published = paper.measure_core(rgb, patch_colour=patch_features)
        result = replace(result, features=result.features + published + more_features(rgb))
    if overlays:
        patches = paper.draw_patches(rgb, max_side=max(result.overlays["tissue"].shape))
        result = replace(result, overlays=result.overlays | {"patches": patches})
    return result


def _score(section: Section, *, features: bool, overlays: bool) -> CoreResult:
    cells = find_cells(section)
    if not len(cells.points):
        raise UnusableError("no cells found: there is too little tissue to score")
    weights = cells.area * section.under(cells.points, section.epithelium)
    quality = assess_quality(section, cells)
    resolved = section.scale.pixel_size <= MAX_PIXEL_FOR_NUCLEI
    measured = scorer_features(cells, weights, quality, nuclei_resolved=resolved) if features else None
    nuclei_visible = resolved and set(quality.flags).isdisjoint(UNRESOLVED_NUCLEI_FLAGS)
    return CoreResult(
        flags=quality.flags,
        pixel_size=section.scale.pixel_size,
        pixel_size_source=section.scale.source,
        score=grade_core(cells, weights, nuclei_resolved=nuclei_visible),
        features=(measured,) if measured else (),
        overlays=draw_overlays(section, cells) if overlays else {},
    )


def _on_atlas_glass(section: Section, region: np.ndarray | None) -> np.ndarray:
    """The full-size pixels as the published methods expect them, with glass outside the region."""
    rgb = paper.balance_white(section.pyramid.halved(0), section.white)
    if region is not None:
        rgb[~resize_mask(region, rgb.shape)] = ATLAS_WHITE
    return rgb


def _rescored_as_published(result: CoreResult, rgb: np.ndarray) -> CoreResult:
    """The published rule gives a level and no grades. Location needs training, so the scorer's stays."""
    assert result.score is not None
    score = result.score.with_levels(paper.paper_level_probabilities(rgb))
    return replace(result, score=replace(score, h_score=None))
