"""The caller's segments, reduced to one row a sample."""

import math
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from evalkit.errors import InputError, quoted
from evalkit.inputs import cells
from evalkit.inputs.files import cached_by_content
from evalkit.inputs.limits import MAX_SEGMENT_ROWS
from evalkit.inputs.table import LINE, Table

COLUMNS = {name: [name] for name in ("sample_id", "chrom", "x0", "cn")}


@cached_by_content
def read_segments(path: Path) -> pd.DataFrame:
    """`sample_id`, its `transitions`, and whether it is `callable`: has a segment whose cn is not 1."""
    samples, sample, chrom, x0, cn = _read_arrays(path)
    order = _order(sample, chrom, x0)
    # One at a time, so that only one spare copy exists at once.
    sample = sample[order]
    chrom = chrom[order]
    x0 = x0[order]
    cn = cn[order]
    del order
    changes = np.flatnonzero((sample[1:] == sample[:-1]) & (chrom[1:] == chrom[:-1]) & (cn[1:] != cn[:-1]))
    clashes = changes[x0[changes] == x0[changes + 1]]
    if len(clashes):
        at = clashes[0]
        cause = f"the rows for sample {quoted(samples[sample[at]])} disagree: cn is {cn[at]:g} and {cn[at + 1]:g}"
        raise InputError(path, cause, f"x0 {x0[at]}")
    return pd.DataFrame(
        {
            "sample_id": samples,
            "transitions": np.bincount(sample[changes], minlength=len(samples)),
            "callable": np.bincount(sample[cn != 1], minlength=len(samples)) > 0,
        }
    )


def _order(sample: np.ndarray, chrom: np.ndarray, x0: np.ndarray) -> np.ndarray:
    """One integer key sorts several times faster than three columns do, where they fit into one."""
    spans = [int(column.max(initial=0)) + 1 for column in (sample, chrom, x0)]
    if math.prod(spans) >= 2**62:
        return np.lexsort((x0, chrom, sample))
    return np.argsort(np.ravel_multi_index((sample, chrom, x0), spans))


def _read_arrays(path: Path) -> tuple[pd.Index, np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Text becomes codes batch by batch, which keeps tens of millions of rows small."""
    table = Table(path, ["sample_id"], max_rows=MAX_SEGMENT_ROWS)
    for name in COLUMNS:
        table.require(name)
    batches = [_coded(table, batch) for batch in table.batches(COLUMNS, numeric=("x0", "cn"))]
    if not sum(map(len, batches)):
        none = np.empty(0, np.int64)
        return pd.Index([], dtype="str"), none, none, none, none
    whole = pa.concat_tables(batches).unify_dictionaries()
    samples = pd.Index(whole["sample_id"].chunk(0).dictionary.to_pandas(), dtype="str")
    sample, chrom = (np.concatenate([part.indices for part in whole[name].chunks]) for name in ("sample_id", "chrom"))
    x0, cn = (np.concatenate(whole[name].chunks) for name in ("x0", "cn"))
    del batches, whole
    pa.default_memory_pool().release_unused()
    return samples, sample, chrom, x0, cn


def _coded(table: Table, batch: pa.Table) -> pa.Table:
    """The batch's checked rows, without those whose cn is missing."""
    rows = batch.to_pandas(use_threads=False).set_index(LINE)
    x0, cn = cells.positions(table, rows["x0"]), cells.numbers(table, rows["cn"])
    cells.refuse(table, rows["x0"], x0.isna(), "is not a position")
    if cn.hasnans:
        called = cn.notna().to_numpy()
        batch, rows, x0, cn = batch.filter(called), rows[called], x0[called], cn[called]
    sample, chrom = (batch[name].combine_chunks().dictionary_encode() for name in ("sample_id", "chrom"))
    # Codes are given in order of appearance, so each new highest code marks a sample's first row.
    firsts = np.diff(np.maximum.accumulate(sample.indices.to_numpy()), prepend=-1) > 0
    cells.identifiers(table, rows["sample_id"].iloc[np.flatnonzero(firsts)])
    return pa.table({"sample_id": sample, "chrom": chrom, "x0": x0.to_numpy(np.int64), "cn": cn.to_numpy(np.float32)})
