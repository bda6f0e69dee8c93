"""Measure how often the explanations of errors and the advice on cut-offs are right, with simulated errors.

Run as `python benchmarks/validity_errors.py`. The traits and STs are simulated. Where ../shared/data has Kleborate's
output for the EuSCAPE isolates, each trial is also made on their genes and STs. Exits 1 if a goal is missed.
"""

import sys
import tempfile
import time
from collections.abc import Iterator
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.random import Generator
from scipy.optimize import minimize_scalar
from scipy.sparse import csc_array
from scipy.special import expit, logit, ndtr
from validity import SEED, Result, cell_chances, lineage_sizes

import evalkit
from evalkit import metrics
from evalkit.metrics import errors

EUSCAPE = Path(__file__).resolve().parents[2] / "shared/data/native/euscape_kleborate_v3.1.3.tsv.gz"
TRIALS = 300


class Isolates:
    """Each isolate's lineage and genes. As traits, the lineages come before the genes."""

    def __init__(self, lineages: np.ndarray, genes: np.ndarray) -> None:
        self.lineages, self.genes = lineages, genes
        self.n_lineages = lineages.max() + 1
        self.traits = [
            errors.Traits(lineages, csc_array(np.eye(self.n_lineages))),
            errors.Traits(np.arange(len(genes)), csc_array(genes.T.astype(float))),
        ]

    def pool(self, rng: Generator, share: float) -> np.ndarray:
        """The isolates that could be wrong in one way, such as a gene's carriers, which cluster too."""
        return rng.random(len(self.lineages)) < expit(rng.normal(logit(share), 1, self.n_lineages))[self.lineages]

    def explain(self, rng: Generator, chance: np.ndarray | float, among: np.ndarray) -> list[errors.Explanation]:
        """The errors are false calls, so five called alleles compete too. Those have no bearing on them."""
        alleles = errors.Traits(rng.choice(5, len(among), p=[0.6, 0.25, 0.1, 0.04, 0.01]), csc_array(np.eye(5)))
        return errors.search(self.traits, rng.random(len(among)) < chance, among, self.lineages, (alleles, ~among))


def simulated_isolates(rng: Generator) -> Isolates:
    """1,500 isolates with 120 genes on 40 plasmids. Each plasmid is common in a few lineages and rare in the rest."""
    sizes = lineage_sizes(rng, 1500)
    lineages = np.repeat(np.arange(len(sizes)), sizes)
    plasmids = rng.random((1500, 40)) < expit(rng.normal(rng.uniform(-6, -1, 40), 2.5, (len(sizes), 40)))[lineages]
    return Isolates(lineages, np.repeat(plasmids, 3, axis=1) & (rng.random((1500, 120)) < 0.85))


def real_isolates() -> Isolates:
    table = pd.read_csv(EUSCAPE, sep="\t", dtype="str")
    hits = table.filter(regex="_acquired$|^Bla_chr$").agg(";".join, axis=1)
    genes = hits.str.replace(r"\.v\d+|[*^?]", "", regex=True).str.get_dummies(";").drop(columns="-")
    return Isolates(pd.factorize(table["ST"].str.partition("-")[0])[0], genes.to_numpy() > 0)


def random_errors(rng: Generator, cohorts: list[Isolates]) -> Iterator[Result]:
    named = [
        np.mean([bool(isolates.explain(rng, rate, isolates.pool(rng, share))) for _ in range(TRIALS)])
        for isolates, share, rate in product(cohorts, (0.2, 0.8), (0.02, 0.1, 0.3))
    ]
    yield Result("Errors at random get an explanation", named, worst=0.05, lower_is_better=True)


def planted_traits(rng: Generator, cohorts: list[Isolates]) -> Iterator[Result]:
    """A trial counts if the planted gene holds 15 errors or more, at 5 times the rate elsewhere or more."""
    named, beyond = [], []
    for isolates, share, (rate, elsewhere) in product(cohorts, (0.3, 0.8), ((0.15, 0.02), (0.5, 0.05), (0.9, 0.01))):
        first, confirmed = [], []
        while len(first) < TRIALS:
            gene, among = rng.integers(isolates.genes.shape[1]), isolates.pool(rng, share)
            has = isolates.genes[:, gene]
            wrong = rng.random(len(has)) < np.where(has, rate, elsewhere)
            if np.sum(wrong & has & among) < 15 or not np.any(among & ~has):
                continue
            if wrong[has & among].mean() >= 5 * wrong[~has & among].mean():
                found = errors.search(isolates.traits, wrong, among, isolates.lineages)[:1]
                first.append(any(isolates.n_lineages + gene in (best.trait, *best.alternatives) for best in found))
                confirmed += [best.beyond_lineage for best in found if best.trait == isolates.n_lineages + gene]
        named.append(np.mean(first))
        beyond.append(np.mean(confirmed))
    yield Result("A planted trait is named first, or as its alternative", named, worst=0.95)
    yield Result("A planted trait that is named first is beyond lineage", beyond)


