"""Samples by name: look-ups, the rule for names that look alike, the column that names them, metadata and lists.

Arrow looks names up several times faster than a pandas index of text does.
"""

import string
from collections.abc import Sequence
from pathlib import Path
from typing import Literal, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from evalkit.errors import InputError, examples, quoted
from evalkit.inputs.cells import collapse, identifiers, known, refuse, typing, without_placeholders
from evalkit.inputs.freshness import cached_by_content
from evalkit.inputs.table import PHRASE, Table, plain_name

Keys: TypeAlias = pd.Series | pd.Index
Matching: TypeAlias = Literal["loose", "exact"] | None
NAME_COLUMNS = ("sample_id", "biosample", "first_listed")
RUN_ACCESSION = "[SED]RR[0-9]+"
BIOSAMPLE_ACCESSION = "SAM[NED][A-Z]?[0-9]+"
# What assemblers, genotypers and file formats add to a sample's name.
SUFFIXES = (
    "contigs?|scaffolds?|assembly|genomic|genome|final|filtered|sorted|trimmed|spades|shovill|skesa|unicycler|"
    "asm|ctg|velvet|flye|megahit|fasta|fas?|fna|fsa|faa|fastq|fq|bam|cram|gff3?|gbk|gbff|gz|"
    "tsv|csv|txt|tab|out|output|results?|report|"
    "amr|amrfinder|amrfinderplus|kleborate|abricate|ariba|rgi|resfinder"
).upper()
RUN_COLUMNS = ("sample_id", "accession", "run_accession")
BIOSAMPLE_COLUMNS = ("biosample", "sample_accession", "biosample_id", "biosample_accession", "bio_sample")
LABEL_COLUMNS = (
    *("name", "isolate", "genome_name", "sample_name", "isolate_id", "input_file_name", "sra_accession"),
    *("sampleid", "samplename", "acc", "isolate_name"),
    *("secondary_sample_accession", "experiment_accession", "sample_alias", "library_name"),
)
KEYS = (*RUN_COLUMNS, "run", "strain", "sample", *BIOSAMPLE_COLUMNS, *LABEL_COLUMNS)
SPECIES_COLUMNS = ("species", "scientific_name", "scientificname", "organism", "organism_name")
TYPING_COLUMNS = {"species": SPECIES_COLUMNS, "st": ("ST",), "scheme": ("scheme", "schema")}
SEVERAL_RUNS = "[,;]"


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


def rows_for(keys: Keys, rows: pd.DataFrame) -> pd.DataFrame:
    """The row whose `sample_id` is each key, or a row of NaN."""
    return rows.reset_index(drop=True).reindex(positions(keys, rows["sample_id"])).reset_index(drop=True)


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


def reconcile(files: Sequence[tuple[Path, pd.DataFrame]], how: Matching) -> list[pd.DataFrame]:
    """The rows of each file, once no name is unmatched in one file while its look-alike is unmatched in another.

    `loose` spells such a name as the earliest file does, `exact` leaves it alone, and otherwise it is an error.
    """
    tables = [rows for _, rows in files]
    if how == "exact":
        return tables
    distinct = pd.Series(pd.concat(map(_names_in, tables)).unique())
    for look in looks(distinct):
        # Nearly always no two names share a look, and there is nothing more to do.
        if look.nunique() == len(look):
            continue
        suspects = pd.DataFrame({"name": distinct, "look": look})[look.duplicated(keep=False)]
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


def key_of(table: Table, chosen: str | None = None, first: Sequence[str] = ()) -> str | None:
    """The column that names the samples: the chosen one, or else the first of the keys that the table has."""
    # In an SRA run table, `Run` is the accession and `strain` a label. In a laboratory's, `run` may be a batch.
    usual = KEYS if table.has(*BIOSAMPLE_COLUMNS) else (*RUN_COLUMNS, "strain", *KEYS)
    return next((key for key in (chosen, *first, *usual) if key and table.has(key)), None)


def key_columns(table: Table, chosen: str | None = None, first: Sequence[str] = ()) -> dict[str, tuple[str, ...]]:
    """What to ask a table for, so that `keyed_rows` can identify its samples."""
    key = key_of(table, chosen, first) or KEYS[0]
    return {"sample_id": (key,)} | ({"biosample": _biosample_columns(table, key)} if table.header else {})


def _biosample_columns(table: Table, key: str) -> tuple[str, ...]:
    """The usual names of the BioSample column; or another key, such as `sample`, that holds their accessions."""
    others = [] if table.has(*BIOSAMPLE_COLUMNS) else [name for name in table.names if name in KEYS and name != key]
    for name in filter(table.has_once, others):
        batch = next(table.batches({name: (name,)}), None)
        table.columns_read.discard(table.header[table.names.index(name)])
        names = without_placeholders(batch[name].to_pandas()).dropna() if batch else pd.Series()
        if len(names) and names.str.fullmatch(BIOSAMPLE_ACCESSION).all():
            return (name,)
    return BIOSAMPLE_COLUMNS


