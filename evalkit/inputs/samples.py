"""Samples by name: look-ups, the rule for names that look alike, the column that names them, metadata and lists.

Arrow looks names up several times faster than a pandas index of text does.
"""

import re
import string
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from itertools import chain
from pathlib import Path
from typing import Literal, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from evalkit.errors import InputError, examples, quoted, suggestion
from evalkit.inputs.cells import collapse, identifiers, known, no_text, refuse, typing, without_placeholders
from evalkit.inputs.files import SUFFIXES
from evalkit.inputs.freshness import Identified, cached_by_content, shared_by_runs
from evalkit.inputs.study_file import USUAL, Headings
from evalkit.inputs.table import PASSED_OVER, PHRASE, Table, naming, plain_name

Keys: TypeAlias = pd.Series | pd.Index
Matching: TypeAlias = Literal["loose", "exact"] | None
NAME_COLUMNS = ("sample_id", "biosample", "first_listed")
RUN_ACCESSION = "[SED]RR[0-9]+"
BIOSAMPLE_ACCESSION = "SAM[NED][A-Z]?[0-9]+"
RUN_COLUMNS = ("sample_id", "accession", "run_accession")
BIOSAMPLE_COLUMNS = ("biosample", "sample_accession", "biosample_id", "biosample_accession", "bio_sample")
LABEL_COLUMNS = (
    *("name", "isolate", "genome_name", "sample_name", "isolate_id", "input_file_name", "sra_accession"),
    *("sampleid", "samplename", "acc", "isolate_name"),
    *("secondary_sample_accession", "experiment_accession", "sample_alias", "library_name"),
)
KEYS = (*RUN_COLUMNS, "run", "strain", "sample", *BIOSAMPLE_COLUMNS, *LABEL_COLUMNS)
SPECIES_COLUMNS = ("species", "scientific_name", "scientificname", "organism", "organism_name")
ST_COLUMNS = ("st", "mlst", "sequence_type", "mlst_st")
TYPING_COLUMNS = {"species": SPECIES_COLUMNS, "st": ST_COLUMNS, "scheme": ("scheme", "schema")}
# The fate of a column in each role.
ROLES = {
    "sample": "names the samples",
    "biosample": "gives the BioSample",
    "species": "gives the species",
    "st": "gives the ST",
    "scheme": "gives the MLST scheme",
    "status": "gives the status",
}
KEPT = "kept as metadata"
KLEBORATE_HEADING = r".*_(acquired|mutations)|bla_chr|yersiniabactin|aerobactin|virulence_score"
SEVERAL_RUNS = "[,;]"


@dataclass(frozen=True, eq=False)
class Input(Identified):
    """A file as it was read: its format, its `keyed_rows`, and what became of each of its columns."""

    path: Path
    kind: str
    rows: pd.DataFrame
    fates: dict[str, str]


@dataclass(frozen=True, eq=False)
class Metadata(Input):
    """`rows` have `species` and `st`, and `others` has the remaining columns as text, in the same order."""

    others: pd.DataFrame


def _arrow(names: Keys) -> pa.Array:
    array = pa.array((names if names.dtype == "str" else names.astype("str")).array, pa.large_string())
    return array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array


def _index_in(wanted: pa.Array, held: pa.Array) -> np.ndarray:
    return pc.index_in(wanted, held, skip_nulls=True).fill_null(-1).to_numpy().astype(np.intp)


def positions(keys: Keys, among: Keys) -> np.ndarray:
    """Where each key first stands in `among`, or -1."""
    if not len(keys) or not len(among):
        return np.full(len(keys), -1)
    wanted, held = _arrow(keys), _arrow(among)
    # Hashing the larger side is the slow part, so it is first cut down to what is wanted.
    if 2 * (len(wanted) - wanted.null_count) < len(held):
        hits = np.flatnonzero(pc.is_in(held, wanted, skip_nulls=True))
        return np.r_[hits, -1][_index_in(wanted, held.take(hits))]
    return _index_in(wanted, held)


