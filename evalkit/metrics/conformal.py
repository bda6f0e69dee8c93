"""Split conformal intervals around predicted copy numbers."""

import math
from typing import Literal

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from evalkit.metrics.arrays import Floats, complete, mean

Scale = Literal["absolute", "log"]
# Keeps the logarithm of an absent gene finite.
LOG_OFFSET = 0.1


def conformal_quantile(residuals: ArrayLike, *, level: float = 0.9) -> float:
    """The ceil((n + 1) level)-th smallest of n absolute residuals; infinite where n is too small."""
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
    """Limits around `new_predicted`, from calibration samples that the predictor was not fitted on.

    On the `log` scale, residuals are of ln(copies + 0.1), so the width grows with the copy number.
    No limit is below 0. Coverage is marginal: it holds overall, not within each group.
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
    """`conformal_interval` calibrated within each group.

    Unbounded for a group with too few samples, and for a sample with no group.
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
    """The share of measurements within their limits. Undefined without samples."""
    true, lows, highs = complete(measured, low, high)
    # A measurement that ties with the calibration residual must not fall out by rounding.
    return mean((lows - 1e-9 <= true) & (true <= highs + 1e-9))