@cached_by_content
def header_of(path: Path, key: str | None = None) -> tuple[str, ...]:
    """The header of a file that has a column of samples, and otherwise nothing."""
    try:
        return tuple(Table(path, (*KEYS, key) if key else KEYS, header_optional=True).header)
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
    parts: dict[str, list[pd.Series]] = {}
    for batch in table.batches({key: [key] for key in keys}):
        for key in keys:
            parts.setdefault(key, []).append(batch[key].unique().to_pandas())
    return {key: known(pd.concat(own)).dropna().drop_duplicates() for key, own in parts.items()}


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


def unusual_key(path: Path, others: Sequence[Path]) -> str | None:
    """For a table of species or STs without any of `KEYS`, the column that holds most names of the other files."""
    try:
        table = Table(path, (*SPECIES_COLUMNS, "ST"))
    except InputError:
        return None
    files = (file for file in others if file.is_file() and _keys_in(file))
    names = [column for file in files for column in _key_values(file).values()]
    if not names:
        return None
    # A bare number could as well be an ST or a year.
    wanted = pd.concat(names).loc[lambda name: name.str.contains("[^0-9]")]
    text = table.read({column: (column,) for column in table.header if column and table.has_once(column)})
    matches = text.apply(lambda column: looks_like_any(column.drop_duplicates(), wanted).sum())
    return str(matches.idxmax()) if matches.max() > min(len(text), wanted.nunique()) / 2 else None


def keyed_rows(table: Table, rows: pd.DataFrame) -> pd.DataFrame:
    """Check `sample_id` and `biosample`, and give `one_run_a_row`."""
    keys, biosample = rows["sample_id"], pd.Series(index=rows.index, dtype="str")
    if "biosample" in rows:
        # A placeholder would otherwise make one isolate of all the runs that have it.
        biosample = without_placeholders(rows["biosample"]).mask(rows["biosample"] == "0")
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


@cached_by_content
def read_metadata(path: Path, key: str | None = None) -> pd.DataFrame:
    """`keyed_rows` with `species` and `st`, indexed by line."""
    table = Table(path, (*KEYS, key) if key else KEYS)
    rows = table.read(key_columns(table, key) | TYPING_COLUMNS)
    return collapse(keyed_rows(table, rows.assign(**typing(rows))), path)


@cached_by_content
def read_other_columns(path: Path, key: str | None = None) -> pd.DataFrame:
    """The rest of a metadata file as text, indexed by line. Where a sample's rows disagree, the value is unknown."""
    table = Table(path, (*KEYS, key) if key else KEYS)
    keys = key_columns(table, key)
    taken = {table.find(names) for names in (keys["sample_id"], ["species"], ["st"])}
    others = [
        column
        for position, (column, name) in enumerate(zip(table.header, table.names, strict=True))
        if position not in taken and name and table.has_once(name)
    ]
    labels = {f"column {number}": column for number, column in enumerate(others)}
    rows = table.read(keys | {label: (column,) for label, column in labels.items()})
    values = pd.DataFrame({column: without_placeholders(rows[label]) for label, column in labels.items()}, rows.index)
    repeated = rows["sample_id"].duplicated(keep=False) & known(rows["sample_id"]).notna()
    if repeated.any() and others:
        by_sample = values[repeated].groupby(rows.loc[repeated, "sample_id"])
        values.loc[repeated] = by_sample.transform("first").mask(by_sample.transform("nunique") > 1)
    return values


def _refuse_what_is_no_sample(table: Table, names: pd.Series) -> None:
    """In a list without a header, nothing but their look tells a title or a second column from the samples."""
    advice = "add a header line `sample_id` above the samples"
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


def read_genotyped(path: Path, with_hits: pd.Series) -> pd.DataFrame:
    """`sample_id`, and whether its genotyping `passed`. Where there is a `status`, only `PASS` counts.

    Of several key columns, the one that names most of the samples `with_hits` is read.
    """
    values = _key_values(path) if len(_keys_in(path)) > 1 else {}
    matches = {key: looks_like_any(names, with_hits).sum() for key, names in values.items()}
    rows = read_list(path, max(matches, key=matches.__getitem__, default=None))
    rows = rows.assign(status=rows["status"].str.upper() if "status" in rows else "PASS")
    if not (rows["status"] == "PASS").any():
        raise InputError(path, f"no sample has the status PASS; found {examples(rows['status'].unique())}")
    rows = collapse(rows[["sample_id", "status"]], path)
    return rows[["sample_id"]].assign(passed=rows["status"] == "PASS")
