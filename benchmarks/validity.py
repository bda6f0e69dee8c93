"""Measure, on simulated cohorts whose true performance is known, whether the statistics keep their promises.

Run as `python benchmarks/validity.py`. Prints a Markdown table, and exits 1 if a goal is missed.
"""

import sys
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import product
from typing import Literal

import numpy as np
from numpy.random import Generator
from scipy.special import expit, logit, ndtr

from evalkit import metrics
from evalkit.metrics import Counts
from evalkit.metrics.arrays import Floats

SEED = 0
# Prevalence, FNR and FPR in a typical lineage: a common gene, a rare one, and a poorly called one.
GENES = ((0.30, 0.03, 0.01), (0.05, 0.10, 0.02), (0.40, 0.25, 0.10))
# Standard deviations between lineages, in log odds.
ERROR_SPREADS = (0.5, 1.0, 2.0)
PREVALENCE_SPREAD = 1.0
# The k-th commonest of 2,000 STs has a share in proportion to 1/k: 12% for the first, then a long tail.
ST_SHARES = 1 / np.arange(1, 2001) / np.sum(1 / np.arange(1, 2001))
# The chance that two callers face the same luck on a sample, which correlates their errors.
SHARED_LUCK = 0.7
MIN_OUTCOMES = 50
SCORES = ("mcc", "fnr", "fpr", "ppv")


@dataclass(frozen=True)
class Result:
    """A figure from each scenario. The goal, if any, bounds their mean or their worst."""

    name: str
    figures: Sequence[float]
    goal: tuple[Literal["mean", "worst"], float] | None = None
    higher_is_better: bool = True

    @property
    def summary(self) -> dict[str, float]:
        worst = np.min(self.figures) if self.higher_is_better else np.max(self.figures)
        return {"mean": float(np.mean(self.figures)), "worst": float(worst)}

    @property
    def missed(self) -> bool:
        if self.goal is None:
            return False
        figure, bound = self.summary[self.goal[0]], self.goal[1]
        return not (figure >= bound if self.higher_is_better else figure <= bound)

    def row(self) -> str:
        goal = ""
        if self.goal:
            sign = "≥" if self.higher_is_better else "≤"
            goal = f"{self.goal[0]} {sign} {self.goal[1]:.2f}: {'MISSED' if self.missed else 'met'}"
        mean, worst = self.summary.values()
        return f"| {self.name} | {len(self.figures)} | {mean:.3f} | {worst:.3f} | {goal} |"


def cell_chances(prevalence: Floats, fnr: Floats, fpr: Floats) -> Floats:
    normal = 1 - prevalence
    return np.stack([prevalence * (1 - fnr), normal * fpr, prevalence * fnr, normal * (1 - fpr)], axis=-1)


def lineage_sizes(rng: Generator, n: int) -> np.ndarray:
    sizes = rng.multinomial(n, ST_SHARES)
    return sizes[sizes > 0]


def population_rates(typical: Floats, spreads: Floats) -> Floats:
    """Logit-normal rates averaged over all possible lineages, by Gauss-Hermite quadrature."""
    nodes, weights = np.polynomial.hermite_e.hermegauss(60)
    return expit(logit(typical)[:, None] + spreads[:, None] * nodes) @ weights / weights.sum()


def share_covered(limits: Sequence[tuple[float, float]], true: float) -> list[float]:
    """Coverage among the intervals that were given; nothing where too few were given to tell."""
    given = [low <= true <= high for low, high in limits if not np.isnan(low)]
    return [float(np.mean(given))] if len(given) >= MIN_OUTCOMES else []


def coverage_by_kind(
    covered: dict[str, list[float]], runs: Sequence[dict[str, tuple[float, float]]], true: Counts
) -> None:
    for score in SCORES:
        kind = "MCC" if score == "mcc" else "rates"
        covered[kind] += share_covered([run[score] for run in runs], getattr(true, score))


def these_lineages(rng: Generator) -> Iterator[Result]:
    intervals = cache(metrics.intervals)
    covered: dict[str, list[float]] = defaultdict(list)
    for gene, n in product(GENES, (10, 30, 100, 300, 1000, 6000, 40_000)):
        chances = cell_chances(*np.array(gene))
        runs = [intervals(Counts(*cells)) for cells in rng.multinomial(n, chances, 600)]
        coverage_by_kind(covered, runs, Counts(*chances))
    for kind, figures in covered.items():
        yield Result(f"Coverage, these lineages: {kind}", figures, ("mean", 0.93))


