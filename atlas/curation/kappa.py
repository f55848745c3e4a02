"""Agreement between two readers beyond chance."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Agreement:
    """`kappa` is None where chance alone explains every answer, as when both readers always say the same."""

    images: int
    same: float
    kappa: float | None


def graded_agreement(pairs: Sequence[tuple[str, str]], scale: Sequence[str]) -> Agreement:
    """Cohen's kappa with quadratic weights, so that a near miss costs less than a far one."""
    counts = np.zeros((len(scale), len(scale)))
    for first, second in pairs:
        counts[scale.index(first), scale.index(second)] += 1
    observed = counts / len(pairs)
    by_chance = np.outer(observed.sum(axis=1), observed.sum(axis=0))
    cost = np.subtract.outer(range(len(scale)), range(len(scale))) ** 2
    return Agreement(
        len(pairs), float(observed.trace()), _kappa((cost * observed).sum(), (cost * by_chance).sum())
    )


def pooled_agreement(
    pairs: Sequence[tuple[Collection[str], Collection[str]]], classes: Sequence[str]
) -> Agreement:
    """Kappa pooled over the yes-or-no decisions on each class, with each class's own chance agreement."""
    first, second = (
        np.array([[name in pair[side] for name in classes] for pair in pairs]) for side in (0, 1)
    )
    p, q = first.mean(axis=0), second.mean(axis=0)
    same = float((first == second).all(axis=1).mean())
    return Agreement(len(pairs), same, _kappa((first != second).mean(), (p * (1 - q) + q * (1 - p)).mean()))


def _kappa(observed_disagreement: float, chance_disagreement: float) -> float | None:
    return float(1 - observed_disagreement / chance_disagreement) if chance_disagreement else None
