import numpy as np
import pandas as pd
import pytest

from benchmarks import screen_controls as controls
from benchmarks.calibration import with_figures
from benchmarks.simulated_scores import simulate_scores
from screening.scores.reading import read_scores
from tests.support.score_tables import screen


@pytest.fixture(scope="module")
def colon(samples):
    with (samples / "scores/colon_cohort.csv").open("rb") as stream:
        return read_scores(stream, name="colon_cohort.csv").scores


def test_real_controls(colon):
    labels = controls.label_antibodies(colon)
    screened = controls.screen_antibodies(colon).loc[labels.index]
    called = screened["p_value"] <= 0.05
    assert called[labels["unchanged"]].mean() <= 0.06
    assert called[labels["changed"]].mean() >= 0.15
    assert controls.ranking_auc(screened["rank"], labels) >= 0.8


def test_the_split_null_passes_the_default_and_catches_the_published_method(colon):
    split = controls.split_null(colon, seed=0)
    default, paper = (controls.screen_antibodies(split, method=name) for name in ("default", "paper"))
    assert np.mean(default["p_value"] <= 0.05) <= 0.05 < np.mean(paper["p_value"] <= 0.05)


def test_the_answer_key_is_never_read(colon):
    pd.testing.assert_frame_equal(screen(colon).results, screen(colon.drop(columns="atlas_location")).results)


def test_simulated_changes_are_found_among_slide_effects():
    counts = controls.discovery_counts(simulate_scores(proteins=2000, seed=100))
    assert counts["false"] <= 0.1 * counts["candidates"]
    assert counts["found"] >= 0.9 * counts["planted"]


def test_slides_that_differ_more_than_the_margin_allows_for_are_measured_and_find_nothing():
    outcome = screen(simulate_scores(proteins=2000, changed_share=0, slide_deviation=0.45, location=False))
    assert outcome.slide_scatter == {"expression": pytest.approx(0.45, abs=0.05)}
    assert (outcome.results["call"] == "candidate").sum() <= 1


def test_proteins_that_triage_picked_say_nothing_about_slides():
    picked = simulate_scores(proteins=200, changed_share=0.7, change=0.7, location=False)
    assert screen(picked, triaged_genes=200).slide_scatter
    assert not screen(picked, triaged_genes=10_000).slide_scatter


def test_figures_replace_only_their_own_blocks():
    page = "a\n<!-- one -->\nold\n<!-- end -->\nb\n<!-- two -->\n<!-- end -->\n"
    assert with_figures(page, {"one": "1", "two": "2"}) == page.replace("old", "1").replace(
        "two -->", "two -->\n2"
    )
