"""Measures the screen on nulls and known changes, and rewrites the figures in docs/statistics.md.

python -m benchmarks.calibration
"""

import argparse
import re
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from benchmarks import screen_controls as controls
from benchmarks.machine import CHECKOUT, samples_folder
from benchmarks.simulated_scores import simulate_scores
from screening.scores.reading import read_scores
from screening.statistics.parameters import CALLS, ScreenParameters
from screening.statistics.screen import screen_scores

SPLITS = 20
SIMULATED_PROTEINS = 10_000
METHODS: dict[str, Callable[[pd.DataFrame], pd.DataFrame]] = {
    "Default": controls.screen_antibodies,
    "Margin test alone": controls.plain_margin_test,
    "`--method paper`": partial(controls.screen_antibodies, method="paper"),
}
SCENARIOS: dict[str, dict[str, Any]] = {
    "As above": {},
    "Expression scores only": {"location": False},
    "Screens of 40 proteins, too few to pool": {"proteins": 40},
    "Slides differ by SD 0.42 (0.3 for each arm)": {"slide_deviation": 0.42},
    "Patients differ by SD 0.6": {"patient_deviation": 0.6},
    "Changes of 1.5 levels": {"change": 1.5},
    "Changes of 1 level": {"change": 1},
    "Changes of 1 level; 20 against 20 patients on one slide": {
        "change": 1,
        "normal_patients": 20,
        "cancer_patients": 20,
        "slide_deviation": 0,
    },
}


def load(name: str) -> pd.DataFrame:
    with (samples_folder() / "scores" / name).open("rb") as stream:
        return read_scores(stream, name=name).scores


def controls_table(scores: pd.DataFrame) -> str:
    labels = controls.label_antibodies(scores)
    splits = [controls.split_null(scores, seed=seed) for seed in range(SPLITS)]
    titles = [
        f"Split null called (mean of {SPLITS} splits)",
        f"Unchanged called (of {labels['unchanged'].sum()})",
        f"Changed called (of {labels['changed'].sum()})",
        "AUC of the ranking",
    ]
    rows = [["Target", "at most 5%", "at most 6%", "at least 15%", "at least 0.80"]]
    for name, screen in METHODS.items():
        screened = screen(scores).loc[labels.index]
        called = screened["p_value"] <= 0.05
        rows.append(
            [
                name,
                f"{np.mean([(screen(split)['p_value'] <= 0.05).mean() for split in splits]):.1%}",
                *(_share_with_interval(called[labels[kind]]) for kind in ("unchanged", "changed")),
                f"{controls.ranking_auc(screened['rank'], labels):.2f}",
            ]
        )
    candidates = labels[controls.screen_antibodies(scores).loc[labels.index, "call"] == "candidate"]
    return (
        f"{_table(['', *titles], rows)}\n\nOf the default's {len(candidates)} candidate antibodies, the "
        f"pathologists saw a change in {candidates['changed'].sum()} and none at all in "
        f"{candidates['unchanged'].sum()}."
    )


def fresh_check(scores: pd.DataFrame, *, seen: pd.DataFrame) -> str:
    fresh = scores[~scores["antibody"].isin(seen["antibody"])]
    labels = controls.label_antibodies(fresh)
    screened = controls.screen_antibodies(fresh).loc[labels.index]
    unchanged, changed = (screened.loc[labels[kind], "p_value"] <= 0.05 for kind in ("unchanged", "changed"))
    return (
        f"On the antibodies that only literature22.csv holds, the default calls {unchanged.sum()} of "
        f"{len(unchanged)} unchanged and {changed.sum()} of {len(changed)} changed, with AUC "
        f"{controls.ranking_auc(screened['rank'], labels):.2f}."
    )


def simulation_table() -> str:
    rows = []
    for name, changes in SCENARIOS.items():
        settings: dict[str, Any] = {"proteins": 2000} | changes
        screens = min(SIMULATED_PROTEINS // settings["proteins"], 100)
        counts: pd.Series = sum(
            controls.discovery_counts(simulate_scores(seed=seed, **settings)) for seed in range(screens)
        )
        pairs = (("false", "candidates"), ("found", "planted"), ("false_subgroups", "unchanged"))
        rows.append([name, *(_share(counts[part], counts[whole]) for part, whole in pairs)])
    return _table(["Simulated", "Candidates that are false", "Changes found", "False subgroup flags"], rows)


def literature_table() -> str:
    rows = []
    for name, method in (
        ("literature22.csv", "default"),
        ("literature22.csv", "paper"),
        ("literature22_seven_models.csv", "paper"),
    ):
        calls = screen_scores(load(name), ScreenParameters(method=method)).results["call"]
        rows.append([name, method, *(str((calls == call).sum()) for call in CALLS)])
    return _table(["Scores", "Method", *(f"`{call}`" for call in CALLS)], rows)


def _share(part: int, whole: int) -> str:
    return f"{part / whole:.1%} ({part:,} of {whole:,})" if whole else "no candidates"


def _share_with_interval(called: pd.Series) -> str:
    low, high = stats.binomtest(int(called.sum()), len(called)).proportion_ci(method="wilson")
    return f"{called.mean():.1%} ({low * 100:.0f} to {high * 100:.0f})"


def _table(titles: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in (titles, ["---"] * len(titles), *rows))


def with_figures(page: str, figures: dict[str, str]) -> str:
    """The page with each figure between its `<!-- name -->` and the next `<!-- end -->`."""
    for name, figure in figures.items():
        block = re.search(rf"<!-- {name} -->\n(.*?)<!-- end -->", page, re.DOTALL)
        if block is None:
            raise SystemExit(f"The page has no block <!-- {name} -->")
        page = f"{page[: block.start(1)]}{figure}\n{page[block.end(1) :]}"
    return page


def main() -> None:
    parser = argparse.ArgumentParser(description="Regenerates the screen's calibration figures.")
    parser.add_argument("--page", type=Path, default=CHECKOUT / "docs" / "statistics.md")
    page = parser.parse_args().page
    colon = load("colon_cohort.csv")
    figures = {
        "controls": controls_table(colon),
        "fresh": fresh_check(load("literature22.csv"), seen=colon),
        "simulation": simulation_table(),
        "literature": literature_table(),
    }
    print("\n\n".join(figures.values()))
    page.write_text(with_figures(page.read_text("utf-8"), figures), "utf-8")


if __name__ == "__main__":
    main()
