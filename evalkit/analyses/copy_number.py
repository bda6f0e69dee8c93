"""The signal as a copy number, against measured copies. An assembly's count is no such measurement."""

from typing import Any

import numpy as np
import pandas as pd

from evalkit import metrics
from evalkit.analyses.tables import MIN_SAMPLES, Rows, fold_note, folds_of, per_gene, require, require_signal
from evalkit.analyses.verification import measured_records
from evalkit.frames import About, GeneRow
from evalkit.metrics import N_FOLDS, Scale

ERROR_COLUMNS = "n mae rmse r_squared mape bias agreement_low agreement_high"
SCALES: tuple[Scale, ...] = ("absolute", "log")
MAGNITUDES = {0.5: "under 0.5", 2: "0.5 to 2", 5: "2 to 5", np.inf: "5 and over"}


@per_gene("sample_id st species fold measured signal predicted residual")
def predictions(records: pd.DataFrame, gene: GeneRow, about: About) -> Rows:
    """Each measured sample, and its signal rescaled by a factor from other lineages."""
    rows = measured_records(records, gene, about).dropna(subset="signal")
    require_signal(gene)
    require(len(rows) >= MIN_SAMPLES, f"fewer than {MIN_SAMPLES} samples have a measurement and a signal")
    require(rows["signal"].nunique() > 1, "the signal is constant")
    folds = folds_of(rows, about)
    predicted = metrics.cross_fit(metrics.fit_scale, rows["measured"], rows["signal"], folds)
    rows = rows[["sample_id", "st", "species", "measured", "signal"]]
    return rows.assign(fold=folds, predicted=predicted, residual=predicted - rows["measured"])


def _arrays(rows: pd.DataFrame) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    return rows["measured"].to_numpy(), rows["signal"].to_numpy(), rows["fold"].to_numpy(dtype=int)


def _errors(measured: Any, predicted: Any) -> dict[str, float]:
    bias, low, high = metrics.bland_altman(measured, predicted)
    scores = {name: getattr(metrics, name)(measured, predicted) for name in ("mae", "rmse", "r_squared", "mape")}
    return {"n": len(measured), **scores, "bias": bias, "agreement_low": low, "agreement_high": high}


@per_gene(f"predictor factor {ERROR_COLUMNS}")
def copy_error(copy_predictions: pd.DataFrame, gene: GeneRow, samples: pd.DataFrame) -> Rows:
    """The error of the raw and the rescaled signal, and of two baselines."""
    measured, signal, folds = _arrays(copy_predictions)
    factor = metrics.scale_factor(measured, signal)
    mean, median = (
        _errors(measured, metrics.cross_fit(fit, measured, signal, folds))
        for fit in (metrics.fit_mean, metrics.fit_median)
    )
    return [
        {"predictor": "raw signal", **_errors(measured, signal)},
        {"predictor": "rescaled, in-sample", "factor": factor, **_errors(measured, factor * signal)},
        {"predictor": "rescaled, held-out", **_errors(measured, copy_predictions["predicted"]), **fold_note(samples)},
        # The mean is the best constant for squared error, and the median for absolute error.
        {"predictor": "best constant, held-out", **mean, "mae": median["mae"], "mape": median["mape"]},
        {"predictor": "one copy", **_errors(measured, np.ones(len(measured)))},
    ]


def _large_groups(labels: pd.Series, about: About) -> list[tuple[str, np.ndarray]]:
    """The positions in each group of `min_group_n` or more, largest first."""
    large = [(name, at) for name, at in labels.groupby(labels).indices.items() if len(at) >= about.min_group_n]
    return sorted(large, key=lambda group: -len(group[1]))


@per_gene(f"grouping group {ERROR_COLUMNS}")
def copy_error_by_group(copy_predictions: pd.DataFrame, gene: GeneRow, about: About) -> Rows:
    """The held-out error by predicted copies, by species and by ST."""
    measured, predicted = copy_predictions["measured"].to_numpy(), copy_predictions["predicted"].to_numpy()
    band = np.searchsorted(list(MAGNITUDES), predicted, side="right")
    groups = {
        "predicted copies": [(name, np.flatnonzero(band == i)) for i, name in enumerate(MAGNITUDES.values())],
        "species": _large_groups(copy_predictions["species"], about),
        "ST": _large_groups(copy_predictions["st"], about),
    }
    return [
        {"grouping": grouping, "group": name, **_errors(measured[at], predicted[at])}
        for grouping, members in groups.items()
        for name, at in members
        if len(at)
    ]


def _marginal_limits(rows: pd.DataFrame, level: float) -> dict[Scale, np.ndarray]:
    """Each fold is scored with a factor from two other folds, and residuals from the remaining two."""
    measured, signal, folds = _arrays(rows)
    limits = {scale: np.empty((2, len(rows))) for scale in SCALES}
    for fold in range(N_FOLDS):
        ahead = (folds - fold) % N_FOLDS
        scoring, fitting, calibrating = ahead == 0, (ahead == 1) | (ahead == 2), ahead > 2
        predicted = metrics.fit_scale(measured[fitting], signal[fitting])(signal)
        for scale in SCALES:
            limits[scale][:, scoring] = metrics.conformal_interval(
                measured[calibrating], predicted[calibrating], predicted[scoring], level=level, scale=scale
            )
    require(np.isfinite(limits["absolute"]).all(), "too few measurements: the intervals are unbounded")
    return limits


@per_gene("scale level n coverage median_width")
def conformal(copy_predictions: pd.DataFrame, gene: GeneRow, samples: pd.DataFrame, about: About) -> Rows:
    """The coverage and width of split conformal intervals, over all measured samples."""
    return [
        {
            "scale": scale,
            "level": about.conformal_level,
            "n": len(copy_predictions),
            "coverage": metrics.coverage(copy_predictions["measured"], low, high),
            "median_width": np.median(high - low),
            **fold_note(samples),
        }
        for scale, (low, high) in _marginal_limits(copy_predictions, about.conformal_level).items()
    ]


@per_gene("st scale level n coverage coverage_groupwise")
def conformal_by_st(copy_predictions: pd.DataFrame, gene: GeneRow, about: About) -> Rows:
    """Coverage within each ST, before and after calibrating each half of it on its other half."""
    rows, level = copy_predictions, about.conformal_level
    limits, groups = _marginal_limits(rows, level), _large_groups(rows["st"], about)
    require(groups, f"no ST has {about.min_group_n} measured samples")
    measured, predicted = rows["measured"].to_numpy(), rows["predicted"].to_numpy()
    sts = pd.factorize(rows["st"])[0]
    large = np.isin(np.arange(len(rows)), np.concatenate([at for _, at in groups]))
    shuffled = np.random.default_rng(about.seed).permutation(len(rows))
    first = pd.Series(shuffled).groupby(sts).rank().to_numpy() % 2 == 0
    results = []
    for scale in SCALES:
        within = np.full((2, len(rows)), np.nan)
        for known, new in ((large & first, large & ~first), (large & ~first, large & first)):
            within[:, new] = metrics.conformal_interval_by_group(
                measured[known], predicted[known], sts[known], predicted[new], sts[new], level=level, scale=scale
            )
        for name, at in groups:
            row = {"st": name, "scale": scale, "level": level, "n": len(at)}
            row["coverage"] = metrics.coverage(measured[at], *limits[scale][:, at])
            # An unbounded interval covers everything and says nothing.
            if np.isfinite(within[:, at]).all():
                row["coverage_groupwise"] = metrics.coverage(measured[at], *within[:, at])
            else:
                row["note"] = "an ST with too few measurements cannot calibrate itself"
            results.append(row)
    return results
