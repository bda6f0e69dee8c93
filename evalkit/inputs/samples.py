"""Tables about samples: which column names them, their metadata, and lists of them."""

import re
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from evalkit.errors import InputError, examples
from evalkit.inputs.cells import PLACEHOLDER, collapse, identifiers, known, refuse
from evalkit.inputs.files import cached_by_content
from evalkit.inputs.names import RUN_ACCESSION, looks_like_any, shapes
from evalkit.inputs.table import PHRASE, Table, plain_name

RUN_COLUMNS = ("sample_id", "accession", "run_accession")
BIOSAMPLE_COLUMNS = ("biosample", "sample_accession", "biosample_id", "biosample_accession", "bio_sample")
LABEL_COLUMNS = ("name", "isolate", "genome_name", "sample_name", "isolate_id", "input_file_name", "sra_accession")
KEYS = (*RUN_COLUMNS, "run", "strain", "sample", *BIOSAMPLE_COLUMNS, *LABEL_COLUMNS)
TYPING_COLUMNS = {"species": ["species", "scientific_name", "organism"], "st": ["ST"]}
TYPING = ("species", "st", "lineage")
SEVERAL_RUNS = "[,;]"
UNTYPED = ("", "-", "-1", "na", "unknown", "untyped", "novel", "new", "nf", "nd", "failed", "not found")


def key_of(table: Table, chosen: str | None = None, first: Sequence[str] = ()) -> str | None:
    """The column that names the samples: the chosen one, or else the first of the keys that the table has."""
    # In an SRA run table, `Run` is the accession and `strain` a label. In a laboratory's, `run` may be a batch.
    usual = KEYS if table.has(*BIOSAMPLE_COLUMNS) else (*RUN_COLUMNS, "strain", *KEYS)
    return next((key for key in (chosen, *first, *usual) if key and table.has(key)), None)


def key_columns(table: Table, chosen: str | None = None, first: Sequence[str] = ()) -> dict[str, tuple[str, ...]]:
    """What to ask a table for, so that `keyed_rows` can identify its samples."""
    key = key_of(table, chosen, first) or KEYS[0]
    return {"sample_id": (key,)} | ({"biosample": BIOSAMPLE_COLUMNS} if table.header else {})


@cached_by_content
def header_of(path: Path) -> tuple[str, ...]:
    """The header of a file that has a column of samples, and otherwise nothing."""
    try:
        return tuple(Table(path, KEYS, header_optional=True).header)
    except InputError:
        # The file's own reader says what is wrong with it.
        return ()


def _keys_in(path: Path) -> list[str]:
    names = set(map(plain_name, header_of(path)))
    return [key for key in KEYS if key in names]


@cached_by_content
def _key_values(path: Path) -> dict[str, pd.Series]:
    """The distinct names in each key column of a file."""
    table, keys = Table(path, KEYS, max_rows=2**62), _keys_in(path)
    parts = [{key: batch[key].unique().to_pandas() for key in keys} for batch in table.batches({k: [k] for k in keys})]
    return {key: known(pd.concat(part[key] for part in parts)).dropna().drop_duplicates() for key in keys if parts}


def choose_key(path: Path, *others: Sequence[Path]) -> str | None:
    """Of a file's several key columns, the one whose values match: those of the first group of files, if any do.

    None where there is no choice to make, or no evidence.
    """
    keys = _keys_in(path) if path.is_file() else []
    is_hits = any(name.endswith("_symbol") for name in map(plain_name, header_of(path) if keys else ()))
    # Beside a run, a BioSample column is not a rival key but the bridge to it. Hits have no use for a bridge.
    if not is_hits and set(keys) & set(RUN_COLUMNS):
        keys = [key for key in keys if key not in BIOSAMPLE_COLUMNS]
    if len(keys) < 2:
        return None
    values = _key_values(path)
    matches = pd.DataFrame(index=list(values)).reindex(keys)
    for number, group in enumerate(others):
        files = (file for file in group if file != path and file.is_file() and header_of(file))
        names = [column for file in files for column in _key_values(file).values()]
        if names and values:
            matches[number] = [looks_like_any(values[key], pd.concat(names)).sum() for key in keys]
            if matches[number].drop(list(BIOSAMPLE_COLUMNS), errors="ignore").any():
                break
    matches = matches[matches.sum(axis=1) > 0]
    # A label that matches keeps the bridge to its BioSample, which the BioSample as the key would lose.
    labels = matches.drop(index=list(BIOSAMPLE_COLUMNS), errors="ignore")
    if not is_hits and labels.sum(axis=1).max() >= matches.sum(axis=1).max() / 2:
        matches = labels
    return matches.sort_values(list(matches), ascending=False, kind="stable").index[0] if len(matches) else None


