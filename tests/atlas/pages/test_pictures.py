import io

import numpy as np
import pytest
from PIL import Image

from atlas.analysis import pictures
from atlas.analysis.scoring import apply_version
from atlas.models import Analysis, TissueImage
from atlas.pages.images import pictures_url
from atlas.review import decisions
from atlas.storage.blobs import store_bytes
from imaging.simulation.cores import simulate_core
from imaging.tissue.overlays import GRADE_COLOURS, LEGENDS
from tests.support.builders import make_antibody, make_core
from tests.support.image_files import pillow
from tests.support.visiting import text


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


def rings(visitor, core):
    """The number of pixels in each grade's colour."""
    layer = pixels(visitor.get(f"{pictures_url(TissueImage.objects.get(pk=core.pk))}cells.jpg"))
    return {name: np.sum(np.abs(layer - rgb).max(axis=2) < 45) for name, rgb in GRADE_COLOURS.items()}


def test_cells_are_graded_in_the_settled_compartment_and_by_the_cohorts_thresholds(curator):
    core = stored_core(simulate_core(condition="cancer", level=3, nuclear_share=1, seed=1, size=256))
    analyses = Analysis.objects.filter(core=core)
    analyses.update(compartment="nucleus", target="all")
    nuclear = rings(curator, core)
    analyses.update(compartment="cytoplasm")
    assert rings(curator, core)["strong"] < nuclear["strong"] / 5

    apply_version(core.antibody.cohort, author=None, seen=None, thresholds=(3, 3.5, 4))
    analyses.update(compartment="nucleus", target="all")
    raised = rings(curator, core)
    assert raised["strong"] < nuclear["strong"] / 20
    assert raised["negative"] > nuclear["negative"] + nuclear["strong"] / 2


def test_a_layer_has_the_cores_full_size_and_a_legend_of_its_colours(curator):
    core = stored_core(
        np.tile(simulate_core(condition="cancer", level=2, nuclear_share=0, seed=1, size=256), (1, 7, 1))
    )
    page = curator.open(f"/cores/{core.pk}/")
    for layer in ("cells", "tissue"):
        assert pixels(curator.get(f"{pictures_url(core)}{layer}.jpg")).shape == (256, 1792, 3)
        assert pixels(curator.get(f"{pictures_url(core)}{layer}-preview.jpg")).shape == (143, 1000, 3)
        dots = page.xpath(f"//*[@data-layer='{layer}']/span[svg]")
        shown = {
            text(dot).lower(): tuple(bytes.fromhex(dot.find("svg/circle").get("fill")[1:])) for dot in dots
        }
        assert shown == LEGENDS[layer]


def test_an_earlier_scorers_analysis_has_its_picture_and_no_layers(curator):
    core = stored_core(simulate_core(condition="cancer", level=3, nuclear_share=0, seed=1, size=256))
    Analysis.objects.filter(core=core).update(version=1)
    refused = curator.get(f"{pictures_url(core)}cells.jpg")
    assert (refused.status_code, "an earlier scorer" in refused.text) == (422, True)
    assert curator.get(f"{pictures_url(core)}original.jpg").status_code == 200
    page = curator.open(f"/cores/{core.pk}/")
    assert not page.xpath("//*[@name='layer']")
    assert "An earlier scorer analysed this core" in text(page)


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
