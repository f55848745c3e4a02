"""Fills an empty PostgreSQL database with a simulated Atlas: rows in full, and one picture for all images.

Each protein has an antibody, 25 cores of colon and colorectal cancer, and two fields of 25 cells.
"""

import io
import json
from typing import Any

from django.db import connection, models
from django.db.models import F
from PIL import Image

from atlas.analysis.classifiers import active_classifiers
from atlas.catalog.cohorts import ensure_cohort
from atlas.models import (
    Analysis,
    Annotation,
    Antibody,
    Batch,
    BatchItem,
    Cell,
    Field,
    Patient,
    Prediction,
    Protein,
    Review,
    Synonym,
    Target,
    Task,
    Tissue,
    TissueImage,
    User,
)
from atlas.storage.blobs import store_bytes
from imaging.versions import CORE_ANALYSIS_VERSION, FIELD_ANALYSIS_VERSION
from imaging.vocabulary import LEVELS, PATTERNS, TISSUE_LOCATIONS
from screening.runs.screens import build_screen, save_once
from screening.runs.service import run_screen

CORES, NORMAL_CORES, FIELDS, CELLS = 25, 3, 2, 25
PATIENTS, BATCHES = 14, 100
REVIEWED_ONE_IN = 50


class Sql(str):
    """An expression of `n`, the row's number from 1, or of the source's columns."""


def fill_images(proteins: int) -> None:
    _names(proteins)
    _cores(proteins * CORES)
    _fields(proteins * FIELDS, first_analysis=proteins * CORES)
    _execute("VACUUM ANALYZE")


