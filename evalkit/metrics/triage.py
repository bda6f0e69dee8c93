"""Which isolates to confirm first. Scores follow the conventions of `ranking`."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from evalkit.metrics.arrays import Floats
from evalkit.metrics.independent import wilson
from evalkit.metrics.ranking import rankable


def _by_score(truth: ArrayLike, score: ArrayLike) -> tuple[Floats, Floats, Floats]:
    """Each distinct score from the highest down, with its samples and its events."""
    labels, scores = rankable(truth, score) or (np.empty(0), np.empty(0))
    distinct, which, n = np.unique(scores, return_inverse=True, return_counts=True)
    return distinct[::-1], n[::-1].astype(float), np.bincount(which, weights=labels)[::-1].astype(float)


def cumulative_gains(truth: ArrayLike, score: ArrayLike, checked: ArrayLike) -> Floats:
    """The share of all events among each top share `checked` of samples. Ties are taken in random order."""
    _, n, events = _by_score(truth, score)
    if not len(n):
        return np.full(np.shape(checked), np.nan)
    shares = np.asarray(checked, dtype=float)
    return np.interp(shares, np.r_[0, np.cumsum(n)] / n.sum(), np.r_[0, np.cumsum(events)] / events.sum())


def lift(truth: ArrayLike, score: ArrayLike, checked: ArrayLike) -> Floats:
    """Gains / share checked: how many times more events are found than by checking at random."""
    shares = np.asarray(checked, dtype=float)
    return cumulative_gains(truth, score, shares) / np.where(shares > 0, shares, np.nan)


def score_bands(truth: ArrayLike, score: ArrayLike, *, bands: int = 10) -> pd.DataFrame:
    """The event rate, with Wilson limits, in up to `bands` bands of about equal size, highest score first.

    Tied samples share a band. `inversion` marks a band whose rate exceeds that of the band above it.
    """
    distinct, n, events = _by_score(truth, score)
    # A tie goes where its middle falls, so a large one stands alone instead of swallowing higher scores.
    band = (bands * (np.cumsum(n) - n / 2) // max(1, n.sum())).astype(int)
    grouped = pd.DataFrame({"score": distinct, "n": n, "events": events}).groupby(band)
    table = grouped[["n", "events"]].sum().astype(int)
    table.insert(0, "score_from", grouped["score"].min())
    table.insert(1, "score_to", grouped["score"].max())
    table["rate"] = table["events"] / table["n"]
    table["rate_low"], table["rate_high"] = wilson(table["events"], table["n"])
    table["inversion"] = table["rate"].diff() > 0
    return table.reset_index(drop=True)
