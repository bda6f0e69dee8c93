"""A genotyper's own output as hits, whichever tool wrote it, and how hits count as copies of a gene."""

import re
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from evalkit.finding import Finding
from evalkit.inputs.alleles import ENTRY, Alleles
from evalkit.inputs.cells import collapse
from evalkit.inputs.counts import Genotypes
from evalkit.inputs.panel import Fragments, Gene, Panel, is_variant
from evalkit.inputs.samples import Input

AMRFINDER, HAMRONIZED, KLEBORATE = "AMRFinderPlus output", "hAMRonization output", "Kleborate output"
OTHER, WHOLE, FRAGMENT, DOUBTFUL = range(4)
# The entry of a sample without hits. That of a sample without a result is NaN.
NEGATIVE = -1
# A hit's sample and kind, and where it lies: `sequence` is a number for its contig.
NO_HITS = pd.DataFrame(
    np.empty(0, [("entry", "i4"), ("kind", "i4"), ("sequence", "u8"), ("start", "f8"), ("stop", "f8")])
)
NUMBERED = re.compile(r"[A-Za-z-]+-\d+(?=\D)")
NO_MATCH = "no hit matches it; check the panel's symbols"


class Hit(NamedTuple):
    """What a hit is, as against where it lies, in AMRFinderPlus's terms."""

    symbol: str
    name: str = ""
    node: str = ""
    closest: str = ""
    method: str = ""
    # The column in which Kleborate lists it.
    column: str = ""

    @property
    def is_fragment(self) -> bool:
        return self.method.upper().startswith(("PARTIAL", "INTERNAL_STOP"))

    def verdict(self, gene: Gene) -> int:
        """What it is to one gene: a WHOLE copy, a FRAGMENT, DOUBTFUL for want of detail, or some OTHER gene."""
        symbol, name, node, closest, method, _ = self
        # Whatever follows the number of an allele, as in SHV-1b-b, it is still that allele.
        numbered = NUMBERED.match(symbol)
        if gene.takes(symbol, name, node) or (numbered and gene.takes(numbered[0], name, node)):
            return FRAGMENT if self.is_fragment else WHOLE
        # A fragment may bear the name of any wider group, as `aac(6')-Ib` or `bla`.
        if closest.upper() not in ("", "NA") and self.is_fragment:
            return FRAGMENT if gene.takes(closest.split()[-1], f"{name} {closest}", node) else OTHER
        # A whole hit that was described, and not as this gene, is a new allele.
        if method and (name or closest) and not self.is_fragment:
            return OTHER
        # An inexact hit bears only the name of its family, of which this gene may be one allele.
        if not any(is_variant(own, (symbol,)) for own in gene.symbols) or gene.takes(symbol):
            return OTHER
        family = re.search(r"(\S+) family", name)
        return OTHER if family and not any(is_variant(own, (family[1],)) for own in gene.symbols) else DOUBTFUL


