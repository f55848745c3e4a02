"""Patterns of the cytosol and its organelles. Each painter returns a density in arbitrary units."""

import numpy as np

from imaging.simulation.painting.brush import Brush, unit


def thickness(brush: Brush) -> np.ndarray:
    """How much cytoplasm the optical section holds, judged from the references."""
    canvas = brush.canvas
    share = brush.random.uniform(0.35, 1)
    mixed = (share * canvas.er + (1 - share) * canvas.microtubules) * (1 - canvas.nucleus)
    reach = brush.between(0.6, 2.5)
    return canvas.blur(mixed, reach) / (canvas.blur(1 - canvas.nucleus, reach) + 0.02)


def _over_nucleus(brush: Brush, most: float) -> np.ndarray:
    """Dims what lies above or below the nucleus, out of focus."""
    return 1 - brush.canvas.nucleus * (1 - brush.between(most / 10, most))


def _saturated(density: np.ndarray, ceiling: float) -> np.ndarray:
    """Organelles cannot overlap within the section, so crowding stops adding light."""
    return np.tanh(unit(density) / ceiling)


def _near(brush: Brush, reach: float) -> np.ndarray:
    """Falls off from a likely centrosome in each cell."""
    canvas = brush.canvas
    centres = brush.scatter_in_cells(canvas.organising_centres, 1)[:, 0]
    by_label = np.zeros(canvas.count + 1, np.complex64)
    by_label[brush.at(canvas.cells, centres)] = centres
    distance = abs(canvas.positions - by_label[canvas.owner]) * canvas.pixel_size
    return np.exp(-0.5 * np.minimum(distance / reach, 8) ** 2)


def whole_cell(brush: Brush) -> np.ndarray:
    """A soluble protein that the nuclear envelope does not stop, or an antibody that sticks to everything."""
    canvas = brush.canvas
    filled = thickness(brush) ** brush.random.uniform(0.1, 1.05) * canvas.body ** brush.between(0.5, 1.8)
    beside = canvas.blur(filled * (1 - canvas.nucleus), 4) / (canvas.blur(1 - canvas.nucleus, 4) + 1e-3)
    filled += (beside - filled) * canvas.blur(canvas.nucleus, 0.5)
    texture = brush.mottle(brush.between(0.3, 1), brush.between(0.04, 0.25))
    texture *= brush.mottle(brush.between(1.5, 5), brush.between(0.06, 0.25))
    return filled * texture * canvas.detail ** brush.random.uniform(0, 0.6)


def cytosol(brush: Brush) -> np.ndarray:
    inside = brush.canvas.blur(brush.canvas.nucleus, brush.between(0.2, 1.2))
    return whole_cell(brush) * (1 - brush.random.uniform(0.25, 0.85) * inside)


def er(brush: Brush) -> np.ndarray:
    canvas = brush.canvas
    network = canvas.blur(canvas.er, brush.between(0.2, 0.45)) ** brush.random.uniform(0.85, 1.4)
    return network * brush.mottle(0.5, brush.between(0.08, 0.35)) * brush.mottle(4, 0.12)


def golgi(brush: Brush) -> np.ndarray:
    canvas = brush.canvas
    hugging = np.exp(-abs(canvas.from_nucleus - 1.2) / brush.between(1.2, 5))
    reach = brush.between(1.6, 7)
    room = _near(brush, reach) * hugging * _over_nucleus(brush, 1) * brush.mottle(1, 0.7)
    middles = brush.scatter_in_cells(room, round(reach * brush.between(4, 14))).ravel()
    angles = brush.outward(middles) + np.pi / 2 + brush.random.normal(0, 0.8, len(middles))
    stacks = brush.strands(
        middles, angles, length=brush.between(0.6, 3.2), bend=0.8, radius=brush.between(0.22, 0.45)
    )
    stacks = _saturated(stacks, brush.between(0.5, 2.5))
    return stacks + brush.between(0.1, 1) * canvas.blur(stacks, 1.3)


def mitochondria(brush: Brush) -> np.ndarray:
    canvas = brush.canvas
    inner = np.exp(-np.maximum(canvas.from_nucleus, 0) / brush.between(5, 30))
    room = np.minimum(thickness(brush), 2) ** brush.random.uniform(0.7, 1.8) * inner * canvas.body
    room *= _over_nucleus(brush, 0.2) * brush.mottle(brush.between(1.5, 4), brush.random.uniform(0.3, 0.9))
    length = brush.between(0.9, 5)
    middles = brush.scatter(room, brush.between(0.35, 2.2) / length)
    angles = brush.at(canvas.grain_direction, middles) + brush.random.normal(
        0, brush.between(0.2, 1), len(middles)
    )
    threads = brush.strands(
        middles, angles, length=length, bend=brush.between(0.2, 0.6), radius=brush.between(0.2, 0.45)
    )
    threads = _saturated(threads, brush.between(0.6, 2.5)) * brush.mottle(0.4, brush.between(0.1, 0.6))
    return (threads + brush.between(0.05, 1.2) * canvas.blur(threads, 1.2)) * _over_nucleus(brush, 0.7)


def vesicles(brush: Brush) -> np.ndarray:
    canvas = brush.canvas
    room = thickness(brush) ** brush.random.uniform(0.3, 1.3) * canvas.body * _over_nucleus(brush, 0.5)
    if brush.chance(0.35):
        room = room * (0.5 + 3 * _near(brush, brush.between(3, 8)))
    points = brush.scatter(room, brush.between(0.02, 0.45))
    return brush.dots(points, brush.between(0.2, 0.4), brush.between(0.3, 0.7))


def droplets(brush: Brush) -> np.ndarray:
    canvas = brush.canvas
    room = thickness(brush) * canvas.cytoplasm * brush.mottle(2.5, 1.0)
    filled = brush.dots(brush.scatter(room, brush.between(0.01, 0.07)), brush.between(0.35, 0.6))
    filled = np.tanh(5 * filled / (filled.max() + 1e-9))
    return filled * (1 - brush.random.uniform(0.1, 1.05) * filled**2)


def centrosome(brush: Brush) -> np.ndarray:
    mothers = brush.scatter_in_cells(brush.canvas.organising_centres, 1)
    mothers = mothers[brush.random.random(len(mothers)) < 0.85]
    pairs = mothers + brush.offsets((len(mothers), 2), brush.between(0.15, 0.5))
    return brush.dots(pairs, brush.between(0.22, 0.42))


def satellites(brush: Brush) -> np.ndarray:
    centres = brush.scatter_in_cells(brush.canvas.organising_centres, 1)
    shape = (len(centres), round(brush.between(8, 40)))
    cloud = centres + brush.offsets(shape, brush.between(0.5, 1.4)) * brush.random.exponential(1, shape)
    return brush.dots(cloud, brush.between(0.22, 0.35))


def aggresome(brush: Brush) -> np.ndarray:
    canvas = brush.canvas
    centres = brush.scatter_in_cells(canvas.organising_centres * (canvas.from_nucleus > 1), 1)
    ball = brush.dots(centres[brush.random.random(len(centres)) < 0.7], brush.between(0.7, 1.4))
    return np.tanh((3 * ball / (ball.max() + 1e-9)) ** 3)
