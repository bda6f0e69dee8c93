"""The caller's output: a call, and often a signal, for each member of each gene family."""

from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import pandas as pd

from evalkit.errors import InputError
from evalkit.inputs import cells
from evalkit.inputs.files import CALL_FILES, cached_by_content, call_files, files_in, result_files
from evalkit.inputs.genotypes import (
    COUNTS,
    Genotypes,
    data_columns,
    kind_of,
    members_in,
    open_genotypes,
    whole_copies,
)
from evalkit.inputs.hits import refuse_other_tools
from evalkit.inputs.kleborate import FIRST_KEYS
from evalkit.inputs.panel import SIDES, Gene, Panel, plain_gene
from evalkit.inputs.samples import KEYS, key_columns, one_run_a_row
from evalkit.inputs.table import Table

SIGNAL_SIDES = {"crr_": "chromosomal", "pcn_": "plasmid"}


@dataclass(frozen=True)
class CallTable:
    """`rows` are `one_run_a_row`, with each gene's member columns (`calls`) and their signals' columns."""

    path: Path
    header: tuple[str, ...]
    columns_read: frozenset[str]
    rows: pd.DataFrame
    calls: dict[str, list[str]]
    signals: dict[str, dict[str, str]]
    # The genotyper's output, where that is what the calls are.
    native: Genotypes | None = None


def signal_side(column: str) -> str | None:
    """The side whose signal a column holds, or None for any other column."""
    return SIGNAL_SIDES.get(column[:4].lower().replace(".", "_"))


def call_tables_in(path: Path, panel: Panel) -> dict[str, Path]:
    """The table of calls for each side: those of a CNVRock folder, or one for both. Nothing for native output."""
    if not path.is_dir():
        return dict.fromkeys(SIDES, path) if kind_of(open_genotypes(path), panel) == COUNTS else {}
    tables = {side: file for side, file in call_files(path).items() if side in SIDES}
    if not tables and not result_files(path):
        for file in files_in(path)[:20]:
            refuse_other_tools(file)
        expected = f"{CALL_FILES['chromosomal']} nor {CALL_FILES['plasmid']}"
        raise InputError(path, f"the folder holds neither {expected}, nor a genotyper's output")
    return tables


def as_call_table(native: Genotypes) -> CallTable:
    members = {gene: [gene] for gene in native.genes}
    rows = native.rows.drop(columns=["species", "st", "biosample"])
    return CallTable(native.path, native.header, native.columns_read, rows, members, {}, native)


@cached_by_content
def read_call_table(path: Path, genes: Panel, key: str | None = None) -> CallTable:
    table = Table(path, KEYS)
    signal_columns = [column for column in data_columns(table) if signal_side(column)]
    calls = members_in([column for column in data_columns(table) if not signal_side(column)], genes)
    signals = {gene.name: _signals_of(gene, calls.get(gene.name, []), signal_columns) for gene in genes}
    wanted_signals = dict.fromkeys(column for members in signals.values() for column in members.values())
    columns = {column: [column] for column in chain(*calls.values(), wanted_signals)}
    text = table.read({"sample_id": key_columns(table, key, FIRST_KEYS)["sample_id"], **columns}, numeric=columns)
    rows = pd.DataFrame(
        {"sample_id": cells.identifiers(table, text["sample_id"])}
        | whole_copies(table, text, genes, calls)
        | {column: cells.numbers(table, text[column]) for column in wanted_signals}
    )
    rows = cells.collapse(one_run_a_row(rows), "sample_id", path)
    return CallTable(path, tuple(table.header), frozenset(table.columns_read), rows, calls, signals)


def _signals_of(gene: Gene, members: list[str], signal_columns: list[str]) -> dict[str, str]:
    """Each member's signal column. Where both kinds are there, the side's own kind wins."""
    spelt = {plain_gene(member): member for member in members} | {member: member for member in members}
    signals = {}
    for column in sorted(signal_columns, key=lambda column: signal_side(column) == gene.side):
        name = column[4:]
        if gene.takes(name):
            signals[spelt.get(name) or spelt.get(plain_gene(name), name)] = column
    return signals
