"""Copies of each panel gene per sample, from a table of counts or from a genotyper's own output."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import pandas as pd

from evalkit.errors import InputError
from evalkit.inputs import cells
from evalkit.inputs.amrfinder import SYMBOL_COLUMNS, AmrFinderCounter
from evalkit.inputs.files import bare_name, cached_by_content, tables_in
from evalkit.inputs.hitless import with_all_samples
from evalkit.inputs.kleborate import FRAGMENT_COLUMN, KEYS, read_kleborate, whole_copy_columns
from evalkit.inputs.panel import DEFAULT_PANEL, Fragments, Panel, panel_path, read_panel
from evalkit.inputs.samples import TYPING_COLUMNS, key_columns, keyed_rows, one_row_each, typing
from evalkit.inputs.table import Table

COUNTS, AMRFINDER, KLEBORATE = "table of counts", "AMRFinderPlus output", "Kleborate output"


@dataclass(frozen=True)
class Genotypes:
    """`rows` are `keyed_rows` with `species`, `st`, and a column for each of `genes`."""

    path: Path
    kind: str
    rows: pd.DataFrame
    genes: tuple[str, ...]
    header: tuple[str, ...]
    # What the user should know of how these were counted, by kind of finding.
    cautions: dict[str, str]


def open_genotypes(path: Path) -> Table:
    return Table(path, (*KEYS, *SYMBOL_COLUMNS))


def kind_of(table: Table, panel: Panel) -> str:
    if table.has(*SYMBOL_COLUMNS):
        return AMRFINDER
    counted = any(table.has(gene.name, *gene.truth_columns) for gene in panel)
    return KLEBORATE if whole_copy_columns(table.names) and not counted else COUNTS


@cached_by_content
def read_genotypes(
    paths: tuple[Path, ...], panel: Panel, samples: Path | None = None, fragments: Fragments = "unknown"
) -> Genotypes:
    """Read files or folders of one kind. `samples` lists who was run, for concatenated AMRFinderPlus output."""
    source = paths[0]
    files = list(dict.fromkeys(file for path in paths for file in tables_in(path)))
    # A run that failed leaves an empty file, which makes a missing sample and not a negative one.
    failed = {file for file in files if file not in paths and file.is_file() and file.stat().st_size == 0}
    files = [file for file in files if file not in failed]
    if not files:
        raise InputError(source, "the folder holds no tables")
    first = open_genotypes(files[0])
    kind = kind_of(first, panel)
    tables = chain([first], _same_kind(files[1:], kind, panel))
    cautions: dict[str, str] = {}
    if kind == AMRFINDER:
        counter = AmrFinderCounter(panel)
        counter.read(tables)
        counts = cells.collapse(counter.counts(fragments), "sample_id", source, "files").set_index("sample_id")
        rows, cautions = with_all_samples(counts, counter, samples, sorted(map(bare_name, failed)))
        rows = keyed_rows(first, rows.rename_axis("sample_id").reset_index())
        rows = rows.assign(**typing(rows))
    elif kind == KLEBORATE:
        rows = read_kleborate(tables, panel, fragments, source)
        if not first.has(FRAGMENT_COLUMN):
            cautions["no_fragments"] = (
                f"{source.name} has no column {FRAGMENT_COLUMN}, so a gene that the assembly holds only in part "
                "counts as absent, not unknown. Give Kleborate's whole output."
            )
    elif len(files) > 1:
        cause = "this is not AMRFinderPlus or Kleborate output, which alone may come in several files"
        raise InputError(first.path, cause)
    else:
        rows = _read_counts(first, panel)
    genes = tuple(gene.name for gene in panel if gene.name in rows)
    rows = one_row_each(rows, source).rename_axis(None)
    return Genotypes(source, kind, rows, genes, tuple(first.header), cautions)


def _same_kind(files: list[Path], kind: str, panel: Panel) -> Iterator[Table]:
    for table in map(open_genotypes, files):
        if kind_of(table, panel) != kind:
            raise InputError(table.path, f"the files before this one are {kind}, and this one is not")
        yield table


def _read_counts(table: Table, panel: Panel) -> pd.DataFrame:
    # The gene's own name comes last, so that the output of `convert` serves any panel.
    columns = {gene.name: (*gene.truth_columns, gene.name) for gene in panel}
    rows = table.read(key_columns(table, KEYS) | TYPING_COLUMNS | columns, numeric=columns)
    values = {name: cells.counts(table, rows[name]) for name in columns if name in rows}
    return keyed_rows(table, rows.assign(**values, **typing(rows)))


@cached_by_content
def read_measured(path: Path, panel: Panel) -> pd.DataFrame:
    """`keyed_rows` with real-valued copy numbers for the genes that were measured."""
    table = Table(path, KEYS)
    columns = {gene.name: (gene.name, *gene.truth_columns) for gene in panel}
    table.require(*dict.fromkeys(chain(*columns.values())))
    rows = table.read(key_columns(table, KEYS) | columns, numeric=columns)
    for name in rows.columns.intersection(columns):
        values = cells.numbers(table, rows[name])
        cells.refuse(table, rows[name], values < 0, "is a negative copy number")
        rows[name] = values
    return one_row_each(keyed_rows(table, rows), path)


def convert(
    paths: tuple[Path, ...],
    *,
    panel: str | None = None,
    samples: Path | None = None,
    fragments: Fragments = "unknown",
    names: str | None = None,
) -> tuple[pd.DataFrame, list[str]]:
    """A table of counts, and the warnings that go with it."""
    genes = read_panel(panel_path(panel or DEFAULT_PANEL, Path.cwd()))
    found = read_genotypes(paths, genes, samples, fragments)
    return found.rows.reindex(columns=["sample_id", *(gene.name for gene in genes)]), list(found.cautions.values())
