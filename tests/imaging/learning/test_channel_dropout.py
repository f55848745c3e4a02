import numpy as np

from imaging.learning.examples import Examples, reference_columns
from imaging.learning.pipeline import Recipe, fit

NAMES = ("correlation_er", "texture")


def test_a_classifier_learns_to_do_without_a_reference():
    random, count = np.random.default_rng(0), 600
    truth = np.arange(count) % 2
    values = (truth[:, None] + random.normal(0, [0.02, 0.3], (count, 2))).astype(np.float32)
    ones = np.ones(count, int)
    examples = Examples(values, ones, ones, np.eye(2, dtype=bool)[truth], np.arange(count), ("a", "b"), False)
    without_er = np.array([[np.nan, 0], [np.nan, 1]], np.float32)

    def least_sure(recipe):
        return fit(examples, recipe).predict(without_er).diagonal().min()

    assert reference_columns(NAMES) == ((0,), (), (0,))
    assert least_sure(Recipe("forest", dropout_columns=reference_columns(NAMES))) > 0.9
    assert not np.isnan(values).any()
