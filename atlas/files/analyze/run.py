"""`analyze_tissue` and `analyze_fields`: from images to tables and masks, with no database.

Results go to a folder row by row, so that memory stays flat and an interrupted run keeps what it has done.
"""

import csv
import sys
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack, closing
from functools import partial
from numbers import Integral
from os import PathLike
from pathlib import Path
from typing import Any, Literal

from atlas.errors import InputError
from atlas.files.analyze.inputs import Images, Masks, find_items, with_masks
from atlas.files.analyze.items import Item, Options, Outcome, Row, failure, read_models
from atlas.files.analyze.results import AnalysisResult, FieldsResult, OutputFolder, TissueResult, input_paths
from atlas.files.columns import FIELD_CELL_COLUMNS, PROTEINS_CSV
from atlas.files.local import StrPath, as_input_errors, describe_os_error, protect_inputs, to_path
from atlas.files.processes import map_in_order
from atlas.files.sheets import SHEET_DEFAULTS
from atlas.files.tables.values import parse_pixel_size, safe_cell
from atlas.work.progress import Progress, no_progress
from imaging.errors import METHODS, ImageError
from imaging.fluorescence.channels import parse_channel_order

PLAIN_OPTIONS = ("method", "features", "patch_features", "overlays")
KILLED = failure("the process that analysed it was killed, perhaps for lack of memory")


def analyze_tissue(
    images: Images,
    *,
    out: StrPath | None = None,
    pixel_size: float | str | None = None,
    method: Literal["default", "paper"] = "default",
    model: StrPath | Iterable[StrPath] | None = None,
    regions: Masks | None = None,
    masks: Masks | None = None,
    features: bool = False,
    patch_features: bool = False,
    overlays: bool = False,
    cohort: str = "",
    gene: str = "",
    antibody: str = "",
    tissue: str = "",
    jobs: int | None = None,
    progress: bool | Progress = False,
) -> TissueResult:
    """Scores DAB-stained tissue cores, as `markerlens analyze tissue` does.

    Parameters
    ----------
    images
        An image file, a folder, a sample sheet (a file or a DataFrame), an RGB array of shape
        (height, width, 3) or (3, height, width), a list of these, or a dict of name to array or file.
    out
        The folder to write to. By default, a temporary one that lasts as long as the result.
    pixel_size
        Microns per pixel. By default from a sheet or the file's metadata, else estimated from the nuclei.
    method
        "paper" gives the level by the published rule, in place of the built-in scorer.
    model
        Exported classifiers: one for the level, one for the location, or both.
    regions, masks
        Two names for the parts to score: a folder of GeoJSON or mask files named as the images, or
        (height, width) arrays or files, in a list or a dict by name.
    features, patch_features
        Also measure the features that classifiers train on, and the colour features averaged over patches.
    overlays
        Also write the overlays as files. `figure` and `overlays` of the result work either way.
    cohort, gene, antibody, tissue
        The value for each row of a sheet that lacks the column or leaves it empty.
    jobs
        Processes to use. By default one per core, if there are enough images.
    progress
        True prints a count. A function is called with the share done, from 0 to 1, and a message.

    Raises
    ------
    InputError
        If an argument cannot be used. An image that fails gets a row with its `status` and `reason`.
    """
    return _analyze(TissueResult, **locals())


