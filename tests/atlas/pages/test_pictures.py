import io

import numpy as np
import pytest
from PIL import Image

from atlas.analysis import pictures
from atlas.pages.images import pictures_url
from atlas.review import decisions
from atlas.storage.blobs import store_bytes
from imaging.simulation.cores import simulate_core
from tests.support.builders import make_antibody, make_core
from tests.support.image_files import pillow


def stored_core(rgb, **options):
    blob = store_bytes(pillow(rgb, "JPEG", **options).getvalue(), extension="jpg")
    return make_core(make_antibody("ALPHA"), "cancer", "P1", blob=blob, pixel_size=0.8)


def pixels(response):
    return np.asarray(Image.open(io.BytesIO(response.content))).astype(int)


def test_the_original_is_at_full_size_and_as_it_was_scored(curator):
    rgb = np.full((600, 1500, 3), (200, 120, 40), np.uint8)
    turned = Image.Exif()
    turned[0x0112] = 6
    address = pictures_url(stored_core(rgb, exif=turned))
    assert curator.get(f"{address}layout.json").json() == {"size": [1500, 600], "preview": [1000, 400]}
    original = curator.get(f"{address}original.jpg")
    assert np.abs(pixels(original) - rgb).max() <= 3
    assert not Image.open(io.BytesIO(original.content)).getexif()
    assert pixels(curator.get(f"{address}thumbnail.jpg")).shape == (96, 240, 3)


def test_overlays_are_drawn_once_and_again_for_a_new_region(curator, monkeypatch):
    core = stored_core(simulate_core(condition="cancer", level=3, nuclear_share=0, seed=1, size=256))
    analysed, analyze = [], pictures.analyze_core
    monkeypatch.setattr(
        pictures, "analyze_core", lambda *args, **given: analysed.append(1) or analyze(*args, **given)
    )
    before = pictures_url(core)
    layers = {name: curator.get(f"{before}{name}.jpg") for name in pictures.OVERLAYS}
    assert (len(analysed), len({layer.content for layer in layers.values()})) == (1, 5)
    assert "immutable" in layers["dab"]["Cache-Control"]

    left = b'{"type": "Polygon", "coordinates": [[[0, 0], [128, 0], [128, 256], [0, 256], [0, 0]]]}'
    decisions.draw_region(core, left, author=curator.user, seen=None)
    assert pictures_url(core) != before
    whole, part = pixels(layers["tissue"]), pixels(curator.get(f"{pictures_url(core)}tissue.jpg"))
    assert part[:, 150:].mean() > whole[:, 150:].mean() + 20
    assert "no-store" in curator.get(f"{before}tissue.jpg")["Cache-Control"]


@pytest.mark.parametrize(("name", "status"), [("original.jpg", 200), ("dab.jpg", 422), ("protein.jpg", 404)])
def test_a_grey_core_is_shown_but_has_no_layers(curator, name, status):
    response = curator.get(pictures_url(stored_core(np.eye(80, dtype=np.uint8) * 200)) + name)
    assert response.status_code == status
    assert (b"greyscale" in response.content) == (status == 422)


def test_a_damaged_file_gets_a_reason(curator):
    core = make_core(
        make_antibody("ALPHA"), "cancer", "P1", blob=store_bytes(b"\xff\xd8\xff junk", extension="jpg")
    )
    for name in ("thumbnail.jpg", "layout.json"):
        assert curator.get(pictures_url(core) + name).status_code == 422
