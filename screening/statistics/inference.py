"""Two-sample tests and multiple-testing corrections on arrays, for thousands of comparisons at once.

Unless stated otherwise an array has shape (comparisons,), and NaN means "not tested". `se` is an effect's
standard error, in the effect's units, and `df` is its degrees of freedom.
"""

from dataclasses import dataclass

import numpy as np
from scipy import special

# Fewer comparisons than this cannot estimate a prior variance or the variation between slides.
MIN_COMPARISONS_TO_POOL = 50
MAX_PRIOR_DF = 20
OUTLYING_VARIANCE_P = 0.01
MIN_UNCHANGED_SHARE = 0.25


@dataclass(frozen=True)
class Groups:
    """Assigns each row to one of `size` groups. `labels` has shape (rows,).

    The methods summarise the rows that the boolean mask `where` selects, and return shape (size,).
    """

    labels: np.ndarray
    size: int

    def count(self, where: np.ndarray) -> np.ndarray:
        return np.bincount(self.labels[where], minlength=self.size)

    def mean(self, values: np.ndarray, where: np.ndarray) -> np.ndarray:
        """NaN for a group with no selected row."""
        return ratio(np.bincount(self.labels[where], values[where], self.size), self.count(where))

    def sum_of_squares(self, values: np.ndarray, where: np.ndarray) -> np.ndarray:
        residuals = values - self.mean(values, where)[self.labels]
        return np.bincount(self.labels[where], residuals[where] ** 2, self.size)


@dataclass(frozen=True)
class MeanDifference:
    """Cancer minus normal in each group. The squared standard error is `variance * size_factor`."""

    effect: np.ndarray
    variance: np.ndarray
    size_factor: np.ndarray  # 1/n for pairs, and 1/n₁ + 1/n₂ for two independent arms.
    df: np.ndarray


def unpaired_difference(
    groups: Groups, values: np.ndarray, normal: np.ndarray, cancer: np.ndarray
) -> MeanDifference:
    """The difference of two means, with pooled variance. `values` and both masks have shape (rows,)."""
    normal_count, cancer_count = groups.count(normal), groups.count(cancer)
    df = normal_count + cancer_count - 2.0
    return MeanDifference(
        effect=groups.mean(values, cancer) - groups.mean(values, normal),
        variance=ratio(groups.sum_of_squares(values, normal) + groups.sum_of_squares(values, cancer), df),
        size_factor=ratio(normal_count + cancer_count, normal_count * cancer_count),
        df=df,
    )


def paired_difference(groups: Groups, changes: np.ndarray, pairs: np.ndarray) -> MeanDifference:
    """The mean change within patients. The mask `pairs` selects one row of `changes` per patient."""
    count = groups.count(pairs)
    return MeanDifference(
        effect=groups.mean(changes, pairs),
        variance=ratio(groups.sum_of_squares(changes, pairs), count - 1),
        size_factor=ratio(np.ones(groups.size), count),
        df=count - 1.0,
    )


def ratio(numerator: np.ndarray, denominator: np.ndarray) -> np.ndarray:
    """NaN where the denominator is not positive."""
    return np.divide(numerator, denominator, out=np.full(len(numerator), np.nan), where=denominator > 0)


def margin_p(effect: np.ndarray, se: np.ndarray, df: np.ndarray, margin: np.ndarray | float) -> np.ndarray:
    """P for the null hypothesis that the true effect lies within ±margin (TREAT: McCarthy and Smyth 2009).

    With a margin of 0 this is the two-sided t-test.
    """
    size = np.abs(effect)
    return np.minimum(special.stdtr(df, (margin - size) / se) + special.stdtr(df, (-margin - size) / se), 1)


def interval_half_width(
    se: np.ndarray, df: np.ndarray | float, alpha: np.ndarray | float = 0.05
) -> np.ndarray:
    """Half the width of the t confidence interval at level 1 − alpha, in the effect's units."""
    return -special.stdtrit(df, alpha / 2) * se


