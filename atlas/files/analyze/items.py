"""One image to analyse, the options that apply to it, and what its analysis gives."""

import glob
import io
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import tifffile
from PIL import Image

from atlas.errors import InputError
from imaging.feature_set import FeatureSet
from imaging.learning.families import check_current, check_installed
from imaging.learning.model_file import Model, ModelError

type Row = dict[str, Any]
type ImageFile = Path | NamedImage


@dataclass(frozen=True, eq=False)
class NamedImage:
    """An array, or a file under another name, that opens as a path does.

    The array is (height, width), or (height, width, 3 or 4) for colour. It opens as an uncompressed TIFF,
    so that it meets the same limits and conversions as a file.
    """

    name: str
    content: np.ndarray | Path

    def open(self, mode: str) -> BinaryIO:
        if isinstance(self.content, Path):
            return self.content.open("rb")
        stream = io.BytesIO()
        tifffile.imwrite(stream, self.content, photometric="rgb" if self.content.ndim == 3 else "minisblack")
        stream.seek(0)
        return stream


@dataclass(frozen=True)
class Item:
    """A field or a core. `sheet` is its row of a sample sheet; `problem` says why it cannot be analysed.

    `mask` is a field's cell labels or a core's region.
    """

    name: str
    files: tuple[ImageFile, ...] = ()
    pixel_size: float | None = None
    channels: str = ""
    mask: ImageFile | None = None
    nucleus_mask: ImageFile | None = None
    sheet: dict[str, str] = field(default_factory=dict)
    sheet_file: Path | None = None
    problem: str = ""
    variant: str = ""

    @property
    def title(self) -> str:
        """Its name in the output tables and files."""
        return self.name + self.variant


@dataclass(frozen=True)
class Options:
    out: Path
    method: str = "default"
    pixel_size: float | None = None
    channels: str = ""
    features: bool = False
    patch_features: bool = False
    overlays: bool = False
    masks: Path | None = None
    models: tuple[Path, ...] = ()


@dataclass(frozen=True)
class Outcome:
    """An item's row of the main table, its rows of other tables by file name, and the pictures it saved."""

    row: Row
    tables: dict[str, list[Row]] = field(default_factory=dict)
    pictures: list[str] = field(default_factory=list)


def failure(reason: str) -> Outcome:
    return Outcome({"status": "failed", "reason": reason})


def find_named(folder: Path | None, name: str) -> Path | None:
    """The file in `folder` that has this name, with any ending."""
    if folder is None:
        return None
    return min(
        (path for path in folder.glob(f"{glob.escape(name)}.*") if path.stem == Path(name).name), default=None
    )


def output_path(out: Path, name: str) -> Path:
    path = out / name
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


def save_overlay(rgb: np.ndarray, out: Path, title: str) -> str:
    """Returns the file's path within `out`."""
    name = f"overlays/{title}.jpg"
    Image.fromarray(rgb).save(output_path(out, name), quality=90, subsampling=0)
    return name


def feature_rows(features: FeatureSet) -> list[Row]:
    return [dict(zip(features.names, values, strict=True)) for values in features.values.tolist()]


@cache
def read_models(paths: tuple[Path, ...], kind: str) -> dict[str, Model]:
    """The classifiers by task. Each process reads them once."""
    models: dict[str, Model] = {}
    for path in paths:
        from imaging.learning.bundle import split_bundle  # onnx is slow to import.

        try:
            model = Model.from_bytes(split_bundle(path.read_bytes())[0])
            check_current(model)
            check_installed(model.families)
        except ModelError as error:
            raise InputError(f"{path}: {error}") from error
        if (model.task == "field-pattern") != (kind == "fields"):
            raise InputError(f"{path} is a {model.task} classifier, so it cannot analyse {kind}")
        if models.setdefault(model.task, model) is not model:
            raise InputError(f"{path} is a second {model.task} classifier: give one for each task")
    return models
