"""Tests and corrections on plain arrays, one element per comparison. NaN means not tested."""

import numpy as np
from scipy import special

# With fewer comparisons than this, the other proteins say too little to be borrowed from.
MIN_COMPARISONS_TO_SHARE = 50
MAX_PRIOR_FREEDOM = 20
OUTLYING_VARIANCE_P = 0.01
MIN_UNCHANGED_SHARE = 0.25


def margin_p(
    effect: np.ndarray, error: np.ndarray, freedom: np.ndarray, margin: np.ndarray | float
) -> np.ndarray:
    """P for the hypothesis that the true effect is within the margin (TREAT: McCarthy and Smyth 2009)."""
    size = np.abs(effect)
    tails = special.stdtr(freedom, (margin - size) / error) + special.stdtr(freedom, (-margin - size) / error)
    return np.minimum(tails, 1)


def half_interval(
    error: np.ndarray, freedom: np.ndarray | float, alpha: np.ndarray | float = 0.05
) -> np.ndarray:
    return -special.stdtrit(freedom, alpha / 2) * error


def smallest_shown(
    error: np.ndarray, freedom: np.ndarray, margin: np.ndarray, alpha: np.ndarray
) -> np.ndarray:
    """The observed effect at which `margin_p` falls to alpha."""
    low, high = (
        margin + half_interval(error, freedom, 2 * alpha),
        margin + half_interval(error, freedom, alpha),
    )
    for _ in range(7):
        middle = (low + high) / 2
        shown = margin_p(middle, error, freedom, margin) <= alpha
        low, high = np.where(shown, low, middle), np.where(shown, middle, high)
    return high


def share_variance(variance: np.ndarray, freedom: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Variances drawn towards their common value, and their degrees of freedom (Smyth 2004).

    A variance far above the others is real, as in a subgroup marker, and is left as it is.
    """
    varies = variance > 1e-12
    if varies.sum() < MIN_COMPARISONS_TO_SHARE:
        return variance, freedom
    half = freedom[varies] / 2
    logs = np.log(variance[varies]) - special.digamma(half) + np.log(half)
    excess = logs.var(ddof=1) - special.polygamma(1, half).mean()
    choices = np.geomspace(MAX_PRIOR_FREEDOM, 0.1, 200)
    prior_freedom = np.interp(excess, special.polygamma(1, choices / 2), choices)
    prior = np.exp(logs.mean() + special.digamma(prior_freedom / 2) - np.log(prior_freedom / 2))
    outlying = special.fdtrc(freedom, prior_freedom, variance / prior) < OUTLYING_VARIANCE_P
    borrowed = np.where(outlying, 0, prior_freedom)
    return (freedom * variance + borrowed * prior) / (freedom + borrowed), freedom + borrowed


def slide_deviation(effect: np.ndarray, error: np.ndarray, *, limit: float, reach: float) -> float:
    """How far the effects of unchanged proteins scatter beyond their sampling error, at most `limit`.

    The arms lie on different slides, so even unchanged proteins differ. This fits, by maximum likelihood,
    a mixture of those (normal about zero) and of changed ones (anywhere within `reach` of zero).
    """
    if len(effect) < MIN_COMPARISONS_TO_SHARE:
        return 0.0
    deviations, shares = np.linspace(0, limit, 51), np.linspace(0.02, 0.98, 13)
    spread = np.hypot(error, deviations[:, None])
    unchanged = np.exp(-((effect / spread) ** 2) / 2) / (spread * np.sqrt(2 * np.pi))
    fits = np.array([np.log(share * unchanged + (1 - share) / (2 * reach)).sum(axis=1) for share in shares])
    share, deviation = np.unravel_index(fits.argmax(), fits.shape)
    # In a list of known markers nearly all may have changed, which leaves nothing to measure slides on.
    return float(deviations[deviation]) if shares[share] >= MIN_UNCHANGED_SHARE else 0.0


def slide_p(effect: np.ndarray, error: np.ndarray, deviation: np.ndarray | float) -> np.ndarray:
    """The chance that slides and sampling alone give so large an effect."""
    return 2 * special.ndtr(-np.abs(effect) / np.hypot(error, deviation))


def simes(p: np.ndarray, labels: np.ndarray, size: int) -> np.ndarray:
    """For each of `size` groups, P for the hypothesis that all of its tests' hypotheses hold (Simes 1986).

    It is never above Bonferroni's, and unlike Fisher's it stays valid when the tests share patients.
    """
    order = np.lexsort([p, labels])
    order = order[~np.isnan(p[order])]
    p, labels = p[order], labels[order]
    places = np.arange(len(p)) - np.searchsorted(labels, labels) + 1
    combined = np.full(size, np.nan)
    np.fmin.at(combined, labels, p * np.bincount(labels)[labels] / places)
    return combined


def q_values(p: np.ndarray, *, family: int = 0) -> np.ndarray:
    """Benjamini-Hochberg q-values. A family larger than the number tested counts the rest as P = 1."""
    order = np.argsort(p)[: np.count_nonzero(~np.isnan(p))]
    scaled = p[order] * max(family, len(order)) / np.arange(1, len(order) + 1)
    q = np.full(len(p), np.nan)
    q[order] = np.minimum(np.minimum.accumulate(scaled[::-1])[::-1], 1)
    return q
