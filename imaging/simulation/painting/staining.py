"""Mixes painted patterns into a protein channel, with the background and noise of a real staining."""

from collections.abc import Callable, Sequence

import numpy as np

from imaging.fluorescence.contrast import quantile
from imaging.simulation.painting import cytoplasmic, nuclear, scaffold
from imaging.simulation.painting.brush import Brush

Painter = Callable[[Brush], np.ndarray]

# Each pattern's painters with their relative frequencies. The first is the textbook look.
PAINTERS: dict[str, dict[Painter, float]] = {
    "nucleus": {nuclear.nucleoplasm: 7, nuclear.speckles: 1.3, nuclear.bodies: 1.3, nuclear.membrane: 1},
    "nucleoli": {nuclear.nucleoli: 3, nuclear.fibrillar_centres: 2},
    "golgi": {cytoplasmic.golgi: 1},
    "mitochondria": {cytoplasmic.mitochondria: 1},
    "cytosol": {cytoplasmic.cytosol: 1},
    "plasma_membrane": {scaffold.plasma_membrane: 3, scaffold.junctions: 1},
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

# Small structures must be brighter than sheets to be seen, and so to be annotated.
SHEETS = (nuclear.nucleoplasm, cytoplasmic.cytosol, cytoplasmic.er, scaffold.plasma_membrane)
_DOTS = (nuclear.bodies, nuclear.fibrillar_centres, cytoplasmic.centrosome, cytoplasmic.vesicles)


def choose_painters(patterns: Sequence[str], random: np.random.Generator) -> list[Painter]:
    chosen = []
    for pattern in patterns:
        weights = np.array(list(PAINTERS[pattern].values()))
        painter = list(PAINTERS[pattern])[random.choice(len(weights), p=weights / weights.sum())]
        chosen.append(painter)
        if pattern == "nucleus" and painter is not nuclear.nucleoplasm and random.random() < 0.35:
            chosen.append(nuclear.nucleoplasm)
    return chosen


def unit(density: np.ndarray) -> np.ndarray:
    """Scaled so that the brightness at which a typical molecule lies is 1."""
    return density * np.float32(density.sum() / (np.square(density).sum() + 1e-20))


def paint_layer(brush: Brush, painter: Painter) -> np.ndarray:
    """One pattern at a random strength, which differs from cell to cell."""
    low, high = (0.7, 1.4) if painter in SHEETS else (1.2, 4) if painter in _DOTS else (0.8, 3)
    spread = (
        brush.between(0.5, 1.3) if painter is scaffold.intermediate_filaments else brush.between(0.08, 0.5)
    )
    expression = brush.per_cell(brush.random.lognormal(0, spread, brush.canvas.count + 1))
    return unit(painter(brush) * brush.canvas.blur(expression, 0.8)) * brush.between(low, high)


def paint_protein(brush: Brush, painters: Sequence[Painter]) -> np.ndarray:
    """The density of an antibody that binds these structures, and a little of everything else."""
    canvas = brush.canvas
    density = np.zeros(canvas.shape, np.float32)
    for painter in painters:
        layer = paint_layer(brush, painter)
        if painter is nuclear.nucleoplasm and cytoplasmic.cytosol in painters:
            layer *= brush.between(0.8, 2.2)
        density += layer

    sheet = any(painter in SHEETS for painter in painters)
    haze = brush.between(0.03, 0.4) if sheet or brush.chance(0.4) else brush.between(0.1, 0.7)
    if cytoplasmic.cytosol not in painters:
        density += unit(cytoplasmic.cytosol(brush)) * haze
    if nuclear.nucleoplasm not in painters:
        level = (
            brush.between(0.12, 0.6) if cytoplasmic.cytosol in painters else haze * brush.between(0.3, 1.3)
        )
        density += unit(nuclear.nucleoplasm(brush)) * level
    if brush.chance(0.35):
        density += unit(cytoplasmic.vesicles(brush)) * brush.between(0.15, 0.8)
    if brush.chance(0.02):
        density += paint_layer(brush, cytoplasmic.aggresome)
    if brush.chance(0.3):
        dirt = brush.scatter(np.ones(canvas.shape), brush.between(1e-4, 2e-3))
        density += unit(brush.dots(dirt, brush.between(0.25, 0.7), 0.7)) * brush.between(0.5, 4)
    density *= canvas.blur(
        brush.per_cell(brush.random.lognormal(0, brush.between(0.08, 0.4), canvas.count + 1)), 1
    )
    blurred = brush.between(0.03, 0.4)
    return (1 - blurred) * density + blurred * canvas.blur(density, 1.2) + haze * brush.between(0.01, 0.5)


def with_grain(brush: Brush, density: np.ndarray, *, grain: float, grain_size: float) -> np.ndarray:
    """`grain` is the noise, relative to the signal, where the density is 1."""
    # Single antibodies make dim areas sparse and spiky, which a log-normal with Poisson's variance mimics.
    variance = np.log1p(grain**2 / (density + 1e-3))
    return density * np.exp(np.sqrt(variance) * brush.noise(grain_size) - variance / 2)


def expose(brush: Brush, density: np.ndarray, *, grain: float, grain_size: float = 0.1) -> np.ndarray:
    """A noisy uint8 picture of a density, with its brightest structures white."""
    noisy = with_grain(brush, density, grain=grain, grain_size=grain_size)
    white = quantile(noisy, 0.9997) + 1e-6
    return np.clip(noisy * np.float32(255 / white) + 0.5, 0, 255).astype(np.uint8)
