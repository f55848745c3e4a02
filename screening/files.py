"""`screen`: from a table of scores to calls and a report, with no database."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from numbers import Real
from os import PathLike, fspath
from pathlib import Path
from typing import IO, Literal, Protocol, runtime_checkable

import pandas as pd

from atlas.catalog.gene_lists import expand_genes
from atlas.errors import InputError
from atlas.files.display import Html, summary_html
from atlas.files.local import StrPath, as_input_errors, protect_inputs, to_path
from atlas.files.svg import Svg
from atlas.files.tables.writing import open_as_csv
from screening.report.context import ReportContext
from screening.report.outputs import OUTPUT_FILES, rounded, write_outputs
from screening.report.page import all_left_out, render_report
from screening.report.plots import volcano_svg
from screening.scores.reading import read_scores
from screening.scores.scorer import check_scoring
from screening.scores.selection import note_absent_genes, select_scores
from screening.statistics.parameters import ScreenParameters
from screening.statistics.screen import ScreenOutcome, screen_scores

REPORTED_PROBLEMS = 10
SHOWN_COLUMNS = [
    *("gene", "name", "call", "direction", "q_value", "expression_effect", "location_effect"),
    *("normal_patients", "cancer_patients"),
]


@runtime_checkable
class Analysis(Protocol):
    """What `analyze_tissue` returns."""

    @property
    def kind(self) -> str: ...

    def open_table(self) -> IO[bytes]: ...


@as_input_errors()
def screen(
    scores: StrPath | pd.DataFrame | Analysis,
    *,
    out: StrPath | None = None,
    cancer: str = "",
    cohort: str = "",
    normal: str | Iterable[str] = (),
    subtype: str = "",
    genes: StrPath | Iterable[StrPath] = (),
    triaged_genes: int | None = None,
    method: Literal["default", "paper"] = "default",
    design: Literal["auto", "paired", "unpaired"] = "auto",
    expression_margin: float = ScreenParameters.expression_margin,
    location_margin: float = ScreenParameters.location_margin,
    large_expression_change: float = ScreenParameters.large_expression_change,
    large_location_change: float = ScreenParameters.large_location_change,
) -> ScreenResult:
    """Tests normal against cancer tissue for each protein, as `markerlens screen --scores` does.

    Parameters
    ----------
    scores
        A row for each image, with `gene`, `condition`, `patient`, and `level_score` or class probabilities:
        a file, a DataFrame, or the result of `analyze_tissue` on a sample sheet.
    out
        If given, the folder to save the tables and the report in.
    cancer, cohort, normal, subtype
        The cancer, cohort, normal tissues and histology to compare, where the table holds several.
    genes
        Only these genes, or those that a file lists.
    triaged_genes
        Correct over this many genes, if the table's were chosen from more by the same patients.
    method
        "paper" is the published test, which compares images and not patients.
    design
        "auto" pairs each patient's tissues if 80% of each arm is matched.
    expression_margin, location_margin
        The smallest change that matters, in levels (0 to 3) and in nuclear share (0 to 1).
    large_expression_change, large_location_change
        The change in one patient that counts towards a subgroup, in the same units.

    Raises
    ------
    InputError
        If an argument or the whole table cannot be used. Single bad rows are listed in `problems`.
    """
    if not isinstance(triaged_genes or 0, Real) or (triaged_genes or 0) < 0:
        raise InputError(f"The triaged genes are a count, which cannot be negative, not {triaged_genes!r}")
    cancer, cohort, subtype = ("" if text is None else str(text) for text in (cancer, cohort, subtype))
    parameters = ScreenParameters(
        method=method,
        design=design,
        expression_margin=_as_float(expression_margin),
        location_margin=_as_float(location_margin),
        large_expression_change=_as_float(large_expression_change),
        large_location_change=_as_float(large_location_change),
    )
    gene_arguments = [str(to_path(text)) for text in _as_texts(genes)]
    wanted_genes = expand_genes(gene_arguments)
    inputs = [to_path(one).absolute() for one in (scores, *gene_arguments) if isinstance(one, str | PathLike)]
    if out is not None:
        protect_inputs(inputs, to_path(out), OUTPUT_FILES)

    name, stream = _open_scores(scores)
    with stream:
        table = read_scores(stream, name=name)
    normals = _as_texts(normal)
    selected, left_out = select_scores(
        table.scores, cancer=cancer, cohort=cohort, subtype=subtype, normals=normals, genes=wanted_genes
    )
    if table.problems:
        left_out["rows that could not be read"] = len(table.problems)
    notes = [*note_absent_genes(selected, wanted_genes), *check_scoring(selected), *table.notes]
    outcome = screen_scores(selected, parameters, triaged_genes=int(triaged_genes or 0))
    context = ReportContext(
        title=f"{cancer.capitalize() or 'Cancer'} against normal tissue",
        source=name,
        parameters=parameters,
        created=datetime.now(UTC),
        left_out=left_out,
        notes=(*notes, *table.problems[:REPORTED_PROBLEMS]),
    )
    result = ScreenResult(selected, notes, list(table.problems), outcome, context, inputs)
    if out is not None:
        result.save(out)
    return result


def _as_float(value: float) -> float:
    """JSON cannot hold NumPy's numbers. What is no number is left for ScreenParameters to refuse."""
    return float(value) if isinstance(value, Real) else value


