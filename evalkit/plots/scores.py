"""The forest plot: scores with their intervals, in a row for each gene."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from evalkit.analyses import glossary
from evalkit.analyses.comparisons import NOT_COMPARABLE
from evalkit.plots.parts import legend, name_rows, rows_height, short_names
from evalkit.plots.style import GREY, INK, PALE, Plot
from evalkit.run import Run
from evalkit.study import Study
from evalkit.wording import USELESS_WIDTH

MARKERS = "osD^vPX"
PAGE_HEIGHT = 8.2  # inches
# The suffix of each kind of interval's columns, with its label and the width of its line.
INTERVALS = {"": ("95% interval, these lineages", 2.6), "_st": ("95% interval, new lineages", 0.8)}
HOLLOW: dict = {"marker": "o", "markersize": 6, "mfc": "white", "mec": INK, "mew": 0.6, "linestyle": ""}


def forest(
    table: pd.DataFrame | Run | Study,
    scores: Sequence[str] = ("mcc", "fnr", "fpr", "ppv"),
    *,
    hue: str | None = None,
    ax: Axes | None = None,
) -> Figure | None:
    """A panel for each score and a row for each gene, with every interval that the table holds. None if all are N/A.

    Parameters
    ----------
    table
        A table with `gene` and the scores, such as `study.comparisons`; or a run or a study, for its `metrics`. Limits
        are read from `<score>_low` and `<score>_high`, and those for new lineages from the same names with `_st`.
    scores
        The columns to draw. One that ends in `_diff` gets a line at 0.
    hue
        A column whose values stand side by side within each gene's row.
    ax
        The panel to draw in, for a single score.

    Examples
    --------
    >>> import evalkit
    >>> run = evalkit.load_study().lead
    >>> len(forest(run).axes)
    4
    >>> figure = forest(run.seen_and_unseen, ["mcc", "fnr"], hue="subset")
    """
    table = table if isinstance(table, pd.DataFrame) else table.metrics
    scores = [scores] if isinstance(scores, str) else list(scores)
    if ax is not None and len(scores) > 1:
        raise ValueError('One panel holds one score: give scores=["mcc"], or leave out ax')
    if table[scores].isna().all(axis=None):
        return None
    row_of, row_names = pd.factorize(_row_names(table, hue))
    hue_of, hue_names = pd.factorize(table[hue] if hue else np.zeros(len(table)), use_na_sentinel=False)
    places = row_of + 0.8 * ((hue_of + 0.5) / len(hue_names) - 0.5)
    roomy = 0.07 * len(row_names) * (len(hue_names) + 0.5)
    thickness = 1 if roomy <= PAGE_HEIGHT else 0.5
    if ax is None:
        figure: Figure = Plot(0.9 + max(rows_height(len(row_names)), min(roomy, PAGE_HEIGHT)))
        axes = list(figure.subplots(1, len(scores), sharey=True, squeeze=False).flat)
    else:
        figure, axes = ax.figure.figure, [ax]

    incomparable = (table["verdict"] == NOT_COMPARABLE).to_numpy() if "verdict" in table else np.zeros(len(table), bool)
    for panel, score in zip(axes, scores, strict=True):
        values = table[score].to_numpy(float)
        limits = {suffix: table.filter([f"{score}_low{suffix}", f"{score}_high{suffix}"]) for suffix in INTERVALS}
        spans = {suffix: pair.to_numpy(float) for suffix, pair in limits.items() if pair.shape[1] == 2}
        for index, name in enumerate(short_names(hue_names, 40)):
            own, colour = hue_of == index, f"C{index}"
            for suffix, span in spans.items():
                # Separate strokes are quickest to draw as one broken line.
                x, y = np.c_[span[own], np.full(own.sum(), np.nan)].ravel(), places[own].repeat(3)
                panel.plot(x, y, color=colour, linewidth=thickness * INTERVALS[suffix][1], alpha=0.7)
            look: dict[str, Any] = {"color": colour, "mec": INK, "mew": 0.4, "label": name if hue else None}
            (points,) = panel.plot(values[own], places[own], MARKERS[index % len(MARKERS)], **look)
            points.set_markersize(thickness * points.get_markersize())
        if incomparable.any():
            panel.plot(values[incomparable], places[incomparable], label=NOT_COMPARABLE, **HOLLOW)
        # An undefined score says so, once for a row in which none is defined.
        for place in np.setdiff1d(row_of, row_of[~np.isnan(values)]):
            look = {"va": "center", "color": GREY, "size": "small", "in_layout": False}
            panel.text(0.02, place, "N/A", transform=panel.get_yaxis_transform(), **look)
        if hue:
            between = np.arange(len(row_names) - 1) + 0.5
            panel.hlines(between, 0, 1, transform=panel.get_yaxis_transform(), color=PALE, linewidth=0.5)
        _score_axis(panel, score, values, list(spans.values()))
        panel.xaxis.set_major_locator(MaxNLocator(2 + 9 // len(scores), steps=[1, 2, 5, 10]))
        panel.yaxis.set_visible(panel is axes[0])
    name_rows(axes[0], row_names)

    both_kinds = table.filter([f"{score}_low_st" for score in scores]).notna().any(axis=None)
    keys = [
        Line2D([], [], color=INK, label=label, linewidth=width) for label, width in INTERVALS.values() if both_kinds
    ]
    if ax is None:
        legend(figure, keys)
    elif handles := ax.get_legend_handles_labels()[0] + keys:
        ax.legend(handles=handles)
    return figure


def _row_names(table: pd.DataFrame, hue: str | None) -> pd.Series:
    """The gene and, where a gene has several rows, the columns that tell them apart, such as tier and cohort."""
    names = table["gene"].astype(str)
    fixed = [table[hue].map(str)] if hue else []

    def n_distinct(labels: pd.Series) -> int:
        return len(set(zip(labels, *fixed, strict=True)))

    for column in table.columns:
        if n_distinct(names) == len(table):
            break
        longer = names + ", " + table[column].map(str).astype(str)
        if n_distinct(longer) > n_distinct(names):
            names = longer
    return names


def _score_axis(ax: Axes, score: str, values: np.ndarray, spans: list[np.ndarray]) -> None:
    """An axis that keeps the perfect score in view, and spans enough that small differences look small."""
    if score.endswith("_diff"):
        ax.axvline(0, color=GREY, linewidth=0.7, zorder=1)
        least_view = [-0.02, 0.02]
    else:
        least_view = [0, 0.1] if score in ("fnr", "fpr") else [0.8, 1]
    # One lineage can stretch an interval over every value. It runs off the axis, and does not squeeze the rest.
    informative = [span[np.ptp(span, axis=1) <= USELESS_WIDTH].ravel() for span in spans]
    in_view = np.concatenate([least_view, values, *informative])
    low, high = np.nanmin(in_view), np.nanmax(in_view)
    ax.set_xlim(low - 0.05 * (high - low), high + 0.05 * (high - low))
    known = glossary.column(score)
    ax.set_xlabel(known.heading if known else score)
    ax.xaxis.set_major_formatter("{x:z,.10g}")
    ax.grid(axis="x", color=PALE, linewidth=0.4)
