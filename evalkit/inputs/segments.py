"""The caller's segments, as each sample's transitions."""

import math
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from evalkit.errors import InputError, quoted
from evalkit.inputs import cells
from evalkit.inputs.freshness import cached_by_content
from evalkit.inputs.samples import ROLES, Input, first_runs
from evalkit.inputs.study_file import USUAL, Headings
from evalkit.inputs.table import LINE, Table

MAX_SEGMENT_ROWS = 500_000_000
# The sample's code, the chromosome's code, x0 and cn.
Arrays = list[np.ndarray]
# Tens of millions of rows are held as compact arrays, and only these many samples' rows are sorted at once.
SAMPLES_AT_ONCE = 4000


@cached_by_content
def read_segments(path: Path, headings: Headings = USUAL) -> Input:
    """`sample_id`, its `transitions`, and whether it is `callable`: has a segment whose cn is not 1."""
    table = Table(path, ["sample_id"], headings, max_rows=MAX_SEGMENT_ROWS)
    samples, batches = _read_batches(table)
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
    rows = pd.DataFrame(
        {"sample_id": first_runs(pd.Series(samples)), "transitions": transitions, "callable": has_change}
    )
    return Input(path, "table", rows[has_rows], table.fates)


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


def _read_batches(table: Table) -> tuple[pd.Index, list[Arrays]]:
    """The samples, and the rows with codes in place of text."""
    columns = {"sample_id": (*table.headings.sample, "sample_id")} | {name: (name,) for name in ("chrom", "x0", "cn")}
    for label, names in columns.items():
        table.require(*names)
        table.use(names, ROLES["sample"] if label == "sample_id" else "read as segments")
    read = table.batches(columns, numeric=("x0", "cn"), coded=("sample_id", "chrom"))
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
