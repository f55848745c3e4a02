"""One core's row of tissue.csv, its overlays, its masks and its cells."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from PIL import Image

from atlas.files.analyze.core_cells import cell_lines, write_geojson
from atlas.files.analyze.items import Item, Options, Outcome, Row, feature_rows, read_models
from atlas.files.columns import GRADE_COLUMNS, LEVEL_COLUMNS, LOCATION_COLUMNS, TISSUE_CSV
from imaging.errors import ImageError
from imaging.io import strip_ending
from imaging.learning.families import measure_core_on_demand
from imaging.planes import resize_labels, resize_mask
from imaging.tissue.analysis import CoreResult, analyze_core, on_atlas_glass
from imaging.tissue.cells import FoundCells
from imaging.tissue.grading import Staining, compartment_dab, intensity_grades
from imaging.tissue.loading import load_section
from imaging.tissue.overlays import TYPE_PALETTE, add_legend, draw_cells, draw_in_turn
from imaging.tissue.paper import balance_white, draw_patches, patch_fractions
from imaging.tissue.region import read_region
from imaging.tissue.rescoring import rescored
from imaging.tissue.score import CoreScore
from imaging.tissue.section import Section, UnusableError
from imaging.tissue.tissue_types import map_types


@dataclass(frozen=True)
class Measured:
    """What is needed to grade a core in another compartment."""

    staining: Staining | None
    scores: dict[str, Row]
    """By compartment. An unusable core has none."""
    found: FoundCells | None
    """Only if cells or overlays are written."""


def analyze_item(item: Item, options: Options) -> Outcome:
    result = _analyze(item, options)
    row: Row = {
        "status": "unusable" if result.unusable_reason else "ok",
        "reason": result.unusable_reason,
        "flags": ";".join(result.flags),
        "pixel_size": result.pixel_size,
        "pixel_size_source": result.pixel_size_source,
        "target": item.scoring.target,
    }
    if not (found := result.found):
        return Outcome(row)
    models = read_models(options.models, "tissue")
    scores = {
        compartment: _score_columns(rescored(score, result.features, models))
        for compartment, score in result.scores.items()
    }
    written = result.features if options.features or options.patch_features else ()
    features = {name: value for family in written for name, value in feature_rows(family)[0].items()}
    files = list(_save_pictures(found, item, options)) if options.overlays else []
    return Outcome(
        row | {"compartment": found.compartment} | scores.get(found.compartment, {}),
        {"features.csv": [features]} if features else {},
        [*files, _save_geojson(found, item, options)] if options.cells else files,
        cell_lines(found) if options.cells else [],
        Measured(result.staining, scores, found if options.cells or options.overlays else None),
    )


def regrade_item(item: Item, options: Options, *, earlier: Outcome) -> Outcome:
    """Grades the cells that were found `earlier` in the item's compartment, and writes what that changes."""
    assert earlier.measured
    compartment, lines = item.scoring.compartment, []
    if found := earlier.measured.found:
        grades = intensity_grades(compartment_dab(found.cells, compartment), item.scoring.thresholds)
        found = replace(found, compartment=compartment, grades=grades)
        if options.overlays:
            _save_overlay(draw_cells(_section(item, options)[0], found), "cells", found, item, options)
        if options.cells:
            _save_geojson(found, item, options)
            lines = cell_lines(found)
    scores = earlier.measured.scores
    # A core can have a location in one compartment and none in another.
    row = {column: value for column, value in earlier.row.items() if column not in LOCATION_COLUMNS}
    row |= {"compartment": compartment} | scores.get(compartment, {})
    return Outcome(row, earlier.tables, earlier.files, lines)


def draw_overlays(item: Item, options: Options, *, legend: bool) -> dict[str, np.ndarray]:
    found = _find_cells(item, options)
    overlays = dict(_overlays(*_section(item, options), found))
    for view, rgb in overlays.items() if legend else ():
        add_legend(rgb, view, found.compartment)
    return overlays


def find_masks(item: Item, options: Options) -> dict[str, np.ndarray]:
    """The scored tissue, the folds and ink that are left out, and the tissue types, at the image's size."""
    section, _ = _section(item, options)
    shape = (section.pyramid.height, section.pyramid.width)
    return {
        "tissue": resize_mask(section.tissue, shape),
        "artefacts": resize_mask(section.artefacts, shape),
        "tissue_types": resize_labels(map_types(section, item.scoring.type_correction), shape),
    }