def smallest_significant_effect(
    se: np.ndarray, df: np.ndarray, margin: np.ndarray, alpha: np.ndarray
) -> np.ndarray:
    """The observed effect at which `margin_p` falls to alpha.

    It is found by bisection between the one-sided and the two-sided critical value.
    """
    low = margin + interval_half_width(se, df, 2 * alpha)
    high = margin + interval_half_width(se, df, alpha)
    for _ in range(7):
        middle = (low + high) / 2
        significant = margin_p(middle, se, df, margin) <= alpha
        low, high = np.where(significant, low, middle), np.where(significant, middle, high)
    return high


def moderate_variances(variance: np.ndarray, df: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Shrinks variances towards a common prior (empirical Bayes: Smyth 2004). Returns them and their df.

    An outlying large variance, such as a subgroup marker's, is taken as real and is not shrunk.
    """
    positive = variance > 1e-12
    if positive.sum() < MIN_COMPARISONS_TO_POOL:
        return variance, df
    half_df = df[positive] / 2
    logs = np.log(variance[positive]) - special.digamma(half_df) + np.log(half_df)
    excess = logs.var(ddof=1) - special.polygamma(1, half_df).mean()
    grid = np.geomspace(MAX_PRIOR_DF, 0.1, 200)
    prior_df = np.interp(excess, special.polygamma(1, grid / 2), grid)
    prior = np.exp(logs.mean() + special.digamma(prior_df / 2) - np.log(prior_df / 2))
    outlying = special.fdtrc(df, prior_df, variance / prior) < OUTLYING_VARIANCE_P
    added_df = np.where(outlying, 0, prior_df)
    return (df * variance + added_df * prior) / (df + added_df), df + added_df


def between_slide_sd(effect: np.ndarray, se: np.ndarray, *, max_sd: float, max_effect: float) -> float:
    """The standard deviation of unchanged proteins' effects beyond sampling error, in the effects' units.

    The arms lie on different slides, so even unchanged proteins differ. This fits a mixture by maximum
    likelihood on a grid: unchanged effects are normal about zero, and changed ones uniform in ±max_effect.
    """
    if len(effect) < MIN_COMPARISONS_TO_POOL:
        return 0.0
    sds, shares = np.linspace(0, max_sd, 51), np.linspace(0.02, 0.98, 13)
    total_sd = np.hypot(se, sds[:, None])
    unchanged = np.exp(-((effect / total_sd) ** 2) / 2) / (total_sd * np.sqrt(2 * np.pi))
    log_likelihood = np.array(
        [np.log(share * unchanged + (1 - share) / (2 * max_effect)).sum(axis=1) for share in shares]
    )
    best_share, best_sd = np.unravel_index(log_likelihood.argmax(), log_likelihood.shape)
    # In a list of known markers nearly all may have changed, which leaves too few to estimate it from.
    return float(sds[best_sd]) if shares[best_share] >= MIN_UNCHANGED_SHARE else 0.0


def between_slide_p(effect: np.ndarray, se: np.ndarray, slide_sd: np.ndarray | float) -> np.ndarray:
    """Two-sided P for the null hypothesis that slides and sampling alone cause the effect (a z-test)."""
    return 2 * special.ndtr(-np.abs(effect) / np.hypot(se, slide_sd))


def simes(p: np.ndarray, labels: np.ndarray, size: int) -> np.ndarray:
    """Combines the P values of each group into one for their global null hypothesis (Simes 1986).

    `labels` gives each test's group, and the result has shape (size,). It is never above Bonferroni's P and,
    unlike Fisher's, stays valid when the tests share patients.
    """
    order = np.lexsort([p, labels])
    order = order[~np.isnan(p[order])]
    p, labels = p[order], labels[order]
    ranks = np.arange(len(p)) - np.searchsorted(labels, labels) + 1
    combined = np.full(size, np.nan)
    np.fmin.at(combined, labels, p * np.bincount(labels)[labels] / ranks)
    return combined


def q_values(p: np.ndarray, *, family: int = 0) -> np.ndarray:
    """Adjusts P values for the false discovery rate (Benjamini and Hochberg 1995).

    If `family` is larger than the number tested, the remaining hypotheses count as P = 1.
    """
    order = np.argsort(p)[: np.count_nonzero(~np.isnan(p))]
    scaled = p[order] * max(family, len(order)) / np.arange(1, len(order) + 1)
    q = np.full(len(p), np.nan)
    q[order] = np.minimum(np.minimum.accumulate(scaled[::-1])[::-1], 1)
    return q
