"""Cells to values: identifiers, counts, signals, species and STs, with an error that points at the first bad one."""

import re
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from evalkit.errors import InputError, quoted
from evalkit.inputs.alleles import ENTRY
from evalkit.inputs.table import Table, naming

MISSING = ["", "na", "n/a", "nan", "<na>", "#n/a", "null", "none", "not tested"]
NUMBER = r"[+-]?([0-9]+[.,]?[0-9]*|[.,][0-9]+)([eE][+-]?[0-9]+)?"
# What a laboratory, a public archive or a spreadsheet writes for a value that it does not have.
NOT = "applicable available collected determined done given known provided recorded reported specified tested"
PLACEHOLDERS = [
    *("-", ".", "?", "unknown", "missing", "missing data", "missing value", "restricted access"),
    *(f"not {word}" for word in NOT.split()),
    *("#div/0!", "#value!", "#ref!", "#num!", "#null!", "#name?"),
]
PRESENCE_WORDS = {"true": "1", "false": "0", "positive": "1", "negative": "0", "present": "1", "absent": "0"}
PLAIN_COUNTS = {"": np.nan, "-1": np.nan} | {str(n): float(n) for n in range(100)}
GROUPED_THOUSANDS = r"-?[1-9]\d{0,2},\d{3}"
TYPING = ("species", "st", "lineage")
UNTYPED = r"[-.?]?|unknown|not[ _].*|-1|n[./]?[adft]\.?|untyped|novel|new|failed|unassigned|undetermined"


def refuse(table: Table, cells: pd.Series, wrong: pd.Series | np.ndarray, cause: str) -> None:
    """Raise an error for the first cell that is `wrong`, if there is one."""
    if wrong.any():
        first = int(np.argmax(wrong))
        place = f"{table.place(cells.index[first])}, column {cells.name}"
        raise InputError(table.path, f"{quoted(cells.iloc[first])} {cause}", place)


def is_one_of(cells: pd.Series, words: Iterable[str]) -> np.ndarray:
    """Which cells are one of some words in lower case, whatever their own case."""
    text = pc.ascii_lower(pa.array(cells.array, pa.large_string()))
    return pc.is_in(text, pa.array(list(words), text.type)).to_numpy(zero_copy_only=False)


def known(cells: pd.Series) -> pd.Series:
    """The text, with NaN for each way of writing a missing value."""
    missing = is_one_of(cells, MISSING)
    return cells.mask(missing) if missing.any() else cells


def no_text(index: pd.Index) -> pd.Series:
    return pd.Series(pd.array(pa.nulls(len(index), pa.large_string()), dtype="str"), index)


def identifiers(table: Table, cells: pd.Series) -> pd.Series:
    refuse(table, cells, cells.str.strip(",; ") == "", "is no sample identifier, but the row has other values")
    refuse(table, cells, cells.str.contains(r"[\x00-\x1f]"), "holds a tab, a line break or a control character")
    totals = is_one_of(cells, ["total", "totals", "grand total", "sum"])
    refuse(table, cells, totals, "looks like a row of totals, not a sample; remove the row")
    return cells


def numbers(table: Table, cells: pd.Series) -> pd.Series:
    """Finite floats, NaN where missing or -1. A decimal comma is read as a point."""
    if pd.api.types.is_numeric_dtype(cells):
        values = cells.to_numpy(float)
    else:
        text = pc.if_else(is_one_of(cells, MISSING), None, pa.array(cells.array))
        try:
            parsed = pc.cast(text, pa.float64())
        except pa.ArrowInvalid:
            parsed = pc.cast(pa.array(_with_points(table, known(cells))), pa.float64())
        values = parsed.to_numpy(zero_copy_only=False)
    refuse(table, cells, np.isinf(values), "is not a finite number; leave the cell empty if it is unknown")
    return pd.Series(np.where(values == -1, np.nan, values), cells.index, name=cells.name, copy=False)


def _with_points(table: Table, text: pd.Series) -> pd.Series:
    text = text.str.replace("\u2212", "-")
    cause = f"is not a number; correct it, or leave the column out with {naming('ignore', str(text.name))}"
    refuse(table, text, text.notna() & ~text.str.fullmatch(NUMBER), cause)
    commas = text.str.contains(",", regex=False)
    grouped = text.str.fullmatch(GROUPED_THOUSANDS)
    if not (commas & ~grouped).any() or text.str.contains(".", regex=False).any():
        refuse(table, text, grouped, "could be a decimal or thousands; write it with a point, or without a comma")
    return text.str.replace(",", ".").str.removeprefix("+")


