"""With real weights. Hugging Face must be reachable, or its cache filled."""

import sys

import numpy as np
import pytest
from skimage import data

from imaging.fluorescence.field_image import FieldImage
from imaging.learning.deep.features import deep_family, embed, field_tiles
from imaging.learning.families import check_installed, measure_core_on_demand
from imaging.learning.model_file import ModelError
from imaging.simulation.cores import simulate_core

IMAGENET_CATS, IMAGENET_ESPRESSO = range(281, 286), 967


@pytest.fixture
def torch():
    pytest.importorskip("timm", reason="the deep extra is not installed")
    return pytest.importorskip("torch")


@pytest.fixture
def weights_folder(torch, monkeypatch, tmp_path):
    from imaging.learning.deep.networks import load_network

    monkeypatch.setenv("MARKERLENS_WEIGHTS", str(tmp_path))
    load_network.cache_clear()
    yield tmp_path
    load_network.cache_clear()


def cat_picture():
    return np.ascontiguousarray(data.chelsea()[40:264, 110:334])


@pytest.mark.parametrize("network", ["resnet18", "resnet50"])
def test_the_1000_outputs_recognise_what_the_network_was_trained_on(torch, network):
    family = deep_family(network, patches=False, outputs=True)
    cat, coffee = (embed([picture], family).values[0] for picture in (data.chelsea(), data.coffee()))
    assert len(cat) == 1000
    assert cat.argmax() in IMAGENET_CATS
    assert coffee.argmax() == IMAGENET_ESPRESSO


@pytest.mark.parametrize(
    ("network", "columns", "stored"),
    [
        ("resnet18", [101, 112, 443, 506], [2.43432, 3.23297, 2.13268, 2.34760]),
        ("resnet50", [323, 339, 376, 1393], [1.38210, 1.97933, 1.43668, 2.01300]),
    ],
)
def test_features_equal_those_that_release_0_1_stored(torch, network, columns, stored):
    found = embed([cat_picture()], network)
    assert found.version == 2
    np.testing.assert_allclose(found.values[0, columns], stored, atol=2e-4)


def test_dinov2_gives_what_its_reference_implementation_does(torch):
    """The numbers are from Dinov2Model in transformers, on the same picture."""
    values = embed([cat_picture()], "dinov2").values[0]
    assert len(values) == 768
    np.testing.assert_allclose(
        values[[0, 1, 2, 384, 385, 386]], [-0.3463, 0.4977, -6.6729, -0.8149, 2.0915, -4.6927], atol=2e-3
    )


def test_a_core_is_measured_whole_or_by_its_patches(torch):
    core = simulate_core(condition="normal", level=3, nuclear_share=0, seed=0, size=352)
    whole, patches = measure_core_on_demand(core, families=["colour", "resnet18", "patch_resnet18"])
    assert (whole.family, patches.family, patches.values.shape) == ("resnet18", "patch_resnet18", (1, 512))
    assert 0.5 < np.corrcoef(whole.values, patches.values)[0, 1] < 0.999


@pytest.mark.parametrize(("network", "width"), [("resnet101", 2048), ("densenet201", 1920)])
def test_weights_are_read_from_a_local_folder(torch, weights_folder, network, width):
    """The weights are random but for the last layer, which copies the first 1000 features."""
    from safetensors.torch import save_file
    from timm import create_model

    torch.manual_seed(0)
    saved = create_model(network)
    torch.nn.init.eye_(saved.get_classifier().weight)
    torch.nn.init.constant_(saved.get_classifier().bias, 2)
    save_file(saved.state_dict(), weights_folder / f"{network}.safetensors")
    features, outputs = (
        embed([cat_picture()], family).values[0] for family in (network, f"{network}_outputs")
    )
    assert len(features) == width
    assert features.std() > 1e-3
    np.testing.assert_allclose(outputs, features[:1000] + 2, rtol=1e-5)


def test_another_networks_weights_are_refused(weights_folder):
    from safetensors.torch import save_file
    from timm import create_model

    save_file(create_model("resnet18").state_dict(), weights_folder / "resnet50.safetensors")
    with pytest.raises(ModelError, match="weights of resnet50 could not be loaded"):
        embed([cat_picture()], "resnet50")


def test_missing_weights_are_named(weights_folder):
    with pytest.raises(ModelError, match=r"weights of resnet101 could not be loaded.*resnet101.safetensors"):
        embed([cat_picture()], "resnet101")


def test_without_the_extra_the_message_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "timm", None)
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
