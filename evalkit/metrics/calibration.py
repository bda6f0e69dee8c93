"""Turning a signal into a probability, and scoring it on lineages that the fit did not see.

Samples with NaN are left out, and a fit or a score of no sample is NaN.
"""

import heapq
from collections.abc import Callable

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy.special import expit

from evalkit.metrics.arrays import Floats, as_labels, cluster_codes, complete, mean, ratio
from evalkit.metrics.uncertainty import wilson

N_FOLDS = 5
Predictor = Callable[[Floats], Floats]
Fitter = Callable[[Floats, Floats], Predictor]
SIGNAL_FLOOR = 0.001
PROBABILITY_CLIP = 0.0001
# As good as infinity, about which scikit-learn 1.8 warns.
NO_PENALTY = 1e12


def lineage_folds(clusters: ArrayLike, *, n_folds: int = N_FOLDS, seed: int = 0) -> NDArray[np.intp]:
    """Each sample's fold, from 0 up. Whole lineages are dealt out, the largest first, each to the smallest fold.

    `clusters` has each sample's lineage, and a sample with none is a lineage by itself. With fewer than `n_folds`
    lineages, each is a fold. `seed` orders the lineages of equal size.

    >>> lineage_folds(["ST11", "ST11", "ST15", "ST307"], n_folds=2)
    array([0, 0, 1, 1])
    """
    codes = cluster_codes(clusters, np.size(clusters))
    sizes = np.bincount(codes)
    tie_breaks = np.random.default_rng(seed).random(len(sizes))
    largest_first = np.lexsort((tie_breaks, -sizes))
    fold_of = np.zeros(len(sizes), dtype=np.intp)
    folds = [(0, fold) for fold in range(n_folds)]  # a heap of (samples so far, fold)
    for lineage, size in zip(largest_first.tolist(), sizes[largest_first].tolist(), strict=True):
        filled, fold = folds[0]
        fold_of[lineage] = fold
        heapq.heapreplace(folds, (filled + size, fold))
    return fold_of[codes]


def cross_fit(fit: Fitter, target: ArrayLike, signal: ArrayLike, folds: ArrayLike) -> Floats:
    """Each sample's `target`, predicted from its `signal` by a fit to the other `folds`; NaN with only one fold.

    `fit` takes (target, signal) and returns a function of the signal, as `fit_platt` does.

    >>> cross_fit(fit_mean, [1, 3, 8], [0, 0, 0], folds=[0, 0, 1])
    array([8., 8., 2.])
    """
    targets, signals, fold_of = np.asarray(target, float), np.asarray(signal, float), np.asarray(folds)
    predicted = np.full(len(targets), np.nan)
    for fold in np.unique(fold_of):
        held_out = fold_of == fold
        if not held_out.all():
            predicted[held_out] = fit(targets[~held_out], signals[~held_out])(signals[held_out])
    return predicted


def fit_mean(target: ArrayLike, signal: ArrayLike) -> Predictor:
    """A function that predicts the mean `target` whatever the `signal`. For labels, that is the base rate.

    >>> fit_mean([0, 0, 0, 1], [1, 1, 1, 3])([9])
    array([0.25])
    """
    constant = mean(*complete(target))
    return lambda new: np.full(len(new), constant)


def fit_median(target: ArrayLike, signal: ArrayLike) -> Predictor:
    """A function that predicts the median `target` whatever the `signal`: the constant with the least MAE.

    >>> fit_median([1, 1, 7], [1, 1, 6])([9])
    array([1.])
    """
    (known,) = complete(target)
    constant = np.median(known) if len(known) else np.nan
    return lambda new: np.full(len(new), constant)


def _log_signal(signal: ArrayLike) -> Floats:
    return np.log(np.maximum(np.asarray(signal, dtype=float), SIGNAL_FLOOR))


def _flat(probability: float) -> Predictor:
    return lambda new: np.where(np.isnan(_log_signal(new)), np.nan, probability)


def _forecasts(truth: ArrayLike, probability: ArrayLike) -> list[Floats]:
    """The complete pairs. A raw signal is refused, since clipping would pass it off as a probability."""
    labels, chance = complete(as_labels(truth), probability)
    wrong = (chance < -1e-9) | (chance > 1 + 1e-9)
    if wrong.any():
        raise ValueError(f"probabilities must be from 0 to 1, not {chance[wrong][0]:g}")
    return [labels, chance]