def clonal_errors(rng: Generator, cohorts: list[Isolates]) -> Iterator[Result]:
    """Each lineage has an error rate of its own, or three of the twenty largest err on half their isolates."""
    named, beyond = [], []
    for isolates, share, spread in product(cohorts, (0.3, 0.8), (0, 1, 2)):
        largest, trials = np.argsort(-np.bincount(isolates.lineages))[:20], []
        for _ in range(TRIALS):
            rates = expit(rng.normal(logit(0.03), spread, isolates.n_lineages))
            rates[rng.choice(largest, 0 if spread else 3, replace=False)] = 0.5
            found = isolates.explain(rng, rates[isolates.lineages], isolates.pool(rng, share))
            trials.append([other.beyond_lineage for other in found if other.trait >= isolates.n_lineages])
        named.append(np.mean([bool(others) for others in trials]))
        beyond.append(np.mean([any(others) for others in trials]))
    lead = "Errors depend only on the clone, and another trait is named"
    yield Result(lead, named, lower_is_better=True)
    yield Result(f"{lead} as beyond lineage", beyond, worst=0.02, lower_is_better=True)


def advised_cutoffs(rng: Generator) -> Iterator[Result]:
    """Events score `gap` above normals, with an SD of 1, a fifth of whose variance is due to lineage."""
    at_best, at_poor = [], []
    for n, (prevalence, gap) in product((200, 1500), ((0.3, 3.0), (0.1, 4.0), (0.4, 2.0))):
        best = minimize_scalar(lambda *args: -true_mcc(*args), bounds=(0, gap), args=(prevalence, gap)).x
        for advised, cutoff in ((at_best, best), (at_poor, best - 1.2)):
            advised.append(np.mean([is_advised(rng, n, prevalence, gap, cutoff) for _ in range(TRIALS)]))
    yield Result("Another cut-off is advised where the caller's is the best", at_best, worst=0.05, lower_is_better=True)
    yield Result("Another cut-off is advised where the caller's is 1.2 SD too low", at_poor)


def true_mcc(cutoff: float, prevalence: float, gap: float) -> float:
    return metrics.Counts(*cell_chances(np.array(prevalence), ndtr(cutoff - gap), ndtr(-cutoff))).mcc


def is_advised(rng: Generator, n: int, prevalence: float, gap: float, cutoff: float) -> bool:
    sizes = lineage_sizes(rng, n)
    lineages = np.repeat(np.arange(len(sizes)), sizes)
    truth = 1.0 * (rng.random(n) < prevalence)
    score = rng.normal(gap * truth + rng.normal(0, np.sqrt(0.2), len(sizes))[lineages], np.sqrt(0.8))
    call, folds = 1.0 * (score >= cutoff), metrics.lineage_folds(lineages, n_folds=errors.CUTOFF_FOLDS)
    _, refitted = errors.cross_fitted_cutoff(truth, call, score, folds)
    return metrics.paired_difference(truth, call, refitted, lineages).low > 0


def cost(rng: Generator) -> Iterator[Result]:
    """40,000 samples and 12 genes. Each gene's errors go with one of 250 other genes, a clone and failed samples."""
    n, genes = 40_000, [f"blaOXA-{number}" for number in range(1, 13)]
    sizes = lineage_sizes(rng, n)
    lineages = np.repeat(np.arange(len(sizes)), sizes)
    others = rng.random((n, 250)) < expit(rng.normal(rng.uniform(-7, -1.5, 250), 1.5, (len(sizes), 250)))[lineages]
    truth = rng.random((n, 12)) < rng.uniform(0.1, 0.5, 12)
    signal = truth * rng.lognormal(0, 0.7, (n, 12)) + others[:, :12] * 0.2 + rng.exponential(0.05, (n, 12))
    signal[(lineages == 3) | (rng.random(n) < 0.005)] /= 20
    tables = {
        "truth": pd.DataFrame(np.c_[truth, others] * 1, columns=[*genes, *(f"dfrA{i}" for i in range(1, 251))]),
        "calls": pd.DataFrame(np.c_[signal >= 0.2, signal], columns=[*genes, *(f"pcn_{gene}" for gene in genes)]),
        "metadata": pd.DataFrame({"ST": lineages + 1}),
    }
    with tempfile.TemporaryDirectory() as folder:
        for name, table in tables.items():
            table.rename(index="R{}".format).to_csv(Path(folder, f"{name}.csv"), index_label="sample_id")
        study = Path(folder, "study.yaml")
        study.write_text("truth: {amrfinder: truth.csv}\nmetadata: [metadata.csv]\ntiers: {T: {calls: calls.csv}}")
        run, seconds = evalkit.load_study(study).run(), []
        assert len(run.metrics) == len(genes)
        for _ in range(5):
            anew, start = evalkit.Run(run.frames, run.inputs), time.process_time()
            assert len(anew.explanations) and anew.cutoffs["cutoff"].count() == len(genes)
            seconds.append(time.process_time() - start)
    name = "CPU seconds for the explanations and cut-offs of 40,000 samples"
    yield Result(name, seconds, mean=0.5, lower_is_better=True)


def main() -> int:
    rng = np.random.default_rng(SEED)
    print("| Measure | Scenarios | Mean | Worst | Goal |\n|---|--:|--:|--:|---|")
    met = [result.report() for result in advised_cutoffs(rng)]
    cohorts = [simulated_isolates(rng), *([real_isolates()] if EUSCAPE.exists() else [])]
    for simulate in (random_errors, planted_traits, clonal_errors):
        met += [result.report() for result in simulate(rng, cohorts)]
    met += [result.report() for result in cost(rng)]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
