"""Markers of a subgroup: a large change in some patients, which hardly moves a mean."""

import numpy as np
import pandas as pd

from screening.statistics.arms import ratio
from screening.statistics.axes import Axis
from screening.statistics.parameters import ScreenParameters
from screening.statistics.sample import Sample

MIN_PATIENTS = 3
MIN_SHARE = 0.1
MAX_SHARE = 2 / 3
# A slide effect shifts everyone; a subgroup also stands this far, in large changes, from the other patients.
MIN_GAP = 0.8


def patient_changes(samples: list[Sample], parameters: ScreenParameters, patients: pd.Index) -> pd.DataFrame:
    """Each cancer patient's change on each axis, and `large_change`, in words, where there is one."""
    table = pd.DataFrame({"large_change": ""}, index=patients)
    for sample in samples:
        axis = sample.axis
        changes = pd.Series(_changes(sample), index=sample.rows.index)[sample.cancer].reindex(patients)
        table[f"{axis.name}_change"] = changes
        for verb, sign in zip(axis.verbs, (1, -1), strict=True):
            earlier = table.loc[_is_large(changes * sign, axis, parameters), "large_change"]
            table.loc[earlier.index, "large_change"] = (earlier + f";{verb}").str.lstrip(";")
    return table


def find_subgroups(sample: Sample, parameters: ScreenParameters) -> pd.DataFrame:
    """A row for each antibody and direction that has a subgroup: `assay`, `subgroup`, `subgroup_share`."""
    groups, axis, changes = sample.groups, sample.axis, _changes(sample)
    patients = groups.count(sample.cancer)
    found = []
    for verb, shifts in zip(axis.verbs, (changes, -changes), strict=True):
        far = _is_large(shifts, axis, parameters)
        count = groups.count(sample.cancer & far)
        share = ratio(count, patients)
        gap = groups.mean(shifts, sample.cancer & far) - groups.mean(shifts, sample.cancer & ~far)
        flagged = (
            (count >= MIN_PATIENTS)
            & (share >= MIN_SHARE)
            & (share <= MAX_SHARE)
            & (gap >= MIN_GAP * axis.large_change(parameters))
            & (share > 2 * groups.mean(far, sample.normal))
        )
        found += [
            (assay, f"{verb} in {count[assay]} of {patients[assay]} patients", share[assay])
            for assay in np.flatnonzero(flagged)
        ]
    types = {"assay": int, "subgroup": str, "subgroup_share": float}
    return pd.DataFrame(found, columns=list(types)).astype(types)


def summarise_subgroups(found: pd.DataFrame, owners: np.ndarray, size: int) -> pd.DataFrame:
    """For each owner (a protein or an antibody), the subgroups of the antibody that has the largest."""
    ordered = found.sort_values(["subgroup_share", "assay"], ascending=[False, True], kind="stable")
    by_assay = ordered.groupby("assay", sort=False).agg({"subgroup": "; ".join, "subgroup_share": "max"})
    by_owner = by_assay.groupby(owners[by_assay.index]).first().reindex(range(size))
    return by_owner.assign(subgroup=by_owner["subgroup"].fillna(""))


def _changes(sample: Sample) -> np.ndarray:
    """Unpaired patients are measured from the normal median, which one odd donor cannot move."""
    normal = sample.rows[sample.normal].groupby("assay")[sample.axis.score].median()
    return sample.changes(sample.axis.score, normal.reindex(range(sample.groups.size)).to_numpy())


def _is_large(shifts: np.ndarray, axis: Axis, parameters: ScreenParameters) -> np.ndarray:
    return shifts >= axis.large_change(parameters) - 1e-9
