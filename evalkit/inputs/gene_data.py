"""One gene across a cohort: its truth, its family's call and its signal, and the rules by which copies count."""

from collections.abc import Iterable
from dataclasses import dataclass, fields, replace

import numpy as np
import pandas as pd

from evalkit.inputs.freshness import cached_array, guarding
from evalkit.inputs.panel import Fragments, Gene

NO_TRUTH_COLUMN = "the truth has no column for it"
PRESENCE_ONLY = "the truth records only presence"


def is_event(gene: Gene, copies: np.ndarray) -> np.ndarray:
    """1 for an event, 0 for normal, and NaN for missing, which is never negative."""
    return np.where(np.isnan(copies), np.nan, gene.direction * copies >= gene.direction * gene.event_copies)


def copies_from_signal(gene: Gene, signal: np.ndarray, threshold: float) -> np.ndarray:
    """The least count that makes an event where the signal reaches the threshold, else a normal count."""
    reached = gene.direction * signal >= gene.direction * threshold
    return np.where(np.isnan(signal), np.nan, gene.event_copies - gene.direction * ~reached)


def copies_from_hits(gene: Gene, whole: np.ndarray, fragmented: np.ndarray, fragments: Fragments) -> np.ndarray:
    """Whole copies at distinct loci. With none but a fragment, the convention decides: by default, unknown."""
    fragment_only = {"unknown": np.nan, "present": 1.0, "absent": 0.0}[gene.fragments or fragments]
    return np.where((whole == 0) & fragmented, fragment_only, whole)


def alleles_column(gene: Gene) -> str:
    """Where a table of counts keeps the names of a gene's alleles."""
    return f"alleles of {gene.name}"


def joined_names(n: int, parts: Iterable[tuple[np.ndarray, list[str]]]) -> pd.Categorical:
    """For each of `n` samples, its names from every part, with commas between.

    A part is a code for each sample, and the name that each code stands for. Text is joined once for each
    distinct combination, not once for each sample.
    """
    codes, texts = np.zeros(n, dtype=np.int64), [""]
    for part, names in parts:
        if any(names):
            codes, combinations = pd.factorize(codes * len(names) + part)
            pairs = (divmod(combination, len(names)) for combination in combinations)
            texts = [", ".join(filter(None, (texts[before], names[added]))) for before, added in pairs]
    return pd.Categorical(pd.array(texts, dtype="str"))[codes]


def positive_members(n: int, members: dict[str, np.ndarray]) -> pd.Categorical:
    """For each sample, the members of which it has a copy."""
    return joined_names(n, ((copies > 0, ["", member]) for member, copies in members.items()))


def strongest(gene: Gene, members: list[np.ndarray]) -> np.ndarray:
    """Each sample's highest known value, or for a deletion its lowest."""
    return (np.fmax if gene.direction > 0 else np.fmin).reduce(members)


def family_copies(gene: Gene, members: list[np.ndarray], n: int) -> np.ndarray:
    """Positive if any member is, negative if all are, and otherwise missing."""
    if not members:
        return np.full(n, np.nan)
    if len(members) == 1:
        return members[0]
    copies = strongest(gene, members)
    is_settled = (is_event(gene, copies) == 1) | ~np.isnan(members).any(axis=0)
    return np.where(is_settled, copies, np.nan)


@guarding("true_copies", "measured_copies", "member_calls", "member_signals", "source_copies")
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
    # The names that the truth, and calls that are native output, give to each sample's copies.
    truth_names: pd.Categorical | None = None
    called_names: pd.Categorical | None = None

    @property
    def name(self) -> str:
        return self.gene.name

    @property
    def has_truth_column(self) -> bool:
        return self.source in self.source_copies

    @property
    def members(self) -> list[str]:
        """The columns that decide the family's call."""
        return list(self.member_calls if self.gene.call_threshold is None else self.member_signals)

    def _member_copies(self, member: str) -> np.ndarray:
        if self.gene.call_threshold is None:
            return self.member_calls[member]
        copies = copies_from_signal(self.gene, self.member_signals[member], self.gene.call_threshold)
        # The signal of a sample that the caller gave up on is erratic.
        return np.where(np.isnan(self.member_calls.get(member, copies)), np.nan, copies)

    def _family(self, members: Iterable[np.ndarray]) -> np.ndarray:
        return family_copies(self.gene, list(members), len(self.true_copies))

    @cached_array
    def called_copies(self) -> np.ndarray:
        return self._family(map(self._member_copies, self.members))

    def member_call(self, member: str) -> np.ndarray:
        return is_event(self.gene, self._member_copies(member))

    @property
    def thresholds(self) -> dict[str, float]:
        """The operating threshold of each member that has a signal, where the panel states one."""
        stated = {member: self.gene.threshold_of(member) for member in self.member_signals}
        return {member: threshold for member, threshold in stated.items() if threshold is not None}

    @cached_array
    def truth(self) -> np.ndarray:
        return is_event(self.gene, self.true_copies)

    @cached_array
    def call(self) -> np.ndarray:
        return is_event(self.gene, self.called_copies)

    @cached_array
    def depth_call(self) -> np.ndarray:
        """What a cut-off on the signal at the operating thresholds would call."""
        members = (copies_from_signal(self.gene, self.member_signals[m], cut) for m, cut in self.thresholds.items())
        return is_event(self.gene, self._family(members))

    @cached_array
    def signal(self) -> np.ndarray:
        """The strongest of the members' signals: the highest, or for a deletion the lowest."""
        return strongest(self.gene, [np.full(len(self.true_copies), np.nan), *self.member_signals.values()])

    @cached_array
    def caller_call(self) -> np.ndarray:
        """The caller's own call, whatever threshold has been put on the signal."""
        return is_event(self.gene, self._family(self.member_calls.values()))

    def truth_alleles(self, keep: np.ndarray) -> np.ndarray:
        """The alleles that the truth names for the samples at a mask or at indices, separated by commas."""
        if self.truth_names is None:
            return np.full(len(self.true_copies[keep]), "", dtype=object)
        return self.truth_names[keep].to_numpy(dtype=object, na_value="")

    def called_alleles(self, keep: np.ndarray) -> np.ndarray:
        """The same for the calls."""
        if self.called_names is not None:
            return self.called_names[keep].to_numpy(dtype=object, na_value="")
        members = {member: self._member_copies(member)[keep] for member in self.members}
        return positive_members(len(self.true_copies[keep]), members).to_numpy(dtype=object)

    @property
    def score(self) -> np.ndarray:
        """The signal, reversed for deletions, so that higher always means an event."""
        return self.gene.direction * self.signal

    def restrict(self, keep: np.ndarray) -> "GeneData":
        changes = {}
        for field in fields(self):
            value = getattr(self, field.name)
            if isinstance(value, np.ndarray | pd.Categorical):
                changes[field.name] = value[keep]
            elif isinstance(value, dict):
                changes[field.name] = {key: array[keep] for key, array in value.items()}
        return replace(self, **changes)
