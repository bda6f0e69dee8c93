"""What the look of sample identifiers can tell, where nothing else does."""

import re
from collections.abc import Container, Iterable

import pandas as pd

# Words with a space between them. "ERR1, ERR2" is a list of runs.
PHRASE = r"[^,\s]\s+[^,\s]"


def shapes(names: pd.Series) -> pd.Series:
    """`ERR123` and `SRR45` have one shape. A BioSample, `ERR123.bam` and `V1` each have another."""
    codes, looks = pd.factorize(names.str.replace("[0-9]+", "9", regex=True))
    for pattern, mark in (("^SAM[NED][A-Z]?9", "@"), ("[A-Z]{2,}", "AA"), ("[A-Z]", "A"), ("[a-z]+", "a")):
        looks = looks.str.replace(pattern, mark, regex=True)
    return pd.Series(looks.array.take(codes, allow_fill=True), index=names.index)


def without_suffix(name: str, known: Container[str]) -> str | None:
    """The longest known name that this is or begins with: `ERR1` for `ERR1_contigs` and `ERR1.fasta`."""
    ends = [len(name), *(found.start() for found in re.finditer("[._]", name))]
    return next((name[:end] for end in sorted(ends, reverse=True) if name[:end] in known), None)


def look_alikes(names: Iterable[str], others: Iterable[str]) -> tuple[str, str] | None:
    """One of `names` that is one of `others` but for its case or a suffix, and that other."""
    spelt = {other.casefold(): other for other in others}
    for name in names if spelt else ():
        if other := without_suffix(name.casefold(), spelt):
            return name, spelt[other]
    return None
