"""Validates, trains and packages the starter model."""

from collections.abc import Sequence
from dataclasses import replace

from imaging.fluorescence.features import CELL_FAMILY, FEATURE_VERSION
from imaging.fluorescence.patterns import TASK
from imaging.learning.model_file import Model, package_model
from imaging.learning.starter.card import write_card
from imaging.learning.starter.corpus import Sample
from imaging.learning.starter.examples import Example
from imaging.learning.starter.export import ensemble_graph
from imaging.learning.starter.training import Recipe, train
from imaging.learning.starter.validation import cross_validate
from imaging.vocabulary import PATTERNS

VIEWS = 12
# The shipped model averages several networks. Validation trains one a fold, which errs on the low side.
MEMBERS = 4


def build_model(samples: Sequence[Sample], examples: Sequence[Example], recipe: Recipe) -> Model:
    calibration, scores = cross_validate(samples, examples, recipe)
    ensemble = train(examples, replace(recipe, members=MEMBERS))
    return package_model(
        ensemble_graph(ensemble, calibration),
        task=TASK,
        name="starter",
        classes=PATTERNS,
        multi_label=True,
        feature_family=CELL_FAMILY,
        feature_version=FEATURE_VERSION,
        feature_names=ensemble.names,
        card=write_card(samples, examples, scores),
    )