def new_lineages(rng: Generator) -> Iterator[Result]:
    covered: dict[str, list[float]] = defaultdict(list)
    ignoring: dict[str, list[float]] = defaultdict(list)
    for gene, spread, n in product(GENES, ERROR_SPREADS, (30, 300, 6000, 40_000)):
        spreads = np.array([PREVALENCE_SPREAD, spread, spread])
        cohorts = []
        for _ in range(300):
            sizes = lineage_sizes(rng, n)
            rates = expit(rng.normal(logit(gene), spreads, (len(sizes), 3)))
            cohorts.append(Counts(*rng.multinomial(sizes, cell_chances(*rates.T)).T))
        true = Counts(*cell_chances(*population_rates(np.array(gene), spreads)))
        coverage_by_kind(covered, [metrics.lineage_intervals(cohort) for cohort in cohorts], true)
        coverage_by_kind(ignoring, [metrics.intervals(cohort.total()) for cohort in cohorts[:100]], true)
    for kind, figures in covered.items():
        yield Result(f"Coverage, new lineages: {kind}", figures, ("mean", 0.93))
    yield Result("Coverage, new lineages: MCC, if clustering is ignored", ignoring["MCC"])


def paired_cohort(rng: Generator, gene: Sequence[float], spread: float, n: int, gain: float) -> Floats:
    """Cells as from `paired_cells`. B's log odds of error are lower by `gain`.

    Half of the variance between lineages is common to both callers, and half is each one's own.
    """
    sizes = lineage_sizes(rng, n)
    prevalence = expit(rng.normal(logit(gene[0]), PREVALENCE_SPREAD, len(sizes)))
    chances = np.empty((2, 2, 2, len(sizes)))
    for truth, share, typical in ((0, 1 - prevalence, gene[2]), (1, prevalence, gene[1])):
        common, own_a, own_b = rng.normal(0, spread / np.sqrt(2), (3, len(sizes)))
        a, b = expit(logit(typical) + common + own_a), expit(logit(typical) - gain + common + own_b)
        both = SHARED_LUCK * np.minimum(a, b) + (1 - SHARED_LUCK) * a * b
        by_error = share * np.array([[1 - a - b + both, b - both], [a - both, both]])
        chances[truth] = by_error[::-1, ::-1] if truth else by_error
    return rng.multinomial(sizes, chances.reshape(8, -1).T).T.astype(float)


def paired_difference(rng: Generator) -> Iterator[Result]:
    covered = []
    for gene, spread, n, gain in product(GENES, ERROR_SPREADS, (100, 1000, 6000), (0.0, 1.0)):
        spreads = np.array([PREVALENCE_SPREAD, spread, spread])
        a, b = (
            Counts(*cell_chances(*population_rates(expit(logit(gene) - [0, less, less]), spreads))).mcc
            for less in (0, gain)
        )
        runs = [metrics.mcc_difference(paired_cohort(rng, gene, spread, n, gain)) for _ in range(200)]
        covered += share_covered([(run.low, run.high) for run in runs], b - a)
    yield Result("Coverage, paired MCC difference", covered, ("mean", 0.93))


def equal_callers(rng: Generator) -> Iterator[Result]:
    rejected = []
    for gene, spread, n in product(GENES, ERROR_SPREADS, (300, 6000)):
        cohorts = [paired_cohort(rng, gene, spread, n, 0) for _ in range(1000)]
        for truth_class in (0, 1):
            p = np.array([metrics.error_change(cells, truth_class=truth_class).p for cells in cohorts])
            rejected.append(float(np.mean(p[~np.isnan(p)] <= 0.05)))
    yield Result("Errors fixed against introduced: false rejection", rejected, ("worst", 0.07), False)


def flagged_clones(rng: Generator) -> Iterator[Result]:
    """A run tests both truth classes of every gene. Planted clones, among the 30 largest STs, err on half."""
    false_discovery, power = [], []
    prevalence, fnr, fpr = np.array(GENES).T[:, :, None]
    for n, clones in product((1000, 6000, 40_000), (0, 1, 5)):
        false_shares, found = [], []
        for _ in range(300):
            sizes = lineage_sizes(rng, n)
            shares = expit(rng.normal(logit(prevalence), PREVALENCE_SPREAD, (len(GENES), len(sizes))))
            events = rng.binomial(sizes, shares)
            samples = np.r_[events, sizes - events]
            planted = np.zeros(samples.shape, dtype=bool)
            planted[rng.integers(len(samples), size=clones), rng.choice(30, clones, replace=False)] = True
            errors = rng.binomial(samples, np.where(planted, 0.5, np.r_[fnr, fpr]))
            others = [values.sum(axis=1, keepdims=True) - values for values in (errors, samples)]
            table = metrics.flag_groups(*(values.ravel() for values in (errors, samples, *others)))
            flagged = table["flagged"].to_numpy().reshape(samples.shape)
            false_shares.append(np.sum(flagged & ~planted) / max(1, flagged.sum()))
            found += list(flagged[planted & (samples >= 20)])
        false_discovery.append(float(np.mean(false_shares)))
        if len(found) >= MIN_OUTCOMES:
            power.append(float(np.mean(found)))
    yield Result("Flagged clones: false discovery", false_discovery, ("worst", 0.07), False)
    yield Result("Flagged clones: power, from 20 samples in the class", power)