@dataclass(frozen=True)
class Native(Input):
    """`rows` have each sample's `ENTRY` in the `hits`. A sample that is in two files has two, which never add up."""

    hits: pd.DataFrame
    kinds: tuple[Hit, ...]
    n_entries: int
    findings: tuple[Finding, ...] = ()
    tool: str = ""
    listed: Input | None = None

    def why_not(self, gene: Gene, hits: list[Hit]) -> str:
        """Why a gene with these hits cannot be counted, or ""."""
        # A gene of the user's that matches no hit may be misspelt, so it is unknown and not 0.
        return "" if hits or gene.familiar else NO_MATCH

    def untested(self, gene: Gene, hits: list[Hit]) -> np.ndarray:
        """The entries that have no result for a gene with these hits."""
        return np.zeros(self.n_entries, bool)

    def counted(self, panel: Panel, fragments: Fragments, *, with_alleles: bool = True) -> Genotypes:
        verdicts = np.array([[hit.verdict(gene) for gene in panel] for hit in self.kinds], np.int8)
        verdicts = verdicts.reshape(len(self.kinds), len(panel))
        is_taken, by_kind = np.isin(verdicts, (WHOLE, FRAGMENT)), self.hits.groupby("kind").indices

        def n_hits(kinds: np.ndarray, *, at_distinct_loci: bool = False) -> np.ndarray:
            rows = [by_kind[kind] for kind in np.flatnonzero(kinds) if kind in by_kind]
            if not rows:
                return np.zeros(self.n_entries)
            own = self.hits.iloc[np.concatenate(rows)]
            return np.bincount((_distinct_loci(own) if at_distinct_loci else own)["entry"], minlength=self.n_entries)

        # After the entries come a place for samples without a result, and one for NEGATIVE.
        entries = self.rows[ENTRY].fillna(self.n_entries).to_numpy(int)
        counts, uncounted = {}, {}
        for gene, own, taken in zip(panel, verdicts.T, is_taken.T, strict=True):
            hits = [self.kinds[kind] for kind in np.flatnonzero(taken)]
            if why := self.why_not(gene, hits):
                uncounted[gene.name] = why
                continue
            whole = n_hits(own == WHOLE, at_distinct_loci=True)
            fragment_only = {"unknown": np.nan, "present": 1.0, "absent": 0.0}[gene.fragments or fragments]
            copies = np.where((whole == 0) & (n_hits(own == FRAGMENT) > 0), fragment_only, whole)
            copies[self.untested(gene, hits) | ((n_hits(own == DOUBTFUL) > 0) & (copies == 0))] = np.nan
            counts[gene.name] = np.r_[copies, np.nan, 0][entries]
        rows = pd.concat([self.rows, pd.DataFrame(counts, index=self.rows.index)], axis=1)
        rows = collapse(rows, self.path, "lines" if self.kind == KLEBORATE else "files").reset_index(drop=True)
        genes = [[panel[gene].name for gene in np.flatnonzero(own)] for own in is_taken]
        return Genotypes(
            self.path,
            self.kind,
            rows,
            self.fates,
            Alleles(self._carried(self.hits if with_alleles else NO_HITS), [hit.symbol for hit in self.kinds], genes),
            {name: [name] for name in counts},
            uncounted,
            findings=(
                *self.findings,
                *self._misspelt(panel, uncounted),
            ),
            tool=self.tool,
            counts_copies=all(hit.method for hit in self.kinds),
            listed=self.listed,
        )

    def _carried(self, hits: pd.DataFrame) -> pd.DataFrame:
        """`entry kind copies` for each fragment and each whole copy, whose loci are told apart within an allele."""
        is_fragment = np.array([hit.is_fragment for hit in self.kinds], bool)[hits["kind"]]
        allele = pd.util.hash_array(np.array([hit.symbol for hit in self.kinds], object))[hits["kind"]]
        loci = _distinct_loci(hits.assign(sequence=hits["sequence"] + allele)[~is_fragment])
        return pd.concat([loci.assign(copies=1), hits[is_fragment].assign(copies=0)])[["entry", "kind", "copies"]]

    def _misspelt(self, panel: Panel, uncounted: dict[str, str]) -> list[Finding]:
        unmatched = (gene for gene in panel if uncounted.get(gene.name) == NO_MATCH)
        if not (named := ", ".join(gene.name for gene in unmatched if not gene.discovered)):
            return []
        fact = f"In the {self.kind}, no hit matches {named}, which therefore cannot be counted."
        return [Finding("warning", "no_hit_matches", named, fact, "Check the panel's symbols against the tool's.")]


def _distinct_loci(hits: pd.DataFrame) -> pd.DataFrame:
    """Drop a hit that lies mostly within the one before it: equally good alleles are printed once each."""
    entry, sequence, start, stop = (hits[column].to_numpy() for column in ("entry", "sequence", "start", "stop"))
    order = np.lexsort((stop, start, sequence, entry))
    before, after = order[:-1], order[1:]
    overlaps = (start[after] + stop[after]) / 2 < stop[before]
    repeated = (entry[after] == entry[before]) & (sequence[after] == sequence[before]) & overlaps
    return hits.iloc[np.r_[order[:1], after[~repeated]]]
