"""What more training data gains: means over seeds, gains in two groups, and the plateau."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from evalkit.metrics.arrays import ratio
from evalkit.metrics.jackknife import student_t
from evalkit.metrics.paired import PairedDifference, from_variances
from evalkit.metrics.uncertainty import Estimate

PLATEAU, STILL_IMPROVING, UNRESOLVED = "plateau", "still improving", "unresolved"


class Plateau(NamedTuple):
    """A gene's verdict, the position of the first flat tier (or None), and a bound on the next doubling's gain."""

    verdict: str
    tier: int | None
    next_doubling_at_most: float


def seed_mean_interval(estimates: ArrayLike, lows: ArrayLike, highs: ArrayLike, *, score: str = "mcc") -> Estimate:
    """The mean score of k seeds, with their mean limits widened by the variation between them.

    A limit at distance d from the mean moves to sqrt(d² + t² s² / k), where t has k - 1 degrees of freedom.

    Parameters
    ----------
    estimates, lows, highs : array
        Each seed's score and its limits, of either kind. One seed's are returned as they are.
    score : str
        "mcc" keeps the limits within -1 and 1; any other score is a rate, from 0 to 1.

    Returns
    -------
    Estimate
        `estimate`, `low` and `high`, each NaN if it is for any seed.

    Examples
    --------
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
    """The second gain minus the first, in two groups that share no lineage, so that their variances add.

    Parameters
    ----------
    first, second : PairedDifference
        The same comparison in each group.

    Returns
    -------
    PairedDifference
        Its `a` and `b` are the two gains. The limits are NaN where either gain has none.

    Examples
    --------
    >>> common = PairedDifference(0.90, 0.91, 0.01, variance=0.0001, dof=30)
    >>> unseen = PairedDifference(0.70, 0.80, 0.10, variance=0.0004, dof=30)
    >>> extra = difference_of_gains(common, unseen)
    >>> np.round([extra.estimate, extra.low, extra.high], 3)
    array([0.09 , 0.045, 0.135])
    """
    parts = [(gain.variance, gain.dof) for gain in (first, second)]
    return from_variances(first.estimate, second.estimate, parts)


def plateau(
    sizes: Sequence[float],
    to_largest: Sequence[PairedDifference],
    call_rates: Sequence[float],
    *,
    mcc_largest: float,
    margin: float,
) -> Plateau:
    """Whether a gene has stopped gaining from more training data: a test of equivalence.

    A tier is flat if, for it and each tier above it, the upper limit of the gain in MCC still to come and the
    rise in call rate are both under the margin.

    Parameters
    ----------
    sizes : sequence
        The training size of two or more tiers, smallest first.
    to_largest : sequence of PairedDifference
        MCC of the largest tier minus that of each other tier, so one fewer than `sizes`.
    call_rates : sequence
        The call rate of every tier.
    mcc_largest : float
        The largest tier's MCC, since no gain can take it beyond 1.
    margin : float
        The smallest gain that matters.

    Returns
    -------
    Plateau
        `verdict` is "plateau" if a tier is flat, and `tier` is then the position of the smallest such tier.
        Otherwise it is "still improving" if the last step gains, or else "unresolved".
        `next_doubling_at_most` is the last step's upper limit per doubling, and assumes that returns diminish.

    Examples
    --------
    >>> gains = [PairedDifference(0.8, 0.9, 0.1, 0.07, 0.13), PairedDifference(0.9, 0.9, 0.0, -0.01, 0.01)]
    >>> plateau([5000, 10000, 40000], gains, [0.99, 0.99, 0.99], mcc_largest=0.9, margin=0.02)
    Plateau(verdict='plateau', tier=1, next_doubling_at_most=0.005)
    """
    if len(sizes) < 2 or len(call_rates) != len(sizes) or len(to_largest) != len(sizes) - 1:
        raise ValueError("plateau needs two or more sizes, a call rate for each, and a gain for all but the largest")
    # Rounding first, since 0.96 - 0.94 is a shade under 0.02 in floating point.
    call_rate_rises = [round(call_rates[-1] - rate, 12) for rate in call_rates[:-1]]
    first_flat = None
    for tier in reversed(range(len(to_largest))):
        if not (to_largest[tier].high < margin and call_rate_rises[tier] < margin):
            break
        first_flat = tier

    last_step = to_largest[-1]
    if first_flat is not None:
        verdict = PLATEAU
    elif last_step.low > 0 or call_rate_rises[-1] >= margin:
        verdict = STILL_IMPROVING
    else:
        verdict = UNRESOLVED
    per_doubling = ratio(last_step.high, np.log2(sizes[-1] / sizes[-2]))
    return Plateau(verdict, first_flat, float(np.clip(per_doubling, 0, 1 - mcc_largest)))
