"""Lining two runs up, gene by gene, on the samples with truth that both hold."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from evalkit.analyses.records import Calls, GeneCalls
from evalkit.analyses.scores import MIN_TYPED, clusters_of
from evalkit.errors import InputError, examples
from evalkit.inputs.names import is_among


class Pair(NamedTuple):
    """One gene in runs A and B. `a` and `b` have a row of calls for each seed, and a column for each sample."""

    gene: str
    truth: np.ndarray
    a: np.ndarray
    b: np.ndarray
    # Lineage codes, -1 being untyped.
    lineages: np.ndarray
    # Each sample's row in the first seed of A and of B.
    rows_a: np.ndarray
    rows_b: np.ndarray
    presence_only: bool = False
    # Whether each run scores the gene at all, on these samples or on others.
    scored_a: bool = True
    scored_b: bool = True

    def keeping(self, keep: np.ndarray) -> "Pair":
        arrays = ("truth", "a", "b", "lineages", "rows_a", "rows_b")
        return self._replace(**{name: getattr(self, name)[..., keep] for name in arrays})

    def called_by_both(self) -> "Pair":
        return self.keeping(~np.isnan(self.truth + self.a.sum(axis=0) + self.b.sum(axis=0)))

    @property
    def clusters(self) -> np.ndarray | None:
        """The units of evidence; None where too few samples have an ST, so that each stands alone."""
        enough_typed = np.sum(self.lineages >= 0) >= MIN_TYPED * len(self.lineages)
        return clusters_of(self.lineages) if enough_typed else None


def require_shared_samples(a: Calls, b: Calls) -> None:
    names_a, names_b = a.rows["sample_id"], b.rows["sample_id"]
    if not is_among(names_a, names_b).any():
        cause = f"no sample in common: one has {examples(names_a.unique())}, the other {examples(names_b.unique())}"
        raise InputError(f"{a.name} and {b.name}", cause)


def pairs(seeds_a: Sequence[Calls], seeds_b: Sequence[Calls]) -> list[Pair]:
    """A pair for each gene of either run. The runs must agree on the truth, and a run's seeds on their genes."""
    for seeds in (seeds_a, seeds_b):
        _require_same_genes(seeds)
    runs = [*seeds_a, *seeds_b]
    codes, sample_ids = pd.factorize(pd.concat([run.rows["sample_id"] for run in runs]))
    samples_of = np.split(codes, np.cumsum([len(run.rows) for run in runs])[:-1])
    by_gene = [{gene.gene: gene for gene in run.genes} for run in runs]
    first_b = len(seeds_a)

    def spread(run: int, gene: GeneCalls, values: np.ndarray, missing: float = np.nan) -> np.ndarray:
        """A run's values in the order of all the samples."""
        everyone = np.full(len(sample_ids), missing)
        everyone[samples_of[run][gene.rows]] = values
        return everyone

    result = []
    for name in by_gene[0] | by_gene[first_b]:
        a, b = by_gene[0].get(name), by_gene[first_b].get(name)
        if a is None or b is None:
            no_calls, no_rows = np.empty((1, 0)), np.empty(0, dtype=np.intp)
            arrays = (np.empty(0), no_calls, no_calls, no_rows, no_rows, no_rows)
            result.append(Pair(name, *arrays, scored_a=_is_scored(a), scored_b=_is_scored(b)))
            continue
        truth_a, truth_b = (spread(run, g, np.where(g.excluded, np.nan, g.truth)) for run, g in ((0, a), (first_b, b)))
        _require_same_truth(runs[0], runs[first_b], a, b, sample_ids[truth_a + truth_b == 1])
        in_each_run = [genes.get(name) for genes in by_gene]
        calls = np.array([spread(run, g, g.call) if g else truth_a * np.nan for run, g in enumerate(in_each_run)])
        # Codes from two runs cannot be mixed, so they come from the one that has more samples typed.
        typed_by = [spread(run, g, runs[run].lineages[g.rows], -1) for run, g in ((0, a), (first_b, b))]
        pair = Pair(
            name,
            truth_a,
            calls[:first_b],
            calls[first_b:],
            lineages=max(typed_by, key=lambda codes: np.sum(codes[truth_a == truth_b] >= 0)),
            rows_a=spread(0, a, a.rows, -1),
            rows_b=spread(first_b, b, b.rows, -1),
            presence_only=a.presence_only or b.presence_only,
            scored_a=_is_scored(a),
            scored_b=_is_scored(b),
        )
        result.append(pair.keeping(truth_a == truth_b))
    return result


def _is_scored(gene: GeneCalls | None) -> bool:
    return gene is not None and not np.isnan(gene.truth + gene.call).all()


def _require_same_genes(seeds: Sequence[Calls]) -> None:
    called = [{gene.gene for gene in seed.genes if not np.isnan(gene.call).all()} for seed in seeds]
    for number, genes in enumerate(called, start=1):
        if genes != called[0]:
            cause = f"seeds 1 and {number} call different genes: only one calls {examples(sorted(genes ^ called[0]))}"
            raise InputError(seeds[0].name, cause)


def _require_same_truth(run_a: Calls, run_b: Calls, a: GeneCalls, b: GeneCalls, disputed: pd.Index) -> None:
    both = f"{run_a.name} and {run_b.name}"
    if a.mode and b.mode and a.mode != b.mode:
        raise InputError(both, f"{a.gene} is scored as {a.mode} in one and as {b.mode} in the other; use one panel")
    if len(disputed):
        cause = f"the truth of {a.gene} differs in {len(disputed):,} samples: {examples(disputed)}"
        raise InputError(both, f"{cause}. Score both against one truth")
