"""Lining two runs up, gene by gene, on the samples that have truth."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from evalkit.analyses.labels import model_name
from evalkit.errors import InputError, examples
from evalkit.frames import Frames
from evalkit.inputs.samples import is_among, positions
from evalkit.metrics.arrays import enough_typed

# Each kind of error, with the truth class in which it occurs and the rate that measures it.
ERRORS = {"misses": (1, "fnr"), "false_calls": (0, "fpr")}
NO_CALLS = "no_calls"
ERROR_NAMES = {"misses": "misses", "false_calls": "false calls", NO_CALLS: "no-calls"}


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
    # Each sample's row in A's samples, and its row in B's records, or -1 where B lacks it. Of seeds, the first counts.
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
        at = np.flatnonzero(keep)
        return self._replace(**{name: getattr(self, name).take(at, axis=-1) for name in arrays})

    def shared(self) -> "Pair":
        return self.keeping(self.rows_b >= 0)

    def called_by_both(self) -> "Pair":
        return self.keeping(~np.isnan(self.truth + self.a.sum(axis=0) + self.b.sum(axis=0)))

    def wrong(self, error: str) -> tuple["Pair", np.ndarray, np.ndarray]:
        """The samples that can show one kind of error, and for each the share of A's seeds and of B's that err.

        A no-call is always wrong. It is all that can be, where the truth records only presence.
        """
        members = self if error == NO_CALLS else self.keeping(self.truth == ERRORS[error][0])
        wrong_a, wrong_b = (
            np.mean(np.isnan(calls) if error == NO_CALLS or self.presence_only else calls != members.truth, axis=0)
            for calls in (members.a, members.b)
        )
        return members, wrong_a, wrong_b

    def changes(self, error: str) -> tuple[float, float, float]:
        """How many samples only A gets wrong, how many only B, and B's no-calls among those. Seeds are averaged."""
        members, wrong_a, wrong_b = self.wrong(error)
        introduced, uncalled = wrong_b * (1 - wrong_a), np.isnan(members.b).mean(axis=0) * (1 - wrong_a)
        return np.sum(wrong_a * (1 - wrong_b)), introduced.sum(), uncalled.sum()

    @property
    def clusters(self) -> np.ndarray | None:
        """The units of evidence; None where too few samples have an ST, so that each stands alone."""
        typed = self.lineages >= 0
        return np.where(typed, self.lineages, np.nan) if enough_typed(typed.sum(), len(typed)) else None


def _sample_names(records: pd.DataFrame) -> pd.Series:
    return records["sample_id"].cat.categories.to_series()


def require_shared_samples(a: Side, b: Side) -> None:
    names_a, names_b = _sample_names(a.seeds[0]), _sample_names(b.seeds[0])
    if not is_among(names_a, names_b).any():
        cause = f"no sample in common: one has {examples(names_a)}, the other {examples(names_b)}"
        raise InputError(f"{a.name} and {b.name}", cause)


class _Gene(NamedTuple):
    """One gene of one run, with an entry for each of A's samples. Where the run has no truth, `rows` is -1."""

    truth: np.ndarray
    call: np.ndarray
    lineages: np.ndarray
    rows: np.ndarray
    mode: str = ""
    presence_only: bool = False
    scored: bool = False


def pairs(a: Side, b: Side, *, lacking: bool = False) -> list[Pair]:
    """A pair for each gene of either run. With `lacking`, the samples that only A holds stay, as no-calls of B's.

    The runs must agree on the truth, and a run's seeds on their genes.
    """
    for side in (a, b):
        _require_same_genes(side)
    samples = _sample_names(a.seeds[0])
    runs = [_genes(records, samples) for records in (*a.seeds, *b.seeds)]
    absent = _Gene(*np.full((2, len(samples)), np.nan), *np.full((2, len(samples)), -1))
    names = dict.fromkeys([*runs[0], *runs[len(a.seeds)]])
    lined_up = [_pair(name, [run.get(name, absent) for run in runs], a, b) for name in names]
    return lined_up if lacking else [pair.shared() for pair in lined_up]


def _genes(records: pd.DataFrame, samples: pd.Series) -> dict[str, _Gene]:
    place = positions(_sample_names(records), samples)[records["sample_id"].cat.codes]
    truth, call = records["true_event"].to_numpy(), records["called_event"].to_numpy()
    usable = (place >= 0) & ~np.isnan(truth) & (records["outcome"] != "excluded").to_numpy()
    lineages, (gene_of_row, names) = pd.factorize(records["lineage"])[0], pd.factorize(records["gene"])
    genes = {}
    for code, own in pd.Series(gene_of_row).groupby(gene_of_row).indices.items():
        rows, used = np.full(len(samples), -1), own[usable[own]]
        rows[place[used]] = used
        genes[str(names[code])] = _Gene(
            np.where(rows >= 0, truth[rows], np.nan),
            np.where(rows >= 0, call[rows], np.nan),
            np.where(rows >= 0, lineages[rows], -1),
            rows,
            mode=records["mode"].iloc[own[0]],
            presence_only=bool(records["presence_only"].to_numpy()[own].any()),
            scored=not np.isnan(truth[own] + call[own]).all(),
        )
    return genes


def _pair(name: str, genes: list[_Gene], side_a: Side, side_b: Side) -> Pair:
    n_seeds_a, both = len(side_a.seeds), f"{side_a.name} and {side_b.name}"
    a, b = genes[0], genes[n_seeds_a]
    if len(modes := {gene.mode for gene in genes} - {""}) > 1:
        raise InputError(both, f"{name} is scored as {' and as '.join(sorted(modes))}; use one panel")
    shared = np.all([gene.rows >= 0 for gene in genes], axis=0)
    if (disputed := shared & np.any([gene.truth != a.truth for gene in genes], axis=0)).any():
        samples = _sample_names(side_a.seeds[0])[disputed]
        cause = f"the truth of {name} differs in {len(samples):,} samples: {examples(samples)}"
        raise InputError(both, f"{cause}. Score both against one truth")

    calls = np.array([gene.call for gene in genes])
    # Lineage codes of two runs cannot be mixed, so they come from the one that has more samples typed.
    better_typed = max(a, b, key=lambda gene: np.sum(gene.lineages[shared] >= 0))
    return Pair(
        name,
        a.truth,
        calls[:n_seeds_a],
        calls[n_seeds_a:],
        better_typed.lineages,
        rows_a=np.arange(len(shared)),
        rows_b=np.where(shared, b.rows, -1),
        presence_only=any(gene.presence_only for gene in genes),
        scored_a=a.scored,
        scored_b=b.scored,
    ).keeping(a.rows >= 0)


def _require_same_genes(side: Side) -> None:
    if len(side.seeds) == 1:
        return
    called = [set(records["gene"][records["called_event"].notna()].unique()) for records in side.seeds]
    for number, genes in enumerate(called, start=1):
        if genes != called[0]:
            cause = f"seeds 1 and {number} call different genes: only one calls {examples(sorted(genes ^ called[0]))}"
            raise InputError(side.name, cause)
