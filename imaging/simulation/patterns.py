"""Paints protein patterns onto real or simulated cells, and adds a staining's background and noise.

A painter takes a `Brush` and returns a density (height x width) in arbitrary units.
"""

from collections.abc import Callable, Iterable, Iterator

import numpy as np

from imaging.simulation.canvas import Brush, unit
from imaging.statistics import quantile

type Painter = Callable[[Brush], np.ndarray]

# The nucleus.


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
    placement = (canvas.from_nucleus < -0.9) * (canvas.nucleolar_rank > brush.between(0.02, 0.12))
    placement = placement * canvas.open_chromatin ** brush.between(3, 10) / canvas.dna**2
    middles = brush.scatter_in_cells(placement, round(brush.between(12, 60))).ravel()
    grains = middles[:, None] + brush.offsets((len(middles), 4), brush.between(0.12, 0.45))
    spots = unit(brush.dots(grains, brush.between(0.22, 0.42), 0.6) * canvas.open_chromatin * canvas.nucleus)
    return spots + brush.between(0.04, 0.5) * unit(nucleoplasm(brush))


def nuclear_bodies(brush: Brush) -> np.ndarray:
    canvas = brush.canvas
    placement = (canvas.from_nucleus < -0.7) * (canvas.nucleolar_rank > 0.1) * canvas.open_chromatin**3
    return brush.dots(brush.scatter(placement, brush.between(0.008, 0.12)), brush.between(0.22, 0.55), 0.6)


def nuclear_membrane(brush: Brush) -> np.ndarray:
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
    placement = _nucleolar_mask(brush, brush.between(0.04, 0.14))
    spots = brush.dots(brush.scatter(placement, brush.between(0.12, 1.5)), brush.between(0.22, 0.42), 0.5)
    return spots + spots.max() * brush.between(0.005, 0.1) * placement


# The cytosol and its organelles.


def _thickness(brush: Brush) -> np.ndarray:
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


def _near_centrosome(brush: Brush, reach: float) -> np.ndarray:
    """Falls off from a likely centrosome in each cell."""
    canvas = brush.canvas
    centres = brush.scatter_in_cells(canvas.organising_centres, 1)[:, 0]
    by_label = np.zeros(canvas.count + 1, np.complex64)
    by_label[brush.at(canvas.cells, centres)] = centres
    distance = abs(canvas.positions - by_label[canvas.owner]) * canvas.pixel_size
    return np.exp(-0.5 * np.minimum(distance / reach, 8) ** 2)


def whole_cell(brush: Brush) -> np.ndarray:
    """A soluble protein that also enters the nucleus, or nonspecific binding."""
    canvas = brush.canvas
    filled = _thickness(brush) ** brush.random.uniform(0.1, 1.05) * canvas.body ** brush.between(0.5, 1.8)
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
    perinuclear = np.exp(-abs(canvas.from_nucleus - 1.2) / brush.between(1.2, 5))
    reach = brush.between(1.6, 7)
    placement = _near_centrosome(brush, reach) * perinuclear * _over_nucleus(brush, 1) * brush.mottle(1, 0.7)
    middles = brush.scatter_in_cells(placement, round(reach * brush.between(4, 14))).ravel()
    angles = brush.outward(middles) + np.pi / 2 + brush.random.normal(0, 0.8, len(middles))
    stacks = brush.strands(
        middles, angles, length=brush.between(0.6, 3.2), bend=0.8, radius=brush.between(0.22, 0.45)
    )
    stacks = _saturated(stacks, brush.between(0.5, 2.5))
    return stacks + brush.between(0.1, 1) * canvas.blur(stacks, 1.3)


def mitochondria(brush: Brush) -> np.ndarray:
    canvas = brush.canvas
    inner = np.exp(-np.maximum(canvas.from_nucleus, 0) / brush.between(5, 30))
    placement = np.minimum(_thickness(brush), 2) ** brush.random.uniform(0.7, 1.8) * inner * canvas.body
    placement *= _over_nucleus(brush, 0.2) * brush.mottle(
        brush.between(1.5, 4), brush.random.uniform(0.3, 0.9)
    )
    length = brush.between(0.9, 5)
    middles = brush.scatter(placement, brush.between(0.35, 2.2) / length)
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
    placement = _thickness(brush) ** brush.random.uniform(0.3, 1.3) * canvas.body * _over_nucleus(brush, 0.5)
    if brush.chance(0.35):
        placement = placement * (0.5 + 3 * _near_centrosome(brush, brush.between(3, 8)))
    points = brush.scatter(placement, brush.between(0.02, 0.45))
    return brush.dots(points, brush.between(0.2, 0.4), brush.between(0.3, 0.7))


def droplets(brush: Brush) -> np.ndarray:
    canvas = brush.canvas
    placement = _thickness(brush) * canvas.cytoplasm * brush.mottle(2.5, 1.0)
    filled = brush.dots(brush.scatter(placement, brush.between(0.01, 0.07)), brush.between(0.35, 0.6))
    filled = np.tanh(5 * filled / (filled.max() + 1e-9))
    return filled * (1 - brush.random.uniform(0.1, 1.05) * filled**2)


