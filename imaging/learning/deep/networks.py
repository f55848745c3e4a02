"""Loads a pretrained network by name, and runs it on a GPU where there is one."""

import os
from functools import lru_cache
from pathlib import Path

import numpy as np
import torch
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file

from imaging.learning.deep.architectures import Weights, densenet, dinov2, resnet
from imaging.learning.model_file import ModelError

NETWORKS = {
    "resnet18": ("timm/resnet18.a1_in1k", resnet),
    "resnet50": ("timm/resnet50.a1_in1k", resnet),
    "resnet101": ("timm/resnet101.a1_in1k", resnet),
    "densenet201": ("timm/densenet201.tv_in1k", densenet),
    "dinov2": ("facebook/dinov2-small", dinov2),
}
_MEAN, _SPREAD = np.array([0.485, 0.456, 0.406], np.float32), np.array([0.229, 0.224, 0.225], np.float32)
_BATCH = 16


def run_network(name: str, pictures: np.ndarray, *, outputs: bool) -> np.ndarray:
    """A row for each picture (n x 224 x 224 x 3, uint8): the 1000 outputs, or the features before them."""
    weights, rows = load_weights(name), []
    for start in range(0, len(pictures), _BATCH):
        batch = (pictures[start : start + _BATCH] / np.float32(255) - _MEAN) / _SPREAD
        images = torch.from_numpy(batch).permute(0, 3, 1, 2).to(_device())
        # Reduced precision on a GPU would make stored features depend on the machine.
        with torch.inference_mode(), torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
            rows.append(NETWORKS[name][1](weights, images)[outputs].cpu().numpy())
    return np.vstack(rows)


@lru_cache(maxsize=2)
def load_weights(name: str) -> Weights:
    """From Hugging Face, or as NAME.safetensors from the folder that MARKERLENS_WEIGHTS names."""
    folder, repository = os.environ.get("MARKERLENS_WEIGHTS"), NETWORKS[name][0]
    try:
        path = (
            Path(folder, f"{name}.safetensors")
            if folder
            else hf_hub_download(repository, "model.safetensors")
        )
        return load_file(path, device=_device())
    except Exception as error:  # The hub, its HTTP client and the file reader share no narrower base class.
        raise ModelError(
            f"The weights of {name} could not be loaded from {folder or repository}: {error}"
        ) from error


def _device() -> str:
    return "cuda" if torch.cuda.is_available() else "cpu"
