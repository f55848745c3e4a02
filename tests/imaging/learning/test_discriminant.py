import numpy as np
import pytest
from scipy.stats import f

from benchmarks.simulated_examples import simulate_examples
from imaging.learning.selection import discriminant_ranking, rank_features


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
    values, labels = examples.values, examples.labels
    ranking = discriminant_ranking(values, labels, limit=5).tolist()
    assert len(ranking) == 5
    for size, feature in enumerate(ranking):
        inside = ranking[:size]
        outside = [column for column in range(20) if column not in inside]
        assert feature == min(outside, key=lambda column: wilks(values, labels, [*inside, column]))


def test_a_second_feature_enters_if_its_partial_f_is_significant():
    random, truth, outcomes = np.random.default_rng(0), np.arange(12) % 3, set()
    labels = np.eye(3)[truth] > 0
    for _ in range(200):
        values = random.standard_normal((12, 2)) + np.outer(truth, [8, 1])
        ratio = wilks(values, labels, [0]) / wilks(values, labels, [0, 1])
        significant = f.sf((ratio - 1) * 8 / 2, 2, 8) < 0.15
        assert discriminant_ranking(values, labels, limit=2).tolist() == ([0, 1] if significant else [0])
        outcomes.add(significant)
    assert outcomes == {False, True}


def test_a_feature_leaves_once_others_explain_it():
    values, labels = with_a_decoy()
    assert discriminant_ranking(values, labels, limit=1).tolist() == [2]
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
