"""Random strokes on a canvas: clouds, dots and strands."""

from dataclasses import dataclass

import cv2
import numpy as np

from imaging.simulation.painting.canvas import Canvas


def unit(density: np.ndarray) -> np.ndarray:
    """Scaled so that the brightness at which a typical molecule lies is 1."""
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
        draws = np.arange(round(running[-1]))[:, None] + self.random.uniform(
            0.001, 0.999, (round(running[-1]), each)
        )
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
