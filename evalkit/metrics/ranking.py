"""How well a score orders events above normal samples, which to confirm first, and where to cut it.

A score is higher for events, and samples with NaN are left out. A ranking is undefined, as NaN or an empty table,
where the truth has one class or the score is constant.
"""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import betaincinv

from evalkit.metrics.arrays import Floats, as_labels, cluster_codes, complete, ratio
from evalkit.metrics.counts import Counts
from evalkit.metrics.uncertainty import MIN_CLUSTERS, Grouping, rate_deflation, wilson

CONFIDENCE = 0.95


def _rankable(truth: ArrayLike, score: ArrayLike) -> tuple[Floats, Floats] | None:
    """The complete pairs, or None where they have no order to judge."""
    labels, scores = complete(as_labels(truth), score)
    return (labels, scores) if len(labels) and np.ptp(labels) > 0 and np.ptp(scores) > 0 else None


def roc_curve(truth: ArrayLike, score: ArrayLike) -> pd.DataFrame:
    """`fpr` and `recall` against the labels `truth`, calling each `score` from a `threshold` up; strictest first.

    >>> roc_curve([0, 0, 1, 1], [1, 3, 2, 4])["recall"].tolist()
    [0.0, 0.5, 0.5, 1.0, 1.0]
    """
    from sklearn import metrics

    pairs = _rankable(truth, score)
    fpr, recall, threshold = metrics.roc_curve(*pairs) if pairs else np.empty((3, 0))
    return pd.DataFrame({"fpr": fpr, "recall": recall, "threshold": threshold})


def roc_auc(truth: ArrayLike, score: ArrayLike) -> float:
    """The chance that an event of `truth` has a higher `score` than a normal sample, a tie being half a win.

    >>> roc_auc([0, 0, 1, 1], [1, 3, 2, 4])
    0.75
    """
    from sklearn import metrics

    pairs = _rankable(truth, score)
    return float(metrics.roc_auc_score(*pairs)) if pairs else np.nan


def gini(auc: float) -> float:
    """2 `auc` - 1, from -1 to 1.

    >>> gini(0.75)
    0.5
    """
    return 2 * auc - 1


def ks_statistic(truth: ArrayLike, score: ArrayLike) -> float:
    """The largest |recall - FPR| against the labels `truth`, over every cut-off on `score`.

    >>> ks_statistic([0, 0, 1, 1], [1, 3, 2, 4])
    0.5
    """
    curve = roc_curve(truth, score)
    return float((curve["recall"] - curve["fpr"]).abs().max())


def precision_recall_curve(truth: ArrayLike, score: ArrayLike) -> pd.DataFrame:
    """`precision` and `recall` against `truth`, calling each `score` from a `threshold` up; strictest first.

    >>> precision_recall_curve([0, 0, 1, 1], [1, 3, 2, 4])["precision"].round(2).tolist()
    [1.0, 0.5, 0.67, 0.5]
    """
    from sklearn import metrics

    pairs = _rankable(truth, score)
    precision, recall, threshold = metrics.precision_recall_curve(*pairs) if pairs else ([], [], [])
    # The last point calls nothing, so its precision is a convention and no measurement.
    curve = pd.DataFrame({"precision": precision[:-1], "recall": recall[:-1], "threshold": threshold})
    return curve[::-1].reset_index(drop=True)


def average_precision(truth: ArrayLike, score: ArrayLike) -> float:
    """The sum of precision x the gain in recall, over the cut-offs on `score` against the labels `truth`.

    A useless score gives the prevalence.

    >>> round(average_precision([0, 0, 1, 1], [1, 3, 2, 4]), 2)
    0.83
    """
    from sklearn import metrics

    pairs = _rankable(truth, score)
    return float(metrics.average_precision_score(*pairs)) if pairs else np.nan


def _by_score(truth: ArrayLike, score: ArrayLike) -> tuple[Floats, Floats, Floats]:
    """Each distinct score from the highest down, with its samples and its events."""
    labels, scores = _rankable(truth, score) or (np.empty(0), np.empty(0))
    distinct, which, n = np.unique(scores, return_inverse=True, return_counts=True)
    return distinct[::-1], n[::-1].astype(float), np.bincount(which, weights=labels)[::-1].astype(float)


