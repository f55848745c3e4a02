"""Deep feature families of cores and fields. A family is named [patch_]NETWORK[_outputs]."""

import math
from collections.abc import Iterable
from importlib import import_module
from types import ModuleType

import numpy as np

from imaging.feature_set import FeatureSet
from imaging.fluorescence.field_image import FieldImage
from imaging.learning.choices import DEEP_NETWORKS
from imaging.learning.model_file import ModelError
from imaging.planes import resize

DEEP_VERSION = 1
SIDE = 224
FIELD_PIXEL_SIZE = 0.5
MOST_TILES = 25


def deep_family(network: str, *, patches: bool, outputs: bool) -> str:
    return "patch_" * patches + network + "_outputs" * (outputs and network != "dinov2")


def network_of(family: str) -> str | None:
    network = family.removeprefix("patch_").removesuffix("_outputs")
    return network if network in DEEP_NETWORKS else None


def deep_networks() -> ModuleType:
    try:
        return import_module("imaging.learning.deep.networks")
    except ModuleNotFoundError as error:
        raise ModelError(
            f"Deep features need {error.name}, which the deep extra brings: pip install 'markerlens[deep]'"
        ) from error


def embed(pictures: list[np.ndarray], family: str) -> FeatureSet:
    """The mean over RGB pictures, each resized to the networks' input."""
    batch = np.array([resize(np.ascontiguousarray(picture), (SIDE, SIDE)) for picture in pictures])
    rows = deep_networks().run_network(network_of(family), batch, outputs=family.endswith("_outputs"))
    names = tuple(f"{family}_{column}" for column in range(rows.shape[1]))
    return FeatureSet(family, DEEP_VERSION, names, rows.mean(axis=0, keepdims=True))


def measure_deep(image: FieldImage, families: Iterable[str]) -> tuple[FeatureSet, ...]:
    """Those of the families that are deep ones."""
    return tuple(embed(field_tiles(image), family) for family in families if network_of(family))


def field_tiles(image: FieldImage) -> list[np.ndarray]:
    """Grey tiles of the protein, at one scale. Of many, the brightest. References would drown its pattern."""
    protein = image.resampled(FIELD_PIXEL_SIZE).planes["protein"]
    rgb = np.dstack([np.pad(protein, [(0, max(SIDE - side, 0)) for side in protein.shape])] * 3)
    tops, lefts = (np.linspace(0, side - SIDE, math.ceil(side / SIDE)).astype(int) for side in rgb.shape[:2])
    tiles = [rgb[top : top + SIDE, left : left + SIDE] for top in tops for left in lefts]
    return sorted(tiles, key=np.sum)[-MOST_TILES:]
