"""Tables about samples: metadata, holdout and training lists, and the list of those that were genotyped."""

import re
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd

from evalkit.errors import InputError, examples
from evalkit.inputs.cells import collapse, identifiers, known, refuse
from evalkit.inputs.files import cached_by_content
from evalkit.inputs.identifiers import PHRASE, shapes
from evalkit.inputs.table import Table

RUN_COLUMNS = ("sample_id", "accession", "run_accession")
BIOSAMPLE_COLUMNS = ("biosample", "sample_accession")
LIST_COLUMNS = (*RUN_COLUMNS, "run", "sample", "strain", *BIOSAMPLE_COLUMNS)
TYPING_COLUMNS = {"species": ["species"], "st": ["ST"]}


def key_columns(table: Table, candidates: tuple[str, ...]) -> dict[str, tuple[str, ...]]:
    """What to ask a table for, so that `keyed_rows` can identify its samples."""
    return {"sample_id": candidates} | ({"biosample": BIOSAMPLE_COLUMNS} if table.header else {})


def keyed_rows(table: Table, rows: pd.DataFrame) -> pd.DataFrame:
    """Check `sample_id` and `biosample`, and give `one_run_a_row`."""
    biosample = known(rows["biosample"]) if "biosample" in rows else pd.Series(index=rows.index, dtype="str")
    # A placeholder would otherwise make one isolate of all the runs that have it.
    biosample = biosample.mask(biosample.str.fullmatch(r"[-.?0]|unknown|missing.*|not[ _].*", case=False))
    keys = identifiers(table, known(rows["sample_id"]).fillna(biosample).fillna(rows["sample_id"]))
    return one_run_a_row(rows.assign(sample_id=keys, biosample=biosample))


def one_run_a_row(rows: pd.DataFrame) -> pd.DataFrame:
    """Split comma-separated cells of `sample_id`. `first_listed` is the first run of such a cell, or NaN."""
    keys, rows = rows["sample_id"], rows.assign(first_listed=pd.Series(dtype="str"))
    several = keys.str.contains(",", regex=False)
    if several.any():
        runs = keys[several].str.strip(", ").str.split(r"\s*,[\s,]*", regex=True)
        split = rows[several].assign(sample_id=runs, first_listed=runs.str[0]).explode("sample_id")
        split = split.astype({"sample_id": "str", "first_listed": "str"})
        rows = pd.concat([rows[~several], split]).sort_index(kind="stable")
    return rows


def one_row_each(rows: pd.DataFrame, path: Path) -> pd.DataFrame:
    """`collapse` for `keyed_rows`: how a run was listed is no disagreement."""
    collapse(rows.drop(columns="first_listed"), "sample_id", path)
    return rows[~rows["sample_id"].duplicated()]


def sequence_type(text: str) -> str | None:
    """`258` is `ST258`, and `ST258-1LV` a group of its own. None where untyped."""
    text = re.sub(r"\s*\(subsp\..*\)$", "", text)
    numbered = re.fullmatch(r"(?:ST[ _-]?)?0*(\d+)(?:[.,]0+)?(-\d+LV)?", text, re.IGNORECASE)
    if numbered:
        return None if numbered[1] == "0" else f"ST{numbered[1]}{(numbered[2] or '').upper()}"
    return None if text.lower() in ("", "-", "-1", "na", "unknown", "untyped") else text


def binomial(text: str) -> str | None:
    if text.lower() in ("-", "unknown"):
        return None
    words = text.replace("_", " ").split() if len(text.split()) == 1 else text.split()
    return " ".join(words[:2]).capitalize() if len(words) > 1 else text


def typing(rows: pd.DataFrame) -> dict[str, pd.Series]:
    """`species` and `st` in their standard spelling, NaN where a row or the table has none."""
    cleaners: dict[str, Callable[[str], str | None]] = {"species": binomial, "st": sequence_type}
    typed = {}
    for column, clean in cleaners.items():
        codes, distinct = pd.factorize(known(rows[column]) if column in rows else pd.Series(None, rows.index))
        cleaned = pd.array([*map(clean, distinct), None], dtype="str")
        typed[column] = pd.Series(cleaned[codes], index=rows.index)
    return typed


@cached_by_content
def read_metadata(path: Path) -> pd.DataFrame:
    """`keyed_rows` with `species` and `st`."""
    table = Table(path, (*RUN_COLUMNS, "strain", "run", *BIOSAMPLE_COLUMNS))
    # In an SRA run table, `Run` is the accession and `strain` a label. In a laboratory's, `run` may be a batch.
    others = ("run", "strain") if table.has(*BIOSAMPLE_COLUMNS) else ("strain", "run")
    keys = (*RUN_COLUMNS, *others, *BIOSAMPLE_COLUMNS)
    rows = table.read(key_columns(table, keys) | TYPING_COLUMNS)
    return one_row_each(keyed_rows(table, rows.assign(**typing(rows))), path)


def _first_stands_out(names: pd.Series) -> bool:
    """Whether the first name alone looks like no other, as the `V1` or `0` that R and pandas write."""
    looks = shapes(names.str.replace(r",.*", "", regex=True))
    return len(looks) > 3 and np.flatnonzero(~looks.duplicated(keep=False)).tolist() == [0]


def _read_list(path: Path, extra: dict[str, list[str]]) -> pd.DataFrame:
    table = Table(path, LIST_COLUMNS, header_optional=True)
    rows = table.read({**key_columns(table, LIST_COLUMNS), **(extra if table.header else {})})
    rows = rows[~rows["sample_id"].str.startswith("#")]
    if not table.header:
        # Nothing but their look tells a title or a second column from the samples.
        rows = rows[rows["sample_id"].str.strip(",; ") != ""]
        names = rows["sample_id"].str.strip(",; ")
        advice = "add a header line `sample_id` above the samples"
        has_digit = names.str.contains(r"\d")
        title = names.str.contains(f"{PHRASE}|;") | (~has_digit & (has_digit.mean() >= 0.5))
        title.iloc[:1] |= _first_stands_out(names)
        refuse(table, names, title, f"looks like a title or a heading, not an accession; {advice}")
        several = names.str.contains(",", regex=False)
        refuse(table, names, several & several.all(), f"looks like several columns; {advice}")
        rows = rows.assign(sample_id=names)
    return keyed_rows(table, rows)


@cached_by_content
def read_list(path: Path) -> pd.DataFrame:
    """`keyed_rows` of a holdout or training list: one accession a line, or a table."""
    return _read_list(path, {})


def read_genotyped(path: Path) -> pd.Series:
    """Whether each sample's genotyping passed. Where there is a `status`, only `PASS` counts."""
    rows = _read_list(path, {"status": ["status"]})
    rows = rows.assign(status=rows["status"].str.upper() if "status" in rows else "PASS")
    if not (rows["status"] == "PASS").any():
        raise InputError(path, f"no sample has the status PASS; found {examples(rows['status'].unique())}")
    return collapse(rows[["sample_id", "status"]], "sample_id", path).set_index("sample_id")["status"] == "PASS"