def fit_platt(truth: ArrayLike, signal: ArrayLike) -> Predictor:
    """Platt scaling: the function p = 1 / (1 + exp(-a - b ln signal)), fitted to the labels `truth`.

    A `signal` under 0.001 is raised to it. The slope may be negative, so pass a deletion's signal as it is. Platt's
    smoothed targets keep the fit finite where the signal separates the classes.

    >>> fit_platt([0] * 8 + [1] * 8, [1] * 8 + [2] * 8)([1, 2]).round(2)
    array([0.1, 0.9])
    """
    from sklearn.linear_model import LogisticRegression

    labels, logs = complete(as_labels(truth), _log_signal(signal))
    events, normals = labels.sum(), len(labels) - labels.sum()
    targets = np.where(labels == 1, (events + 1) / (events + 2), 1 / (normals + 2))
    # Signals within 1% of each other are pooled at their mean, so that a large cohort fits as fast as a small one.
    _, which, n = np.unique(logs.round(2), return_inverse=True, return_counts=True)
    if len(n) < 2:
        return _flat(mean(targets))
    distinct = np.bincount(which, logs) / n
    # Each pool enters twice, weighted as an event and as a normal.
    weights = np.append(np.bincount(which, targets), np.bincount(which, 1 - targets))
    model = LogisticRegression(C=NO_PENALTY, tol=1e-6).fit(
        np.tile(distinct, 2)[:, None],
        np.repeat([1, 0], len(distinct)),
        sample_weight=weights,
    )
    return lambda new: expit(model.intercept_[0] + model.coef_[0, 0] * _log_signal(new))


def fit_isotonic(truth: ArrayLike, signal: ArrayLike, *, increasing: bool = True) -> Predictor:
    """The monotone function from `signal` to probability with the least squared error for the labels `truth`.

    It is flat beyond the data. Set `increasing` to False for a deletion, which a low signal shows.

    >>> fit_isotonic([0, 1, 0, 1], [1, 2, 3, 4])([1, 2, 9])
    array([0. , 0.5, 1. ])
    """
    from sklearn.isotonic import IsotonicRegression

    labels, signals = complete(as_labels(truth), signal)
    distinct, which, n = np.unique(signals, return_inverse=True, return_counts=True)
    if len(distinct) < 2:
        return _flat(mean(labels))
    model = IsotonicRegression(increasing=increasing).fit(distinct, np.bincount(which, labels) / n, n)
    return lambda new: np.interp(new, model.X_thresholds_, model.y_thresholds_)


def log_loss(truth: ArrayLike, probability: ArrayLike) -> float:
    """The mean of -ln(the `probability` given to each label of `truth`), clipped to [0.0001, 0.9999]. 0 is best.

    >>> round(log_loss([1, 0], [0.5, 0.5]), 3)
    0.693
    """
    from sklearn import metrics

    labels, chance = _forecasts(truth, probability)
    clipped = np.clip(chance, PROBABILITY_CLIP, 1 - PROBABILITY_CLIP)
    return float(metrics.log_loss(labels, clipped, labels=[0, 1])) if len(labels) else np.nan


def brier_score(truth: ArrayLike, probability: ArrayLike) -> float:
    """The mean of (`probability` of an event - its label in `truth`)², from 0 (best) to 1.

    >>> brier_score([1, 0], [0.5, 0.5])
    0.25
    """
    from sklearn import metrics

    labels, chance = _forecasts(truth, probability)
    return float(metrics.brier_score_loss(labels, np.clip(chance, 0, 1), pos_label=1)) if len(labels) else np.nan


def reliability(truth: ArrayLike, probability: ArrayLike, *, bins: int = 10) -> pd.DataFrame:
    """The predicted `probability` against the event rate in `truth`, in `bins` of equal width.

    Each bin that has samples is a row: `n`, the mean `predicted`, and the `observed` rate with Wilson's limits.

    >>> reliability([0, 0, 1, 0], [0.1, 0.1, 0.9, 0.9])["observed"].tolist()
    [0.0, 0.5]
    """
    labels, chance = _forecasts(truth, probability)
    inner_edges = np.linspace(0, 1, bins + 1)[1:-1]
    by_bin = pd.DataFrame({"label": labels, "chance": chance}).groupby(np.searchsorted(inner_edges, chance))
    table = by_bin.agg(n=("label", "size"), predicted=("chance", "mean"), observed=("label", "mean"))
    table["observed_low"], table["observed_high"] = wilson(by_bin["label"].sum(), table["n"])
    return table.reset_index(drop=True)


def break_even(cost_fp: float, cost_fn: float) -> float:
    """`cost_fp` / (`cost_fp` + `cost_fn`), from the costs of a false call and of a miss.

    It pays to call an event from this calibrated probability up. It is no cut-off for the raw signal.

    >>> break_even(cost_fp=1, cost_fn=9)
    0.1
    """
    return float(ratio(cost_fp, cost_fp + cost_fn))
