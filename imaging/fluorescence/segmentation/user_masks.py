"""Label masks that the user supplies, from Cellpose or any other segmenter."""

from typing import BinaryIO

import numpy as np

from imaging.errors import ImageError
from imaging.fluorescence.field_image import FieldImage
from imaging.fluorescence.segmentation.cells import find_cells
from imaging.fluorescence.segmentation.nuclei import Nuclei, grid_scale, typical_diameter
from imaging.fluorescence.segmentation.regions import check_count, components, enlarge_labels, keep_labels
from imaging.io import read_labels
from imaging.planes import resize_labels, scaled_shape


def read_mask(stream: BinaryIO, shape: tuple[int, ...], *, of: str) -> np.ndarray:
    """The mask as uint16, renumbered 1..n in order of value. A binary mask's blobs are its objects."""
    try:
        labels = read_labels(stream)
    except ImageError as error:
        raise ImageError(f"the {of} mask cannot be used: {error}") from error
    if labels.shape != shape:
        raise ImageError(
            f"the {of} mask is {labels.shape[1]} x {labels.shape[0]} px, "
            f"but the field is {shape[1]} x {shape[0]} px"
        )
    if labels.max() > 0xFFFF:
        labels = np.searchsorted(np.union1d(labels, np.zeros(1, labels.dtype)), labels)
    labels = keep_labels(labels, np.bincount(labels.ravel().astype(np.int64)) > 0)
    if labels.max() == 1:
        labels = components(labels > 0)
    check_count(int(labels.max()))
    return labels.astype(np.uint16)


def nuclei_of_mask(nucleus_labels: np.ndarray) -> Nuclei:
    """The given nuclei on the segmenter's grid, for growing cells and estimating the pixel size."""
    if not nucleus_labels.any():
        return Nuclei.none()
    diameter = typical_diameter(nucleus_labels)
    scale = min(1, grid_scale(nucleus_labels.shape, diameter))
    return Nuclei(resize_labels(nucleus_labels, scaled_shape(nucleus_labels.shape, scale)), diameter * scale)


def cells_around_nuclei(nucleus_labels: np.ndarray, image: FieldImage, nuclei: Nuclei | None) -> np.ndarray:
    """One cell for each given nucleus, at the mask's size. `nuclei` is the mask's `nuclei_of_mask`."""
    if nuclei is None or not nuclei.count:
        return nucleus_labels
    cells = enlarge_labels(find_cells(image, nuclei), nucleus_labels.shape)
    return np.where(nucleus_labels > 0, nucleus_labels, cells)


def match_nuclei(cell_labels: np.ndarray, nucleus_labels: np.ndarray) -> np.ndarray:
    """Gives each nucleus the label of the cell that holds most of it, and trims it to that cell."""
    inside = nucleus_labels > 0
    pairs, overlaps = np.unique(
        (nucleus_labels[inside].astype(np.uint32) << 16) | cell_labels[inside], return_counts=True
    )
    owner = np.zeros(int(nucleus_labels.max()) + 1, np.uint16)
    for pair in pairs[np.argsort(overlaps, kind="stable")]:  # The largest overlap is written last.
        owner[pair >> 16] = pair & 0xFFFF
    return cell_labels * (owner[nucleus_labels] == cell_labels)
