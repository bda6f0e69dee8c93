"""Grouping samples by a column: the one mechanism behind `by`."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from evalkit.errors import InputError, quoted, suggestion
from evalkit.frames import RUN_COLUMNS
from evalkit.inputs.cells import TYPING, find_column

MOST_NUMERIC_GROUPS = 12


def groups_of_records(records: pd.DataFrame, by: str | Sequence[str] | None) -> list[pd.Series]:
    """Each record's group in each of the columns that a user names."""
    if not isinstance(by, str | list | tuple | None):
        raise InputError("the records", "`by` takes the names of columns; add your grouping to the records first")
    groups = []
    for name in [by] if isinstance(by, str) else by or ():
        if (column := find_column(name, records.columns)) is None:
            raise InputError("the records", f"no column {quoted(name)}; {suggestion(name, map(str, records.columns))}")
        once: np.ndarray | slice = slice(None)
        if "sample_id" in records and pd.api.types.is_numeric_dtype(records[column]):
            # Quartiles are those of the samples, unless the column varies by gene, as the signal does.
            once = np.flatnonzero(~records.duplicated(["sample_id", column]))
        groups.append(as_groups(records[column], once))
    return groups


def as_groups(column: pd.Series, once: np.ndarray | slice = slice(None)) -> pd.Series:
    """Each row's group: its value, or its quartile in a numeric column with many. `once` picks each sample once."""
    if pd.api.types.is_bool_dtype(column) or column.name in ("sample_id", *TYPING, *RUN_COLUMNS):
        return column
    if not pd.api.types.is_numeric_dtype(column):
        return _one_spelling(column)
    numbers = column.astype(float)
    if numbers.nunique() <= MOST_NUMERIC_GROUPS:
        return numbers.astype("Int64") if (numbers.dropna() % 1 == 0).all() else numbers
    edges = numbers.iloc[once].quantile([0.25, 0.5, 0.75]).to_numpy()
    quartile = pd.Series(np.searchsorted(edges, numbers) + 1, index=column.index).where(numbers.notna())
    ranges = numbers.groupby(quartile.to_numpy()).agg(["min", "max"])
    names = {q: f"Q{q:.0f}: {_short(least)} to {_short(most)}" for q, least, most in ranges.itertuples()}
    return quartile.astype("category").cat.rename_categories(names).rename(column.name)


def _short(value: float) -> str:
    return f"{value:.0f}" if abs(value) >= 1000 else f"{value:.4g}"


def _one_spelling(column: pd.Series) -> pd.Series:
    """Values that differ only in case are one, as they are for `where`. The commonest spelling stands for them."""
    commonest: dict[str, object] = {}
    spelling = {value: commonest.setdefault(str(value).casefold(), value) for value in column.value_counts().index}
    return column if len(commonest) == len(spelling) else column.map(spelling)


def _natural_order(value: object) -> tuple:
    """ST2 comes before ST11, and both before any other name."""
    if not isinstance(value, str):
        return (0, value, "")
    numbered = re.match(r"ST(\d{1,18})", value)
    return (0, int(numbered[1]), value) if numbered else (1, 0, value)


def _is_plain_text(column: pd.Series) -> bool:
    """Whether a column's categories are only text made compact, and so say nothing of an order."""
    if not isinstance(column.dtype, pd.CategoricalDtype) or column.cat.ordered:
        return False
    return column.cat.categories.inferred_type in ("string", "empty") and column.cat.categories.is_monotonic_increasing


def _in_order(column: pd.Series) -> pd.Series:
    if isinstance(column.dtype, pd.CategoricalDtype) and not _is_plain_text(column):
        return column
    column = column.astype("category")
    return column.cat.reorder_categories(sorted(column.cat.categories.tolist(), key=_natural_order))


def group_codes(columns: list[pd.Series]) -> tuple[np.ndarray, pd.DataFrame]:
    """A code for each row's group, and a row of values for each code. A missing value is a group, and comes last."""
    codes = np.zeros(len(columns[0]), dtype=np.int64)
    for column in map(_in_order, columns):
        n_values = len(column.cat.categories) + 1
        # A missing value has the code -1, which the remainder makes the last.
        codes, _ = pd.factorize(codes * n_values + column.cat.codes.to_numpy(np.int64) % n_values, sort=True)
    a_row_of = np.zeros(codes.max(initial=-1) + 1, dtype=np.intp)
    a_row_of[codes] = np.arange(len(codes))
    values = [column.iloc[a_row_of].reset_index(drop=True) for column in columns]
    return codes, pd.concat([each.astype("str") if _is_plain_text(each) else each for each in values], axis=1)
