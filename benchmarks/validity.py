"""Measure, on simulated or redrawn cohorts whose true performance is known, whether the statistics keep their promises.

Run as `python benchmarks/validity.py`, or name some simulations, as in `python benchmarks/validity.py gates`.
Prints a Markdown table, and exits 1 if a goal is missed.
"""

import json
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import product
from pathlib import Path
from typing import Literal

import numpy as np
from numpy.random import Generator
from scipy.optimize import brentq
from scipy.special import expit, logit, ndtr

from evalkit import load_study, metrics
from evalkit.analyses import gate
from evalkit.analyses.comparisons import BETTER, TRADE_OFF, WORSE, compare_pair
from evalkit.analyses.pairs import ERROR_NAMES, Pair
from evalkit.metrics import Counts
from evalkit.metrics.arrays import Floats, cluster_codes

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
# Samples, the SD between lineages and the SD between seeds: from noise that the lineages swamp to noise that dominates.
SEED_SCENARIOS = ((1000, 1.0, 0.2), (5000, 1.0, 0.5), (5000, 0.3, 0.5))
PLATEAU_MARGIN = 0.02
NO_CALL_RATE = 0.03
# The shares of the measurements that go to TP, FP, FN and TN.
DISCORDANT_RICH = np.array([0.15, 0.35, 0.35, 0.15])
MIN_OUTCOMES = 50
SCORES = ("mcc", "fnr", "fpr", "ppv")
REAL_DATA = Path(__file__).resolve().parents[2] / "shared" / "data" / "native"


@dataclass(frozen=True)
class Result:
    """A figure from each scenario, with the goals, if any, for their mean and for their worst."""

    name: str
    figures: Sequence[float]
    mean: float | None = None
    worst: float | None = None
    lower_is_better: bool = False

    def report(self) -> bool:
        """Print a row of the table, and say whether every goal is met."""
        mean = np.mean(self.figures)
        worst = np.max(self.figures) if self.lower_is_better else np.min(self.figures)
        goals, met = [], True
        for name, figure, bound in (("mean", mean, self.mean), ("worst", worst, self.worst)):
            if bound is not None:
                goals.append(f"{name} {'≤' if self.lower_is_better else '≥'} {bound:.2f}")
                met &= bool(figure <= bound if self.lower_is_better else figure >= bound)
        verdict = f"{', '.join(goals)}: {'met' if met else 'MISSED'}" if goals else ""
        print(f"| {self.name} | {len(self.figures)} | {mean:.3f} | {worst:.3f} | {verdict} |", flush=True)
        return met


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
        yield Result(f"Coverage, these lineages: {kind}", figures, mean=0.93)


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
        yield Result(f"Coverage, new lineages: {kind}", figures, mean=0.93)
    yield Result("Coverage, new lineages: MCC, if clustering is ignored", ignoring["MCC"])


def euscape_lineages() -> list[Counts]:
    """For each gene, the counts in each real lineage: Kleborate's calls against EBI's AMRFinderPlus results."""
    kleborate, ebi = (str(REAL_DATA / f"euscape_{name}.tsv.gz") for name in ("kleborate_v3.1.3", "ebi_amrfinder"))
    study = {
        "panel": "kpsc",
        "truth": {"amrfinder": ebi},
        "metadata": kleborate,
        "tiers": {"all": {"calls": kleborate}},
    }
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "study.yaml").write_text(json.dumps(study))
        records = load_study(Path(folder, "study.yaml")).run().records
    return [
        metrics.count_by(rows["true_event"], rows["called_event"], cluster_codes(rows["lineage"], len(rows)))
        for _, rows in records[~records["presence_only"]].groupby("gene", observed=True)
    ]


