"""Stretches few labelled fields into many: real stainings altered, added to, or painted afresh."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from imaging.feature_set import FeatureSet
from imaging.fluorescence.features.measure import measure_cells, on_grid, renumbered
from imaging.fluorescence.features.scene import Scene
from imaging.fluorescence.features.zones import GRID
from imaging.fluorescence.field_image import REFERENCES, FieldImage
from imaging.fluorescence.segmentation import segment_field
from imaging.learning.starter.corpus import Sample
from imaging.simulation.painting import cytoplasmic, nuclear
from imaging.simulation.painting.brush import Brush
from imaging.simulation.painting.canvas import Canvas
from imaging.simulation.painting.staining import (
    choose_painters,
    expose,
    paint_layer,
    paint_protein,
    unit,
    with_grain,
)
from imaging.vocabulary import PATTERNS

WINDOW = 256  # pixels of the grid: a handful of cells, so that time goes on variety
PAINTINGS_PER_VIEW = 6
# How often each pattern is painted: in the Atlas's order of frequency, but flatter.
FREQUENCIES = dict(zip(PATTERNS, (0.25, 0.09, 0.08, 0.09, 0.15, 0.09, 0.09, 0.04, 0.06, 0.06), strict=True))
# Patterns that can be added to a real staining without hiding what it already shows.
ADDABLE = ("nucleus", "nucleoli", "golgi", "mitochondria", "cytoskeleton", "centrosome", "punctate")


@dataclass(frozen=True)
class Example:
    """The cells of one picture. `kind` is "real", "mixed" or "painted"; `sample` gave the pixels."""

    sample: Sample
    kind: str
    patterns: frozenset[str]
    features: FeatureSet
    whole_field: bool = False


def draw_examples(sample: Sample, random: np.random.Generator) -> Iterator[Example]:
    """Examples from one random view of a sample."""
    planes, cells, nuclei, whole_cells = _view(sample, random)
    scene = Scene.build(planes, renumbered(cells)[1], nuclei > 0)
    if not whole_cells.any() or not nuclei.any():
        return
    # A gallery picture has no ER stain, and painters only need to know where the cytoplasm is.
    guide = planes.get("er", planes.get("microtubules", np.uint8(100) * (cells > 0)))
    references = {"microtubules": guide, "er": guide} | planes
    brush = Brush(Canvas(references, scene.cells.labels, (nuclei > 0) & (cells > 0), GRID), random)

    pictures = [("real", sample.patterns, _altered(brush, sample, planes["protein"], ()))]
    added = _draw_patterns(random, ADDABLE, 1)
    pictures.append(
        ("mixed", sample.patterns | set(added), _altered(brush, sample, planes["protein"], added))
    )
    for _ in range(PAINTINGS_PER_VIEW if sample.folder in ("small", "full") and "er" in planes else 0):
        patterns = _draw_patterns(random, PATTERNS, random.choice((1, 2, 3), p=(0.5, 0.38, 0.12)))
        density = paint_protein(brush, choose_painters(patterns, random))
        protein = expose(brush, density, grain=brush.between(0.1, 0.9), grain_size=brush.between(0.1, 0.28))
        pictures.append(("painted", frozenset(patterns), protein))

    for kind, patterns, protein in pictures:
        found = measure_cells(scene, protein)
        kept = FeatureSet(found.family, found.version, found.names, found.values[whole_cells])
        yield Example(sample, kind, patterns, kept)
        if brush.chance(0.2):
            yield from _with_fewer_channels(
                brush, Example(sample, kind, patterns, kept), planes | {"protein": protein}
            )


def _draw_patterns(random: np.random.Generator, choices: tuple[str, ...], count: int) -> tuple[str, ...]:
    weights = np.array([FREQUENCIES[pattern] for pattern in choices])
    return tuple(
        choices[index] for index in random.choice(len(choices), count, False, weights / weights.sum())
    )


def _view(
    sample: Sample, random: np.random.Generator
) -> tuple[dict[str, np.ndarray], np.ndarray, np.ndarray, np.ndarray]:
    """A window around a cell, at a scale that errs as an estimated pixel size does, and which cells it holds whole."""
    scale = float(np.exp(random.normal(0, 0.13)))
    side = round(WINDOW / scale)
    centres = np.argwhere(sample.nuclei[::4, ::4]) * 4
    corner = np.clip(
        random.choice(centres) - side // 2, 0, np.maximum(np.array(sample.image.shape) - side, 0)
    )
    window = tuple(slice(start, start + side) for start in corner)
    image = FieldImage({role: plane[window] for role, plane in sample.image.planes.items()}, GRID * scale)
    image = image.resampled(GRID)
    cells, nuclei = (on_grid(labels[window], image.shape) for labels in (sample.cells, sample.nuclei))
    rows, seen = renumbered(cells)
    whole = seen.areas / scale**2 > 0.6 * np.bincount(sample.cells.ravel())[rows + 1]
    return image.planes, cells, nuclei, whole


def _altered(brush: Brush, sample: Sample, protein: np.ndarray, added: tuple[str, ...]) -> np.ndarray:
    """A real staining with more background and noise, and any `added` patterns painted over it."""
    density = unit(protein.astype(np.float32))
    is_clean = sample.folder != "small"
    extra = np.zeros_like(density)
    if brush.chance(0.6 if is_clean else 0.3):
        haze = unit(cytoplasmic.cytosol(brush)) + unit(nuclear.nucleoplasm(brush)) * brush.between(0.3, 1.2)
        extra += haze * brush.between(0.02, 0.2)
    for painter in choose_painters(added, brush.random):
        extra += paint_layer(brush, painter)
    if is_clean and brush.chance(0.75):
        return expose(
            brush, density + extra, grain=brush.between(0.12, 0.7), grain_size=brush.between(0.1, 0.28)
        )
    if not extra.any():
        return protein
    grainy = with_grain(brush, extra, grain=brush.between(0.15, 0.5), grain_size=brush.between(0.1, 0.28))
    return expose(brush, density + grainy, grain=0.05)


def _with_fewer_channels(brush: Brush, example: Example, planes: dict[str, np.ndarray]) -> Iterator[Example]:
    """The picture segmented and measured again without some references, which changes its cells too."""
    whole_field = brush.chance(0.65)
    dropped = (
        {"nucleus", *(role for role in REFERENCES if brush.chance(0.6))}
        if whole_field
        else {"microtubules", "er"}
    )
    # With no nuclei to estimate it from, the pixel size is a guess, and usually too small.
    pixel_size = GRID * (brush.between(0.33, 1.1) if whole_field else 1)
    image = FieldImage({role: planes[role] for role in planes if role not in dropped}, pixel_size).resampled(
        GRID
    )
    cells, nuclei = segment_field(image)
    if cells.any():
        features = measure_cells(
            Scene.build(image.planes, renumbered(cells)[1], nuclei > 0), image.planes["protein"]
        )
        yield Example(example.sample, example.kind, example.patterns, features, whole_field)
