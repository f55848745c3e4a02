"""The networks, their training loop and their export. Channels come in sixteens, which ONNX Runtime likes."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from torch import nn
from torch.nn import functional

type Example = tuple[np.ndarray, np.ndarray]
"""A network's float32 input planes, and its target."""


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
    """At a quarter of its input's size, it gives the logit of each tissue type, and then 32 features.

    It sees about 100 microns around each place: wider networks learn the edges of the small training tiles.
    """

    def __init__(self) -> None:
        super().__init__()
        self.fine = nn.Sequential(
            _block(4, 32, size=4, stride=2), _block(32, 32), _block(32, 48, size=4, stride=2), _block(48, 48)
        )
        self.coarse = nn.Sequential(nn.AvgPool2d(2), _block(48, 80), _block(80, 64), _block(64, 48, size=1))
        self.features = _block(48, 32, size=1)
        self.head = nn.Conv2d(32, 4, 1)

    def forward(self, pixels: torch.Tensor) -> torch.Tensor:
        fine = self.fine(2 * pixels - 0.5)
        features = self.features(fine + _doubled(self.coarse(fine), mode="bilinear"))
        return torch.cat([self.head(features), features], dim=1)


def fit(
    network: nn.Module,
    draw: Callable[[], Example],
    loss: Callable[[torch.Tensor, torch.Tensor], torch.Tensor],
    *,
    steps: int,
    batch: int = 16,
    rate: float = 4e-3,
) -> None:
    network.to(memory_format=torch.channels_last).train()
    optimiser = torch.optim.AdamW(network.parameters(), rate, weight_decay=0.05, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, rate, total_steps=steps, pct_start=0.05)
    losses = []
    for step in range(1, steps + 1):
        tiles, targets = zip(*(draw() for _ in range(batch)), strict=True)
        with torch.autocast("cpu", torch.bfloat16):
            answer = network(torch.from_numpy(np.stack(tiles)).contiguous(memory_format=torch.channels_last))
        error = loss(answer.float(), torch.from_numpy(np.stack(targets)))
        optimiser.zero_grad()
        error.backward()
        optimiser.step()
        schedule.step()
        losses.append(error.item())
        if step % 200 == 0:
            print(f"Step {step} of {steps}: loss {np.mean(losses[-200:]):.4f}")
    network.eval()


def export(network: nn.Module, path: Path, *, channels: int) -> None:
    axes = {"pixels": {0: "batch", 2: "height", 3: "width"}}
    example = (torch.zeros(1, channels, 64, 64),)
    torch.onnx.export(network, example, path, input_names=["pixels"], dynamic_axes=axes, dynamo=False)
