"""Patterns of the nucleus. Each painter returns a density in arbitrary units."""

import numpy as np

from imaging.simulation.painting.brush import Brush, unit


def _nucleolar_mask(brush: Brush, share: float) -> np.ndarray:
    canvas = brush.canvas
    rank = canvas.nucleolar_rank * brush.mottle(1.1, brush.between(0.1, 1.3))
    return canvas.blur((rank < share) & (canvas.from_nucleus < -0.7), 0.3)


def nucleoplasm(brush: Brush) -> np.ndarray:
    canvas = brush.canvas
    holes = 1 - brush.random.uniform(0, 0.95) ** 1.5 * _nucleolar_mask(brush, brush.between(0.05, 0.18))
    depth = canvas.from_nucleus + brush.random.uniform(-0.2, 0.9) + 0.25 * brush.noise(2)
    fading = np.clip(0.5 - depth / brush.between(0.7, 3.5), 0, 1)
    chromatin = canvas.open_chromatin ** brush.random.uniform(-0.4, 1.6)
    chromatin *= canvas.dna ** brush.random.uniform(-0.2, 0.6)
    return fading * holes * chromatin * brush.mottle(brush.between(0.25, 0.6), brush.between(0.05, 0.45))


def speckles(brush: Brush) -> np.ndarray:
    canvas = brush.canvas
    room = (canvas.from_nucleus < -0.9) * (canvas.nucleolar_rank > brush.between(0.02, 0.12))
    room = room * canvas.open_chromatin ** brush.between(3, 10) / canvas.dna**2
    middles = brush.scatter_in_cells(room, round(brush.between(12, 60))).ravel()
    grains = middles[:, None] + brush.offsets((len(middles), 4), brush.between(0.12, 0.45))
    spots = unit(brush.dots(grains, brush.between(0.22, 0.42), 0.6) * canvas.open_chromatin * canvas.nucleus)
    return spots + brush.between(0.04, 0.5) * unit(nucleoplasm(brush))


def bodies(brush: Brush) -> np.ndarray:
    canvas = brush.canvas
    room = (canvas.from_nucleus < -0.7) * (canvas.nucleolar_rank > 0.1) * canvas.open_chromatin**3
    return brush.dots(brush.scatter(room, brush.between(0.008, 0.12)), brush.between(0.22, 0.55), 0.6)


def membrane(brush: Brush) -> np.ndarray:
    canvas = brush.canvas
    distance = canvas.from_nucleus + brush.random.uniform(-0.2, 0.5) + 0.15 * brush.noise(2)
    rim = np.exp(-0.5 * (distance / brush.between(0.28, 0.6)) ** 2) * brush.mottle(1.5, 0.3)
    return rim + brush.between(0.1, 0.9) * canvas.nucleus * brush.mottle(0.7, 0.25)


def nucleoli(brush: Brush) -> np.ndarray:
    filled = _nucleolar_mask(brush, brush.between(0.05, 0.2))
    if brush.chance(0.3):
        filled = filled * (1 - brush.random.uniform(0.3, 0.9) * brush.canvas.blur(filled, 0.5) ** 3)
    return filled * brush.mottle(0.6, brush.between(0.08, 0.4))


def fibrillar_centres(brush: Brush) -> np.ndarray:
    room = _nucleolar_mask(brush, brush.between(0.04, 0.14))
    spots = brush.dots(brush.scatter(room, brush.between(0.12, 1.5)), brush.between(0.22, 0.42), 0.5)
    return spots + spots.max() * brush.between(0.005, 0.1) * room
