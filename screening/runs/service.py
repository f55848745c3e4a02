"""Runs a saved screen and stores the run, for the command, the API, the pages and the schedule."""

import hashlib
import json
import tempfile
from collections.abc import Iterator, Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

import pandas as pd
from django.db.models import F
from django.utils import timezone

from atlas.analysis.classifiers import active_classifiers
from atlas.analysis.patterns import locations_in_words
from atlas.analysis.predictions import predict_with
from atlas.analysis.queue import require_reanalysed
from atlas.analysis.thumbnails import core_thumbnail
from atlas.catalog.vocabulary import release_rank
from atlas.errors import InputError
from atlas.files.tables.writing import csv_text
from atlas.models import Blob, Classifier, Job, ScorerVersion, Task, TissueImage, User
from atlas.models.kinds import CORE
from atlas.storage.blobs import store_bytes, store_stream
from atlas.storage.database import insert_plain
from atlas.work.progress import Progress, no_progress
from imaging.versions import RELEASE
from screening.models import Result, Screen, ScreenRun, TriageRecord
from screening.report.cards import choose_leaders
from screening.report.context import ReportContext
from screening.report.formats import counted
from screening.report.outputs import records, rounded, write_outputs
from screening.report.page import all_left_out
from screening.runs.comparison import summarise_changes
from screening.runs.files import INPUTS, PATIENTS, Packed, Span, pack_by_gene
from screening.runs.inputs import AWAITED, SEVERAL_COMPARTMENTS, gather_inputs
from screening.runs.screens import Scope, find_scope
from screening.statistics.parameters import ScreenParameters
from screening.statistics.screen import ScreenOutcome, screen_scores

THUMBNAIL_SIDE = 360
ROWS_PER_TRANSACTION = 1000
_RESULT_COLUMNS = (
    *("gene", "name", "antibody", "rank", "call", "p_value", "q_value"),
    *("expression_effect", "location_effect", "normal_patients", "cancer_patients"),
)


def run_screen(
    screen: Screen,
    *,
    user: User | None = None,
    only_if_changed: bool = False,
    progress: Progress = no_progress,
) -> ScreenRun | None:
    """The new run. With `only_if_changed`, None if the latest run had the same question and inputs.

    Raises ReanalysisError while some of its cores await a new scorer, or version of the cohort's scoring.
    """
    started = timezone.now()  # Later reviews may be missing from the run.
    progress(0, "Gathering scores")
    classifiers = active_classifiers()
    scope = find_scope(screen)
    if not scope.cores.exists():
        raise InputError(
            f"{screen.cohort} has no images of {screen.cancer} or its normal tissue for these proteins"
        )
    inputs, version = _inputs_of_one_scoring(screen, scope, classifiers)
    if inputs["status"].isin(AWAITED).all():
        raise InputError(
            "None of the cores is analysed yet: run `markerlens process`, or wait for the workers"
        )
    question, packed = _question(screen, scope), pack_by_gene(csv_text(inputs).encode(), inputs["gene"])
    fingerprint = hashlib.sha256(json.dumps(question, sort_keys=True).encode() + packed.data).hexdigest()
    latest = screen.runs.finished().order_by("pk").values_list("fingerprint", flat=True).last()
    if only_if_changed and latest == fingerprint:
        return None

    progress(0.4, "Testing proteins")
    parameters = ScreenParameters(**question["parameters"])
    outcome = screen_scores(inputs, parameters, triaged_genes=question["triaged_genes"])
    run = ScreenRun(
        screen=screen,
        question=question,
        provenance=_provenance(classifiers, version, inputs),
        fingerprint=fingerprint,
        created_by=user,
        created_at=started,
    )
    progress(0.6, "Writing the report")
    context = _report_context(run, scope, inputs, outcome)
    run.left_out, run.notes = all_left_out(outcome, context), list(context.notes)
    _store(run, outcome, inputs, packed, context)
    return run


def current_run(screen: Screen, *, progress: Progress = no_progress) -> ScreenRun:
    """The latest run, or a new one if the question or the inputs have changed."""
    return run_screen(screen, only_if_changed=True, progress=progress) or screen.runs.finished().latest("pk")


def screen_job(job: Job, progress: Progress) -> dict[str, Any]:
    screen = Screen.objects.get(pk=job.arguments["screen"])
    # An attempt that was cut off may already have stored its run.
    run = run_screen(screen, user=job.created_by, only_if_changed=job.attempts > 1, progress=progress)
    return {"run": (run or screen.runs.finished().latest("pk")).pk}


