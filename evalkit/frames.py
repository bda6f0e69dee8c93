"""The data model: the frames in which the readers end, and which every analysis reads."""

from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from evalkit import events
from evalkit.errors import InputError, quoted, suggestion
from evalkit.finding import Finding

RECORD_COLUMNS = "sample_id gene side truth call signal true_event called_event outcome species st lineage"
# These follow the metadata. Most of them let a table that was edited, or saved and read back, be scored rightly.
TRAILING_COLUMNS = (
    "truth_alleles called_alleles carries not_scored seed_as_run measured mode presence_only labels_as_run"
)
RUN_COLUMNS = ("cohort", "tier")
SAMPLE_COLUMNS = "sample_id biosample species st lineage later_run has_truth step"
GENE_COLUMNS = (
    "gene side mode source presence_only signal threshold call_threshold measured_threshold has_truth has_signal "
    "members ignored_members member_thresholds exclusions not_scored"
)
ALLELE_COLUMNS = "sample_id source gene allele copies fragment signal"
# A sample's state is 3 times its true label plus its called label, a label being 0, 1, or 2 for missing.
OUTCOME_OF_STATE = ("TN", "FP", "no_call", "FN", "TP", "no_call", "no_truth", "no_truth", "no_truth", "excluded")
LABELS_OF_STATE = ("0/0", "0/1", "0/.", "1/0", "1/1", "1/.", "./0", "./1", "./.")
OUTCOMES = ("TP", "FP", "FN", "TN", "no_call", "no_truth", "excluded")
# The steps at which a sample can end in the flow.
LATER_RUN, NO_TRUTH, NO_CALL, EVALUATED = "later run of a BioSample", "no truth", "no call", "evaluated"
# In `carries`, this tells a gene from an allele of the same name.
ANY_ALLELE = " (any allele)"
# A row of `genes`, as `itertuples` gives it.
GeneRow = Any


@dataclass(frozen=True)
class About:
    """The facts of a run that belong to no sample and no gene."""

    title: str
    tier: str
    cohort: str
    role: str
    held_out: bool
    # "held out", "in-sample", or whatever else the evidence shows.
    standing: str
    simulated: bool
    # The study's settings.
    seed: int
    min_group_n: int
    fnr_target: float
    cost_fp: float
    cost_fn: float
    conformal_level: float
    by: tuple[str, ...]
    fragments: str
    has_measurements: bool
    # Equal for runs that are scored against the same truth.
    truth_id: str
    # Every name under which a gene of the panel is called.
    gene_names: tuple[str, ...]
    # How the files were read, and what a reader should know about them.
    sources: pd.DataFrame
    files: pd.DataFrame
    columns: pd.DataFrame
    findings: tuple[Finding, ...]
    # For a holdout: the models whose training it is checked against, and why that failed for some of them.
    checked_against: tuple[str, ...]
    unverified_tiers: dict[str, str]
    dropped_as_leaked: tuple[str, ...]
    # The share of its model's training runs that have an ST.
    training_typed: float
    # How this differs from the run as the study defines it, such as "ST258 only".
    variations: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False)
