"""The signal as a copy number, against measured copies. An assembly's count is no such measurement."""

from typing import Any

import numpy as np
import pandas as pd

from evalkit import metrics
from evalkit.analyses.tables import (
    MIN_SAMPLES,
    Rows,
    extreme,
    fold_note,
    folds_of,
    joined,
    once_per_gene,
    per_gene,
    range_sentence,
    require,
    require_signal,
)
from evalkit.analyses.verification import require_measurements
from evalkit.inputs.cohort import Cohort
from evalkit.inputs.gene_data import GeneData
from evalkit.metrics import N_FOLDS, Scale
from evalkit.wording import listing, percent

ERROR_COLUMNS = "n mae rmse r_squared mape bias agreement_low agreement_high"
HELD_OUT, BEST_CONSTANT, ONE_COPY = "rescaled, held-out", "best constant, held-out", "one copy"
SCALES: tuple[Scale, ...] = ("absolute", "log")
MAGNITUDES = {0.5: "under 0.5", 2: "0.5 to 2", 5: "2 to 5", np.inf: "5 and over"}


@once_per_gene
def _predictions(cohort: Cohort, data: GeneData) -> pd.DataFrame:
    require_measurements(cohort, data)
    require_signal(data)
    usable = ~np.isnan(data.measured_copies + data.signal)
    require(usable.sum() >= MIN_SAMPLES, f"fewer than {MIN_SAMPLES} samples have a measurement and a signal")
    measured, signal = data.measured_copies[usable], data.signal[usable]
    require(np.ptp(signal) > 0, "the signal is constant")
    folds = folds_of(cohort, usable)
    predicted = metrics.cross_fit(metrics.fit_scale, measured, signal, folds)
    rows = cohort.samples.loc[usable, ["sample_id", "st", "species"]].reset_index(drop=True)
    return rows.assign(fold=folds, measured=measured, signal=signal, predicted=predicted, residual=predicted - measured)


@per_gene("sample_id st species fold measured signal predicted residual")
def predictions(cohort: Cohort, data: GeneData) -> Rows:
    """Each measured sample, and its signal rescaled by a factor from other lineages."""
    return _predictions(cohort, data)


def _errors(measured: Any, predicted: Any) -> dict[str, float]:
    bias, low, high = metrics.bland_altman(measured, predicted)
    scores = {name: getattr(metrics, name)(measured, predicted) for name in ("mae", "rmse", "r_squared", "mape")}
    return {"n": len(measured), **scores, "bias": bias, "agreement_low": low, "agreement_high": high}


@per_gene(f"predictor factor {ERROR_COLUMNS}")
def copy_error(cohort: Cohort, data: GeneData) -> Rows:
    """The error of the raw and the rescaled signal, and of two baselines."""
    rows = _predictions(cohort, data)
    measured, signal, folds = (rows[column].to_numpy() for column in ("measured", "signal", "fold"))
    factor = metrics.scale_factor(measured, signal)
    mean, median = (
        _errors(measured, metrics.cross_fit(fit, measured, signal, folds))
        for fit in (metrics.fit_mean, metrics.fit_median)
    )
    return [
        {"predictor": "raw signal", **_errors(measured, signal)},
        {"predictor": "rescaled, in-sample", "factor": factor, **_errors(measured, factor * signal)},
        {"predictor": HELD_OUT, **_errors(measured, rows["predicted"]), **fold_note(cohort)},
        # The mean is the best constant for squared error, and the median for absolute error.
        {"predictor": BEST_CONSTANT, **mean, "mae": median["mae"], "mape": median["mape"]},
        {"predictor": ONE_COPY, **_errors(measured, np.ones(len(rows)))},
    ]


def copy_error_sentence(table: pd.DataFrame) -> str:
    held_out = table[table["predictor"] == HELD_OUT]
    if held_out.empty:
        return ""
    # Where most isolates have one copy, a constant has a small MAE whatever the signal is worth. RMSE is fairer.
    constant = table[table["predictor"].isin([BEST_CONSTANT, ONE_COPY])].groupby("gene", observed=True)["rmse"].min()
    beaten = [row.gene for row in held_out.itertuples() if constant[row.gene] <= row.rmse]
    return joined(
        range_sentence(held_out, "mae", "Out of fold, the MAE in copies"),
        range_sentence(held_out, "r_squared", "R²"),
        f"For {listing(beaten)}, the signal gives the number of copies with an RMSE no smaller than a constant's; "
        "it may still tell events from normal samples."
        if beaten
        else "",
        "These errors describe the measured isolates alone.",
    )


def _large_groups(cohort: Cohort, labels: pd.Series) -> list[tuple[str, np.ndarray]]:
    """The positions in each group of `min_group_n` or more, largest first."""
    groups = labels.groupby(labels).indices.items()
    large = [(name, at) for name, at in groups if len(at) >= cohort.spec.settings.min_group_n]
    return sorted(large, key=lambda group: -len(group[1]))


