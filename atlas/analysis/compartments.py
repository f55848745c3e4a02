"""Keeps all current cores of one antibody in one compartment. It reads no pixels.

Whatever changes an antibody's current cores or their analyses settles it afterwards.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from operator import itemgetter
from typing import Any

from django.db import transaction
from django.db.models import QuerySet

from atlas.models import Analysis, Antibody, CompartmentScores, TissueImage
from atlas.storage.database import ROWS_AT_ONCE, in_parts
from imaging.tissue.options import WHOLE_CELL


def settle_compartments(antibody_ids: Iterable[int]) -> None:
    """Takes one antibody's lock at a time, so of two workers the later sees the other's core."""
    for antibody in sorted(set(antibody_ids)):
        with transaction.atomic(savepoint=False):
            Antibody.objects.select_for_update(no_key=True).only("pk").get(pk=antibody)
            if moves := _needed_moves(list(_rows(TissueImage.objects.filter(antibody=antibody)))):
                _move(moves)


def unsettled_antibodies() -> Iterator[int]:
    """Those that a killed process left unsettled."""
    rows = _rows(TissueImage.objects.filter(analysis__isnull=False).order_by("antibody"))
    for antibody, cores in groupby(rows.iterator(), key=itemgetter(0)):
        if _needed_moves(list(cores)):
            yield antibody


def _rows(cores: Any) -> QuerySet[Any, Any]:
    columns = ("antibody", "compartment", "analysis", "analysis__compartment", "analysis__staining")
    return cores.current().values_list(*columns)


def _needed_moves(rows: Sequence[tuple[Any, ...]]) -> dict[int, str]:
    """By analysis: its compartment, where that is not the one in use.

    Cores that were given no compartment follow those that were, or else the stain of all the cores.
    """
    if not any(used for *_, used, _ in rows):
        return {}
    given = {own for _, own, *_ in rows if own}
    shared = given.pop() if len(given) == 1 else _by_stain([stain for *_, stain in rows if stain])
    return {analysis: own or shared for _, own, analysis, used, _ in rows if used and used != (own or shared)}


def _by_stain(stains: Sequence[dict[str, float]]) -> str:
    from imaging.tissue.grading import Staining, choose_compartment

    return choose_compartment([Staining(**stain) for stain in stains]) if stains else WHOLE_CELL


def _move(moves: dict[int, str]) -> None:
    from atlas.analysis.predictions import follow_measurements

    for analyses in in_parts(Analysis, moves, size=ROWS_AT_ONCE):
        stored = CompartmentScores.objects.filter(analysis__in=analyses)
        scores = dict(stored.values_list("analysis", "measurements"))
        for pk in analyses.values_list("pk", flat=True):
            measurements = scores[pk][moves[pk]] if pk in scores else {}
            Analysis.objects.filter(pk=pk).update(compartment=moves[pk], measurements=measurements)
        follow_measurements(analyses.filter(pk__in=scores))
