"""The networks' forward passes, as functions of their published weights.

Each takes normalised images (n x 3 x 224 x 224) and returns the pooled features and the 1000 outputs.
"""

import math
from collections.abc import Iterator, Mapping
from itertools import count, takewhile

import torch
from torch import Tensor
from torch.nn import functional

Weights = Mapping[str, Tensor]
_HEAD_WIDTH = 64


def resnet(weights: Weights, images: Tensor) -> tuple[Tensor, Tensor]:
    """Any depth. The first 3 x 3 convolution of a stage halves the image."""
    x = _normalised(weights, "bn1", _convolved(weights, "conv1", images, stride=2)).relu()
    x = functional.max_pool2d(x, 3, 2, 1)
    for stage in range(1, 5):
        for index, block in enumerate(_numbered(weights, f"layer{stage}.{{}}", "conv1", start=0)):
            stride, depth = (2 if stage > 1 and not index else 1), 2 + (f"{block}.conv3.weight" in weights)
            y = x
            for layer in range(1, depth + 1):
                y = _convolved(weights, f"{block}.conv{layer}", y, stride if layer == depth - 1 else 1)
                y = _normalised(weights, f"{block}.bn{layer}", y)
                y = y.relu() if layer < depth else y
            if f"{block}.downsample.0.weight" in weights:
                x = _convolved(weights, f"{block}.downsample.0", x, stride)
                x = _normalised(weights, f"{block}.downsample.1", x)
            x = (x + y).relu()
    pooled = x.mean(dim=(2, 3))
    return pooled, _dense(weights, "fc", pooled)


def densenet(weights: Weights, images: Tensor) -> tuple[Tensor, Tensor]:
    def unit(name: str, number: int | str, x: Tensor) -> Tensor:
        return _convolved(
            weights, f"{name}.conv{number}", _normalised(weights, f"{name}.norm{number}", x).relu()
        )

    x = _normalised(weights, "features.norm0", _convolved(weights, "features.conv0", images, stride=2)).relu()
    x = functional.max_pool2d(x, 3, 2, 1)
    for stage in range(1, 5):
        for layer in _numbered(weights, f"features.denseblock{stage}.denselayer{{}}", "conv1", start=1):
            x = torch.cat([x, unit(layer, 2, unit(layer, 1, x))], dim=1)
        if stage < 4:
            x = functional.avg_pool2d(unit(f"features.transition{stage}", "", x), 2)
    pooled = _normalised(weights, "features.norm5", x).relu().mean(dim=(2, 3))
    return pooled, _dense(weights, "classifier", pooled)


def dinov2(weights: Weights, images: Tensor) -> tuple[Tensor, Tensor]:
    """The class token beside the mean of the patch tokens. It has no outputs, so that is returned twice."""
    x = _tokens(weights, images)
    for layer in _numbered(weights, "encoder.layer.{}", "norm1", start=0):
        y = _layer_normalised(weights, f"{layer}.norm1", x)
        query, key, value = (
            _dense(weights, f"{layer}.attention.attention.{part}", y)
            .unflatten(2, (-1, _HEAD_WIDTH))
            .transpose(1, 2)
            for part in ("query", "key", "value")
        )
        y = functional.scaled_dot_product_attention(query, key, value).transpose(1, 2).flatten(2)
        x = x + weights[f"{layer}.layer_scale1.lambda1"] * _dense(
            weights, f"{layer}.attention.output.dense", y
        )
        y = functional.gelu(
            _dense(weights, f"{layer}.mlp.fc1", _layer_normalised(weights, f"{layer}.norm2", x))
        )
        x = x + weights[f"{layer}.layer_scale2.lambda1"] * _dense(weights, f"{layer}.mlp.fc2", y)
    x = _layer_normalised(weights, "layernorm", x)
    pooled = torch.cat([x[:, 0], x[:, 1:].mean(dim=1)], dim=1)
    return pooled, pooled


def _tokens(weights: Weights, images: Tensor) -> Tensor:
    kernel, bias = (weights[f"embeddings.patch_embeddings.projection.{part}"] for part in ("weight", "bias"))
    patches = functional.conv2d(images, kernel, bias, stride=kernel.shape[-1])
    places = weights["embeddings.position_embeddings"]
    grid = places[:, 1:].transpose(1, 2).unflatten(2, (math.isqrt(places.shape[1]), -1))
    patches = patches + functional.interpolate(grid, patches.shape[2:], mode="bicubic")
    first = (weights["embeddings.cls_token"] + places[:, :1]).expand(len(images), -1, -1)
    return torch.cat([first, patches.flatten(2).transpose(1, 2)], dim=1)


def _numbered(weights: Weights, pattern: str, part: str, *, start: int) -> Iterator[str]:
    return takewhile(lambda name: f"{name}.{part}.weight" in weights, map(pattern.format, count(start)))


def _convolved(weights: Weights, name: str, x: Tensor, stride: int = 1) -> Tensor:
    kernel = weights[f"{name}.weight"]
    return functional.conv2d(x, kernel, stride=stride, padding=kernel.shape[-1] // 2)


def _normalised(weights: Weights, name: str, x: Tensor) -> Tensor:
    mean, variance, scale, shift = (
        weights[f"{name}.{part}"] for part in ("running_mean", "running_var", "weight", "bias")
    )
    return functional.batch_norm(x, mean, variance, scale, shift)


def _layer_normalised(weights: Weights, name: str, x: Tensor) -> Tensor:
    return functional.layer_norm(
        x, x.shape[-1:], weights[f"{name}.weight"], weights[f"{name}.bias"], eps=1e-6
    )


def _dense(weights: Weights, name: str, x: Tensor) -> Tensor:
    return functional.linear(x, weights[f"{name}.weight"], weights[f"{name}.bias"])
