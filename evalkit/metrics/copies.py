"""The error of predicted copy numbers against measured ones, and split conformal intervals around them.

Samples with NaN are left out, and the error of no sample is NaN. The errors are taken for every ST, and
scikit-learn's checks would make each such small call ten times slower or more.
"""

import math
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from evalkit.metrics.arrays import Floats, complete, mean, ratio
from evalkit.metrics.calibration import Predictor
from evalkit.metrics.uncertainty import Z_95

Scale = Literal["absolute", "log"]
# Keeps the logarithm of an absent gene finite.
LOG_OFFSET = 0.1


class Agreement(NamedTuple):
    """The mean error, and the limits that hold about 95% of the errors."""

    bias: float
    low: float
    high: float


def mae(measured: ArrayLike, predicted: ArrayLike) -> float:
    """The mean of |`predicted` - `measured`|, in copies.

    >>> mae([1, 2, 4], [1, 3, 2])
    1.0
    """
    true, guess = complete(measured, predicted)
    return mean(np.abs(guess - true))


def rmse(measured: ArrayLike, predicted: ArrayLike) -> float:
    """The square root of the mean of (`predicted` - `measured`)², in copies.

    >>> round(rmse([1, 2, 4], [1, 3, 2]), 2)
    1.29
    """
    true, guess = complete(measured, predicted)
    return float(np.sqrt(mean((guess - true) ** 2)))


def r_squared(measured: ArrayLike, predicted: ArrayLike) -> float:
    """1 - the squared error of the `predicted` copies / that of the mean of the `measured` ones.

    It is negative where the mean does better, and NaN where the measurements are constant.

    >>> round(r_squared([1, 2, 4], [1, 3, 2]), 2)
    -0.07
    """
    true, guess = complete(measured, predicted)
    if not len(true) or np.ptp(true) == 0:
        return np.nan
    return float(1 - np.sum((guess - true) ** 2) / np.sum((true - true.mean()) ** 2))


def mape(measured: ArrayLike, predicted: ArrayLike) -> float:
    """The mean of |`predicted` - `measured`| / `measured` over carriers, as a fraction. It is unstable near 0.

    >>> mape([0, 2, 4], [1, 3, 2])
    0.5
    """
    true, guess = complete(measured, predicted)
    return mean(np.abs(guess - true)[true > 0] / true[true > 0])


def bland_altman(measured: ArrayLike, predicted: ArrayLike) -> Agreement:
    """The `bias`, which is the mean of `predicted` - `measured`, and `low` and `high` at 1.96 SD from it.

    >>> np.round(bland_altman([1, 2, 3], [1, 3, 5]), 2)
    array([ 1.  , -0.96,  2.96])
    """
    true, guess = complete(measured, predicted)
    bias = mean(guess - true)
    half = float(Z_95 * np.std(guess - true, ddof=1)) if len(true) > 1 else np.nan
    return Agreement(bias, bias - half, bias + half)


def scale_factor(measured: ArrayLike, signal: ArrayLike) -> float:
    """sum(`measured` x `signal`) / sum(`signal`²): the factor on the signal with the least squared error.

    >>> scale_factor([2, 4], [1, 2])
    2.0
    """
    true, raw = complete(measured, signal)
    return float(ratio(np.sum(true * raw), np.sum(raw**2)))


def fit_scale(measured: ArrayLike, signal: ArrayLike) -> Predictor:
    """A function that predicts `measured` copies as `scale_factor` times the `signal`, or 1 times if that is NaN.

    >>> fit_scale([2, 4], [1, 2])([3])
    array([6.])
    """
    factor = np.nan_to_num(scale_factor(measured, signal), nan=1.0)
    return lambda new: factor * np.asarray(new, dtype=float)


def conformal_quantile(residuals: ArrayLike, *, level: float = 0.9) -> float:
    """The ceil((n + 1) `level`)-th smallest of n absolute `residuals`, or infinity where n is too small.

    The residuals are errors on samples that the predictor was not fitted on.

    >>> conformal_quantile(range(1, 20), level=0.9)
    18.0
    """
    if not 0 < level <= 1:
        raise ValueError(f"level must be a share such as 0.9, not {level:g}")
    (sizes,) = complete(residuals)
    # Rounding first, since 100 * 0.55 is a shade over 55 in floating point.
    rank = math.ceil(round((len(sizes) + 1) * level, 9))
    return float(np.sort(np.abs(sizes))[rank - 1]) if rank <= len(sizes) else np.inf


def conformal_interval(
    measured: ArrayLike,
    predicted: ArrayLike,
    new_predicted: ArrayLike,
    *,
    level: float = 0.9,
    scale: Scale = "absolute",
) -> tuple[Floats, Floats]:
    """The low and high limits of each of `new_predicted`: it ± `conformal_quantile`, and never below 0.

    `measured` and `predicted` are the copies of samples that the predictor was not fitted on. The limits hold a share
    `level` of measurements overall, and not within each group. `scale` is "absolute", or "log" for residuals of
    ln(copies + 0.1), so that the width grows with the copy number.

    >>> conformal_interval([2] * 9, [1] * 9, [5])
    (array([4.]), array([6.]))
    """
    true, guess, new = (np.maximum(np.asarray(a, float), 0) for a in (measured, predicted, new_predicted))
    if scale == "absolute":
        half = conformal_quantile(true - guess, level=level)
        return np.maximum(new - half, 0), new + half
    if scale == "log":
        factor = np.exp(conformal_quantile(np.log((true + LOG_OFFSET) / (guess + LOG_OFFSET)), level=level))
        shifted = new + LOG_OFFSET
        return np.maximum(shifted / factor - LOG_OFFSET, 0), shifted * factor - LOG_OFFSET
    raise ValueError(f"scale must be absolute or log, not {scale!r}")


def conformal_interval_by_group(
    measured: ArrayLike,
    predicted: ArrayLike,
    groups: ArrayLike,
    new_predicted: ArrayLike,
    new_groups: ArrayLike,
    *,
    level: float = 0.9,
    scale: Scale = "absolute",
) -> tuple[Floats, Floats]:
    """`conformal_interval` at this `level` and `scale`, calibrated within each group.

    `groups` runs along `measured` and `predicted`, and `new_groups` along `new_predicted`. The limits are unbounded for
    a group with too few samples, and for a sample with no group.

    >>> conformal_interval_by_group([2] * 9, [1] * 9, ["ST11"] * 9, [5, 5], ["ST11", "ST15"])
    (array([4., 0.]), array([ 6., inf]))
    """
    true, guess, new = (np.asarray(a, dtype=float) for a in (measured, predicted, new_predicted))
    codes, _ = pd.factorize(np.concatenate([np.asarray(g, dtype=object) for g in (groups, new_groups)]))
    group_of, new_group_of = np.split(codes, [np.size(groups)])
    low, high = conformal_interval([], [], new, level=level, scale=scale)
    for group in np.unique(new_group_of[new_group_of >= 0]):
        known, wanted = group_of == group, new_group_of == group
        low[wanted], high[wanted] = conformal_interval(true[known], guess[known], new[wanted], level=level, scale=scale)
    return low, high


def coverage(measured: ArrayLike, low: ArrayLike, high: ArrayLike) -> float:
    """The share of the `measured` copies that lie within their limits, `low` and `high`.

    >>> coverage([1, 5], low=[0, 0], high=[2, 2])
    0.5
    """
    true, lows, highs = complete(measured, low, high)
    # A measurement that ties with the calibration residual must not fall out by rounding.
    return mean((lows - 1e-9 <= true) & (true <= highs + 1e-9))
