"""Deep feature families of cores and fields. A family is named [patch_]NETWORK[_outputs]."""

import math
from collections.abc import Iterable
from importlib.util import find_spec

import numpy as np

from imaging.feature_set import FeatureSet
from imaging.fluorescence.field_image import FieldImage
from imaging.learning.choices import DEEP_NETWORKS, NETWORK_INPUT_SIDE
from imaging.learning.model_file import ModelError
from imaging.planes import blur, resize

DEEP_VERSION = 2
TILE_MICRONS, TILE_SIDE, MAX_TILES = 48, 192, 8
# A tile's contrast is stretched from at least this grey level, so that noise stays dark.
MIN_STRETCHED_LEVEL = 8


def deep_family(network: str, *, patches: bool, outputs: bool) -> str:
    return "patch_" * patches + network + "_outputs" * (outputs and network != "dinov2")


def network_of(family: str) -> str | None:
    network = family.removeprefix("patch_").removesuffix("_outputs")
    return network if network in DEEP_NETWORKS else None


def check_deep_extra() -> None:
    """Raises ModelError unless the deep extra is installed. It is not imported, as that takes seconds."""
    for package in ("torch", "timm"):
        if not find_spec(package):
            raise ModelError(
                f"Deep features need {package}, which the deep extra brings: pip install 'markerlens[deep]'"
            )


def embed(pictures: list[np.ndarray], family: str) -> FeatureSet:
    """One row: the network's mean over RGB pictures (height x width x 3, uint8), resized to its input."""
    check_deep_extra()
    from imaging.learning.deep.networks import run_network

    shape = (NETWORK_INPUT_SIDE, NETWORK_INPUT_SIDE)
    batch = np.array([resize(np.ascontiguousarray(picture), shape) for picture in pictures])
    network = network_of(family)
    assert network is not None
    rows = run_network(network, batch, outputs=family.endswith("_outputs"))
    names = tuple(f"{family}_{column}" for column in range(rows.shape[1]))
    return FeatureSet(family, DEEP_VERSION, names, rows.mean(axis=0, keepdims=True))


def measure_deep(image: FieldImage, families: Iterable[str]) -> tuple[FeatureSet, ...]:
    """A field's features for each deep family among `families`, averaged over its tiles."""
    return tuple(embed(field_tiles(image), family) for family in families if network_of(family))


def field_tiles(image: FieldImage) -> list[np.ndarray]:
    """Up to eight RGB tiles (192 x 192 x 3, uint8, 48 µm wide): those with the most protein.

    The protein is yellow and the nuclei dim blue. Other references would obscure the protein's pattern.
    """
    planes = image.resampled(TILE_MICRONS / TILE_SIDE).planes
    protein = planes["protein"]
    both = np.dstack([protein, planes.get("nucleus", np.zeros_like(protein))])
    both = np.pad(both, [*((0, max(TILE_SIDE - side, 0)) for side in protein.shape), (0, 0)])
    tops, lefts = (
        np.linspace(0, side - TILE_SIDE, math.ceil(side / TILE_SIDE)).astype(int) for side in both.shape[:2]
    )
    tiles = [both[top : top + TILE_SIDE, left : left + TILE_SIDE] for top in tops for left in lefts]
    return [_coloured(tile) for tile in sorted(tiles, key=lambda tile: tile[..., 0].sum())[-MAX_TILES:]]


def _coloured(tile: np.ndarray) -> np.ndarray:
    """Stretches the protein's contrast, since the networks were trained on well-lit photographs."""
    protein = blur(tile[..., 0], 0.7)
    top = max(np.percentile(protein, 99.8), MIN_STRETCHED_LEVEL)
    lit = (255 * np.clip(protein / top, 0, 1) ** 0.7).astype(np.uint8)
    return np.dstack([lit, lit, tile[..., 1] // 2])
