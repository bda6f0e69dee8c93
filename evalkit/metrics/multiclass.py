"""Scores over several classes, or several genes."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from evalkit.metrics.arrays import mean, ratio
from evalkit.metrics.counts import Counts


def confusion_matrix(truth: ArrayLike, call: ArrayLike, classes: Sequence[object]) -> NDArray[np.int64]:
    """The k x k counts, with truth in rows. A sample outside `classes` on either side is left out."""
    true_class, called_class = np.asarray(truth), np.asarray(call)
    return np.array([[np.sum((true_class == a) & (called_class == b)) for b in classes] for a in classes])


def per_class(matrix: ArrayLike) -> Counts:
    """Each class against the rest: read its `recall`, `precision` or `f1`."""
    cells = np.asarray(matrix)
    tp = np.diag(cells)
    fp, fn = cells.sum(axis=0) - tp, cells.sum(axis=1) - tp
    return Counts(tp, fp, fn, cells.sum() - tp - fp - fn)


def average(counts: Counts, score: str, how: Literal["macro", "micro", "weighted"]) -> float:
    """Average a score such as `recall` over classes or genes.

    Micro pools the counts. Macro is the plain mean, and weighted weighs by true events; both leave out
    the classes whose score is undefined, and are undefined if all are.
    """
    if how == "micro":
        return float(getattr(counts.total(), score))
    scores = getattr(counts, score)
    defined = ~np.isnan(scores)
    if how == "macro":
        return mean(scores[defined])
    if how == "weighted":
        weights = (counts.tp + counts.fn)[defined]
        return float(ratio(np.sum(scores[defined] * weights), weights.sum()))
    raise ValueError(f"how must be macro, micro or weighted, not {how!r}")


def balanced_accuracy(matrix: ArrayLike) -> float:
    """The mean recall of the k true classes: 1/k for a constant predictor. Undefined below two classes."""
    counts = per_class(matrix)
    return average(counts, "recall", "macro") if np.sum(counts.tp + counts.fn > 0) > 1 else np.nan
