"""Measures every family of features, for each cell and for the whole field."""

from collections.abc import Iterator, Mapping
from functools import cache
from itertools import product
from math import ceil

import cv2
import numpy as np

from imaging.feature_set import FeatureSet
from imaging.fluorescence.features.colocalisation import Stain, colocalisation_features
from imaging.fluorescence.features.morphology import (
    Objects,
    distance_features,
    intensity_features,
    object_features,
    separate_objects,
    shape_features,
    skeleton_features,
)
from imaging.fluorescence.features.regions import Columns, Regions, centres_of_fluorescence
from imaging.fluorescence.features.scene import FINEST_BLUR, GRID, Scene, lay_on_grid
from imaging.fluorescence.features.structure import structure_features
from imaging.fluorescence.features.texture import adjacency_features, edge_features, texture_features
from imaging.fluorescence.field_image import REFERENCES, FieldImage
from imaging.planes import blur
from imaging.statistics import nan_mean

CELL_FAMILY = "cell"
FIELD_FAMILY = "field"
FEATURE_VERSION = 1

# A wider field is measured in overlapping tiles, which bounds memory. Both are in microns.
TILE = 340.0
TILE_MARGIN = 50.0


def measure_field(
    image: FieldImage, cell_labels: np.ndarray, nucleus_labels: np.ndarray
) -> tuple[FeatureSet, FeatureSet]:
    """The features of each cell, as (cells, 548), and of the whole field, as (1, 548), under the same names.

    The labels have the image's shape, and row i is label i + 1. Lengths are in microns, and intensities in
    stretched grey levels. A feature is NaN when a channel or a part of the cell that it needs is absent. The
    set extends that of Newberg et al. (2009); docs/field-features.md defines it.
    """
    count = int(cell_labels.max())
    tiles = []
    for window in _windows(image):
        tile = FieldImage({role: plane[window] for role, plane in image.planes.items()}, image.pixel_size)
        rows, scene, protein = lay_on_grid(tile, cell_labels[window], nucleus_labels[window])
        measured = measure_cells(scene, protein)
        tiles.append((rows, scene.cells.areas, measured, _measure_whole(scene, protein, measured)))

    names = tiles[0][2].names
    values, best_area = np.full((count, len(names)), np.nan, np.float32), np.zeros(count)
    for rows, areas, measured, _ in tiles:
        larger = areas > best_area[rows]
        values[rows[larger]], best_area[rows[larger]] = measured.values[larger], areas[larger]
    weights = np.array([tile[1].sum() for tile in tiles]) + 1e-6
    whole = nan_mean(np.array([tile[3] for tile in tiles]), weights)
    return (
        FeatureSet(CELL_FAMILY, FEATURE_VERSION, names, values),
        FeatureSet(FIELD_FAMILY, FEATURE_VERSION, names, whole[None].astype(np.float32)),
    )


def _windows(image: FieldImage) -> Iterator[tuple[slice, ...]]:
    margin = round(TILE_MARGIN / image.pixel_size)
    spans = []
    for side in image.shape:
        step = ceil(side / ceil(side * image.pixel_size / TILE))
        spans.append([slice(max(0, start - margin), start + step + margin) for start in range(0, side, step)])
    return product(*spans)


def measure_cells(scene: Scene, protein: np.ndarray) -> FeatureSet:
    """Every feature of a protein plane that is already on the scene's grid."""
    cells = scene.cells
    blurred = blur(protein, FINEST_BLUR)
    columns = shape_features(cells, scene.nuclear_areas, GRID)
    found, mask, objects = _region_features(cells, protein, blurred, reference_stains(scene, cells))
    columns |= found
    centres = {"protein": centres_of_fluorescence(cells, protein), **scene.centres}
    columns |= distance_features(objects, centres, GRID)
    columns |= skeleton_features(cells, protein, mask, GRID)
    columns |= structure_features(scene, protein, blurred)
    return _feature_set(scene, columns)


def measure_structure(scene: Scene, protein: np.ndarray) -> FeatureSet:
    """Only the `structure_features`, which are all that the starter model reads."""
    return _feature_set(scene, structure_features(scene, protein, blur(protein, FINEST_BLUR)))


def _measure_whole(scene: Scene, protein: np.ndarray, cells: FeatureSet) -> np.ndarray:
    """The unsegmented image's features; those that need cells are the cells' means."""
    whole = Regions(np.ones(protein.shape, np.int32), 1)
    blurred = blur(protein, FINEST_BLUR)
    stains = {role: stain for role, stain in reference_stains(scene, whole).items() if role in scene.present}
    columns, _, _ = _region_features(whole, protein, blurred, stains)
    means = nan_mean(cells.values, scene.cells.areas + 1e-6)
    return np.array(
        [columns[name][0] if name in columns else mean for name, mean in zip(cells.names, means, strict=True)]
    )


def _region_features(
    regions: Regions, protein: np.ndarray, blurred: np.ndarray, references: Mapping[str, Stain]
) -> tuple[Columns, np.ndarray, Objects]:
    """The families that apply to a cell and to a whole field alike, with the objects that they found."""
    smooth = cv2.convertScaleAbs(blurred)
    stain = Stain.within(regions, protein, smooth)
    mask = separate_objects(regions, stain.mask)
    objects = Objects.find(regions, mask)
    stretched = regions.stretched(smooth, 256)
    columns = intensity_features(regions, protein, GRID) | texture_features(regions, protein)
    columns |= edge_features(regions, stretched) | adjacency_features(regions, stretched)
    columns |= object_features(regions, protein, mask, objects, GRID)
    for role, reference in references.items():
        columns |= colocalisation_features(regions, stain, reference, role)
    return columns, mask, objects


def reference_stains(scene: Scene, regions: Regions) -> dict[str, Stain]:
    return {
        role: Stain.within(regions, plane, cv2.convertScaleAbs(scene.smooth_references[role]))
        for role, plane in scene.references.items()
    }


def _feature_set(scene: Scene, columns: Columns) -> FeatureSet:
    values = np.array(list(columns.values()), np.float32).T.copy()
    needs = [references_needed(name) for name in columns]
    values[:, [not needed <= scene.present for needed in needs]] = np.nan
    values[np.ix_(scene.nuclear_areas == 0, ["nucleus" in needed for needed in needs])] = np.nan
    return FeatureSet(CELL_FAMILY, FEATURE_VERSION, tuple(columns), values)


@cache
def references_needed(name: str) -> frozenset[str]:
    """The reference channels without which the named feature is missing."""
    words = set(name.split("_"))
    if words & {"nuclear", "perinuclear", "cytoplasm"}:
        words.add("nucleus")
    return frozenset(words.intersection(REFERENCES))