def _without_placeholders(text: pd.Series) -> pd.Series:
    return known(text).mask(text.str.fullmatch(PLACEHOLDER, case=False))


def keyed_rows(table: Table, rows: pd.DataFrame) -> pd.DataFrame:
    """Check `sample_id` and `biosample`, and give `one_run_a_row`."""
    keys, biosample = rows["sample_id"], pd.Series(index=rows.index, dtype="str")
    if "biosample" in rows:
        # A placeholder would otherwise make one isolate of all the runs that have it.
        biosample = _without_placeholders(rows["biosample"]).mask(rows["biosample"] == "0")
        keys = keys.mask(known(keys).isna() & biosample.notna(), biosample)
    return one_run_a_row(rows.assign(sample_id=identifiers(table, keys), biosample=biosample))


def first_runs(names: pd.Series) -> pd.Series:
    """The first run of each cell, where cells may list several."""
    several = names.str.contains(SEVERAL_RUNS)
    return names.str.replace(rf"\s*{SEVERAL_RUNS}.*", "", regex=True) if several.any() else names


def one_run_a_row(rows: pd.DataFrame) -> pd.DataFrame:
    """Split the cells of `sample_id` that list several runs. `first_listed` is the first of such a cell, or NaN."""
    keys, rows = rows["sample_id"], rows.assign(first_listed=pd.Series(index=rows.index, dtype="str"))
    several = keys.str.contains(SEVERAL_RUNS)
    if several.any():
        runs = keys[several].str.strip(",; ").str.split(r"\s*[,;][\s,;]*", regex=True)
        rows["position"] = np.arange(len(rows))
        split = rows[several].assign(sample_id=runs, first_listed=runs.str[0]).explode("sample_id")
        split = split.astype({"sample_id": "str", "first_listed": "str"})
        rows = pd.concat([rows[~several], split]).sort_values("position", kind="stable").drop(columns="position")
    return rows


def sequence_type(text: str) -> str | None:
    """An ST in its standard spelling, or None where untyped. An inexact match is a group of its own.

    >>> [sequence_type(text) for text in ("258", "ST11 (klebsiella)", "st258-1lv", "258*", "Novel")]
    ['ST258', 'ST11', 'ST258-1LV', 'ST258*', None]
    """
    text = re.sub(r"\s*\(.*\)$", "", text)
    numbered = re.fullmatch(r"(?:ST[ _-]?)?0*(\d+)(?:[.,]0+)?(-\d+LV|[*?]+)?", text, re.IGNORECASE)
    if numbered:
        return None if numbered[1] == "0" else f"ST{numbered[1]}{(numbered[2] or '').upper()}"
    word = re.sub(r"^st[ _-]?", "", text.lower().rstrip("*?"))
    return None if word in UNTYPED or re.fullmatch(PLACEHOLDER, word) else text


def binomial(text: str) -> str | None:
    """A species without its subspecies or strain, or None where unknown."""
    if re.fullmatch(PLACEHOLDER, text.lower()):
        return None
    words = text.replace("_", " ").split() if len(text.split()) == 1 else text.split()
    return " ".join(words[:2]).capitalize() if len(words) > 1 else text


def per_distinct(values: pd.Series, function: Callable[[str], str | None]) -> pd.Series:
    """A function of each text, worked out once for each distinct one."""
    codes, distinct = pd.factorize(values)
    return pd.Series(pd.array([*map(function, distinct), None], dtype="str")[codes], index=values.index)


def typing(rows: pd.DataFrame) -> dict[str, pd.Series]:
    """`species` and `st` in their standard spelling, NaN where a row or the table has none."""
    nothing = pd.Series(index=rows.index, dtype="str")
    cleaners = {"species": binomial, "st": sequence_type}
    return {name: per_distinct(known(rows[name]), f) if name in rows else nothing for name, f in cleaners.items()}


@cached_by_content
def read_metadata(path: Path, key: str | None = None) -> pd.DataFrame:
    """`keyed_rows` with `species` and `st`, indexed by line."""
    table = Table(path, KEYS)
    rows = table.read(key_columns(table, key) | TYPING_COLUMNS)
    return collapse(keyed_rows(table, rows.assign(**typing(rows))), "sample_id", path)


