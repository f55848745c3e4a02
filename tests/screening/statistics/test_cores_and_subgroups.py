import numpy as np
import pytest

from atlas.errors import InputError
from tests.support.score_tables import CYTOPLASMIC, NUCLEAR, cores, result, screen


def test_flagged_and_unusable_cores_are_left_out_by_reason():
    table = cores([1, 1], [2, 2, 2, 0, 0, np.nan], status="ok", flags="")
    table.loc[4, "flags"] = "white_assumed"
    table.loc[5, "flags"] = "white_assumed; Blur"
    table.loc[6, "status"] = "Unusable"
    outcome = screen(table)
    assert outcome.left_out == {"no score": 1, "quality: blurred": 1, "status unusable": 1}
    assert outcome.results.loc[0, ["expression_effect", "cancer_patients"]].tolist() == [1, 3]


@pytest.mark.parametrize(
    ("column", "message"), [("classifier", "classifiers"), ("cohort", "cohorts"), ("tissue", "cancer types")]
)
def test_unlike_scores_are_never_mixed(column, message):
    with pytest.raises(InputError, match=rf"mix {message} \(one, two\)"):
        screen(cores([1, 1], [2, 2, 2], **{column: ["one"] * 4 + ["two"]}))


@pytest.mark.parametrize("matched", [True, False])
def test_a_loss_in_nine_of_sixty_is_flagged_and_its_patients_named(matched):
    random = np.random.default_rng(0)
    normal, cancer = random.normal(2.4, 0.2, (2, 60))
    cancer[:9] = 0.1
    outcome = screen(cores(normal, cancer, matched=matched))
    row = outcome.results.iloc[0]
    assert (row.call, row.subgroup) == ("no_evidence", "lost in 9 of 60 patients")
    assert row.subgroup_share == row.large_change_share == 0.15
    lost = outcome.patients.query("large_change == 'lost'")
    assert lost["patient"].str[1:].astype(int).tolist() == list(range(9))
    np.testing.assert_allclose(
        lost["expression_change"], 0.1 - (normal[:9] if matched else np.median(normal))
    )


def test_a_subgroup_shows_even_without_enough_donors_for_a_test():
    row = result(cores([CYTOPLASMIC], [NUCLEAR] * 3 + [CYTOPLASMIC] * 9))
    assert (row.call, row.subgroup) == ("too_few_patients", "more nuclear in 3 of 12 patients")


@pytest.mark.parametrize(
    ("normal", "cancer"),
    [
        ([3] * 3, [0] * 12),
        ([3] * 3, [0] * 2 + [3] * 10),
        ([3] * 3, [1.4] * 4 + [1.7] * 8),
        ([0] * 3 + [3] * 9, [0] * 3 + [3] * 9),
    ],
    ids=["everyone", "two patients", "a shifted slide", "as common in normal tissue"],
)
def test_what_is_no_subgroup(normal, cancer):
    assert result(cores(normal, cancer)).subgroup == ""
