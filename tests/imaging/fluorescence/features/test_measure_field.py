import re
from fnmatch import fnmatch

import numpy as np
import pytest

from imaging.fluorescence.features import measure, measure_field
from imaging.fluorescence.features.measure import references_needed
from imaging.fluorescence.field_image import REFERENCES, FieldImage
from imaging.simulation.fields import simulate_field
from tests.support.installation import CHECKOUT

PIXEL_SIZE = 0.36
MANUAL = CHECKOUT / "docs" / "field-features.md"


@pytest.fixture(scope="module")
def field():
    return simulate_field(
        patterns=["mitochondria", "nucleus"], seed=3, size=240, pixel_size=PIXEL_SIZE, cells=4
    )


def measured(field, planes=None, cells=None, nuclei=None):
    return measure_field(
        FieldImage(planes or field.planes, PIXEL_SIZE),
        field.cell_labels if cells is None else cells,
        field.nucleus_labels if nuclei is None else nuclei,
    )


def column(features, name):
    return features.values[:, features.names.index(name)]


def test_cells_and_the_field_have_the_same_distinct_names(field):
    cells, whole = measured(field)
    assert cells.names == whole.names
    assert len(set(cells.names)) == len(cells.names)
    assert (len(cells.values), len(whole.values)) == (4, 1)
    assert np.isfinite(whole.values).all()


def test_the_field_is_measured_unsegmented(field):
    expected = np.corrcoef(field.planes["protein"].ravel(), field.planes["er"].ravel())[0, 1]
    assert column(measured(field)[1], "correlation_er") == pytest.approx(expected)


def test_the_manual_names_every_feature_and_no_other(field):
    names = measured(field)[0].names
    rows = [line.split("|")[1] for line in MANUAL.read_text().splitlines() if line.startswith("| `")]
    forms = [re.sub("[A-Z]+", "*", form) for row in rows for form in re.findall("`(.+?)`", row)]
    assert [name for name in names if not any(fnmatch(name, form) for form in forms)] == []
    assert [form for form in forms if not any(fnmatch(name, form) for name in names)] == []


@pytest.mark.parametrize("role", ["microtubules", "er"])
def test_a_missing_reference_blanks_its_features_and_changes_no_other(field, role):
    planes = {name: plane for name, plane in field.planes.items() if name != role}
    for full, partial in zip(measured(field), measured(field, planes), strict=True):
        needs_it = np.array([role in name.split("_") for name in full.names])
        assert np.isnan(partial.values[:, needs_it]).all()
        np.testing.assert_allclose(
            partial.values[:, ~needs_it], full.values[:, ~needs_it], rtol=1e-4, atol=1e-5
        )


def test_a_cell_without_a_nucleus_lacks_only_what_needs_one(field):
    cells, _ = measured(field, nuclei=field.nucleus_labels * (field.nucleus_labels != 2))
    needs_one = np.array(["nucleus" in references_needed(name) for name in cells.names])
    assert np.isnan(cells.values[1, needs_one]).all()
    assert np.isfinite(column(cells, "texture_contrast_1x")).all()
    assert np.isfinite(column(cells, "nuclear_to_cytoplasm")).tolist() == [True, False, True, True]


def test_rows_follow_labels_even_with_gaps(field):
    relabel = np.array([0, 6, 1, 4, 2], np.uint16)
    cells, _ = measured(field, cells=relabel[field.cell_labels], nuclei=relabel[field.nucleus_labels])
    assert np.isnan(cells.values[[2, 4]]).all()
    for name in ("area", "correlation_er", "nuclear_fine_contrast"):
        assert column(cells, name)[relabel[1:] - 1] == pytest.approx(
            column(measured(field)[0], name), rel=1e-3
        )


def test_resolution_does_not_change_the_features(field):
    def enlarged(plane):
        return plane.repeat(4, axis=0).repeat(4, axis=1)

    image = FieldImage({role: enlarged(plane) for role, plane in field.planes.items()}, PIXEL_SIZE / 4)
    cells, _ = measure_field(image, enlarged(field.cell_labels), enlarged(field.nucleus_labels))
    np.testing.assert_allclose(cells.values, measured(field)[0].values, rtol=1e-5)


def test_tiles_give_each_cell_what_one_piece_does(field, monkeypatch):
    expected, _ = measured(field)
    monkeypatch.setattr(measure, "TILE", 50.0)
    monkeypatch.setattr(measure, "TILE_MARGIN", 20.16)
    tiled, _ = measured(field)
    for name in ("area", "intensity_total", "correlation_nucleus", "texture_entropy_1x", "object_count"):
        assert column(tiled, name) == pytest.approx(column(expected, name), rel=1e-3)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("grey", [0, 255])
@pytest.mark.parametrize("shape", [(1, 1), (3, 40), (64, 64)])
@pytest.mark.parametrize("labelled", [0, 1])
def test_flat_and_tiny_images_give_no_infinity_or_warning(grey, shape, labelled):
    image = FieldImage(
        {role: np.full(shape, grey, np.uint8) for role in ("protein", *REFERENCES)}, PIXEL_SIZE
    )
    labels = np.full(shape, labelled, np.uint16)
    cells, whole = measure_field(image, labels, labels)
    assert len(cells.values) == labelled
    assert not np.isinf(np.vstack([cells.values, whole.values])).any()
    assert column(whole, "intensity_mean") == grey
