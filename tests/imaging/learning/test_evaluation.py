from dataclasses import replace

import numpy as np
import pytest
from sklearn import metrics

from benchmarks.simulated_examples import simulate_examples
from imaging.learning.evaluation import cross_validate, score_images
from imaging.learning.examples import Examples, connected_groups, grouped_folds
from imaging.learning.pipeline import Recipe, fit_calibration


def labelled(labels, *, multi_label=False):
    labels = np.array(labels, bool)
    count, classes = labels.shape
    ones = np.ones(count, int)
    return Examples(
        np.zeros((count, 1)), ones, ones, labels, np.arange(count), tuple("abcd"[:classes]), multi_label
    )


def shuffled_between_proteins():
    """Each protein is easy to recognise, and there is plenty of noise to select from."""
    examples = simulate_examples(proteins=120, images=3, features=150, protein_effect=3, frequencies=(1, 1))
    labels = np.random.default_rng(5).permutation(examples.labels[::3]).repeat(3, axis=0)
    return replace(examples, labels=labels)


@pytest.mark.parametrize("recipe", [Recipe("blend"), Recipe("svm", "sda"), Recipe("linear", "auto")], ids=str)
def test_shuffled_labels_give_chance(recipe):
    examples = shuffled_between_proteins()
    scores = score_images(examples, cross_validate(examples, recipe, folds=2))
    # Chance is 0.5, with a standard error of 0.046 for 120 proteins.
    assert 0.38 < scores["accuracy"] < 0.62
    assert 0.36 < scores["macro_auc"] < 0.64


def test_the_same_shuffled_labels_would_score_well_if_proteins_were_split():
    examples = replace(shuffled_between_proteins(), groups=np.arange(360))
    assert score_images(examples, cross_validate(examples, Recipe("linear"), folds=5))["accuracy"] > 0.85


def test_nothing_about_a_fold_reaches_the_classifier_that_scores_it():
    examples, recipe, folds = simulate_examples(proteins=30), Recipe("svm", "sda"), []
    before = cross_validate(examples, recipe, folds=2, on_fold=folds.append)
    kept, *changed = np.flatnonzero(folds[0].held)
    examples.values[changed] *= 50
    after = cross_validate(examples, recipe, folds=2)
    np.testing.assert_allclose(after[kept], before[kept], atol=1e-6)
    assert not np.allclose(after[folds[1].held], before[folds[1].held])


def test_antibodies_that_share_a_protein_share_a_group():
    groups = connected_groups([(1, "A"), (2, "A"), (2, "B"), (3, "B"), (4, "C")])
    assert groups[1] == groups[2] == groups[3] != groups[4]


@pytest.mark.parametrize("seed", range(5))
def test_folds_keep_groups_whole_and_spread_a_rare_class(seed):
    examples = simulate_examples(proteins=50, frequencies=(40, 7, 3), seed=seed)
    fold_of = grouped_folds(examples.labels, examples.groups, folds=5, seed=seed)
    assert (fold_of[::2] == fold_of[1::2]).all()
    assert len(set(fold_of[examples.labels[:, 2]])) == 3
    assert np.ptp(np.bincount(fold_of)) <= 4


@pytest.mark.parametrize("multi_label", [False, True])
def test_calibration_recovers_the_true_slope_and_ignores_a_useless_learner(multi_label):
    random = np.random.default_rng(0)
    logits = 2 * random.standard_normal((4000, 3))
    noisy = logits + (random.logistic if multi_label else random.gumbel)(size=logits.shape)
    labels = noisy > 0 if multi_label else np.eye(3)[noisy.argmax(axis=1)]
    scores = np.array([5 * logits + [5, 0, -5], random.standard_normal(logits.shape)])
    calibration, _ = fit_calibration(scores, labelled(labels, multi_label=multi_label))
    np.testing.assert_allclose(calibration.slopes, [0.2, 0], atol=0.04)
    np.testing.assert_allclose(calibration.offsets, [-1, 0, 1], atol=0.15)


def test_held_out_votes_are_calibrated():
    examples = simulate_examples(proteins=900, images=1, cells=4, separation=0.5, frequencies=(6, 3, 1))
    scores = score_images(examples, cross_validate(examples, Recipe("linear"), folds=3))
    assert scores["majority"]["accuracy"] + 0.05 < scores["accuracy"] < 0.95
    assert scores["calibration_error"] < 0.06


def test_scores_agree_with_scikit_learn():
    random = np.random.default_rng(0)
    truth = random.choice(3, 200, p=[0.6, 0.3, 0.1])
    probabilities = np.array([random.dirichlet(1 + 2 * row) for row in np.eye(3)[truth]])
    scores, named = score_images(labelled(np.eye(3)[truth]), probabilities), probabilities.argmax(axis=1)
    assert scores["accuracy"] == pytest.approx(metrics.accuracy_score(truth, named))
    assert scores["macro_f1"] == pytest.approx(metrics.f1_score(truth, named, average="macro"))
    assert scores["macro_precision"] == pytest.approx(metrics.precision_score(truth, named, average="macro"))
    assert scores["macro_auc"] == pytest.approx(
        metrics.roc_auc_score(truth, probabilities, multi_class="ovr")
    )
    assert scores["confusion"] == metrics.confusion_matrix(truth, named).tolist()
    assert scores["majority"]["macro_f1"] == pytest.approx(
        metrics.f1_score(truth, 0 * truth, average="macro")
    )
    low, high = scores["intervals"]["accuracy"]
    assert high - low == pytest.approx(2 * 1.96 * np.std(truth == named) / 200**0.5, rel=0.15)


def test_precision_is_that_of_the_most_confident_share():
    probabilities = np.array([[0.9, 0.1], [0.2, 0.8], [0.7, 0.3], [0.7, 0.3]])
    curve = score_images(labelled([[1, 0], [0, 1], [1, 0], [0, 1]]), probabilities)["precision_recall"]
    assert [(point["recall"], point["precision"]) for point in curve] == [(0.25, 1), (0.5, 1), (1, 0.75)]


def test_several_labels_must_all_be_right():
    labels = [[1, 1, 0], [1, 1, 0], [0, 0, 1]]
    probabilities = np.array([[0.9, 0.8, 0.1], [0.9, 0.1, 0.1], [0.9, 0.1, 0.1]])
    scores = score_images(labelled(labels, multi_label=True), probabilities)
    assert (scores["accuracy"], scores["top_1"]) == pytest.approx((1 / 3, 2 / 3))
    assert scores["confusion"] == [[2, 0, 0, 0], [0, 1, 0, 1], [1, 0, 0, 0]]
