import json

import numpy as np
import pytest

from imaging.errors import ImageError
from imaging.tissue.region import read_region
from tests.imaging.tissue.cores import SIZE, analyzed, half_stained, scored
from tests.support.image_files import pillow


def box(left, top, right, bottom):
    return [[left, top], [right, top], [right, bottom], [left, bottom], [left, top]]


def annotation(*outlines, name="Tumor"):
    geometry = {"type": "Polygon", "coordinates": list(outlines)}
    return {"type": "Feature", "geometry": geometry, "properties": {"classification": {"name": name}}}


def geojson(*features):
    return json.dumps({"type": "FeatureCollection", "features": features}).encode()


def mask_file(left, right, side=SIZE):
    mask = np.zeros((side, side), np.uint8)
    mask[:, round(left * side) : round(right * side)] = 1
    return pillow(mask).getvalue()


def outline_file(left, right):
    return geojson(annotation(box(left * SIZE, 0, right * SIZE, SIZE)))


@pytest.mark.parametrize("region", [mask_file, outline_file, lambda *span: mask_file(*span, side=64)])
def test_a_region_restricts_the_score(region):
    assert scored(half_stained(), region=region(0, 0.47)).level == "not_detected"
    assert scored(half_stained(), region=region(0.53, 1)).stained_share > 0.9


def test_a_region_over_everything_changes_nothing():
    assert scored(half_stained(), region=mask_file(0, 1)).h_score == scored(half_stained()).h_score


def test_a_region_restricts_the_published_features():
    def protein(region):
        return analyzed(half_stained(), region=region, features=True).features[3].values[0, 1]

    assert protein(mask_file(0, 0.47)) < 0.02 < 0.1 < protein(mask_file(0.53, 1))


def test_holes_and_ignored_annotations_are_left_out():
    data = geojson(
        annotation(box(0, 0, 60, 100), box(10, 10, 30, 30)), annotation(box(0, 80, 100, 100), name="Ignore*")
    )
    mask = read_region(data, width=100, height=100)
    assert [mask[y, x] for x, y in ((50, 50), (20, 20), (50, 90), (80, 50))] == [True, False, False, False]
    assert mask.sum() == pytest.approx(60 * 80 - 20 * 20, rel=0.05)


def test_ignored_annotations_alone_keep_the_rest():
    mask = read_region(geojson(annotation(box(0, 0, 50, 100), name="Ignore*")), width=100, height=100)
    assert (mask[50, 20], mask[50, 80]) == (False, True)


def test_a_region_on_glass_is_unusable():
    result = analyzed(half_stained(), region=geojson(annotation(box(0, 0, 40, 40))))
    assert "within the region" in result.unusable_reason


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"not a region", "neither a mask image nor valid GeoJSON"),
        (b'{"type": "Point", "coordinates": [1, 2]}', "no polygon"),
        (geojson(annotation(box(9000, 9000, 9500, 9500))), "not the whole slide's"),
        (pillow(np.ones((50, 100), np.uint8)).getvalue(), "not the shape"),
        (mask_file(0, 0), "covers no part"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_region_fails_with_the_cause(data, cause):
    with pytest.raises(ImageError, match=cause):
        read_region(data, width=SIZE, height=SIZE)