def not_copies(column: str) -> str:
    """What to do with a gene's column that holds something else."""
    return (
        f"If the column holds a caller's relative depths, call it pcn_{column} or crr_{column} and give the gene a "
        f"`call_threshold` in a panel. To leave it out, set {naming('ignore', column)}"
    )


def counts(table: Table, cells: pd.Series, *, presence: bool = False) -> pd.Series:
    """Whole numbers of copies, as floats with NaN where missing. For `presence`, a word such as TRUE will do."""
    # A column of counts has few distinct cells, so each is read once, at its first line.
    codes, written = pd.factorize(cells, use_na_sentinel=False)
    # Nearly always they are spelt plainly, and need none of the slower checks.
    if PLAIN_COUNTS.keys() >= set(written := written.tolist()):
        return pd.Series(np.array([PLAIN_COUNTS[text] for text in written])[codes], cells.index, name=cells.name)
    distinct = cells.iloc[first_appearances(codes)]
    if not pd.api.types.is_numeric_dtype(distinct):
        digits = distinct.str.lower().map(PRESENCE_WORDS).astype("str")
        if not presence:
            cause = "is not a number; write the copies, or name a panel that scores this gene with `mode: presence`"
            refuse(table, distinct, digits.notna(), cause)
        distinct = digits.fillna(distinct)
    values = numbers(table, distinct)
    cause = f"is not a whole number of copies (0 and up, or -1 for none made). {not_copies(str(cells.name))}"
    refuse(table, distinct, (values < 0) | (values % 1 > 0), cause)
    return pd.Series(values.to_numpy()[codes], index=cells.index, name=cells.name)


def first_appearances(codes: np.ndarray) -> np.ndarray:
    """Where each code first stands, given codes that were handed out in order of appearance."""
    return np.flatnonzero(np.diff(np.maximum.accumulate(codes), prepend=-1) > 0)


def plausible_copies(cells: pd.Series) -> pd.Series:
    """Each cell that could be copies of a gene as a number, and NaN for any other, such as a year or a country."""
    text = cells.str.lower().replace(PRESENCE_WORDS)
    return text.str.extract(r"^(-1|1?\d)(?:[.,]0+)?$", expand=False).astype(float)


def look_like_counts(cells: pd.Series) -> bool:
    """Whether most of the filled cells could be copies of a gene."""
    frequencies = known(cells).value_counts()
    return bool(frequencies[plausible_copies(frequencies.index.to_series()).notna()].sum() > frequencies.sum() / 2)


def positions(table: Table, cells: pd.Series) -> pd.Series:
    """Whole coordinates, as floats with NaN where missing."""
    values = numbers(table, cells)
    refuse(table, cells, (values < 0) | (values % 1 > 0) | (values > 2**53), "is not a position")
    return values


def collapse(rows: pd.DataFrame, path: Path, indexed_by: str = "lines") -> pd.DataFrame:
    """One row for each sample. Identical rows collapse, and rows that disagree are an error."""
    if len(rows["sample_id"].unique()) == len(rows):
        return rows
    repeated = rows["sample_id"].duplicated(keep=False)
    # How a run was listed, and which allele was named, are no disagreement.
    compared = rows.select_dtypes(exclude="category").columns.drop(["first_listed", ENTRY], errors="ignore")
    distinct = rows.loc[repeated, compared].drop_duplicates()
    clashing = distinct["sample_id"][distinct["sample_id"].duplicated()]
    if len(clashing):
        pair = distinct[distinct["sample_id"] == clashing.iloc[0]].iloc[:2]
        column = pair.columns[pair.nunique(dropna=False) > 1][0]
        a, b = map(_as_written, pair[column])
        cause = f"the rows for sample {quoted(clashing.iloc[0])} disagree: {column} is {a} and {b}"
        raise InputError(path, cause, f"{indexed_by} {pair.index[0]} and {pair.index[1]}")
    return rows[~rows["sample_id"].duplicated()]


def _as_written(value: Any) -> str:
    if pd.isna(value):
        return quoted("")
    return quoted(f"{value:.15g}" if isinstance(value, float) else value)


def without_placeholders(text: pd.Series) -> pd.Series:
    plain = text.str.lower().str.replace("_", " ")
    # An archive may add its reason, as in `missing: control sample`.
    return text.mask(is_one_of(plain, MISSING + PLACEHOLDERS) | plain.str.startswith("missing:"))