class Frames:
    """One run's data. The index of `metadata`, `raw`, `hits`, `records` and `alleles` is the row in `samples`.

    The metadata is kept apart, so that a wide one is repeated for every gene only when `run.records` is asked for.
    """

    about: About
    samples: pd.DataFrame
    metadata: pd.DataFrame
    genes: pd.DataFrame
    # Each gene's columns before they become records: `truth measured excluded truth_alleles`, the copies by each
    # source of truth, and `call <member>` and `signal <member>`. A genotyper's calls bring `called_alleles`.
    raw: dict[str, pd.DataFrame]
    # The alleles that the files name: `source gene allele copies fragment`.
    hits: pd.DataFrame

    @cached_property
    def records(self) -> pd.DataFrame:
        """A row for each sample and gene, one gene after another."""
        n, genes = len(self.samples), self.genes
        rows, gene_of_row = np.tile(np.arange(n), len(genes)), np.repeat(np.arange(len(genes)), n)
        parts = [_gene_records(gene, self.raw[gene.gene]) for gene in genes.itertuples()]

        def stacked(name: str) -> np.ndarray:
            return np.concatenate([np.empty(0), *(part[name] for part in parts)])

        columns: dict[str, Any] = {"sample_id": pd.Categorical.from_codes(rows, self.samples["sample_id"])}
        columns |= {name: self.samples[name].array.take(rows) for name in ("species", "st", "lineage")}
        columns["gene"] = pd.Categorical.from_codes(gene_of_row, genes["gene"].astype("str"))
        for name in ("side", "mode", "not_scored"):
            columns[name] = pd.Categorical(genes[name]).take(gene_of_row)
        for name in ("truth", "call", "signal", "true_event", "called_event", "measured"):
            columns[name] = stacked(name)
        for name in ("truth_alleles", "called_alleles"):
            columns[name] = _concatenated([part[name] for part in parts])
        columns["carries"] = _carries(self.hits[self.hits["source"] == "truth"], n).take(rows)
        state = states(columns["true_event"], columns["called_event"])
        columns["outcome"] = outcomes(np.where(stacked("excluded"), OUTCOME_OF_STATE.index("excluded"), state))
        columns["labels_as_run"] = pd.Categorical.from_codes(state, LABELS_OF_STATE)
        columns["presence_only"] = genes["presence_only"].to_numpy()[gene_of_row]
        columns["seed_as_run"] = pd.Categorical([self.about.seed]).take(np.zeros_like(rows))
        names = f"{RECORD_COLUMNS} {TRAILING_COLUMNS}".split()
        return pd.DataFrame({name: columns[name] for name in names}, index=rows, copy=False)

    @cached_property
    def alleles(self) -> pd.DataFrame:
        """A row for each allele that a sample carries, by the truth or by the calls."""
        parts = [self.hits[self.hits["gene"].isna() | self.hits["gene"].isin(self.genes["gene"].tolist())]]
        for gene in self.genes.itertuples():
            raw = self.raw[gene.gene]
            for member, copies in {} if "called_alleles" in raw else member_copies(gene, raw).items():
                called = pd.DataFrame({"copies": copies, "signal": raw.get(f"signal {member}", np.nan)})[copies > 0]
                parts.append(called.assign(source="calls", gene=gene.gene, allele=member, fragment=False))
        table = pd.concat([part.drop(columns=["source", "gene", "allele"]) for part in parts])
        for name in ("source", "gene", "allele"):
            table[name] = _concatenated([pd.Categorical(part[name]) for part in parts])
        table["sample_id"] = pd.Categorical.from_codes(table.index, self.samples["sample_id"])
        return table.reindex(columns=ALLELE_COLUMNS.split())

    def gene(self, name: str) -> GeneRow:
        by_name = {gene.gene: gene for gene in self.genes.itertuples()}
        if name not in by_name:
            raise InputError("the panel", f"no gene {quoted(name)}; {suggestion(name, by_name)}")
        return by_name[name]

    def of_side(self, side: str) -> "Frames":
        return replace(self, genes=self.genes[self.genes["side"] == side].reset_index(drop=True))

    def keeping(self, keep: np.ndarray, variation: str) -> "Frames":
        """The frames of some of the samples."""
        hits = self.hits[keep[self.hits.index]]
        return Frames(
            replace(self.about, dropped_as_leaked=(), variations=(*self.about.variations, variation)),
            compact(self.samples[keep].reset_index(drop=True)),
            compact(self.metadata[keep].reset_index(drop=True)),
            self.genes,
            {gene: raw[keep].reset_index(drop=True) for gene, raw in self.raw.items()},
            hits.set_axis((np.cumsum(keep) - 1)[hits.index]),
        )

    def with_threshold(self, name: str, threshold: float) -> "Frames":
        """The frames with one gene called from its signal."""
        gene = self.gene(name)
        if not gene.has_signal:
            raise InputError(self.about.tier, f"{name} has no signal to put a threshold on")
        if not isinstance(threshold, Real) or not np.isfinite(threshold):
            raise InputError(name, f"the threshold must be a finite number, not {threshold!r}")
        members = tuple(members_of(self.raw[name], "signal"))
        changed = gene._replace(
            threshold=float(threshold),
            call_threshold=float(threshold),
            member_thresholds=tuple((member, float(threshold)) for member in members),
            members=members,
            ignored_members=tuple(member for member in gene.ignored_members if member not in members),
            not_scored="" if gene.has_truth else events.NO_TRUTH_COLUMN,
        )
        genes = pd.DataFrame([changed if other.gene == name else other for other in self.genes.itertuples()])
        variations = (*self.about.variations, f"{name} called from {gene.signal} at {threshold:g}")
        genes = genes.drop(columns="Index").astype(self.genes.dtypes)
        return replace(self, about=replace(self.about, variations=variations), genes=genes)


def members_of(raw: pd.DataFrame, kind: str) -> dict[str, np.ndarray]:
    """The "call" or the "signal" of each member of a family."""
    return {name.partition(" ")[2]: raw[name].to_numpy() for name in raw.columns if name.startswith(f"{kind} ")}


