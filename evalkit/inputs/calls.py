"""The caller's output: a call, and often a signal, for each member of each gene family; and its segments."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from evalkit.errors import InputError, quoted
from evalkit.inputs import cells
from evalkit.inputs.files import CALL_FILES, call_files, files_in, result_files
from evalkit.inputs.freshness import cached_by_content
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
from evalkit.inputs.samples import KEYS, key_columns, keyed_rows
from evalkit.inputs.table import LINE, Table

SIGNAL_SIDES = {"crr": "chromosomal", "pcn": "plasmid"}
MAX_SEGMENT_ROWS = 500_000_000
SEGMENT_COLUMNS = {name: [name] for name in ("sample_id", "chrom", "x0", "cn")}
# The sample's code, the chromosome's code, x0 and cn.
Arrays = list[np.ndarray]
# Tens of millions of rows are held as compact arrays, and only these many samples' rows are sorted at once.
SAMPLES_AT_ONCE = 4000


@dataclass(frozen=True)
class CallTable:
    """`rows` are `keyed_rows`, with each gene's member columns (`calls`) and their signals' columns."""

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
    return SIGNAL_SIDES.get(column[:3].lower()) if column[3:4] in ("_", ".", " ", "-") else None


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
    rows = native.rows.drop(columns=["species", "st"])
    return CallTable(native.path, native.header, native.columns_read, rows, members, {}, native)


@cached_by_content
def read_call_table(path: Path, genes: Panel, key: str | None = None) -> CallTable:
    table = Table(path, KEYS)
    signal_columns = [column for column in data_columns(table) if signal_side(column)]
    calls = members_in(table, [column for column in data_columns(table) if not signal_side(column)], genes)
    signals = {gene.name: _signals_of(gene, calls.get(gene.name, []), signal_columns) for gene in genes}
    wanted_signals = dict.fromkeys(column for members in signals.values() for column in members.values())
    columns = {column: [column] for column in chain(*calls.values(), wanted_signals)}
    text = table.read(key_columns(table, key, FIRST_KEYS) | columns, numeric=columns)
    rows = pd.DataFrame(
        dict(text.drop(columns=list(columns)))
        | whole_copies(table, text, genes, calls, is_truth=False)
        | {column: cells.numbers(table, text[column]) for column in wanted_signals}
    )
    rows = cells.collapse(keyed_rows(table, rows), path)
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


@cached_by_content
def read_segments(path: Path) -> pd.DataFrame:
    """`sample_id`, its `transitions`, and whether it is `callable`: has a segment whose cn is not 1."""
    samples, batches = _read_batches(path)
    transitions, has_change = np.zeros(len(samples), np.int64), np.zeros(len(samples), bool)
    has_rows = np.zeros(len(samples), bool)
    for sample, chrom, x0, cn in _in_order(batches, len(samples)):
        changes = np.flatnonzero((sample[1:] == sample[:-1]) & (chrom[1:] == chrom[:-1]) & (cn[1:] != cn[:-1]))
        clashes = changes[x0[changes] == x0[changes + 1]]
        if len(clashes):
            at = clashes[0]
            cause = f"the rows for sample {quoted(samples[sample[at]])} disagree: cn is {cn[at]:g} and {cn[at + 1]:g}"
            raise InputError(path, cause, f"x0 {x0[at]}")
        np.add.at(transitions, sample[changes], 1)
        has_change[sample[cn != 1]] = True
        has_rows[sample] = True
    return pd.DataFrame({"sample_id": samples, "transitions": transitions, "callable": has_change})[has_rows]


def _in_order(batches: list[Arrays], n_samples: int) -> Iterator[Arrays]:
    """All the rows of a few samples at a time, by sample, chromosome and position."""
    extents = [(sample.min(), sample.max()) for sample, *_ in batches]
    for first in range(0, n_samples, SAMPLES_AT_ONCE):
        end, parts = first + SAMPLES_AT_ONCE, []
        for batch, (lowest, highest) in zip(batches, extents, strict=True):
            if lowest < end and highest >= first:
                rows = np.flatnonzero((batch[0] >= first) & (batch[0] < end))
                parts.append([column[rows] for column in batch])
        if parts:
            columns = [np.concatenate(pieces) for pieces in zip(*parts, strict=True)]
            order = _order(*columns[:3])
            yield [column[order] for column in columns]


def _order(sample: np.ndarray, chrom: np.ndarray, x0: np.ndarray) -> np.ndarray:
    """One integer key sorts several times faster than three columns do, where they fit into one."""
    spans = [int(column.max(initial=0)) + 1 for column in (sample, chrom, x0)]
    if math.prod(spans) >= 2**62:
        return np.lexsort((x0, chrom, sample))
    return np.argsort(np.ravel_multi_index((sample, chrom, x0), spans), kind="stable")


def _read_batches(path: Path) -> tuple[pd.Index, list[Arrays]]:
    """The samples, and the rows with codes in place of text."""
    table = Table(path, ["sample_id"], max_rows=MAX_SEGMENT_ROWS)
    for name in SEGMENT_COLUMNS:
        table.require(name)
    read = table.batches(SEGMENT_COLUMNS, numeric=("x0", "cn"), coded=("sample_id", "chrom"))
    coded = [_coded(table, batch) for batch in read if len(batch)]
    coded = [batch for batch in coded if len(batch[0])]
    if not coded:
        return pd.Index([], dtype="str"), []
    sample, chrom, x0, cn = zip(*coded, strict=True)
    sample, chrom = (pa.chunked_array(column).unify_dictionaries().chunks for column in (sample, chrom))
    sample_codes, chrom_codes = ([part.indices.to_numpy() for part in column] for column in (sample, chrom))
    batches = [list(batch) for batch in zip(sample_codes, chrom_codes, x0, cn, strict=True)]
    return pd.Index(sample[0].dictionary.to_pandas(), dtype="str"), batches


def _coded(table: Table, batch: pa.Table) -> tuple[pa.Array, pa.Array, np.ndarray, np.ndarray]:
    """The batch's checked rows, without those whose cn is missing."""
    lines = pd.Index(batch[LINE].to_numpy(), copy=False)
    x0, cn = (batch[name].to_pandas(use_threads=False).set_axis(lines) for name in ("x0", "cn"))
    sample, chrom = (batch[name].combine_chunks() for name in ("sample_id", "chrom"))
    # Any one of a sample's rows will do to point at.
    line_of = np.zeros(len(sample.dictionary), dtype=np.int64)
    line_of[sample.indices.to_numpy()] = lines
    cells.identifiers(table, sample.dictionary.to_pandas().rename("sample_id").set_axis(line_of)[line_of > 0])
    # Numbers that are stored whole need none of the slow checks.
    if not (x0.dtype.kind == "i" and x0.min() >= 0):
        written, x0 = x0, cells.positions(table, x0)
        cells.refuse(table, written, x0.isna(), "is not a position")
    if not (cn.dtype.kind == "i" and cn.min() >= 0):
        cn = cells.numbers(table, cn)
        called = cn.notna().to_numpy()
        sample, chrom, x0, cn = sample.filter(called), chrom.filter(called), x0[called], cn[called]
    position_type = np.int32 if x0.max() < 2**31 else np.int64
    return sample, chrom, x0.to_numpy(position_type), cn.to_numpy(np.float32)
