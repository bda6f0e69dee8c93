"""Tests of whether errors are more common in one group, or for one caller, and adjustments for many tests."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import betainc, chdtrc, gammaln

from evalkit.metrics.arrays import Floats, as_labels, cluster_codes, complete, ratio
from evalkit.metrics.paired import KINDS, paired_difference
from evalkit.metrics.uncertainty import Estimate

MIN_TESTED = 5
FALSE_DISCOVERY = 0.05
MIN_ODDS_RATIO = 2


class ErrorChange(NamedTuple):
    """The errors that B fixed and introduced, and the two-sided p of their difference."""

    fixed: int
    introduced: int
    p: float


def fisher_excess(errors: ArrayLike, n: ArrayLike, other_errors: ArrayLike, other_n: ArrayLike) -> Floats:
    """The one-sided Fisher exact p that each group errs more often than the other samples.

    A group has `errors` among `n` samples, and there are `other_errors` among the `other_n` outside it.

    >>> fisher_excess([3], [3], [0], [3]).round(3)
    array([0.05])
    """
    # scipy.stats has this, but takes longer to import than a summary takes to run.
    seen, size, others_seen, others = np.array(
        np.broadcast_arrays(np.atleast_1d(errors), n, other_errors, other_n), dtype=np.int64
    )
    total = seen + others_seen
    # A group's tail has a term for each count from the one seen to the most possible. All tails lie end to end.
    n_terms = np.where(seen > 0, np.minimum(size, total) - seen + 1, 0)
    group = np.repeat(np.arange(len(seen)), n_terms)
    first_term = np.cumsum(n_terms) - n_terms
    drawn = seen[group] + np.arange(len(group)) - first_term[group]
    log_chance = (
        _log_choose(size[group], drawn)
        + _log_choose(others[group], total[group] - drawn)
        - _log_choose(size + others, total)[group]
    )
    tails = np.bincount(group, weights=np.exp(log_chance), minlength=len(seen))
    return np.where(seen > 0, np.minimum(tails, 1), 1.0)


def _log_choose(n: np.ndarray, k: np.ndarray) -> Floats:
    return gammaln(n + 1) - gammaln(k + 1) - gammaln(n - k + 1)


def flag_groups(errors: ArrayLike, n: ArrayLike, other_errors: ArrayLike, other_n: ArrayLike) -> pd.DataFrame:
    """`fisher_excess` of `errors`, `n`, `other_errors` and `other_n` for many groups, as one family of tests.

    Each group gets `odds_ratio`, `p`, `q` and `flagged`, which needs q <= 0.05 and an odds ratio of 2 or more. A group
    of under 5 samples is not tested.

    >>> flag_groups([10, 1, 4], [20, 20, 4], [50, 59, 56], [1000, 1000, 1016])["flagged"].tolist()
    [True, False, False]
    """
    cells = np.array([errors, n, other_errors, other_n], dtype=np.int64)
    tested = np.asarray(n) >= MIN_TESTED
    seen, size, others_seen, others = cells[:, tested]
    odds = np.where(seen == size, np.inf, ratio(seen, size - seen))
    rate_elsewhere = (others_seen + 0.5) / (others + 1)
    odds_ratio = odds * (1 - rate_elsewhere) / rate_elsewhere
    p = fisher_excess(seen, size, others_seen, others)
    tests = pd.DataFrame({"odds_ratio": odds_ratio, "p": p, "q": benjamini_hochberg(p)}, index=np.flatnonzero(tested))
    tests = tests.reindex(range(len(tested)))
    tests["flagged"] = (tests["q"] <= FALSE_DISCOVERY) & (tests["odds_ratio"] >= MIN_ODDS_RATIO)
    return tests


def paired_cells(truth: ArrayLike, call_a: ArrayLike, call_b: ArrayLike, clusters: ArrayLike | None = None) -> Floats:
    """The counts of the labels `truth` x `call_a` x `call_b`, with a column for each lineage of `clusters`.

    Row 4 truth + 2 A + B counts the samples with those labels. A sample with no lineage is one by itself.

    >>> paired_cells([1, 1, 0], [0, 1, 0], [1, 1, 0], ["ST11"] * 3).ravel()
    array([1., 0., 0., 0., 0., 1., 0., 1.])
    """
    codes = cluster_codes(clusters, np.size(truth))
    true, a, b, cluster = complete(as_labels(truth), as_labels(call_a), as_labels(call_b), codes)
    index = (8 * cluster + 4 * true + 2 * a + b).astype(np.intp)
    n_clusters = codes.max(initial=0) + 1
    cells = np.bincount(index, minlength=8 * n_clusters).reshape(n_clusters, 8).T
    return cells[:, cells.sum(axis=0) > 0].astype(float)


def mcc_difference(cells: Floats) -> Estimate:
    """An `Estimate` of B's MCC minus A's, as `paired_difference` gives it, from the `cells` of `paired_cells`.

    >>> mcc_difference(paired_cells([1, 1, 0, 0], [1, 0, 1, 0], [1, 1, 0, 0])).estimate
    1.0
    """
    n_samples = cells.ravel().astype(np.intp)
    kind, cluster = (np.repeat(index.ravel(), n_samples) for index in np.indices(cells.shape))
    truth, call_a, call_b = KINDS[:, kind]
    difference = paired_difference(truth, call_a, call_b, cluster)
    return Estimate(difference.estimate, difference.low, difference.high)


def error_change(cells: Floats, *, truth_class: int) -> ErrorChange:
    """The clustered McNemar test on the `cells` of `paired_cells`: would B err more or less on new lineages?

    `truth_class` is 1 for misses and 0 for false calls. With D the errors fixed minus those introduced in each lineage,
    p is that of (sum D)² / sum D² in chi-square(1). It is NaN where the class is empty.

    >>> change = error_change(paired_cells([1] * 6, [0] * 6, [1] * 6), truth_class=1)
    >>> change.fixed, change.introduced, round(change.p, 3)
    (6, 0, 0.014)
    """
    right, wrong = truth_class, 1 - truth_class
    by_calls = cells.reshape(2, 2, 2, cells.shape[1])[truth_class]
    fixed, introduced = by_calls[wrong, right], by_calls[right, wrong]
    change = fixed - introduced
    statistic = change.sum() ** 2 / np.sum(change**2) if change.any() else 0.0
    p = float(chdtrc(1, statistic)) if by_calls.any() else np.nan
    return ErrorChange(int(fixed.sum()), int(introduced.sum()), p)


def regression_p(introduced: ArrayLike, fixed: ArrayLike) -> Any:
    """The gate's exact one-sided test: is B worse than A on these very samples?

    `introduced` counts the samples that only B gets wrong, and `fixed` those that only A does. The result is the chance
    of at least `introduced` heads in `introduced + fixed` tosses of a fair coin.

    >>> round(float(regression_p(introduced=5, fixed=0)), 5)
    0.03125
    """
    worse, better = np.asarray(introduced, dtype=float), np.asarray(fixed, dtype=float)
    return np.where(worse == 0, 1.0, betainc(worse, better + 1, 0.5))[()]


def benjamini_hochberg(p_values: ArrayLike) -> Floats:
    """The q of each of m `p_values`: the least of p m / rank over this and every larger p. A NaN is no test.

    >>> benjamini_hochberg([0.01, 0.04, np.nan, 0.03])
    array([0.03, 0.04,  nan, 0.04])
    """
    # Not scipy's `false_discovery_control`, for the reason given in `fisher_excess`.
    p = np.asarray(p_values, dtype=float)
    descending = _ascending(p)[::-1]
    n_tests = len(descending)
    ranks = np.arange(n_tests, 0, -1)
    q = np.full_like(p, np.nan)
    q[descending] = np.minimum.accumulate(p[descending] * n_tests / ranks)
    return q


def holm(p_values: ArrayLike) -> Floats:
    """Each of m `p_values` adjusted: the greatest of p (m - rank + 1) over it and every smaller p, up to 1.

    A NaN stays, and does not count as a test.

    >>> holm([0.01, 0.04, np.nan, 0.03])
    array([0.03, 0.06,  nan, 0.06])
    """
    p = np.asarray(p_values, dtype=float)
    ascending = _ascending(p)
    tests_left = np.arange(len(ascending), 0, -1)
    adjusted = np.full_like(p, np.nan)
    adjusted[ascending] = np.maximum.accumulate(p[ascending] * tests_left)
    return np.minimum(adjusted, 1)


def _ascending(p: Floats) -> np.ndarray:
    """The positions of the p-values from the smallest up, without the NaNs, which sort last."""
    return np.argsort(p, kind="stable")[: np.sum(~np.isnan(p))]
