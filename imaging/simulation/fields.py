"""Simulated confocal fields with known cells and patterns."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil, sqrt

import numpy as np

from imaging.fluorescence.field_image import ROLES
from imaging.simulation.canvas import Brush, Canvas, unit
from imaging.simulation.patterns import FILL_CELLS, PAINTERS, cytosol, expose, nucleoplasm

NUCLEUS_RADIUS = 7.0  # microns, as in U-2 OS
CELL_RADIUS = 20.0


@dataclass(frozen=True)
class SimulatedField:
    """A uint8 plane for each role, and the true uint16 labels."""

    planes: dict[str, np.ndarray]
    cell_labels: np.ndarray
    nucleus_labels: np.ndarray


def simulate_field(
    *, patterns: Sequence[str], seed: int, size: int = 512, pixel_size: float = 0.32, cells: int = 9
) -> SimulatedField:
    """A field of `size` x `size` pixels, each `pixel_size` µm wide, with the typical look of each pattern."""
    if unknown := set(patterns) - set(PAINTERS):
        raise ValueError(f"Unknown patterns {sorted(unknown)}: choose from {', '.join(PAINTERS)}.")
    random = np.random.default_rng(seed)
    cell_labels, nucleus_labels = _lay_out(random, size, pixel_size, cells)
    brush = Brush(Canvas({}, cell_labels, nucleus_labels > 0, pixel_size), random)
    if not cells:
        dark = {role: random.poisson(0.5, (size, size)).astype(np.uint8) for role in ROLES}
        return SimulatedField(dark, cell_labels, nucleus_labels)

    planes = {role: expose(brush, density, grain=0.12) for role, density in _references(brush).items()}
    brush = Brush(Canvas(planes, cell_labels, nucleus_labels > 0, pixel_size), random, variety=0.3)
    protein = 0.05 * (unit(cytosol(brush)) + 0.6 * unit(nucleoplasm(brush))) + 0.003
    for pattern in patterns:
        painter = next(iter(PAINTERS[pattern]))
        protein += unit(painter(brush)) * (1 if pattern in FILL_CELLS else 1.6)
    protein *= brush.canvas.blur(brush.per_cell(random.lognormal(0, 0.15, cells + 1)), 1)
    return SimulatedField(
        {"protein": expose(brush, protein, grain=0.2), **planes}, cell_labels, nucleus_labels
    )


def _lay_out(
    random: np.random.Generator, size: int, pixel_size: float, cells: int
) -> tuple[np.ndarray, np.ndarray]:
    """Lobed, elongated cells on a jittered grid; where two meet, each pixel goes to the nearer."""
    cell_labels, nucleus_labels = np.zeros((2, size, size), np.uint16)
    nearest = np.ones((size, size), np.float32)
    across = ceil(sqrt(cells))
    for label, slot in enumerate(random.permutation(across**2)[:cells], start=1):
        spacing = size / across
        radius = min(CELL_RADIUS / pixel_size, 0.55 * spacing) * random.uniform(0.9, 1.15)
        nuclear_radius = min(NUCLEUS_RADIUS / pixel_size * random.uniform(0.88, 1.12), 0.27 * spacing)
        y, x = (np.array(divmod(slot, across)) + 0.5 + random.uniform(-0.14, 0.14, 2)) * spacing
        window = tuple(
            slice(max(0, int(at - 2.2 * radius)), min(size, int(at + 2.2 * radius) + 1)) for at in (y, x)
        )
        rows, columns = np.ogrid[window]
        offset = (((columns - x) + 1j * (rows - y)) * np.exp(1j * random.uniform(0, np.pi))).astype(
            np.complex64
        )
        stretch = random.uniform(1.05, 1.25)
        distance, angle = np.hypot(offset.real / stretch, offset.imag * stretch), np.angle(offset)
        lobes = sum(0.3 / (k + 1) * np.cos(k * angle + random.uniform(0, 7)) for k in (1, 2, 3, 4, 5, 7))
        in_nucleus = distance < nuclear_radius * (1 + 0.04 * np.cos(3 * angle + random.uniform(0, 7)))
        reach = np.where(in_nucleus, 0, distance / (radius * (1 + lobes)))
        won = reach < nearest[window]
        nearest[window][won], cell_labels[window][won] = reach[won], label
        nucleus_labels[window][won & in_nucleus] = label
    return cell_labels, nucleus_labels


def _references(brush: Brush) -> dict[str, np.ndarray]:
    canvas = brush.canvas
    body = canvas.blur(canvas.cells > 0, 0.4) * np.clip(0.35 + canvas.from_outline / 2.5, 0, 1)
    thickness = body * (0.3 + np.exp(-np.maximum(canvas.from_nucleus, 0) / 6)) * (1 - 0.85 * canvas.nucleus)

    holes = brush.dots(
        brush.scatter_in_cells(np.exp(-np.maximum(canvas.from_nucleus + 3, 0) * 4), 3), 1.0, 0.2
    )
    holes = np.minimum((1.5 * unit(holes)) ** 3, 1)
    middles = brush.scatter(thickness, 0.3)
    angles = brush.outward(middles) + brush.random.normal(0, 0.45, len(middles))
    fibres = brush.strands(middles, angles, length=14, bend=0.1, radius=0.2)
    tubules = np.exp(-2 * brush.noise(0.7) ** 2)
    return {
        "nucleus": canvas.nucleus * (1 - 0.55 * holes) * brush.mottle(0.5, 0.1) + 0.003,
        "microtubules": (unit(fibres) + 0.25) * np.sqrt(thickness * body) * (1 - 0.5 * canvas.nucleus)
        + 0.003,
        "er": thickness**1.3 * (0.45 + tubules) * brush.mottle(2, 0.3) + 0.003,
    }
