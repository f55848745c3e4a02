"""Markers of a subgroup: a large change in some patients, which hardly moves a mean."""

import numpy as np
import pandas as pd

from screening.statistics.arms import ratio
from screening.statistics.axes import EXPRESSION, Axis
from screening.statistics.comparison import Sample
from screening.statistics.parameters import ScreenParameters

MIN_PATIENTS = 3
MIN_SHARE = 0.1
MAX_SHARE = 2 / 3
# A slide effect shifts everyone; a subgroup also stands this far, in large changes, from the other patients.
MIN_GAP = 0.8


def find_subgroups(sample: Sample, axis: Axis, parameters: ScreenParameters) -> pd.DataFrame:
    """A row for each antibody and direction that has a subgroup: `assay`, `subgroup`, `subgroup_share`."""
    groups, large = sample.groups, axis.large_change(parameters)
    normals = sample.rows[sample.normal]
    typical = normals.groupby("assay")[axis.score].median().reindex(range(groups.size)).to_numpy()
    changes = sample.changes(axis.score, typical)
    patients = groups.count(sample.cancer)
    verbs = ("gained", "lost") if axis is EXPRESSION else (axis.rise, axis.fall)
    found = []
    for verb, shifts in zip(verbs, (changes, -changes), strict=True):
        far = shifts >= large - 1e-9
        count = groups.count(sample.cancer & far)
        share = ratio(count, patients)
        gap = groups.mean(shifts, sample.cancer & far) - groups.mean(shifts, sample.cancer & ~far)
        flagged = (
            sample.tested
            & (count >= MIN_PATIENTS)
            & (share >= MIN_SHARE)
            & (share <= MAX_SHARE)
            & (gap >= MIN_GAP * large)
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
