import numpy as np
import pytest
from skimage import measure, segmentation

from benchmarks.segmentation import f1, match_counts, sample_sets, score, segment
from imaging.errors import ImageError
from imaging.fluorescence.field_image import FieldImage
from imaging.fluorescence.loading import load_field
from imaging.fluorescence.segmentation import regions, segment_field
from imaging.fluorescence.segmentation.regions import watershed
from imaging.planes import rescale
from tests.support.drawn_fields import (
    CELL_RADIUS,
    CENTRES,
    SHAPE,
    discs,
    drawn_planes,
    files_of,
    overlaps,
    stain,
)
from tests.support.image_files import pillow, tiff

PLANES = drawn_planes()
NUCLEI, CELLS = discs(), discs(radius=CELL_RADIUS)


def segmented(planes, write=pillow):
    field = load_field(files_of(planes, write))
    return segment_field(field.image, nuclei=field.nuclei)


def assert_matches(truth, found, least=0.85):
    assert found.max() == truth.max()
    assert overlaps(truth, found).min() > least


@pytest.mark.parametrize("missing", [None, "er", "microtubules", "protein"])
def test_cells_and_nuclei_share_labels(missing):
    cells, nuclei = segmented({role: plane for role, plane in PLANES.items() if role != missing})
    assert_matches(CELLS, cells)
    assert_matches(NUCLEI, nuclei)
    assert cells.dtype == nuclei.dtype == np.uint16
    assert (cells[nuclei > 0] == nuclei[nuclei > 0]).all()


@pytest.mark.parametrize("scale", [0.4, 4])
def test_magnification_does_not_matter(scale):
    cells, _ = segmented({role: rescale(plane, scale) for role, plane in PLANES.items()})
    assert_matches(discs(np.multiply(CENTRES, scale), CELL_RADIUS * scale, cells.shape), cells, 0.8)


def test_a_wide_field_of_thousands_of_small_crowded_nuclei():
    tile = discs(
        [(8 + 15 * column + row % 2, 8 + 15 * row) for row in range(4) for column in range(4)], 6, (60, 60)
    )
    _, nuclei = segmented({"nucleus": stain(np.tile(tile > 0, (17, 17)))})
    assert nuclei.max() == 16 * 17 * 17


def unevenly_lit(plane):
    return tiff((500 + np.linspace(3, 10, SHAPE[1]) * (plane + 60.0)).astype(np.uint16))


@pytest.mark.parametrize("write", [unevenly_lit, lambda plane: pillow(plane, "JPEG", quality=30)])
def test_uneven_light_and_jpeg_noise(write):
    cells, nuclei = segmented(PLANES, write)
    assert_matches(CELLS, cells, 0.8)
    assert_matches(NUCLEI, nuclei, 0.8)


@pytest.mark.parametrize("roles", [("nucleus",), tuple(PLANES)])
def test_touching_nuclei_are_split(roles):
    centres = [(60, 60), (89, 60), (230, 60), (259, 64), (241, 88), (110, 175), (270, 190)]
    planes = drawn_planes(centres)
    assert_matches(discs(centres), segmented({role: planes[role] for role in roles})[1], 0.8)


def test_a_long_nucleus_with_a_nucleolus_stays_whole():
    truth = discs()
    truth[discs([(x, 65) for x in range(155, 186)]) > 0] = 2
    hole = discs([(170, 65)], 6) > 0
    assert_matches(truth, segmented({"nucleus": stain((truth > 0) - 0.8 * hole)})[1])


def test_dim_and_bright_nuclei_are_found_but_not_specks():
    density = np.array([0, 0.25, 0.5, 0.6, 1.5])[NUCLEI] + (discs([(280, 30), (30, 200)], 3) > 0)
    assert_matches(NUCLEI, segmented({"nucleus": stain(density)})[1])


def test_two_small_nuclei_pressed_together_in_one_body_are_one_cell():
    nuclei = (discs(CENTRES[:3]) > 0) | (discs([(98, 175), (122, 175)], 14) > 0)
    cells, _ = segmented(PLANES | {"nucleus": stain(nuclei)})
    assert_matches(CELLS, cells)


def test_a_cell_whose_nucleus_is_outside_the_field_is_not_annexed():
    outsider = discs([(170, -22)], 48) > 0
    haze = discs([(170, 25)], 12) > 0
    body = stain(np.maximum((CELLS > 0) | outsider, 0.18 * haze) * (1 - 0.8 * (haze & ~outsider)))
    cells, _ = segmented(PLANES | {"microtubules": body, "er": body})
    assert cells.max() == 4
    assert not cells[:15][outsider[:15]].any()


def test_without_a_cytoplasm_stain_a_cell_is_a_ring_around_its_nucleus():
    assert_matches(discs(radius=32), segmented({"nucleus": PLANES["nucleus"]})[0])


def test_without_nuclei_all_that_is_stained_is_one_region():
    cells, nuclei = segmented({role: PLANES[role] for role in ("protein", "microtubules")})
    assert_matches((CELLS > 0).astype(int), cells, 0.8)
    assert not nuclei.any()


def test_the_paper_s_method_drops_the_regions_of_oversized_seeds():
    giant = discs([(270, 170)], 42) > 0
    planes = {"nucleus": ((NUCLEI > 0) | giant) * np.uint8(200), "er": ((CELLS > 0) | giant) * np.uint8(200)}
    cells, nuclei = segment_field(FieldImage(planes, 0.5), method="paper")
    kept = [CENTRES[index] for index in (0, 1, 3)]
    assert_matches(discs(kept), nuclei)
    assert_matches(discs(kept, CELL_RADIUS), cells, 0.8)


def test_an_unknown_method_is_refused():
    with pytest.raises(ValueError, match="default, paper"):
        segment_field(FieldImage(PLANES, 0.5), method="magic")


def test_too_many_objects_are_refused(monkeypatch):
    monkeypatch.setattr(regions, "MAX_CELLS", 3)
    with pytest.raises(ImageError, match="over 3 objects"):
        segmented(PLANES)


@pytest.mark.parametrize("seed", range(5))
def test_watershed_equals_scikit_image(seed):
    random = np.random.default_rng(seed)
    seeds = discs([(2, 2), (12, 3), (7, 13)], 0, (16, 16))
    relief = random.permutation(256).astype(np.uint8).reshape(16, 16) * (seeds == 0)
    mask = (random.random(relief.shape) < 0.9) | (seeds > 0)
    np.testing.assert_array_equal(
        watershed(relief, seeds, mask), segmentation.watershed(relief, seeds, mask=mask)
    )


def test_regions_equal_scikit_image():
    labels = np.random.default_rng(0).integers(0, 40, (9, 30)).repeat(3, axis=1)
    ours, theirs = regions.measure_regions(labels), measure.regionprops(labels)
    np.testing.assert_array_equal(ours.areas, [region.area for region in theirs])
    np.testing.assert_array_equal(ours.boxes, [region.bbox for region in theirs])
    np.testing.assert_allclose(ours.centres, [region.centroid[::-1] for region in theirs])


def test_the_benchmark_matches_objects_above_half_overlap():
    truth, found = np.array([[1, 1, 1, 2, 2, 0, 0]]), np.array([[5, 5, 0, 3, 0, 0, 7]])
    assert match_counts(truth, found).tolist() == [1, 2, 3]
    assert f1(match_counts(truth, found)) == 0.4


def test_real_nuclei_and_cells_meet_their_targets(samples):
    for name, cases in sample_sets(samples):
        assert f1(score(cases, segment)) >= (0.8 if "3T3" in name else 0.93), name