def carriers(rng: Generator, sizes: np.ndarray, shared: float) -> tuple[Floats, np.ndarray]:
    """Standard normal scores, a share of whose variance is due to lineage, and their lineages."""
    clusters = np.repeat(np.arange(len(sizes)), sizes)
    return rng.normal(rng.normal(0, np.sqrt(shared), len(sizes))[clusters], np.sqrt(1 - shared)), clusters


def proposed_thresholds(rng: Generator) -> Iterator[Result]:
    met: dict[str, list[float]] = defaultdict(list)
    proposed, plain = [], []
    for shared, m in product((0, 0.1, 0.3, 0.5), (100, 300, 1000, 3000)):
        cuts, quantiles = np.empty((2, 600))
        for run in range(len(cuts)):
            sizes = lineage_sizes(rng, m) if shared else np.ones(m, dtype=int)
            scores, clusters = carriers(rng, sizes, shared)
            cuts[run], quantiles[run] = metrics.propose_threshold(scores, clusters), np.quantile(scores, 0.05)
        given = cuts[~np.isnan(cuts)]
        proposed.append(len(given) / len(cuts))
        plain.append(float(np.mean(ndtr(quantiles) <= 0.05)))
        if len(given) >= MIN_OUTCOMES:
            met["clustered" if shared else "independent"].append(float(np.mean(ndtr(given) <= 0.05)))
    for kind, figures in met.items():
        yield Result(f"Proposed threshold meets a 5% FNR: {kind} carriers", figures, ("worst", 0.90))
    yield Result("A threshold is proposed at all", proposed)
    yield Result("The plain 5% quantile meets a 5% FNR", plain)


def dominated_thresholds(rng: Generator) -> Iterator[Result]:
    """A known limit, so without a goal: three STs hold 50%, 20% and 10% of the carriers."""
    met, wrong = [], []
    for shared, m in product((0.1, 0.3, 0.5), (300, 1500)):
        sizes = np.r_[m // 2, m // 5, m // 10, np.ones(m // 5, dtype=int)]
        fnr = ndtr([metrics.propose_threshold(*carriers(rng, sizes, shared)) for _ in range(1000)])
        met.append(float(np.mean(fnr[~np.isnan(fnr)] <= 0.05)))
        wrong.append(float(np.mean(fnr > 0.05)))
    yield Result("Three STs hold 80% of carriers: a proposal meets a 5% FNR", met)
    yield Result("Three STs hold 80% of carriers: cohorts given a proposal that fails", wrong, None, False)


def conformal_coverage(rng: Generator) -> Iterator[Result]:
    """A tenth of the samples belong to a group that is measured with five times the noise."""
    figures = []
    scales: tuple[Literal["absolute", "log"], ...] = ("absolute", "log")
    for scale, n in product(scales, (200, 2000)):
        noisy = np.arange(n) < n // 10
        runs = []
        for _ in range(300):
            predicted, new_predicted = both = rng.lognormal(0.7, 0.4, (2, n))
            measured, new = both * rng.lognormal(0, np.where(noisy, 0.5, 0.1), (2, n))
            pooled = metrics.conformal_interval(measured, predicted, new_predicted, scale=scale)
            grouped = metrics.conformal_interval_by_group(measured, predicted, noisy, new_predicted, noisy, scale=scale)
            in_noisy = [metrics.coverage(new[noisy], low[noisy], high[noisy]) for low, high in (pooled, grouped)]
            runs.append([metrics.coverage(new, *pooled), *in_noisy])
        figures.append(np.mean(runs, axis=0))
    overall, before, after = np.transpose(figures).tolist()
    # The goals leave 0.01 for the simulation's own noise, since coverage should be 0.90 and no more.
    yield Result("Conformal at 90%: overall", overall, ("mean", 0.89))
    yield Result("Conformal at 90%: a noisy group", before)
    yield Result("Conformal at 90%: that group, calibrated by group", after, ("mean", 0.89))


def main() -> int:
    simulations = (
        these_lineages,
        new_lineages,
        paired_difference,
        equal_callers,
        flagged_clones,
        proposed_thresholds,
        conformal_coverage,
        dominated_thresholds,
    )
    print("| Measure | Scenarios | Mean | Worst | Goal |\n|---|--:|--:|--:|---|")
    missed = False
    for simulate, rng in zip(simulations, np.random.default_rng(SEED).spawn(len(simulations)), strict=True):
        for result in simulate(rng):
            print(result.row(), flush=True)
            missed |= result.missed
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
