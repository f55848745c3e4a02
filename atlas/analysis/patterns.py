"""A protein's fluorescence pattern in each cell line, from its fields' predictions and reviews."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
from django.db.models import Q, QuerySet, TextField
from django.db.models.functions import Cast

from atlas.files.tables.values import cell_line_key
from atlas.models import Classifier, Field, GeneSummary, Prediction, Review, Target, Task
from imaging.fluorescence.pattern_calls import PatternCall, by_pattern, combine_fields
from imaging.vocabulary import ATLAS_LOCATIONS_BY_PATTERN, PATTERNS, pattern_of

# A field's cell line, number of cells, probabilities and flags.
type _FieldRow = tuple[str, int, list[float], str]


@dataclass(frozen=True)
class CellLinePattern:
    cell_line: str
    fields: int
    cells: int
    call: PatternCall


def patterns_by_cell_line(
    protein_ids: Collection[int], *, cohort_id: int | None = None, fields: QuerySet[Field] | None = None
) -> dict[int, list[CellLinePattern]]:
    """By protein. A curator's locations replace the prediction, and excluded fields are left out."""
    targets = Target.objects.current().filter(protein__in=protein_ids)
    if cohort_id:
        targets = targets.filter(antibody__cohort=cohort_id)
    fields = Field.objects.current() if fields is None else fields
    fields = fields.filter(antibody__in=targets.values("antibody"), analysis__isnull=False)
    predictions = Prediction.objects.filter(
        analysis__in=fields.values("analysis"), classifier__active=True, classifier__task=Task.FIELD_PATTERN
    )
    predicted = dict(predictions.values_list("analysis", "probabilities"))
    by_antibody = defaultdict(list)
    for antibody, cell_line, analysis, flags, cells, decision, locations in fields.order_by("pk").values_list(
        "antibody",
        "cell_line",
        "analysis",
        "analysis__flags",
        "analysis__measurements__cells",
        "review__decision",
        "review__locations",
    ):
        reviewed = dict.fromkeys(filter(None, map(pattern_of, locations or [])), 1.0)
        probabilities = reviewed if locations else by_pattern(predicted.get(analysis, {}))
        if probabilities and decision != Review.Decision.EXCLUDE:
            ordered = [probabilities.get(name, 0) for name in PATTERNS]
            by_antibody[antibody].append((cell_line, cells or 0, ordered, "" if locations else flags))
    grouped: dict[int, dict[str, list[_FieldRow]]] = defaultdict(lambda: defaultdict(list))
    for protein, antibody in targets.values_list("protein", "antibody"):
        for row in by_antibody[antibody]:
            grouped[protein][cell_line_key(row[0])].append(row)
    return {
        protein: [_combine(rows) for _, rows in sorted(cell_lines.items())]
        for protein, cell_lines in grouped.items()
    }


def atlas_locations(protein_ids: Collection[int]) -> dict[int, list[str]]:
    """By protein: the main locations in the newest release that gives any."""
    labelled = GeneSummary.objects.current().filter(kind=GeneSummary.Kind.SUBCELLULAR)
    rows = labelled.filter(protein__in=protein_ids).order_by("release_rank").values_list("protein", "labels")
    return {protein: labels["main"] for protein, labels in rows if labels["main"]}


def fields_showing(pattern: str) -> QuerySet[Field]:
    """The fields with the pattern in a curator's decision, or else in the active prediction."""
    names = "|".join((pattern, *ATLAS_LOCATIONS_BY_PATTERN[pattern]))
    active = Classifier.objects.filter(active=True, task=Task.FIELD_PATTERN).only("pk").first()
    predicted = Prediction.objects.filter(classifier=active, label__regex=f"(^|;)({names})(;|$)")
    reviews = Review.objects.filter(field__isnull=False).alias(text=Cast("locations", TextField()))
    return Field.objects.current().filter(
        Q(review=None, analysis__in=predicted.values("analysis"))
        | Q(review__in=reviews.filter(text__regex=f'"({names})"').values("pk"))
    )


def locations_in_words(protein_ids: Collection[int], *, cohort_id: int) -> dict[int, str]:
    """The predicted patterns where fields were analysed, and else the Atlas's own main locations."""
    words = {
        protein: f"{', '.join(main)} (the Atlas's annotation)"
        for protein, main in atlas_locations(protein_ids).items()
    }
    for protein, cell_lines in patterns_by_cell_line(protein_ids, cohort_id=cohort_id).items():
        words[protein] = "; ".join(
            ", ".join(line.call.patterns).replace("_", " ")
            + (f" in {line.cell_line}" if line.cell_line else "")
            + (" (uncertain)" if line.call.uncertain else "")
            for line in cell_lines
        )
    return words


def _combine(rows: list[_FieldRow]) -> CellLinePattern:
    names, cells, probabilities, flags = zip(*rows, strict=True)
    return CellLinePattern(
        names[0], len(rows), sum(cells), combine_fields(np.array(probabilities), np.array(cells), flags)
    )
