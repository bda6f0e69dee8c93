"""What the look of sample identifiers can tell, where nothing else does."""

import pandas as pd

# Words with a space between them. "ERR1, ERR2" is a list of runs.
PHRASE = r"[^,\s]\s+[^,\s]"


def shapes(names: pd.Series) -> pd.Series:
    """`ERR123` and `SRR45` have one shape; `SAMN123` and `ERR123.bam` have others."""
    for characters, mark in (("[A-Z]", "A"), ("[a-z]", "a"), ("[0-9]+", "9")):
        names = names.str.replace(characters, mark, regex=True)
    return names


def stems(names: pd.Index) -> pd.Index:
    """`ERR1_contigs` and `ERR1.fasta` are `ERR1`."""
    return names.str.replace(r"(\d)[._].*", r"\1", regex=True)


def look_alikes(names: pd.Index, others: pd.Index) -> tuple[str, str] | None:
    """One of `names` that is one of `others` but for its case or a suffix, and that other."""
    places = {other.casefold(): other for other in others}
    for name, stem in zip(names, stems(names), strict=True) if places else ():
        if other := places.get(name.casefold()) or places.get(stem.casefold()):
            return name, other
    return None
