"""The files that go with an item: masks that the user brings, and pictures and features that it gives."""

import glob
from pathlib import Path

import numpy as np
from PIL import Image

from atlas.files.analyze.items import Row
from imaging.feature_set import FeatureSet


def find_beside(folder: Path | None, name: str) -> Path | None:
    """The file in `folder` that has this name, with any ending."""
    if folder is None:
        return None
    return min(
        (path for path in folder.glob(f"{glob.escape(name)}.*") if path.stem == Path(name).name), default=None
    )


def output_path(folder: Path, name: str) -> Path:
    path = folder / name
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


def save_picture(rgb: np.ndarray, folder: Path, name: str) -> None:
    Image.fromarray(rgb).save(output_path(folder, f"{name}.jpg"), quality=90, subsampling=0)


def feature_rows(features: FeatureSet) -> list[Row]:
    return [dict(zip(features.names, values, strict=True)) for values in features.values.tolist()]
