"""One core's row of tissue.csv, its overlays, its masks and its cells."""

from functools import partial

import numpy as np

from atlas.files.analyze.items import Item, Options, Outcome, Row, feature_rows, read_models
from atlas.files.columns import LEVEL_COLUMNS, LOCATION_COLUMNS, TISSUE_CELL_COLUMNS, TISSUE_CSV
from imaging.errors import ImageError
from imaging.io import strip_ending
from imaging.learning.families import measure_core_on_demand
from imaging.planes import resize_mask
from imaging.tissue.analysis import CoreResult, analyze_core
from imaging.tissue.loading import load_section
from imaging.tissue.options import TISSUE_TYPES
from imaging.tissue.paper import balance_white, patch_fractions
from imaging.tissue.region import read_region
from imaging.tissue.rescoring import rescored
from imaging.tissue.score import CoreScore
from imaging.tissue.section import Section, UnusableError

CELL_COLUMNS = TISSUE_CELL_COLUMNS


def analyze_item(item: Item, options: Options) -> Outcome:
    result = _analyze(item, options)
    row: Row = {
        "status": "unusable" if result.unusable_reason else "ok",
        "reason": result.unusable_reason,
        "flags": ";".join(result.flags),
        "pixel_size": result.pixel_size,
        "pixel_size_source": result.pixel_size_source,
    }
    if result.score:
        row |= _score_columns(rescored(result.score, result.features, read_models(options.models, "tissue")))
    written = result.features if options.features or options.patch_features else ()
    features = {name: value for family in written for name, value in feature_rows(family)[0].items()}
    pictures = [options.save_overlay(rgb, f"{item.title}_{view}") for view, rgb in result.overlays.items()]
    return Outcome(row, {"features.csv": [features]} if features else {}, pictures)


def draw_overlays(item: Item, options: Options) -> dict[str, np.ndarray]:
    only_overlays = Options(options.out, pixel_size=options.pixel_size, masks=options.masks, overlays=True)
    return _analyze(item, only_overlays).overlays


def find_masks(item: Item, options: Options) -> dict[str, np.ndarray]:
    """The scored tissue, and the folds and ink that are left out, at the image's size."""
    section = _section(item, options)
    shape = (section.pyramid.height, section.pyramid.width)
    return {"tissue": resize_mask(section.tissue, shape), "artefacts": resize_mask(section.artefacts, shape)}


def measure_cells(item: Item, options: Options) -> dict[str, np.ndarray]:
    """Columns with a row for each cell that the built-in scorer grades."""
    found = _analyze(item, options).found
    assert found
    cells, types = found.cells, np.array(TISSUE_TYPES)[found.types]
    stains = (cells.nucleus_dab, cells.cytoplasm_dab, cells.membrane_dab)
    columns = (np.arange(1, len(cells) + 1), *cells.points.T, types, found.counted, found.grades, *stains)
    return dict(zip(CELL_COLUMNS, columns, strict=True))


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
            features=options.features or bool(models),
            patch_features=options.patch_features,
            overlays=options.overlays,
            more_features=partial(measure_core_on_demand, families=families),
        )


def _section(item: Item, options: Options) -> Section:
    with item.files[0].open("rb") as stream:
        section = load_section(stream, item.pixel_size or options.pixel_size)
    if (region := _region(item, options)) is None:
        return section
    return section.within(read_region(region, width=section.pyramid.width, height=section.pyramid.height))


def _region(item: Item, options: Options) -> bytes | None:
    stem = strip_ending(item.name)
    if region := item.mask or next(options.find_mask(stem, item.name), None):
        with region.open("rb") as stream:
            return stream.read()
    if options.masks:
        raise ImageError(f"{options.masks} has no region named {stem}, such as {stem}.geojson")
    return None


def _score_columns(score: CoreScore) -> Row:
    row = {column: getattr(score, column) for column in TISSUE_CSV if hasattr(score, column)}
    row |= zip(LEVEL_COLUMNS, score.level_probabilities.tolist(), strict=True)
    if score.location_probabilities is not None:
        row |= zip(LOCATION_COLUMNS, score.location_probabilities.tolist(), strict=True)
    return row
