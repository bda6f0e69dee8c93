"""What is known about samples before any call is made: truth, species and ST, all keyed by run."""

from dataclasses import dataclass

import pandas as pd

from evalkit.errors import InputError, examples
from evalkit.inputs.bridge import Bridge
from evalkit.inputs.files import cached_by_content
from evalkit.inputs.genotypes import AMRFINDER, KLEBORATE, Genotypes, read_genotypes, read_measured
from evalkit.inputs.joins import is_among, rows_for
from evalkit.inputs.kleborate import needed_columns
from evalkit.inputs.panel import Gene, Panel
from evalkit.inputs.samples import read_metadata
from evalkit.inputs.study_file import Sources, Truth

SOURCE_NAMES = {"amrfinder": "AMRFinder+", "kleborate": "Kleborate"}


@dataclass(frozen=True)
class Reference:
    bridge: Bridge
    # Both by "amrfinder" and "kleborate": the files as read, and their counts under first runs.
    files: dict[str, Genotypes]
    counts: dict[str, pd.DataFrame]
    measured: pd.DataFrame | None
    metadata: list[pd.DataFrame]
    # Each table that has species or STs, as it is and with sibling runs under their BioSample.
    typed: list[tuple[pd.DataFrame, pd.DataFrame]]

    def source_of(self, gene: Gene) -> str:
        """The gene's own source where it was given, and otherwise the one that was."""
        return gene.truth_from if gene.truth_from in self.files else next(iter(self.files))

    def tool_of(self, source: str) -> str:
        """The program to credit for one source of truth."""
        return SOURCE_NAMES[source]

    def presence_only(self, gene: Gene) -> bool:
        """Whether AMRFinder+ stands in for copy counts with a column that never exceeds 1."""
        if gene.mode != "amp" or self.source_of(gene) != "amrfinder":
            return False
        rows = self.files["amrfinder"].rows
        return gene.name in rows and bool(rows[gene.name].max() <= 1)

    def typing_of(self, runs: pd.Series) -> pd.DataFrame:
        """`species`, `st` and `lineage` for each run, from the first table that has a value."""
        found = pd.DataFrame(index=range(len(runs)), columns=["species", "st"], dtype="str")
        isolates = self.bridge.isolate_of(runs)
        for by_run, by_isolate in self.typed:
            found = found.fillna(rows_for(runs, by_run)).fillna(rows_for(isolates, by_isolate))
        return found.assign(lineage=found["st"].str.replace(r"-\d+LV$", "", regex=True))


@cached_by_content
def load_reference(sources: Sources) -> Reference:
    truth, panel = sources.truth, sources.panel
    files = _truth_files(truth, panel)
    for gene in panel:
        if gene.truth_from == "kleborate" and truth.kleborate and "kleborate" in files:
            _require_counts(files["kleborate"], gene)
    metadata = [read_metadata(path) for path in sources.metadata]
    truth_rows = [file.rows for file in files.values()]
    bridge = Bridge(metadata, truth_rows)
    counts = {name: bridge.keyed_by_first_run(f.rows, list(f.genes), f.path) for name, f in files.items()}

    measured = None
    if truth.copy_number:
        rows = read_measured(truth.copy_number, panel)
        measured = bridge.keyed_by_first_run(rows, [g.name for g in panel if g.name in rows], truth.copy_number)
        if not any(is_among(measured["sample_id"], table["sample_id"]).any() for table in counts.values()):
            others = examples(next(iter(counts.values()))["sample_id"])
            cause = f"no sample in common with the truth: it has {examples(rows['sample_id'])}, the truth {others}"
            raise InputError(truth.copy_number, cause)
    typed = []
    for rows in metadata + truth_rows[::-1]:
        rows = rows[["sample_id", "species", "st"]].dropna(how="all", subset=["species", "st"])
        if len(rows):
            isolates = bridge.shared_isolate_of(rows["sample_id"]).fillna(rows["sample_id"])
            typed.append((rows, rows.assign(sample_id=isolates)))
    return Reference(bridge, files, counts, measured, metadata, typed)


def _truth_files(truth: Truth, panel: Panel) -> dict[str, Genotypes]:
    """A tool's own output goes under that tool's name, whichever key it was given under."""
    files: dict[str, Genotypes] = {}
    for key, path in (("amrfinder", truth.amrfinder), ("kleborate", truth.kleborate)):
        if path:
            file = read_genotypes((path,), panel, truth.samples, truth.fragments)
            source = {AMRFINDER: "amrfinder", KLEBORATE: "kleborate"}.get(file.kind, key)
            if files.setdefault(source, file).path != path:
                cause = f"both this and {files[source].path} would be the {SOURCE_NAMES[source]} truth; keep one"
                raise InputError(path, cause)
    return dict(sorted(files.items()))


def _require_counts(file: Genotypes, gene: Gene) -> None:
    if gene.name in file.genes and file.rows[gene.name].notna().any():
        return
    if gene.name in file.genes:
        why = "it is unknown in every row"
    elif file.kind == KLEBORATE:
        why = f"Kleborate's output must keep all of the columns {', '.join(needed_columns(gene))}"
    else:
        why = f"no column {' or '.join(gene.truth_columns)} among {examples(file.header, 12)}"
    raise InputError(file.path, f"the Kleborate file yields no {gene.name} count: {why}")