def analyze_fields(
    images: Images,
    *,
    out: StrPath | None = None,
    channels: str | Sequence[str | None] | Mapping[Any, str | None] = "",
    pixel_size: float | str | None = None,
    method: Literal["default", "paper"] = "default",
    model: StrPath | Iterable[StrPath] | None = None,
    masks: Masks | None = None,
    features: bool = False,
    overlays: bool = False,
    cohort: str = "",
    gene: str = "",
    antibody: str = "",
    tissue: str = "",
    jobs: int | None = None,
    progress: bool | Progress = False,
) -> FieldsResult:
    """Segments fluorescence fields and classifies the protein's pattern, as `markerlens analyze fields` does.

    Parameters
    ----------
    images
        An image file, a folder, a sample sheet (a file or a DataFrame), one field in memory, a list of
        these, or a dict of name to field. A field in memory is a dict of channel role to (height, width)
        plane, or an array of shape (channels, height, width) or (height, width, channels).
    channels
        The role of each channel: "protein", "nucleus", "microtubules", "er", or None to skip it. In order,
        or as a dict by name or position. Without it, (height, width, 3) is an RGB composite with the
        protein in green, and (height, width) is a nuclear stain.
    method
        "paper" segments by the published method.
    model
        An exported pattern classifier, in place of the starter model.
    masks
        Your own cell labels: a folder of files named as the fields, or (height, width) arrays or files, in
        a list or a dict by name. In place of one array, {"cells": ..., "nuclei": ...} gives either or both.
    features
        Also keep the features of each cell and each field.
    out, pixel_size, overlays, cohort, gene, antibody, tissue, jobs, progress
        As for `analyze_tissue`.

    Raises
    ------
    InputError
        If an argument cannot be used. A field that fails gets a row with its `status` and `reason`.
    """
    return _analyze(FieldsResult, **locals())


@as_input_errors()
def _analyze[Result: AnalysisResult](result_type: type[Result], images: Images, **given: Any) -> Result:
    """`given` are the keywords of `analyze_tissue` or `analyze_fields`. All are checked before any work."""
    kind, masks, jobs, progress = result_type.kind, given["masks"], given["jobs"], given["progress"]
    if given.get("regions") is not None:
        if masks is not None:
            raise InputError("`regions` and `masks` are two names for one option: give one of them")
        masks = given["regions"]
    if given["method"] not in METHODS:
        raise InputError(f"The method must be one of {', '.join(METHODS)}, not {given['method']!r}")
    if jobs is not None and not (isinstance(jobs, Integral) and int(jobs) >= 1):
        raise InputError(f"jobs must be a whole number of 1 or more, not {jobs!r}")
    models = [given["model"]] if isinstance(given["model"], str | PathLike) else given["model"] or ()
    folder = OutputFolder(given["out"])
    options = Options(
        out=folder.path,
        pixel_size=None if given["pixel_size"] is None else parse_pixel_size(str(given["pixel_size"])),
        channels=_channel_order(given.get("channels")),
        masks=to_path(masks) if isinstance(masks, str | PathLike) else None,
        models=tuple(map(to_path, models)),
        **{name: given[name] for name in PLAIN_OPTIONS if name in given},
    )
    if options.masks and not options.masks.is_dir():
        raise InputError(f"{options.masks} is not a folder")
    parse_channel_order(options.channels)
    read_models.cache_clear()  # A file may have changed since the last call.
    read_models(options.models, kind)
    defaults = {column: str(given[column] or "").strip() for column in SHEET_DEFAULTS}
    items = find_items(
        images, kind=kind, out=folder.path, defaults=defaults, masks=options.masks, channels=options.channels
    )
    if masks is not None and not options.masks:
        items = with_masks(items, masks, kind=kind)
    protect_inputs(input_paths(items, options), folder.path, result_type.output_names)

    report = progress if callable(progress) else _print_progress if progress else no_progress
    folder.path.mkdir(parents=True, exist_ok=True)
    analyze = partial(_analyze_item, kind=kind, options=options)
    with closing(map_in_order(analyze, items, jobs=given["jobs"], if_killed=KILLED)) as outcomes:
        failures, files = _write_outcomes(result_type, items, outcomes, options, report)
    folder.record(files)
    return result_type(items, options, folder, failures)


def _channel_order(channels: str | Iterable[str | None] | Mapping[Any, str | None] | None) -> str:
    """As the command takes it. A dict's keys are the channels' names, or their positions from 0."""
    if channels is None or isinstance(channels, str):
        return channels or ""
    if isinstance(channels, Mapping):
        if not all(isinstance(key, Integral) for key in channels):
            return ",".join(f"{name}={role or 'skip'}" for name, role in channels.items())
        channels = [channels.get(position) for position in range(max(channels, default=-1) + 1)]
    return ",".join(str(role or "skip") for role in channels)