def is_among(keys: Keys, among: Keys) -> np.ndarray:
    return positions(keys, among) >= 0


def lookup(keys: pd.Series, among: Keys, values: Keys) -> pd.Series:
    """The value that stands beside each key, or NaN."""
    return pd.Series(values.array.take(positions(keys, among), allow_fill=True), index=keys.index)


# The tables of a run, and those of the next run, mostly list the same samples in the same order.
_shared_positions = shared_by_runs(positions)


def rows_for(keys: Keys, rows: pd.DataFrame) -> pd.DataFrame:
    """The row whose `sample_id` is each key, or a row of NaN."""
    return rows.reset_index(drop=True).reindex(_shared_positions(keys, rows["sample_id"])).reset_index(drop=True)


def shapes(names: pd.Series) -> pd.Series:
    """`ERR123` and `SRR45` have one shape. A BioSample, `ERR123.bam` and `V1` each have another."""
    codes, looks = pd.factorize(names.str.replace("[0-9]+", "9", regex=True))
    for pattern, mark in (("^SAM[NED][A-Z]?9", "@"), ("[A-Z]{2,}", "AA"), ("[A-Z]", "A"), ("[a-z]+", "a")):
        looks = looks.str.replace(pattern, mark, regex=True)
    return pd.Series(looks.array.take(codes, allow_fill=True), index=names.index)


def _accession_in(names: pa.Array, pattern: str) -> pa.Array:
    return pc.struct_field(pc.extract_regex(names, f"(?:^|[^A-Z])(?P<accession>{pattern})"), "accession")


def looks(names: Keys) -> list[pd.Series]:
    """What is left of each name without its case, leading zeros and file suffixes; or the accession in it.

    Names look alike if this is the same. Where a name holds both a run and a BioSample, there are two answers:
    the first goes by the run, and the second by the BioSample.

    >>> looks(pd.Series(["ERR039_contigs", "kp007.fasta", "KP7"]))[0].tolist()
    ['ERR39', 'KP7', 'KP7']
    """
    text = pc.utf8_upper(_arrow(names))
    # Most names are letters and then a number, which need no regular expression.
    digits = pc.ascii_ltrim(text, string.ascii_uppercase)
    number = pc.ascii_ltrim(digits, "0")
    plain = pc.binary_join_element_wise(pc.ascii_rtrim(text, string.digits), number, pa.scalar("", text.type))
    odd = pc.invert(pc.ascii_is_decimal(number)).fill_null(False)
    others = text.filter(odd)
    run, biosample = _accession_in(others, RUN_ACCESSION), _accession_in(others, BIOSAMPLE_ACCESSION)
    bare = pc.replace_substring_regex(others, rf"^(?:.*/)?(.+?)(?:[._-](?:{SUFFIXES})|\.[01])+$", r"\1")
    bare = pc.replace_substring_regex(bare, r"^(GC[AF]_[0-9]+).*", r"\1")
    answers = [pc.coalesce(run, biosample, bare)]
    if pc.any(pc.and_(run.is_valid(), biosample.is_valid())).as_py():
        answers.append(pc.coalesce(biosample, run, bare))
    unpadded = (pc.replace_substring_regex(answer, r"(^|[^0-9])0+([0-9]+)", r"\1\2") for answer in answers)
    return [pd.Series(pd.array(pc.replace_with_mask(plain, odd, answer), dtype="str")) for answer in unpadded]


def looks_like_any(names: Keys, among: Keys) -> np.ndarray:
    """Which names are among the others, or look like one of them."""
    others = pd.concat(looks(among))
    return np.any([is_among(look, others) for look in looks(names)], axis=0)


def _names_in(rows: pd.DataFrame) -> pd.Series:
    return pd.concat([rows[column].dropna() for column in NAME_COLUMNS[:2] if column in rows], ignore_index=True)


@shared_by_runs
def _suspects(names: list[pd.Series]) -> list[pd.DataFrame]:
    """For each of `looks`, the names that share theirs with another. Nearly always there are none."""
    distinct = pd.Series(pd.concat(names).unique())
    alike = (look for look in looks(distinct) if look.nunique() < len(look))
    return [pd.DataFrame({"name": distinct, "look": look})[look.duplicated(keep=False)] for look in alike]


