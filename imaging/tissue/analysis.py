"""Analyses one DAB-stained core, from its file to its score."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import BinaryIO

import cv2
import numpy as np

from imaging.errors import check_method, check_pixel_size
from imaging.feature_set import FeatureSet
from imaging.planes import resize_mask
from imaging.quality import UNRESOLVED_NUCLEI_FLAGS, QualityFlag
from imaging.tissue import paper
from imaging.tissue.cells import FoundCells, find_cells, shows_nuclei
from imaging.tissue.grading import (
    Staining,
    choose_compartment,
    compartment_dab,
    grade_core,
    intensity_grades,
    measure_staining,
)
from imaging.tissue.loading import load_section
from imaging.tissue.measurements import scorer_features
from imaging.tissue.options import (
    AUTO,
    COMPARTMENTS,
    DEFAULT_SCORING,
    TARGETS,
    TISSUE_TYPES,
    WHOLE_CELL,
    ScoringOptions,
)
from imaging.tissue.overlays import draw_overlays
from imaging.tissue.paper.unmixing import ATLAS_WHITE
from imaging.tissue.quality import assess_quality
from imaging.tissue.region import read_region
from imaging.tissue.score import CoreScore
from imaging.tissue.section import Section, UnusableError
from imaging.tissue.tissue_types import map_types

MIN_GRADED_CELLS = 5


@dataclass(frozen=True)
class CoreResult:
    """The analysis of a core. An unusable one has no scores, and may have nothing but its reason.

    `pixel_size` is in microns. Each of `features` has one row, and `overlays` are (height, width, 3) uint8
    pictures by name.
    """

    unusable_reason: str = ""
    flags: tuple[QualityFlag, ...] = ()
    pixel_size: float | None = None
    pixel_size_source: str = ""
    scores: dict[str, CoreScore] = field(default_factory=dict)
    """By compartment, so that another can be chosen later without the pixels."""
    staining: Staining | None = None
    """What `choose_compartment` reads. None where the nuclei do not show."""
    found: FoundCells | None = None
    features: tuple[FeatureSet, ...] = ()
    overlays: dict[str, np.ndarray] = field(default_factory=dict)

    @property
    def score(self) -> CoreScore | None:
        return self.scores.get(self.found.compartment) if self.found else None


def analyze_core(
    stream: BinaryIO,
    *,
    pixel_size: float | None = None,
    method: str = "default",
    region: bytes | None = None,
    scoring: ScoringOptions = DEFAULT_SCORING,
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
    if method == "paper":  # The published method reads all of the tissue.
        scoring = replace(scoring, target="all")
    try:
        section = load_section(stream, pixel_size, from_atlas=scoring.from_atlas)
        pyramid = section.pyramid
        mask = None if region is None else read_region(region, width=pyramid.width, height=pyramid.height)
        scored = section if mask is None else section.within(mask)
    except UnusableError as error:
        return CoreResult(unusable_reason=str(error))
    result = _score(scored, scoring, features=features or patch_features)
    if overlays and result.found:
        result = replace(result, overlays=draw_overlays(scored, result.found))
    if not (result.scores and (method == "paper" or features or patch_features)) and not overlays:
        return result
    rgb = on_atlas_glass(section, mask)
    if method == "paper":
        result = _rescored_as_published(result, rgb)
    if result.features:
        published = paper.measure_core(rgb, patch_colour=patch_features)
        result = replace(result, features=result.features + published + more_features(rgb))
    if overlays:
        patches = paper.draw_patches(rgb, max_side=max(result.overlays["tissue"].shape))
        result = replace(result, overlays=result.overlays | {"patches": patches})
    return result


def _score(section: Section, scoring: ScoringOptions, *, features: bool) -> CoreResult:
    cells, type_map = find_cells(section), map_types(section, scoring.type_correction)
    # The map is coarser than the cells, so a nucleus at the tissue's edge can fall on its glass.
    types = section.under(cells.points, np.where(type_map, type_map, cv2.dilate(type_map, np.ones((3, 3)))))
    cells, types = cells.select(types > 0), types[types > 0] - 1
    counted = np.isin(TISSUE_TYPES, TARGETS[scoring.target])[types]
    targets, quality = cells.select(counted), assess_quality(section, cells, counted)
    resolved = shows_nuclei(section)
    nuclei_visible = resolved and set(quality.flags).isdisjoint(UNRESOLVED_NUCLEI_FLAGS)
    gradable = len(targets) >= MIN_GRADED_CELLS
    staining = measure_staining(targets, scoring.thresholds) if nuclei_visible and gradable else None
    compartment = scoring.compartment
    if compartment == AUTO:
        compartment = choose_compartment([staining]) if staining else WHOLE_CELL
    grades = intensity_grades(compartment_dab(cells, compartment), scoring.thresholds)
    result = CoreResult(
        flags=quality.flags,
        pixel_size=section.scale.pixel_size,
        pixel_size_source=section.scale.source,
        staining=staining,
        found=FoundCells(cells, types, counted, grades, compartment, type_map, resolved),
    )
    if not gradable:
        kind = "cells" if scoring.target == "all" else f"cells of the target type ({scoring.target})"
        return replace(result, unusable_reason=f"too few {kind} to score: {len(targets)} found")
    grade = partial(
        grade_core,
        staining=staining,
        nuclei=len(cells) if nuclei_visible else None,
        epithelium_share=float(np.count_nonzero(type_map == 1) / np.count_nonzero(type_map)),
    )
    return replace(
        result,
        scores={name: grade(targets, name, scoring.thresholds) for name in (*COMPARTMENTS, WHOLE_CELL)},
        features=(scorer_features(cells, counted, quality, nuclei_resolved=resolved),) if features else (),
    )


def on_atlas_glass(section: Section, region: np.ndarray | None) -> np.ndarray:
    """The full-size pixels as the published methods expect them, with glass outside the region."""
    rgb = paper.balance_white(section.pyramid.halved(0), section.white)
    if region is not None:
        rgb[~resize_mask(region, rgb.shape)] = ATLAS_WHITE
    return rgb


def _rescored_as_published(result: CoreResult, rgb: np.ndarray) -> CoreResult:
    """The published rule gives a level and no grades. Location needs training, so the scorer's stays."""
    levels = paper.paper_level_probabilities(rgb)
    scores = {name: replace(score.with_levels(levels), h_score=None) for name, score in result.scores.items()}
    return replace(result, scores=scores)