def real_lineages(rng: Generator) -> Iterator[Result]:
    """EuSCAPE's lineages are drawn whole, with replacement. Their errors are simulated afresh, or the real ones."""
    if not REAL_DATA.is_dir():
        print("real_lineages is skipped: ../shared/data is absent", file=sys.stderr)
        return
    missed: dict[str, list[tuple[float, float]]] = defaultdict(list)
    for gene in euscape_lineages():
        draws = [Counts(*gene.cells[:, draw]) for draw in rng.integers(len(gene.n), size=(2000, len(gene.n)))]
        errors = gene.fp + gene.fn
        design = "real errors, most in one ST" if errors.max() > errors.sum() / 2 else "real errors, spread over STs"
        missed[design] += tails(draws, gene.total())
        for spread in ERROR_SPREADS if np.sum(gene.tp + gene.fn) >= MIN_OUTCOMES else ():
            typical = np.array(GENES[1][1:])
            true = cell_chances(gene.total().prevalence, *population_rates(typical, np.full(2, spread)))
            missed["simulated errors"] += tails([with_errors(rng, d, typical, spread) for d in draws], Counts(*true))
    for design, shares in sorted(missed.items(), reverse=True):
        worse, better = np.transpose(shares).tolist()
        yield Result(f"Real STs, {design}: the limits flatter the caller", worse, lower_is_better=True)
        yield Result(f"Real STs, {design}: the limits understate it", better, lower_is_better=True)


def with_errors(rng: Generator, lineages: Counts, typical: Floats, spread: float) -> Counts:
    """The same true events and normals, with an FNR and an FPR drawn for each lineage."""
    events, normals = np.array([lineages.tp + lineages.fn, lineages.fp + lineages.tn], dtype=int)
    fn, fp = rng.binomial([events, normals], expit(rng.normal(logit(typical), spread, (len(events), 2))).T)
    return Counts(events - fn, fp, fn, normals - fp)


def tails(cohorts: Sequence[Counts], true: Counts) -> Iterator[tuple[float, float]]:
    """For each imperfect score, how often the truth is worse than both limits for new lineages, and better."""
    runs = [metrics.lineage_intervals(cohort) for cohort in cohorts]
    for score in SCORES:
        value, perfect = getattr(true, score), int(score in ("mcc", "ppv"))
        low, high = np.transpose([run[score] for run in runs if not np.isnan(run[score][0])])
        below, above = float(np.mean(value < low)), float(np.mean(value > high))
        if value != perfect:
            yield (below, above) if perfect else (above, below)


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
    covered: dict[bool, list[float]] = defaultdict(list)
    for gene, spread, n, gain in product(GENES, ERROR_SPREADS, (100, 1000, 6000), (0.0, 1.0)):
        spreads = np.array([PREVALENCE_SPREAD, spread, spread])
        a, b = (
            Counts(*cell_chances(*population_rates(expit(logit(gene) - [0, less, less]), spreads))).mcc
            for less in (0, gain)
        )
        runs = [metrics.mcc_difference(paired_cohort(rng, gene, spread, n, gain)) for _ in range(200)]
        covered[n >= 1000] += share_covered([(run.low, run.high) for run in runs], b - a)
    yield Result("Coverage, paired MCC difference: 1,000 or 6,000 samples", covered[True], mean=0.93)
    # A known limit: where A happens to make no error, the upper limit is cut to 0.
    yield Result("Coverage, paired MCC difference: 100 samples", covered[False])


def equal_callers(rng: Generator) -> Iterator[Result]:
    rejected = []
    for gene, spread, n in product(GENES, ERROR_SPREADS, (300, 6000)):
        cohorts = [paired_cohort(rng, gene, spread, n, 0) for _ in range(1000)]
        for truth_class in (0, 1):
            p = np.array([metrics.error_change(cells, truth_class=truth_class).p for cells in cohorts])
            rejected.append(float(np.mean(p[~np.isnan(p)] <= 0.05)))
    yield Result("Errors fixed against introduced: false rejection", rejected, worst=0.07, lower_is_better=True)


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
    yield Result("Flagged clones: false discovery", false_discovery, worst=0.07, lower_is_better=True)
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
        yield Result(f"Proposed threshold meets a 5% FNR: {kind} carriers", figures, worst=0.90)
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
    yield Result("Three STs hold 80% of carriers: cohorts given a proposal that fails", wrong, lower_is_better=True)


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
    yield Result("Conformal at 90%: overall", overall, mean=0.89)
    yield Result("Conformal at 90%: a noisy group", before)
    yield Result("Conformal at 90%: that group, calibrated by group", after, mean=0.89)


