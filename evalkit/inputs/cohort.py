"""The cohort: every sample of one run, with everything known about it."""

from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Real

import numpy as np
import pandas as pd

from evalkit.errors import InputError, quoted, suggestion
from evalkit.finding import Finding
from evalkit.inputs.files import cached_array, guarding
from evalkit.inputs.gene_data import NO_TRUTH_COLUMN, GeneData
from evalkit.inputs.panel import Panel
from evalkit.inputs.reference import Reference, with_lineages
from evalkit.inputs.study_file import RunSpec


def lineage_codes(samples: pd.DataFrame) -> np.ndarray:
    """A code for each sample's lineage. An untyped sample is a lineage of its own."""
    codes, typed = pd.factorize(samples["lineage"])
    codes[codes < 0] = len(typed) + np.arange(np.sum(codes < 0))
    return pd.factorize(codes)[0]


@guarding("reference", "samples", "columns", "training", "unverified_tiers")
@dataclass(frozen=True, eq=False)
class Cohort:
    """`samples` and each gene's arrays run in the same order, sorted by `sample_id`.

    Its columns are `sample_id species st lineage later_run has_truth`, `in_<side>` for each call table,
    `seen n_in_training` where a holdout's tier has a training list, and `transitions callable` where there
    are segments.
    """

    spec: RunSpec
    reference: Reference
    samples: pd.DataFrame
    genes: tuple[GeneData, ...]
    # This run's genes of both sides, with the thresholds that the caller used.
    panel: Panel
    # What became of every column of the calls and the truth: `file kind column gene fate`.
    columns: pd.DataFrame
    # "held out", "in-sample", or whatever else the evidence shows.
    standing: str
    # What a reader should know about the inputs.
    findings: tuple[Finding, ...]
    simulated: bool
    # The model's own training list, where the cohort is no holdout.
    training: pd.DataFrame | None
    # For a holdout: why it could not be checked against some tiers, and the share of its tier's training with an ST.
    unverified_tiers: dict[str, str]
    training_typed: float
    dropped_as_leaked: tuple[str, ...] = ()
    # How this differs from the run as the study defines it, such as "ST258 only".
    variations: tuple[str, ...] = ()

    def __len__(self) -> int:
        return len(self.samples)

    @cached_array
    def clusters(self) -> np.ndarray:
        return lineage_codes(self.samples)

    @cached_property
    def has_st(self) -> bool:
        return bool(self.samples["st"].notna().any())

    @cached_property
    def _metadata(self) -> pd.DataFrame:
        return self.reference.metadata_of(self.samples["sample_id"])

    @property
    def metadata(self) -> pd.DataFrame:
        """Every other column of the metadata, in the order of `samples`. Numeric ones are numbers."""
        return self._metadata.copy(deep=False)

    @property
    def lineage_in_training(self) -> np.ndarray | None:
        """For a holdout whose model has a training list, how many training isolates share each sample's lineage."""
        return self.samples["n_in_training"].to_numpy() if "n_in_training" in self.samples else None

    def training_isolates(self) -> pd.Series:
        """A name for each isolate on the model's training list: its BioSample, or else its run."""
        listed, bridge = self.training, self.reference.bridge
        if listed is None:
            return pd.Series([], dtype="str")
        runs = bridge.as_runs(listed["first_listed"].fillna(listed["sample_id"]))
        return bridge.isolate_of(runs).fillna(runs).drop_duplicates()

    def training_lineages(self, genus: str) -> pd.Series:
        """The lineage of each training isolate, or NaN, as a cohort whose main genus is `genus` would name it."""
        runs = self.reference.bridge.as_runs(self.training_isolates())
        return with_lineages(self.reference.typing_of(runs), genus)["lineage"]

    def gene(self, name: str) -> GeneData:
        by_name = {data.name: data for data in self.genes}
        if name not in by_name:
            raise InputError("the panel", f"no gene {quoted(name)}; {suggestion(name, by_name)}")
        return by_name[name]

    def only_side(self, side: str) -> "Cohort":
        return replace(self, genes=tuple(data for data in self.genes if data.gene.side == side))

    def restrict(self, keep: np.ndarray, variation: str) -> "Cohort":
        return replace(
            self,
            samples=self.samples[keep].reset_index(drop=True),
            genes=tuple(data.restrict(keep) for data in self.genes),
            dropped_as_leaked=(),
            variations=(*self.variations, variation),
        )

    def with_threshold(self, name: str, threshold: float) -> "Cohort":
        """The cohort with one gene called from its signal."""
        data = self.gene(name)
        if not data.member_signals:
            raise InputError(self.spec.calls, f"{name} has no signal to put a threshold on")
        if not isinstance(threshold, Real) or not np.isfinite(threshold):
            raise InputError(name, f"the threshold must be a finite number, not {threshold!r}")
        changed = replace(
            data,
            gene=data.gene.model_copy(update={"call_threshold": float(threshold)}),
            ignored_members=tuple(member for member in data.ignored_members if member not in data.member_signals),
            unavailable="" if data.has_truth_column else NO_TRUTH_COLUMN,
        )
        return replace(
            self,
            genes=tuple(changed if other is data else other for other in self.genes),
            variations=(*self.variations, f"{name} called from {data.gene.signal_name} at {threshold:g}"),
        )
