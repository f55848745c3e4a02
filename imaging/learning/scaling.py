"""Puts features on one scale."""

from dataclasses import dataclass

import numpy as np

from imaging.learning.graph import Graph

_LIMIT = 4.0
_CHUNK = 2048


@dataclass(frozen=True)
class Scaling:
    """The asinh of the standard score, which tames long tails. A missing value becomes the mean.

    `columns` are those that vary among the training rows; the rest are dropped.
    """

    columns: np.ndarray
    mean: np.ndarray
    spread: np.ndarray

    @classmethod
    def fit(cls, values: np.ndarray) -> Scaling:
        count, total, squares = np.zeros((3, values.shape[1]))
        for start in range(0, len(values), _CHUNK):
            chunk = values[start : start + _CHUNK].astype(float)
            known = np.isfinite(chunk)
            chunk[~known] = 0
            count += known.sum(axis=0)
            total += chunk.sum(axis=0)
            squares += np.einsum("ij,ij->j", chunk, chunk)
        mean = total / np.maximum(count, 1)
        spread = np.sqrt(np.maximum(squares / np.maximum(count, 1) - mean**2, 0))
        columns = np.flatnonzero(spread > 1e-6 * np.abs(mean) + 1e-20)
        return cls(columns, mean[columns].astype(np.float32), spread[columns].astype(np.float32))

    def narrowed(self, kept: np.ndarray) -> Scaling:
        return Scaling(self.columns[kept], self.mean[kept], self.spread[kept])

    def apply(self, values: np.ndarray) -> np.ndarray:
        scaled = values.take(self.columns, axis=1).astype(np.float32, copy=False)
        scaled -= self.mean
        scaled /= self.spread
        scaled[np.isnan(scaled)] = 0
        return np.arcsinh(scaled, out=scaled).clip(-_LIMIT, _LIMIT, out=scaled)

    def write(self, graph: Graph) -> str:
        """The graph's input holds `columns` alone."""
        standard = graph.add("Div", graph.add("Sub", graph.INPUT, self.mean), self.spread)
        filled = graph.add("Where", graph.add("IsNaN", standard), 0.0, standard)
        return graph.add("Clip", graph.add("Asinh", filled), -_LIMIT, _LIMIT)
