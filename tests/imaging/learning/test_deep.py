"""With real weights. Hugging Face must be reachable, or its cache filled."""

import sys

import numpy as np
import pytest
from skimage import data

from imaging.fluorescence.field_image import FieldImage
from imaging.learning.deep.features import deep_family, deep_networks, embed, field_tiles
from imaging.learning.families import check_installed, measure_core_on_demand
from imaging.learning.model_file import ModelError
from imaging.simulation.cores import simulate_core

IMAGENET_CATS, IMAGENET_ESPRESSO = range(281, 286), 967


@pytest.fixture
def torch():
    return pytest.importorskip("torch", reason="the deep extra is not installed")


@pytest.mark.parametrize("network", ["resnet18", "resnet50", "densenet201"])
def test_the_1000_outputs_recognise_what_the_network_was_trained_on(torch, network):
    family = deep_family(network, patches=False, outputs=True)
    cat, coffee = (embed([picture], family).values[0] for picture in (data.chelsea(), data.coffee()))
    assert len(cat) == 1000
    assert cat.argmax() in IMAGENET_CATS
    assert coffee.argmax() == IMAGENET_ESPRESSO


def test_dinov2_gives_what_its_reference_implementation_does(torch):
    """The numbers are from Dinov2Model in transformers, on the same picture."""
    picture = np.ascontiguousarray(data.chelsea()[40:264, 110:334])
    values = embed([picture], "dinov2").values[0]
    assert len(values) == 768
    np.testing.assert_allclose(
        values[[0, 1, 2, 384, 385, 386]], [-0.3463, 0.4977, -6.6729, -0.8149, 2.0915, -4.6927], atol=2e-3
    )


def test_a_core_is_measured_whole_or_by_its_patches(torch):
    core = simulate_core(condition="normal", level=3, nuclear_share=0, seed=0, size=352)
    whole, patches = measure_core_on_demand(core, families=["colour", "resnet18", "patch_resnet18"])
    assert (whole.family, patches.family, patches.values.shape) == ("resnet18", "patch_resnet18", (1, 512))
    assert 0.5 < np.corrcoef(whole.values, patches.values)[0, 1] < 0.999


def test_weights_that_cannot_be_had_are_named(torch, monkeypatch, tmp_path):
    monkeypatch.setenv("MARKERLENS_WEIGHTS", str(tmp_path))
    with pytest.raises(ModelError, match=r"weights of resnet101 could not be loaded.*resnet101.safetensors"):
        deep_networks().load_weights("resnet101")


def test_without_the_extra_the_message_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    monkeypatch.delitem(sys.modules, "imaging.learning.deep.networks", raising=False)
    check_installed(["colour", "patch_colour"])
    with pytest.raises(ModelError, match=r"pip install 'markerlens\[deep\]'"):
        check_installed(["colour", "patch_resnet50_outputs"])


@pytest.mark.parametrize(("microns", "tiles"), [(30, 1), (60, 4), (400, 8)])
def test_tiles_have_one_size_whatever_the_field(microns, tiles):
    found = field_tiles(FieldImage({"protein": np.full((2 * microns, 2 * microns), 9, np.uint8)}, 0.5))
    assert [tile.shape for tile in found] == [(192, 192, 3)] * tiles


def test_a_tile_shows_dim_protein_in_yellow_and_nuclei_in_blue():
    protein, nucleus = np.zeros((2, 1920, 1920), np.uint8)
    protein[400:440, 400:440], nucleus[500:540, 500:540] = 20, 200
    planes = {"protein": protein, "nucleus": nucleus, "microtubules": np.full_like(protein, 255)}
    *empty, tile = field_tiles(FieldImage(planes, 0.25))
    assert tile[420 - 384, 420 - 384].tolist() == pytest.approx([255, 255, 0], abs=1)
    assert tile[520 - 384, 520 - 384].tolist() == [0, 0, 100]
    assert not np.any(empty)
