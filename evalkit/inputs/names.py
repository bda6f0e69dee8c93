"""Names of samples: look-ups by name, and the one rule that says when two names look alike.

Arrow does this work several times faster than a pandas index of text.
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

Keys: TypeAlias = pd.Series | pd.Index
Matching: TypeAlias = Literal["loose", "exact"] | None
NAME_COLUMNS = ("sample_id", "biosample", "first_listed")
RUN_ACCESSION = "[SED]RR[0-9]+"
BIOSAMPLE_ACCESSION = "SAM[NED][A-Z]?[0-9]+"
# What assemblers, genotypers and file formats add to a sample's name.
SUFFIXES = (
    "contigs?|scaffolds?|assembly|genomic|genome|final|filtered|sorted|trimmed|spades|shovill|skesa|unicycler|"
    "fasta|fas?|fna|fsa|faa|fastq|fq|bam|cram|gff3?|gbk|gz|tsv|csv|txt|tab|out|output|results?|report|"
    "amr|amrfinder|amrfinderplus|kleborate|abricate|ariba|rgi|resfinder"
).upper()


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
    bare = pc.replace_substring_regex(others, rf"^(?:.*/)?(.+?)(?:[._-](?:{SUFFIXES})|\.1)+$", r"\1")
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
