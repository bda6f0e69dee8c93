"""Tables to figures. Each function returns an ordinary matplotlib figure, or None with nothing to draw.

A table may be sorted, filtered or read back from its TSV: rows and panels follow the table's own order.
Simple figures need none of this. Draw them with seaborn from `run.records`, as the notebooks do.
"""

from evalkit.plots.groups import by_group, funnel, largest_sts
from evalkit.plots.panels import short_names, signal_scale
from evalkit.plots.scores import forest, plateau, prevalence, scaling
from evalkit.plots.signal import curves, measurements, ppv_by_prevalence, signal_histogram, sweep
from evalkit.plots.style import use_style

__all__ = [
    "by_group",
    "curves",
    "forest",
    "funnel",
    "largest_sts",
    "measurements",
    "plateau",
    "ppv_by_prevalence",
    "prevalence",
    "scaling",
    "short_names",
    "signal_histogram",
    "signal_scale",
    "sweep",
    "use_style",
]