def _inputs_of_one_scoring(
    screen: Screen, scope: Scope, classifiers: Mapping[str, Classifier]
) -> tuple[pd.DataFrame, ScorerVersion | None]:
    """Reads again if a version was applied or undone meanwhile, or an outdated core came into effect."""
    while True:
        version = ScorerVersion.objects.filter(
            cohort=screen.cohort_id, cohort__scorer_version=F("pk")
        ).first()
        history = ScorerVersion.objects.filter(cohort=screen.cohort_id).values_list("pk", "undone_at")
        before = set(history)
        require_reanalysed(scope.cores)
        for task in CORE.tasks:
            predict_with(classifiers[task])
        inputs = gather_inputs(scope, classifiers)
        used = inputs[["scorer", "scoring_version"]].dropna(subset="scorer").fillna(0)
        is_present = (used["scorer"] >= CORE.analysis_version) & (
            used["scoring_version"] == (version.number if version else 0)
        )
        if is_present.all() and before == set(history.all()):
            return inputs, version


def _question(screen: Screen, scope: Scope) -> dict[str, Any]:
    triaged = screen.triaged_genes
    if triaged is None and screen.cohort.is_atlas:
        triaged = TriageRecord.objects.filter(cancer=screen.cancer).values_list("genes", flat=True).first()
    normals = scope.cores.filter(tissue__is_cancer=False).values_list("tissue__name", flat=True)
    return {
        "name": screen.name,
        "cohort": screen.cohort.name,
        "simulated": screen.cohort.simulated,
        "cancer": screen.cancer,
        "pair": sorted(scope.pair.normals),
        "normals": sorted(normals.distinct()),
        "subtype": screen.subtype,
        "genes": screen.genes,
        "parameters": asdict(ScreenParameters(**screen.parameters)),
        "triaged_genes": triaged or 0,
    }


def _provenance(
    classifiers: Mapping[str, Classifier], version: ScorerVersion | None, inputs: pd.DataFrame
) -> dict[str, Any]:
    used = (classifiers[task] for task in CORE.tasks)
    return {
        "software": RELEASE,
        "scorer": CORE.analysis_version,
        "scoring_version": version
        and {
            "id": version.pk,
            "number": version.number,
            "thresholds": version.thresholds,
            "taught": bool(version.type_correction),
            "note": version.note,
        },
        "classifiers": {
            row.task: {"id": row.pk, "name": row.name, "fingerprint": row.fingerprint} for row in used
        },
        "atlas_releases": sorted(set(inputs["release"].unique()) - {""}, key=release_rank),
    }


def _report_context(
    run: ScreenRun, scope: Scope, inputs: pd.DataFrame, outcome: ScreenOutcome
) -> ReportContext:
    question, screen = run.question, run.screen
    leaders = inputs[inputs["gene"].isin(pd.concat(choose_leaders(outcome.results))["gene"])]
    genes = dict(leaders[["protein_id", "gene"]].to_numpy().tolist())
    cores = dict(leaders[["image", "core_id"]].to_numpy().tolist())

    def thumbnail(image: str) -> bytes | None:
        blob = Blob.objects.filter(pk__in=TissueImage.objects.filter(pk=cores[image]).values("blob")).first()
        return core_thumbnail(blob, side=THUMBNAIL_SIDE) if blob else None

    provenance = {
        f"{Task(task).aspect} classifier": f"{used['name']} (#{used['id']})"
        for task, used in run.provenance["classifiers"].items()
    }
    provenance["scorer"] = run.scorer_in_words
    if releases := run.provenance["atlas_releases"]:
        provenance["Atlas release"] = ", ".join(releases)
    subtype = f" ({screen.subtype})" if screen.subtype else ""
    normals = " and ".join(question["normals"]) or "tissue"
    arms = f"{screen.cancer}{subtype} and normal {normals}"
    return ReportContext(
        title=f"{screen.cancer.capitalize()}{subtype} against normal {normals}",
        source=screen.cohort.name,
        parameters=ScreenParameters(**question["parameters"]),
        created=run.created_at,
        simulated=screen.cohort.simulated,
        left_out=scope.outside,
        provenance=provenance | {"inputs fingerprint": run.fingerprint[:16]},
        uses_atlas=screen.cohort.is_atlas,
        thumbnail=thumbnail,
        fluorescence={
            genes[protein]: words
            for protein, words in locations_in_words(genes, cohort_id=screen.cohort_id).items()
        },
        notes=_notes(screen, scope, inputs),
        materials=_materials(run, inputs, arms=arms),
    )