def _analyze_item(item: Item, *, kind: str, options: Options) -> Outcome:
    if item.problem:
        return failure(item.problem)
    # Importing both kinds would double the start-up time.
    if kind == "fields":
        from atlas.files.analyze.fields import analyze_item
    else:
        from atlas.files.analyze.cores import analyze_item
    try:
        return analyze_item(item, options)
    except ImageError as error:
        return failure(str(error))
    except OSError as error:
        return failure(describe_os_error(error))
    except Exception as error:  # One image must not cost the user the rest of the batch.
        return failure(f"{type(error).__name__}: {error}")


def _write_outcomes(
    result_type: type[AnalysisResult],
    items: Sequence[Item],
    outcomes: Iterable[Outcome],
    options: Options,
    progress: Progress,
) -> tuple[dict[int, Row], list[str]]:
    """Returns the rows that are not `ok`, by position, and the names of the files that were written."""
    columns, main_table = result_type.columns, f"{result_type.kind}.csv"
    name_column = columns[0]
    # A sheet's own label, such as `level`, must not be mistaken for a result.
    sheet_columns = {
        column: f"sheet_{column}" if column in columns else column
        for item in items
        for column in item.sheet
        if column != name_column
    }
    by_protein = result_type is FieldsResult and "gene" in sheet_columns
    protein_fields, failures, written, pictures = [], {}, set[tuple[str, str]](), []
    with _Tables(options.out) as tables:
        tables.start(main_table, list(dict.fromkeys([name_column, *sheet_columns.values(), *columns])))
        if result_type is FieldsResult:
            tables.start("cells.csv", [name_column, *FIELD_CELL_COLUMNS])
        for position, (item, outcome) in enumerate(zip(items, outcomes, strict=True)):
            row = {name: item.sheet.get(column, "") for column, name in sheet_columns.items()}
            row |= outcome.row | {name_column: item.title}
            tables.add(main_table, [row])
            for name, rows in outcome.tables.items():
                if (name, item.title) not in written:  # A sheet may list an image under two genes.
                    tables.add(name, ({name_column: item.title, **entry} for entry in rows))
                    written.add((name, item.title))
            pictures += outcome.pictures
            if row["status"] != "ok":
                failures[position] = outcome.row
            if by_protein:
                protein_fields.append(row)
            progress((position + 1) / len(items), f"Analysed {position + 1:,} of {len(items):,}")
        if (options.features or options.patch_features) and "features.csv" not in tables.writers:
            tables.start("features.csv", [name_column])
        if by_protein:
            from atlas.files.analyze.fields import protein_rows

            tables.start("proteins.csv", PROTEINS_CSV)
            tables.add("proteins.csv", protein_rows(protein_fields))
    return failures, [*tables.writers, *pictures]


class _Tables(ExitStack):
    """CSV files that grow row by row."""

    def __init__(self, folder: Path) -> None:
        super().__init__()
        self.folder = folder
        self.writers: dict[str, tuple[Any, Sequence[str]]] = {}

    def start(self, name: str, columns: Sequence[str]) -> None:
        # An image's file name need not be valid Unicode.
        stream = (self.folder / name).open("w", encoding="utf-8", errors="backslashreplace", newline="")
        writer = csv.writer(self.enter_context(stream))
        writer.writerow(map(safe_cell, columns))
        self.writers[name] = writer, columns

    def add(self, name: str, rows: Iterable[Row]) -> None:
        """A table that was not started takes its columns from its first row."""
        for row in rows:
            if name not in self.writers:
                self.start(name, list(row))
            writer, columns = self.writers[name]
            writer.writerow([_format_cell(row.get(column)) for column in columns])


def _format_cell(value: Any) -> Any:
    if isinstance(value, float):
        return f"{value:.7g}" if value == value else ""
    if isinstance(value, bool):
        return str(value).lower()
    return safe_cell(value)


def _print_progress(share: float, message: str) -> None:
    print(f"\r{message}", end="\n" if share == 1 else "", file=sys.stderr, flush=True)
