"""What holds for any table, however ragged."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from atlas.files.columns import LOCATION_COLUMNS
from screening.statistics.parameters import CALLS
from tests.support.score_tables import screen

seeded = settings(derandomize=True, deadline=None, max_examples=8)
MODES = [{}, {"design": "paired"}, {"design": "unpaired"}, {"method": "paper"}]


@st.composite
def tables(draw):
    """Uneven arms, shared patients, repeated images, ties and absent scores."""
    random = np.random.default_rng(draw(st.integers(0, 10_000)))
    rows, patients = draw(st.sampled_from([150, 40, 5, 1])), draw(st.sampled_from([40, 6]))
    sizes = {"gene": 3, "antibody": 2, "patient": patients, "image": 3}
    table = pd.DataFrame({name: random.integers(size, size=rows).astype(str) for name, size in sizes.items()})
    table["condition"] = random.choice(["normal", "cancer"], rows)
    raised = (table["condition"] == "cancer") & (table["gene"] == "0")
    table["level_score"] = random.choice([0, 0.7, 1, 1, np.nan], rows) + 2 * raised
    table[LOCATION_COLUMNS] = random.dirichlet([0.3, 0.2, 0.1], rows)
    table.loc[random.random(rows) < 0.2, LOCATION_COLUMNS] = np.nan
    return table


@seeded
@given(tables(), st.sampled_from(MODES))
def test_row_order_changes_nothing(table, mode):
    first, second = screen(table, **mode), screen(table.sample(frac=1, random_state=0), **mode)
    for name in ("results", "antibodies", "patients"):
        pd.testing.assert_frame_equal(getattr(first, name), getattr(second, name), check_exact=True)


@pytest.mark.parametrize("mode", MODES, ids=str)
@seeded
@given(tables())
def test_every_gene_gets_one_consistent_row(mode, table):
    outcome = screen(table, **mode)
    results = outcome.results
    tested = results.dropna(subset="p_value")
    assert sorted(results["gene"]) == sorted(set(table["gene"]))
    assert results["rank"].tolist() == list(range(1, len(results) + 1))
    assert results["call"].map(CALLS.index).is_monotonic_increasing
    assert (results["p_value"].isna() == (results["call"] == "too_few_patients")).all()
    assert (results["p_value"].isna() == (results["reason"] != "")).all()
    assert tested["p_value"].between(0, tested["q_value"] + 1e-12).all()
    assert (tested["direction"] != "").all()
    assert not (tested["expression_low"] > tested["expression_effect"]).any()
    if "method" not in mode:
        counted = outcome.patients.query("not_counted == ''")["cores"].sum()
        assert counted + sum(outcome.left_out.values()) == len(table)


@seeded
@given(tables())
def test_repeating_every_row_adds_no_evidence(table):
    once, thrice = (screen(*[table] * times).results.set_index("gene").sort_index() for times in (1, 3))
    np.testing.assert_allclose(once["p_value"], thrice["p_value"])


@seeded
@given(tables())
def test_mirroring_the_scales_flips_effects_and_keeps_p(table):
    table = table.assign(level_score=table["level_score"] / 2 + 0.75)  # Detected either way up.
    mirrored = table.assign(
        level_score=3 - table["level_score"],
        p_nuclear=table["p_cytoplasmic"],
        p_cytoplasmic=table["p_nuclear"],
    )
    one, other = (screen(each).antibodies.sort_values(["gene", "antibody"]) for each in (table, mirrored))
    np.testing.assert_allclose(one["p_value"], other["p_value"])
    for effect in ("expression_effect", "location_effect"):
        np.testing.assert_allclose(one[effect], -other[effect], atol=1e-12)


@seeded
@given(tables())
def test_a_wider_margin_never_lowers_p(table):
    narrow, wide = (
        screen(table, expression_margin=margin, location_margin=margin / 5).results.set_index("gene")
        for margin in (0.3, 0.8)
    )
    assert not (wide["p_value"] - narrow["p_value"] < -1e-12).any()
