"""Mixes painted patterns into a protein channel, with the background and noise of a real staining."""

from collections.abc import Callable, Iterable, Iterator

import numpy as np

from imaging.simulation.painting import cytoplasmic, nuclear, scaffold
from imaging.simulation.painting.brush import Brush, unit
from imaging.statistics import quantile

Painter = Callable[[Brush], np.ndarray]

# Each pattern's painters with their relative frequencies. The first is the textbook look.
PAINTERS: dict[str, dict[Painter, float]] = {
    "nucleus": {nuclear.nucleoplasm: 6, nuclear.speckles: 1.5, nuclear.bodies: 1.5, nuclear.membrane: 1},
    "nucleoli": {nuclear.nucleoli: 3, nuclear.fibrillar_centres: 2},
    "golgi": {cytoplasmic.golgi: 1},
    "mitochondria": {cytoplasmic.mitochondria: 1},
    "cytosol": {cytoplasmic.cytosol: 1},
    "plasma_membrane": {scaffold.plasma_membrane: 4, scaffold.junctions: 1},
    "cytoskeleton": {
        scaffold.microtubules: 4,
        scaffold.intermediate_filaments: 3,
        scaffold.actin: 2,
        scaffold.focal_adhesions: 1.5,
    },
    "er": {cytoplasmic.er: 1},
    "centrosome": {cytoplasmic.centrosome: 3, cytoplasmic.satellites: 2},
    "punctate": {cytoplasmic.vesicles: 4, cytoplasmic.droplets: 1},
}

FILL_CELLS = frozenset({"cytosol", "er", "plasma_membrane"})

# Small structures must be brighter than sheets to be seen, and so to be annotated.
_SHEETS = (nuclear.nucleoplasm, cytoplasmic.cytosol, cytoplasmic.er, scaffold.plasma_membrane)
_DOTS = (nuclear.bodies, nuclear.fibrillar_centres, cytoplasmic.centrosome, cytoplasmic.vesicles)


def paint_layers(brush: Brush, patterns: Iterable[str]) -> Iterator[np.ndarray]:
    """Densities that show each pattern, in one of its looks and at a random strength."""
    for pattern in patterns:
        weights = np.array(list(PAINTERS[pattern].values()))
        painter = list(PAINTERS[pattern])[brush.random.choice(len(weights), p=weights / weights.sum())]
        yield _layer(brush, painter)
        if painter is not nuclear.nucleoplasm and pattern == "nucleus" and brush.chance(0.35):
            yield _layer(brush, nuclear.nucleoplasm)


def _layer(brush: Brush, painter: Painter) -> np.ndarray:
    low, high = (0.55, 1.8) if painter in _SHEETS else (1, 4) if painter in _DOTS else (0.5, 2.5)
    patchy = painter is scaffold.intermediate_filaments
    spread = brush.between(0.5, 1.5) if patchy else brush.between(0.08, 0.6)
    return unit(painter(brush) * expression(brush, spread)) * brush.between(low, high)


def expression(brush: Brush, spread: float) -> np.ndarray:
    """A factor that differs from cell to cell by this SD in the logarithm."""
    return brush.canvas.blur(brush.per_cell(brush.random.lognormal(0, spread, brush.canvas.count + 1)), 0.8)


def background(brush: Brush, strength: float) -> np.ndarray:
    """What an antibody binds besides its target: a haze over each cell, a few vesicles, and dirt."""
    canvas = brush.canvas
    haze = unit(cytoplasmic.whole_cell(brush))
    haze *= 1 + brush.random.uniform(-0.7, 0.5) * canvas.blur(canvas.nucleus, brush.between(0.3, 1.5))
    density = strength * (haze * expression(brush, brush.between(0.05, 0.3)) + brush.between(0.005, 0.15))
    if brush.chance(0.35):
        density += unit(cytoplasmic.vesicles(brush)) * brush.between(0.1, 0.6)
    if brush.chance(0.02):
        density += _layer(brush, cytoplasmic.aggresome)
    if brush.chance(0.3):
        dirt = brush.scatter(np.ones(canvas.shape), brush.between(1e-4, 2e-3))
        density += unit(brush.dots(dirt, brush.between(0.25, 0.7), 0.7)) * brush.between(0.5, 4)
    return density


def with_grain(brush: Brush, density: np.ndarray, *, grain: float, grain_size: float) -> np.ndarray:
    """`grain` is the noise, relative to the signal, where the density is 1."""
    # Single antibodies make dim areas sparse and spiky, which a log-normal with Poisson's variance mimics.
    variance = np.log1p(grain**2 / (density + 1e-3))
    return density * np.exp(np.sqrt(variance) * brush.noise(grain_size) - variance / 2)


def expose(
    brush: Brush, density: np.ndarray, *, grain: float, grain_size: float = 0.1, white: float = 255
) -> np.ndarray:
    """A noisy uint8 picture of a density, with its brightest structures at the grey level `white`."""
    noisy = with_grain(brush, density, grain=grain, grain_size=grain_size)
    gain = np.float32(white / (quantile(noisy, 0.9997) + 1e-6))
    return np.clip(noisy * gain + 0.5, 0, 255).astype(np.uint8)
