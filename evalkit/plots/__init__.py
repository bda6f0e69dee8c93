"""Finished tables to figures. Each function returns a figure, or None where there is nothing to draw."""

from evalkit.plots.cohort import composition, flow, prevalence, source_agreement
from evalkit.plots.copy_number import conformal_coverage, copy_agreement, residuals
from evalkit.plots.curves import gains_and_bands, ppv_by_prevalence, reliability, roc_and_precision_recall, sweep
from evalkit.plots.forest import differences, forest, subsets
from evalkit.plots.groups import funnel, largest_sts
from evalkit.plots.outcomes import confusion, members
from evalkit.plots.scaling import scaling
from evalkit.plots.signal import signal_histogram, signal_percentiles, transitions

__all__ = [
    "composition",
    "conformal_coverage",
    "confusion",
    "copy_agreement",
    "differences",
    "flow",
    "forest",
    "funnel",
    "gains_and_bands",
    "largest_sts",
    "members",
    "ppv_by_prevalence",
    "prevalence",
    "reliability",
    "residuals",
    "roc_and_precision_recall",
    "scaling",
    "signal_histogram",
    "signal_percentiles",
    "source_agreement",
    "subsets",
    "sweep",
    "transitions",
]
