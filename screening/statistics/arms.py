"""Normal against cancer for many groups at once."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Groups:
    """Rows that each belong to one of `size` groups."""

    labels: np.ndarray
    size: int

    def count(self, where: np.ndarray) -> np.ndarray:
        return np.bincount(self.labels[where], minlength=self.size)

    def mean(self, values: np.ndarray, where: np.ndarray) -> np.ndarray:
        """NaN for a group with no such row."""
        return ratio(np.bincount(self.labels[where], values[where], self.size), self.count(where))

    def squares(self, values: np.ndarray, where: np.ndarray) -> np.ndarray:
        """The sum of squared distances from the group's mean."""
        distance = values - self.mean(values, where)[self.labels]
        return np.bincount(self.labels[where], distance[where] ** 2, self.size)


@dataclass(frozen=True)
class Difference:
    """Cancer minus normal. Its squared standard error is `variance * scale`."""

    effect: np.ndarray
    variance: np.ndarray
    scale: np.ndarray
    freedom: np.ndarray


def unpaired_difference(
    groups: Groups, values: np.ndarray, normal: np.ndarray, cancer: np.ndarray
) -> Difference:
    normal_count, cancer_count = groups.count(normal), groups.count(cancer)
    freedom = normal_count + cancer_count - 2.0
    return Difference(
        effect=groups.mean(values, cancer) - groups.mean(values, normal),
        variance=ratio(groups.squares(values, normal) + groups.squares(values, cancer), freedom),
        scale=ratio(normal_count + cancer_count, normal_count * cancer_count),
        freedom=freedom,
    )


def paired_difference(groups: Groups, changes: np.ndarray, pairs: np.ndarray) -> Difference:
    count = groups.count(pairs)
    variance = ratio(groups.squares(changes, pairs), count - 1)
    return Difference(groups.mean(changes, pairs), variance, ratio(np.ones(groups.size), count), count - 1.0)


def ratio(numerator: np.ndarray, denominator: np.ndarray) -> np.ndarray:
    """NaN where there is nothing to divide by."""
    return np.divide(numerator, denominator, out=np.full(len(numerator), np.nan), where=denominator > 0)
