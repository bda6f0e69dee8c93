"""Every metric, as a function on plain arrays. A label is 1 (event), 0 (normal) or NaN (missing, and left out).

An undefined result is NaN. Importing scikit-learn or scipy.stats takes longer than a whole text summary, so
they are imported inside the functions that use them, and a summary calls none of those.
"""

from evalkit.metrics.calibration import brier_score, fit_isotonic, fit_platt, log_loss, reliability
from evalkit.metrics.conformal import (
    Scale,
    conformal_interval,
    conformal_interval_by_group,
    conformal_quantile,
    coverage,
)
from evalkit.metrics.copy_error import bland_altman, fit_scale, mae, mape, r_squared, rmse, scale_factor
from evalkit.metrics.counts import RATES, Counts, count, count_by, ppv_at_prevalence
from evalkit.metrics.folds import N_FOLDS, Fitter, cross_fit, fit_mean, fit_median, lineage_folds
from evalkit.metrics.jackknife import MIN_CLUSTERS
from evalkit.metrics.multiclass import average, balanced_accuracy, confusion_matrix, per_class
from evalkit.metrics.paired import PairedDifference, mcc_difference, paired_cells, paired_difference, paired_differences
from evalkit.metrics.ranking import average_precision, gini, ks_statistic, precision_recall_curve, roc_auc, roc_curve
from evalkit.metrics.scaling import (
    PLATEAU,
    STILL_IMPROVING,
    UNRESOLVED,
    Plateau,
    difference_of_gains,
    plateau,
    seed_mean_interval,
)
from evalkit.metrics.significance import (
    FALSE_DISCOVERY,
    MIN_ODDS_RATIO,
    MIN_TESTED,
    benjamini_hochberg,
    error_change,
    fisher_excess,
    flag_groups,
    holm,
    regression_p,
)
from evalkit.metrics.thresholds import break_even, propose_threshold, threshold_sweep
from evalkit.metrics.triage import cumulative_gains, lift, score_bands
from evalkit.metrics.uncertainty import (
    DRAWS,
    Z_95,
    Estimate,
    intervals,
    lineage_intervals,
    lineage_intervals_by,
    mcc_interval,
    ppv_band,
    wilson,
)
from evalkit.metrics.verification import two_phase

__all__ = [
    "DRAWS",
    "FALSE_DISCOVERY",
    "MIN_CLUSTERS",
    "MIN_ODDS_RATIO",
    "MIN_TESTED",
    "N_FOLDS",
    "PLATEAU",
    "RATES",
    "STILL_IMPROVING",
    "UNRESOLVED",
    "Z_95",
    "Counts",
    "Estimate",
    "Fitter",
    "PairedDifference",
    "Plateau",
    "Scale",
    "average",
    "average_precision",
    "balanced_accuracy",
    "benjamini_hochberg",
    "bland_altman",
    "break_even",
    "brier_score",
    "conformal_interval",
    "conformal_interval_by_group",
    "conformal_quantile",
    "confusion_matrix",
    "count",
    "count_by",
    "coverage",
    "cross_fit",
    "cumulative_gains",
    "difference_of_gains",
    "error_change",
    "fisher_excess",
    "fit_isotonic",
    "fit_mean",
    "fit_median",
    "fit_platt",
    "fit_scale",
    "flag_groups",
    "gini",
    "holm",
    "intervals",
    "ks_statistic",
    "lift",
    "lineage_folds",
    "lineage_intervals",
    "lineage_intervals_by",
    "log_loss",
    "mae",
    "mape",
    "mcc_difference",
    "mcc_interval",
    "paired_cells",
    "paired_difference",
    "paired_differences",
    "per_class",
    "plateau",
    "ppv_at_prevalence",
    "ppv_band",
    "precision_recall_curve",
    "propose_threshold",
    "r_squared",
    "regression_p",
    "reliability",
    "rmse",
    "roc_auc",
    "roc_curve",
    "scale_factor",
    "score_bands",
    "seed_mean_interval",
    "threshold_sweep",
    "two_phase",
    "wilson",
]