@dataclass(frozen=True)
class Tier:
    """A way of training models. `gain` lowers their log odds of error, and each seed adds noise with this SD."""

    gain: float = 0.0
    seeds: int = 1
    seed_noise: float = 0.0

    def true_score(self, gene: Sequence[float], spread: float, score: str) -> float:
        """The score over all possible lineages, averaged over all possible seeds."""
        nodes, weights = np.polynomial.hermite_e.hermegauss(9)
        shifts = self.seed_noise * nodes - self.gain
        (prevalence,) = population_rates(np.array(gene[:1]), np.array([PREVALENCE_SPREAD]))
        fnr, fpr = (population_rates(expit(logit(rate) + shifts), np.full(9, spread)) for rate in gene[1:])
        chances = cell_chances(prevalence, *np.meshgrid(fnr, fpr))
        scores = getattr(Counts(*chances.T), score)
        return float(np.average(scores, weights=np.outer(weights, weights)))


def holdout(
    rng: Generator, gene: Sequence[float], spread: float, n: int, tiers: Sequence[Tier], own_share: float = 0.5
) -> tuple[np.ndarray, list[np.ndarray], np.ndarray]:
    """The truth, each tier's calls (a row for each seed) and the lineages of n samples.

    `own_share` of the variance between lineages is each tier's own, and the rest is common to all.
    """
    sizes = lineage_sizes(rng, n)
    lineage = np.repeat(np.arange(len(sizes)), sizes)
    truth = (rng.random(n) < expit(rng.normal(logit(gene[0]), PREVALENCE_SPREAD, len(sizes)))[lineage]).astype(int)
    # The log odds of error have a row for each truth class, and a column for each lineage.
    typical = logit([[gene[2]], [gene[1]]])
    common = rng.normal(typical, spread * np.sqrt(1 - own_share), (2, len(sizes)))
    shared_luck = rng.random(n)
    calls = []
    for tier in tiers:
        of_tier = rng.normal(common - tier.gain, spread * np.sqrt(own_share))
        of_seeds = of_tier + rng.normal(0, tier.seed_noise, (tier.seeds, 2, 1))
        luck = np.where(rng.random((tier.seeds, n)) < np.sqrt(SHARED_LUCK), shared_luck, rng.random((tier.seeds, n)))
        wrong = luck < expit(of_seeds)[:, truth, lineage]
        calls.append(np.where(wrong, 1 - truth, truth))
    return truth, calls, lineage


def seeded_differences(rng: Generator) -> Iterator[Result]:
    """The last two designs show known limits, so they have no goal."""
    designs = {
        "2 seeds each": [(2, 2)],
        "3, 4 or 5 seeds each": [(3, 3), (4, 4), (5, 5)],
        "one seed against 2, 3 or 5": [(1, 2), (3, 1), (1, 5)],
        "one seed each": [(1, 1)],
    }
    for design, seed_counts in designs.items():
        covered = []
        for gene, (k_a, k_b), (n, spread, noise) in product(GENES, seed_counts, SEED_SCENARIOS):
            a, b = Tier(0, k_a, noise), Tier(0.5, k_b, noise)
            runs = []
            for _ in range(500):
                truth, calls, lineage = holdout(rng, gene, spread, n, [a, b])
                runs.append(metrics.paired_differences(truth, *calls, lineage))
            for score in ("mcc", "fnr", "fpr"):
                true = b.true_score(gene, spread, score) - a.true_score(gene, spread, score)
                covered += share_covered([(run[score].low, run[score].high) for run in runs], true)
        yield Result(
            f"Coverage of differences with seed noise: {design}", covered, 0.93 if np.min(seed_counts) > 1 else None
        )


