"""Cross-fitting: whatever is learned is scored on lineages that it did not learn from."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike, NDArray

from evalkit.metrics.arrays import Floats, cluster_codes, complete, mean

N_FOLDS = 5
Predictor = Callable[[Floats], Floats]
Fitter = Callable[[Floats, Floats], Predictor]


def lineage_folds(clusters: ArrayLike, *, n_folds: int = N_FOLDS, seed: int = 0) -> NDArray[np.intp]:
    """A fold for each sample, keeping clusters whole and folds even. With too few, each is a fold."""
    from sklearn.model_selection import GroupKFold

    codes = cluster_codes(clusters, np.size(clusters))
    if codes.max(initial=0) + 1 < n_folds:
        return codes
    folds = np.zeros(len(codes), dtype=np.intp)
    for fold, (_, held_out) in enumerate(GroupKFold(n_folds).split(codes, groups=codes)):
        folds[held_out] = fold
    return folds


def cross_fit(fit: Fitter, target: ArrayLike, signal: ArrayLike, folds: ArrayLike) -> Floats:
    """Predict each fold with `fit(target, signal)` of the other folds. Undefined with a single fold."""
    targets, signals, fold_of = np.asarray(target, float), np.asarray(signal, float), np.asarray(folds)
    predicted = np.full(len(targets), np.nan)
    for fold in np.unique(fold_of):
        held_out = fold_of == fold
        if not held_out.all():
            predicted[held_out] = fit(targets[~held_out], signals[~held_out])(signals[held_out])
    return predicted


def fit_mean(target: ArrayLike, signal: ArrayLike) -> Predictor:
    """The constant with the least squared error, which for labels is the base rate. NaN of nothing."""
    constant = mean(*complete(target))
    return lambda new: np.full(len(new), constant)


def fit_median(target: ArrayLike, signal: ArrayLike) -> Predictor:
    """The constant with the least absolute error. NaN of nothing."""
    (known,) = complete(target)
    constant = np.median(known) if len(known) else np.nan
    return lambda new: np.full(len(new), constant)
