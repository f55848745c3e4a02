"""Stretches few labelled fields into many: real stainings altered, added to, or painted afresh."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from imaging.fluorescence.features.grid import on_grid, renumbered
from imaging.fluorescence.features.zones import GRID
from imaging.fluorescence.field_image import FieldImage
from imaging.learning.starter.corpus import Sample
from imaging.simulation.painting.brush import Brush, unit
from imaging.simulation.painting.canvas import Canvas
from imaging.simulation.painting.staining import (
    FILL_CELLS,
    background,
    expose,
    expression,
    paint_layers,
    with_grain,
)
from imaging.vocabulary import PATTERNS

WINDOW = 208  # pixels of the grid: a handful of cells, so that time goes on variety
PAINTINGS_PER_VIEW = 6
# How often each pattern is painted: in the Atlas's order of frequency, but flatter.
FREQUENCIES = dict(zip(PATTERNS, (0.3, 0.09, 0.08, 0.08, 0.2, 0.08, 0.08, 0.03, 0.04, 0.05), strict=True))
# The ER would hide whatever a real staining already shows, so it is never added to one.
ADDABLE = tuple(pattern for pattern in PATTERNS if pattern != "er")


@dataclass(frozen=True)
class Picture:
    """A protein plane. `kind` is "real", "mixed" or "painted"."""

    kind: str
    patterns: frozenset[str]
    protein: np.ndarray


@dataclass(frozen=True)
class View:
    """A window on a sample. `whole` says which of its cells it holds most of."""

    sample: Sample
    planes: dict[str, np.ndarray]
    cells: np.ndarray
    in_nucleus: np.ndarray
    whole: np.ndarray

    @classmethod
    def draw(cls, sample: Sample, random: np.random.Generator) -> View:
        """Around a random cell, at a scale that errs as an estimated pixel size does."""
        scale = float(np.exp(random.normal(0, 0.13)))
        side = round(WINDOW / scale)
        centre = random.choice(np.argwhere(sample.nuclei[::2, ::2])) * 2
        corner = np.clip(centre - side // 2, 0, np.maximum(np.array(sample.image.shape) - side, 0))
        window = tuple(slice(start, start + side) for start in corner)
        planes = {role: plane[window] for role, plane in sample.image.planes.items()}
        image = FieldImage(planes, GRID * scale).resampled(GRID)
        rows, cells = renumbered(on_grid(sample.cells[window], image.shape))
        whole = cells.areas / scale**2 > 0.5 * np.bincount(sample.cells.ravel())[rows + 1]
        in_nucleus = (on_grid(sample.nuclei[window], image.shape) > 0) & (cells.labels > 0)
        return cls(sample, image.planes, cells.labels, in_nucleus, whole)

    def pictures(self, random: np.random.Generator) -> Iterator[Picture]:
        if not self.whole.any() or not self.in_nucleus.any():
            return
        # A gallery picture has no ER stain, and painters only need to know where the cytoplasm is.
        guide = self.planes.get("er", self.planes.get("microtubules", np.uint8(100) * (self.cells > 0)))
        references = {"microtubules": guide, "er": guide} | self.planes
        brush = Brush(Canvas(references, self.cells, self.in_nucleus, GRID), random)
        yield self._altered(brush, ())
        yield self._altered(brush, _draw_patterns(random, ADDABLE, 1))
        for _ in range(PAINTINGS_PER_VIEW if self.sample.is_canvas else 0):
            yield _painted(brush)

    def _altered(self, brush: Brush, added: tuple[str, ...]) -> Picture:
        """The real staining with more background and noise, and any `added` patterns painted over it."""
        real = unit(self.planes["protein"].astype(np.float32))
        is_clean = self.sample.folder != "small"
        if FILL_CELLS & set(added):
            real *= brush.between(1, 2.5)
        extra = sum(paint_layers(brush, added), np.zeros_like(real))
        if brush.chance(0.75 if is_clean else 0.3):
            extra += background(brush, brush.between(0.03, 0.4))
        if is_clean and brush.chance(0.8):
            protein = _photograph(brush, real + extra)
        else:
            protein = expose(
                brush, real + with_grain(brush, extra, **_grain(brush)), grain=0.03, white=_white(brush)
            )
        kind = "mixed" if added else "real"
        return Picture(kind, self.sample.patterns | set(added), protein)


def _painted(brush: Brush) -> Picture:
    patterns = _draw_patterns(brush.random, PATTERNS, brush.random.choice((1, 2, 3), p=(0.45, 0.41, 0.14)))
    fills_cells = FILL_CELLS & set(patterns)
    haze = brush.between(0.02, 0.25) if fills_cells or brush.chance(0.3) else brush.between(0.08, 0.6)
    density = sum(paint_layers(brush, patterns), background(brush, haze))
    density *= expression(brush, brush.between(0.05, 0.4))
    out_of_focus = brush.between(0.03, 0.5)
    density += out_of_focus * (brush.canvas.blur(density, brush.between(0.6, 2)) - density)
    return Picture("painted", frozenset(patterns), _photograph(brush, density))


def _photograph(brush: Brush, density: np.ndarray) -> np.ndarray:
    return expose(brush, unit(density), **_grain(brush), white=_white(brush))


def _white(brush: Brush) -> float:
    """A field's brightest spot is seldom in the window, and some fields are saturated."""
    return brush.between(60, 330)


def _grain(brush: Brush) -> dict[str, float]:
    return {"grain": brush.random.uniform(0.05, 0.75), "grain_size": brush.between(0.1, 0.4)}


def _draw_patterns(random: np.random.Generator, choices: tuple[str, ...], count: int) -> tuple[str, ...]:
    weights = np.array([FREQUENCIES[pattern] for pattern in choices])
    drawn = random.choice(len(choices), count, replace=False, p=weights / weights.sum())
    return tuple(choices[index] for index in drawn)