def seed_means(rng: Generator) -> Iterator[Result]:
    covered: dict[str, list[float]] = defaultdict(list)
    for gene, k, (n, spread, noise) in product(GENES, (2, 5), SEED_SCENARIOS):
        tier = Tier(0, k, noise)
        limits = defaultdict(list)
        for _ in range(200):
            truth, (calls,), lineage = holdout(rng, gene, spread, n, [tier])
            samples = np.tile(truth, k), calls.ravel()
            seed = np.repeat(np.arange(k), n)
            counts = metrics.count_by(*samples, seed)
            of_seeds = metrics.lineage_intervals_by(*samples, np.tile(lineage, k), seed)
            for score in ("mcc", "fnr"):
                mean = metrics.seed_mean_interval(getattr(counts, score), *of_seeds[score], score=score)
                limits[score].append((mean.low, mean.high))
        for score in limits:
            covered[score] += share_covered(limits[score], tier.true_score(gene, spread, score))
    yield Result("Coverage, mean of 2 or 5 seeds: MCC and FNR", covered["mcc"] + covered["fnr"], mean=0.93)


def simulated_pair(rng: Generator, gene: Sequence[float], n: int, tiers: Sequence[Tier], own_share: float) -> Pair:
    truth, (a, b), lineage = holdout(rng, gene, 1.0, n, tiers, own_share)
    return Pair(str(gene), truth.astype(float), a.astype(float), b.astype(float), lineage, np.arange(n), np.arange(n))


def with_no_calls(rng: Generator, pair: Pair) -> Pair:
    a, b = (np.where(rng.random(calls.shape) < NO_CALL_RATE, np.nan, calls) for calls in (pair.a, pair.b))
    return pair._replace(a=a, b=b)


def gates(rng: Generator) -> Iterator[Result]:
    """A gate on three genes, for misses alone and for every kind of error. The last design is a known limit."""
    choices = [["misses"], list(ERROR_NAMES)]
    designs = {
        "The gate fails an equally good model": ((300, 1000, 5000), 0.0, 0.05),
        "The gate fails an equally good model, with 10 to 100 samples": ((10, 20, 50, 100), 0.0, 0.05),
        "The gate fails a model that is as good overall, but worse in other STs": ((300, 1000, 5000), 0.5, None),
    }
    for design, (sizes, own_share, goal) in designs.items():
        failed = []
        for n in sizes:
            outcomes = []
            for _ in range(1000 if goal else 200):
                pairs = [simulated_pair(rng, gene, n, [Tier(), Tier()], own_share) for gene in GENES]
                tests = gate.tests([with_no_calls(rng, pair) for pair in pairs])
                outcomes.append([gate.fails(gate.judged(tests, gated)) for gated in choices])
            failed += np.mean(outcomes, axis=0).tolist()
        yield Result(design, failed, worst=goal, lower_is_better=True)


def false_verdicts(rng: Generator) -> Iterator[Result]:
    shares = []
    for gene, n, tier in product(GENES, (1000, 5000), (Tier(), Tier(0, 3, 0.2))):
        verdicts = [compare_pair(simulated_pair(rng, gene, n, [tier, tier], 0.5))["verdict"] for _ in range(1500)]
        shares.append(float(np.isin(verdicts, [BETTER, WORSE, TRADE_OFF]).mean()))
    yield Result(
        "Equally good models are called better, worse or a trade-off", shares, worst=0.05, lower_is_better=True
    )


def false_plateaus(rng: Generator) -> Iterator[Result]:
    """The largest of three tiers gains exactly the margin over both others, or nothing."""
    flat: dict[bool, list[float]] = defaultdict(list)
    for gene, gains, n, (k, noise) in product(GENES, (True, False), (100, 1000, 5000), ((1, 0.0), (3, 0.1))):
        if not gains and n < 5000:
            continue
        smaller = Tier(0, k, noise)
        largest = gaining(smaller, gene, PLATEAU_MARGIN) if gains else smaller
        verdicts = []
        for _ in range(1000):
            truth, calls, lineage = holdout(rng, gene, 1.0, n, [smaller, smaller, largest], own_share=0.02)
            steps = [metrics.paired_difference(truth, tier, calls[-1], lineage) for tier in calls[:-1]]
            found = metrics.plateau([1, 2, 4], steps, [1, 1, 1], mcc_largest=steps[-1].b, margin=PLATEAU_MARGIN)
            verdicts.append(found.verdict)
        flat[gains].append(verdicts.count(metrics.PLATEAU) / len(verdicts))
    yield Result("A plateau is found where the gain equals the margin", flat[True], worst=0.05, lower_is_better=True)
    yield Result("A plateau is found where there is no gain, with 5,000 samples", flat[False])


