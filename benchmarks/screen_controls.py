"""Nulls and known changes on which the screen is calibrated."""

import numpy as np
import pandas as pd

from screening.statistics.inference import margin_p
from screening.statistics.parameters import ScreenParameters
from screening.statistics.screen import screen_scores

RELABELLED_PATIENTS = 3


def label_antibodies(scores: pd.DataFrame) -> pd.DataFrame:
    """Antibodies with two normal and three cancer patients, by the pathologists' `atlas_location`.

    `unchanged`: every cancer image has the normal location. `changed`: half or more differ.
    """
    normal, cancer = (scores[scores["condition"] == arm] for arm in ("normal", "cancer"))
    usual = normal.groupby("antibody")["atlas_location"].agg(lambda calls: calls.mode()[0])
    differing = (cancer["atlas_location"] != cancer["antibody"].map(usual)).groupby(cancer["antibody"]).mean()
    patients = scores.groupby(["antibody", "condition"])["patient"].nunique().unstack(fill_value=0)
    enough = patients.index[(patients["normal"] >= 2) & (patients["cancer"] >= 3)]
    return pd.DataFrame({"unchanged": differing == 0, "changed": differing >= 0.5}).loc[enough]


def split_null(scores: pd.DataFrame, *, seed: int) -> pd.DataFrame:
    """Each antibody's cancer patients, of whom three, with one core each, are relabelled as normal."""
    cancer = scores[scores["condition"] == "cancer"].sample(frac=1, random_state=seed)
    cancer = cancer[cancer.groupby("antibody")["patient"].transform("nunique") >= 2 * RELABELLED_PATIENTS]
    patients = cancer[["antibody", "patient"]].drop_duplicates().sort_values(["antibody", "patient"])
    relabelled = patients.sample(frac=1, random_state=seed).groupby("antibody").head(RELABELLED_PATIENTS)
    rest = cancer.merge(patients.drop(index=relabelled.index))
    return pd.concat([cancer.loc[relabelled.index].assign(condition="normal"), rest])


def screen_antibodies(scores: pd.DataFrame, *, method: str = "default") -> pd.DataFrame:
    """The screen's rows by antibody, computed without the pathologists' labels."""
    outcome = screen_scores(scores.drop(columns="atlas_location"), ScreenParameters(method=method))
    return outcome.antibodies.set_index("antibody")


def plain_margin_test(scores: pd.DataFrame) -> pd.DataFrame:
    """The simplest valid test, to compare with: nuclear share of patient means against a margin of 0.1."""
    share = scores["p_nuclear"] + scores["p_both"] / 2
    means = share.groupby([scores["antibody"], scores["condition"], scores["patient"]]).mean()
    arms = means.groupby(level=["antibody", "condition"]).agg(["mean", "var", "count"]).dropna().unstack()
    df = arms["count"].sum(axis=1) - 2
    variance = (arms["var"] * (arms["count"] - 1)).sum(axis=1, skipna=False) / df
    se = np.sqrt(variance * (1 / arms["count"]).sum(axis=1))
    effect = arms["mean"]["cancer"] - arms["mean"]["normal"]
    p = margin_p(effect.to_numpy(), se.to_numpy(), df.to_numpy(), 0.1)
    return pd.DataFrame({"p_value": p, "rank": p}, index=arms.index)


def ranking_auc(ranks: pd.Series, labels: pd.DataFrame) -> float:
    """The chance that a changed antibody ranks ahead of an unchanged one."""
    changed, unchanged = (ranks[labels.index[labels[kind]]].to_numpy() for kind in ("changed", "unchanged"))
    return float((np.sign(unchanged - changed[:, None]).mean() + 1) / 2)


def discovery_counts(scores: pd.DataFrame) -> pd.Series:
    """Screens a simulated table, and counts its candidates against the truth."""
    results = screen_scores(scores.drop(columns="truth"), ScreenParameters()).results.set_index("gene")
    planted = scores.groupby("gene")["truth"].first() != "none"
    called = results["call"].reindex(planted.index) == "candidate"
    return pd.Series(
        {
            "candidates": called.sum(),
            "false": (called & ~planted).sum(),
            "planted": planted.sum(),
            "found": (called & planted).sum(),
            "unchanged": (~planted).sum(),
            "false_subgroups": ((results["subgroup"] != "") & ~planted).sum(),
        }
    )
