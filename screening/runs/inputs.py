"""The table that a run is computed from: a row per core and protein, in the form of a score table."""

import json
from collections.abc import Mapping, Sequence
from operator import attrgetter
from typing import Any

import numpy as np
import pandas as pd
from django.db.models import QuerySet, TextField
from django.db.models.functions import Cast

from atlas.models import Classifier, GeneSummary, Prediction, Review, State, Task
from imaging.vocabulary import LEVELS, TISSUE_LOCATIONS
from screening.runs.scope import CoreSet
from screening.scores.reading import LEVEL_COLUMNS, LOCATION_COLUMNS

COLUMNS = [
    *(
        "gene",
        "name",
        "antibody",
        "condition",
        "tissue",
        "patient",
        "image",
        "status",
        "flags",
        "reliability",
    ),
    *("level_score", *LEVEL_COLUMNS, *LOCATION_COLUMNS),
    *("classifier", "release", "protein_id", "core_id", "analysis_id", "review_id"),
]
_STATUS_OF_STATE = {State.PENDING: "not analysed yet", State.RUNNING: "not analysed yet", "": "not fetched"}
AWAITED = sorted(set(_STATUS_OF_STATE.values()))
_AXES = {
    Task.TISSUE_LEVEL: ("level", LEVELS, LEVEL_COLUMNS),
    Task.TISSUE_LOCATION: ("location", TISSUE_LOCATIONS, LOCATION_COLUMNS),
}


def gather_inputs(scope: CoreSet, classifiers: Mapping[str, Classifier]) -> pd.DataFrame:
    """Every score comes from these classifiers or from a curator. Rows are ordered by protein."""
    cores = frame_of(
        scope.cores,
        core_id="pk",
        antibody_id="antibody",
        tissue_id="tissue",
        patient="patient__name",
        image="name",
        analysis_id="analysis",
        state="analysis__state",
        flags="analysis__flags",
        review_id="review",
    )
    cores = cores.astype({"analysis_id": "Int64", "review_id": "Int64"}).fillna({"state": "", "flags": ""})
    cores["tissue"] = cores["tissue_id"].map({tissue.pk: tissue.name for tissue in scope.tissues})
    cores["condition"] = cores["tissue_id"].map({tissue.pk: tissue.condition for tissue in scope.tissues})
    shares_name = cores["image"].duplicated(keep=False)
    cores["image"] = cores["image"].mask(shares_name, cores["image"] + " #" + cores["core_id"].astype(str))
    for task, (_, classes, columns) in _AXES.items():
        cores[columns] = (
            _probabilities(scope, classifiers[task], classes).reindex(cores["analysis_id"]).to_numpy()
        )
    cores["status"] = cores["state"].replace(_STATUS_OF_STATE)
    _apply_reviews(cores)
    cores["level_score"] = (cores[LEVEL_COLUMNS].to_numpy() @ np.arange(len(LEVELS))).round(6)
    cores["classifier"] = "+".join(str(classifiers[task].pk) for task in _AXES)
    table = cores.merge(_targets(scope), on="antibody_id").sort_values(["protein_id", "core_id"])
    return table[COLUMNS].reset_index(drop=True)


def frame_of(rows: QuerySet[Any], **columns: Any) -> pd.DataFrame:
    return pd.DataFrame(list(rows.values_list(*columns.values())), columns=list(columns))


def _probabilities(scope: CoreSet, classifier: Classifier, classes: Sequence[str]) -> pd.DataFrame:
    """By analysis. A class that the classifier lacks has probability 0."""
    predictions = Prediction.objects.filter(
        classifier=classifier, analysis__in=scope.cores.values("analysis")
    )
    stored = frame_of(predictions, analysis="analysis", text=Cast("probabilities", TextField()))
    parsed = json.loads(f"[{','.join(stored['text'].tolist())}]")  # One call is far faster than one a row.
    table = pd.DataFrame(parsed, index=stored["analysis"].astype("Int64"), columns=list(classes), dtype=float)
    return table.dropna(how="all").fillna(0)


def _apply_reviews(cores: pd.DataFrame) -> None:
    """A curator's label overrules the prediction and the flags. An accepted one keeps its finer score."""
    # By id, since a curator may have decided again while the cores were read.
    parts = ["decision", "level", "location"]
    standing = Review.objects.only(*parts).in_bulk(cores["review_id"].dropna().tolist())
    reviews = pd.DataFrame(map(attrgetter(*parts), standing.values()), index=list(standing), columns=parts)
    reviews = reviews.reindex(cores["review_id"]).fillna("")
    accepted = (reviews["decision"] == Review.Decision.ACCEPT).to_numpy()
    for axis, classes, columns in _AXES.values():
        predicted = cores[columns].to_numpy(copy=True)
        reviewed = reviews[axis].to_numpy()[:, None] == np.array(classes, dtype=object)
        agrees = accepted & ~np.isnan(predicted[:, 0]) & (predicted.argmax(axis=1) == reviewed.argmax(axis=1))
        cores[columns] = np.where((reviewed.any(axis=1) & ~agrees)[:, None], reviewed, predicted)
    graded = (reviews["level"] != "").to_numpy()
    cores.loc[graded, ["status", "flags"]] = [State.OK.value, ""]
    cores.loc[(reviews["decision"] == Review.Decision.EXCLUDE).to_numpy(), "status"] = "excluded by a curator"


def _targets(scope: CoreSet) -> pd.DataFrame:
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
    # The tables' grade is of the Atlas's own staining, so a lab's antibody does not get it.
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
