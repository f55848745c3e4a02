from dataclasses import replace

import numpy as np
import pytest
from sklearn.linear_model import Ridge
from sklearn.svm import SVC

from benchmarks.simulated_examples import simulate_examples
from imaging.feature_set import FeatureSet
from imaging.learning.learners import fit_linear, fit_svm, svm_grid
from imaging.learning.model_file import Model, package_model
from imaging.learning.pipeline import Recipe, TrainingError, fit

RECIPES = [
    Recipe("blend"),
    Recipe("svm", "sda"),
    Recipe("forest"),
    Recipe("network", "sda", paper=True),
    Recipe("linear"),
]


@pytest.mark.parametrize("multi_label", [False, True])
@pytest.mark.parametrize("recipe", RECIPES, ids=lambda recipe: recipe.learner)
def test_each_learner_learns_and_its_file_gives_the_same_probabilities(recipe, multi_label):
    examples = simulate_examples(proteins=60, images=1, cells=3, separation=3, multi_label=multi_label)
    examples.values[::7, 6], examples.values[:, 7], examples.values[:, 8] = np.nan, np.nan, 5
    held = examples.groups % 3 == 0
    fitted, unseen = fit(examples.subset(~held), recipe), examples.subset(held)
    names = tuple(f"f{column}" for column in range(20))
    packaged = package_model(
        fitted.as_graph(),
        task="field-pattern",
        name="test",
        classes=examples.classes,
        multi_label=multi_label,
        feature_family="cell",
        feature_version=1,
        feature_names=[names[column] for column in fitted.scaling.columns],
        card={},
    )
    unseen.values[0, 0], unseen.values[1, 1] = np.nan, np.inf
    from_file = Model.from_bytes(packaged.data).predict(FeatureSet("cell", 1, names, unseen.values))

    np.testing.assert_allclose(from_file, fitted.predict(unseen.values), atol=1e-4)
    assert ((from_file > 0.5) == unseen.row_labels).mean() > 0.8
    assert not {"f7", "f8"} & set(packaged.feature_names)
    assert b"sklearn" not in packaged.data


@pytest.mark.parametrize("classes", [2, 4])
def test_the_svm_is_libsvm_with_class_weights(classes):
    examples = simulate_examples(proteins=60, frequencies=(4, 1, 2, 1)[:classes], separation=1)
    truth = examples.labels.argmax(axis=1)
    reference = SVC(C=2, gamma=0.03, class_weight="balanced", decision_function_shape="ovo")
    margins = reference.fit(examples.values, truth).decision_function(examples.values)
    first_class = -margins if classes == 2 else margins[:, : classes - 1].min(axis=1)
    scores = fit_svm(examples, cost=2, gamma=0.03).scores(examples.values)
    np.testing.assert_allclose(scores[:, 0] / 2, np.minimum(first_class, 3), atol=1e-3)
    wins_all = scores.max(axis=1) > 0
    assert wins_all.mean() > 0.9
    assert (scores.argmax(axis=1) == reference.predict(examples.values))[wins_all].all()


def test_the_grid_holds_the_published_values_both_ways_round():
    assert {(64, 0.25), (0.25, 64)} <= {(own["cost"], own["gamma"]) for own in svm_grid(100)}


def test_the_linear_model_is_ridge_regression():
    examples = simulate_examples(proteins=40, frequencies=(3, 1))
    reference = Ridge(alpha=0.5 * 20).fit(examples.values, examples.labels, examples.balanced_weights())
    scores = fit_linear(examples, shrinkage=0.5).scores(examples.values)
    np.testing.assert_allclose(scores / 4 + 0.5, reference.predict(examples.values), atol=1e-4)


def test_the_published_forest_has_500_trees_and_11_features_a_split():
    forest = fit(simulate_examples(proteins=6), Recipe("forest", paper=True)).scorers[0].forest
    assert (len(forest.estimators_), forest.max_features) == (500, 11)


def test_inner_folds_choose_few_features_when_few_matter():
    examples = simulate_examples(proteins=90, features=300, informative=4, separation=1.5, protein_effect=0)
    columns = fit(examples, Recipe("linear", "sda")).scaling.columns
    assert len(columns) <= 20
    assert columns[0] < 4


@pytest.mark.parametrize("multi_label", [False, True])
@pytest.mark.parametrize("learner", ["blend", "svm"])
def test_a_class_may_be_absent_from_a_training_set(learner, multi_label):
    examples = simulate_examples(proteins=9, separation=4)
    seen = replace(examples.subset(~examples.labels[:, 1]), multi_label=multi_label)
    probabilities = fit(seen, Recipe(learner)).predict(seen.values)
    assert (probabilities.argmax(axis=1) == seen.labels.argmax(axis=1)).all()


def test_features_that_never_vary_are_refused():
    examples = simulate_examples(proteins=9)
    with pytest.raises(TrainingError, match="same features"):
        fit(replace(examples, values=np.ones_like(examples.values)), Recipe())


def test_a_crowded_field_gives_its_whole_cells_first():
    examples = simulate_examples(proteins=2, images=1, cells=4)
    examples.weights[[0, 1, 5, 7]] = 0.4
    capped = examples.capped(2, seed=0)
    assert capped.sizes.tolist() == [2, 2]
    assert sorted(capped.values[:2, 0]) == sorted(examples.values[[2, 3], 0])
    assert sorted(capped.values[2:, 0]) == sorted(examples.values[[4, 6], 0])
