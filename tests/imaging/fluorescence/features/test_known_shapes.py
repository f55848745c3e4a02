"""Features of one drawn cell, where the answers are known."""

import numpy as np
import pytest

from imaging.fluorescence.features import measure_field
from imaging.fluorescence.features.scene import GRID
from imaging.fluorescence.field_image import FieldImage

ROWS, COLUMNS = np.indices((160, 160))


def disc(radius, x=80, y=80):
    return np.hypot(COLUMNS - x, ROWS - y) <= radius


CELL, NUCLEUS = disc(70), disc(20)
CYTOPLASM = CELL & ~NUCLEUS
STRIPES = CYTOPLASM & (COLUMNS % 12 < 2)


def features_of(protein):
    planes = {"protein": protein, "nucleus": NUCLEUS, "microtubules": STRIPES, "er": CYTOPLASM}
    image = FieldImage({role: (200 * plane).astype(np.uint8) for role, plane in planes.items()}, GRID)
    cells, _ = measure_field(image, CELL.astype(np.uint16), NUCLEUS.astype(np.uint16))
    return dict(zip(cells.names, cells.values[0].tolist(), strict=True))


def dots(*columns):
    return sum(disc(2, x, 80) for x in columns)


def test_sizes_are_in_microns():
    found = features_of(NUCLEUS)
    assert found["area"] == pytest.approx(np.pi * (70 * GRID) ** 2, rel=0.01)
    assert found["nuclear_area"] == pytest.approx(np.pi * (20 * GRID) ** 2, rel=0.01)
    assert found["major_axis"] == pytest.approx(140 * GRID, rel=0.01)
    assert found["eccentricity"] == pytest.approx(0, abs=1e-3)


def test_a_nuclear_protein_lies_on_the_nucleus_alone():
    found = features_of(NUCLEUS)
    assert found["correlation_nucleus"] == pytest.approx(1)
    assert found["correlation_er"] == pytest.approx(-1)
    assert found["overlap_area_nucleus"] == found["overlap_coverage_nucleus"] == 1
    assert found["centre_offset_nucleus"] == 0
    assert found["profile_nuclear_core"] == pytest.approx((70 / 20) ** 2, rel=0.05)
    assert found["profile_cytoplasm_outer"] < 0.05


def test_a_rim_shows_in_the_outermost_zone():
    found = features_of(CELL & ~disc(65))
    assert found["profile_free_edge"] > 5
    assert found["profile_cytoplasm_middle"] < 0.05
    assert found["object_count"] == 1
    assert found["object_euler_number"] == 0
    assert found["skeleton_end_fraction"] == 0


def test_dots_are_counted_and_placed():
    found = features_of(dots(30, 130))
    assert found["object_count"] == found["object_euler_number"] == 2
    assert found["object_size_max_to_min"] == 1
    assert found["object_distance_nucleus_mean"] == pytest.approx(50 * GRID)
    assert found["cytoplasm_spot_from_nucleus"] == pytest.approx(30 * GRID, abs=0.8)
    assert found["nuclear_spot_height_1"] == 0
    assert found["cytoplasm_blob_gap_to_second"] == pytest.approx(100 * GRID, abs=0.8)
    assert found["cytoplasm_blob_height_2"] == pytest.approx(found["cytoplasm_blob_height_1"], rel=0.01)
    assert found["cytoplasm_blob_height_4"] == 0


def test_a_bar_has_a_skeleton_as_long_as_itself():
    found = features_of((abs(ROWS - 40) <= 1) & (abs(COLUMNS - 80) <= 30))
    assert found["skeleton_length"] == pytest.approx(60 * GRID, abs=3 * GRID)
    assert found["skeleton_length_per_piece"] == found["skeleton_length"]
    assert found["skeleton_branch_fraction"] == 0
    assert found["object_eccentricity"] > 0.99


def test_lines_are_ridges_and_dots_are_spots():
    lines, spots = features_of(STRIPES), features_of(CYTOPLASM & (ROWS % 12 < 2) & (COLUMNS % 12 < 2))
    assert lines["cytoplasm_fine_fibres"] > 1.5 * spots["cytoplasm_fine_fibres"]
    assert spots["cytoplasm_fine_spots"] > 3 * lines["cytoplasm_fine_spots"]
    assert lines["edge_direction_homogeneity"] > 2 * spots["edge_direction_homogeneity"]


def test_noise_lowers_the_correlation_with_a_reference_but_not_the_slope():
    noise = np.random.default_rng(0).uniform(0, 2, CELL.shape)
    clean, noisy = features_of(0.5 * STRIPES), features_of(0.5 * STRIPES * noise)
    assert (
        noisy["cytoplasm_grain_correlation_microtubules"]
        < clean["cytoplasm_grain_correlation_microtubules"] - 0.1
    )
    for found in (clean, noisy):
        assert found["cytoplasm_fine_slope_microtubules"] == pytest.approx(1, abs=0.1)


def test_edges_are_the_outline_of_a_disc():
    assert features_of(disc(40))["edge_fraction"] == pytest.approx(2 * np.pi * 40 / CELL.sum(), rel=0.25)