def measure_cells(item: Item, options: Options) -> list[str]:
    """The core's lines of cells.csv, without the image's name."""
    return cell_lines(_find_cells(item, options))


def measure_patch_fractions(item: Item) -> np.ndarray | str:
    """The protein fraction of each patch, best patch first, or the reason that there are none."""
    if item.problem:
        return item.problem
    try:
        with item.files[0].open("rb") as stream:
            section = load_section(stream, item.pixel_size)
        return patch_fractions(balance_white(section.pyramid.halved(0), section.white))
    except (ImageError, UnusableError, OSError) as error:
        return str(error)


def _analyze(item: Item, options: Options) -> CoreResult:
    region = _region(item, options)
    models = read_models(options.models, "tissue")
    families = {family for model in models.values() for family in model.families}
    with item.files[0].open("rb") as stream:
        return analyze_core(
            stream,
            pixel_size=item.pixel_size or options.pixel_size,
            method=options.method,
            region=region,
            scoring=item.scoring,
            features=options.features or bool(models),
            patch_features=options.patch_features,
            more_features=partial(measure_core_on_demand, families=families),
        )


def _find_cells(item: Item, options: Options) -> FoundCells:
    result = _analyze(item, Options(options.out, pixel_size=options.pixel_size, masks=options.masks))
    if not result.found:
        raise ImageError(f"{item.title}: {result.unusable_reason}")
    return result.found


def _section(item: Item, options: Options) -> tuple[Section, np.ndarray | None]:
    """The section within its region, and the region's mask."""
    pixel_size = item.pixel_size or options.pixel_size
    with item.files[0].open("rb") as stream:
        section = load_section(stream, pixel_size, from_atlas=item.scoring.from_atlas)
    if (region := _region(item, options)) is None:
        return section, None
    mask = read_region(region, width=section.pyramid.width, height=section.pyramid.height)
    return section.within(mask), mask


def _region(item: Item, options: Options) -> bytes | None:
    stem = strip_ending(item.name)
    if region := item.mask or next(options.find_mask(stem, item.name), None):
        with region.open("rb") as stream:
            return stream.read()
    if options.masks:
        raise ImageError(f"{options.masks} has no region named {stem}, such as {stem}.geojson")
    return None


def _overlays(
    section: Section, region: np.ndarray | None, found: FoundCells
) -> Iterator[tuple[str, np.ndarray]]:
    """One at a time, since the five of a 3000 px core take 135 MB together."""
    yield from draw_in_turn(section, found)
    yield "patches", draw_patches(on_atlas_glass(section, region), max_side=section.pyramid.side)


def _save_pictures(found: FoundCells, item: Item, options: Options) -> Iterator[str]:
    section, region = _section(item, options)
    for view, rgb in _overlays(section, region, found):
        yield _save_overlay(rgb, view, found, item, options)
        del rgb
    types = Image.fromarray(resize_labels(found.type_map, (section.pyramid.height, section.pyramid.width)))
    types.putpalette(TYPE_PALETTE.tobytes())
    types.save(options.output_path(name := f"masks/{item.title}_tissue_types.png"), bits=8)
    yield name


def _save_overlay(rgb: np.ndarray, view: str, found: FoundCells, item: Item, options: Options) -> str:
    add_legend(rgb, view, found.compartment)
    return options.save_overlay(rgb, f"{item.title}_{view}")


def _save_geojson(found: FoundCells, item: Item, options: Options) -> str:
    name = f"cells/{item.title}_cells.geojson"
    with options.output_path(name).open("w", encoding="utf-8", newline="") as stream:
        write_geojson(found, stream)
    return name


def _score_columns(score: CoreScore) -> Row:
    row = {column: getattr(score, column) for column in TISSUE_CSV if hasattr(score, column)}
    row |= zip(LEVEL_COLUMNS, score.level_probabilities.tolist(), strict=True)
    if score.location_probabilities is not None:
        row |= zip(LOCATION_COLUMNS, score.location_probabilities.tolist(), strict=True)
    if not score.intensity:  # Another method gave the level, and the cells' grades could contradict it.
        row |= dict.fromkeys(GRADE_COLUMNS)
    return row