def sequence_type(text: str) -> str | None:
    """An ST in its standard spelling, or None where untyped. An inexact match is a group of its own.

    >>> [sequence_type(text) for text in ("258", "ST11 (klebsiella)", "st258-1lv", "258*", "Novel")]
    ['ST258', 'ST11', 'ST258-1LV', 'ST258*', None]
    """
    text = re.sub(r"\s*\(.*\)$", "", text)
    numbered = re.fullmatch(r"(?:ST[ _-]?)?0*(\d+)(?:[.,]0+)?(-\d+LV|[*?]+)?", text, re.IGNORECASE)
    if numbered:
        return None if numbered[1] == "0" else f"ST{numbered[1]}{(numbered[2] or '').upper()}"
    word = re.sub(r"^st[ _-]?|[ _-]st$", "", text.lower().rstrip("*?"))
    return None if re.fullmatch(UNTYPED, word) else text


def binomial(text: str) -> str:
    """A species without its subspecies or strain."""
    words = text.split()
    if len(words) == 1:
        words = re.sub(r"^([A-Za-z]\.)", r"\1 ", text).replace("_", " ").split()
    return " ".join(words[:2]).capitalize() if len(words) > 1 else text


def per_distinct(values: pd.Series, function: Callable[[str], str | None]) -> pd.Series:
    """A function of each text, worked out once for each distinct one."""
    codes, distinct = pd.factorize(values)
    return pd.Series(pd.array([*map(function, distinct.tolist()), None], dtype="str")[codes], index=values.index)


def typing(rows: pd.DataFrame) -> dict[str, pd.Series]:
    """`species` and `st` in their standard spelling, NaN where a row or the table has none."""
    cleaners = {"species": binomial, "st": sequence_type}
    typed = {name: per_distinct(rows[name], f) if name in rows else no_text(rows.index) for name, f in cleaners.items()}
    if "st" in rows:
        # One number means another clone in each MLST scheme, so STs outside the commonest scheme bear theirs.
        schemes = per_distinct(rows["st"] + " (" + rows["scheme"] + ")" if "scheme" in rows else rows["st"], _scheme)
        if schemes.nunique() > 1:
            is_other = schemes.notna() & (schemes != schemes.mode()[0])
            typed["st"] = typed["st"].mask(is_other, typed["st"] + " (" + schemes + ")")
    return typed


def _scheme(st: str) -> str | None:
    """The MLST scheme in `ST15 (ecoli)` or `131 (ecoli_achtman_4)`. A clonal group such as `(CG258)` is none."""
    bracketed = re.search(r"\(([a-z]{4,})([_ ].*)?\)$", st.lower())
    return bracketed[1] if bracketed else None


def as_numbers_if_numeric(text: pd.Series) -> pd.Series:
    """A column of metadata as numbers, if every value is one. `007` stays a code."""
    distinct = pd.Series(text.dropna().unique())
    if distinct.empty or not re.fullmatch(NUMBER, distinct[0]):
        return text
    numeric = distinct.str.fullmatch(r"[+-]?(0|[1-9]\d*)([.,]\d+)?([eE][+-]?\d+)?")
    # A comma may mark thousands if three digits always follow it, and one of the two does where there are points too.
    commas = distinct[distinct.str.contains(",")]
    is_ambiguous = len(commas) and (commas.str.fullmatch(r".*,\d{3}").all() or distinct.str.contains(r"\.").any())
    return pd.to_numeric(text.str.replace(",", ".")) if numeric.all() and not is_ambiguous else text


def find_column(name: object, columns: Iterable[object]) -> Any:
    """The column of that name, whatever its case, or None."""
    alike = [column for column in columns if str(column).casefold() == str(name).casefold()]
    return name if name in alike else next(iter(alike), None)


def has_value(column: pd.Series, value: object) -> np.ndarray:
    """Which samples have a value, however it is spelt: 258 is ST258, 2013 is "2013", and case is ignored."""
    if value is None:
        return column.isna().to_numpy()
    if pd.api.types.is_numeric_dtype(column):
        return (column.astype(float) == pd.to_numeric(str(value), errors="coerce")).to_numpy()
    text = str(value).strip()
    wanted = [text]
    if column.name == "species":
        wanted = [binomial(text)]
    elif column.name in TYPING:
        # `ST15 (Escherichia)` is a group of its own, where there is one, and must not select the other ST15.
        st = sequence_type(text) or ""
        wanted = [f"{st} ({text.partition('(')[2]}", st]
    names = column.dropna().unique()
    spellings = ([name for name in names if str(name).casefold() == each.casefold()] for each in wanted if each)
    return column.isin(next(filter(None, spellings), [])).to_numpy()
