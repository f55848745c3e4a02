"""Loads the labelled Atlas samples, augments them into training pictures, and measures their cells."""

import csv
import hashlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np

from imaging.feature_set import FeatureSet
from imaging.fluorescence.features.measure import measure_structure
from imaging.fluorescence.features.scene import GRID, Scene, lay_on_grid, on_grid, renumbered
from imaging.fluorescence.field_image import REFERENCES, FieldImage
from imaging.fluorescence.loading import load_field
from imaging.fluorescence.segmentation import segment_field
from imaging.simulation.canvas import Brush, Canvas, unit
from imaging.simulation.patterns import FILL_CELLS, background, expose, expression, paint_layers, with_grain
from imaging.vocabulary import PATTERNS

# Gallery pictures are chosen for their looks and mosaics repeat cells, so neither is ever scored.
SCORED_FOLDERS = ("small", "full")
FOLDERS = (*SCORED_FOLDERS, "gallery", "mosaics")
_SCALE_BAR_TOP = 0.94

VIEWS = 12
WINDOW = 208  # pixels of the grid. Many small windows give more variety than a few large ones.
PAINTINGS_PER_VIEW = 6
# How often each pattern is painted: in the Atlas's order of frequency, but flatter.
FREQUENCIES = dict(zip(PATTERNS, (0.3, 0.09, 0.08, 0.08, 0.2, 0.08, 0.08, 0.03, 0.04, 0.05), strict=True))
# The ER would hide whatever a real staining already shows, so it is never added to one.
ADDABLE = tuple(pattern for pattern in PATTERNS if pattern != "er")


# The kind ("real", "mixed" or "painted"), the patterns and the protein plane.
type Picture = tuple[str, frozenset[str], np.ndarray]


@dataclass(frozen=True)
class Sample:
    """`group` is the antibody where it is known, else the field. `share` is 1 over the group's fields."""

    name: str
    folder: str
    group: str
    share: float
    patterns: frozenset[str]
    files: tuple[Path, ...]
    image: FieldImage = field(repr=False)
    cells: np.ndarray = field(repr=False)
    nuclei: np.ndarray = field(repr=False)

    @property
    def is_scored(self) -> bool:
        return self.folder in SCORED_FOLDERS

    @property
    def is_canvas(self) -> bool:
        """Whether it has whole cells and every reference, to paint patterns on."""
        return self.is_scored and set(REFERENCES) <= set(self.image.planes)

    @property
    def set_aside(self) -> bool:
        """Whether it is in the quarter of the small fields that played no part in any design choice."""
        return self.folder == "small" and hashlib.sha256(self.name.encode()).digest()[0] % 4 == 0


def read_files(paths: Iterable[Path]) -> dict[str, BytesIO]:
    return {path.name: BytesIO(path.read_bytes()) for path in paths}


def load_samples(root: Path) -> Iterator[Sample]:
    """Every field with a nucleus in it, from the folders under `root` that each hold a labels.csv."""
    for folder in FOLDERS:
        rows = list(csv.DictReader((root / folder / "labels.csv").read_text().splitlines()))
        groups = [row.get("antibody") or row["field"] for row in rows]
        for row, group in zip(rows, groups, strict=True):
            files = tuple(sorted((root / folder).glob(f"{row['field']}[._]*")))
            loaded = load_field(read_files(files))
            image, found = loaded.image, loaded.nuclei
            if folder == "gallery":
                above_bar = round(_SCALE_BAR_TOP * image.shape[0])
                planes = {role: plane[:above_bar] for role, plane in image.planes.items()}
                image, found = FieldImage(planes, image.pixel_size), None
            cells, nuclei = segment_field(image, nuclei=found)
            if nuclei.any():
                image = image.resampled(GRID)
                yield Sample(
                    name=row["field"],
                    folder=folder,
                    group=group,
                    share=1 / groups.count(group),
                    patterns=frozenset(filter(None, row["patterns"].split(";"))),
                    files=files,
                    image=image,
                    cells=on_grid(cells, image.shape),
                    nuclei=on_grid(nuclei, image.shape),
                )


@dataclass(frozen=True)
class View:
    """A window on a sample. `whole` marks the cells that lie mostly inside it."""

    sample: Sample
    planes: dict[str, np.ndarray]
    cells: np.ndarray
    in_nucleus: np.ndarray
    whole: np.ndarray

    @classmethod
    def draw(cls, sample: Sample, random: np.random.Generator) -> View:
        """Around a random cell, rescaled by the typical error of an estimated pixel size."""
        scale = float(np.exp(random.normal(0, 0.13)))
        side = round(WINDOW / scale)
        centre: Any = random.choice(np.argwhere(sample.nuclei[::2, ::2])) * 2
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
        return "mixed" if added else "real", self.sample.patterns | set(added), protein


def _painted(brush: Brush) -> Picture:
    count = int(brush.random.choice((1, 2, 3), p=(0.45, 0.41, 0.14)))
    patterns = _draw_patterns(brush.random, PATTERNS, count)
    fills_cells = FILL_CELLS & set(patterns)
    haze = brush.between(0.02, 0.25) if fills_cells or brush.chance(0.3) else brush.between(0.08, 0.6)
    density = sum(paint_layers(brush, patterns), background(brush, haze))
    density *= expression(brush, brush.between(0.05, 0.4))
    out_of_focus = brush.between(0.03, 0.5)
    density += out_of_focus * (brush.canvas.blur(density, brush.between(0.6, 2)) - density)
    return "painted", frozenset(patterns), _photograph(brush, density)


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


@dataclass(frozen=True)
class Example:
    """The cells of one picture. `kind` is the picture's, and `sample` is its source."""

    sample: Sample
    kind: str
    patterns: frozenset[str]
    features: FeatureSet


def draw_examples(sample: Sample, random: np.random.Generator) -> Iterator[Example]:
    """Examples from one random view of a sample."""
    view = View.draw(sample, random)
    scene = Scene.build(view.planes, renumbered(view.cells)[1], view.in_nucleus)
    for kind, patterns, protein in view.pictures(random):
        found = measure_structure(scene, protein)
        example = Example(sample, kind, patterns, replace(found, values=found.values[view.whole]))
        yield example
        if random.random() < 0.12:
            yield from _with_fewer_channels(example, view.planes | {"protein": protein}, random)


def _with_fewer_channels(
    example: Example, planes: dict[str, np.ndarray], random: np.random.Generator
) -> Iterator[Example]:
    """The picture segmented and measured again without some references, which changes its cells too."""
    dropped, pixel_size = {"microtubules", "er"}, GRID
    if random.random() < 0.65:
        dropped = {"nucleus", *(role for role in REFERENCES if random.random() < 0.6)}
        # With no nuclei to estimate it from, the pixel size is a guess, and usually too small.
        pixel_size *= random.uniform(0.35, 1.1)
    image = FieldImage({role: planes[role] for role in planes if role not in dropped}, pixel_size)
    image = image.resampled(GRID)
    cells, nuclei = segment_field(image)
    if cells.any():
        _, scene, protein = lay_on_grid(image, cells, nuclei)
        yield replace(example, features=measure_structure(scene, protein))


def make_examples(samples: Sequence[Sample], seeds: Iterable[int]) -> list[Example]:
    """Examples from one view of every sample for each seed."""
    generators = map(np.random.default_rng, seeds)
    return [
        example for random in generators for sample in samples for example in draw_examples(sample, random)
    ]
