"""The cores of a run whose regrading could most change a call."""

import io
import json
from dataclasses import astuple

import numpy as np
import pandas as pd

from atlas.files.columns import NUMBER_COLUMNS
from atlas.models.kinds import CORE
from atlas.review.uncertain import Doubt
from atlas.storage.picture_cache import derived_file, derived_key
from screening.models import ScreenRun
from screening.runs.packing import INPUTS, read_spans
from screening.statistics.axes import AXES, LOCATION, Axis
from screening.statistics.cores import usable_cores
from screening.statistics.parameters import CANDIDATE_Q, SUGGESTIVE_P
from screening.statistics.patients import is_undetected

VERSION = 2
PROTEINS = 100
MAX_CORES = 1000
# Proteins up to this P are near enough to a call for a core or two to matter.
NEAR_P = 0.2
# A core counts if it could move its arm's mean by this share of the axis.
MIN_SHIFT = 0.02


def influential_cores(run: ScreenRun) -> list[Doubt]:
    """The most influential first. A run never changes, so the ranking is cached."""

    def make() -> dict[str, bytes]:
        return {"influence.json": json.dumps(list(map(astuple, _rank(run)))).encode()}

    stored = derived_file(derived_key(VERSION, run.files[INPUTS], run.fingerprint), "influence.json", make)
    return [Doubt(kind, core, why, tuple(urgency)) for kind, core, why, urgency in json.loads(stored)]


def possible_shift(cores: pd.DataFrame, axis: Axis) -> pd.Series:
    """How far each core could move its arm's mean, in the axis's units: its weight times its likely error.

    The error is the SD of the core's own probabilities, plus its distance from the arm's median.
    """
    cores = cores[cores[axis.score].notna()]
    arm = cores.groupby(["assay", "is_cancer"])
    of_patient = cores.groupby(["assay", "is_cancer", "person"])[axis.score].transform("size")
    weight = 1 / (arm["person"].transform("nunique") * of_patient)
    distances = np.linspace(0, axis.top, len(axis.classes)) - cores[[axis.score]].to_numpy()
    spread = np.sqrt((cores[axis.probabilities].to_numpy() * distances**2).sum(axis=1))
    return weight * (spread + (cores[axis.score] - arm[axis.score].transform("median")).abs())


def slack(p_value: float, q_value: float) -> float:
    """One plus the orders of magnitude to the nearer threshold of a call, so that it can be a divisor."""
    ratios = np.maximum([p_value / SUGGESTIVE_P, q_value / CANDIDATE_Q], 1e-300)
    return 1 + float(np.abs(np.log10(ratios)).min())


def _rank(run: ScreenRun) -> list[Doubt]:
    near = run.results.filter(per_antibody=False, p_value__lte=NEAR_P).order_by("rank")[:PROTEINS]
    results = {str(result.protein_id): result for result in near}
    if not results:
        return []
    text = read_spans(run, INPUTS, [result.spans[INPUTS] for result in results.values()])
    texts = dict.fromkeys(("protein_id", "core_id", "antibody", "patient"), str)
    numbers = {column: [""] for column in NUMBER_COLUMNS}
    inputs = pd.read_csv(io.BytesIO(text), dtype=texts, keep_default_na=False, na_values=numbers)
    cores, assays, _ = usable_cores(inputs.assign(gene=inputs["protein_id"], image=inputs["core_id"]))
    cores["gene"] = cores["assay"].map(assays["gene"])
    cores.loc[is_undetected(cores), LOCATION.score] = np.nan
    doubts = []
    for axis in AXES:
        shifts = possible_shift(cores, axis)
        chosen = cores.assign(shift=shifts)[lambda table, top=axis.top: table["shift"] >= MIN_SHIFT * top]
        for gene, core, shift in chosen[["gene", "image", "shift"]].itertuples(index=False):
            result = results[gene]
            if (axis_p := result.details.get(f"{axis.name}_p")) is not None and axis_p <= NEAR_P:
                call = result.get_call_display().lower()
                why = (
                    f"Could move the {axis.name} effect of {result.name} ({call}) by {shift:.2f} {axis.unit}"
                )
                urgency = shift / axis.top / slack(result.p_value or 0, result.q_value or 0)
                doubts.append(Doubt(CORE.name, int(core), why, (urgency,)))
    return sorted(doubts, key=lambda doubt: doubt.urgency, reverse=True)[:MAX_CORES]
