"""Runs timm's pretrained networks, on a GPU where there is one."""

import os
import re
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import timm
import torch
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file
from timm.data import IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD
from timm.layers import resample_abs_pos_embed

from imaging.learning.choices import NETWORK_INPUT_SIDE
from imaging.learning.model_file import ModelError

# The Hugging Face repository and commit. Other weights give other features, and need a new DEEP_VERSION.
NETWORKS = {
    "resnet18": ("timm/resnet18.a1_in1k", "491b427b45c94c7fb0e78b5474cc919aff584bbf"),
    "resnet50": ("timm/resnet50.a1_in1k", "767268603ca0cb0bfe326fa87277f19c419566ef"),
    "resnet101": ("timm/resnet101.a1_in1k", "main"),  # Not pinned, because no commit has been tested.
    "densenet201": ("timm/densenet201.tv_in1k", "8d2e0f14ef7363343a1a15d6535db01e161ab3a9"),
    "dinov2": ("facebook/dinov2-small", "ed25f3a31f01632728cabb09d1542f84ab7b0056"),
}
# DINOv2's published file names its weights as the transformers library does. These are timm's names.
_DINOV2_NAMES = {
    "embeddings.cls_token": "cls_token",
    "embeddings.position_embeddings": "pos_embed",
    "embeddings.patch_embeddings.projection": "patch_embed.proj",
    "encoder.layer": "blocks",
    "attention.attention.query": "attn.qkv",
    "attention.output.dense": "attn.proj",
    "layer_scale1.lambda1": "ls1.gamma",
    "layer_scale2.lambda1": "ls2.gamma",
    "layernorm": "norm",
}
_MEAN, _SD = np.array([IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD], np.float32)
_BATCH = 16


def run_network(name: str, pictures: np.ndarray, *, outputs: bool) -> np.ndarray:
    """A float32 row for each picture (n x 224 x 224 x 3, uint8): the pooled features, or the 1000 logits.

    DINOv2 (Oquab et al. 2023) has no logits. It gives its class token and the mean of its patch tokens.
    """
    network, rows = load_network(name), []
    for start in range(0, len(pictures), _BATCH):
        batch = (pictures[start : start + _BATCH] / np.float32(255) - _MEAN) / _SD
        images = torch.from_numpy(batch).permute(0, 3, 1, 2).to(_device())
        # Reduced precision on a GPU would make stored features depend on the machine.
        with torch.inference_mode(), torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
            unpooled = network.forward_features(images)
            if name == "dinov2":
                pooled = torch.cat([unpooled[:, 0], unpooled[:, 1:].mean(dim=1)], dim=1)
            else:
                pooled = network.forward_head(unpooled, pre_logits=not outputs)
        rows.append(pooled.cpu().numpy())
    return np.vstack(rows)


@lru_cache(maxsize=2)
def load_network(name: str) -> Any:
    """With weights from Hugging Face, or from NAME.safetensors in the folder MARKERLENS_WEIGHTS."""
    folder, (repository, revision) = os.environ.get("MARKERLENS_WEIGHTS"), NETWORKS[name]
    architecture = "vit_small_patch14_dinov2" if name == "dinov2" else name
    options: dict[str, Any] = {"img_size": NETWORK_INPUT_SIDE} if name == "dinov2" else {}
    # The meta device skips drawing random weights that would only be replaced.
    network: Any = timm.create_model(architecture, device="meta", **options)
    try:
        path = (
            Path(folder, f"{name}.safetensors")
            if folder
            else hf_hub_download(repository, "model.safetensors", revision=revision)
        )
        weights = load_file(path)
        if name == "dinov2":
            weights = _dinov2_for_timm(weights, network.patch_embed.grid_size)
        network.load_state_dict(weights, assign=True)
    except Exception as error:  # The hub, its HTTP client and the file reader share no narrower base class.
        raise ModelError(
            f"The weights of {name} could not be loaded from {folder or repository}: {error!s:.400}"
        ) from error
    return network.to(_device()).eval()


def _dinov2_for_timm(published: dict[str, torch.Tensor], grid: list[int]) -> dict[str, torch.Tensor]:
    """Renames the weights, joins each query with its key and value, and resizes the position embedding."""
    weights = {}
    for name, tensor in published.items():
        if ".query." in name:
            tensor = torch.cat([published[name.replace("query", part)] for part in ("query", "key", "value")])
        if not re.search(r"\.(key|value)\.|mask_token", name):
            weights[re.sub("|".join(_DINOV2_NAMES), lambda match: _DINOV2_NAMES[match[0]], name)] = tensor
    # Stored features were measured without antialiasing, which timm applies by default.
    weights["pos_embed"] = resample_abs_pos_embed(weights["pos_embed"], grid, antialias=False)
    return weights


def _device() -> str:
    return "cuda" if torch.cuda.is_available() else "cpu"
