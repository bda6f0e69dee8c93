"""Every metric, as a function on plain arrays. A label is 1 (event), 0 (normal) or NaN (missing, and left out).

An undefined result is NaN. Importing scikit-learn or scipy.stats takes longer than a whole text summary, so
they are imported inside the functions that use them, and a summary calls none of those.
"""

# ruff: noqa: F401
from evalkit.metrics.calibration import (
    N_FOLDS,
    Fitter,
    break_even,
    brier_score,
    cross_fit,
    fit_isotonic,
    fit_mean,
    fit_median,
    fit_platt,
    lineage_folds,
    log_loss,
    reliability,
)
from evalkit.metrics.copies import (
    Scale,
    bland_altman,
    conformal_interval,
    conformal_interval_by_group,
    conformal_quantile,
    coverage,
    fit_scale,
    mae,
    mape,
    r_squared,
    rmse,
    scale_factor,
)
from evalkit.metrics.counts import (
    RATES,
    Counts,
    average,
    balanced_accuracy,
    confusion_matrix,
    count,
    count_by,
    per_class,
    ppv_at_prevalence,
)
from evalkit.metrics.paired import (
    PLATEAU,
    STILL_IMPROVING,
    UNRESOLVED,
    PairedDifference,
    Plateau,
    difference_of_gains,
    paired_difference,
    paired_differences,
    plateau,
    seed_mean_interval,
    what_would_resolve,
)
from evalkit.metrics.ranking import (
    average_precision,
    cumulative_gains,
    gini,
    ks_statistic,
    lift,
    precision_recall_curve,
    propose_threshold,
    roc_auc,
    roc_curve,
    score_bands,
    threshold_sweep,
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
    mcc_difference,
    paired_cells,
    regression_p,
)
from evalkit.metrics.uncertainty import (
    DRAWS,
    MIN_CLUSTERS,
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

# So that `help(metrics)` shows the functions.
__all__ = [name for name, value in vars().items() if callable(value)]