def fill(proteins: int) -> None:
    """Also makes two curators, their reviews, and two real runs of one screen."""
    curators = [User.objects.create(username=name, role="admin") for name in ("first", "second")]
    fill_images(proteins)
    screen = save_once(build_screen(cancer="colorectal cancer"))
    run_screen(screen)
    _reviews(proteins * CORES // REVIEWED_ONE_IN, curators)
    _execute("VACUUM ANALYZE")
    run_screen(screen)
    _execute("VACUUM ANALYZE")


def _execute(statement: str, values: list[Any] | None = None) -> None:
    with connection.cursor() as cursor:
        cursor.execute(statement, values)


def _insert(model: type[models.Model], count: int, **given: Any) -> None:
    """`count` rows. A column that is not given has its default."""
    columns, expressions, values = [], [], []
    for field in model._meta.concrete_fields:
        if field.primary_key:
            continue
        value = given.get(field.attname, Sql("now()") if field.name == "created_at" else field.get_default())
        columns.append(f'"{field.column}"')
        if isinstance(value, Sql):
            expressions.append(value.replace("%", "%%"))
        else:
            expressions.append(f"%s::{field.cast_db_type(connection)}")
            values.append(field.get_db_prep_save(value, connection))
    # Checking half a million foreign keys one by one would take longer than all the rest.
    _execute("SET session_replication_role = replica")
    _execute(
        f"INSERT INTO {model._meta.db_table} ({', '.join(columns)}) "
        f"SELECT {', '.join(expressions)} FROM generate_series(1, {count}::bigint) n",
        values,
    )
    _execute("RESET session_replication_role")


def _pick(options: list[Any], index: str, cast: str = "text") -> Sql:
    listed = ", ".join(f"'{json.dumps(option) if cast == 'jsonb' else option}'" for option in options)
    return Sql(f"(ARRAY[{listed}]::{cast}[])[1 + ({index})::int]")


def _noise(seed: str, below: int) -> str:
    return f"abs(hashint8({seed}) % {below})"


def _names(proteins: int) -> None:
    cohort = ensure_cohort("Simulated Atlas", simulated=True)
    _insert(Batch, BATCHES, kind="sheet", name=Sql("'sheet-' || n"), state="done", compared_when="done")
    _insert(
        Protein,
        proteins,
        ensembl_id=Sql("'ENSG' || lpad(n::text, 11, '0')"),
        name=Sql("'SIM' || n"),
        folded_name=Sql("'sim' || n"),
    )
    alias = Sql("'alias' || n")
    _insert(Synonym, 3 * proteins, protein_id=Sql("(n + 2) / 3"), name=alias, folded_name=alias)
    name = Sql("'AB' || lpad(n::text, 6, '0')")
    _insert(Antibody, proteins, cohort_id=cohort.pk, name=name, key=name)
    _insert(Target, proteins, protein_id=Sql("n"), antibody_id=Sql("n"), batch_id=1)
    _insert(Patient, PATIENTS, cohort_id=cohort.pk, name=Sql("'p' || n"), folded_name=Sql("'p' || n"))


def _distributions(classes: tuple[str, ...], top: float) -> list[dict[str, float]]:
    rest = round((1 - top) / (len(classes) - 1), 4)
    return [{name: top if name == likeliest else rest for name in classes} for likeliest in classes]


def _predict(task: Task, classes: tuple[str, ...], count: int, index: str, **given: Any) -> None:
    """One in ten is uncertain, and one in twenty far from its label."""
    _insert(
        Prediction,
        count,
        **{"analysis_id": Sql("n")} | given,
        classifier_id=active_classifiers()[task].pk,
        label=_pick(list(classes), index),
        probabilities=_pick(_distributions(classes, 0.85), index, "jsonb"),
        confidence=Sql(f"0.45 + {_noise('n + 1', 500)} / 1000.0"),
        uncertain=Sql(f"{_noise('n + 1', 500)} < 50"),
        label_gap=Sql(f"CASE WHEN {_noise('n + 2', 20)} = 0 THEN 2 ELSE 0 END"),
    )


def _cores(count: int) -> None:
    normal = Tissue.objects.create(name="colon", is_cancer=False)
    cancer = Tissue.objects.create(name="colorectal cancer", is_cancer=True)
    picture = io.BytesIO()
    Image.new("RGB", (360, 360), "white").save(picture, "JPEG")
    antibody, place = Sql(f"1 + (n - 1) / {CORES}"), f"(n - 1) % {CORES}"
    is_normal, batch = f"{place} < {NORMAL_CORES}", Sql(f"1 + (n - 1) * {BATCHES} / {count}")
    name = Sql("'core-' || n || '.jpg'")
    _insert(
        TissueImage,
        count,
        antibody_id=antibody,
        name=name,
        key=name,
        patient_id=Sql(f"CASE WHEN {is_normal} THEN 1 + {place} ELSE 4 + ({place} - 3) / 2 END"),
        tissue_id=Sql(f"CASE WHEN {is_normal} THEN {normal.pk} ELSE {cancer.pk} END"),
        blob_id=store_bytes(picture.getvalue(), extension="jpg").pk,
        batch_id=batch,
        analysis_id=Sql("n"),
    )
    _insert(BatchItem, count, batch_id=batch, row=Sql("n"), name=name, outcome="added", core_id=Sql("n"))
    _insert(
        Analysis,
        count,
        core_id=Sql("n"),
        version=CORE_ANALYSIS_VERSION,
        recipe=Sql("md5(n::text)"),
        state="ok",
        pixel_size=0.4,
        measurements={"h_score": 120, "intensity": "moderate", "quantity": ">75%", "cells": 5000},
    )
    Analysis.objects.alias(place=F("pk") % 1000).filter(place=999).update(state="failed", reason="Simulated")
    # One protein in twenty is raised in cancer.
    raised = f"CASE WHEN ({antibody}) % 20 = 0 AND NOT {is_normal} THEN 2 ELSE 0 END"
    _predict(Task.TISSUE_LEVEL, LEVELS, count, f"{_noise('n', 2)} + {raised}")
    _predict(Task.TISSUE_LOCATION, TISSUE_LOCATIONS, count, f"({antibody}) % 3")
    _insert(
        Annotation,
        count // CORES * PATIENTS,
        antibody_id=Sql(f"1 + (n - 1) / {PATIENTS}"),
        patient_id=Sql(f"1 + n % {PATIENTS}"),
        tissue_id=cancer.pk,
        level=_pick(list(LEVELS), _noise("n", 4)),
        batch_id=1,
    )


def _fields(count: int, *, first_analysis: int) -> None:
    name, analysis = Sql("'field-' || n"), Sql(f"{first_analysis} + n")
    antibody = Sql(f"1 + (n - 1) / {FIELDS}")
    cell_line = _pick(["Simulated line A", "Simulated line B"], "n % 2")
    _insert(
        Field,
        count,
        antibody_id=antibody,
        name=name,
        key=name,
        cell_line=cell_line,
        batch_id=1,
        analysis_id=analysis,
    )
    _insert(
        Analysis,
        count,
        field_id=Sql("n"),
        version=FIELD_ANALYSIS_VERSION,
        recipe=Sql("md5(n::text)"),
        state="ok",
        pixel_size=0.08,
        measurements={"cells": CELLS},
    )
    rows = [[0.1] * len(PATTERNS)] * CELLS
    index = f"({antibody}) % {len(PATTERNS)}"
    _predict(Task.FIELD_PATTERN, PATTERNS, count, index, analysis_id=analysis, cell_probabilities=rows)
    _insert(
        Cell,
        count * CELLS,
        analysis_id=Sql(f"{first_analysis} + 1 + (n - 1) / {CELLS}"),
        label=Sql(f"1 + (n - 1) % {CELLS}"),
        x=100,
        y=100,
        area=900,
        on_border=False,
    )


def _reviews(count: int, curators: list[User]) -> None:
    """A decision on one core in fifty, and a second read of a tenth of those."""
    core = Sql(f"n * {REVIEWED_ONE_IN} - {CORES - 1}")
    for author, decision, rows in zip(
        curators, ("correct", "second_read"), (count, count // 10), strict=True
    ):
        level = _pick(list(LEVELS), _noise(f"n + {author.pk}", 4))
        _insert(Review, rows, core_id=core, decision=decision, level=level, author_id=author.pk)
    _execute(
        "UPDATE atlas_tissueimage AS core SET review_id = review.id FROM atlas_review AS review "
        "WHERE review.core_id = core.id AND review.decision = 'correct'"
    )
