"""The cohort: every sample of one run, with everything known about it."""

from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Real

import numpy as np
import pandas as pd

from evalkit.errors import InputError, quoted, suggestion
from evalkit.finding import Finding
from evalkit.inputs.gene_data import NO_TRUTH_COLUMN, GeneData
from evalkit.inputs.joins import rows_for
from evalkit.inputs.panel import Panel
from evalkit.inputs.reference import Reference
from evalkit.inputs.study_file import RunSpec


def lineage_codes(samples: pd.DataFrame) -> np.ndarray:
    """A code for each sample's lineage. An untyped sample is a lineage of its own."""
    return pd.factorize(samples["lineage"].fillna("sample " + samples["sample_id"]))[0]


@dataclass(frozen=True, eq=False)
class Cohort:
    """`samples` and each gene's arrays run in the same order, sorted by `sample_id`.

    Its columns are `sample_id species st lineage later_run has_truth`, `in_<side>` for each call table,
    `seen` where a holdout's tier has a training list, and `transitions callable` where there are segments.
    """

    spec: RunSpec
    reference: Reference
    samples: pd.DataFrame
    genes: tuple[GeneData, ...]
    simulated: bool
    # What the readers found doubtful, by kind of finding.
    cautions: dict[str, str]
    # For a holdout: why it could not be checked against some tiers, and the share of its tier's training with an ST.
    unverified_tiers: dict[str, str]
    training_typed: float
    dropped_as_leaked: tuple[str, ...] = ()
    # How this differs from the run as the study defines it, such as "ST258 only".
    variations: tuple[str, ...] = ()

    def __len__(self) -> int:
        return len(self.samples)

    @cached_property
    def clusters(self) -> np.ndarray:
        return lineage_codes(self.samples)

    @cached_property
    def has_st(self) -> bool:
        return bool(self.samples["st"].notna().any())

    @property
    def panel(self) -> Panel:
        return self.spec.sources.panel

    @property
    def standing(self) -> str:
        if not self.spec.held_out:
            return "in-sample"
        return "held out, independence not verified" if self.unverified_tiers else "held out"

    @property
    def findings(self) -> tuple[Finding, ...]:
        return tuple(Finding("warning", kind, "", text) for kind, text in self.cautions.items())

    @property
    def columns(self) -> pd.DataFrame:
        rows = [(self.spec.calls.name, "calls", m, data.name, "scored") for data in self.genes for m in data.members]
        return pd.DataFrame(rows, columns=["file", "kind", "column", "gene", "fate"])

    @property
    def lineage_in_training(self) -> np.ndarray | None:
        return self.samples["n_in_training"].to_numpy() if "n_in_training" in self.samples else None

    @cached_property
    def metadata(self) -> pd.DataFrame:
        found = pd.DataFrame(index=self.samples.index)
        for path in self.spec.sources.metadata:
            rows = pd.read_csv(path, sep=None, engine="python").drop_duplicates()
            rows = rows_for(self.samples["sample_id"], rows.rename(columns={rows.columns[0]: "sample_id"}))
            others = [name for name in rows if name.lower() not in ("sample_id", "species", "st") and name not in found]
            found = found.join(rows[others])
        return found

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
        # The signal now makes the calls, so a gap in the caller's own no longer matters.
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
