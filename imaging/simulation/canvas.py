"""The cell anatomy that patterns are painted onto, and a brush for random noise, dots and strands."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from math import ceil

import cv2
import numpy as np

from imaging.planes import blur, resize


class Canvas:
    """Cells with their three reference channels. Lengths are in microns; points are x + iy in pixels."""

    def __init__(
        self, planes: Mapping[str, np.ndarray], cells: np.ndarray, in_nucleus: np.ndarray, pixel_size: float
    ) -> None:
        self.planes = {role: plane.astype(np.float32) for role, plane in planes.items()}
        self.cells = cells.astype(np.intp)
        self.in_nucleus = in_nucleus
        self.pixel_size = pixel_size
        self.shape = cells.shape
        self.count = int(cells.max())

    def blur(self, plane: np.ndarray, microns: float) -> np.ndarray:
        sigma = max(microns / self.pixel_size, 0.1)
        if sigma > 4:  # A wide blur loses nothing on a coarser grid, and is far quicker there.
            step = sigma / 2
            shape = tuple(ceil(side / step) for side in self.shape)
            coarse = resize(plane.astype(np.float32, copy=False), shape)
            return resize(cv2.GaussianBlur(coarse, (11, 11), 1.95), self.shape)
        return blur(plane, sigma)

    def depth_in(self, mask: np.ndarray) -> np.ndarray:
        return np.minimum(cv2.distanceTransform(mask.view(np.uint8), cv2.DIST_L2, 5), 1e4) * self.pixel_size

    def totals(self, plane: np.ndarray) -> np.ndarray:
        """Sums by cell label, the background first."""
        return np.bincount(self.cells.ravel(), plane.ravel(), self.count + 1)

    @cached_property
    def owner(self) -> np.ndarray:
        """The label of the nearest cell."""
        _, nearest = cv2.distanceTransformWithLabels(
            (self.cells == 0).view(np.uint8), cv2.DIST_L2, 3, labelType=cv2.DIST_LABEL_PIXEL
        )
        return np.append(0, self.cells[self.cells > 0])[nearest]

    @cached_property
    def positions(self) -> np.ndarray:
        return (np.arange(self.shape[1]) + 1j * np.arange(self.shape[0])[:, None]).astype(np.complex64)

    @cached_property
    def from_nucleus(self) -> np.ndarray:
        """Distance from the nuclear outline, negative inside."""
        return self.blur(self.depth_in(~self.in_nucleus) - self.depth_in(self.in_nucleus), 0.3)

    @cached_property
    def nucleus(self) -> np.ndarray:
        return np.minimum(self.blur(self.in_nucleus, 0.35), 1)  # Rounding would make 1 - nucleus negative.

    @cached_property
    def body(self) -> np.ndarray:
        """1 where the references show a cell, whatever the masks say, fading to 0 where they do not."""
        shown = self.blur(self.relative("er") + self.relative("microtubules"), 0.6)
        return np.maximum(np.clip((shown - 0.12) / 0.45, 0, 1), self.nucleus)

    @cached_property
    def from_outline(self) -> np.ndarray:
        labels = self.cells.astype(np.float32)
        inner = cv2.dilate(labels, np.ones((2, 2), np.uint8)) == cv2.erode(labels, np.ones((2, 2), np.uint8))
        return self.depth_in(inner & (self.cells > 0))

    @cached_property
    def from_background(self) -> np.ndarray:
        """Distance from the nearest pixel outside all cells, negative out there."""
        return self.depth_in(self.cells > 0) - self.depth_in(self.cells == 0)

    @cached_property
    def cytoplasm(self) -> np.ndarray:
        return self.body * (1 - self.nucleus)

    @cached_property
    def er(self) -> np.ndarray:
        return self.relative("er")

    @cached_property
    def microtubules(self) -> np.ndarray:
        return self.relative("microtubules")

    def relative(self, role: str) -> np.ndarray:
        """A reference over its mean in the cytoplasm."""
        plane = self.planes[role]
        return plane / (cv2.mean(plane, ((self.cells > 0) & ~self.in_nucleus).view(np.uint8))[0] + 1)

    @cached_property
    def dna(self) -> np.ndarray:
        """The DNA stain over its local mean within the nucleus: chromatin above 1, nucleoli below."""
        inside = (self.from_nucleus < -0.3).astype(np.float32)
        stain = self.planes["nucleus"] * inside
        near, far = (
            (self.blur(stain, reach) + 0.1) / (self.blur(inside, reach) + 1e-3) for reach in (0.3, 3.5)
        )
        return np.where(inside, np.clip(near / far, 0.3, 2), 1)

    @cached_property
    def open_chromatin(self) -> np.ndarray:
        """Above 1 in the fine gaps of the DNA stain, which most nuclear proteins favour."""
        return np.clip(self.blur(self.dna, 1) / self.dna, 0.6, 1.5)

    @cached_property
    def detail(self) -> np.ndarray:
        """The references over their surroundings. Organelles and gaps displace them and a protein alike."""
        shown = self.er + self.microtubules
        return (self.blur(shown, 0.25) + 0.3) / (self.blur(shown, 1.5) + 0.3)

    @cached_property
    def nucleolar_rank(self) -> np.ndarray:
        """From 0 at each nucleus's most nucleolus-like pixel (deep, and poor in DNA) to 1."""
        score = self.blur(self.dna, 0.8) + 0.3 * np.clip(self.from_nucleus / 2.2 + 1, 0, 1)
        owner = self.cells[self.in_nucleus]
        order = np.lexsort((score[self.in_nucleus], owner))
        sizes = np.bincount(owner, minlength=1)
        ranks = np.empty(len(owner))
        ranks[order] = (np.arange(len(owner)) - (sizes.cumsum() - sizes)[owner[order]]) / sizes[owner[order]]
        plane = np.ones(self.shape, np.float32)
        plane[self.in_nucleus] = ranks
        return plane

    @cached_property
    def centres(self) -> np.ndarray:
        """Each label's nucleus centre (the cell's, if it has none)."""
        weight = self.in_nucleus + 1e-6
        x, y = (self.totals(weight * axis) for axis in (self.positions.real, self.positions.imag))
        return (x + 1j * y) / np.maximum(self.totals(weight), 1e-9)

    @cached_property
    def organising_centres(self) -> np.ndarray:
        """High where a centrosome is likely: beside the nucleus, rich in microtubules, poor in ER."""
        tubulin = self.blur(self.microtubules, 1.2) + 0.05
        clearing = (self.blur(self.er, 4) + 0.1) / (self.blur(self.er, 1.2) + 0.1)
        return tubulin**4 * clearing**2 * np.exp(-(((self.from_nucleus - 0.5) / 2.5) ** 2)) + 1e-12

    @cached_property
    def grain_direction(self) -> np.ndarray:
        """The angle along which the microtubules run."""
        across, down = (cv2.Sobel(self.blur(self.microtubules, 0.4), -1, *axis) for axis in ((1, 0), (0, 1)))
        doubled = np.arctan2(self.blur(2 * across * down, 2), self.blur(across**2 - down**2, 2))
        return doubled / 2 + np.pi / 2


