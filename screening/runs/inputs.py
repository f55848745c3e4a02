"""Stored cores as a score table: what a run is computed from, and what the exports show."""

import json
from collections.abc import Mapping
from operator import attrgetter
from typing import Any

import numpy as np
import pandas as pd
from django.db.models import QuerySet, TextField
from django.db.models.functions import Cast

from atlas.analysis.compartments import settle_compartments
from atlas.files.columns import LEVEL_COLUMNS, LOCATION_COLUMNS, NUMBER_COLUMNS
from atlas.models import Classifier, GeneSummary, Prediction, Review, State, Task, Tissue, TissueImage
from atlas.models.analysis import EXCLUDED, NOT_ANALYSED, NOT_FETCHED
from imaging.vocabulary import LEVELS
from screening.runs.screens import Scope

SCORING_COLUMNS = ["compartment", "target", "scorer", "scoring_version"]
# The order is part of each run's fingerprint.
INPUT_COLUMNS = [
    *("gene", "name", "antibody", "condition", "tissue", "patient", "image"),
    *("status", "flags", "reliability", *NUMBER_COLUMNS),
    *SCORING_COLUMNS,
    *("classifier", "release", "protein_id", "core_id", "analysis_id", "review_id"),
]
AWAITED = (NOT_ANALYSED, NOT_FETCHED)
SEVERAL_COMPARTMENTS = "antibody given several compartments"
_STATUS_OF_STATE = {State.PENDING: NOT_ANALYSED, State.RUNNING: NOT_ANALYSED, "": NOT_FETCHED}
_PROBABILITIES = {Task.TISSUE_LEVEL: LEVEL_COLUMNS, Task.TISSUE_LOCATION: LOCATION_COLUMNS}


def gather_inputs(scope: Scope, classifiers: Mapping[str, Classifier]) -> pd.DataFrame:
    """The INPUT_COLUMNS, with a row for each core and each protein that its antibody binds, by protein."""
    cores = comparable_scores(scope.cores, classifiers)
    shares_name = cores["image"].duplicated(keep=False)
    cores["image"] = cores["image"].mask(shares_name, cores["image"] + " #" + cores["core_id"].astype(str))
    table = cores.merge(_targets(scope), on="antibody_id").sort_values(["protein_id", "core_id"])
    return table[INPUT_COLUMNS].reset_index(drop=True)


def comparable_scores(
    stored: QuerySet[TissueImage], classifiers: Mapping[str, Classifier], **lookups: str
) -> pd.DataFrame:
    """`core_scores` in which each antibody has one compartment, or else none of its cores counts."""
    cores, settled = core_scores(stored, classifiers, **lookups), set[int]()
    # A batch takes effect a moment before its antibodies are settled.
    while (mixed := _mixed_antibodies(cores)) - settled:
        settle_compartments(mixed)
        cores, settled = core_scores(stored, classifiers, **lookups), settled | mixed
    cores.loc[cores["antibody_id"].isin(mixed) & (cores["status"] == State.OK), "status"] = (
        SEVERAL_COMPARTMENTS
    )
    return cores


def _mixed_antibodies(cores: pd.DataFrame) -> set[int]:
    counted = cores[(cores["status"] == State.OK) & (cores["compartment"] != "")]
    antibodies = counted.drop_duplicates(["antibody_id", "compartment"])["antibody_id"]
    return set(antibodies[antibodies.duplicated()].tolist())


def core_scores(
    stored: QuerySet[TissueImage], classifiers: Mapping[str, Classifier], **lookups: str
) -> pd.DataFrame:
    """A row per core, with its status, labels and scores from these classifiers (by task) or from a curator.

    Each of `lookups` adds a column, as in `reason="analysis__reason"`.
    """
    cores = frame_of(
        stored,
        core_id="pk",
        antibody_id="antibody",
        tissue_id="tissue",
        patient="patient__name",
        image="name",
        analysis_id="analysis",
        status="analysis__state",
        flags="analysis__flags",
        compartment="analysis__compartment",
        target="analysis__target",
        scorer="analysis__version",
        scoring_version="analysis__scorer_version__number",
        review_id="review",
        **lookups,
    )
    cores = cores.astype(dict.fromkeys(("analysis_id", "review_id", "scorer", "scoring_version"), "Int64"))
    cores = cores.fillna(dict.fromkeys(("status", "flags", "compartment", "target"), ""))
    cores["status"] = cores["status"].replace(_STATUS_OF_STATE)
    tissues = Tissue.objects.all()
    cores["tissue"] = cores["tissue_id"].map({tissue.pk: tissue.name for tissue in tissues})
    cores["condition"] = cores["tissue_id"].map({tissue.pk: tissue.condition for tissue in tissues})
    for task, columns in _PROBABILITIES.items():
        predicted = _predictions(stored, classifiers[task]).reindex(cores["analysis_id"])
        read_in = predicted["compartment"].set_axis(cores.index)
        if (read_in.notna() & (cores["compartment"] != "") & (read_in != cores["compartment"])).any():
            return core_scores(stored, classifiers, **lookups)  # A worker has just settled an antibody anew.
        cores[columns] = predicted[list(task.classes)].to_numpy()
        cores[task.aspect] = predicted["label"].fillna("").to_numpy()
    _apply_reviews(cores)
    cores["level_score"] = (cores[LEVEL_COLUMNS].to_numpy() @ np.arange(len(LEVELS))).round(6)
    cores["classifier"] = "+".join(str(classifiers[task].pk) for task in _PROBABILITIES)
    return cores


