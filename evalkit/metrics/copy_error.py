"""The error of predicted copy numbers against measured ones. Samples with NaN are left out."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from evalkit.metrics.arrays import complete, mean, ratio
from evalkit.metrics.folds import Predictor
from evalkit.metrics.independent import Z_95


class Agreement(NamedTuple):
    bias: float
    low: float
    high: float


def mae(measured: ArrayLike, predicted: ArrayLike) -> float:
    """The mean of |predicted - measured|, in copies. Undefined without samples."""
    true, guess = complete(measured, predicted)
    return mean(np.abs(guess - true))


def rmse(measured: ArrayLike, predicted: ArrayLike) -> float:
    """The root of the mean of (predicted - measured)^2, in copies. Undefined without samples."""
    true, guess = complete(measured, predicted)
    return float(np.sqrt(mean((guess - true) ** 2)))


def r_squared(measured: ArrayLike, predicted: ArrayLike) -> float:
    """1 - squared error / that of the mean; negative where worse than the mean.

    Undefined where the measurements are constant.
    """
    true, guess = complete(measured, predicted)
    if not len(true) or np.ptp(true) == 0:
        return np.nan
    return float(1 - np.sum((guess - true) ** 2) / np.sum((true - true.mean()) ** 2))


def mape(measured: ArrayLike, predicted: ArrayLike) -> float:
    """The mean of |predicted - measured| / measured over carriers, as a fraction. Undefined without one.

    It explodes near 0, and punishes over-prediction more than under-prediction.
    """
    true, guess = complete(measured, predicted)
    return mean(np.abs(guess - true)[true > 0] / true[true > 0])


def bland_altman(measured: ArrayLike, predicted: ArrayLike) -> Agreement:
    """The mean of predicted - measured, and that mean +/- 1.96 SD. The limits need two samples."""
    true, guess = complete(measured, predicted)
    bias = mean(guess - true)
    half = float(Z_95 * np.std(guess - true, ddof=1)) if len(true) > 1 else np.nan
    return Agreement(bias, bias - half, bias + half)


def scale_factor(measured: ArrayLike, signal: ArrayLike) -> float:
    """The factor on the signal with the least squared error. Undefined where the signal is all 0."""
    true, raw = complete(measured, signal)
    return float(ratio(np.sum(true * raw), np.sum(raw**2)))


def fit_scale(measured: ArrayLike, signal: ArrayLike) -> Predictor:
    """Predict copies as `scale_factor` times the signal; with no factor to learn, as the signal itself."""
    factor = np.nan_to_num(scale_factor(measured, signal), nan=1.0)
    return lambda new: factor * np.asarray(new, dtype=float)
