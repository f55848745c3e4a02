import pytest

from atlas.training.request import TrainingRequest
from atlas.training.service import train


@pytest.fixture
def quickly(db):
    """Trains the quickest learner."""
    return lambda task, **choices: train(TrainingRequest(task, **{"learner": "linear", "folds": 4} | choices))
