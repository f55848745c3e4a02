"""Patterns of the cytoskeleton and the cell's surface. Each painter returns a density in arbitrary units."""

import numpy as np

from imaging.simulation.painting.brush import Brush, unit
from imaging.simulation.painting.cytoplasmic import thickness


def microtubules(brush: Brush) -> np.ndarray:
    canvas = brush.canvas
    fibres = canvas.blur(canvas.microtubules, brush.between(0.15, 0.4)) ** brush.random.uniform(0.8, 1.6)
    return fibres * brush.mottle(0.4, brush.between(0.1, 0.5)) * brush.mottle(4, brush.between(0.1, 0.4))


def intermediate_filaments(brush: Brush) -> np.ndarray:
    canvas = brush.canvas
    room = (
        thickness(brush) * canvas.body * (1 - 0.9 * canvas.nucleus) * brush.mottle(4, brush.between(0.3, 1.2))
    )
    length = brush.between(6, 18)
    middles = brush.scatter(room, brush.between(0.4, 3) / length)
    along = (
        brush.at(canvas.grain_direction, middles) if brush.chance(0.7) else brush.outward(middles) + np.pi / 2
    )
    angles = along + brush.random.normal(0, brush.between(0.1, 0.7), len(middles))
    mesh = brush.strands(
        middles, angles, length=length, bend=brush.between(0.1, 0.3), radius=brush.between(0.18, 0.3)
    )
    return (mesh + brush.between(0.1, 1) * canvas.blur(mesh, 1)) * canvas.body * (1 - 0.8 * canvas.nucleus)


def actin(brush: Brush) -> np.ndarray:
    canvas = brush.canvas
    room = canvas.body * (0.3 + np.exp(-canvas.from_outline / 3))
    middles = brush.scatter(room, brush.between(0.012, 0.06))
    axes = brush.random.uniform(0, np.pi, canvas.count + 1)[brush.at(canvas.owner, middles)]
    along = brush.at(canvas.grain_direction, middles) if brush.chance(0.5) else axes
    angles = along + brush.random.normal(0, 0.15, len(middles))
    fibres = brush.strands(
        middles, angles, length=brush.between(8, 25), bend=0.02, radius=brush.between(0.2, 0.4)
    )
    fibres = fibres * brush.mottle(0.6, 0.25) + fibres.max() * brush.between(0.02, 0.15)
    return fibres * canvas.blur(canvas.cells > 0, 0.4) * (1 - 0.5 * canvas.nucleus)


def focal_adhesions(brush: Brush) -> np.ndarray:
    canvas = brush.canvas
    room = (0.04 + np.exp(-canvas.from_outline / 1.8)) * (canvas.cells > 0) * brush.mottle(3, 0.8)
    middles = brush.scatter(room, brush.between(0.06, 0.25))
    angles = brush.outward(middles) + brush.random.normal(0, 0.25, len(middles))
    return brush.strands(
        middles, angles, length=brush.between(1.5, 3.5), bend=0.03, radius=brush.between(0.25, 0.4)
    )


def plasma_membrane(brush: Brush) -> np.ndarray:
    """A sheet over the whole cell, nucleus included, that reaches past the references and ruffles there."""
    canvas = brush.canvas
    shown = canvas.blur(canvas.body, 0.8) > brush.between(0.1, 0.5)
    ragged = brush.between(0.15, 0.6) * brush.noise(0.7) + brush.between(0.2, 1) * brush.noise(3)
    depth = canvas.depth_in(shown) - canvas.depth_in(~shown) + brush.random.uniform(-0.3, 1.5) + ragged
    to_edge = np.clip(np.minimum(depth, canvas.from_outline + 100 * (canvas.cells == 0)), 0, None)
    rim = np.exp(-to_edge / brush.between(0.5, 2.5)) * brush.mottle(2.5, brush.random.uniform(0.3, 1))
    face = (canvas.blur(canvas.er + canvas.microtubules, 3) + 0.3) ** brush.random.uniform(0, 0.8)
    face *= 1 - brush.random.uniform(0, 0.6) * canvas.blur(canvas.nucleus, brush.between(0.5, 2.5))
    face *= brush.mottle(brush.between(0.4, 1.2), brush.between(0.05, 0.3))
    face *= brush.mottle(4, brush.between(0.08, 0.4)) * canvas.detail ** brush.between(0.05, 0.4)
    sheet = canvas.blur(depth > 0, 0.3) * (face + brush.between(0.08, 3) * rim)
    if brush.chance(0.5):
        room = (depth > -0.5) * np.exp(-abs(depth) / brush.between(0.6, 4))
        roots = brush.scatter(room, brush.between(0.08, 0.6))
        angles = brush.outward(roots) + brush.random.normal(0, brush.between(0.3, 1.5), len(roots))
        villi = brush.strands(roots, angles, length=brush.between(1.5, 4), bend=0.15, radius=0.22)
        return unit(sheet) + brush.between(0.2, 1) * unit(villi)
    return sheet


def junctions(brush: Brush) -> np.ndarray:
    canvas = brush.canvas
    contact = np.clip(canvas.from_background / 2, 0.05, 1) * (canvas.cells > 0)
    line = np.exp(-0.5 * ((canvas.from_outline - 0.7 * brush.noise(2) - 0.3) / brush.between(0.3, 0.7)) ** 2)
    broken = brush.mottle(0.6, brush.between(0.2, 0.9)) * brush.mottle(4, 0.6)
    return line * contact * broken * (1 - canvas.nucleus)
