"""95% intervals of two kinds: for these lineages, taking samples as independent, and for new lineages.

Errors cluster by ST, so for new lineages whole STs are the unit of evidence. docs/methods.md has the formulas.
"""

import functools
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import ndtri, stdtrit

from evalkit.metrics.arrays import Floats, cluster_codes, ratio
from evalkit.metrics.counts import RATES, Counts, count_by, gradient, ppv_at_prevalence

Z_95 = 1.959963984540054
DRAWS = 4000
Limits = tuple[Any, Any]
MIN_CLUSTERS = 10
SMOOTHING = 0.25


class Estimate(NamedTuple):
    """A value with its 95% limits."""

    estimate: float
    low: float
    high: float


def wilson(successes: ArrayLike, trials: ArrayLike) -> Limits:
    """The low and high limits of Wilson's 95% interval for `successes` / `trials`, which need not be whole.

    >>> np.round(wilson(8, 91), 3)
    array([0.045, 0.164])
    """
    share = ratio(successes, trials)
    spread = ratio(Z_95**2, trials)
    centre = share + spread / 2
    half = np.sqrt(share * (1 - share) * spread + spread**2 / 4)
    # Rounding must not leave a share of exactly 0 or 1 outside its own interval.
    low = np.where(share == 0, 0.0, (centre - half) / (1 + spread))
    high = np.where(share == 1, 1.0, (centre + half) / (1 + spread))
    return low[()], high[()]


def mcc_interval(counts: Counts, *, seed: int = 0) -> Limits:
    """The central 95% of MCC over 4,000 draws from Dirichlet(cells + 0.5), for one or many groups' `counts`.

    The same counts and `seed` always give the same limits.

    >>> np.round(mcc_interval(Counts(83, 14, 8, 195)), 2)
    array([0.75, 0.89])
    """
    tables = counts.cells.reshape(4, -1).T
    limits = np.full((len(tables), 2), np.nan)
    for group in np.flatnonzero(~np.isnan(counts.mcc)):
        limits[group] = _central_mcc(tuple(tables[group].tolist()), seed)
    low, high = limits.T.reshape(2, *np.shape(counts.tp))
    return _with_boundary_rules(low, high, counts)


def intervals(counts: Counts, *, seed: int = 0) -> dict[str, Limits]:
    """The 95% limits of "mcc", "fnr", "fpr" and "ppv" for more isolates of these lineages.

    `counts` are those of one table or of many groups. MCC gets `mcc_interval` with this `seed`, and a rate `wilson`.

    >>> np.round(intervals(Counts(83, 14, 8, 195))["ppv"], 2)
    array([0.77, 0.91])
    """
    limits = {"mcc": mcc_interval(counts, seed=seed)}
    for rate in RATES:
        limits[rate] = wilson(*counts.fraction(rate))
    return limits


def lineage_intervals(by_cluster: Counts, *, seed: int = 0) -> dict[str, Limits]:
    """The 95% limits of "mcc", "fnr", "fpr" and "ppv" for new lineages, from leaving out each lineage in turn.

    `by_cluster` has each lineage's counts, as from `count_by`; under 10 lineages the limits are NaN. They always hold
    those of `intervals` with the same `seed`. Here one of twelve lineages has every miss:

    >>> by_st = Counts(tp=[10] * 12, fp=[0] * 12, fn=[12] + [0] * 11, tn=[20] * 12)
    >>> np.round(lineage_intervals(by_st)["fnr"], 2)
    array([0.01, 0.47])
    """
    one_group = np.zeros(len(by_cluster.tp), dtype=np.intp)
    limits = _lineage_limits(by_cluster, one_group, n_groups=1, seed=seed)
    return {score: (low[0], high[0]) for score, (low, high) in limits.items()}