def _as_texts(given: StrPath | Iterable[StrPath] | None) -> list[str]:
    """Missing values, as in a DataFrame's column, are dropped."""
    entries = given if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    texts = (fspath(one) if isinstance(one, PathLike) else str(one) for one in entries if pd.notna(one))
    return list(filter(None, texts))


def _open_scores(scores: object) -> tuple[str, IO[bytes]]:
    """The table's name in messages and in the report, and its content."""
    if isinstance(scores, str | PathLike):
        return to_path(scores).name, to_path(scores).open("rb")
    if isinstance(scores, pd.DataFrame):
        return "The DataFrame", open_as_csv(scores)
    if isinstance(scores, Analysis) and scores.kind == "tissue":
        return "tissue.csv", scores.open_table()
    raise InputError(
        f"The scores must be a path, a DataFrame or the result of analyze_tissue, not {type(scores).__name__}"
    )


@dataclass(frozen=True, repr=False, eq=False)
class ScreenResult:
    """`scores` are the rows that were screened, and `problems` describe those that could not be read."""

    scores: pd.DataFrame
    notes: list[str]
    problems: list[str]
    _outcome: ScreenOutcome
    _context: ReportContext
    _inputs: list[Path]

    @cached_property
    def table(self) -> pd.DataFrame:
        """A row for each protein, by rank: results.csv."""
        return _as_saved(rounded(self._outcome.results))

    @cached_property
    def antibodies(self) -> pd.DataFrame:
        """A row for each protein and antibody: antibodies.csv."""
        return _as_saved(rounded(self._outcome.antibodies))

    @cached_property
    def patients(self) -> pd.DataFrame:
        """A row for each patient, antibody and arm: patients.csv."""
        return _as_saved(rounded(self._outcome.patients, decimals=4))

    @property
    def counts(self) -> dict[str, int]:
        """The number of proteins by call, the strongest call first."""
        return self._outcome.results["call"].value_counts(sort=False).to_dict()

    @property
    def left_out(self) -> dict[str, int]:
        """The number of cores that did not count, by reason."""
        return all_left_out(self._outcome, self._context)

    def figure(self) -> Svg:
        """The volcano plot: each protein's P value against its effect."""
        return volcano_svg(self._outcome.results)

    def report(self) -> Html:
        """The text of report.html, with the evidence for each leading protein."""
        return Html(render_report(self._outcome, self.scores, self._context))

    @as_input_errors()
    def save(self, folder: StrPath) -> Path:
        """Writes what the command writes, and returns the folder."""
        out = to_path(folder)
        protect_inputs(self._inputs, out, OUTPUT_FILES)
        write_outputs(self._outcome, self.scores, self._context, out)
        return out

    def __len__(self) -> int:
        return len(self._outcome.results)

    def __repr__(self) -> str:
        return f"<ScreenResult: {self._headline()}>"

    def _repr_html_(self) -> str:
        left_out = [f"Cores left out, {reason}: {cores:,}" for reason, cores in self.left_out.items()]
        headline = f"{self._context.title}: {self._headline()}"
        return summary_html(headline, self.table, SHOWN_COLUMNS, [*left_out, *self.notes, *self.problems])

    def _headline(self) -> str:
        counts = ", ".join(f"{number:,} {call.replace('_', ' ')}" for call, number in self.counts.items())
        unread = f"; unreadable rows: {len(self.problems):,}" if self.problems else ""
        return f"{len(self):,} protein{'s' * (len(self) != 1)} ({counts}){unread}"


def _as_saved(table: pd.DataFrame) -> pd.DataFrame:
    """An empty cell is missing, as when pandas reads the file."""
    return table.mask(table.isin([""])).reset_index(drop=True)
