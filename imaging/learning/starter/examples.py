"""Measures training pictures, as whole sets of channels and with some left out."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from imaging.feature_set import FeatureSet
from imaging.fluorescence.features.grid import lay_on_grid, renumbered
from imaging.fluorescence.features.measure import measure_structure
from imaging.fluorescence.features.scene import Scene
from imaging.fluorescence.features.zones import GRID
from imaging.fluorescence.field_image import REFERENCES, FieldImage
from imaging.fluorescence.segmentation import segment_field
from imaging.learning.starter.corpus import Sample
from imaging.learning.starter.pictures import View


@dataclass(frozen=True)
class Example:
    """The cells of one picture. `kind` is the picture's, and `sample` gave its pixels."""

    sample: Sample
    kind: str
    patterns: frozenset[str]
    features: FeatureSet


def draw_examples(sample: Sample, random: np.random.Generator) -> Iterator[Example]:
    """Examples from one random view of a sample."""
    view = View.draw(sample, random)
    scene = Scene.build(view.planes, renumbered(view.cells)[1], view.in_nucleus)
    for picture in view.pictures(random):
        found = measure_structure(scene, picture.protein)
        example = Example(
            sample, picture.kind, picture.patterns, replace(found, values=found.values[view.whole])
        )
        yield example
        if random.random() < 0.12:
            yield from _with_fewer_channels(example, view.planes | {"protein": picture.protein}, random)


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
    """From one view of every sample for each seed."""
    generators = map(np.random.default_rng, seeds)
    return [
        example for random in generators for sample in samples for example in draw_examples(sample, random)
    ]