def lineage_intervals_by(
    truth: ArrayLike, call: ArrayLike, clusters: ArrayLike, groups: ArrayLike, *, n_groups: int = 0, seed: int = 0
) -> dict[str, Limits]:
    """`lineage_intervals` with this `seed` in each group of samples at once, as arrays with an entry for each.

    `truth`, `call`, `groups` and `n_groups` are as for `count_by`. `clusters` has each sample's lineage, and a sample
    with none (None or NaN) is a lineage by itself.

    >>> limits = lineage_intervals_by([1] * 15, [1] * 15, clusters=range(15), groups=[0] * 12 + [1] * 3)
    >>> limits["fnr"][1].round(2)
    array([0.29,  nan])
    """
    group_of = np.asarray(groups, dtype=np.intp)
    lineage_of = cluster_codes(clusters, len(group_of))
    # A lineage that spans several groups is a separate part in each.
    parts, part_of = np.unique(group_of * len(group_of) + lineage_of, return_inverse=True)
    group_of_part = parts // max(1, len(group_of))
    n_groups = max(n_groups, group_of.max(initial=-1) + 1)
    return _lineage_limits(count_by(truth, call, part_of), group_of_part, n_groups=n_groups, seed=seed)


def ppv_band(counts: Counts, prevalence: ArrayLike, *, seed: int = 0) -> Limits:
    """The 95% limits of `ppv_at_prevalence` at each `prevalence`, for the recall and FPR of one table's `counts`.

    They are for these lineages, come from the draws of `mcc_interval` with this `seed`, and hold the estimate.

    >>> np.round(ppv_band(Counts(83, 14, 8, 195), 0.02), 2)
    array([0.15, 0.32])
    """
    draws = _posterior(tuple(counts.cells), seed)
    # At any prevalence, PPV depends on the draws only through this ratio, and rises with it.
    least, most = np.quantile(draws.recall / draws.fpr, [0.025, 0.975])
    estimate = ppv_at_prevalence(counts.recall, counts.fpr, prevalence)
    low = np.minimum(ppv_at_prevalence(least, 1, prevalence), estimate)
    high = np.maximum(ppv_at_prevalence(most, 1, prevalence), estimate)
    return low, high


# This and the next are cached, because thousands of small STs have the same few counts.
@functools.lru_cache(maxsize=1024)
def _gamma_draws(seed: int, cell: int, shape: float) -> Floats:
    return np.random.default_rng([seed, cell]).gamma(shape, size=DRAWS)


@functools.lru_cache(maxsize=16384)
def _central_mcc(cells: tuple[float, ...], seed: int) -> Floats:
    tp, fp, fn, tn = vars(_posterior(cells, seed)).values()
    # No drawn cell is 0, so this skips the checks of `Counts.mcc`, which would double the time.
    mcc = (tp * tn - fp * fn) / np.sqrt(((tp + fn) * (tn + fp)) * ((tp + fp) * (tn + fn)))
    mcc.sort()
    return np.interp([0.025 * (DRAWS - 1), 0.975 * (DRAWS - 1)], np.arange(DRAWS), mcc)


def _posterior(cells: tuple[float, ...], seed: int) -> Counts:
    """A Dirichlet draw is a gamma draw for each cell, over their sum; and no score changes with the sum."""
    return Counts(*(_gamma_draws(seed, cell, size + 0.5) for cell, size in enumerate(cells)))


def _with_boundary_rules(low: Floats, high: Floats, counts: Counts) -> Limits:
    """Hold the estimate of MCC, and reach 1 where at most one error was seen."""
    estimate = counts.mcc
    high = np.where(counts.fp + counts.fn <= 1, 1.0, high)
    return np.minimum(low, estimate), np.maximum(high, estimate)


def _lineage_limits(lineages: Counts, group_of: np.ndarray, *, n_groups: int, seed: int) -> dict[str, Limits]:
    """The limits of each group, from the counts of each lineage and the group that it lies in."""
    evaluated = (lineages.n > 0) & (group_of >= 0)
    enough = np.bincount(group_of[evaluated], minlength=n_groups) >= MIN_CLUSTERS
    used = evaluated & np.isin(group_of, np.flatnonzero(enough))
    lineages = Counts(*lineages.cells[:, used])
    groups = Grouping(np.searchsorted(np.flatnonzero(enough), group_of[used]))
    totals = Counts(*(groups.sum(cell) for cell in lineages.cells))

    limits = {}
    for score, (inner_low, inner_high) in intervals(totals, seed=seed).items():
        if score == "mcc":
            outer_low, outer_high = _jackknife_mcc(lineages, totals, groups)
        else:
            deflation = rate_deflation(*lineages.fraction(score), groups, quantile=0.975)
            part, whole = totals.fraction(score)
            outer_low, outer_high = wilson(part / deflation, whole / deflation)
        low, high = np.full((2, n_groups), np.nan)
        low[enough] = np.minimum(outer_low, inner_low)
        high[enough] = np.maximum(outer_high, inner_high)
        limits[score] = (low, high)
    return limits


