"""One gene across a cohort: its truth, its family's call, and its signal."""

from dataclasses import dataclass, fields, replace
from functools import cached_property

import numpy as np

from evalkit.inputs.panel import Gene

NO_TRUTH_COLUMN = "the truth has no column for it"
PRESENCE_ONLY = "the truth records only presence"


def is_event(gene: Gene, copies: np.ndarray) -> np.ndarray:
    """1 for an event, 0 for normal, and NaN for missing, which is never negative."""
    return np.where(np.isnan(copies), np.nan, gene.direction * copies >= gene.direction * gene.event_copies)


def copies_from_signal(gene: Gene, signal: np.ndarray, threshold: float) -> np.ndarray:
    """The least count that makes an event where the signal reaches the threshold, else a normal count."""
    reached = gene.direction * signal >= gene.direction * threshold
    return np.where(np.isnan(signal), np.nan, gene.event_copies - gene.direction * ~reached)


def family_copies(gene: Gene, members: list[np.ndarray], n: int) -> np.ndarray:
    """Positive if any member is, negative if all are, and otherwise missing."""
    if not members:
        return np.full(n, np.nan)
    strongest = (np.fmax if gene.direction > 0 else np.fmin).reduce(members)
    return np.where((is_event(gene, strongest) == 1) | ~np.isnan(members).any(axis=0), strongest, np.nan)


@dataclass(frozen=True, eq=False)
class GeneData:
    """Arrays with an entry for each sample of the cohort, NaN being missing."""

    gene: Gene
    true_copies: np.ndarray
    measured_copies: np.ndarray
    member_calls: dict[str, np.ndarray]
    member_signals: dict[str, np.ndarray]
    # The count in each truth source that has the gene, whether or not it is the one scored against.
    source_copies: dict[str, np.ndarray]
    source: str
    presence_only: bool
    ignored_members: tuple[str, ...]
    # Why the files cannot give this gene a score, or "".
    unavailable: str

    @property
    def name(self) -> str:
        return self.gene.name

    @property
    def has_truth_column(self) -> bool:
        return self.source in self.source_copies

    @cached_property
    def called_copies(self) -> np.ndarray:
        if self.gene.call_threshold is not None:
            return self._copies_by_depth()
        return family_copies(self.gene, list(self.member_calls.values()), len(self.true_copies))

    def _copies_by_depth(self) -> np.ndarray:
        members = [copies_from_signal(self.gene, self.member_signals[m], t) for m, t in self.thresholds.items()]
        return family_copies(self.gene, members, len(self.true_copies))

    @property
    def members(self) -> list[str]:
        """The columns that decide the family's call."""
        return list(self.member_calls if self.gene.call_threshold is None else self.member_signals)

    def member_call(self, member: str) -> np.ndarray:
        if self.gene.call_threshold is None:
            return is_event(self.gene, self.member_calls[member])
        return is_event(self.gene, copies_from_signal(self.gene, self.member_signals[member], self.gene.call_threshold))

    @property
    def thresholds(self) -> dict[str, float]:
        """The operating threshold of each member that has a signal, where the panel states one."""
        stated = {member: self.gene.threshold_of(member) for member in self.member_signals}
        return {member: threshold for member, threshold in stated.items() if threshold is not None}

    @cached_property
    def truth(self) -> np.ndarray:
        return is_event(self.gene, self.true_copies)

    @cached_property
    def call(self) -> np.ndarray:
        return is_event(self.gene, self.called_copies)

    @cached_property
    def depth_call(self) -> np.ndarray:
        """What a plain cut-off at the operating thresholds would call."""
        return is_event(self.gene, self._copies_by_depth())

    @cached_property
    def signal(self) -> np.ndarray:
        """The strongest of the members' signals: the highest, or for a deletion the lowest."""
        strongest = np.fmax if self.gene.direction > 0 else np.fmin
        return strongest.reduce([np.full(len(self.true_copies), np.nan), *self.member_signals.values()])

    @cached_property
    def caller_call(self) -> np.ndarray:
        """The caller's own call, whatever threshold has been put on the signal."""
        return is_event(self.gene, family_copies(self.gene, list(self.member_calls.values()), len(self.true_copies)))

    def truth_alleles(self, keep: np.ndarray) -> np.ndarray:
        return np.where(self.true_copies[keep] > 0, self.name, "")

    def called_alleles(self, keep: np.ndarray) -> np.ndarray:
        return np.where(self.called_copies[keep] > 0, self.name, "")

    @property
    def score(self) -> np.ndarray:
        """The signal, reversed for deletions, so that higher always means an event."""
        return self.gene.direction * self.signal

    def restrict(self, keep: np.ndarray) -> "GeneData":
        changes = {}
        for field in fields(self):
            value = getattr(self, field.name)
            if isinstance(value, np.ndarray):
                changes[field.name] = value[keep]
            elif isinstance(value, dict):
                changes[field.name] = {key: array[keep] for key, array in value.items()}
        return replace(self, **changes)
