"""Estimates with their intervals, a row for each gene."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from evalkit.analyses.comparisons import NOT_COMPARABLE
from evalkit.plots import panels
from evalkit.plots.style import BLUE, COLOURS, GREY, INK, PALE, house_style
from evalkit.wording import percent

MARKERS = "osD^vPX"
WIDEST_IN_VIEW = 0.9
PAGE_HEIGHT = 8.2  # inches


@house_style()
def forest(
    table: pd.DataFrame,
    scores: Sequence[str] = ("mcc", "fnr", "fpr", "ppv"),
    *,
    hue: str | None = None,
    ax: Axes | None = None,
) -> Figure | None:
    """A panel for each score and a row for each gene, with every interval that the table holds.

    Parameters
    ----------
    table
        A table with `gene` and the scores, such as `run.metrics` or `study.comparisons`. Limits are read
        from `<score>_low` and `<score>_high`, and those for new lineages from the same names with `_st`.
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
    >>> len(forest(run.metrics.sort_values("mcc")).axes)
    4
    >>> figure = forest(run.seen_and_unseen, ["mcc", "fnr"], hue="subset")
    """
    scores = [scores] if isinstance(scores, str) else list(scores)
    if ax is not None and len(scores) > 1:
        raise ValueError('One panel holds one score: give scores=["mcc"], or leave out ax')
    if table[scores].isna().all(axis=None):
        return None
    row_of, row_names = pd.factorize(_row_names(table, hue))
    hue_of, hue_names = pd.factorize(table[hue] if hue else np.zeros(len(table)), use_na_sentinel=False)
    places = row_of + 0.8 * ((hue_of + 0.5) / len(hue_names) - 0.5)
    looks: list[dict[str, Any]] = [
        {"color": COLOURS[index % len(COLOURS)], "marker": MARKERS[(index + index // len(COLOURS)) % len(MARKERS)]}
        for index in range(len(hue_names))
    ]
    incomparable = table.reindex(columns=["verdict"])["verdict"].eq(NOT_COMPARABLE).to_numpy()
    roomy = 0.075 * len(row_names) * (len(hue_names) + 0.5)
    height = max(panels.height_of(len(row_names)), min(roomy, PAGE_HEIGHT))
    if roomy > PAGE_HEIGHT:
        looks = [look | {"markersize": 2.5} for look in looks]
    if ax is None:
        figure = panels.new_figure(0.9 + height)
        axes = list(figure.subplots(1, len(scores), sharey=True, squeeze=False).flat)
    else:
        figure, axes = ax.figure.figure, [ax]

    for panel, score in zip(axes, scores, strict=True):
        for index, look in enumerate(looks):
            panels.estimates(panel, table[hue_of == index], score, places[hue_of == index], **look)
        panel.plot(table[score][incomparable], places[incomparable], **panels.HOLLOW)
        for place in places[table[score].isna()]:
            panels.mark_gap(panel, place)
        if hue:
            between = np.arange(len(row_names) - 1) + 0.5
            panel.hlines(between, 0, 1, transform=panel.get_yaxis_transform(), color=PALE, linewidth=0.5)
        _score_axis(panel, table, score)
        panel.yaxis.set_visible(panel is axes[0])
    panels.name_rows(axes[0], panels.short_names(row_names, 36), italic=True)

    labels = panels.short_names(hue_names, 40) if hue else []
    keys = [panels.key(label, linestyle="", **look) for label, look in zip(labels, looks, strict=False)]
    keys += panels.interval_keys(table, scores)
    if incomparable.any():
        keys.append(panels.key(NOT_COMPARABLE, **panels.HOLLOW))
    if ax is None:
        panels.legend(figure, keys)
    elif keys:
        ax.legend(handles=keys)
    return figure


def _row_names(table: pd.DataFrame, hue: str | None) -> pd.Series:
    """The gene and, where a gene has several rows, the columns that tell them apart, such as tier and cohort."""
    names = table["gene"].astype(str)
    fixed = [table[hue]] if hue else []

    def n_distinct(labels: pd.Series) -> int:
        return len(set(zip(labels, *fixed, strict=True)))

    for column in table.columns:
        if n_distinct(names) == len(table):
            break
        longer = names + ", " + table[column].map(str).astype(str)
        if n_distinct(longer) > n_distinct(names):
            names = longer
    return names


def _score_axis(ax: Axes, table: pd.DataFrame, score: str) -> None:
    """An axis that keeps the perfect score in view, and spans enough that small differences look small."""
    if score.endswith("_diff"):
        ax.axvline(0, color=GREY, linewidth=0.7, zorder=1)
        in_view = [-0.02, 0.02]
    elif score in ("fnr", "fpr"):
        in_view = [0, 0.1]
    else:
        in_view = [0.8, 1]
    in_view += table[score].tolist()
    for suffix in panels.INTERVALS:
        limits = table.filter([f"{score}_low{suffix}", f"{score}_high{suffix}"])
        # One lineage can stretch an interval over every value. It runs off the axis, and does not squeeze the rest.
        informative = limits.max(axis=1) - limits.min(axis=1) <= WIDEST_IN_VIEW
        in_view += limits[informative].to_numpy().ravel().tolist()
    low, high = np.nanmin(in_view), np.nanmax(in_view)
    ax.set_xlim(low - 0.05 * (high - low), high + 0.05 * (high - low))
    ax.set_xlabel(panels.SCORE_LABELS.get(score, score))
    panels.few_ticks(ax.xaxis, 5 if score.endswith("_diff") else 4)
    ax.grid(axis="x", color=PALE, linewidth=0.4)


@house_style()
def prevalence(table: pd.DataFrame, *, ax: Axes | None = None) -> Figure | None:
    """The share of samples with a true event, for each gene.

    Parameters
    ----------
    table
        `run.prevalence`.
    ax
        The panel to draw in.

    Examples
    --------
    >>> import evalkit
    >>> figure = prevalence(evalkit.load_study().lead.prevalence.sort_values("prevalence"))
    """
    known = table["prevalence"].notna().to_numpy()
    if not known.any():
        return None
    figure, ax = panels.one_panel(ax, 0.6 + panels.height_of(len(table)))
    rows, places = table[known], np.flatnonzero(known).tolist()
    ax.barh(places, rows["prevalence"], color=BLUE, alpha=0.6, height=0.7, linewidth=0)
    limits = panels.segments(rows["prevalence_low"], rows["prevalence_high"])
    ax.plot(limits, panels.segments(places, places), color=INK, linewidth=0.8)
    for place, row in zip(places, rows.itertuples(), strict=True):
        label = f"  {percent(row.prevalence)} ({row.n_events:,.0f} of {row.n_truth:,.0f})"
        ax.text(row.prevalence_high, place, label, va="center", size=7)
    for place in np.flatnonzero(~known).tolist():
        panels.mark_gap(ax, place)
    panels.name_rows(ax, panels.short_names(table["gene"]), italic=True)
    ax.set(xlabel="Samples with a true event", xlim=(0, min(1, 1.3 * rows["prevalence_high"].max())))
    panels.few_ticks(ax.xaxis, 5)
    panels.percent_ticks(ax.xaxis)
    return figure
