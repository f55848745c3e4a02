"""The seeded watershed of Newberg et al. (2009). It gives no sizes, so those here are ours, in microns."""

import math

import cv2
import numpy as np

from imaging.fluorescence.field_image import FieldImage
from imaging.fluorescence.segmentation.filters import disk, fill_holes
from imaging.fluorescence.segmentation.flooding import watershed
from imaging.fluorescence.segmentation.regions import check_count, components, keep_labels
from imaging.planes import rescale

_GRID_MICRONS = 0.32
_EROSION_MICRONS = 2.0
_SPECK_MICRONS = 3.0
_NUCLEUS_MICRONS = (5.0, 35.0)
_EMPTY_PATCH_MICRONS = 1.5
_RELIEF_BLUR_MICRONS = 0.6


def paper_watershed(image: FieldImage) -> tuple[np.ndarray, np.ndarray]:
    """Cell and nucleus labels, on a coarser grid than the image's if that is fine."""
    guide = next((role for role in ("er", "microtubules") if role in image.planes), None)
    microns = max(_GRID_MICRONS, image.pixel_size)
    scale = image.pixel_size / microns
    dna = image.planes["nucleus"]
    stained = rescale((dna > np.argmax(np.bincount(dna.ravel()))) * np.uint8(255), scale) > 127
    element = disk(_EROSION_MICRONS / microns)
    seeds = components(cv2.erode(fill_holes(stained, 30 / microns**2).view(np.uint8), element).view(bool))
    seeds = keep_labels(seeds, _diameters(seeds) * microns >= _SPECK_MICRONS)
    check_count(int(seeds.max()))
    diameters = _diameters(seeds) * microns
    # Seeds of the wrong size still claim their regions, which are then dropped.
    acceptable = np.append((diameters >= _NUCLEUS_MICRONS[0]) & (diameters <= _NUCLEUS_MICRONS[1]), False)
    nuclei = cv2.dilate(seeds.astype(np.uint16), element)
    if guide is None:
        return keep_labels(nuclei, acceptable), keep_labels(nuclei, acceptable)
    er = rescale(image.planes[guide], scale)
    empty = cv2.morphologyEx((er == 0).view(np.uint8), cv2.MORPH_OPEN, disk(_EMPTY_PATCH_MICRONS / microns))
    seeds[(empty > 0) & (nuclei == 0)] = acceptable.size - 1
    relief = 255 - cv2.GaussianBlur(er, (0, 0), _RELIEF_BLUR_MICRONS / microns)
    regions = watershed(relief, np.where(nuclei > 0, nuclei, seeds), np.ones(er.shape, bool))
    return keep_labels(regions, acceptable), keep_labels(nuclei, acceptable)


def _diameters(labels: np.ndarray) -> np.ndarray:
    return 2 * np.sqrt(np.bincount(labels.ravel()) / math.pi)