def _jackknife_mcc(lineages: Counts, totals: Counts, groups: "Grouping") -> Limits:
    """The limits are found on the scale of atanh, where MCC has no bounds."""
    smoothed = totals.cells + SMOOTHING
    mcc = Counts(*smoothed).mcc
    floor = np.sum(smoothed * gradient(smoothed, "mcc") ** 2, axis=0) / (1 - mcc**2) ** 2
    left_out = Counts(*(smoothed[:, groups.codes] - lineages.cells))
    variance = np.maximum(groups.jackknife_variance(np.arctanh(left_out.mcc)), floor)
    half = student_t(groups.degrees_of_freedom(lineages.n, variance / floor)) * np.sqrt(variance)
    return _with_boundary_rules(np.tanh(np.arctanh(mcc) - half), np.tanh(np.arctanh(mcc) + half), totals)


def student_t(dof: ArrayLike, quantile: float = 0.975) -> Any:
    """A quantile of Student's t, by default the one for a 95% interval."""
    return stdtrit(dof, quantile)


@dataclass(frozen=True)
class Grouping:
    """The group of each lineage, as codes from 0 up, so that thousands of groups need no loop.

    Each method takes a value for each lineage, and gives one for each group.
    """

    codes: NDArray[np.intp]

    @classmethod
    def single(cls, n_lineages: int) -> "Grouping":
        """All lineages in one group."""
        return cls(np.zeros(n_lineages, dtype=np.intp))

    def sum(self, values: Floats) -> Floats:
        return np.bincount(self.codes, weights=values).astype(float)

    def jackknife_variance(self, left_out: Floats) -> Floats:
        """V_J: (G - 1) / G times the sum of squares of the G delete-one estimates about their mean."""
        n_lineages = np.bincount(self.codes)
        deviation = left_out - (self.sum(left_out) / n_lineages)[self.codes]
        return (n_lineages - 1) / n_lineages * self.sum(deviation**2)

    def effective_clusters(self, weights: Floats) -> Floats:
        """K(w) = (sum w)^2 / sum w^2 - 1."""
        return ratio(self.sum(weights) ** 2, self.sum(weights**2)) - 1

    def degrees_of_freedom(self, sizes: Floats, design_effect: Floats) -> Floats:
        """nu: few large, correlated lineages carry less evidence than their number suggests."""
        relatives = ratio(self.sum(sizes**2), self.sum(sizes)) - 1
        correlation = np.where(relatives > 0, np.clip(ratio(design_effect - 1, relatives), 0, 1), 0)
        weights = sizes * (1 + (sizes - 1) * correlation[self.codes])
        by_weight = np.maximum(4, self.effective_clusters(weights))
        return np.maximum(1, np.minimum(self.effective_clusters(sizes), by_weight))


def rate_deflation(parts: Floats, sizes: Floats, groups: Grouping, *, quantile: float) -> Floats:
    """q = d (t / z)^2: how many clustered samples are worth one independent one, for the rate parts / sizes."""
    x, n = groups.sum(parts), groups.sum(sizes)
    rate = ratio(x, n)
    left_out = ratio(x[groups.codes] - parts, n[groups.codes] - sizes)
    inflation = ratio(groups.jackknife_variance(left_out), ratio(rate * (1 - rate), n))
    # That is NaN for a rate of 0 or 1, or within one lineage. `fmax` then gives 1.
    design_effect = np.fmax(1, inflation)
    t = student_t(groups.degrees_of_freedom(sizes, design_effect), quantile)
    return design_effect * (t / ndtri(quantile)) ** 2