def member_copies(gene: GeneRow, raw: pd.DataFrame) -> dict[str, np.ndarray]:
    """The copies that each member calls: the caller's own, or those that `call_threshold` gives."""
    calls = members_of(raw, "call")
    if np.isnan(gene.call_threshold):
        return calls
    copies = {}
    for member, signal in members_of(raw, "signal").items():
        by_signal = events.copies_from_signal(gene, signal, gene.call_threshold)
        # The signal of a sample that the caller gave up on is erratic.
        copies[member] = np.where(np.isnan(calls.get(member, signal)), np.nan, by_signal)
    return copies


def _gene_records(gene: GeneRow, raw: pd.DataFrame) -> dict[str, Any]:
    n, members = len(raw), member_copies(gene, raw)
    truth, call = raw["truth"].to_numpy(), events.family_copies(gene, list(members.values()), n)
    named = raw["called_alleles"].array if "called_alleles" in raw else events.positive_members(n, members)
    return {
        "truth": truth,
        "call": call,
        "signal": events.strongest(gene, [np.full(n, np.nan), *members_of(raw, "signal").values()]),
        "true_event": events.is_event(gene, truth),
        "called_event": events.is_event(gene, call),
        "measured": raw["measured"].to_numpy(),
        "excluded": raw["excluded"].to_numpy(),
        "truth_alleles": raw["truth_alleles"].array,
        "called_alleles": named,
    }


def _carries(hits: pd.DataFrame, n: int) -> pd.Categorical:
    """Each sample's alleles and fragments, with commas between, and then those of its genes that have several."""
    alleles, genes = (hits[name].cat.categories.tolist() for name in ("allele", "gene"))
    names = [*alleles, *(f"{name} (fragment)" for name in alleles)]
    names += [gene + ANY_ALLELE * (gene in alleles) for gene in genes]
    whole = hits[~hits["fragment"] & hits["gene"].notna()]
    families = whole[whole.groupby("gene")["allele"].transform("nunique") > 1]
    codes = np.r_[
        hits["allele"].cat.codes.to_numpy(int) + len(alleles) * hits["fragment"].to_numpy(),
        families["gene"].cat.codes.to_numpy(int) + 2 * len(alleles),
    ]
    pairs = np.sort(np.r_[hits.index, families.index].astype(int) * len(names) + codes)
    rows, codes = np.divmod(pairs[np.diff(pairs, prepend=-1) > 0], len(names))
    lists = pa.ListArray.from_arrays(np.searchsorted(rows, np.arange(n + 1)), pa.array(names, pa.string()).take(codes))
    return pd.Categorical(pd.array(pc.binary_join(lists, ", "), dtype="str"))


def _concatenated(parts: list[pd.Categorical]) -> pd.Categorical:
    as_text = [part.rename_categories(part.categories.astype("str")) for part in parts]
    return pd.api.types.union_categoricals(as_text) if parts else pd.Categorical([])


def states(truth: np.ndarray, call: np.ndarray) -> np.ndarray:
    return (3 * np.nan_to_num(truth, nan=2) + np.nan_to_num(call, nan=2)).astype(np.int8)


def outcomes(state: np.ndarray) -> pd.Categorical:
    return pd.Categorical(OUTCOME_OF_STATE, OUTCOMES).take(state)


def compact(table: pd.DataFrame) -> pd.DataFrame:
    """The table with its text as categories, each of which is used. Names of samples stay text."""
    text = table.select_dtypes(["str", "category"]).columns.drop("sample_id", errors="ignore")
    return table.assign(**{name: table[name].astype("category").cat.remove_unused_categories() for name in text})


def by_gene(table: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """Each gene's rows. Where they lie together, as in `records`, nothing is copied."""
    codes, genes = pd.factorize(table["gene"])
    if np.any(codes[1:] < codes[:-1]):
        table, codes = table.iloc[np.argsort(codes, kind="stable")], np.sort(codes)
    edges = np.searchsorted(codes, np.arange(len(genes) + 1))
    return {str(gene): table.iloc[edges[i] : edges[i + 1]] for i, gene in enumerate(genes)}


def name_beside(column: str, taken: str = f"{RECORD_COLUMNS} {TRAILING_COLUMNS}") -> str:
    """A column of the metadata gains `_metadata` where its name is taken."""
    return f"{column}_metadata" if column.casefold() in (*taken.split(), *RUN_COLUMNS) else column