def gaining(tier: Tier, gene: Sequence[float], mcc_gain: float) -> Tier:
    """The tier whose true MCC is higher by exactly this much."""
    wanted = tier.true_score(gene, 1.0, "mcc") + mcc_gain
    return replace(tier, gain=brentq(lambda gain: replace(tier, gain=gain).true_score(gene, 1.0, "mcc") - wanted, 0, 5))


def corrected_scores(rng: Generator) -> Iterator[Result]:
    """The calls are scored against an assembly that hides some events, and a few hundred samples are measured.

    Each cohort has true scores of its own, so limits are taken relative to those, and should hold 0.
    """
    for choice in ("random", "discordant-rich"):
        covered, unweighted = [], []
        for gene, hidden, n_measured in product(GENES, (0.005, 0.02, 0.1, 0.4), (100, 255, 600)):
            relative = defaultdict(list)
            for _ in range(600):
                events, normals = outcomes_by_assembly(rng, gene, hidden)
                sizes = events + normals
                if choice == "random":
                    measured = rng.multivariate_hypergeometric(sizes, n_measured)
                else:
                    measured = np.minimum(sizes, (n_measured * DISCORDANT_RICH).astype(int))
                found = rng.hypergeometric(events, normals, measured)
                true = against_events(events, normals)
                for score, (_, low, high) in metrics.two_phase(sizes, measured, found).items():
                    relative[score].append(np.subtract([low, high], getattr(true, score)))
                plain_limits = metrics.wilson(*against_events(found, measured - found).fraction("fnr"))
                relative["unweighted"].append(np.subtract(plain_limits, true.fnr))
            unweighted += share_covered(relative.pop("unweighted"), 0)
            for limits in relative.values():
                covered += share_covered(limits, 0)
        yield Result(f"Coverage, corrected MCC, FNR and PPV: {choice} choice", covered, mean=0.93, worst=0.90)
        if choice != "random":
            yield Result(f"Coverage, FNR of the measured samples as they are: {choice} choice", unweighted)


def outcomes_by_assembly(rng: Generator, gene: Sequence[float], hidden: float) -> tuple[np.ndarray, np.ndarray]:
    """The true events and the true normals in each of TP, FP, FN and TN, among 5,000 samples.

    The assembly hides a share of the events, and shows a twentieth of that share of the normals as events.
    """
    tp, fp, fn, tn = rng.multinomial(5000, cell_chances(*np.array(gene)))
    hidden_tp, hidden_fn = rng.binomial([tp, fn], hidden)
    shown_fp, shown_tn = rng.binomial([fp, tn], hidden / 20)
    events = np.array([tp - hidden_tp, hidden_tp, fn - hidden_fn, hidden_fn])
    normals = np.array([shown_fp, fp - shown_fp, shown_tn, tn - shown_tn])
    return events, normals


def against_events(events: np.ndarray, normals: np.ndarray) -> Counts:
    """The first two outcomes are called, and the last two are not."""
    return Counts(events[:2].sum(), normals[:2].sum(), events[2:].sum(), normals[2:].sum())


def main(chosen: Sequence[str]) -> int:
    simulations = (
        these_lineages,
        new_lineages,
        paired_difference,
        equal_callers,
        flagged_clones,
        proposed_thresholds,
        conformal_coverage,
        dominated_thresholds,
        seeded_differences,
        seed_means,
        gates,
        false_verdicts,
        false_plateaus,
        corrected_scores,
        real_lineages,
    )
    names = [simulate.__name__ for simulate in simulations]
    if unknown := set(chosen) - set(names):
        sys.exit(f"No simulation {', '.join(sorted(unknown))}; choose from {', '.join(names)}")
    print("| Measure | Scenarios | Mean | Worst | Goal |\n|---|--:|--:|--:|---|")
    met = []
    for simulate, rng in zip(simulations, np.random.default_rng(SEED).spawn(len(simulations)), strict=True):
        if not chosen or simulate.__name__ in chosen:
            met += [result.report() for result in simulate(rng)]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
