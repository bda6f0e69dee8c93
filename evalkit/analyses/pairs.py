"""Lining two runs up, gene by gene, on the samples with truth that both hold."""

from collections.abc import Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np
import pandas as pd

from evalkit.analyses.labels import model_name
from evalkit.analyses.tables import included
from evalkit.errors import InputError, examples
from evalkit.frames import Frames, by_gene
from evalkit.inputs.samples import is_among, positions
from evalkit.metrics.arrays import cluster_codes, enough_typed

# Each kind of error, with the truth class in which it occurs and the rate that measures it.
ERRORS = {"misses": (1, "fnr"), "false_calls": (0, "fpr")}


class Side(NamedTuple):
    """One side of a comparison: its name, and the records of each of its seeds."""

    name: str
    seeds: Sequence[pd.DataFrame]

    @classmethod
    def of(cls, seeds: Sequence[Frames]) -> "Side":
        return cls(model_name(seeds[0]), [frames.records for frames in seeds])


class Pair(NamedTuple):
    """One gene in runs A and B. `a` and `b` have a row of calls for each seed, and a column for each sample."""

    gene: str
    truth: np.ndarray
    a: np.ndarray
    b: np.ndarray
    # Lineage codes, -1 being untyped.
    lineages: np.ndarray
    # Each sample's index in the records of the first seed of A and of B.
    rows_a: np.ndarray
    rows_b: np.ndarray
    presence_only: bool = False
    # Whether each run scores the gene at all, on these samples or on others.
    scored_a: bool = True
    scored_b: bool = True

    @classmethod
    def of_calls(cls, records: pd.DataFrame, a: np.ndarray, b: np.ndarray) -> "Pair":
        """Two ways of calling one gene's records."""
        rows, lineages = records.index.to_numpy(), pd.factorize(records["lineage"])[0]
        return cls(records["gene"].iloc[0], records["true_event"].to_numpy(), a[None], b[None], lineages, rows, rows)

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
        typed, n = self.lineages >= 0, len(self.lineages)
        return cluster_codes(np.where(typed, self.lineages, np.nan), n) if enough_typed(typed.sum(), n) else None


def _sample_names(records: pd.DataFrame) -> pd.Series:
    return records["sample_id"].cat.categories.to_series()


def require_shared_samples(a: Side, b: Side) -> None:
    names_a, names_b = _sample_names(a.seeds[0]), _sample_names(b.seeds[0])
    if not is_among(names_a, names_b).any():
        cause = f"no sample in common: one has {examples(names_a)}, the other {examples(names_b)}"
        raise InputError(f"{a.name} and {b.name}", cause)


def pairs(a: Side, b: Side) -> list[Pair]:
    """A pair for each gene of either run. The runs must agree on the truth, and a run's seeds on their genes."""
    for side in (a, b):
        _require_same_genes(side)
    everyone = pd.concat([_sample_names(a.seeds[0]), _sample_names(b.seeds[0])]).drop_duplicates()
    runs = []
    for records in (*a.seeds, *b.seeds):
        # Each sample is known by its place among everyone, since numbers join faster than names.
        places = positions(_sample_names(records), everyone)[records["sample_id"].cat.codes]
        runs.append(by_gene(records.assign(place=places)))
    names = dict.fromkeys([*runs[0], *runs[len(a.seeds)]])
    return [_pair(name, [run.get(name) for run in runs], a, b, everyone) for name in names]


def _pair(name: str, runs: list[pd.DataFrame | None], side_a: Side, side_b: Side, everyone: pd.Series) -> Pair:
    n_seeds_a, present = len(side_a.seeds), [records for records in runs if records is not None]
    tables = [_with_truth(records) for records in runs]
    shared = reduce(pd.Index.intersection, (table.index for table in tables))
    tables = [table.reindex(shared) for table in tables]
    a, b = tables[0], tables[n_seeds_a]

    both = f"{side_a.name} and {side_b.name}"
    if len(modes := {records["mode"].iloc[0] for records in present} - {""}) > 1:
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
        presence_only=any(records["presence_only"].any() for records in present),
        scored_a=_is_scored(runs[0]),
        scored_b=_is_scored(runs[n_seeds_a]),
    )


def _with_truth(records: pd.DataFrame | None) -> pd.DataFrame:
    """One run's samples that have truth for a gene, by their place among everyone."""
    if records is None:
        return pd.DataFrame(columns=["truth", "call", "lineage", "row"], dtype=int)
    records = included(records)
    columns = {name: records[f"{label}_event"].to_numpy() for name, label in (("truth", "true"), ("call", "called"))}
    columns |= {"lineage": pd.factorize(records["lineage"])[0], "row": records.index.to_numpy()}
    table = pd.DataFrame(columns, index=records["place"].to_numpy())
    return table[table["truth"].notna() & (table.index >= 0)]


def _is_scored(records: pd.DataFrame | None) -> bool:
    return records is not None and bool((records["true_event"] + records["called_event"]).notna().any())


def _require_same_genes(side: Side) -> None:
    called = [set(records["gene"][records["called_event"].notna()].unique()) for records in side.seeds]
    for number, genes in enumerate(called, start=1):
        if genes != called[0]:
            cause = f"seeds 1 and {number} call different genes: only one calls {examples(sorted(genes ^ called[0]))}"
            raise InputError(side.name, cause)
