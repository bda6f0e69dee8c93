"""The caller's segments, reduced to one row a sample."""

from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from evalkit.errors import InputError, quoted
from evalkit.files import cached_by_content
from evalkit.limits import MAX_SEGMENT_ROWS
from evalkit.readers import cells
from evalkit.readers.table import LINE, Table

COLUMNS = {name: [name] for name in ("sample_id", "chrom", "x0", "cn")}


@cached_by_content
def read_segments(path: Path) -> pd.DataFrame:
    """`sample_id`, its `transitions`, and whether it is `callable`: has a segment whose cn is not 1."""
    samples, sample, chrom, x0, cn = _read_arrays(path)
    # One integer key sorts several times faster than three columns do.
    sequence = sample.astype(np.int64) * (int(chrom.max(initial=0)) + 1) + chrom
    span = int(x0.max(initial=0)) + 1
    if int(sequence.max(initial=0)) * span < 2**62:
        order = np.argsort(sequence * span + x0)
    else:
        order = np.lexsort((x0, sequence))
    # In steps, so that no more than two spare copies exist at once.
    sample, cn = sample[order], cn[order]
    x0 = x0[order]
    sequence = sequence[order]
    changes = (sequence[1:] == sequence[:-1]) & (cn[1:] != cn[:-1])
    clashes = np.flatnonzero(changes & (x0[1:] == x0[:-1]))
    if len(clashes):
        at = clashes[0]
        cause = f"the rows for sample {quoted(samples[sample[at]])} disagree: cn is {cn[at]:g} and {cn[at + 1]:g}"
        raise InputError(path, cause, f"x0 {x0[at]}")
    return pd.DataFrame(
        {
            "sample_id": samples,
            "transitions": np.bincount(sample[1:][changes], minlength=len(samples)),
            "callable": np.bincount(sample[cn != 1], minlength=len(samples)) > 0,
        }
    )


def _read_arrays(path: Path) -> tuple[pd.Index, np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Text becomes codes batch by batch, which keeps tens of millions of rows small."""
    table = Table(path, ["sample_id"], max_rows=MAX_SEGMENT_ROWS)
    for name in COLUMNS:
        table.require(name)
    coded, starts, copies = [], [np.empty(0, np.int64)], [np.empty(0, np.float32)]
    for batch in table.batches(COLUMNS, numeric=("x0", "cn")):
        rows = batch.to_pandas(use_threads=False).set_index(LINE)
        cells.identifiers(table, rows["sample_id"].drop_duplicates())
        x0, cn = cells.positions(table, rows["x0"]), cells.numbers(table, rows["cn"])
        cells.refuse(table, rows["x0"], x0.isna(), "is not a position")
        called = cn.notna().to_numpy()
        names = batch.select(["sample_id", "chrom"]).filter(called)
        coded.append(pa.table({name: names[name].dictionary_encode() for name in names.column_names}))
        starts.append(x0.to_numpy(np.int64)[called])
        copies.append(cn.to_numpy(np.float32)[called])
    if not sum(map(len, coded)):
        return pd.Index([], dtype="str"), starts[0], starts[0], starts[0], copies[0]
    sample, chrom = (column.combine_chunks() for column in pa.concat_tables(coded).unify_dictionaries().columns)
    samples = pd.Index(sample.dictionary.to_pandas(), dtype="str")
    return (
        samples,
        sample.indices.to_numpy(),
        chrom.indices.to_numpy(),
        np.concatenate(starts),
        np.concatenate(copies),
    )
