"""Every metric, as a function on plain arrays. Labels are 1 (event), 0 (normal) or NaN (missing).

scikit-learn is imported inside the functions that use it, so that a text summary never pays for it.
"""

from evalkit.metrics.calibration import brier_score, fit_isotonic, fit_platt, log_loss, reliability
from evalkit.metrics.clones import benjamini_hochberg, fisher_excess, flag_groups
from evalkit.metrics.conformal import (
    conformal_interval,
    conformal_interval_by_group,
    conformal_quantile,
    coverage,
)
from evalkit.metrics.copy_error import bland_altman, fit_scale, mae, mape, r_squared, rmse, scale_factor
from evalkit.metrics.counts import Counts, count, count_by, ppv_at_prevalence
from evalkit.metrics.folds import cross_fit, fit_mean, fit_median, lineage_folds
from evalkit.metrics.independent import intervals, mcc_interval, wilson
from evalkit.metrics.lineages import lineage_intervals
from evalkit.metrics.multiclass import average, balanced_accuracy, confusion_matrix, per_class
from evalkit.metrics.paired import error_change, holm, mcc_difference, paired_cells
from evalkit.metrics.ranking import (
    average_precision,
    gini,
    ks_statistic,
    precision_recall_curve,
    roc_auc,
    roc_curve,
)
from evalkit.metrics.thresholds import break_even, propose_threshold, threshold_sweep
from evalkit.metrics.triage import cumulative_gains, lift, score_bands

__all__ = [
    "Counts",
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
    "log_loss",
    "mae",
    "mape",
    "mcc_difference",
    "mcc_interval",
    "paired_cells",
    "per_class",
    "ppv_at_prevalence",
    "precision_recall_curve",
    "propose_threshold",
    "r_squared",
    "reliability",
    "rmse",
    "roc_auc",
    "roc_curve",
    "scale_factor",
    "score_bands",
    "threshold_sweep",
    "wilson",
]