@cached_by_content
def read_other_columns(path: Path, key: str | None = None) -> pd.DataFrame:
    """The rest of a metadata file as text, indexed by line. Where a sample's rows disagree, the value is unknown."""
    table = Table(path, KEYS)
    keys = key_columns(table, key)
    taken = {table.find(names) for names in (keys["sample_id"], ["species"], ["st"])}
    others = [
        column
        for position, (column, name) in enumerate(zip(table.header, table.names, strict=True))
        if position not in taken and name and table.names.count(name) == 1
    ]
    labels = {f"column {number}": column for number, column in enumerate(others)}
    rows = table.read(keys | {label: (column,) for label, column in labels.items()})
    values = pd.DataFrame({column: _without_placeholders(rows[label]) for label, column in labels.items()}, rows.index)
    repeated = rows["sample_id"].duplicated(keep=False) & known(rows["sample_id"]).notna()
    if repeated.any() and others:
        by_sample = values[repeated].groupby(rows.loc[repeated, "sample_id"])
        values.loc[repeated] = by_sample.transform("first").mask(by_sample.transform("nunique") > 1)
    return values


def as_numbers_if_numeric(text: pd.Series) -> pd.Series:
    """A column of metadata as numbers, if every value is one. `007` stays a code."""
    distinct = pd.Series(text.dropna().unique())
    numeric = distinct.str.fullmatch(r"[+-]?(0|[1-9]\d*)([.,]\d+)?([eE][+-]?\d+)?")
    # A comma may mark thousands if three digits always follow it, and one of the two does where there are points too.
    commas = distinct[distinct.str.contains(",")]
    is_ambiguous = len(commas) and (commas.str.fullmatch(r".*,\d{3}").all() or distinct.str.contains(r"\.").any())
    if not len(distinct) or not numeric.all() or is_ambiguous:
        return text
    return pd.to_numeric(text.str.replace(",", "."))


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
    text: str | None = str(value).strip()
    if column.name in TYPING:
        text = binomial(str(text)) if column.name == "species" else sequence_type(str(text))
    spellings = [name for name in column.dropna().unique() if text and str(name).casefold() == text.casefold()]
    return column.isin(spellings).to_numpy()


def _refuse_what_is_no_sample(table: Table, names: pd.Series) -> None:
    """In a list without a header, nothing but their look tells a title or a second column from the samples."""
    advice = "add a header line `sample_id` above the samples"
    has_digit = names.str.contains(r"\d")
    title = names.str.contains(PHRASE) | (~has_digit & (has_digit.mean() >= 0.5))
    # R and pandas write a heading such as `V1` or `0`, which looks like no other line.
    looks = shapes(first_runs(names))
    title.iloc[:1] |= len(looks) > 3 and np.flatnonzero(~looks.duplicated(keep=False)).tolist() == [0]
    refuse(table, names, title, f"looks like a title or a heading, not an accession; {advice}")
    several = names.str.contains(SEVERAL_RUNS) & ~names.str.fullmatch(rf"({RUN_ACCESSION}[,;\s]*)+")
    refuse(table, names, several & several.all(), f"looks like several columns; {advice}")


@cached_by_content
def read_list(path: Path, key: str | None = None) -> pd.DataFrame:
    """`keyed_rows` of a list, which has one accession a line or is a table; with its `status`, if it has one."""
    table = Table(path, KEYS, header_optional=True)
    columns = key_columns(table, key, first=(*RUN_COLUMNS, "run", "sample"))
    rows = table.read(columns | ({"status": ("status",)} if table.header else {}))
    rows = rows[~rows["sample_id"].str.startswith("#")]
    if not table.header:
        rows = rows.assign(sample_id=rows["sample_id"].str.strip(",; "))
        rows = rows[rows["sample_id"] != ""]
        _refuse_what_is_no_sample(table, rows["sample_id"])
    return keyed_rows(table, rows)


def read_genotyped(path: Path, key: str | None = None) -> pd.DataFrame:
    """`sample_id`, and whether its genotyping `passed`. Where there is a `status`, only `PASS` counts."""
    rows = read_list(path, key)
    rows = rows.assign(status=rows["status"].str.upper() if "status" in rows else "PASS")
    if not (rows["status"] == "PASS").any():
        raise InputError(path, f"no sample has the status PASS; found {examples(rows['status'].unique())}")
    rows = collapse(rows[["sample_id", "status"]], "sample_id", path)
    return rows[["sample_id"]].assign(passed=rows["status"] == "PASS")