def _materials(run: ScreenRun, inputs: pd.DataFrame, *, arms: str) -> list[str]:
    used, releases = run.provenance["classifiers"], run.provenance["atlas_releases"]
    source = "the Human Protein Atlas" if run.screen.cohort.is_atlas else f"the cohort “{run.screen.cohort}”"
    release = f" (release {', '.join(releases)})" if releases else ""
    sentences = [
        f"The cores, of {arms}, came from {source}{release}.",
        f"Levels were predicted by “{used[Task.TISSUE_LEVEL]['name']}” and locations by "
        f"“{used[Task.TISSUE_LOCATION]['name']}”, and cores that failed quality checks were left out.",
        f"Cells were found and graded by the {run.scorer_in_words}.",
    ]
    if version := run.provenance["scoring_version"]:
        weak, moderate, strong = version["thresholds"]
        taught = ", and its tissue types were taught on the cohort’s own cores" * version["taught"]
        sentences.append(
            f"Its thresholds of weak, moderate and strong DAB were optical densities of {weak:.3g}, "
            f"{moderate:.3g} and {strong:.3g}{taught}."
        )
    if reviewed := inputs.loc[inputs["review_id"].notna(), "core_id"].nunique():
        sentences.append(f"Curators accepted, corrected or excluded {counted(reviewed, 'core')}.")
    return sentences


def _notes(screen: Screen, scope: Scope, inputs: pd.DataFrame) -> list[str]:
    notes = []
    screened = set(inputs["protein_id"].tolist())
    if absent := [gene for gene, found in scope.watched.items() if not found or found.pk not in screened]:
        notes.append(f"On the watch list, but without cores in this comparison: {', '.join(absent)}")
    if not (inputs["condition"] == "normal").any():
        notes.append(
            f"No core is of the normal tissue that {screen.cancer} is compared with: see `markerlens pair`"
        )
    if mixed := sorted(set(inputs.loc[inputs["status"] == SEVERAL_COMPARTMENTS, "name"])):
        notes.append(
            f"Left out until the sheets give each antibody one compartment: cores of {', '.join(mixed)}"
        )
    return notes


def _store(
    run: ScreenRun,
    outcome: ScreenOutcome,
    inputs: pd.DataFrame,
    packed_inputs: Packed,
    context: ReportContext,
) -> None:
    """The results are written in several transactions, so the run stays hidden until it is `complete`."""
    run.files = {}
    with tempfile.TemporaryDirectory() as folder:
        write_outputs(outcome, inputs, context, Path(folder))
        for path in sorted(Path(folder).iterdir()):
            with path.open("rb") as stream:
                run.files[path.name] = store_stream(stream, extension=path.suffix[1:]).pk
        patients = pack_by_gene(Path(folder, "patients.csv").read_bytes(), outcome.patients["gene"])
    packed = {INPUTS: packed_inputs, PATIENTS: patients}
    run.files |= {name: store_bytes(file.data, extension="csv.gz").pk for name, file in packed.items()}
    run.calls = outcome.results["call"].value_counts().to_dict()
    previous = run.screen.last_run()
    run.save()

    proteins = dict(inputs[["gene", "protein_id"]].drop_duplicates().to_numpy().tolist())
    spans = {
        gene: {name: found[gene] for name, (_, found) in packed.items() if gene in found} for gene in proteins
    }
    for table in map(rounded, (outcome.results, outcome.antibodies)):
        for start in range(0, len(table), ROWS_PER_TRANSACTION):
            insert_plain(_results(run, table.iloc[start : start + ROWS_PER_TRANSACTION], proteins, spans))
    run.changes = summarise_changes(previous, run) if previous else {}
    run.complete = True
    run.save(update_fields=["changes", "complete"])


def _results(
    run: ScreenRun, table: pd.DataFrame, proteins: Mapping[str, int], spans: Mapping[str, Mapping[str, Span]]
) -> Iterator[Result]:
    for details in records(table):
        row = {column: details.pop(column) for column in _RESULT_COLUMNS if column in details}
        yield Result(
            run=run,
            protein_id=proteins[row["gene"]],
            per_antibody="antibody" in row,
            details=details,
            spans=spans[row["gene"]],
            **row,
        )
