import io

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from imaging.errors import ImageError
from imaging.fluorescence.analysis import analyze_field
from imaging.fluorescence.grouping import group_fields
from tests.support.drawn_fields import CELL_RADIUS, CENTRES, SHAPE, discs, drawn_planes, files_of, overlaps
from tests.support.image_files import pillow, tiff

PLANES = drawn_planes()
NUCLEI, CELLS = discs(), discs(radius=CELL_RADIUS)
NOISE = np.random.default_rng(0).poisson(20, SHAPE).astype(np.uint8)
ELSEWHERE = drawn_planes([(280, 50), (190, 180), (20, 140)])


def analyzed(changes=(), *, without=(), **options):
    planes = {role: plane for role, plane in (PLANES | dict(changes)).items() if role not in without}
    return analyze_field(files_of(planes, tiff), **options)


def test_cells_have_their_place_area_and_border_flag():
    centres = [(60, 60), (170, 120), (300, 200)]
    result = analyzed(drawn_planes(centres), pixel_size=0.5)
    assert (result.flags, result.unusable_reason) == ((), "")
    assert result.call.patterns[0] == "nucleus"
    assert len(result.cell_features.values) == len(result.cell_probabilities) == 3
    *whole, cut = sorted(result.cells, key=lambda cell: cell.x)
    assert cut.on_border
    for cell, centre in zip(whole, centres, strict=False):
        assert result.cell_labels[centre[::-1]] == cell.label
        assert (cell.x, cell.y) == pytest.approx(centre, abs=0.5)
        assert cell.area == pytest.approx(np.pi * (0.5 * CELL_RADIUS) ** 2, rel=0.1)
        assert not cell.on_border


@pytest.mark.parametrize(
    ("changes", "without", "flag", "reason"),
    [
        ({"nucleus": NOISE}, (), "no_cells", "no cells"),
        ({"nucleus": 0 * NOISE}, (), "no_cells", "no cells"),
        ({"protein": NOISE}, (), "absent_protein", "no staining"),
        ({"protein": 0 * NOISE}, (), "absent_protein", "no staining"),
        ({"protein": np.full(SHAPE, np.nan)}, (), "absent_protein", "no staining"),
        ({}, ("protein",), "no_protein_channel", "only segmented"),
    ],
)
def test_an_unusable_field_has_masks_but_no_call(changes, without, flag, reason):
    result = analyzed(changes, without=without)
    assert result.flags == (flag,)
    assert reason in result.unusable_reason
    assert result.call is None
    assert result.cell_labels.shape == SHAPE
    assert len(result.cells) == result.nucleus_labels.max() == (0 if flag == "no_cells" else 4)


