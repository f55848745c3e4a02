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
from imaging.planes import blur, resize

DEEP_VERSION = 2
SIDE = 224
TILE_MICRONS, TILE_SIDE, MOST_TILES = 48, 192, 8
DIMMEST_STRETCHED = 8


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
    """The tiles with most protein, a cell or two wide. The protein is yellow and the nuclei dim blue.

    The other references would drown its pattern.
    """
    planes = image.resampled(TILE_MICRONS / TILE_SIDE).planes
    protein = planes["protein"]
    both = np.dstack([protein, planes.get("nucleus", np.zeros_like(protein))])
    both = np.pad(both, [*((0, max(TILE_SIDE - side, 0)) for side in protein.shape), (0, 0)])
    tops, lefts = (
        np.linspace(0, side - TILE_SIDE, math.ceil(side / TILE_SIDE)).astype(int) for side in both.shape[:2]
    )
    tiles = [both[top : top + TILE_SIDE, left : left + TILE_SIDE] for top in tops for left in lefts]
    return [_coloured(tile) for tile in sorted(tiles, key=lambda tile: tile[..., 0].sum())[-MOST_TILES:]]


def _coloured(tile: np.ndarray) -> np.ndarray:
    """Stretches the protein on its own, since the networks learnt from well-lit photographs."""
    protein = blur(tile[..., 0], 0.7)
    top = max(np.percentile(protein, 99.8), DIMMEST_STRETCHED)
    lit = (255 * np.clip(protein / top, 0, 1) ** 0.7).astype(np.uint8)
    return np.dstack([lit, lit, tile[..., 1] // 2])
