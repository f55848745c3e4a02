import numpy as np
import pytest
from scipy import stats

from atlas.errors import InputError
from screening.report.cards import cautions
from screening.statistics.parameters import ScreenParameters
from tests.support.score_tables import CYTOPLASMIC, MIXED, NUCLEAR, cores, result, screen

NORMAL, CANCER = [0.6, 1.1, 1.4], [2.0, 2.9, 2.4, 3.0, 1.7, 2.6]
SPLIT = (0.5, 0.0, 0.5)


def test_unpaired_test_interval_and_words():
    row = result(cores(NORMAL, CANCER))
    tails = [stats.ttest_ind(np.add(CANCER, m), NORMAL, alternative="greater").pvalue for m in (-0.5, 0.5)]
    assert row.p_value == row.expression_p == pytest.approx(sum(tails))
    interval = stats.ttest_ind(CANCER, NORMAL).confidence_interval()
    assert (row.expression_low, row.expression_high) == pytest.approx(tuple(interval))
    assert row.expression_effect == pytest.approx(np.mean(CANCER) - np.mean(NORMAL))
    assert (row.call, row.type, row.direction) == ("candidate", "expression", "low → medium")
    assert (row.design, row.normal_patients, row.cancer_patients, row.changed_share) == ("unpaired", 3, 6, 1)


def test_matched_cohorts_are_paired_unless_told_otherwise():
    normal, cancer = [0.1, 0.9, 1.8, 0.4, 1.3], [1.5, 1.7, 2.9, 1.9, 2.0]
    table = cores(normal, cancer, matched=True).iloc[[3, 9, 0, 5, 7, 1, 8, 2, 4, 6]]
    for design, used, test in (
        ("auto", "paired", stats.ttest_rel),
        ("unpaired", "unpaired", stats.ttest_ind),
    ):
        row = result(table, design=design, expression_margin=0)
        assert (row.design, row.p_value) == (used, pytest.approx(test(cancer, normal).pvalue))


@pytest.mark.parametrize(
    ("normals", "design", "expected"),
    [(8, "auto", ("paired", 8, 8)), (7, "auto", ("unpaired", 7, 3)), (7, "paired", ("paired", 7, 7))],
)
def test_pairing_needs_four_fifths_of_each_arm(normals, design, expected):
    row = result(cores([1] * normals, [2] * 10, matched=True), design=design)
    assert (row.design, row.normal_patients, row.cancer_patients) == expected


def test_patients_who_agree_exactly_get_the_variance_floor():
    error = 0.25 * np.sqrt(1 / 2 + 1 / 3)
    assert result(cores([1, 1], [2, 2, 2])).p_value == pytest.approx(
        stats.t.sf(np.array([0.5, 1.5]) / error, 3).sum()
    )


def test_cores_are_averaged_within_a_patient():
    table = cores(NORMAL, CANCER)
    twins = [
        table.assign(level_score=table.level_score + step, image=table.image + str(step))
        for step in (-0.5, 0)
    ]
    assert result(*twins).p_value == pytest.approx(result(table).p_value)
    assert result(*twins).cancer_cores == 12


def test_a_difference_within_the_margin_is_no_evidence_however_many_patients():
    row = result(cores([1.0, 1.2] * 100, [1.3, 1.5] * 100))
    assert (row.call, row.type, row.direction) == ("no_evidence", "", "higher, still low")
    assert row.paper_p < 1e-30


@pytest.mark.parametrize(("factor", "called"), [(1.01, True), (0.98, False)])
def test_no_evidence_gives_the_effect_that_would_have_shown(factor, called):
    cancer = np.array([0.6, 1.1, 1.4, 1.0])
    row = result(cores(NORMAL, cancer))
    moved = cancer - row.expression_effect + factor * row.expression_detectable
    assert row.call == "no_evidence"
    assert (result(cores(NORMAL, moved)).p_value <= 0.05) == called


def test_too_few_patients_has_a_reason_no_figures_and_the_last_rank():
    outcome = screen(cores([0], [3] * 9, gene="FEW"), cores([1, 1], [1, 1, 1], gene="SAME"))
    few = outcome.results.iloc[1]
    assert (few.gene, few.call, few.direction, outcome.family) == ("FEW", "too_few_patients", "", 1)
    assert few[["p_value", "q_value", "expression_effect", "expression_detectable"]].isna().all()
    assert few.reason.endswith("has 1 and 9")


@pytest.mark.parametrize(
    ("normal", "cancer", "direction", "effect"),
    [
        (CYTOPLASMIC, NUCLEAR, "cytoplasmic → nuclear", 1),
        (NUCLEAR, MIXED, "nuclear → mixed", -0.5),
        (MIXED, (0.55, 0.0, 0.45), "mixed → cytoplasmic", -0.05),
        (CYTOPLASMIC, (0.55, 0.45, 0.0), "more in the nucleus, still cytoplasmic", 0.225),
        (MIXED, (0.3, 0.4, 0.3), "less mixed", 0),
        ((0.7, 0.0, 0.3), (0.5, 0.4, 0.1), "more mixed, still cytoplasmic", 0),
    ],
)
def test_relocations(normal, cancer, direction, effect):
    row = result(cores([normal] * 3, [cancer] * 6))
    assert (row.call, row.type, row.direction) == ("candidate", "location", direction)
    assert (row.location_effect, row.changed_share) == (pytest.approx(effect), 1)


