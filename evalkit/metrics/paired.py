"""How far two callers differ on the same samples, allowing for lineages and seeds, and where gains stop."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import stdtr

from evalkit.metrics.arrays import Floats, as_labels, cluster_codes, ratio
from evalkit.metrics.counts import Counts, cell_index, count_by, gradient
from evalkit.metrics.uncertainty import SMOOTHING, Estimate, Grouping, student_t

# The least and the most that each score can be.
RANGES = {"mcc": (-1.0, 1.0), "fnr": (0.0, 1.0), "fpr": (0.0, 1.0)}
# The truth and the two calls of each of the 8 kinds of sample, in the order of `paired_cells`.
KINDS = np.indices((2, 2, 2), dtype=float).reshape(3, 8)
PLATEAU, STILL_IMPROVING, UNRESOLVED = "plateau", "still improving", "unresolved"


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

    @property
    def half_width(self) -> float:
        """How far the limits lay from the estimate, before they were cut to what is possible."""
        return float(student_t(self.dof) * np.sqrt(self.variance))


class Plateau(NamedTuple):
    """A gene's verdict, the position of the first flat tier (or None), and a bound on the next doubling's gain."""

    verdict: str
    tier: int | None
    next_doubling_at_most: float


def paired_difference(
    truth: ArrayLike, calls_a: ArrayLike, calls_b: ArrayLike, clusters: ArrayLike | None = None, *, score: str = "mcc"
) -> PairedDifference:
    """The `score` ("mcc", "fnr" or "fpr") of B minus that of A, with limits for new lineages and new seeds.

    `calls_a` and `calls_b` each have a label for each of `truth`, or a row of them for each seed; a side's score is the
    mean over its seeds. Only samples with truth and every call count. `clusters` has each sample's lineage, and a
    sample with none is a lineage by itself.

    The variance is that of a delete-one-lineage jackknife, plus s²/k for each side's k seeds. A side with one seed
    borrows the other's s². The limits need two lineages, and A's score plus either limit is a possible score.

    >>> truth = [1] * 50 + [0] * 50
    >>> misses_20 = [0] * 20 + truth[20:]
    >>> change = paired_difference(truth, misses_20, truth, score="fnr")
    >>> np.round([change.estimate, change.low, change.high], 2)
    array([-0.4 , -0.4 , -0.26])
    """
    if score not in RANGES:
        raise ValueError(f"score must be mcc, fnr or fpr, not {score!r}")
    a, b = _sides(truth, calls_a, calls_b, clusters)
    return _difference(a, b, score)


def paired_differences(
    truth: ArrayLike, calls_a: ArrayLike, calls_b: ArrayLike, clusters: ArrayLike | None = None
) -> dict[str, PairedDifference]:
    """`paired_difference` of `truth`, `calls_a`, `calls_b` and `clusters`, for each of "mcc", "fnr" and "fpr".

    >>> paired_differences([1, 1, 0, 0], [1, 0, 0, 0], [1, 1, 1, 0])["fpr"].estimate
    0.5
    """
    a, b = _sides(truth, calls_a, calls_b, clusters)
    return {score: _difference(a, b, score) for score in RANGES}


def seed_mean_interval(estimates: ArrayLike, lows: ArrayLike, highs: ArrayLike, *, score: str = "mcc") -> Estimate:
    """The mean of k seeds' `estimates`, with the means of their `lows` and `highs` widened by their variation.

    A limit at distance d from the mean moves to sqrt(d² + t² s² / k), where t has k - 1 degrees of freedom. The `score`
    "mcc" keeps the limits within -1 and 1, and any other within 0 and 1. Each is NaN if it is for any seed.

    >>> np.round(seed_mean_interval([0.80, 0.82, 0.84], [0.77, 0.79, 0.81], [0.83, 0.85, 0.87]), 3)
    array([0.82 , 0.762, 0.878])
    """
    scores = np.asarray(estimates, dtype=float)
    centre, low, high = (float(np.mean(np.asarray(values, dtype=float))) for values in (scores, lows, highs))
    k = len(scores)
    if k == 1:
        return Estimate(centre, low, high)
    between_seeds = student_t(k - 1) * np.std(scores, ddof=1) / np.sqrt(k)
    widened = [centre - np.hypot(centre - low, between_seeds), centre + np.hypot(high - centre, between_seeds)]
    low, high = np.clip(widened, -1 if score == "mcc" else 0, 1).tolist()
    return Estimate(centre, low, high)


def difference_of_gains(first: PairedDifference, second: PairedDifference) -> PairedDifference:
    """The `second` gain minus the `first`, in two groups that share no lineage, so that their variances add.

    Each is a `PairedDifference`, and so is the result, whose `a` and `b` are the two gains.

    >>> common = PairedDifference(0.90, 0.91, 0.01, variance=0.0001, dof=30)
    >>> unseen = PairedDifference(0.70, 0.80, 0.10, variance=0.0004, dof=30)
    >>> extra = difference_of_gains(common, unseen)
    >>> np.round([extra.estimate, extra.low, extra.high], 3)
    array([0.09 , 0.045, 0.135])
    """
    parts = [(gain.variance, gain.dof) for gain in (first, second)]
    return _from_variances(first.estimate, second.estimate, parts)


def plateau(
    sizes: Sequence[float],
    to_largest: Sequence[PairedDifference],
    call_rates: Sequence[float],
    *,
    mcc_largest: float,
    margin: float,
) -> Plateau:
    """Whether a gene has stopped gaining from more training data: a test of equivalence.

    `sizes` and `call_rates` are those of two or more tiers, smallest first. `to_largest` has a `PairedDifference` in
    MCC from each other tier to the largest, whose MCC is `mcc_largest`. A tier is flat if, for it and each tier above
    it, the upper limit of that gain and the rise in call rate are both under the `margin`.

    The verdict is "plateau" if a tier is flat, "still improving" if the last step gains, and else "unresolved".
    `next_doubling_at_most` is the last step's upper limit per doubling, and assumes that returns diminish.

    >>> gains = [PairedDifference(0.8, 0.9, 0.1, 0.07, 0.13), PairedDifference(0.9, 0.9, 0.0, -0.01, 0.01)]
    >>> plateau([5000, 10000, 40000], gains, [0.99, 0.99, 0.99], mcc_largest=0.9, margin=0.02)
    Plateau(verdict='plateau', tier=1, next_doubling_at_most=0.005)
    """
    if len(sizes) < 2 or len(call_rates) != len(sizes) or len(to_largest) != len(sizes) - 1:
        raise ValueError("plateau needs two or more sizes, a call rate for each, and a gain for all but the largest")
    # Rounding first, since 0.96 - 0.94 is a shade under 0.02 in floating point.
    call_rate_rises = [round(call_rates[-1] - rate, 12) for rate in call_rates[:-1]]
    # A few samples without an error cut the upper limit to 0, which is no evidence that nothing is left to gain.
    uncut = [np.fmax(gain.high, gain.estimate + gain.half_width) for gain in to_largest]
    first_flat = None
    for tier in reversed(range(len(to_largest))):
        if not (uncut[tier] < margin and call_rate_rises[tier] < margin):
            break
        first_flat = tier

    last_step = to_largest[-1]
    if first_flat is not None:
        verdict = PLATEAU
    elif last_step.low > 0 or call_rate_rises[-1] >= margin:
        verdict = STILL_IMPROVING
    else:
        verdict = UNRESOLVED
    per_doubling = ratio(uncut[-1], np.log2(ratio(sizes[-1], sizes[-2])))
    return Plateau(verdict, first_flat, float(np.clip(per_doubling, 0, 1 - mcc_largest)))


def what_would_resolve(
    gain: PairedDifference, scores_a: ArrayLike, scores_b: ArrayLike, *, margin: float
) -> tuple[str, float]:
    """Whether "seeds" or "isolates" give most of the variance of a `gain`, and how many times more it would take.

    `scores_a` and `scores_b` have each seed's score. If the gain d stays as it is, an interval of half-width h must
    shrink until it is clear of 0 or of the `margin` m. That takes (h / max(m - d, d))² times the lineages and seeds.

    >>> gain = PairedDifference(0.80, 0.81, 0.01, variance=0.0001, dof=60)
    >>> limited_by, times_more = what_would_resolve(gain, [0.79, 0.81], [0.81, 0.81], margin=0.02)
    >>> limited_by, round(times_more, 1)
    ('seeds', 4.0)
    """
    of_seeds = sum(part for part, _ in _seed_variances(np.asarray(scores_a), np.asarray(scores_b)))
    times_more = ratio(gain.half_width, max(margin - gain.estimate, gain.estimate)) ** 2
    return "seeds" if of_seeds > gain.variance / 2 else "isolates", float(times_more)


def _from_variances(
    a: float, b: float, parts: list[tuple[float, float]], possible: tuple[float, float] = (-np.inf, np.inf)
) -> PairedDifference:
    """b - a, from independent parts of its variance, each with its degrees of freedom (Satterthwaite's rule)."""
    variance = sum(part for part, _ in parts)
    dof = variance**2 / sum(part**2 / part_dof for part, part_dof in parts)
    estimate = b - a
    half = student_t(dof) * np.sqrt(variance)
    low, high = np.clip([estimate - half, estimate + half], possible[0] - a, possible[1] - a)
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
    return _from_variances(mean_a, mean_b, parts, RANGES[score])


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
