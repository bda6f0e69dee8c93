"""Turning a signal into a probability, and scoring probabilities. Samples with NaN are left out."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from evalkit.metrics.arrays import Floats, as_labels, complete, mean
from evalkit.metrics.folds import Predictor
from evalkit.metrics.independent import wilson

SIGNAL_FLOOR = 0.001
PROBABILITY_CLIP = 0.0001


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
    """Platt scaling: a logistic curve in the log signal, signals under 0.001 being raised to it.

    Platt's smoothed targets keep the fit finite where the signal separates the classes. The slope may
    be negative, so pass a deletion's signal as it is. Flat for a constant signal; undefined without samples.
    """
    from scipy.special import expit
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
    model = LogisticRegression(C=np.inf, tol=1e-6).fit(
        np.tile(distinct, 2)[:, None],
        np.repeat([1, 0], len(distinct)),
        sample_weight=np.r_[np.bincount(which, targets), np.bincount(which, 1 - targets)],
    )
    return lambda new: expit(model.intercept_[0] + model.coef_[0, 0] * _log_signal(new))


def fit_isotonic(truth: ArrayLike, signal: ArrayLike, *, increasing: bool = True) -> Predictor:
    """The best monotone curve from signal to probability, flat beyond the signals it saw.

    Undefined without samples.
    """
    from sklearn.isotonic import IsotonicRegression

    labels, signals = complete(as_labels(truth), signal)
    distinct, which, n = np.unique(signals, return_inverse=True, return_counts=True)
    if len(distinct) < 2:
        return _flat(mean(labels))
    model = IsotonicRegression(increasing=increasing).fit(distinct, np.bincount(which, labels) / n, n)
    return lambda new: np.interp(new, model.X_thresholds_, model.y_thresholds_)


def log_loss(truth: ArrayLike, probability: ArrayLike) -> float:
    """The mean of -ln(probability given to the true class), clipped to [0.0001, 0.9999]. 0 is best."""
    labels, chance = _forecasts(truth, probability)
    given = np.where(labels == 1, chance, 1 - chance)
    return mean(-np.log(np.clip(given, PROBABILITY_CLIP, 1 - PROBABILITY_CLIP)))


def brier_score(truth: ArrayLike, probability: ArrayLike) -> float:
    """The mean of (probability - label)^2, from 0 (best) to 1. Undefined without samples."""
    labels, chance = _forecasts(truth, probability)
    return mean((chance - labels) ** 2)


def reliability(truth: ArrayLike, probability: ArrayLike, *, bins: int = 10) -> pd.DataFrame:
    """The mean `predicted` probability and the `observed` event rate in each occupied bin of equal width."""
    labels, chance = _forecasts(truth, probability)
    which = np.searchsorted(np.linspace(0, 1, bins + 1)[1:-1], chance)
    n, predicted, events = (np.bincount(which, weights, bins) for weights in (None, chance, labels))
    n, predicted, events = n[n > 0], predicted[n > 0], events[n > 0]
    low, high = wilson(events, n)
    observed = {"observed": events / n, "observed_low": low, "observed_high": high}
    return pd.DataFrame({"n": n, "predicted": predicted / n, **observed})