@per_gene(f"grouping group {ERROR_COLUMNS}")
def copy_error_by_group(cohort: Cohort, data: GeneData) -> Rows:
    """The held-out error by predicted copies, by species and by ST."""
    rows = _predictions(cohort, data)
    measured, predicted = rows["measured"].to_numpy(), rows["predicted"].to_numpy()
    band = np.searchsorted(list(MAGNITUDES), predicted, side="right")
    groups = {
        "predicted copies": [(name, np.flatnonzero(band == i)) for i, name in enumerate(MAGNITUDES.values())],
        "species": _large_groups(cohort, rows["species"]),
        "ST": _large_groups(cohort, rows["st"]),
    }
    return [
        {"grouping": grouping, "group": name, **_errors(measured[at], predicted[at])}
        for grouping, members in groups.items()
        for name, at in members
        if len(at)
    ]


@once_per_gene
def _marginal_limits(cohort: Cohort, data: GeneData) -> dict[Scale, np.ndarray]:
    """Each fold is scored with a factor from two other folds, and residuals from the remaining two."""
    rows, level = _predictions(cohort, data), cohort.spec.settings.conformal_level
    measured, signal, folds = (rows[column].to_numpy() for column in ("measured", "signal", "fold"))
    limits = {scale: np.empty((2, len(rows))) for scale in SCALES}
    for fold in range(N_FOLDS):
        ahead = (folds - fold) % N_FOLDS
        scoring, fitting, calibrating = ahead == 0, (ahead == 1) | (ahead == 2), ahead > 2
        predicted = metrics.fit_scale(measured[fitting], signal[fitting])(signal)
        for scale in SCALES:
            limits[scale][:, scoring] = metrics.conformal_interval(
                measured[calibrating], predicted[calibrating], predicted[scoring], level=level, scale=scale
            )
    return limits


def _require_bounded(limits: dict[Scale, np.ndarray]) -> None:
    require(np.isfinite(limits["absolute"]).all(), "too few measurements: the intervals are unbounded")


@per_gene("scale level n coverage median_width")
def conformal(cohort: Cohort, data: GeneData) -> Rows:
    """The coverage and width of split conformal intervals, over all measured samples."""
    measured, limits = _predictions(cohort, data)["measured"], _marginal_limits(cohort, data)
    _require_bounded(limits)
    return [
        {
            "scale": scale,
            "level": cohort.spec.settings.conformal_level,
            "n": len(measured),
            "coverage": metrics.coverage(measured, low, high),
            "median_width": np.median(high - low),
            **fold_note(cohort),
        }
        for scale, (low, high) in limits.items()
    ]


def conformal_sentence(table: pd.DataFrame) -> str:
    return range_sentence(table[table["scale"] == "log"], "coverage", "Overall coverage on the log scale", percent)


@per_gene("st scale level n coverage coverage_groupwise")
def conformal_by_st(cohort: Cohort, data: GeneData) -> Rows:
    """Coverage within each ST, before and after calibrating each half of it on its other half."""
    rows, limits = _predictions(cohort, data), _marginal_limits(cohort, data)
    _require_bounded(limits)
    settings, groups = cohort.spec.settings, _large_groups(cohort, rows["st"])
    require(groups, f"no ST has {settings.min_group_n} measured samples")
    measured, predicted = rows["measured"].to_numpy(), rows["predicted"].to_numpy()
    labels = pd.factorize(rows["st"])[0]
    large = np.isin(np.arange(len(rows)), np.concatenate([at for _, at in groups]))
    shuffled = np.random.default_rng(settings.seed).permutation(len(rows))
    first = pd.Series(shuffled).groupby(labels).rank().to_numpy() % 2 == 0
    results = []
    for scale in SCALES:
        within = np.full((2, len(rows)), np.nan)
        for known, new in ((large & first, large & ~first), (large & ~first, large & first)):
            within[:, new] = metrics.conformal_interval_by_group(
                measured[known],
                predicted[known],
                labels[known],
                predicted[new],
                labels[new],
                level=settings.conformal_level,
                scale=scale,
            )
        for name, at in groups:
            bounded = np.isfinite(within[:, at]).all()
            results.append(
                {
                    "st": name,
                    "scale": scale,
                    "level": settings.conformal_level,
                    "n": len(at),
                    "coverage": metrics.coverage(measured[at], *limits[scale][:, at]),
                    # An unbounded interval covers everything and says nothing.
                    "coverage_groupwise": metrics.coverage(measured[at], *within[:, at]) if bounded else np.nan,
                    "note": "" if bounded else "an ST with too few measurements cannot calibrate itself",
                }
            )
    return results


def conformal_by_st_sentence(table: pd.DataFrame) -> str:
    worst = extreme(table[table["scale"] == "log"].dropna(subset="coverage_groupwise"), "coverage")
    if worst is None:
        return ""
    return (
        f"Among STs large enough to calibrate alone, coverage is lowest for {worst.gene} in {worst.st} "
        f"({percent(worst.coverage)} of {worst.n:,.0f}), and {percent(worst.coverage_groupwise)} after doing so."
    )
