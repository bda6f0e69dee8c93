"""What is known about samples apart from their calls: truth, species and ST, and the bridge from BioSamples to runs."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from evalkit.errors import InputError, examples
from evalkit.inputs.alleles import ENTRY
from evalkit.inputs.cells import as_numbers_if_numeric, collapse, per_distinct, sequence_type
from evalkit.inputs.counts import COUNTS, Genotypes
from evalkit.inputs.freshness import Identified, shared_by_runs
from evalkit.inputs.panel import Gene, Panel
from evalkit.inputs.samples import NAME_COLUMNS, Input, Metadata, is_among, lookup, positions, rows_for
from evalkit.inputs.study_file import Truth

SOURCE_NAMES = {"amrfinder": "AMRFinder+", "kleborate": "Kleborate"}
# Assemblies collapse repeats, so a truth with fewer samples of two copies than this has them by accident.
MIN_SHARE_AMPLIFIED = 0.005


def _is_tie(rows: pd.DataFrame) -> pd.Series:
    """Only a row that ties a run to its isolate says which run is first: a table of STs must move no truth."""
    return rows["biosample"].notna() | rows["first_listed"].notna()


@shared_by_runs
def _ties(metadata: list[Metadata], truth: list[Genotypes], calls: list[pd.DataFrame]) -> tuple[pd.DataFrame, ...]:
    """`sample_id isolate is_named in_metadata` for the runs that have siblings, and for those that have none."""
    tables = [file.rows for file in (*metadata, *truth)] + calls
    rows = pd.concat([table[list(NAME_COLUMNS)] for table in tables], ignore_index=True)
    rows = rows[_is_tie(rows) & (rows["sample_id"] != rows["biosample"])]
    stated, isolate = rows.dropna(subset="biosample"), rows["biosample"]
    if rows["first_listed"].notna().any():
        isolate = lookup(rows["sample_id"], stated["sample_id"], stated["biosample"])
        # Runs in one cell are one isolate, whether or not anything names its BioSample.
        together = rows.assign(isolate=isolate).dropna(subset="first_listed")
        shared = together.groupby("first_listed")["isolate"].transform("first").fillna(together["first_listed"])
        isolate = isolate.fillna(lookup(rows["sample_id"], together["sample_id"], shared))
    runs = rows[["sample_id"]].assign(isolate=isolate).dropna(subset="isolate").drop_duplicates("sample_id")
    # An isolate without a BioSample goes by its first listed run, which must not be taken for one.
    at = positions(runs["isolate"], stated["biosample"])
    in_metadata = stated.index < sum(len(file.rows) for file in metadata)
    runs = runs.assign(is_named=at >= 0, in_metadata=np.r_[in_metadata, False][at])
    # Few isolates have several runs, so looking among those alone is much quicker.
    has_siblings = runs["isolate"].duplicated(keep=False)
    return runs[has_siblings], runs[~has_siblings]


class Bridge:
    """Which runs are one isolate. An isolate counts once, by the first of its `siblings`."""

    def __init__(self, siblings: pd.DataFrame, only_runs: pd.DataFrame) -> None:
        self._siblings, self._runs = siblings, pd.concat([siblings, only_runs])
        self._named = self._runs[self._runs["is_named"]]

    def isolate_of(self, runs: pd.Series) -> pd.Series:
        """Each run's BioSample, or NaN."""
        return lookup(runs, self._runs["sample_id"], self._runs["isolate"])

    def shared_isolate_of(self, runs: pd.Series) -> pd.Series:
        """Each run's BioSample where that has several runs, or NaN."""
        return lookup(runs, self._siblings["sample_id"], self._siblings["isolate"])

    def is_biosample(self, keys: pd.Series) -> np.ndarray:
        """Which keys are BioSamples that are tied to a run."""
        return is_among(keys, self._named["isolate"])

    @shared_by_runs
    def as_runs(self, keys: pd.Series) -> pd.Series:
        """A BioSample that is tied to runs becomes the one that it counts by; any other key is a run already."""
        at = positions(keys, self._named["isolate"])
        # A truth table's word is not enough to make one sample of two that a file lists apart.
        found = np.flatnonzero(at >= 0)
        ties = self._named.iloc[at[found]]
        listed_apart = ~ties["in_metadata"].to_numpy() & is_among(ties["sample_id"], keys)
        at[found[listed_apart]] = -1
        if (at < 0).all():
            return keys
        return pd.Series(self._named["sample_id"].array.take(at, allow_fill=True), index=keys.index).fillna(keys)

    def counted_run(self, runs: pd.Series) -> pd.Series:
        """The run by which each run's BioSample counts: itself, unless it is a later run."""
        return lookup(self.shared_isolate_of(runs), self._siblings["isolate"], self._siblings["sample_id"]).fillna(runs)

    def keyed_by_run(self, rows: pd.DataFrame, path: Path) -> pd.DataFrame:
        """Rows of calls under `as_runs`. A row that lists several runs is one sample, under the first."""
        if "first_listed" in rows:
            rows = rows[rows["first_listed"].isna() | (rows["first_listed"] == rows["sample_id"])]
        runs = self.as_runs(rows["sample_id"])
        if runs.equals(rows["sample_id"]):
            return rows
        return collapse(rows.assign(sample_id=runs.array), path)

    def keyed_by_first_run(self, rows: pd.DataFrame, columns: list[str], path: Path) -> pd.DataFrame:
        """Rows of truth under each BioSample's counted run, whose own row goes before a later run's."""
        runs = self.as_runs(rows["sample_id"])
        counted = self.counted_run(runs)
        values = pd.concat([counted.rename("sample_id"), rows[columns]], axis=1)
        own = (runs == counted).to_numpy()
        first = collapse(values[own], path)
        later = values[~own].drop_duplicates("sample_id")
        return pd.concat([first, later[~is_among(later["sample_id"], first["sample_id"])]])


