"""What `analyze_tissue` and `analyze_fields` return. Tables and masks stay on disk until they are asked for.

pandas, matplotlib and the analysis of each kind are imported on first use: the command needs none of them.
"""

import difflib
import io
import shutil
import tempfile
import weakref
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, ClassVar

import numpy as np

from atlas.errors import InputError, MarkerlensError
from atlas.files.analyze.items import Item, NamedImage, Options, Row, named_lines
from atlas.files.columns import (
    FIELD_CELL_COLUMNS,
    FIELDS_CSV,
    TEXT_RESULT_COLUMNS,
    TISSUE_CELL_COLUMNS,
    TISSUE_CSV,
)
from atlas.files.display import summary_html
from atlas.files.local import StrPath, as_input_errors, protect_inputs, to_path
from atlas.files.tables.values import original_text
from imaging.io import read_labels

if TYPE_CHECKING:
    import matplotlib.figure
    import pandas as pd

    from imaging.tissue.overlays import Legend

# Through these aliases, `inspect.signature` can read the annotations before the libraries are imported.
type DataFrame = pd.DataFrame
type Figure = matplotlib.figure.Figure

SHOWN_COLUMNS = [
    *("gene", "condition", "patient", "cell_line", "status", "cells", "level", "level_score", "h_score"),
    *("positive_percent", "compartment", "location", "patterns", "confidence", "uncertain", "flags"),
]
PLAIN_NUMBER = r"-?(?:0|[1-9]\d{0,14})(?:\.0|\.\d*[1-9])?"


class OutputFolder:
    """The files that one analysis wrote. Without a path, a temporary folder that goes with this object."""

    def __init__(self, path: StrPath | None, files: Sequence[tuple[str, bytes]] = ()) -> None:
        self.is_temporary = path is None
        self.path = to_path(tempfile.mkdtemp(prefix="markerlens-") if path is None else path).absolute()
        if self.is_temporary:
            weakref.finalize(self, shutil.rmtree, self.path, ignore_errors=True)
        for name, content in files:
            Options(self.path).output_path(name).write_bytes(content)
        self.record(name for name, _ in files)

    def __reduce_ex__(self, protocol: Any) -> Any:
        """A pickle or a copy may outlast a temporary folder, so it takes the files with it."""
        if not self.is_temporary:
            return super().__reduce_ex__(protocol)
        return OutputFolder, (None, [(name, self.file(name).read_bytes()) for name in self.written])

    def record(self, names: Iterable[str]) -> None:
        self.written = {name: (self.path / name).stat().st_mtime_ns for name in names}

    def file(self, name: str) -> Path:
        """Refuses a file that a later analysis has replaced, since it would not match the table."""
        path = self.path / name
        if not path.exists() or path.stat().st_mtime_ns != self.written[name]:
            raise MarkerlensError(f"{path} was changed or removed after the analysis: analyse again")
        return path


