"""One core's row of tissue.csv, and its overlays."""

from functools import partial

from atlas.files.analyze.classifiers import read_models
from atlas.files.analyze.files import feature_rows, find_beside, save_picture
from atlas.files.analyze.items import Item, Options, Outcome, Row
from imaging.errors import ImageError
from imaging.io import strip_ending
from imaging.learning.families import measure_core_on_demand
from imaging.tissue.analysis import analyze_core
from imaging.tissue.rescoring import rescored
from imaging.tissue.score import CoreScore
from imaging.vocabulary import LEVELS, TISSUE_LOCATIONS

LEVEL_COLUMNS = [f"p_{level}" for level in LEVELS]
LOCATION_COLUMNS = [f"p_{location}" for location in TISSUE_LOCATIONS]
COLUMNS = [
    *("image", "status", "reason", "level", "level_score", "h_score", "location"),
    *LEVEL_COLUMNS,
    *LOCATION_COLUMNS,
    *("intensity", "quantity", "stained_share", "cells", "flags", "pixel_size", "pixel_size_source"),
]
TABLES: dict[str, list[str]] = {}


def analyze_item(item: Item, options: Options) -> Outcome:
    stem = strip_ending(item.name)
    region = item.mask or find_beside(options.masks, stem) or find_beside(options.masks, item.name)
    if options.masks and region is None:
        raise ImageError(f"{options.masks} has no region named {stem}, such as {stem}.geojson")
    models = read_models(options.models, "tissue")
    families = {family for model in models.values() for family in model.families}
    with item.files[0].open("rb") as stream:
        result = analyze_core(
            stream,
            pixel_size=item.pixel_size or options.pixel_size,
            method=options.method,
            region=region.read_bytes() if region else None,
            features=options.features or bool(models),
            patch_features=options.patch_features,
            overlays=options.overlays,
            more_features=partial(measure_core_on_demand, families=families),
        )
    for kind, picture in result.overlays.items():
        save_picture(picture, options.out / "overlays", f"{item.title}_{kind}")
    row = {
        "status": "unusable" if result.unusable_reason else "ok",
        "reason": result.unusable_reason,
        "flags": ";".join(result.flags),
        "pixel_size": result.pixel_size,
        "pixel_size_source": result.pixel_size_source,
        **(_score_columns(rescored(result.score, result.features, models)) if result.score else {}),
    }
    written = result.features if options.features or options.patch_features else ()
    features = {name: value for family in written for name, value in feature_rows(family)[0].items()}
    return Outcome(row, {"features.csv": [features]} if features else {})


def _score_columns(score: CoreScore) -> Row:
    row = {column: getattr(score, column) for column in COLUMNS if hasattr(score, column)}
    row |= zip(LEVEL_COLUMNS, score.level_probabilities.tolist(), strict=True)
    if score.location_probabilities is not None:
        row |= zip(LOCATION_COLUMNS, score.location_probabilities.tolist(), strict=True)
    return row
