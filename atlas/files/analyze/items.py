"""One image to analyse, the options that apply to it, and what its analysis gives."""

import csv
import glob
import io
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO, NamedTuple

import numpy as np
import tifffile
from PIL import Image

from atlas.errors import InputError
from atlas.files.local import describe_os_error
from atlas.files.tables.values import safe_cell
from imaging.errors import ImageError
from imaging.feature_set import FeatureSet
from imaging.learning.families import check_current, check_installed
from imaging.learning.model_file import Model, ModelError
from imaging.tissue.options import DEFAULT_SCORING, ScoringOptions

if TYPE_CHECKING:
    from atlas.files.analyze.cores import Measured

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

    `mask` is a field's cell labels or a core's region. Cores of one `antibody` share their compartment.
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
    scoring: ScoringOptions = DEFAULT_SCORING
    antibody: tuple[str, ...] = ()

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
    cells: bool = False
    masks: Path | None = None
    models: tuple[Path, ...] = ()

    def find_mask(self, *names: str) -> Iterator[Path]:
        """For each name in turn, the file in `masks` that has it, with any ending."""
        for name in names:
            paths = self.masks.glob(f"{glob.escape(name)}.*") if self.masks else ()
            yield from sorted(path for path in paths if path.stem == Path(name).name)[:1]

    def output_path(self, name: str) -> Path:
        (self.out / name).parent.mkdir(parents=True, exist_ok=True)
        return self.out / name

    def save_overlay(self, rgb: np.ndarray, title: str) -> str:
        """Returns the file's path within `out`."""
        name = f"overlays/{title}.jpg"
        Image.fromarray(rgb).save(self.output_path(name), quality=90, subsampling=0)
        return name


@dataclass(frozen=True)
class Outcome:
    """An item's row of the main table, its rows of other tables by file name, and the files it saved."""

    row: Row
    tables: dict[str, list[Row]] = field(default_factory=dict)
    files: list[str] = field(default_factory=list)
    cell_lines: list[str] = field(default_factory=list)
    """A core's part of cells.csv, without the image's name."""
    measured: Measured | None = None


class Written(NamedTuple):
    """The items as they were analysed, the rows that are not `ok` by position, and the files' names."""

    items: Sequence[Item]
    failures: dict[int, Row]
    files: list[str]


def failure(reason: str) -> Outcome:
    return Outcome({"status": "failed", "reason": reason})


KILLED = failure("the process that analysed it was killed, perhaps for lack of memory")


def or_failure(analyze: Callable[[Item, Options], Outcome], item: Item, options: Options) -> Outcome:
    if item.problem:
        return failure(item.problem)
    try:
        return analyze(item, options)
    except ImageError as error:
        return failure(str(error))
    except OSError as error:
        return failure(describe_os_error(error))
    except Exception as error:  # One image must not cost the user the rest of the batch.
        return failure(f"{type(error).__name__}: {error}")


def named_lines(title: str, lines: Iterable[str]) -> str:
    """The lines of a CSV file, with `title` as their first column."""
    csv.writer(first := io.StringIO()).writerow([safe_cell(title), ""])
    name = first.getvalue().removesuffix("\r\n")
    return "".join(name + line for line in lines)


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
