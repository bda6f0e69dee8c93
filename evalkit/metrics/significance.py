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
    """The one-sided Fisher exact test that a group errs more often than the other samples.

    Parameters
    ----------
    errors, n : array
        The errors and the samples in each group.
    other_errors, other_n : array
        The same outside each group.

    Returns
    -------
    array
        For each group, the hypergeometric chance of at least that many errors.

    Examples
    --------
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
    """Test many groups as one family, and flag those with q <= 0.05 and an odds ratio of 2 or more.

    Parameters
    ----------
    errors, n, other_errors, other_n : array
        As for `fisher_excess`.

    Returns
    -------
    DataFrame
        `odds_ratio`, `p`, `q` and `flagged` for each group. A group of under 5 samples is not tested.

    Examples
    --------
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
    """Count truth x call A x call B in each lineage, where all three are known.

    Parameters
    ----------
    truth, call_a, call_b : array
        Labels.
    clusters : array, optional
        Each sample's lineage. A sample with none is a lineage by itself.

    Returns
    -------
    array
        A column for each lineage, and 8 rows: row 4 truth + 2 A + B counts the samples with those labels.

    Examples
    --------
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
    """MCC of B minus MCC of A, as `paired_difference` gives it, from samples that are already counted.

    Parameters
    ----------
    cells : array
        From `paired_cells`.

    Returns
    -------
    Estimate
        `estimate`, `low` and `high`. NaN where the truth has one class. The limits need two lineages.

    Examples
    --------
    >>> mcc_difference(paired_cells([1, 1, 0, 0], [1, 0, 1, 0], [1, 1, 0, 0])).estimate
    1.0
    """
    n_samples = cells.ravel().astype(np.intp)
    kind, cluster = (np.repeat(index.ravel(), n_samples) for index in np.indices(cells.shape))
    truth, call_a, call_b = KINDS[:, kind]
    difference = paired_difference(truth, call_a, call_b, cluster)
    return Estimate(difference.estimate, difference.low, difference.high)


def error_change(cells: Floats, *, truth_class: int) -> ErrorChange:
    """The clustered McNemar test: would B make more or fewer errors than A on new lineages?

    With D the errors fixed minus those introduced in each lineage, (sum D)² / sum D² is read from chi-square(1).

    Parameters
    ----------
    cells : array
        From `paired_cells`.
    truth_class : int
        1 for misses, and 0 for false calls.

    Returns
    -------
    ErrorChange
        `fixed`, `introduced` and `p`, which is 1 where no lineage changed and NaN where the class is empty.

    Examples
    --------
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
    """The gate's exact one-sided binomial test: is B worse than A on these very samples?

    Parameters
    ----------
    introduced, fixed : number or array
        The samples that only B gets wrong, and those that only A gets wrong.

    Returns
    -------
    float or array
        The chance of at least `introduced` heads in `introduced + fixed` tosses of a fair coin.

    Examples
    --------
    >>> round(float(regression_p(introduced=5, fixed=0)), 5)
    0.03125
    """
    worse, better = np.asarray(introduced, dtype=float), np.asarray(fixed, dtype=float)
    return np.where(worse == 0, 1.0, betainc(worse, better + 1, 0.5))[()]


def benjamini_hochberg(p_values: ArrayLike) -> Floats:
    """q-values: the least of p m / rank over this and every larger p, among m tests.

    Parameters
    ----------
    p_values : array
        A NaN stays, and does not count as a test.

    Returns
    -------
    array
        The lowest false-discovery rate at which each test is significant.

    Examples
    --------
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
    """Holm's adjustment: the greatest of p (m - rank + 1) over this and every smaller p, among m tests.

    Parameters
    ----------
    p_values : array
        A NaN stays, and does not count as a test.

    Returns
    -------
    array
        The adjusted p-values, which are at most 1.

    Examples
    --------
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