def centrosome(brush: Brush) -> np.ndarray:
    centres = brush.scatter_in_cells(brush.canvas.organising_centres, 1)
    centres = centres[brush.random.random(len(centres)) < 0.85]
    pairs = centres + brush.offsets((len(centres), 2), brush.between(0.15, 0.5))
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


# The cytoskeleton and the cell surface.


def microtubules(brush: Brush) -> np.ndarray:
    canvas = brush.canvas
    fibres = canvas.blur(canvas.microtubules, brush.between(0.15, 0.4)) ** brush.random.uniform(0.8, 1.6)
    return fibres * brush.mottle(0.4, brush.between(0.1, 0.5)) * brush.mottle(4, brush.between(0.1, 0.4))


def intermediate_filaments(brush: Brush) -> np.ndarray:
    canvas = brush.canvas
    placement = (
        _thickness(brush)
        * canvas.body
        * (1 - 0.9 * canvas.nucleus)
        * brush.mottle(4, brush.between(0.3, 1.2))
    )
    length = brush.between(6, 18)
    middles = brush.scatter(placement, brush.between(0.4, 3) / length)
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
    placement = canvas.body * (0.3 + np.exp(-canvas.from_outline / 3))
    middles = brush.scatter(placement, brush.between(0.012, 0.06))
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
    placement = (0.04 + np.exp(-canvas.from_outline / 1.8)) * (canvas.cells > 0) * brush.mottle(3, 0.8)
    middles = brush.scatter(placement, brush.between(0.06, 0.25))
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
        placement = (depth > -0.5) * np.exp(-abs(depth) / brush.between(0.6, 4))
        roots = brush.scatter(placement, brush.between(0.08, 0.6))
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


# Stainings: mixtures of patterns, with background and noise.

# Each pattern's painters with their relative frequencies. The first is the typical look.
PAINTERS: dict[str, dict[Painter, float]] = {
    "nucleus": {nucleoplasm: 6, speckles: 1.5, nuclear_bodies: 1.5, nuclear_membrane: 1},
    "nucleoli": {nucleoli: 3, fibrillar_centres: 2},
    "golgi": {golgi: 1},
    "mitochondria": {mitochondria: 1},
    "cytosol": {cytosol: 1},
    "plasma_membrane": {plasma_membrane: 4, junctions: 1},
    "cytoskeleton": {microtubules: 4, intermediate_filaments: 3, actin: 2, focal_adhesions: 1.5},
    "er": {er: 1},
    "centrosome": {centrosome: 3, satellites: 2},
    "punctate": {vesicles: 4, droplets: 1},
}

FILL_CELLS = frozenset({"cytosol", "er", "plasma_membrane"})

# Small structures must be brighter than sheets to be seen, and so to be annotated.
_SHEETS = (nucleoplasm, cytosol, er, plasma_membrane)
_DOTS = (nuclear_bodies, fibrillar_centres, centrosome, vesicles)


def paint_layers(brush: Brush, patterns: Iterable[str]) -> Iterator[np.ndarray]:
    """Densities that show each pattern, in one of its looks and at a random strength."""
    for pattern in patterns:
        weights = np.array(list(PAINTERS[pattern].values()))
        painter = list(PAINTERS[pattern])[brush.random.choice(len(weights), p=weights / weights.sum())]
        yield _layer(brush, painter)
        if painter is not nucleoplasm and pattern == "nucleus" and brush.chance(0.35):
            yield _layer(brush, nucleoplasm)


def _layer(brush: Brush, painter: Painter) -> np.ndarray:
    low, high = (0.55, 1.8) if painter in _SHEETS else (1, 4) if painter in _DOTS else (0.5, 2.5)
    patchy = painter is intermediate_filaments
    spread = brush.between(0.5, 1.5) if patchy else brush.between(0.08, 0.6)
    return unit(painter(brush) * expression(brush, spread)) * brush.between(low, high)


def expression(brush: Brush, spread: float) -> np.ndarray:
    """A factor that differs from cell to cell by this SD in the logarithm."""
    return brush.canvas.blur(brush.per_cell(brush.random.lognormal(0, spread, brush.canvas.count + 1)), 0.8)


def background(brush: Brush, strength: float) -> np.ndarray:
    """What an antibody binds besides its target: a haze over each cell, a few vesicles, and dirt."""
    canvas = brush.canvas
    haze = unit(whole_cell(brush))
    haze *= 1 + brush.random.uniform(-0.7, 0.5) * canvas.blur(canvas.nucleus, brush.between(0.3, 1.5))
    density = strength * (haze * expression(brush, brush.between(0.05, 0.3)) + brush.between(0.005, 0.15))
    if brush.chance(0.35):
        density += unit(vesicles(brush)) * brush.between(0.1, 0.6)
    if brush.chance(0.02):
        density += _layer(brush, aggresome)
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