@pytest.mark.parametrize(("start", "call"), [(0.42, "candidate"), (0.1, "no_evidence")])
def test_a_small_shift_counts_only_if_the_likeliest_location_changes(start, call):
    normal, cancer = ((1 - nuclear, 0.0, nuclear) for nuclear in (start, start + 0.18))
    assert result(cores([normal] * 10, [cancer] * 10)).call == call


def test_words_follow_the_evidence_and_not_a_class_boundary():
    across = cores([1.49] * 6, [1.51] * 6)
    assert result(across).direction == "stays between low and medium"
    assert result(across, method="paper").direction == "low → medium"
    slight = result(cores([1.0] * 200, [1.1] * 200), expression_margin=0)
    assert (slight.call, slight.direction) == ("candidate", "higher, still low")


def test_a_test_on_few_of_the_patients_says_how_few():
    unstained = [(0.4, *NUCLEAR)] * 9
    row = result(cores([(0.6, *CYTOPLASMIC)] * 2 + unstained, [(0.6, *NUCLEAR)] * 3 + unstained))
    assert (row.type, row.normal_patients, row.cancer_patients) == ("location", 11, 12)
    assert (row.leading_normal_patients, row.leading_cancer_patients) == (2, 3)
    assert cautions(row)[1:] == ["only 2 normal patients", "only 3 cancer patients"]


def test_a_partly_matched_cohort_is_told_where_its_cancer_patients_went():
    row = result(cores([1] * 10, [3] * 7, matched=True))
    assert row.reason.endswith("and 0, as 7 with both tissues count as normal only: try the paired design")


@pytest.mark.parametrize(
    ("second", "agreement"),
    [((MIXED, SPLIT), "agree"), ((MIXED, MIXED), "partly agree"), ((SPLIT, MIXED), "conflict")],
)
def test_agreement_covers_a_change_in_mixed_staining_alone(second, agreement):
    other = cores([second[0]] * 3, [second[1]] * 6, antibody="B")
    assert result(cores([MIXED] * 3, [SPLIT] * 6), other).agreement == agreement


def test_an_undetected_protein_has_no_location():
    row = result(cores([(0.1, *NUCLEAR)] * 3, [(2.8, *CYTOPLASMIC)] * 4))
    assert (row.type, row.direction, np.isnan(row.location_p)) == ("expression", "not detected → high", True)


def test_both_axes():
    row = result(cores([(1, *CYTOPLASMIC)] * 3, [(3, *NUCLEAR)] * 4))
    assert (row.type, row.direction) == ("both", "low → high; cytoplasmic → nuclear")


@pytest.mark.parametrize(
    ("second", "agreement", "factor"),
    [
        ((NORMAL, CANCER), "agree", 1),
        ((NORMAL, NORMAL), "partly agree", 2),
        (([3, 3], [2, 2, 3]), "conflict", 2),
    ],
)
def test_antibodies_are_tested_apart_and_then_joined(second, agreement, factor):
    first = cores(NORMAL, CANCER, reliability="Approved")
    row = result(first, cores(*second, antibody="B", reliability="enhanced"))
    assert (row.agreement, row.antibodies, row.reliability) == (agreement, 2, "enhanced")
    assert row.p_value == pytest.approx(factor * result(first).p_value)


def test_antibodies_with_their_own_dilution_are_not_pooled():
    row = result(cores([0.5] * 9, [0.5] * 3), cores([2.5] * 2, [2.5] * 12, antibody="B"))
    assert (row.expression_effect, row.call) == (0, "no_evidence")


def test_every_triaged_gene_counts_in_the_correction():
    row = result(cores(NORMAL, CANCER), triaged_genes=20)
    assert (row.call, row.q_value) == ("suggestive", pytest.approx(20 * row.p_value))


def test_size_ranks_ahead_of_a_smaller_p():
    results = screen(cores([1] * 50, [2] * 50, gene="SURE"), cores([0] * 3, [3] * 4, gene="LARGE")).results
    assert results["gene"].tolist() == ["LARGE", "SURE"]
    assert results["p_value"].is_monotonic_decreasing


@pytest.mark.parametrize(
    "parameters",
    [{"method": "best"}, {"method": "paper", "design": "paired"}, {"expression_margin": float("nan")}],
)
def test_impossible_parameters_are_refused(parameters):
    with pytest.raises(InputError, match=r"must be|cannot be paired"):
        ScreenParameters(**parameters)