@dataclass(frozen=True, eq=False)
class Reference(Identified):
    bridge: Bridge
    # Both by "amrfinder" and "kleborate": the files as read, and their counts under the runs that count.
    files: dict[str, Genotypes]
    counts: dict[str, pd.DataFrame]
    measured: pd.DataFrame | None
    metadata: list[Metadata]
    # The user's word that the truth counts copies.
    counts_copies: bool

    def source_of(self, gene: Gene) -> str:
        """The gene's own source where it was given, and otherwise the one that was."""
        return gene.truth_from if gene.truth_from in self.files else next(iter(self.files))

    def tool_of(self, source: str) -> str:
        """The program to credit for one source of truth."""
        tool = self.files[source].tool
        return f"{tool} (through hAMRonization)" if tool else SOURCE_NAMES[source]

    def presence_only(self, gene: Gene) -> bool:
        """Whether the truth of an amplified gene says no more than that the gene is there."""
        file = self.files[self.source_of(gene)]
        if gene.mode != "amp" or self.counts_copies or gene.name not in file.members:
            return False
        copies = file.rows[gene.name].dropna()
        if copies.empty:
            return False
        return not file.counts_copies or bool((copies >= 2).mean() < MIN_SHARE_AMPLIFIED)

    def _values_of(self, runs: pd.Series, tables: list[pd.DataFrame]) -> pd.DataFrame:
        """Each run's value in each column, from the first table that has one for the run or else for its isolate."""
        runs = runs.reset_index(drop=True)
        found, isolates = pd.DataFrame(index=runs.index), self.bridge.isolate_of(runs)
        for rows in tables:
            columns = rows.columns.drop("sample_id")
            rows = rows.dropna(how="all", subset=columns)
            values = rows_for(runs, rows)[columns]
            gaps = values.isna().any(axis=1) & isolates.notna()
            if gaps.any() and len(rows):
                owners = self.bridge.shared_isolate_of(rows["sample_id"]).fillna(rows["sample_id"])
                by_isolate = rows_for(isolates[gaps], rows.assign(sample_id=owners.array))[columns]
                values = values.fillna(by_isolate.set_axis(runs.index[gaps]))
            for column in columns:
                # Files may spell one column in different cases.
                name = next((other for other in found if other.casefold() == column.casefold()), column)
                found[name] = found[name].fillna(values[column]) if name in found else values[column]
        return found

    def tables(self) -> list[pd.DataFrame]:
        """The rows of the metadata files, and then of the truth files, Kleborate's first."""
        return [file.rows for file in self.metadata] + [file.rows for file in reversed(self.files.values())]

    def typing_of(self, runs: pd.Series) -> pd.DataFrame:
        """`species` and `st` for each run: from the metadata, and then from the truth."""
        typed = [rows[["sample_id", "species", "st"]] for rows in self.tables()]
        filled = [rows for rows in typed if rows["st"].count() or rows["species"].count()]
        return self._values_of(runs, filled or typed[:1])

    def metadata_of(self, runs: pd.Series) -> pd.DataFrame:
        """Every other column of the metadata for each run."""
        found = self._values_of(runs, [f.others.assign(sample_id=f.rows["sample_id"].array) for f in self.metadata])
        return pd.DataFrame({column: as_numbers_if_numeric(found[column]) for column in found}, index=found.index)


