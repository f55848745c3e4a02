"""Rows for cores, for patients, and for a protein in a tissue. The scores are those that a screen reads."""

import pandas as pd

from atlas.analysis.classifiers import active_classifiers
from atlas.models import Prediction, Task, Tissue
from screening.exports.selection import PARENTS, Chunk
from screening.runs.inputs import frame_of, gather_inputs
from screening.runs.scope import CoreSet
from screening.scores.reading import LEVEL_COLUMNS, LOCATION_COLUMNS
from screening.statistics.cores import usable_cores
from screening.statistics.patients import patient_means

_PATIENT = [*PARENTS, "tissue_id", "tissue", "condition", "patient_id", "patient"]
_MEANS = ["level_score", "nuclear_share", *LOCATION_COLUMNS]
CORE_COLUMNS = [
    *(*_PATIENT, "batch_id", "core_id", "image", "status", "reason", "flags"),
    *("level", "level_score", "h_score", "location", *LEVEL_COLUMNS, *LOCATION_COLUMNS),
    *("histology", "decision", "review_id", "analysis_id", "classifier"),
]
PATIENT_COLUMNS = [*_PATIENT, "cores", "core_ids", *_MEANS]


def core_rows(chunk: Chunk) -> pd.DataFrame:
    classifiers = active_classifiers()
    scope = CoreSet(chunk.targets, chunk.cores, tissues=list(Tissue.objects.all()))
    scores = gather_inputs(scope, classifiers).drop(columns=["gene", "name", "antibody", "image"])
    facts = frame_of(
        chunk.cores,
        core_id="pk",
        antibody_id="antibody",
        tissue_id="tissue",
        patient_id="patient",
        batch_id="batch",
        image="name",
        histology="histology",
        reason="analysis__reason",
        h_score="analysis__measurements__h_score",
        decision="review__decision",
        level="review__level",
        location="review__location",
    )
    rows = scores.merge(facts, on="core_id").merge(chunk.parents, on=["protein_id", "antibody_id"])
    for axis, task in (("level", Task.TISSUE_LEVEL), ("location", Task.TISSUE_LOCATION)):
        predictions = Prediction.objects.filter(
            classifier=classifiers[task], analysis__in=chunk.cores.values("analysis")
        )
        labels = dict(predictions.values_list("analysis", "label"))
        pairs = zip(rows[axis].fillna("").tolist(), rows["analysis_id"].tolist(), strict=True)
        rows[axis] = [reviewed or labels.get(analysis, "") for reviewed, analysis in pairs]
    return rows


def patient_rows(chunk: Chunk) -> pd.DataFrame:
    """Means over the cores that a screen would count."""
    cores = core_rows(chunk)
    # One name for each patient under one antibody in one tissue keeps the tissues apart.
    cores["group"] = cores.groupby(["protein_id", "antibody_id", "tissue_id", "patient_id"]).ngroup()
    scores = cores.drop(columns="tissue").assign(patient=cores["group"], image=cores["core_id"])
    means = patient_means(usable_cores(scores)[0])
    means = means.assign(group=means["patient"].astype(int), core_ids=means["images"])
    patients = cores.drop_duplicates("group")[["group", *_PATIENT]]
    return patients.merge(means[["group", "cores", "core_ids", *_MEANS]], on="group").sort_values("group")


def protein_tissue_rows(chunk: Chunk) -> pd.DataFrame:
    """Each patient weighs the same, however many cores and antibodies they have."""
    subject = [*PARENTS[:-2], "tissue_id", "tissue", "condition"]
    means = dict.fromkeys(_MEANS, "mean")
    patients = patient_rows(chunk).groupby([*subject, "patient_id"], as_index=False)
    proteins = patients.agg({"cores": "sum", **means}).groupby(subject, as_index=False)
    return proteins.agg({"patient_id": "size", "cores": "sum", **means}).rename(
        columns={"patient_id": "patients"}
    )