def reconcile(files: Sequence[tuple[Path, pd.DataFrame]], how: Matching) -> list[pd.DataFrame]:
    """The rows of each file, once no name is unmatched in one file while its look-alike is unmatched in another.

    `loose` spells such a name as the earliest file does, `exact` leaves it alone, and otherwise it is an error.
    """
    tables = [rows for _, rows in files]
    if how == "exact":
        return tables
    for suspects in _suspects(list(map(_names_in, tables))):
        held = [is_among(suspects["name"], _names_in(rows)) for rows in tables]
        for later, (path, _) in enumerate(files):
            for earlier, (earlier_path, _) in enumerate(files[:later]):
                ours, theirs = suspects[held[later] & ~held[earlier]], suspects[held[earlier] & ~held[later]]
                ours = ours[is_among(ours["look"], theirs["look"])]
                if len(ours):
                    theirs = theirs[is_among(theirs["look"], ours["look"])]
                    spelling = _spelling(path, ours, earlier_path, theirs, how)
                    tables[later] = _respelt(tables[later], ours["name"], spelling)
                    held[later] = is_among(suspects["name"], _names_in(tables[later]))
    return tables


def _spelling(path: Path, ours: pd.DataFrame, other_path: Path, theirs: pd.DataFrame, how: Matching) -> pd.Series:
    """The other file's spelling of each of our names, where the user has asked for it and it is beyond doubt."""
    spelling = lookup(ours["look"], theirs["look"], theirs["name"])
    if how is None:
        pairs = ", ".join(f"{quoted(a)} and {quoted(b)}" for a, b in zip(ours["name"][:3], spelling, strict=False))
        raise InputError(
            path,
            f"{len(ours):,} of its names are not in {other_path}, but look like names there: {pairs}. Spell each "
            "sample alike in both files; or set `names: loose` (option --names) to join them, or `names: exact` "
            "to keep them apart",
        )
    for file, own, other in ((path, ours, other_path), (other_path, theirs, path)):
        repeated = own.loc[own["look"].duplicated(), "look"]
        if len(repeated):
            alike = examples(own.loc[own["look"] == repeated.iloc[0], "name"])
            cause = f"{alike} all look like one name in {other}, and cannot be one sample; spell them alike in both"
            raise InputError(file, cause)
    return spelling


def _respelt(rows: pd.DataFrame, old: pd.Series, new: pd.Series) -> pd.DataFrame:
    columns = [column for column in NAME_COLUMNS if column in rows]
    return rows.assign(**{column: lookup(rows[column], old, new).fillna(rows[column]).array for column in columns})


def _stated(table: Table, role: str) -> list[str]:
    return list(filter(table.has, getattr(table.headings, role, ())))


def require_headings(stated: Iterable[str], found: Iterable[str]) -> None:
    """A heading under `columns` that no file has is a slip of the pen. No more of `found` is read than is needed."""
    lacking, seen = {plain_name(heading): heading for heading in stated}, []
    for heading in found if lacking else ():
        seen.append(heading)
        lacking.pop(plain_name(heading), None)
        if not lacking:
            return
    for heading in lacking.values():
        cause = f"no column {quoted(heading)}, which `columns` names; {suggestion(heading, dict.fromkeys(seen))}"
        raise InputError("the input files", cause)


def _keys_in(table: Table, first: Sequence[str] = ()) -> list[str]:
    """The columns that may name the samples: the stated one, or else the usual ones that have no other role."""
    # In an SRA run table, `Run` is the accession and `strain` a label. In a laboratory's, `run` may be a batch.
    usual = KEYS if table.has(*BIOSAMPLE_COLUMNS) else (*RUN_COLUMNS, "strain", *KEYS)
    taken = set(map(plain_name, table.headings.biosample + table.headings.species + table.headings.st))
    keys = [key for key in dict.fromkeys((*first, *usual)) if table.has(key) and key not in taken]
    return _stated(table, "sample")[:1] or keys or _stated(table, "biosample")


