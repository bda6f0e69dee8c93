"""Look-ups by identifier. Arrow does these several times faster than a pandas index of text."""

from typing import TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

Keys: TypeAlias = pd.Series | pd.Index


def positions(keys: Keys, among: Keys) -> np.ndarray:
    """Where each key first stands in `among`, or -1."""
    wanted, held = (pa.array(values.astype("str").array, pa.large_string()) for values in (keys, among))
    # Hashing the larger side is the slow part, so it is first cut down to what is wanted.
    if 2 * (len(wanted) - wanted.null_count) < len(held):
        hits = np.flatnonzero(pc.is_in(held, wanted, skip_nulls=True))
        return np.r_[hits, -1][_index_in(wanted, held.take(hits))]
    return _index_in(wanted, held)


def _index_in(wanted: pa.Array, held: pa.Array) -> np.ndarray:
    return pc.index_in(wanted, held, skip_nulls=True).fill_null(-1).to_numpy().astype(np.intp)


def is_among(keys: Keys, among: Keys) -> np.ndarray:
    return positions(keys, among) >= 0


def lookup(keys: pd.Series, among: Keys, values: Keys) -> pd.Series:
    """The value that stands beside each key, or NaN."""
    return pd.Series(values.array.take(positions(keys, among), allow_fill=True), index=keys.index)


def rows_for(keys: Keys, rows: pd.DataFrame) -> pd.DataFrame:
    """The row whose `sample_id` is each key, or a row of NaN."""
    return rows.reset_index(drop=True).reindex(positions(keys, rows["sample_id"])).reset_index(drop=True)
