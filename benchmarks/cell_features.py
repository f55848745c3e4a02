"""The feature families that cp_measure also has, on the same masks, warm."""

import tempfile
from functools import partial
from pathlib import Path

import cv2
import numpy as np
from cp_measure import bulk
from threadpoolctl import threadpool_limits

from benchmarks.command_timing import time_call
from benchmarks.fields import cases, channel_files
from benchmarks.machine import describe_machine
from imaging.fluorescence.features import measure_field
from imaging.fluorescence.features.colocalisation import Stain, colocalisation_features
from imaging.fluorescence.features.measure import reference_stains
from imaging.fluorescence.features.morphology import intensity_features, shape_features
from imaging.fluorescence.features.scene import FINEST_BLUR, GRID, half_grid, lay_on_grid
from imaging.fluorescence.features.structure import profile_features
from imaging.fluorescence.features.texture import DOWNSAMPLINGS, texture_features
from imaging.fluorescence.field_image import REFERENCES, FieldImage
from imaging.fluorescence.loading import load_field
from imaging.fluorescence.segmentation import segment_field
from imaging.haralick import GREY_LEVELS
from imaging.learning.starter.examples import read_files
from imaging.planes import blur

REPEATS = 4


def their_families(planes: dict[str, np.ndarray], cells: np.ndarray) -> None:
    """Intensity, shape, radial profile, texture at three scales, and colocalisation with each reference."""
    core, pairs = bulk.get_core_measurements(), bulk.get_correlation_measurements()
    protein = planes["protein"]
    core["intensity"](cells, protein, edge_measurements=False)
    core["sizeshape"](cells, None, new_features=False, max_workers=1)
    core["radial_distribution"](cells, protein)
    for scale in DOWNSAMPLINGS:
        core["texture"](cells, protein, scale=scale, gray_levels=GREY_LEVELS)
    for role in planes.keys() & REFERENCES:
        for name in ("pearson", "manders_fold"):
            pairs[name](protein, planes[role], cells)


def our_families(image: FieldImage, cell_labels: np.ndarray, nucleus_labels: np.ndarray) -> None:
    """The same families, with the resampling and the scene that all families share."""
    _, scene, protein = lay_on_grid(image, cell_labels, nucleus_labels)
    cells, blurred = scene.cells, blur(protein.astype(np.float32), FINEST_BLUR)
    intensity_features(cells, protein, GRID)
    shape_features(cells, scene.nuclear_areas, GRID)
    profile_features(scene, protein, scene.zones.listed(half_grid(blurred)))
    texture_features(cells, protein)
    stain = Stain.within(cells, protein, cv2.convertScaleAbs(blurred))
    for role, reference in reference_stains(scene, cells).items():
        colocalisation_features(cells, stain, reference, role)


def main() -> None:
    cv2.setNumThreads(1)
    print(f"{describe_machine()}. CPU seconds per field, best of {REPEATS}.\n")
    print("| Field | Cells | cp_measure | Markerlens | Times as fast | Markerlens, every family |")
    print("|---|---:|---:|---:|---:|---:|")
    with tempfile.TemporaryDirectory() as scratch, threadpool_limits(1):
        for side, crowding, stem in cases(Path(scratch)):
            image = load_field(read_files(channel_files(stem))).image
            cells, nuclei = segment_field(image)
            planes = {role: plane / np.float32(255) for role, plane in image.planes.items()}
            theirs = time_call(partial(their_families, planes, cells.astype(np.int32)), repeats=REPEATS)
            ours, everything = (
                time_call(partial(job, image, cells, nuclei), repeats=REPEATS)
                for job in (our_families, measure_field)
            )
            print(
                f"| {side} px, {crowding} | {cells.max()} | {theirs:.3f} | {ours:.3f} "
                f"| {theirs / ours:.1f} | {everything:.3f} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
