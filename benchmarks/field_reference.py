"""What a user would write with scikit-image and mahotas: the baseline for speed and for segmentation."""

from collections.abc import Mapping
from pathlib import Path

import mahotas
import numpy as np
from PIL import Image
from scipy import ndimage
from skimage import feature, filters, measure, morphology, segmentation

COLOURS = ("green", "blue", "red", "yellow")


def nuclei(dna: np.ndarray, sigma: float = 8, min_area: int = 2000) -> np.ndarray:
    smooth = ndimage.gaussian_filter(dna.astype("f4"), sigma)
    labels = measure.label(ndimage.binary_fill_holes(smooth > 0.8 * filters.threshold_otsu(smooth)))
    labels[np.bincount(labels.ravel())[labels] < min_area] = 0
    return labels


def cells(field: Mapping[str, np.ndarray], scale: float = 1) -> np.ndarray:
    """`scale` is the field's resolution against the Atlas's full size."""
    seeds = nuclei(field["blue"], 8 * scale, round(2000 * scale**2))
    body = ndimage.gaussian_filter(field["yellow"].astype("f4") + field["red"], 8 * scale)
    mask = ndimage.binary_fill_holes((body > 0.35 * filters.threshold_li(body)) | (seeds > 0))
    return segmentation.watershed(-body, seeds, mask=mask)


def read_field(stem: Path) -> dict[str, np.ndarray]:
    return {colour: np.array(Image.open(f"{stem}_{colour}.png")) for colour in COLOURS}


def field_job(stem: Path, scale: float = 1) -> None:
    """Reads and segments a field, and measures the usual features of each cell."""
    field = read_field(stem)
    for cell in measure.regionprops(cells(field, scale)):
        protein = field["green"][cell.slice] * cell.image
        for step in (1, 2, 4):
            mahotas.features.haralick(protein[::step, ::step] + cell.image[::step, ::step], ignore_zeros=True)
        mahotas.features.pftas(protein)
        feature.canny(protein.astype("f4"))
        objects = protein > filters.threshold_otsu(protein)
        morphology.skeletonize(objects)
        properties = ("area", "centroid_weighted", "euler_number")
        measure.regionprops_table(measure.label(objects), protein, properties=properties)
        for colour in COLOURS[1:]:
            other = field[colour][cell.slice][cell.image]
            np.corrcoef(other, protein[cell.image])
            np.histogram2d(other, protein[cell.image], 64)
