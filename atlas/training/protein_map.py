"""Computes and stores the map of proteins."""

from collections import defaultdict
from typing import Any

import numpy as np
from django.db import transaction

from atlas.analysis.patterns import patterns_by_cell_line
from atlas.errors import InputError
from atlas.models import Field, Job, Protein, ProteinMap, Review, State, Target
from atlas.storage.database import ROWS_AT_ONCE
from atlas.training.cards import words
from atlas.training.dataset import stored_rows
from atlas.training.labels import prefer_real
from atlas.work.progress import Progress, no_progress
from imaging.fluorescence.features import CELL_FAMILY
from imaging.fluorescence.pattern_calls import combine_fields
from imaging.learning.clustering import MIN_PROTEINS, map_proteins
from imaging.statistics import nan_mean
from imaging.vocabulary import PATTERNS

NAMING_SHARE = 0.5


def compute_protein_map(*, progress: Progress = no_progress) -> ProteinMap:
    """Replaces the stored map."""
    progress(0, "Reading features")
    fields = _fields_by_protein()
    if len(fields) < MIN_PROTEINS:
        raise InputError(
            f"A map needs analysed fields of at least {MIN_PROTEINS} proteins, not {len(fields)}"
        )
    proteins, called = Protein.objects.in_bulk(fields), _patterns(list(fields))
    patterns = np.array([[name in called.get(pk, ()) for name in PATTERNS] for pk in fields])
    progress(0.3, f"Laying out {len(fields):,} proteins")
    means = np.array([nan_mean(np.array(own), np.ones(len(own))) for own in fields.values()], np.float32)
    coordinates, cluster_of = map_proteins(means, patterns)
    points = [
        {
            "protein": pk,
            "gene": proteins[pk].gene,
            "name": proteins[pk].name,
            "x": round(x, 4),
            "y": round(y, 4),
            "cluster": cluster + 1,
            "fields": len(fields[pk]),
            "patterns": list(called.get(pk, ())),
        }
        for pk, (x, y), cluster in zip(fields, coordinates.tolist(), cluster_of.tolist(), strict=True)
    ]
    clusters = [_cluster(index + 1, patterns[cluster_of == index]) for index in range(cluster_of.max() + 1)]
    with transaction.atomic():
        ProteinMap.objects.all().delete()
        return ProteinMap.objects.create(points=points, clusters=clusters)


def protein_map_job(job: Job, progress: Progress) -> dict[str, Any]:
    return {"map": compute_protein_map(progress=progress).pk}


def _fields_by_protein() -> dict[int, list[np.ndarray]]:
    """Each usable field's mean over its cells."""
    analysed = Field.objects.current().filter(analysis__state=State.OK)
    usable = analysed.exclude(review__decision=Review.Decision.EXCLUDE)
    antibody_of = dict(prefer_real(usable).values_list("analysis", "antibody"))
    by_antibody = defaultdict(list)
    by_protein: dict[int, list[np.ndarray]] = defaultdict(list)
    for analysis, features, weights in stored_rows(sorted(antibody_of), [CELL_FAMILY]):
        by_antibody[antibody_of[analysis]].append(nan_mean(features.values, weights).astype(np.float32))
    for protein, antibody in Target.objects.current().order_by("protein").values_list("protein", "antibody"):
        if antibody in by_antibody:
            by_protein[protein] += by_antibody[antibody]
    return by_protein


def _patterns(protein_ids: list[int]) -> dict[int, tuple[str, ...]]:
    """From reviews and predictions, over all cell lines."""
    return {
        protein: combine_fields(
            np.array([line.call.probabilities for line in lines]), np.array([line.cells for line in lines])
        ).patterns
        for start in range(0, len(protein_ids), ROWS_AT_ONCE)
        for protein, lines in patterns_by_cell_line(protein_ids[start : start + ROWS_AT_ONCE]).items()
    }


def _cluster(number: int, patterns: np.ndarray) -> dict[str, Any]:
    ranked = sorted(zip(PATTERNS, patterns.mean(axis=0).tolist(), strict=True), key=lambda pair: -pair[1])
    shares = {pattern: round(share, 3) for pattern, share in ranked if share}
    common = [words(pattern) for pattern, share in shares.items() if share >= NAMING_SHARE]
    name = " + ".join(common) or ", ".join(["various", *map(words, list(shares)[:2])]).replace(",", ":", 1)
    return {"cluster": number, "name": name, "proteins": len(patterns), "patterns": shares}