def unit(density: np.ndarray) -> np.ndarray:
    """Scaled so that its intensity-weighted mean is 1."""
    return density * np.float32(density.sum() / (np.square(density).sum() + 1e-20))


@dataclass(frozen=True)
class Brush:
    """A `variety` under 1 keeps the draws of `between` nearer the middle of their range."""

    canvas: Canvas
    random: np.random.Generator
    variety: float = 1.0

    def between(self, low: float, high: float) -> float:
        """A draw that is uniform in the logarithm."""
        return float(low * (high / low) ** (0.5 + self.variety * (self.random.random() - 0.5)))

    def chance(self, probability: float) -> bool:
        return bool(self.random.random() < probability)

    def noise(self, microns: float) -> np.ndarray:
        """Smooth noise with unit variance and features of about this size."""
        step = max(1.0, microns / self.canvas.pixel_size)
        height, width = self.canvas.shape
        coarse = self.random.standard_normal((int(height / step) + 2, int(width / step) + 2), np.float32)
        smooth = cv2.GaussianBlur(coarse, (5, 5), min(0.8, microns / self.canvas.pixel_size))
        return cv2.resize(smooth / smooth.std(), (width, height), interpolation=cv2.INTER_CUBIC)

    def mottle(self, microns: float, strength: float) -> np.ndarray:
        """A factor that varies smoothly around 1."""
        return np.exp(strength * self.noise(microns) - strength**2 / 2)

    def per_cell(self, values: np.ndarray) -> np.ndarray:
        """A plane with each label's value over its cell and the background around it."""
        return values.astype(np.float32)[self.canvas.owner]

    def scatter(self, density: np.ndarray, per_square_micron: float) -> np.ndarray:
        """Random points, this many per unit area where the density is 1."""
        running = density.ravel().cumsum(dtype=float)
        count = self.random.poisson(running[-1] * per_square_micron * self.canvas.pixel_size**2)
        pixels = np.searchsorted(running, np.sort(self.random.random(count)) * running[-1])
        return self.canvas.positions.ravel()[pixels] + self.offsets(count, 0.3 * self.canvas.pixel_size)

    def scatter_in_cells(self, density: np.ndarray, each: int) -> np.ndarray:
        """`each` random points in every cell, as (cells, each)."""
        canvas = self.canvas
        labels = canvas.cells.ravel()
        pixels = np.argsort(labels.astype(np.uint16), kind="stable")
        weights = (density.ravel() + 1e-20)[pixels]
        weights = weights / np.bincount(labels[pixels], weights)[labels[pixels]] * (labels[pixels] > 0)
        running = weights.cumsum()
        count = round(running[-1])
        draws = np.arange(count)[:, None] + self.random.uniform(0.001, 0.999, (count, each))
        return canvas.positions.ravel()[pixels[np.searchsorted(running, draws)]]

    def offsets(self, shape: int | tuple[int, ...], microns: float) -> np.ndarray:
        normal = self.random.standard_normal
        return (normal(shape) + 1j * normal(shape)) * microns / self.canvas.pixel_size

    def at(self, plane: np.ndarray, points: np.ndarray) -> np.ndarray:
        height, width = plane.shape
        return plane[points.imag.astype(int).clip(0, height - 1), points.real.astype(int).clip(0, width - 1)]

    def outward(self, points: np.ndarray) -> np.ndarray:
        """The angle from each point's nucleus to the point."""
        return np.angle(points - self.canvas.centres[self.at(self.canvas.owner, points)])

    def dots(self, points: np.ndarray, radius: float, variation: float = 0.4) -> np.ndarray:
        """Gaussian dots whose brightness varies by this SD in the logarithm."""
        return self._splat(points, self.random.lognormal(0, variation, points.shape), radius)

    def strands(
        self, middles: np.ndarray, angles: np.ndarray, *, length: float, bend: float, radius: float
    ) -> np.ndarray:
        """Curved lines of about this length; `bend` is the turn in radians over one micron."""
        step = 0.7 * self.canvas.pixel_size
        count, steps = middles.size, int(1.7 * length / step) + 1
        turns = (self.random.standard_normal((count, steps)) * bend * step**0.5).cumsum(axis=1)
        headings = angles.reshape(-1, 1) + turns - turns[:, steps // 2, None]
        paths = (0.7 * np.exp(1j * headings.astype(np.float32))).cumsum(axis=1)
        paths += middles.reshape(-1, 1) - paths[:, steps // 2, None]
        drawn = abs(np.arange(steps) - steps // 2) <= self.random.uniform(0.1, 0.5, (count, 1)) * steps
        return self._splat(paths, drawn * self.random.lognormal(0, 0.35, (count, 1)), radius)

    def _splat(self, points: np.ndarray, weights: np.ndarray, radius: float) -> np.ndarray:
        height, width = self.canvas.shape
        x, y = np.rint(points.real).astype(int), np.rint(points.imag).astype(int)
        seen = (x >= 0) & (x < width) & (y >= 0) & (y < height)
        counts = np.bincount((y * width + x)[seen], weights[seen], height * width)
        return self.canvas.blur(counts.reshape(height, width), radius)
