"""Simulated cores of colon mucosa and adenocarcinoma, with a known expression level and location.

Lengths are in microns unless they are said to be in pixels.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np

from imaging.simulation.slide import Slide, planted_dab, smooth_noise

OPTICAL_BLUR = 0.55  # the SD of the scanner's point spread


@dataclass(frozen=True)
class _Anatomy:
    """Float32 planes that run from 0 (absent) to about 1."""

    cytoplasm: np.ndarray
    epithelial_nuclei: np.ndarray
    stroma: np.ndarray
    stromal_nuclei: np.ndarray


@dataclass(frozen=True)
class _Epithelium:
    height: float
    rows: tuple[float, ...]
    """The depth of each row of nuclei below the basement membrane."""
    spacing: float
    nucleus: tuple[float, float]
    disorder: float
    goblets: bool
    stromal_spacing: float


_NORMAL = _Epithelium(30, (6.5,), 7.0, (4.3, 2.6), 0.5, goblets=True, stromal_spacing=12)


_CANCER = _Epithelium(34, (7.5, 20), 9.5, (5.2, 3.1), 1.6, goblets=False, stromal_spacing=17)


class _Canvas:
    def __init__(self, size: int, pixel_size: float) -> None:
        self.pixels = np.zeros((size, size), np.uint8)
        self.pixel_size = pixel_size

    def ellipses(
        self, centres: np.ndarray, radii: np.ndarray, angles: np.ndarray, shades: np.ndarray
    ) -> None:
        """Filled ellipses; `centres` are in pixels, and `angles` are those of the first radius."""
        turn = np.linspace(0, 2 * np.pi, 14, endpoint=False)
        outline = (radii[:, :1] * np.cos(turn) + 1j * radii[:, 1:] * np.sin(turn)) / self.pixel_size
        outline = outline * np.exp(1j * angles)[:, None]
        corners = (16 * (np.stack([outline.real, outline.imag], axis=2) + centres[:, None])).astype(np.int32)
        for polygon, shade in zip(corners, (255 * shades).tolist(), strict=True):
            cv2.fillConvexPoly(self.pixels, polygon, shade, cv2.LINE_8, 4)

    def plane(self) -> np.ndarray:
        return self.pixels * np.float32(1 / 255)


def simulate_core(
    *,
    condition: str,
    level: float,
    nuclear_share: float,
    seed: int,
    size: int = 768,
    pixel_size: float = 0.8,
    slide: Slide | None = None,
) -> np.ndarray:
    """A round core of colon mucosa ("normal") or adenocarcinoma ("cancer") on glass.

    Returns `size` x `size` x 3, uint8 RGB, with pixels of `pixel_size` µm.
    The epithelium is stained to `level` (0 to 3), from wholly cytoplasmic (`nuclear_share` 0) through
    even (0.5) to wholly nuclear (1). The anatomy depends on the seed and the condition alone.
    """
    if condition not in ("normal", "cancer"):
        raise ValueError(f"condition is 'normal' or 'cancer', not {condition!r}")
    in_nuclei, in_cytoplasm = planted_dab(level, nuclear_share)
    rng = np.random.default_rng(seed)
    anatomy = _draw_colon(cancer=condition == "cancer", size=size, pixel_size=pixel_size, rng=rng)
    shape = (size, size)
    chromatin = 1 + 0.2 * smooth_noise(rng, shape, 1.6 / pixel_size)
    granules = 1 + 0.22 * smooth_noise(rng, shape, 2.2 / pixel_size)
    patchiness = 1 + 0.1 * smooth_noise(rng, shape, 45 / pixel_size)

    haematoxylin = 0.5 * anatomy.epithelial_nuclei + 0.62 * anatomy.stromal_nuclei
    haematoxylin += 0.14 * anatomy.cytoplasm + 0.1 * anatomy.stroma
    haematoxylin *= chromatin
    dab = 1.35 * in_nuclei * anatomy.epithelial_nuclei + 1.1 * in_cytoplasm * anatomy.cytoplasm * granules
    # DAB is a precipitate: it keeps part of the counterstain out of the nuclei that it fills.
    haematoxylin *= 1 - min(0.5, 2.5 * in_nuclei) * anatomy.epithelial_nuclei
    dab = dab * patchiness + 0.012 * anatomy.stroma

    section = _punch(size, pixel_size, rng)
    sigma = max(OPTICAL_BLUR / pixel_size, 0.4)
    planes = (
        cv2.GaussianBlur(np.maximum(plane, 0) * section, (0, 0), sigma) for plane in (haematoxylin, dab)
    )
    light = (slide or Slide()).scan(*planes)
    noise = 1.2 * rng.standard_normal(shape, dtype=np.float32)
    return cv2.convertScaleAbs(cv2.max(light + cv2.merge([noise] * 3), 0))


def _draw_colon(*, cancer: bool, size: int, pixel_size: float, rng: np.random.Generator) -> _Anatomy:
    style = _CANCER if cancer else _NORMAL
    glands = _tumour_glands(size, pixel_size, rng) if cancer else _crypts(size, pixel_size, rng)
    depth = cv2.distanceTransform(glands, cv2.DIST_L2, 5) * np.float32(pixel_size)

    nuclei, goblets, stromal = (_Canvas(size, pixel_size) for _ in range(3))
    for row in style.rows:
        centres, angles = _along(depth > row, style.spacing / pixel_size)
        count = len(centres)
        centres = centres + rng.normal(0, style.disorder / pixel_size, (count, 2))
        radii = np.array(style.nucleus) * rng.lognormal(0, 0.06 + 0.05 * style.disorder, (count, 2))
        angles = angles + rng.normal(0, 0.2 * style.disorder, count)
        nuclei.ellipses(centres, radii, angles, rng.uniform(0.7, 1, count))
    if style.goblets:
        centres, angles = _along(depth > 20, 11 / pixel_size)
        kept = rng.random(len(centres)) < 0.7
        radii = np.array([6.5, 3.9]) * rng.lognormal(0, 0.14, (kept.sum(), 2))
        goblets.ellipses(centres[kept], radii, angles[kept], rng.uniform(0.75, 0.95, kept.sum()))
    flow = _draw_stromal_cells(stromal, glands, style.stromal_spacing, rng)

    cytoplasm = np.clip((style.height - depth) / 2, 0, 1) * glands * (1 - goblets.plane())
    # Fibres run along the contours of one smooth field, and wrap around the glands.
    fibres = np.sin(flow + 1.3 * smooth_noise(rng, glands.shape, 9 / pixel_size))
    stroma = (1 - cv2.dilate(glands, np.ones((3, 3), np.uint8))) * (0.75 + 0.3 * fibres)
    return _Anatomy(cytoplasm * (nuclei.pixels == 0), nuclei.plane(), stroma, stromal.plane())


def _punch(size: int, pixel_size: float, rng: np.random.Generator) -> np.ndarray:
    """The mask of a roughly round section with a frayed edge."""
    axis = np.linspace(-1, 1, size, dtype=np.float32)
    radius = np.sqrt((axis[:, None] * rng.uniform(1, 1.05)) ** 2 + (axis * rng.uniform(1, 1.05)) ** 2)
    radius += 0.012 * smooth_noise(rng, radius.shape, size / 7)
    radius += 5 / pixel_size / size * smooth_noise(rng, radius.shape, 12 / pixel_size)
    return radius < 0.92


def _lattice(size: int, spacing: float, jitter: float, rng: np.random.Generator) -> np.ndarray:
    """Points of a jittered hexagonal lattice that covers the image, in pixels."""
    rows, columns = np.mgrid[-1 : size / spacing / 0.866 + 1, -1 : size / spacing + 1]
    points = np.column_stack([(columns + rows % 2 / 2).ravel(), 0.866 * rows.ravel()])
    return (points + rng.uniform(0, 0.5, 2) + rng.normal(0, jitter, points.shape)) * spacing


def _crypts(size: int, pixel_size: float, rng: np.random.Generator) -> np.ndarray:
    """Crypts in cross-section, drawn out into ovals where the cut runs obliquely."""
    side = round(1.45 * size)
    mask = np.zeros((side, side), np.uint8)
    for x, y in _lattice(side, 90 / pixel_size, 0.035, rng).tolist():
        cv2.circle(mask, (round(x), round(y)), round(rng.uniform(33, 39) / pixel_size), 1, cv2.FILLED)
    angle, stretch = rng.uniform(0, np.pi), rng.uniform(1.05, 1.5)
    rows, columns = np.indices((size, size), np.float32) - np.float32(size / 2)
    cosine, sine = float(np.cos(angle)), float(np.sin(angle))
    source = [(cosine * columns + sine * rows) / stretch, cosine * rows - sine * columns]
    source = [
        axis + side / 2 + 7 / pixel_size * smooth_noise(rng, axis.shape, 130 / pixel_size) for axis in source
    ]
    return cv2.remap(mask, source[0], source[1], cv2.INTER_NEAREST)


def _tumour_glands(size: int, pixel_size: float, rng: np.random.Generator) -> np.ndarray:
    """Branching glands that lie back to back, between bands of stroma."""
    field = smooth_noise(rng, (size, size), 72 / pixel_size)
    field += 0.15 * smooth_noise(rng, (size, size), 35 / pixel_size)
    inside = (np.abs(field) > rng.uniform(0.16, 0.28)).view(np.uint8)
    # Opening by distances rounds the glands off, and drops those too thin to hold a cell.
    core = cv2.distanceTransform(inside, cv2.DIST_L2, 3) <= 14 / pixel_size
    return (cv2.distanceTransform(core.view(np.uint8), cv2.DIST_L2, 3) <= 14 / pixel_size).view(np.uint8)


def _along(region: np.ndarray, spacing: float) -> tuple[np.ndarray, np.ndarray]:
    """Evenly spaced points on a region's outlines, and the direction across the outline at each."""
    steps = np.concatenate([np.empty((0, 4)), *_outline_steps(region, spacing)])
    return steps[:, :2], np.arctan2(steps[:, 3], steps[:, 2]) + np.pi / 2


