import numpy as np
import pandas as pd
import pytest
from scipy import stats

from atlas.files.columns import LOCATION_COLUMNS
from screening.scores.reading import read_scores
from tests.support.score_tables import cores, result, screen


def test_every_row_is_a_sample_and_antibodies_are_pooled():
    normal, cancer = np.random.default_rng(0).dirichlet([3, 2, 1], (2, 6))
    tables = [
        cores(map(tuple, normal[part]), map(tuple, cancer[part]), antibody=str(part), patient="one")
        for part in (slice(2), slice(2, 6))
    ]
    row, expected = result(*tables, method="paper"), stats.ttest_ind(normal, cancer).pvalue
    assert [row[f"paper_{column}"] for column in LOCATION_COLUMNS] == pytest.approx(expected)
    assert row.p_value == result(*tables).paper_p == pytest.approx(expected.min())


def test_each_arm_is_named_by_a_vote_and_not_by_its_mean():
    row = result(cores([0, 0, 3], [3, 3, 1]), method="paper")
    assert (row.normal_level, row.cancer_level) == ("not_detected", "high")


def screen_sample(path, method):
    with path.open("rb") as stream:
        return screen(read_scores(stream, name=path.name).scores, method=method).results.set_index("gene")


def test_the_published_p_values_are_reproduced(samples):
    results = screen_sample(samples / "scores/literature22_seven_models.csv", "paper")
    published = pd.read_csv(samples / "scores/literature22_published_p.csv", index_col="gene")
    for location in ("cytoplasmic", "both", "nuclear"):
        ours = results.loc[published.index, f"paper_p_{location}"]
        np.testing.assert_allclose(ours, published[f"p_value_{location}"], rtol=1e-6)
    assert (results["call"] == "candidate").sum() == 18


def test_stacking_models_helps_the_published_method_and_not_the_default(samples):
    single, stacked = (samples / f"scores/literature22{end}.csv" for end in ("", "_seven_models"))
    assert (screen_sample(single, "paper")["call"] == "candidate").sum() == 7
    p_values = [screen_sample(path, "default")["p_value"].sort_index() for path in (single, stacked)]
    np.testing.assert_allclose(*p_values, rtol=1e-6)