class AnalysisResult(ABC):
    """Where a method takes an `image`, that is a name from the table's first column, or a row's position."""

    kind: ClassVar[str]
    noun: ClassVar[str]
    columns: ClassVar[list[str]]
    cell_columns: ClassVar[list[str]]
    output_names: ClassVar[tuple[str, ...]]

    def __init__(
        self, items: Sequence[Item], options: Options, folder: OutputFolder, failures: Mapping[int, Row]
    ) -> None:
        self._items, self._folder, self._failures = items, folder, failures
        self._options = replace(options, masks=options.masks and options.masks.absolute())
        self._csv = folder.file(f"{self.kind}.csv").read_bytes()

    @cached_property
    def table(self) -> DataFrame:
        """A row for each image: tissue.csv or fields.csv."""
        columns = {column for item in self._items for column in item.sheet}
        from_sheet = frozenset(f"sheet_{name}" if name in self.columns else name for name in columns)
        return _read_csv(self.open_table(), from_sheet - TEXT_RESULT_COLUMNS)

    @property
    def counts(self) -> dict[str, int]:
        """The number of images by status (`ok`, `unusable`, `failed`), the commonest first."""
        rows = (self._failures.get(position, {"status": "ok"}) for position in range(len(self)))
        return dict(Counter(row["status"] for row in rows).most_common())

    @property
    def problems(self) -> list[str]:
        """The name, status and reason of each image that is not `ok`."""
        rows = self._failures.items()
        return [f"{self._items[place].title}: {row['status']}: {row['reason']}" for place, row in rows]

    @property
    def table_names(self) -> list[str]:
        """The CSV files that were written, for `read_table`."""
        return [name for name in self._folder.written if name.endswith(".csv")]

    @cached_property
    def features(self) -> DataFrame:
        """features.csv, with a row for each core, or for each cell of a field. Needs `features=True`."""
        return self.read_table("features.csv")

    def read_table(self, name: str) -> DataFrame:
        """One of `table_names`, with or without its ending."""
        name = f"{name.removesuffix('.csv')}.csv"
        if name not in self.table_names:
            option = next((word for word in ("features", "cells") if word in name), "")
            hint = option and f": analyse with {option}=True"
            raise InputError(f"There is no {name}, only {', '.join(self.table_names)}{hint}")
        return self.table.copy() if name == f"{self.kind}.csv" else _read_csv(self._folder.file(name))

    def open_table(self) -> IO[bytes]:
        """The main table as the CSV file that `save` writes."""
        return io.BytesIO(self._csv)

    @abstractmethod
    def overlays(self, image: str | int = 0) -> dict[str, np.ndarray]: ...

    def _panels(self, image: str | int) -> dict[str, tuple[np.ndarray, Legend | None]]:
        return {view: (rgb, None) for view, rgb in self.overlays(image).items()}

    def figure(self, image: str | int = 0) -> Figure:
        """The image's overlays side by side. The figure is independent of pyplot and its backend."""
        import matplotlib.figure
        from matplotlib.patches import Patch

        overlays = self._panels(image)
        height, width = next(iter(overlays.values()))[0].shape[:2]
        side = 3.2 if len(overlays) > 1 else 7
        size = (side * len(overlays), side * min(height / width, 2) + (1.6 if len(overlays) > 1 else 0.7))
        figure = matplotlib.figure.Figure(figsize=size, layout="constrained")
        title = self._items[self._position(image)].title
        figure.suptitle(title.encode(errors="backslashreplace").decode(), parse_math=False)
        for column, (view, (rgb, legend)) in enumerate(overlays.items(), 1):
            axes = figure.add_subplot(1, len(overlays), column, title=view if len(overlays) > 1 else "")
            axes.imshow(rgb)
            axes.set_axis_off()
            if legend:
                keys = [
                    Patch(color=f"#{bytes(rgb).hex()}", label=name) for name, rgb in legend.colours.items()
                ]
                style: dict[str, Any] = {"ncols": 2, "frameon": False, "fontsize": "small"}
                axes.legend(
                    handles=keys, title=legend.title, loc="upper center", bbox_to_anchor=(0.5, 0), **style
                )
        # Jupyter knows how to show a Figure only once pyplot has drawn one.
        figure._repr_png_ = partial(_png, figure)  # type: ignore[attr-defined]
        return figure

    @as_input_errors()
    def save(self, folder: StrPath) -> Path:
        """Writes what the command writes with the same options, and returns the folder."""
        out = to_path(folder)
        files = {name: self._folder.file(name) for name in self._folder.written}
        if not (out.exists() and out.samefile(self._folder.path)):
            protect_inputs(input_paths(self._items, self._options), out, self.output_names)
            for name, path in files.items():
                shutil.copyfile(path, Options(out).output_path(name))
        return out

    def __len__(self) -> int:
        return len(self._items)

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {self._headline()}>"

    def _repr_html_(self) -> str:
        return summary_html(self._headline(), self.table, [self.columns[0], *SHOWN_COLUMNS], self.problems)

    def _headline(self) -> str:
        counts = ", ".join(f"{number:,} {status}" for status, number in self.counts.items())
        return f"{len(self):,} {self.noun}{'s' * (len(self) != 1)} ({counts})"

    def _position(self, image: str | int) -> int:
        if not isinstance(image, str):
            if not -len(self) <= image < len(self):
                raise InputError(f"There is no row {image}: the table has {len(self):,}")
            return int(image) % len(self)
        titles = [item.title for item in self._items]
        if image not in titles:
            close = difflib.get_close_matches(image, titles, n=1)
            hint = f": did you mean {close[0]!r}?" if close else ""
            raise InputError(f"No {self.noun} is named {image!r}{hint}")
        return titles.index(image)

    def _item(self, image: str | int) -> Item:
        position = self._position(image)
        item, row = self._items[position], self._failures.get(position)
        if row and not self._has_masks(row):
            raise InputError(f"{item.title} has the status {row['status']}: {row['reason']}")
        return item

    def _has_masks(self, row: Row) -> bool:
        """Of a row that is not `ok`."""
        return row["status"] != "failed"


