import numpy as np
import pytest
from scipy.stats import f_oneway

from imaging.learning.discriminant import discriminant_ranking, discriminant_steps
from imaging.learning.selection import rank_features
from imaging.simulation.features import simulate_examples


def wilks(values, labels, columns):
    """The definition: the determinant of the residual scatter over that of the total."""
    centred = values[:, columns] - values[:, columns].mean(axis=0, dtype=float)
    design = np.column_stack([np.ones(len(labels)), labels])
    residuals = centred - design @ np.linalg.lstsq(design, centred)[0]
    return np.linalg.det(residuals.T @ residuals) / np.linalg.det(centred.T @ centred)


def with_a_decoy():
    """Column 2 is a noisy sum of the first two: the best alone, and useless beside both."""
    random = np.random.default_rng(1)
    truth = np.arange(600) % 2
    first, second = truth + random.standard_normal((2, 600))
    return np.column_stack([first, second, first + second + 0.6 * random.standard_normal(600)]), np.eye(2)[
        truth
    ] > 0


@pytest.mark.parametrize("multi_label", [False, True])
def test_each_step_enters_the_feature_that_lowers_lambda_most(multi_label):
    examples = simulate_examples(proteins=90, separation=0.6, multi_label=multi_label)
    values, labels, inside = examples.values, examples.labels, []
    steps = discriminant_steps(values, labels, limit=6)
    assert len(steps) >= 5
    for step in steps:
        if step.entered:
            outside = [column for column in range(20) if column not in inside]
            assert step.feature == min(outside, key=lambda column: wilks(values, labels, [*inside, column]))
        inside = sorted({*inside} ^ {step.feature})
        assert step.wilks_lambda == pytest.approx(wilks(values, labels, inside), rel=1e-5)


def test_the_first_f_is_that_of_an_analysis_of_variance():
    examples = simulate_examples(proteins=30)
    step = discriminant_steps(examples.values, examples.labels, limit=1)[0]
    column = examples.values[:, step.feature].astype(float)
    assert step.f_value == pytest.approx(f_oneway(*(column[rows] for rows in examples.labels.T)).statistic)


def test_a_feature_leaves_once_others_explain_it():
    values, labels = with_a_decoy()
    steps = discriminant_steps(values, labels, limit=3)
    assert [step.entered for step in steps if step.feature == 2] == [True, False]
    assert steps[-1].wilks_lambda == pytest.approx(wilks(values, labels, [0, 1]))
    assert sorted(discriminant_ranking(values, labels, limit=3)) == [0, 1]


def test_copies_constants_and_a_perfect_feature_do_no_harm():
    values, labels = with_a_decoy()
    awkward = np.column_stack([values[:, 0], 3 * values[:, 0], np.ones(600)])
    assert discriminant_ranking(awkward, labels, limit=3).tolist() in ([0], [1])
    assert discriminant_ranking(np.column_stack([awkward, labels[:, 0]]), labels, limit=3)[0] == 3


def test_more_features_than_rows_stop_while_the_test_has_degrees_of_freedom():
    examples = simulate_examples(proteins=6, features=200)
    assert 1 <= len(discriminant_ranking(examples.values, examples.labels, limit=100)) <= 12 - 3


@pytest.mark.parametrize("selection", ["sda", "forest"])
def test_the_informative_features_rank_first(selection):
    examples = simulate_examples(proteins=120, features=40, frequencies=(1,) * 6, informative=4)
    assert sorted(rank_features(examples, selection=selection, seed=0)[:4]) == [0, 1, 2, 3]