def _outline_steps(region: np.ndarray, spacing: float) -> Iterator[np.ndarray]:
    for contour in cv2.findContours(region.view(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)[0]:
        points = contour[:, 0]
        count = max(1, round(cv2.arcLength(contour, closed=True) / spacing))
        chosen = np.linspace(0, len(points), count, endpoint=False).astype(int)
        tangents = points[(chosen + 4) % len(points)] - points[(chosen - 4) % len(points)]
        yield np.hstack([points[chosen], tangents])


def _draw_stromal_cells(
    canvas: _Canvas, glands: np.ndarray, spacing: float, rng: np.random.Generator
) -> np.ndarray:
    """Draws lymphocytes and fibroblasts, and returns the phase of the fibres that the fibroblasts follow."""
    size, pixel_size = len(glands), canvas.pixel_size
    distance = cv2.distanceTransform(1 - glands, cv2.DIST_L2, 3) * np.float32(pixel_size)
    flow = 0.8 * np.minimum(distance, 60) + 6 * smooth_noise(rng, glands.shape, 120 / pixel_size)
    centres = _lattice(size, 0.8 * spacing / pixel_size, 0.25, rng)
    centres = centres[((centres >= 1) & (centres < size - 1)).all(axis=1)]
    centres = centres[distance[tuple(centres.astype(int).T[::-1])] > 2.5]
    x, y = centres.astype(int).T
    angles = np.arctan2(flow[y + 1, x] - flow[y - 1, x], flow[y, x + 1] - flow[y, x - 1]) + np.pi / 2
    lymphocyte = rng.random(len(centres)) < 0.55
    radii = np.where(lymphocyte[:, None], (2.5, 2.3), (4.8, 1.3)) * rng.lognormal(0, 0.13, (len(centres), 1))
    canvas.ellipses(
        centres, radii, angles, np.where(lymphocyte, 1, 0.65) * rng.uniform(0.65, 1, len(centres))
    )
    return flow
