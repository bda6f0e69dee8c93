"""Which names of samples may be published."""

import re
from collections.abc import Iterable

import pandas as pd

from evalkit.wording import listing

# Runs, samples and experiments of the INSDC archives, BioSamples, and assemblies.
PUBLIC_ACCESSION = r"[SED]R[RSX]\d+|SAM(?:N|EA|EG|D)\d+|GC[AF]_\d+(?:\.\d+)?"


def holds_names(column: pd.Series) -> bool:
    """Whether a column tells samples apart, as their names do, rather than grouping them."""
    return column.name not in ("species", "st", "lineage") and 2 * column.nunique() >= column.count()


def chosen_by(heading: str, column: pd.Series, values: Iterable[object], *, name_samples: bool) -> str:
    """A choice of samples in words, such as "country Kenya or Peru".

    A private name is never spelt out, since one such as "12" could not be found again in the sentence.
    """
    texts = list(map(str, values))
    if name_samples or not holds_names(column) or all(re.fullmatch(PUBLIC_ACCESSION, text) for text in texts):
        return f"{heading} {listing(texts, last='or')}".strip()
    return "a private list"
