"""Choosing where to cut a score. A score at or above the threshold is called."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import betaincinv

from evalkit.metrics.arrays import as_labels, cluster_codes, complete, ratio
from evalkit.metrics.counts import Counts
from evalkit.metrics.jackknife import MIN_CLUSTERS, Grouping, rate_deflation

CONFIDENCE = 0.95


def threshold_sweep(truth: ArrayLike, score: ArrayLike, thresholds: ArrayLike) -> Counts:
    """The counts at each threshold: read their `fnr`, `fpr`, `ppv` or `mcc`.

    A threshold of NaN, as `propose_threshold` may give, counts nothing, so its scores are undefined.
    """
    labels, scores = complete(as_labels(truth), score)
    events, normals = np.sort(scores[labels == 1]), np.sort(scores[labels == 0])
    cuts = np.asarray(thresholds, dtype=float)
    fn, tn = np.searchsorted(events, cuts), np.searchsorted(normals, cuts)
    return Counts(*(cell * ~np.isnan(cuts) for cell in (len(events) - fn, len(normals) - tn, fn, tn)))


def propose_threshold(
    carrier_scores: ArrayLike, clusters: ArrayLike | None = None, *, fnr_target: float = 0.05
) -> float:
    """The highest threshold whose FNR on new lineages is within the target with 95% confidence.

    It is the k-th lowest of the m carriers' scores, k being the largest rank with
    BetaInv(0.95; (k-1)/q + 1, (m-k+1)/q) <= target, and q the deflation for clustering.
    Undefined where no rank qualifies: a target of 5% needs about 60 independent carriers.
    Also undefined under 10 lineages, which say too little about how lineages differ.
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


def break_even(cost_fp: float, cost_fn: float) -> float:
    """cost_FP / (cost_FP + cost_FN): call an event from this calibrated probability up.

    It applies to probabilities, never to a raw signal. Undefined where both costs are 0.
    """
    return float(ratio(cost_fp, cost_fp + cost_fn))