def frame_of(rows: QuerySet[Any], **columns: Any) -> pd.DataFrame:
    """Each keyword names a column, and gives its lookup or expression."""
    return pd.DataFrame(list(rows.values_list(*columns.values())), columns=list(columns))


def _predictions(cores: QuerySet[TissueImage], classifier: Classifier) -> pd.DataFrame:
    """By analysis: the label, the compartment and each class's probability, 0 if the classifier lacks it."""
    predictions = Prediction.objects.filter(classifier=classifier, analysis__in=cores.values("analysis"))
    stored = frame_of(
        predictions,
        analysis="analysis",
        label="label",
        compartment="analysis__compartment",
        text=Cast("probabilities", TextField()),
    )
    parsed = json.loads(f"[{','.join(stored['text'].tolist())}]")  # One call is far faster than one a row.
    table = pd.DataFrame(parsed, columns=list(Task(classifier.task).classes), dtype=float)
    table = table.dropna(how="all").fillna(0)
    return stored.drop(columns="text").astype({"analysis": "Int64"}).join(table).set_index("analysis")


def _apply_reviews(cores: pd.DataFrame) -> None:
    """A curator's label overrules the prediction and the flags. An accepted one keeps its probabilities."""
    # By id, since a curator may have decided again while the cores were read.
    parts = ["decision", "level", "location"]
    by_id = Review.objects.only(*parts).in_bulk(cores["review_id"].dropna().tolist())
    reviews = pd.DataFrame(map(attrgetter(*parts), by_id.values()), index=list(by_id), columns=parts)
    reviews = reviews.reindex(cores["review_id"]).fillna("").set_axis(cores.index)
    cores["decision"] = reviews["decision"]
    accepted = (reviews["decision"] == Review.Decision.ACCEPT).to_numpy()
    for task, columns in _PROBABILITIES.items():
        labels = reviews[task.aspect]
        predicted = cores[columns].to_numpy(copy=True)
        reviewed = labels.to_numpy()[:, None] == np.array(task.classes, dtype=object)
        agrees = accepted & ~np.isnan(predicted[:, 0]) & (predicted.argmax(axis=1) == reviewed.argmax(axis=1))
        cores[columns] = np.where((reviewed.any(axis=1) & ~agrees)[:, None], reviewed, predicted)
        cores[task.aspect] = labels.where(labels != "", cores[task.aspect])
    cores.loc[reviews["level"] != "", ["status", "flags"]] = [State.OK.value, ""]
    cores.loc[reviews["decision"] == Review.Decision.EXCLUDE, "status"] = EXCLUDED


def _targets(scope: Scope) -> pd.DataFrame:
    targets = frame_of(
        scope.targets,
        antibody_id="antibody",
        protein_id="protein",
        gene="protein__ensembl_id",
        name="protein__name",
        antibody="antibody__name",
        release="antibody__release",
        reliability="antibody__reliability",
    )
    targets["gene"] = targets["gene"].mask(targets["gene"] == "", targets["name"])
    # The Atlas's tables grade its own staining, so their reliability does not apply to a lab's antibody.
    ungraded = scope.targets.exclude(antibody__release="").filter(antibody__reliability="")
    summaries = GeneSummary.objects.current().filter(
        protein__in=ungraded.values("protein"), kind=GeneSummary.Kind.NORMAL
    )
    grades = dict(
        summaries.exclude(reliability="").order_by("release_rank").values_list("protein", "reliability")
    )
    from_tables = targets["protein_id"].map(lambda protein: grades.get(protein, ""))
    targets["reliability"] = targets["reliability"].mask(targets["reliability"] == "", from_tables)
    return targets
