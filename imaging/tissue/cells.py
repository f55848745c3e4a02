"""Measures DAB in each nucleus and in the cytoplasm around it. Planes are at one micron a pixel."""

from collections.abc import Sequence
from dataclasses import dataclass, fields

import numpy as np

from imaging.tissue.nuclei import NUCLEUS, find_nuclei
from imaging.tissue.sampling import density_near, flat_indices, lattice, rings, sample, stamp
from imaging.tissue.stains import Stains

NO_NUCLEUS, BLUE, BROWN = 0, 1, 2
SITE_SPACING = 10

_CYTOPLASM = rings(4.5, 6.5, 8.5, directions=14).reshape(-1, 2)
_WHOLE = rings(1.5, 3.5, 5.5, directions=10).reshape(-1, 2)


@dataclass(frozen=True)
class Cells:
    """Parallel arrays, with an entry per cell."""

    points: np.ndarray
    kind: np.ndarray
    """How the nucleus shows. Tissue far from any is measured too, as cells cut above or below theirs."""
    nucleus_dab: np.ndarray
    cytoplasm_dab: np.ndarray
    haematoxylin: np.ndarray
    area: np.ndarray
    """Square microns of tissue that the cell stands for."""

    @property
    def dab(self) -> np.ndarray:
        """The compartment that stains most decides a cell's intensity."""
        return np.maximum(self.nucleus_dab, self.cytoplasm_dab)

    def select(self, chosen: np.ndarray) -> "Cells":
        return Cells(*(getattr(self, field.name)[chosen] for field in fields(self)))

    @staticmethod
    def join(parts: Sequence["Cells"]) -> "Cells":
        return Cells(
            *(np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(Cells))
        )


def measure_cells(stains: Stains, tissue: np.ndarray) -> Cells:
    """`tissue` must keep BORDER pixels clear of the planes' edges."""
    found = find_nuclei(stains, tissue)
    nuclei = np.concatenate([found.blue, found.brown])
    cytoplasm = tissue & ~(stamp(tissue.shape, found.blue, 3) | found.brown_bodies)
    sites = lattice(cytoplasm, SITE_SPACING)
    sites = sites[~stamp(tissue.shape, nuclei, 7)[sites[:, 1], sites[:, 0]]]
    points = np.concatenate([nuclei, sites])

    cytoplasm_dab = [
        _strength(stains.dab, cytoplasm, nuclei, _CYTOPLASM),
        _strength(stains.dab, cytoplasm, sites, _WHOLE),
    ]
    probes = lattice(tissue, 4)
    cover = density_near(points, probes, np.full(len(probes), 4.0**2), reach=8)
    return Cells(
        points=points,
        kind=np.repeat([BLUE, BROWN, NO_NUCLEUS], [len(found.blue), len(found.brown), len(sites)]),
        nucleus_dab=np.pad(sample(stains.dab, nuclei, NUCLEUS).mean(axis=0), (0, len(sites))),
        cytoplasm_dab=np.concatenate(cytoplasm_dab),
        haematoxylin=sample(stains.haematoxylin, points, NUCLEUS).mean(axis=0),
        area=np.maximum(cover, 0.01) / density_near(points, points, np.ones(len(points)), reach=8),
    )


def _strength(dab: np.ndarray, counted: np.ndarray, points: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """Root mean square, which does not dilute a thin dark membrane as a mean would."""
    indices = flat_indices(dab.shape, points, offsets)
    inside = counted.ravel().take(indices)
    values = dab.ravel().take(indices) * inside
    return np.sqrt((values * values).sum(axis=0) / np.maximum(inside.sum(axis=0), 3))
