"""The style, `forest`, and what several notebooks share. Every other figure is drawn in its notebook's cell."""

from evalkit.plots.parts import legend, name_rows, pick_genes, rows_height, short_names, signal_scale
from evalkit.plots.scores import forest
from evalkit.plots.sides import error_shares, signal_counts, signal_histogram
from evalkit.plots.style import use_style

__all__ = [
    "error_shares",
    "forest",
    "legend",
    "name_rows",
    "pick_genes",
    "rows_height",
    "short_names",
    "signal_counts",
    "signal_histogram",
    "signal_scale",
    "use_style",
]
