"""95% intervals for new lineages: errors cluster by ST, so whole STs are the unit of evidence."""

import numpy as np
from scipy.special import ndtri, stdtrit

from evalkit.metrics.arrays import Floats
from evalkit.metrics.counts import Counts, mcc_gradient
from evalkit.metrics.independent import RATES, intervals, wilson, with_boundary_rules

MIN_CLUSTERS = 10
SMOOTHING = 0.25


def lineage_intervals(by_cluster: Counts, *, seed: int = 0) -> dict[str, tuple[float, float]]:
    """The limits of `mcc`, `fnr`, `fpr` and `ppv` for isolates of new lineages.

    `by_cluster` is `count_by` over the lineages. A delete-one-lineage jackknife with a floor, widened to
    hold the interval for these lineages. Undefined under 10 lineages, and where the score is.
    """
    cells = by_cluster.cells
    clusters = Counts(*cells[:, cells.sum(axis=0) > 0])
    limits = {}
    for score, (inner_low, inner_high) in intervals(clusters.total(), seed=seed).items():
        if len(clusters.tp) < MIN_CLUSTERS or np.isnan(inner_low):
            limits[score] = (np.nan, np.nan)
            continue
        low, high = _rate_limits(*clusters.fraction(score)) if score in RATES else _mcc_limits(clusters)
        limits[score] = (min(low, inner_low), max(high, inner_high))
    return limits


def jackknife_variance(left_out: Floats) -> float:
    """(G - 1) / G times the sum of squares of the G delete-one estimates about their mean."""
    return float((len(left_out) - 1) * np.var(left_out))


def effective_clusters(weights: Floats) -> float:
    """K(w) = (sum w)^2 / sum w^2 - 1."""
    return float(weights.sum() ** 2 / np.sum(weights**2) - 1)


def degrees_of_freedom(sizes: Floats, design_effect: float) -> float:
    """nu: few large, correlated clusters carry less evidence than their number suggests."""
    correlation = 0.0
    if sizes.max() > 1:
        correlation = float(np.clip((design_effect - 1) / (np.sum(sizes**2) / sizes.sum() - 1), 0, 1))
    weights = sizes * (1 + (sizes - 1) * correlation)
    return max(1, min(effective_clusters(sizes), max(4, effective_clusters(weights))))


def rate_design_effect(parts: Floats, sizes: Floats) -> float:
    """d: how many times clustering multiplies the binomial variance of sum(parts) / sum(sizes)."""
    x, n = parts.sum(), sizes.sum()
    if x in (0, n) or sizes.max() == n:
        return 1.0
    return max(1.0, jackknife_variance((x - parts) / (n - sizes)) / (x / n * (1 - x / n) / n))


def rate_deflation(parts: Floats, sizes: Floats, *, quantile: float) -> float:
    """q = d (t / z)^2: the number of clustered samples that are worth one independent one."""
    design_effect = rate_design_effect(parts, sizes)
    t = stdtrit(degrees_of_freedom(sizes, design_effect), quantile)
    return float(design_effect * (t / ndtri(quantile)) ** 2)


def _rate_limits(parts: Floats, sizes: Floats) -> tuple[float, float]:
    deflation = rate_deflation(parts, sizes, quantile=0.975)
    return wilson(parts.sum() / deflation, sizes.sum() / deflation)


def _mcc_limits(clusters: Counts) -> tuple[float, float]:
    smoothed = clusters.total().cells + SMOOTHING
    mcc = Counts(*smoothed).mcc
    floor = np.sum(smoothed * mcc_gradient(smoothed) ** 2) / (1 - mcc**2) ** 2
    left_out = np.arctanh(Counts(*(smoothed[:, None] - clusters.cells)).mcc)
    variance = max(jackknife_variance(left_out), floor)
    half = stdtrit(degrees_of_freedom(clusters.n, variance / floor), 0.975) * np.sqrt(variance)
    low, high = np.tanh(np.arctanh(mcc) + np.array([-half, half]))
    return with_boundary_rules(low, high, clusters.total())