def main_genus(species: pd.Series) -> str:
    """The commonest genus, whose STs go by their numbers alone."""
    genera = _genera(species).value_counts().sort_index()
    return str(genera.idxmax()) if len(genera) else ""


def _genera(species: pd.Series, also_known: str = "") -> pd.Series:
    """Each species' genus, with an initial such as `K.` spelt out where another sample does so."""
    known = [*sorted({name.split()[0] for name in species.dropna().unique()}), also_known]
    in_full = {f"{name[0]}.": name for name in known if len(name) > 2}

    def genus(name: str) -> str | None:
        first = name.split()[0]
        # A single word may be a genus, an epithet or an abbreviation, and only a genus looks like `Escherichia`.
        if " " not in name and not re.fullmatch("[A-Z][a-z]+(a|us|er|as|um)", name):
            return None
        return in_full.get(first, first)

    return per_distinct(species, genus)


def with_lineages(typed: pd.DataFrame, genus: str) -> pd.DataFrame:
    """`typing_of` with a `lineage`, which joins an ST and its variants. An ST outside `genus` bears its own genus."""
    genera = _genera(typed["species"], genus)
    # Where the genus is known, it takes the place of the scheme.
    st = typed["st"].mask(genera.notna(), per_distinct(typed["st"], sequence_type))
    foreign = genera.notna() & (genera != genus)
    if genus and foreign.any():
        st = st.mask(foreign, st + " (" + genera + ")")
    lineage = per_distinct(st, lambda name: re.sub(r"(?<=\d)(-\d+LV|[*?]+)(?=$| \()", "", name))
    return typed.assign(st=st, lineage=lineage)


def build_reference(
    truth: Truth,
    panel: Panel,
    files: dict[str, Genotypes],
    metadata: list[Metadata],
    measured: Input | None,
    calls: list[pd.DataFrame],
    preferred: list[pd.Series],
) -> Reference:
    """Put the truth and the measured copies under the runs that count: those in the earliest list of `preferred`."""
    # Only the calls' ties and their choice of runs are handed on, so calls that agree in those share one reference.
    ties = [rows.loc[is_tie, list(NAME_COLUMNS)] for rows in calls if (is_tie := _is_tie(rows)).any()]
    siblings, _ = _ties(metadata, list(files.values()), ties)
    ranked = siblings.iloc[np.lexsort([~is_among(siblings["sample_id"], names) for names in reversed(preferred)])]
    is_later = ~siblings.index.isin(ranked.drop_duplicates("isolate").index)
    return _reference(truth, panel, files, metadata, measured, ties, is_later)


@shared_by_runs
def _reference(
    truth: Truth,
    panel: Panel,
    files: dict[str, Genotypes],
    metadata: list[Metadata],
    measured: Input | None,
    ties: list[pd.DataFrame],
    is_later: np.ndarray,
) -> Reference:
    for gene in panel:
        if gene.truth_from == "kleborate" and truth.kleborate and "kleborate" in files:
            _require_counts(files["kleborate"], gene)
    siblings, only_runs = _ties(metadata, list(files.values()), ties)
    bridge = Bridge(pd.concat([siblings[~is_later], siblings[is_later]]), only_runs)
    wanted = [ENTRY, *(gene.name for gene in panel)]

    def by_run(rows: pd.DataFrame, path: Path) -> pd.DataFrame:
        return bridge.keyed_by_first_run(rows, [column for column in wanted if column in rows], path)

    counts = {source: by_run(file.rows, file.path) for source, file in files.items()}
    copies = None
    if measured:
        copies = by_run(measured.rows, measured.path)
        if not any(is_among(copies["sample_id"], table["sample_id"]).any() for table in counts.values()):
            others = examples(next(iter(counts.values()))["sample_id"])
            cause = f"no sample in common with the truth: it has {examples(copies['sample_id'])}, the truth {others}"
            raise InputError(measured.path, cause)
    return Reference(bridge, files, counts, copies, metadata, truth.counts_copies)


def _require_counts(file: Genotypes, gene: Gene) -> None:
    if gene.name in file.uncounted or file.rows[gene.name].isna().all():
        why = file.uncounted.get(gene.name, "it is unknown in every row")
        among = f" among {examples(file.fates, 12)}" if file.kind == COUNTS and gene.name in file.uncounted else ""
        raise InputError(file.path, f"the Kleborate file yields no {gene.name} count: {why}{among}")
