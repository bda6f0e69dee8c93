"""Small array helpers that the metrics share."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]
# With fewer typed samples than this, the untyped ones would pass for many independent lineages.
MIN_TYPED = 0.8


def ratio(numerator: ArrayLike, denominator: ArrayLike) -> Any:
    """Divide, giving NaN where the denominator is 0."""
    top, bottom = np.asarray(numerator, dtype=float), np.asarray(denominator, dtype=float)
    return (top / np.where(bottom == 0, np.nan, bottom))[()]


def mean(values: ArrayLike) -> float:
    """The mean, or NaN of nothing."""
    return float(ratio(np.sum(np.asarray(values)), np.size(values)))


def as_labels(values: ArrayLike) -> Floats:
    """Refuse anything but 1, 0 and NaN, since a raw call of -1 or 2 would be miscounted silently."""
    labels = np.asarray(values, dtype=float)
    wrong = (labels != 0) & (labels != 1) & ~np.isnan(labels)
    if wrong.any():
        raise ValueError(f"labels must be 1 (event), 0 (normal) or NaN (missing), not {labels[wrong][0]:g}")
    return labels


def complete(*arrays: ArrayLike) -> list[Floats]:
    """The arrays, without the positions at which any is NaN."""
    stacked = np.array(arrays, dtype=float)
    known = ~np.isnan(stacked).any(axis=0)
    return [values[known] for values in stacked]


def cluster_codes(clusters: ArrayLike | None, n: int) -> NDArray[np.intp]:
    """Codes from 0 up for any cluster labels. A sample with no label is a cluster of its own."""
    if clusters is None:
        return np.arange(n)
    codes, names = pd.factorize(pd.Series(clusters), sort=True)
    alone = codes < 0
    codes[alone] = len(names) + np.arange(alone.sum())
    return codes


def enough_typed(n_typed: Any, n: Any) -> Any:
    """Whether enough of n samples have an ST for their lineages to be the units of evidence."""
    return n_typed >= MIN_TYPED * n
