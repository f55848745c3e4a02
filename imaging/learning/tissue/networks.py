"""The networks, their training loop and their export. Channels come in sixteens, which ONNX Runtime likes."""

import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import timm
import torch
from torch import nn
from torch.nn import functional

from imaging.tissue.networks import encode

BACKBONE = "timm/mobilenetv4_conv_small.e2400_r224_in1k@331fb803779522b685cf942e15f914fb6741c1eb"

type Example = tuple[np.ndarray, np.ndarray]
"""An RGB uint8 tile on pure white glass, and its target."""


def _block(inputs: int, outputs: int, *, size: int = 3, stride: int = 1) -> nn.Sequential:
    padding = (size - 1) // 2
    convolution = nn.Conv2d(inputs, outputs, size, stride, padding, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU())


def _doubled(planes: torch.Tensor, mode: str = "nearest") -> torch.Tensor:
    return functional.interpolate(planes, scale_factor=2.0, mode=mode)


class NucleusNetwork(nn.Module):
    """A U-Net. At half the input's size, it gives the logits of a nucleus's centre and of its body."""

    def __init__(self) -> None:
        super().__init__()
        self.fine = nn.Sequential(_block(3, 16, size=4, stride=2), _block(16, 16))
        self.middle = nn.Sequential(_block(16, 32, stride=2), _block(32, 32))
        self.coarse = nn.Sequential(_block(32, 64, stride=2), _block(64, 64), _block(64, 32))
        self.middle_up = nn.Sequential(_block(32, 32), _block(32, 16, size=1))
        self.head = nn.Sequential(_block(16, 16), nn.Conv2d(16, 2, 1))

    def forward(self, pixels: torch.Tensor) -> torch.Tensor:
        fine = self.fine(pixels)
        middle = self.middle(fine)
        return self.head(fine + _doubled(self.middle_up(middle + _doubled(self.coarse(middle)))))


class TypeNetwork(nn.Module):
    """At a quarter of the input's size, it gives the logit of each tissue type, and then 32 features.

    It starts from the first stages of MobileNetV4 (Qin et al. 2024), because few images have tissue labels.
    """

    def __init__(self) -> None:
        super().__init__()
        pretrained: Any = timm.create_model(f"hf-hub:{BACKBONE}", pretrained=True)
        self.fine = nn.Sequential(pretrained.conv_stem, pretrained.bn1, pretrained.blocks[0])
        self.middle = pretrained.blocks[1]
        self.coarse = nn.Sequential(pretrained.blocks[2], _block(96, 64, size=1))
        self.middle_up = _block(64, 32)
        self.features = _block(32, 32, size=1)
        self.head = nn.Conv2d(32, 4, 1)

    def forward(self, pixels: torch.Tensor) -> torch.Tensor:
        fine = self.fine(1.6 - 2.2 * pixels)  # About the range of the photographs that it has seen.
        middle = self.middle(fine)
        context = _doubled(self.middle_up(middle + _doubled(self.coarse(middle))), mode="bilinear")
        features = self.features(0.5 * fine + context)
        return torch.cat([self.head(features), features], dim=1)


class ScaleNetwork(nn.Module):
    """For each window, it gives the binary logarithm of the pixel size in microns."""

    def __init__(self) -> None:
        super().__init__()
        self.features = nn.Sequential(
            *(_block(3, 16, size=4, stride=2), _block(16, 32, stride=2), _block(32, 32)),
            *(_block(32, 64, stride=2), _block(64, 64, stride=2), _block(64, 64, size=1)),
        )
        self.head = nn.Sequential(nn.Linear(64, 64), nn.ReLU(), nn.Linear(64, 1))

    def forward(self, pixels: torch.Tensor) -> torch.Tensor:
        return self.head(self.features(pixels).mean(dim=(2, 3)))


def as_batch(tiles: Sequence[np.ndarray]) -> torch.Tensor:
    pixels = np.stack([encode(tile, np.full(3, 255)) for tile in tiles])
    return torch.from_numpy(pixels).contiguous(memory_format=torch.channels_last)


def fit(
    network: nn.Module,
    draw: Callable[[], Example],
    loss: Callable[[torch.Tensor, torch.Tensor], torch.Tensor],
    *,
    steps: int,
    batch: int = 16,
    rate: float = 4e-3,
) -> None:
    network.to(memory_format=torch.channels_last).train()  # type: ignore[call-overload]
    optimiser = torch.optim.AdamW(network.parameters(), rate, weight_decay=0.05, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, rate, total_steps=steps, pct_start=0.05)
    losses, started = [], time.process_time()
    for step in range(1, steps + 1):
        tiles, targets = zip(*(draw() for _ in range(batch)), strict=True)
        with torch.autocast("cpu", torch.bfloat16):
            answer = network(as_batch(tiles))
        error = loss(answer.float(), torch.from_numpy(np.stack(targets)))
        optimiser.zero_grad()
        error.backward()
        optimiser.step()
        schedule.step()
        losses.append(error.item())
        if step % 200 == 0:
            print(
                f"Step {step} of {steps}: loss {np.mean(losses[-200:]):.4f}, {time.process_time() - started:.0f} s"
            )
    network.eval()


def export(network: nn.Module, path: Path) -> None:
    axes = {"pixels": {0: "batch", 2: "height", 3: "width"}}
    example = (torch.zeros(1, 3, 64, 64),)
    torch.onnx.export(network, example, path, input_names=["pixels"], dynamic_axes=axes, dynamo=False)
