"""The rules by which copies become events, and a family's members become one call."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

# For each mode, the count at which an event begins, and the same in words.
EVENT_COPIES = {"amp": 2, "presence": 1, "del": 0}
EVENT_WORDS = {"amp": "two or more copies", "presence": "one or more copies", "del": "no copy"}
PRESENCE_ONLY = "the truth records only presence"
NO_TRUTH_COLUMN = "the truth has no column for it"
# Anything with a `mode`: a gene of the panel, or a row of `genes`.
HasMode = Any


def direction(gene: HasMode) -> int:
    """1 where more copies make an event, -1 where fewer do."""
    return -1 if gene.mode == "del" else 1


def reaches(gene: HasMode, values: np.ndarray, threshold: float) -> np.ndarray:
    """1 from the threshold up (for a deletion, down), else 0; and NaN for missing, which is never negative."""
    return np.where(np.isnan(values), np.nan, direction(gene) * values >= direction(gene) * threshold)


def is_event(gene: HasMode, copies: np.ndarray) -> np.ndarray:
    return reaches(gene, copies, EVENT_COPIES[gene.mode])


def copies_from_signal(gene: HasMode, signal: np.ndarray, threshold: float) -> np.ndarray:
    """The least count that makes an event where the signal reaches the threshold, else a normal count."""
    return EVENT_COPIES[gene.mode] - direction(gene) * (1 - reaches(gene, signal, threshold))


def strongest(gene: HasMode, members: list[np.ndarray]) -> np.ndarray:
    """Each sample's highest known value, or for a deletion its lowest."""
    return (np.fmax if direction(gene) > 0 else np.fmin).reduce(members)


def family_copies(gene: HasMode, members: list[np.ndarray], n: int) -> np.ndarray:
    """Positive if any member is, negative if all are, and otherwise missing."""
    if not members:
        return np.full(n, np.nan)
    if len(members) == 1:
        return members[0]
    copies = strongest(gene, members)
    is_settled = (is_event(gene, copies) == 1) | ~np.isnan(members).any(axis=0)
    return np.where(is_settled, copies, np.nan)


def joined_names(n: int, parts: Iterable[tuple[np.ndarray, list[str]]]) -> pd.Categorical:
    """For each of `n` samples, its names from every part, with commas between.

    A part is a code for each sample, and the name that each code stands for. Text is joined once for each
    distinct combination, not once for each sample.
    """
    codes, texts = np.zeros(n, dtype=np.int64), [""]
    for part, names in parts:
        if any(names):
            codes, combinations = pd.factorize(codes * len(names) + part)
            pairs = (divmod(combination, len(names)) for combination in combinations)
            texts = [", ".join(filter(None, (texts[before], names[added]))) for before, added in pairs]
    return pd.Categorical(pd.array(texts, dtype="str"))[codes]


def positive_members(n: int, members: dict[str, np.ndarray]) -> pd.Categorical:
    """For each sample, the members of which it has a copy."""
    return joined_names(n, ((copies > 0, ["", member]) for member, copies in members.items()))
