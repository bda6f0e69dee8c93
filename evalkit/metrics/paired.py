"""How far two callers differ on the same samples, allowing for lineages and for training seeds."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import stdtr

from evalkit.metrics.arrays import Floats, as_labels, cluster_codes, complete
from evalkit.metrics.counts import Counts, cell_index, count_by, gradient
from evalkit.metrics.jackknife import SMOOTHING, Grouping, student_t
from evalkit.metrics.uncertainty import Estimate

# The most by which two callers can differ in each score.
WIDEST_DIFFERENCE = {"mcc": 2.0, "fnr": 1.0, "fpr": 1.0}
# The truth and the two calls of each of the 8 kinds of sample, in the order of `paired_cells`.
KINDS = np.indices((2, 2, 2), dtype=float).reshape(3, 8)


class PairedDifference(NamedTuple):
    """The scores `a` and `b`, and `estimate` = b - a with its 95% limits, variance and two-sided p."""

    a: float
    b: float
    estimate: float
    low: float = np.nan
    high: float = np.nan
    variance: float = np.nan
    dof: float = np.nan
    p: float = np.nan


def paired_difference(
    truth: ArrayLike, calls_a: ArrayLike, calls_b: ArrayLike, clusters: ArrayLike | None = None, *, score: str = "mcc"
) -> PairedDifference:
    """The score of B minus that of A, with an interval for new lineages and, given seeds, for new models.

    The variance is that of a delete-one-lineage jackknife, plus s²/k for each side's k seeds.
    A side with one seed borrows the other's s². Only samples with truth and every call count.

    Parameters
    ----------
    truth : array
        Labels of n samples.
    calls_a, calls_b : array
        n labels, or a row of n for each seed. A side's score is the mean over its seeds.
    clusters : array, optional
        Each sample's lineage. A sample with none is a lineage by itself.
    score : {"mcc", "fnr", "fpr"}

    Returns
    -------
    PairedDifference
        NaN where the score is undefined. The limits need two lineages.

    Examples
    --------
    >>> truth = [1] * 50 + [0] * 50
    >>> misses_20 = [0] * 20 + truth[20:]
    >>> change = paired_difference(truth, misses_20, truth, score="fnr")
    >>> np.round([change.estimate, change.low, change.high], 2)
    array([-0.4 , -0.54, -0.26])
    """
    if score not in WIDEST_DIFFERENCE:
        raise ValueError(f"score must be mcc, fnr or fpr, not {score!r}")
    return _difference(*_sides(truth, calls_a, calls_b, clusters), score)


def paired_differences(
    truth: ArrayLike, calls_a: ArrayLike, calls_b: ArrayLike, clusters: ArrayLike | None = None
) -> dict[str, PairedDifference]:
    """`paired_difference` for all three scores, counting the samples once.

    Parameters
    ----------
    truth, calls_a, calls_b, clusters
        As for `paired_difference`.

    Returns
    -------
    dict
        A PairedDifference for each of "mcc", "fnr" and "fpr".

    Examples
    --------
    >>> paired_differences([1, 1, 0, 0], [1, 0, 0, 0], [1, 1, 1, 0])["fpr"].estimate
    0.5
    """
    a, b = _sides(truth, calls_a, calls_b, clusters)
    return {score: _difference(a, b, score) for score in WIDEST_DIFFERENCE}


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


def from_variances(a: float, b: float, parts: list[tuple[float, float]], widest: float = np.inf) -> PairedDifference:
    """b - a, from independent parts of its variance, each with its degrees of freedom (Satterthwaite's rule)."""
    variance = sum(part for part, _ in parts)
    dof = variance**2 / sum(part**2 / part_dof for part, part_dof in parts)
    estimate = b - a
    half = student_t(dof) * np.sqrt(variance)
    low, high = np.clip([estimate - half, estimate + half], -widest, widest)
    p = 2 * stdtr(dof, -abs(estimate) / np.sqrt(variance))
    return PairedDifference(*map(float, (a, b, estimate, low, high, variance, dof, p)))


class _Side(NamedTuple):
    """One caller's outcomes."""

    outcomes: NDArray[np.intp]  # seeds x samples, as from `cell_index`
    cells: Floats  # 4 outcomes x seeds x lineages

    def scores(self, score: str) -> Floats:
        """Each seed's score."""
        return getattr(Counts(*self.cells.sum(axis=2)), score)

    def left_out(self, score: str) -> Floats:
        """The mean score of the seeds without each lineage in turn."""
        rest = self.cells.sum(axis=2, keepdims=True) - self.cells
        return getattr(Counts(*rest), score).mean(axis=0)

    def influence(self, score: str) -> tuple[Floats, Floats]:
        """How far one more sample would move the mean score: like each real sample, and with each outcome."""
        # Each outcome is two of the 8 kinds of sample, so it is smoothed twice.
        slopes = gradient(self.cells.sum(axis=2) + 2 * SMOOTHING, score)
        of_samples = np.take_along_axis(slopes.T, self.outcomes, axis=1)
        return of_samples.mean(axis=0), slopes.mean(axis=1)


def _sides(truth: ArrayLike, calls_a: ArrayLike, calls_b: ArrayLike, clusters: ArrayLike | None) -> list[_Side]:
    true = as_labels(truth)
    both = [np.atleast_2d(as_labels(calls)) for calls in (calls_a, calls_b)]
    shared = ~np.isnan(np.vstack([true, *both])).any(axis=0)
    true = true[shared]
    lineage = cluster_codes(cluster_codes(clusters, len(shared))[shared], len(true))
    sides = []
    for calls in both:
        seeds = calls[:, shared]
        cells = np.stack([count_by(true, call, lineage).cells for call in seeds], axis=1)
        sides.append(_Side(cell_index(true, seeds), cells))
    return sides


def _difference(a: _Side, b: _Side, score: str) -> PairedDifference:
    scores_a, scores_b = a.scores(score), b.scores(score)
    mean_a, mean_b = float(scores_a.mean()), float(scores_b.mean())
    lineages = Counts(*a.cells[:, 0])
    if np.isnan(mean_b - mean_a) or len(lineages.n) < 2:
        return PairedDifference(mean_a, mean_b, mean_b - mean_a)

    group = Grouping.single(len(lineages.n))
    # Without the one lineage that holds a whole truth class, no difference can be seen.
    left_out = np.nan_to_num(b.left_out(score) - a.left_out(score))
    variance = max(group.jackknife_variance(left_out).item(), _variance_floor(a, b, score))
    sizes = lineages.n if score == "mcc" else lineages.fraction(score)[1]
    dof = max(1.0, group.effective_clusters(sizes).item())
    parts = [(variance, dof), *_seed_variances(scores_a, scores_b)]
    return from_variances(mean_a, mean_b, parts, WIDEST_DIFFERENCE[score])


def _variance_floor(a: _Side, b: _Side, score: str) -> float:
    """The delta-method variance for independent samples, with a quarter of a sample added of each kind."""
    samples_a, outcomes_a = a.influence(score)
    samples_b, outcomes_b = b.influence(score)
    truth, call_a, call_b = KINDS
    added = outcomes_b[cell_index(truth, call_b)] - outcomes_a[cell_index(truth, call_a)]
    return float(np.sum((samples_b - samples_a) ** 2) + SMOOTHING * np.sum(added**2))


def _seed_variances(scores_a: Floats, scores_b: Floats) -> list[tuple[float, float]]:
    """What training noise adds to the variance of the difference, with its degrees of freedom."""
    seeded = [scores for scores in (scores_a, scores_b) if len(scores) > 1]
    parts = []
    for scores in seeded:
        k = len(scores)
        # Where the other side has one seed it borrows this s², so both shares rest on one estimate.
        share = 1 / k if len(seeded) == 2 else 1 / k + 1
        parts.append((float(np.var(scores, ddof=1)) * share, k - 1.0))
    return parts
