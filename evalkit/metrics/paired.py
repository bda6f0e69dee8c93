"""Comparing two callers on the same samples."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import chdtrc, stdtrit

from evalkit.metrics.arrays import Floats, as_labels, cluster_codes, complete
from evalkit.metrics.counts import Counts, mcc_gradient
from evalkit.metrics.lineages import SMOOTHING, effective_clusters, jackknife_variance

# Which of TP, FP, FN and TN each of the 8 cells of truth x call A x call B is, for caller A and for B.
_TRUTH, _CALL_A, _CALL_B = np.indices((2, 2, 2)).reshape(3, 8)
_CELL_OF_A, _CELL_OF_B = 3 - _TRUTH - 2 * _CALL_A, 3 - _TRUTH - 2 * _CALL_B


class Difference(NamedTuple):
    estimate: float
    low: float
    high: float


class ErrorChange(NamedTuple):
    fixed: int
    introduced: int
    p: float


def paired_cells(truth: ArrayLike, call_a: ArrayLike, call_b: ArrayLike, clusters: ArrayLike | None = None) -> Floats:
    """The 8 counts of truth x call A x call B (rows) in each cluster (columns), where all three are known.

    Without `clusters`, each sample is its own.
    """
    codes = cluster_codes(clusters, np.size(truth))
    true, a, b, cluster = complete(as_labels(truth), as_labels(call_a), as_labels(call_b), codes)
    index = (8 * cluster + 4 * true + 2 * a + b).astype(np.intp)
    cells = np.bincount(index, minlength=8 * (codes.max(initial=0) + 1)).reshape(-1, 8).T
    return cells[:, cells.sum(axis=0) > 0].astype(float)


def mcc_difference(cells: Floats) -> Difference:
    """MCC of B minus MCC of A, with a 95% interval, from `paired_cells`. Undefined where MCC is."""
    total = cells.sum(axis=1)
    estimate = float(_difference(total))
    if np.isnan(estimate) or cells.shape[1] < 2:
        return Difference(estimate, np.nan, np.nan)
    smoothed = total + SMOOTHING
    gradient_a, gradient_b = (
        mcc_gradient(_counts(smoothed, caller).cells)[caller] for caller in (_CELL_OF_A, _CELL_OF_B)
    )
    floor = np.sum(smoothed * (gradient_b - gradient_a) ** 2)
    # Without the one cluster that holds a whole truth class, no difference can be seen.
    left_out = np.nan_to_num(_difference(total[:, None] - cells))
    t = stdtrit(max(1, effective_clusters(cells.sum(axis=0))), 0.975)
    half = float(t * np.sqrt(max(jackknife_variance(left_out), floor)))
    return Difference(estimate, max(-2.0, estimate - half), min(2.0, estimate + half))


def error_change(cells: Floats, *, truth_class: int) -> ErrorChange:
    """Errors of A that B fixed, and errors that B introduced, in one truth class of `paired_cells`.

    With D the difference in each cluster, p refers (sum D)^2 / sum D^2 to chi-square(1). It is 1 where no
    cluster changed, and undefined where the class is empty.
    """
    right, wrong = truth_class, 1 - truth_class
    by_call = cells.reshape(2, 2, 2, cells.shape[1])[truth_class]
    fixed, introduced = by_call[wrong, right], by_call[right, wrong]
    change = fixed - introduced
    statistic = change.sum() ** 2 / np.sum(change**2) if change.any() else 0.0
    p = float(chdtrc(1, statistic)) if by_call.any() else np.nan
    return ErrorChange(int(fixed.sum()), int(introduced.sum()), p)


def holm(p_values: ArrayLike) -> Floats:
    """Holm's adjusted p-values. A NaN stays, and does not count as a test."""
    p = np.asarray(p_values, dtype=float)
    ascending = np.argsort(p)[: np.sum(~np.isnan(p))]
    adjusted = np.full_like(p, np.nan)
    adjusted[ascending] = np.maximum.accumulate(p[ascending] * np.arange(len(ascending), 0, -1))
    return np.minimum(adjusted, 1)


def _counts(cells: Floats, caller: np.ndarray) -> Counts:
    return Counts(*(cells[caller == cell].sum(axis=0) for cell in range(4)))


def _difference(cells: Floats) -> Floats:
    return _counts(cells, _CELL_OF_B).mcc - _counts(cells, _CELL_OF_A).mcc
