"""`analyze_tissue` and `analyze_fields`: from images to tables and masks, with no database."""

import sys
from collections.abc import Iterable, Mapping, Sequence
from contextlib import closing
from functools import partial
from numbers import Integral
from os import PathLike
from typing import Any, Literal

from atlas.errors import InputError
from atlas.files.analyze.antibodies import score_cores
from atlas.files.analyze.inputs import Images, Masks, find_items, with_masks, with_scoring
from atlas.files.analyze.items import KILLED, Item, Options, Outcome, or_failure, read_models
from atlas.files.analyze.results import AnalysisResult, FieldsResult, OutputFolder, TissueResult, input_paths
from atlas.files.analyze.writing import write_outcomes
from atlas.files.local import StrPath, as_input_errors, protect_inputs, to_path
from atlas.files.processes import map_in_order
from atlas.files.sheets import SHEET_DEFAULTS
from atlas.files.sheets.scoring import parse_thresholds
from atlas.files.tables.values import parse_pixel_size
from atlas.work.progress import Progress, no_progress
from imaging.errors import METHODS
from imaging.fluorescence.channels import parse_channel_order
from imaging.tissue.options import DEFAULT_THRESHOLDS

PLAIN_OPTIONS = ("method", "features", "patch_features", "overlays", "cells")


def analyze_tissue(
    images: Images,
    *,
    out: StrPath | None = None,
    pixel_size: float | str | None = None,
    method: Literal["default", "paper"] = "default",
    model: StrPath | Iterable[StrPath] | None = None,
    compartment: str = "auto",
    target: str | None = None,
    thresholds: str | Sequence[float] | None = None,
    regions: Masks | None = None,
    masks: Masks | None = None,
    features: bool = False,
    patch_features: bool = False,
    cells: bool = False,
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
    compartment
        Where DAB is measured: "nucleus", "cytoplasm", "membrane" or "whole_cell". "auto" finds one for all
        the cores of an antibody. A sheet's `compartment` wins for its row.
    target
        The cells to count: "epithelium" (with tumour), "stroma", "immune", "lymphoid" or "all". By default
        it follows the tissue. A sheet's `target` wins for its row.
    thresholds
        The DAB, in optical density, from which a cell is weak, moderate and strong.
    regions, masks
        Two names for the parts to score: a folder of GeoJSON or mask files named as the images, or
        (height, width) arrays or files, in a list or a dict by name.
    features, patch_features
        Also measure the features that classifiers train on, and the colour features averaged over patches.
    cells
        Also write cells.csv, and each image's cells as GeoJSON for QuPath.
    overlays
        Also write the overlays and the masks of tissue types. The result gives cells, masks, overlays and
        figures either way.
    cohort, gene, antibody, tissue
        The value for each row of a sheet that lacks the column or leaves it empty. For other images too,
        `gene` or `antibody` says that they share a compartment, and `tissue` gives the default target.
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
    if kind == "tissue":
        defaults |= {name: str(given[name] or "") for name in ("compartment", "target")}
        thresholds = parse_thresholds(
            DEFAULT_THRESHOLDS if given["thresholds"] is None else given["thresholds"]
        )
        items = with_scoring(items, defaults, thresholds=thresholds, method=options.method)
    protect_inputs(input_paths(items, options), folder.path, result_type.output_names)

    report = progress if callable(progress) else _print_progress if progress else no_progress
    folder.path.mkdir(parents=True, exist_ok=True)
    if kind == "tissue":
        written = score_cores(items, options, jobs=given["jobs"], progress=report)
    else:
        analyze = partial(_analyze_field, options=options)
        with closing(map_in_order(analyze, items, jobs=given["jobs"], if_killed=KILLED)) as outcomes:
            written = write_outcomes(result_type, items, outcomes, options, report)
    folder.record(written.files)
    return result_type(written.items, options, folder, written.failures)


def _channel_order(channels: str | Iterable[str | None] | Mapping[Any, str | None] | None) -> str:
    """As the command takes it. A dict's keys are the channels' names, or their positions from 0."""
    if channels is None or isinstance(channels, str):
        return channels or ""
    if isinstance(channels, Mapping):
        if not all(isinstance(key, Integral) for key in channels):
            return ",".join(f"{name}={role or 'skip'}" for name, role in channels.items())
        channels = [channels.get(position) for position in range(max(channels, default=-1) + 1)]
    return ",".join(str(role or "skip") for role in channels)


def _analyze_field(item: Item, options: Options) -> Outcome:
    from atlas.files.analyze.fields import (
        analyze_item,
    )  # Importing both kinds would double the start-up time.

    return or_failure(analyze_item, item, options)


def _print_progress(share: float, message: str) -> None:
    print(f"\r{message}", end="\n" if share == 1 else "", file=sys.stderr, flush=True)
