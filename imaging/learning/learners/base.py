from collections.abc import Callable
from typing import Protocol

import numpy as np

from imaging.learning.examples import Examples
from imaging.learning.graph import Graph


class Scorer(Protocol):
    """What a learner returns. `write` adds to a graph just what `scores` computes."""

    def scores(self, values: np.ndarray) -> np.ndarray: ...

    def write(self, graph: Graph, source: str) -> str: ...


Learner = Callable[[Examples], Scorer]