def key_of(table: Table, first: Sequence[str] = ()) -> str | None:
    """The column that names the samples, which is noted as doing so."""
    keys = _keys_in(table, first)
    table.use(keys, ROLES["sample"])
    return next(iter(keys), None)


def data_columns(table: Table) -> list[str]:
    """The columns that say something of the samples, and do not name or type them."""
    roles = {*KEYS, *chain(*TYPING_COLUMNS.values()), *map(plain_name, table.headings.stated), ""}
    return [column for column in table.header if plain_name(column) not in roles]


def read_samples(
    table: Table, columns: Sequence[str] = (), *, first: Sequence[str] = (), typed: bool = False, numeric: bool = False
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """`sample_id` and `biosample`, with `species` and `st` if `typed`; and the other `columns`. Both are by line."""
    key = key_of(table, first) or KEYS[0]
    roles = {"biosample": _biosample_columns(table, key)} | (TYPING_COLUMNS if typed else {})
    found = {role: _stated(table, role) or list(filter(table.has, usual)) for role, usual in roles.items()}
    # A label with a space in front is no heading's.
    wanted = {"sample_id": (key,)} | {f" {name}": (name,) for name in chain(*found.values())}
    text = table.read(wanted | {name: (name,) for name in columns}, numeric=columns if numeric else ())
    rows = text[["sample_id"]]
    for role, names in ((role, names) for role, names in found.items() if names):
        # An empty cell gives way to that of the next column with the same role.
        rows[role] = reduce(pd.Series.fillna, (without_placeholders(text[f" {name}"]) for name in names))
        for name in (name for name in names if name != key):
            table.use([name], ROLES[role])
    if typed:
        rows = rows.assign(**typing(rows)).drop(columns="scheme", errors="ignore")
    return rows, text[list(columns)]


def _biosample_columns(table: Table, key: str) -> tuple[str, ...]:
    """The usual names of the BioSample column; or another key, such as `sample`, that holds their accessions."""
    for column, name in zip(table.header, table.names, strict=True):
        if name in KEYS and name != key and table.has_once(name) and not table.has(*BIOSAMPLE_COLUMNS):
            names = without_placeholders(table.first_rows[column]).dropna()
            if len(names) and names.str.fullmatch(BIOSAMPLE_ACCESSION).all():
                return (name,)
    return BIOSAMPLE_COLUMNS


@cached_by_content
def _key_columns(path: Path, headings: Headings) -> tuple[list[str], bool]:
    """The columns that may name a file's samples, and whether it has a row for each hit."""
    try:
        table = Table(path, KEYS, headings, header_optional=True)
    except InputError:
        # The file's own reader says what is wrong with it.
        return [], False
    return _keys_in(table, KEYS), any(name.endswith("_symbol") for name in table.names)


@cached_by_content
def _key_values(path: Path, headings: Headings) -> dict[str, pd.Series]:
    """The distinct names in each column that may name a file's samples."""
    keys, _ = _key_columns(path, headings)
    parts: dict[str, list[pd.Series]] = {}
    for batch in Table(path, KEYS, headings, max_rows=2**62).batches({key: [key] for key in keys}) if keys else ():
        for key in keys:
            parts.setdefault(key, []).append(batch[key].unique().to_pandas())
    return {key: known(pd.concat(own)).dropna().drop_duplicates() for key, own in parts.items()}


def _names_in_files(paths: Sequence[Path], headings: Headings) -> pd.Series:
    names = (column for path in paths if path.is_file() for column in _key_values(path, headings).values())
    return pd.concat([pd.Series([], dtype="str"), *names])


def with_key(path: Path, headings: Headings, *others: Sequence[Path]) -> Headings:
    """The headings for one file. Of several columns that may name its samples, the one whose values match is stated.

    The `others` are groups of files, of which the first that gives any evidence decides.
    """
    keys, is_hits = _key_columns(path, headings) if path.is_file() else ([], False)
    # Beside a run, a BioSample column is not a rival key but the bridge to it. Hits have no use for a bridge.
    if not is_hits and set(keys) & set(RUN_COLUMNS):
        keys = [key for key in keys if key not in BIOSAMPLE_COLUMNS]
    if len(keys) < 2 or not (values := _key_values(path, headings)):
        return headings
    matches = pd.DataFrame(index=keys)
    for number, group in enumerate(others):
        names = _names_in_files([file for file in group if file != path], headings)
        matches[number] = [looks_like_any(values[key], names).sum() for key in keys]
        if matches[number].drop(list(BIOSAMPLE_COLUMNS), errors="ignore").any():
            break
    matches = matches[matches.sum(axis=1) > 0]
    # A label that matches keeps the bridge to its BioSample, which the BioSample as the key would lose.
    labels = matches.drop(index=list(BIOSAMPLE_COLUMNS), errors="ignore")
    if not is_hits and labels.sum(axis=1).max() >= matches.sum(axis=1).max() / 2:
        matches = labels
    if matches.empty:
        return headings
    return _keyed_by(headings, matches.sort_values(list(matches), ascending=False, kind="stable").index[0])


def _keyed_by(headings: Headings, key: str) -> Headings:
    return headings.model_copy(update={"sample": (key,)})


def with_unusual_key(path: Path, headings: Headings, others: Sequence[Path]) -> Headings:
    """For a table of species or STs without any of `KEYS`, state the column that holds most of the others' names."""
    if not path.is_file() or _key_columns(path, headings)[0]:
        return headings
    try:
        text = Table(path, (*SPECIES_COLUMNS, *ST_COLUMNS, *headings.species, *headings.st), headings).first_rows
    except InputError:
        return headings
    # A bare number could as well be an ST or a year.
    wanted = _names_in_files(others, headings).loc[lambda name: name.str.contains("[^0-9]")]
    matches = pd.Series({column: looks_like_any(text[column].drop_duplicates(), wanted).sum() for column in text})
    return _keyed_by(headings, matches.idxmax()) if matches.max() > min(len(text), wanted.nunique()) / 2 else headings


def keyed_rows(table: Table, rows: pd.DataFrame) -> pd.DataFrame:
    """Check `sample_id` and `biosample`, and give `one_run_a_row`."""
    keys, biosample = rows["sample_id"], no_text(rows.index)
    if "biosample" in rows:
        # A placeholder such as `pending` or 0 would otherwise make one isolate of all the runs that have it.
        is_name = rows["biosample"].str.contains(r"\d") & (rows["biosample"] != "0")
        biosample = rows["biosample"].where(is_name)
        keys = keys.mask(known(keys).isna() & biosample.notna(), biosample)
    return one_run_a_row(rows.assign(sample_id=identifiers(table, keys), biosample=biosample))


def first_runs(names: pd.Series) -> pd.Series:
    """The first run of each cell, where cells may list several."""
    several = names.str.contains(SEVERAL_RUNS)
    return names.str.replace(rf"\s*{SEVERAL_RUNS}.*", "", regex=True) if several.any() else names


def one_run_a_row(rows: pd.DataFrame) -> pd.DataFrame:
    """Split the cells of `sample_id` that list several runs. `first_listed` is the first of such a cell, or NaN."""
    keys, rows = rows["sample_id"], rows.assign(first_listed=no_text(rows.index))
    several = keys.str.contains(SEVERAL_RUNS)
    if several.any():
        runs = keys[several].str.strip(",; ").str.split(r"\s*[,;][\s,;]*", regex=True)
        rows["position"] = np.arange(len(rows))
        split = rows[several].assign(sample_id=runs, first_listed=runs.str[0]).explode("sample_id")
        split = split.astype({"sample_id": "str", "first_listed": "str"})
        rows = pd.concat([rows[~several], split]).sort_values("position", kind="stable").drop(columns="position")
    return rows


@cached_by_content
def read_metadata(path: Path, headings: Headings = USUAL) -> Metadata:
    """A value of another column than the species and the ST is unknown where a sample's rows disagree on it."""
    table = Table(path, KEYS, headings)
    taken = {plain_name(key_of(table) or ""), "species", "st", "sample_id", ""}
    columns = [c for c, name in zip(table.header, table.names, strict=True) if name not in taken and table.has_once(c)]
    rows, text = read_samples(table, columns, typed=True)
    # Kleborate's dash means that it looked and found nothing.
    is_kleborate = any(re.fullmatch(KLEBORATE_HEADING, name) for name in table.names)
    values = text.apply(without_placeholders)
    if is_kleborate:
        values = values.mask(text == "-", "-")
    repeated = rows["sample_id"].duplicated(keep=False) & known(rows["sample_id"]).notna()
    if repeated.any() and columns:
        by_sample = values[repeated].groupby(rows.loc[repeated, "sample_id"])
        values.loc[repeated] = by_sample.transform("first").mask(by_sample.transform("nunique") > 1)
    rows = collapse(keyed_rows(table, rows), path)
    fates = table.fates | {column: KEPT for column in columns if table.fates[column] == PASSED_OVER}
    return Metadata(path, "Kleborate output" if is_kleborate else "table", rows, fates, values.reindex(rows.index))


def _refuse_what_is_no_sample(table: Table, names: pd.Series) -> None:
    """In a list without a header, nothing but their look tells a title or a second column from the samples."""
    advice = f"add a header line `sample_id` above the samples, or name their heading with {naming('sample')}"
    has_digit = names.str.contains(r"\d")
    title = names.str.contains(PHRASE) | (~has_digit & (has_digit.mean() >= 0.5))
    # R and pandas write a heading such as `V1` or `0`, which looks like no other line.
    is_unlike_others = ~shapes(first_runs(names)).duplicated(keep=False)
    if len(names) > 3 and is_unlike_others.iloc[0] and is_unlike_others.sum() == 1:
        title.iloc[0] = True
    refuse(table, names, title, f"looks like a title or a heading, not an accession; {advice}")
    several = names.str.contains(SEVERAL_RUNS) & ~names.str.fullmatch(rf"({RUN_ACCESSION}[,;\s]*)+")
    refuse(table, names, several & several.all(), f"looks like several columns; {advice}")


@cached_by_content
def read_list(path: Path, headings: Headings = USUAL, *, with_status: bool = False) -> Input:
    """A list, which has one accession a line or is a table."""
    table = Table(path, KEYS, headings, header_optional=True)
    status = ["status"] if with_status and table.has("status") else []
    table.use(status, ROLES["status"])
    rows = pd.concat(read_samples(table, status, first=(*RUN_COLUMNS, "run", "sample")), axis=1)
    rows = rows[~rows["sample_id"].str.startswith("#")]
    if not table.header:
        rows = rows.assign(sample_id=rows["sample_id"].str.strip(",; "))
        rows = rows[rows["sample_id"] != ""]
        _refuse_what_is_no_sample(table, rows["sample_id"])
    return Input(path, "table" if table.header else "list", keyed_rows(table, rows), table.fates)


def read_genotyped(path: Path, with_hits: pd.Series, headings: Headings = USUAL) -> Input:
    """`sample_id`, and whether its genotyping `passed`. Where there is a `status`, only `PASS` counts.

    Of several key columns, the one that names most of the samples `with_hits` is read.
    """
    if len(_key_columns(path, headings)[0]) > 1 and (values := _key_values(path, headings)):
        headings = _keyed_by(headings, max(values, key=lambda key: looks_like_any(values[key], with_hits).sum()))
    file = read_list(path, headings, with_status=True)
    rows = file.rows.assign(status=file.rows["status"].str.upper() if "status" in file.rows else "PASS")
    if not (rows["status"] == "PASS").any():
        raise InputError(path, f"no sample has the status PASS; found {examples(rows['status'].unique())}")
    rows = collapse(rows[["sample_id", "status"]], path)
    return replace(file, rows=rows[["sample_id"]].assign(passed=rows["status"] == "PASS"))