def cumulative_gains(truth: ArrayLike, score: ArrayLike, checked: ArrayLike) -> Floats:
    """The share of the events of `truth` that is found by checking the highest `score` first.

    `checked` lists the shares of the samples to check, from 0 to 1. Ties are taken in random order.

    >>> cumulative_gains([0, 0, 1, 1], [1, 3, 2, 4], checked=[0.25, 0.75])
    array([0.5, 1. ])
    """
    shares = np.asarray(checked, dtype=float)
    _, n, events = _by_score(truth, score)
    if not len(n):
        return np.full(shares.shape, np.nan)
    checked_so_far = np.append(0, np.cumsum(n)) / n.sum()
    found_so_far = np.append(0, np.cumsum(events)) / events.sum()
    return np.interp(shares, checked_so_far, found_so_far)


def lift(truth: ArrayLike, score: ArrayLike, checked: ArrayLike) -> Floats:
    """`cumulative_gains` of `truth` and `score`, over each share `checked`: how many times better than chance.

    >>> lift([0, 0, 1, 1], [1, 3, 2, 4], checked=[0.25, 1])
    array([2., 1.])
    """
    return ratio(cumulative_gains(truth, score, checked), checked)


def score_bands(truth: ArrayLike, score: ArrayLike, *, bands: int = 10) -> pd.DataFrame:
    """The event rate of `truth` in at most this many `bands` of about equal size, the highest `score` first.

    Tied samples share a band. The columns are `score_from`, `score_to`, `n`, `events`, `rate` with Wilson's limits, and
    `inversion`, which marks a band whose rate exceeds that of the band above it.

    >>> score_bands([0, 0, 0, 1], [1, 2, 3, 4], bands=2)["rate"].tolist()
    [0.5, 0.0]
    """
    distinct, n, events = _by_score(truth, score)
    # A tie goes where its middle falls, so a large one stands alone instead of swallowing higher scores.
    band = (bands * (np.cumsum(n) - n / 2) // max(1, n.sum())).astype(int)
    grouped = pd.DataFrame({"score": distinct, "n": n, "events": events}).groupby(band)
    table = grouped[["n", "events"]].sum().astype(int)
    table.insert(0, "score_from", grouped["score"].min())
    table.insert(1, "score_to", grouped["score"].max())
    table["rate"] = table["events"] / table["n"]
    table["rate_low"], table["rate_high"] = wilson(table["events"], table["n"])
    table["inversion"] = table["rate"].diff() > 0
    return table.reset_index(drop=True)


def threshold_sweep(truth: ArrayLike, score: ArrayLike, thresholds: ArrayLike) -> Counts:
    """The `Counts` against the labels `truth`, calling each `score` at or above each of the `thresholds`.

    A threshold that is NaN, as `propose_threshold` may give, counts nothing.

    >>> threshold_sweep([0, 0, 1, 1], [1, 3, 2, 4], thresholds=[2, 3]).fnr
    array([0. , 0.5])
    """
    labels, scores = complete(as_labels(truth), score)
    events, normals = np.sort(scores[labels == 1]), np.sort(scores[labels == 0])
    cuts = np.asarray(thresholds, dtype=float)
    fn, tn = np.searchsorted(events, cuts), np.searchsorted(normals, cuts)
    tp, fp = len(events) - fn, len(normals) - tn
    return Counts(*np.where(np.isnan(cuts), 0, [tp, fp, fn, tn]))


def propose_threshold(
    carrier_scores: ArrayLike, clusters: ArrayLike | None = None, *, fnr_target: float = 0.05
) -> float:
    """The highest threshold whose FNR on new lineages is within `fnr_target`, with 95% confidence.

    It is the k-th lowest of the m `carrier_scores`, for the largest k with BetaInv(0.95; (k - 1)/q + 1, (m - k + 1)/q)
    <= target. q allows for the carriers' lineages, `clusters`. It is NaN under 10 lineages, or if no rank qualifies: a
    target of 5% needs over 60 independent carriers.

    >>> propose_threshold(np.arange(1, 401))
    13.0
    """
    scores, codes = complete(carrier_scores, cluster_codes(clusters, np.size(carrier_scores)))
    m = len(scores)
    _, cluster, sizes = np.unique(codes, return_inverse=True, return_counts=True)
    if len(sizes) < MIN_CLUSTERS:
        return np.nan
    missed = np.bincount(cluster, weights=scores <= np.quantile(scores, fnr_target)).astype(float)
    deflation = rate_deflation(missed, sizes.astype(float), Grouping.single(len(sizes)), quantile=CONFIDENCE)
    # A rank beyond the plain quantile cannot qualify.
    below = np.arange(min(m, int(m * fnr_target) + 1))
    upper_fnr = betaincinv(below / deflation + 1, (m - below) / deflation, CONFIDENCE)
    qualifying = below[upper_fnr <= fnr_target]
    return float(np.sort(scores)[qualifying[-1]]) if len(qualifying) else np.nan