@pytest.mark.parametrize(
    ("changes", "options", "flag"),
    [
        ({"protein": PLANES["protein"] // 16}, {}, "weak_protein"),
        ({role: cv2.GaussianBlur(plane, (0, 0), 4) for role, plane in PLANES.items()}, {}, "blur"),
        ({}, {"pixel_size": 5}, "pixel_size_contradicted"),
    ],
)
def test_a_doubtful_field_is_flagged_and_its_call_uncertain(changes, options, flag):
    result = analyzed(changes, **options)
    assert result.flags == (flag,)
    assert result.call.uncertain


@pytest.mark.parametrize("top", [255, 4095])
def test_saturation_is_found_at_any_bit_depth(top):
    clipped = np.minimum(PLANES["protein"] * (top / 100), top).astype(np.uint16)
    assert analyzed({"protein": clipped}).flags == ("saturation",)


@pytest.mark.parametrize("role", ["er", "microtubules"])
@pytest.mark.parametrize("plane", [NOISE, ELSEWHERE["er"]], ids=["blank", "of another field"])
def test_a_misleading_reference_counts_as_missing(role, plane):
    result = analyzed({role: plane})
    assert result.flags == (f"{role}_ignored",)
    np.testing.assert_array_equal(result.cell_features.values, analyzed(without=[role]).cell_features.values)


def test_without_nuclei_the_whole_field_is_classified_and_flagged():
    result = analyzed(without=["nucleus"])
    assert result.flags == ("no_nucleus_channel",)
    assert result.cell_probabilities.shape == (1, 10)


def test_a_projection_is_flagged():
    result = analyzed({role: np.array([plane] * 8) for role, plane in PLANES.items()})
    assert (result.flags, result.projected_planes) == (("z_projected",), 8)


@pytest.mark.parametrize("mask", [CELLS, CELLS.astype(np.uint32) * 100_000, (CELLS > 0) * np.uint8(255)])
def test_own_cells_are_kept_and_given_their_nuclei(mask):
    result = analyzed(cell_mask=tiff(mask))
    assert result.cell_labels.max() == 4
    assert overlaps(CELLS, result.cell_labels).min() == 1
    assert overlaps(NUCLEI, result.nucleus_labels).min() > 0.85


def test_own_nuclei_are_kept_and_grown_into_cells():
    result = analyzed(nucleus_mask=pillow(NUCLEI))
    np.testing.assert_array_equal(result.nucleus_labels, NUCLEI)
    assert overlaps(CELLS, result.cell_labels).min() > 0.85


def test_own_nuclei_take_the_labels_of_own_cells():
    result = analyzed(cell_mask=pillow(CELLS), nucleus_mask=pillow(discs(CENTRES[::-1])))
    np.testing.assert_array_equal(result.nucleus_labels, NUCLEI)


@pytest.mark.parametrize("which", ["cell_mask", "nucleus_mask"])
def test_an_empty_or_misfitting_mask(which):
    assert "no_cells" in analyzed(**{which: pillow(0 * CELLS)}).flags
    with pytest.raises(ImageError, match="mask is 320 x 100 px, but the field is 320 x 240"):
        analyzed(**{which: pillow(CELLS[:100])})


@settings(derandomize=True, deadline=None, database=None, max_examples=150)
@given(
    window=st.tuples(*(st.sampled_from([1, 2, 3, 9, 40, 90, 240]),) * 2),
    contents=st.dictionaries(
        st.sampled_from(list(PLANES)),
        st.sampled_from(["stain", "stain", "stain", "noise", "flat", "inverse", "stripes"]),
        min_size=1,
    ),
    pixel_size=st.sampled_from([None, None, 1e-4, 0.5, 2]),
    method=st.sampled_from(["default", "paper"]),
    own_mask=st.sampled_from([None, None, "cell_mask", "nucleus_mask"]),
)
def test_any_odd_field_gets_a_consistent_result(window, contents, pixel_size, method, own_mask):
    crop = np.s_[50 : 50 + window[0], 40 : 40 + window[1]]
    others = {
        "noise": NOISE,
        "flat": 0 * NOISE + 255,
        "stripes": np.indices(SHAPE, np.uint8)[1] // 5 % 2 * 200,
    }
    planes = {
        role: (others | {"stain": PLANES[role], "inverse": ~PLANES[role]})[content][crop]
        for role, content in contents.items()
    }
    masks = {own_mask: pillow(NUCLEI[crop])} if own_mask else {}
    result = analyze_field(files_of(planes), pixel_size=pixel_size, method=method, **masks)
    assert result.cell_labels.shape == result.nucleus_labels.shape == NOISE[crop].shape
    assert [cell.label for cell in result.cells] == sorted(set(result.cell_labels.ravel()) - {0})
    assert result.unusable_reason or np.isfinite(result.cell_probabilities).all()


def test_a_real_er_file_of_another_field_is_ignored_and_real_jpegs_raise_no_flag(samples):
    groups = group_fields((samples / "fields" / "full").iterdir())
    for name, flags in {"57_F11_1": ("er_ignored",), "10580_1756_B1_1": ()}.items():
        paths = groups[samples / "fields" / "full" / name]
        assert analyze_field({path.name: io.BytesIO(path.read_bytes()) for path in paths}).flags == flags
