"""Choosing and grouping samples by a column: the one mechanism behind `where`, `by` and `exclude`."""

import re

import numpy as np
import pandas as pd

from evalkit.errors import InputError, quoted, suggestion
from evalkit.inputs.cells import TYPING, find_column, has_value
from evalkit.inputs.cohort import Cohort
from evalkit.wording import listing

MOST_NUMERIC_GROUPS = 12


def sample_column(cohort: Cohort, name: str) -> pd.Series:
    """Each sample's value in a column of the metadata."""
    if own := find_column(name, ["sample_id", *TYPING]):
        return cohort.samples[own]
    if found := find_column(name, cohort.metadata.columns):
        return cohort.metadata[found]
    hint = suggestion(name, [*TYPING, *cohort.metadata.columns])
    raise InputError("the metadata", f"no column {quoted(name)}; {hint}")


def _exclusions(cohort: Cohort, gene: str) -> list[tuple[str, tuple[str, ...]]]:
    stated = cohort.spec.settings.exclude
    return [rule for name, rules in stated if name.casefold() == gene.casefold() for rule in rules]


def excluded(cohort: Cohort, gene: str) -> np.ndarray:
    """The samples that the study leaves out for one gene: those with any of the listed values."""
    left_out = np.zeros(len(cohort), dtype=bool)
    for column, values in _exclusions(cohort, gene):
        for value in values:
            left_out |= has_value(sample_column(cohort, column), value)
    return left_out


def exclusion_text(cohort: Cohort, gene: str) -> str:
    """Who is excluded for a gene, such as "species Klebsiella variicola"; "" if the study excludes no one."""
    return " or ".join(f"{column} {listing(values, last='or')}" for column, values in _exclusions(cohort, gene))


def as_groups(column: pd.Series, once: np.ndarray | slice = slice(None)) -> pd.Series:
    """Each row's group: its value, or its quartile in a numeric column with many. `once` picks each sample once."""
    if isinstance(column.dtype, pd.CategoricalDtype) or pd.api.types.is_bool_dtype(column):
        return column
    if not pd.api.types.is_numeric_dtype(column):
        return column if column.name in ("sample_id", *TYPING, "tier", "cohort") else _one_spelling(column)
    numbers = column.astype(float)
    if numbers.nunique() <= MOST_NUMERIC_GROUPS:
        return numbers.astype("Int64") if (numbers.dropna() % 1 == 0).all() else numbers
    edges = numbers.iloc[once].quantile([0.25, 0.5, 0.75]).to_numpy()
    quartile = pd.Series(np.searchsorted(edges, numbers) + 1, index=column.index).where(numbers.notna())
    ranges = numbers.groupby(quartile).agg(["min", "max"])
    names = {q: f"Q{q:.0f}: {_short(least)} to {_short(most)}" for q, least, most in ranges.itertuples()}
    return quartile.map(names).astype("str").rename(column.name)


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


def _in_order(column: pd.Series) -> pd.Series:
    if isinstance(column.dtype, pd.CategoricalDtype):
        return column
    return column.astype(pd.CategoricalDtype(sorted(column.dropna().unique().tolist(), key=_natural_order)))


def group_codes(columns: list[pd.Series]) -> tuple[np.ndarray, pd.DataFrame]:
    """A code for each row's group, and a row of values for each code. A missing value is a group, and comes last."""
    codes = columns[0].groupby([_in_order(column) for column in columns], dropna=False, observed=True).ngroup()
    _, first_rows = np.unique(codes, return_index=True)
    return codes.to_numpy(), pd.concat([column.iloc[first_rows].reset_index(drop=True) for column in columns], axis=1)
