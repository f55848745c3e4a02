"""Draws each network's examples, and trains it."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch
from torch.nn import functional

from imaging.learning.tissue import sources
from imaging.learning.tissue.networks import Example, NucleusNetwork, TypeNetwork, fit
from imaging.learning.tissue.restaining import Random, coarsen, noise, restain
from imaging.learning.tissue.sources import Source
from imaging.tissue.networks import NUCLEUS_PIXEL, describe_tissue, encode, find_nuclei

NUCLEUS_TILE, TYPE_TILE = 80, 192
WHITE = np.full(3, 255)
TYPE_SHARES = {
    "ebhi-seg": 1.1,
    "wsss4luad": 1.6,
    "nct-crc": 1.7,
    "kather2016-grey": 0.3,
    "sheets": 1.2,
    "simulated": 0.35,
}
CORE_SHARES = {
    **dict.fromkeys(("55449_A_1_4", "7921_A_1_4"), 0.13),
    **dict.fromkeys(("0_ccb66c10", "55449_A_1_2", "2_aeb277c9", "1_154ae963", "7921_A_1_5"), 0.55),
}
"""Lung counts less, since alveolar walls are mixed. Cores that show several types side by side count more."""
type Mix = Sequence[tuple[float, Sequence[Source]]]
"""Groups of images, each with its share of the examples."""


def train_nuclei(samples: Path, random: Random, *, steps: int) -> NucleusNetwork:
    """Learns from outlined nuclei, and then also from its own answers on DAB cores and other tissue."""
    outlined = sources.outlined_nuclei(samples)
    tnbc, dsb, fluorescence = outlined.values()
    packed = [(2, tnbc * 2), (1, dsb), (0.5, fluorescence[::4])]
    mix = [(4, tnbc), (2, dsb), (0.4, fluorescence)]
    mix += [(share, [sources.crowded(source, random) for source in group]) for share, group in packed]
    network = NucleusNetwork()
    fit(network, lambda: _nucleus_example(mix, random), _nucleus_loss, steps=steps // 2)
    tiles = sources.typed_tiles(samples)
    unlabelled = [(3.5, sources.dab_cores(samples)), (1, tiles["nct-crc"] + tiles["wsss4luad"])]
    mix = [
        *mix,
        *((share, [with_found_nuclei(source, network) for source in group]) for share, group in unlabelled),
    ]
    fit(network, lambda: _nucleus_example(mix, random), _nucleus_loss, steps=steps // 2, rate=3e-3)
    return network


def _nucleus_example(mix: Mix, random: Random) -> Example:
    source = _pick(mix, random)
    cut = _Cut(source, NUCLEUS_PIXEL * 2 ** random.uniform(-0.7, 0.55), NUCLEUS_TILE, random)
    nuclei = cut.labels(source.nuclei)
    rgb = restain(cut.plane(source.rgb), source.staining, nuclei, _patches(nuclei.shape, random), random)
    if random.random() < 0.15:
        rgb = coarsen(rgb, random.uniform(1.2, 2.2))
    targets = (cut.plane(source.centres), (nuclei > 0).astype(np.float32))
    return encode(rgb, WHITE), np.stack(
        [cv2.resize(plane, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA) for plane in targets]
    )


def _nucleus_loss(logits: torch.Tensor, targets: torch.Tensor) -> torch.Tensor:
    errors = functional.binary_cross_entropy_with_logits(logits, targets, reduction="none")
    return (errors[:, 0] * (3 + 6 * targets[:, 0])).mean() + errors[:, 1].mean()


@torch.inference_mode()
def with_found_nuclei(source: Source, network: NucleusNetwork) -> Source:
    """With the network's nuclei, averaged over the image and its half turn, at two sizes."""
    shape, answers = source.rgb.shape[1::-1], []
    for pixel_size, flips in ((NUCLEUS_PIXEL * 0.8, ()), (NUCLEUS_PIXEL, (2, 3))):
        size = [max(8, 8 * round(side * source.pixel_size / pixel_size / 8)) for side in shape]
        pixels = torch.from_numpy(encode(cv2.resize(source.rgb, size), source.staining.white))[None]
        with torch.autocast("cpu", torch.bfloat16):
            answer = network(pixels.flip(flips).contiguous(memory_format=torch.channels_last))
        planes = answer.float().flip(flips).sigmoid()[0].permute(1, 2, 0).contiguous().numpy()
        answers.append(cv2.resize(planes, shape, interpolation=cv2.INTER_CUBIC))
    centres, bodies = cv2.split(np.clip(np.mean(answers, axis=0), 0, 1))
    peaks = (centres > 0.25) & (centres == cv2.dilate(centres, np.ones((5, 5))))
    distance, nearest = cv2.distanceTransformWithLabels((~peaks).view(np.uint8), cv2.DIST_L2, 3)
    nuclei = np.where((bodies > 0.45) & (distance < 9 / source.pixel_size), nearest % 65535 + 1, 0)
    # Sharpened, so that learning from these answers does not make the next ones vaguer.
    return replace(source, nuclei=nuclei.astype(np.uint16), centres=np.clip(1.35 * centres - 0.04, 0, 1))


