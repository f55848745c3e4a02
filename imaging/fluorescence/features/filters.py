"""Band-pass, spot and ridge filters on the measuring grid."""

from collections.abc import Sequence

import cv2
import numpy as np

from imaging.planes import blur

BANDS = ("fine", "medium", "coarse")
FINEST_BLUR = 0.9  # pixels of the grid; each further blur is twice as wide, and a band lies between two
_FURTHER_BLURS = tuple(FINEST_BLUR * (factor**2 - 1) ** 0.5 / 2 for factor in (2, 4, 8))


def sampled(plane: np.ndarray) -> np.ndarray:
    """Every other pixel of every other line, which loses next to nothing of a blurred plane."""
    return np.ascontiguousarray(plane[::2, ::2])


class SplitBlur:
    """Blurs that never cross a nuclear outline, so that the step there is not taken for texture."""

    def __init__(self, in_nucleus: np.ndarray) -> None:
        self._inside = sampled(in_nucleus).astype(np.float32)
        self._weights = []
        for sigma in _FURTHER_BLURS:
            share = blur(self._inside, sigma)
            outer = (1 - self._inside) / np.maximum(1 - share, 1e-3)
            self._weights.append((self._inside / np.maximum(share, 1e-3) - outer, outer))

    def levels(self, smooth: np.ndarray) -> list[np.ndarray]:
        """A float32 plane that has had the FINEST_BLUR, sampled, and then under each further blur."""
        finest = sampled(smooth)
        nuclear = finest * self._inside
        further = [
            blur(nuclear, sigma) * inner + blur(finest, sigma) * outer
            for sigma, (inner, outer) in zip(_FURTHER_BLURS, self._weights, strict=True)
        ]
        return [finest, *further]


def curvature(smooth: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The Hessian as its mean downward curvature, and the two components of its anisotropy."""
    kernels = (
        np.array([[0, -1, 0], [-1, 4, -1], [0, -1, 0]], np.float32) / 2,
        np.array([[0, 1, 0], [-1, 0, -1], [0, 1, 0]], np.float32) / 2,
        np.array([[-1, 0, 1], [0, 0, 0], [1, 0, -1]], np.float32) / 4,
    )
    mean, straight, diagonal = (cv2.filter2D(smooth, -1, kernel) for kernel in kernels)
    return mean, straight, diagonal


def spots_and_ridges(hessian: Sequence[np.ndarray], reach: float) -> dict[str, np.ndarray]:
    """From the curvature: bright spots, bright lines, and lines that keep their way for `reach` pixels."""
    mean, straight, diagonal = hessian
    anisotropy = cv2.magnitude(straight, diagonal)
    crest = np.maximum(mean, 0)
    # Weighted by the crest, a line's direction survives averaging; that of noise and spots cancels.
    aligned = cv2.magnitude(blur(straight * crest, reach), blur(diagonal * crest, reach))
    return {
        "spot": np.maximum(mean - anisotropy, 0),
        "ridge": np.minimum(crest, anisotropy),
        "fibre": cv2.sqrt(aligned),
    }
