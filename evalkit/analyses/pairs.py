"""Lining two runs up, gene by gene, on the samples with truth that both hold."""

from collections.abc import Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np
import pandas as pd

from evalkit.analyses.records import Calls, GeneCalls
from evalkit.analyses.scores import MIN_TYPED, clusters_of
from evalkit.errors import InputError, examples
from evalkit.inputs.samples import is_among, positions

# Each kind of error, with the truth class in which it occurs and the rate that measures it.
ERRORS = {"misses": (1, "fnr"), "false_calls": (0, "fpr")}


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

    def changes(self, error: str) -> tuple["Pair", np.ndarray, np.ndarray]:
        """The samples that can show one kind of error, and for each the chance that B fixes it or introduces it.

        A no-call counts as wrong. With one seed on each side, a chance is 0 or 1.
        """
        truth_class, _ = ERRORS[error]
        members = self.keeping(self.truth == truth_class)
        # A truth that records only presence can refute no call, which leaves the no-calls.
        wrong_a, wrong_b = (
            np.mean(np.isnan(calls) if self.presence_only else calls != truth_class, axis=0)
            for calls in (members.a, members.b)
        )
        return members, wrong_a * (1 - wrong_b), wrong_b * (1 - wrong_a)

    def name_of_new(self, error: str) -> str:
        """What to call B's new errors of one kind: "no-calls" where most of them are."""
        members, _, introduced = self.changes(error)
        no_calls = introduced * np.isnan(members.b).mean(axis=0)
        return "no-calls" if no_calls.sum() > introduced.sum() / 2 else error.replace("_", " ")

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
    everyone = pd.concat([run.rows["sample_id"] for run in (seeds_a[0], seeds_b[0])]).drop_duplicates()
    # Each sample is known by its place among everyone, since numbers join faster than names.
    runs = [(run, positions(run.rows["sample_id"], everyone)) for run in (*seeds_a, *seeds_b)]
    names = dict.fromkeys(gene.gene for run in (seeds_a[0], seeds_b[0]) for gene in run.genes)
    return [_pair(name, runs, len(seeds_a), everyone) for name in names]


def _pair(name: str, runs: list[tuple[Calls, np.ndarray]], n_seeds_a: int, everyone: pd.Series) -> Pair:
    genes = [next((gene for gene in run.genes if gene.gene == name), None) for run, _ in runs]
    tables = [_with_truth(run, gene, places) for (run, places), gene in zip(runs, genes, strict=True)]
    shared = reduce(pd.Index.intersection, (table.index for table in tables))
    tables = [table.reindex(shared) for table in tables]
    a, b = tables[0], tables[n_seeds_a]

    both = f"{runs[0][0].name} and {runs[n_seeds_a][0].name}"
    if len(modes := {gene.mode for gene in genes if gene and gene.mode}) > 1:
        raise InputError(both, f"{name} is scored as {' and as '.join(sorted(modes))}; use one panel")
    if len(disputed := shared[np.any([table["truth"] != a["truth"] for table in tables], axis=0)]):
        cause = f"the truth of {name} differs in {len(disputed):,} samples: {examples(everyone.iloc[disputed])}"
        raise InputError(both, f"{cause}. Score both against one truth")

    calls = np.array([table["call"] for table in tables])
    # Lineage codes of two runs cannot be mixed, so they come from the one that has more samples typed.
    better_typed = max(a, b, key=lambda table: np.sum(table["lineage"] >= 0))
    return Pair(
        name,
        a["truth"].to_numpy(),
        calls[:n_seeds_a],
        calls[n_seeds_a:],
        better_typed["lineage"].to_numpy(),
        rows_a=a["row"].to_numpy(),
        rows_b=b["row"].to_numpy(),
        presence_only=any(gene.presence_only for gene in genes if gene),
        scored_a=_is_scored(genes[0]),
        scored_b=_is_scored(genes[n_seeds_a]),
    )


def _with_truth(run: Calls, gene: GeneCalls | None, places: np.ndarray) -> pd.DataFrame:
    """One run's samples that have truth for a gene, by their place among everyone."""
    if gene is None:
        return pd.DataFrame(columns=["truth", "call", "lineage", "row"], dtype=int)
    columns = {"truth": gene.truth, "call": gene.call, "lineage": run.lineages[gene.rows], "row": gene.rows}
    table = pd.DataFrame(columns, index=places[gene.rows])
    return table[table["truth"].notna() & ~gene.excluded & (table.index >= 0)]


def _is_scored(gene: GeneCalls | None) -> bool:
    return gene is not None and not np.isnan(gene.truth + gene.call).all()


def _require_same_genes(seeds: Sequence[Calls]) -> None:
    called = [{gene.gene for gene in seed.genes if not np.isnan(gene.call).all()} for seed in seeds]
    for number, genes in enumerate(called, start=1):
        if genes != called[0]:
            cause = f"seeds 1 and {number} call different genes: only one calls {examples(sorted(genes ^ called[0]))}"
            raise InputError(seeds[0].name, cause)