class TissueResult(AnalysisResult):
    """The scores of tissue cores. A core with too few target cells still has cells, masks and overlays."""

    kind, noun, columns, cell_columns = "tissue", "core", TISSUE_CSV, TISSUE_CELL_COLUMNS
    output_names = ("tissue.csv", "features.csv", "cells.csv")

    @as_input_errors()
    def cells(self, image: str | int | None = None) -> DataFrame:
        """cells.csv, or one core's part. `x` and `y` are in pixels, and DAB in optical density."""
        from atlas.files.analyze.cores import measure_cells

        if image is not None:
            items = [self._item(image)]
        elif "cells.csv" in self.table_names:
            return self.read_table("cells.csv")
        else:
            lacking = {place for place, row in self._failures.items() if not self._has_masks(row)}
            items = [item for place, item in enumerate(self._items) if place not in lacking]
        stream = io.BytesIO()
        stream.write(",".join(["image", *self.cell_columns]).encode() + b"\r\n")
        for title, item in {item.title: item for item in items}.items():
            lines = named_lines(title, measure_cells(item, self._options))
            stream.write(lines.encode(errors="backslashreplace"))
        stream.seek(0)
        return _read_csv(stream)

    @as_input_errors()
    def masks(self, image: str | int = 0) -> dict[str, np.ndarray]:
        """(height, width) arrays. "tissue" that was scored and "artefacts" that were left out are Boolean.

        "tissue_types" is 0 for glass and what is not scored, 1 epithelium, 2 stroma, 3 immune and 4 other.
        """
        from atlas.files.analyze.cores import find_masks

        return find_masks(self._item(image), self._options)

    @as_input_errors()
    def overlays(self, image: str | int = 0, *, legend: bool = True) -> dict[str, np.ndarray]:
        """RGB uint8 arrays of the image's size: "tissue", "dab", "haematoxylin", "cells" and "patches"."""
        from atlas.files.analyze.cores import draw_overlays

        return draw_overlays(self._item(image), self._options, legend=legend)

    def _panels(self, image: str | int) -> dict[str, tuple[np.ndarray, Legend | None]]:
        """A legend within a picture would be too small to read here."""
        from imaging.tissue.overlays import legend_of

        overlays = self.overlays(image, legend=False)
        compartment = _read_csv(self.open_table())["compartment"][self._position(image)]
        return {view: (rgb, legend_of(view, compartment)) for view, rgb in overlays.items()}

    def _has_masks(self, row: Row) -> bool:
        return "compartment" in row


class FieldsResult(AnalysisResult):
    """The cells and patterns of fluorescence fields. An unusable field still has masks and cells."""

    kind, noun, columns, cell_columns = "fields", "field", FIELDS_CSV, FIELD_CELL_COLUMNS
    output_names = (
        *("fields.csv", "cells.csv", "features.csv", "field_features.csv"),
        *("proteins.csv", "locations.csv", "masks"),
    )

    def cells(self, image: str | int | None = None) -> DataFrame:
        """cells.csv, or one field's part. `x` and `y` are in pixels, and `area` in square microns."""
        cells = self.read_table("cells.csv")
        if image is None:
            return cells
        return cells[cells["field"] == self._item(image).title].reset_index(drop=True)

    def masks(self, image: str | int = 0) -> dict[str, np.ndarray]:
        """The uint16 (height, width) labels of "cells" and "nuclei". A label is a `cell` of `cells()`."""
        title = self._item(image).title
        files = {part: self._folder.file(f"masks/{title}_{part}.png") for part in ("cells", "nuclei")}
        return {part: read_labels(io.BytesIO(path.read_bytes())) for part, path in files.items()}

    @as_input_errors()
    def overlays(self, image: str | int = 0) -> dict[str, np.ndarray]:
        """One RGB uint8 array, "cells": the channels, with the outlines of cells and nuclei."""
        from atlas.files.analyze.fields import draw_outlines

        return {"cells": draw_outlines(self._item(image), self._options, self.masks(image))}


def input_paths(items: Iterable[Item], options: Options) -> list[Path]:
    """The sheets, images and masks that the results must not overwrite."""
    files = (file for item in items for file in (item.sheet_file, *item.files, item.mask, item.nucleus_mask))
    contents = (file.content if isinstance(file, NamedImage) else file for file in (options.masks, *files))
    return [path for path in contents if isinstance(path, Path)]


def _read_csv(source: Path | IO[bytes], from_sheet: frozenset[str] = frozenset()) -> DataFrame:
    """The columns `from_sheet` become numbers only if that loses nothing, so patient 007 stays text."""
    import pandas as pd

    texts = dict.fromkeys(TEXT_RESULT_COLUMNS | from_sheet, str)
    table = pd.read_csv(source, dtype=texts, keep_default_na=False, na_values=[""])
    for column in table.columns.intersection(list(texts)):
        values = table[column].map(original_text, na_action="ignore").astype(str)
        is_number = column in from_sheet and values.dropna().str.fullmatch(PLAIN_NUMBER).all()
        table[column] = pd.to_numeric(values) if is_number else values
    return table


def _png(figure: Figure) -> bytes:
    figure.savefig(stream := io.BytesIO(), format="png")
    return stream.getvalue()
