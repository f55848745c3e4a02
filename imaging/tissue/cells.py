"""Measures DAB in each nucleus and in the cytoplasm around it. Planes are at one micron a pixel."""

from collections.abc import Sequence
from dataclasses import dataclass, fields

import numpy as np

from imaging.tissue.nuclei import NUCLEUS, find_nuclei
from imaging.tissue.sampling import density_near, flat_indices, lattice, rings, sample, stamp
from imaging.tissue.stains import Stains

NO_NUCLEUS, BLUE, BROWN = 0, 1, 2
SITE_SPACING = 10
CROWDING_REACH = 16
DARKEST_PART = 0.35
"""The share of a cell's cytoplasm that sets its intensity: the eye goes by membranes and granules."""

_CYTOPLASM = rings(4.5, 6.5, 8.5, directions=14).reshape(-1, 2)
_WHOLE = rings(2, 4, 6, directions=14).reshape(-1, 2)


@dataclass(frozen=True)
class Cells:
    """Parallel arrays, with an entry per cell."""

    points: np.ndarray
    kind: np.ndarray
    """How the nucleus shows. Tissue far from any is measured too, as cells cut above or below theirs."""
    dab: np.ndarray
    """What the cell is graded by: the DAB of the compartment that stains most."""
    nucleus_dab: np.ndarray
    cytoplasm_dab: np.ndarray
    haematoxylin: np.ndarray
    area: np.ndarray
    """Square microns of tissue that the cell stands for."""

    def select(self, chosen: np.ndarray) -> Cells:
        return Cells(*(getattr(self, field.name)[chosen] for field in fields(self)))

    @staticmethod
    def join(parts: Sequence[Cells]) -> Cells:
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

    # Among brown nuclei, the darkest part of a cell's surroundings is the rim of a neighbour's nucleus.
    among_brown = density_near(points, found.brown, np.ones(len(found.brown)), reach=8) > 2e-4
    around = [
        _values(stains.dab, cytoplasm, nuclei, _CYTOPLASM),
        _values(stains.dab, cytoplasm, sites, _WHOLE),
    ]
    cytoplasm_dab = _strength(np.concatenate(around), among_brown)
    nucleus_dab = np.pad(sample(stains.dab, nuclei, NUCLEUS).mean(axis=0), (0, len(sites)))
    probes = lattice(tissue, 4)
    cover = density_near(points, probes, np.full(len(probes), 4.0**2), reach=CROWDING_REACH)
    return Cells(
        points=points,
        kind=np.repeat([BLUE, BROWN, NO_NUCLEUS], [len(found.blue), len(found.brown), len(sites)]),
        dab=np.maximum(nucleus_dab, cytoplasm_dab),
        nucleus_dab=nucleus_dab,
        cytoplasm_dab=cytoplasm_dab,
        haematoxylin=sample(stains.haematoxylin, points, NUCLEUS).mean(axis=0),
        area=np.maximum(cover, 0.01)
        / density_near(points, points, np.ones(len(points)), reach=CROWDING_REACH),
    )


def _values(dab: np.ndarray, counted: np.ndarray, points: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """A row of DAB readings for each point, with -1 for those that do not count."""
    indices = flat_indices(dab.shape, points, offsets).T
    return np.where(counted.ravel().take(indices), dab.ravel().take(indices), np.float32(-1))


def _strength(readings: np.ndarray, use_median: np.ndarray) -> np.ndarray:
    """The mean of each row's darkest part, or else its median."""
    counts, rows = (readings >= 0).sum(axis=1), np.arange(len(readings))
    falling = np.maximum(np.sort(readings, axis=1)[:, ::-1], 0)
    taken = np.maximum(np.rint(DARKEST_PART * counts).astype(int), 3)
    return np.where(use_median, falling[rows, counts // 2], falling.cumsum(axis=1)[rows, taken - 1] / taken)
