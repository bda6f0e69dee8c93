"""How well a score orders events above normals, whatever the threshold.

A higher score means an event. Samples with NaN are left out. Everything here is undefined, as NaN or an
empty table, where the truth has one class or the score is constant.
"""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from evalkit.metrics.arrays import Floats, as_labels, complete


def rankable(truth: ArrayLike, score: ArrayLike) -> tuple[Floats, Floats] | None:
    """The complete pairs, or None where they have no order to judge."""
    labels, scores = complete(as_labels(truth), score)
    return (labels, scores) if len(labels) and np.ptp(labels) > 0 and np.ptp(scores) > 0 else None


def roc_curve(truth: ArrayLike, score: ArrayLike) -> pd.DataFrame:
    """`fpr` and `recall` when scores from each `threshold` up are called."""
    from sklearn import metrics

    pairs = rankable(truth, score)
    fpr, recall, threshold = metrics.roc_curve(*pairs) if pairs else np.empty((3, 0))
    return pd.DataFrame({"fpr": fpr, "recall": recall, "threshold": threshold})


def roc_auc(truth: ArrayLike, score: ArrayLike) -> float:
    """The chance that an event outscores a normal, a tie being half a win. From 0 to 1."""
    curve = roc_curve(truth, score)
    return float(np.trapezoid(curve["recall"], curve["fpr"])) if len(curve) else np.nan


def gini(auc: float) -> float:
    """2 AUC - 1, from -1 to 1."""
    return 2 * auc - 1


def ks_statistic(truth: ArrayLike, score: ArrayLike) -> float:
    """The largest gap between the two classes' cumulative distributions, from 0 to 1."""
    curve = roc_curve(truth, score)
    return float((curve["recall"] - curve["fpr"]).abs().max())


def precision_recall_curve(truth: ArrayLike, score: ArrayLike) -> pd.DataFrame:
    """`precision` and `recall` when scores from each `threshold` up are called, strictest first."""
    from sklearn import metrics

    pairs = rankable(truth, score)
    precision, recall, threshold = metrics.precision_recall_curve(*pairs) if pairs else ([], [], [])
    # The last point calls nothing, so its precision is a convention and no measurement.
    curve = pd.DataFrame({"precision": precision[:-1], "recall": recall[:-1], "threshold": threshold})
    return curve[::-1].reset_index(drop=True)


def average_precision(truth: ArrayLike, score: ArrayLike) -> float:
    """Precision averaged over the steps in recall, up to 1. A useless score gives the prevalence."""
    curve = precision_recall_curve(truth, score)
    return float(np.sum(np.diff(curve["recall"], prepend=0) * curve["precision"])) if len(curve) else np.nan