def typed_sources(samples: Path, nuclei: NucleusNetwork, random: Random) -> dict[str, list[Source]]:
    """By set, the images with known tissue types, and the nuclei that DAB is painted around."""
    groups = sources.typed_tiles(samples) | {
        "cores": sources.dab_cores(samples),
        "simulated": sources.simulated_cores(),
    }
    found = {name: [with_found_nuclei(source, nuclei) for source in group] for name, group in groups.items()}
    return found | {"sheets": sources.sheets_of_cells(sources.outlined_nuclei(samples)["tnbc"], random)}


def type_examples(groups: dict[str, list[Source]], random: Random, *, count: int) -> list[Example]:
    """Restained tiles as the shipped nucleus network sees them, in bytes, each with its labels."""
    mix = [(share, groups[name]) for name, share in TYPE_SHARES.items()]
    mix += [(CORE_SHARES.get(core.name, 0.3), [core]) for core in groups["cores"]]
    examples = []
    for _ in range(count):
        rgb, types = _typed_tile(_pick(mix, random), random)
        if random.random() < 0.12:
            rgb = coarsen(rgb, random.uniform(1.5, 4))
        planes = describe_tissue(find_nuclei(rgb, WHITE))
        examples.append(((255 * planes).astype(np.uint8), types[4::8, 4::8].copy()))
    return examples


def _typed_tile(source: Source, random: Random) -> Example:
    pixel_size = NUCLEUS_PIXEL * 2 ** random.uniform(-0.5, 0.3)
    for _ in range(10):
        cut = _Cut(source, pixel_size, TYPE_TILE, random)
        if np.count_nonzero(types := cut.labels(source.types)) > types.size / 4:
            break
    epithelium = cv2.blur((types == sources.EPITHELIUM).astype(np.float32), (3, 3))
    region = [epithelium, 1 - epithelium, _patches(types.shape, random)][random.choice(3, p=[0.4, 0.1, 0.5])]
    rgb = restain(
        cut.plane(source.rgb), source.staining, cut.labels(source.nuclei), region, random, painted_share=0.55
    )
    return rgb, types


def train_types(examples: list[Example], random: Random, *, steps: int) -> TypeNetwork:
    def turned() -> Example:
        planes, types = examples[random.integers(len(examples))]
        turns, mirror = random.integers(4), random.choice([-1, 1])
        return np.rot90(planes, turns, (1, 2))[..., ::mirror], np.rot90(types, turns)[..., ::mirror]

    def draw() -> Example:
        """Two tiles often meet, so that the network judges each place by its own look."""
        planes, types = turned()
        if random.random() < 0.5:
            other_planes, other_types = turned()
            taken = noise(types.shape, 6, random) > 0.2
            planes = np.where(taken.repeat(4, 0).repeat(4, 1), other_planes, planes)
            types = np.where(taken, other_types, types)
        gains = np.array([1, 1, 1, random.uniform(0.6, 1.4)], np.float32)[:, None, None] / 255
        return planes * gains, np.unpackbits(types[None], axis=0, count=4, bitorder="little").astype(bool)

    network = TypeNetwork()
    fit(network, draw, _type_loss, steps=steps)
    return network


def _type_loss(answer: torch.Tensor, allowed: torch.Tensor) -> torch.Tensor:
    """The likelihood of any of the types that the label allows."""
    likelihood = (answer[:, :4].softmax(1) * allowed).sum(1)
    # Over half of the labels are epithelium, so the rest weigh more.
    known = allowed.any(1) * (1.5 - 0.5 * allowed[:, 0])
    return -(torch.log(likelihood + 0.02) * known).sum() / known.sum().clamp(min=1)


class _Cut:
    """A square cut from an image at a random place, turned, mirrored and a little stretched."""

    def __init__(self, source: Source, pixel_size: float, side: int, random: Random) -> None:
        step, angle, stretch = (
            pixel_size / source.pixel_size,
            random.uniform(0, 2 * np.pi),
            random.uniform(0.85, 1.18),
        )
        turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
        linear = step * turn * [stretch * random.choice([-1, 1]), 1 / stretch]
        size = np.array(source.rgb.shape[1::-1])
        margin = np.minimum(size / 2, side * step / 2.5)
        if source.staining.kind == "dab":  # Most of a core's corners are glass.
            margin = np.maximum(margin, 0.1 * size)
        middle = random.uniform(margin, size - margin + 1e-6)
        self.matrix, self.size = (
            np.column_stack([linear, middle - linear @ [side / 2, side / 2]]),
            (side, side),
        )

    def plane(self, plane: Any, interpolation: int = cv2.INTER_LINEAR) -> np.ndarray:
        flags = interpolation | cv2.WARP_INVERSE_MAP
        return cv2.warpAffine(plane, self.matrix, self.size, flags=flags, borderMode=cv2.BORDER_REFLECT)

    def labels(self, labels: Any) -> np.ndarray:
        return self.plane(labels, cv2.INTER_NEAREST)


def _pick(mix: Mix, random: Random) -> Source:
    shares = np.array([share for share, _ in mix])
    group = mix[int(random.choice(len(mix), p=shares / shares.sum()))][1]
    return group[int(random.integers(len(group)))]


def _patches(shape: tuple[int, ...], random: Random) -> np.ndarray:
    """Mostly the whole tile, and else part of it."""
    return np.clip(3 * noise(shape, 24, random) + random.uniform(0, 9), 0, 1)
