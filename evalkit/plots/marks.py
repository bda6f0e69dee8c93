"""Ticks, labels and marks that several figures put on a panel."""

from collections.abc import Sequence
from typing import Any

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from evalkit.analyses.signal import stretch
from evalkit.plots.style import GREY, INK, SHADES, short


def name_rows(ax: Axes, names: Sequence[object], *, italic: bool = False, most: int = 28) -> None:
    """Label the rows of a horizontal chart, from the top down."""
    places = range(len(names))
    ax.set_yticks(places, [short(name, most) for name in names], style="italic" if italic else "normal")
    ax.set_ylim(places[-1] + 0.6, places[0] - 0.6)
    ax.tick_params(axis="y", length=0)


def unit_axis(axis: Any) -> None:
    """An axis from 0 to 1."""
    axis.set_ticks([0, 0.5, 1], ["0", "0.5", "1"])
    axis.set_view_interval(-0.03, 1.03, ignore=True)
    axis.axes.autoscale(False, axis=axis.axis_name)


def signal_axis(axis: Any, signal: np.ndarray | pd.Series, *, dense: bool = False) -> None:
    """Ticks for an axis on which `stretch(signal)` is drawn."""
    least, most = np.nanmin(signal), np.nanmax(signal)
    choices = ([0.25, 0.5, 1, 2, 4, 8, 16], [0, 0.1, 0.3, 1, 3, 10, 30, 100], [-10, -1, 0, 0.1, 1, 10, 100, 1000])
    span = stretch(most) - stretch(least)
    ticks = np.array(choices[0 if span < 3.5 and least > 0.1 else 1 if (dense or span < 5) and least >= 0 else 2])
    ticks = ticks[(ticks >= least) & (ticks <= most)]
    ticks = ticks if len(ticks) > 1 else np.unique([least, most])
    axis.set_ticks(stretch(ticks), [f"{tick:.4g}" for tick in ticks])


def log_axis(axis: Any, values: np.ndarray | pd.Series, form: str = "{:,.0f}") -> None:
    """Ticks for an axis on which `log10(values)` is drawn. Matplotlib's own log axes are slow to draw."""
    least, most = np.min(values), np.max(values)
    steps = [1] if most / least > 300 else [1, 2, 5]
    ticks = [step * 10.0**power for power in range(-4, 8) for step in steps if least <= step * 10.0**power <= most]
    ticks = ticks or [least]
    axis.set_ticks(np.log10(ticks), [form.format(tick) for tick in ticks])


def few_ticks(ax: Axes, *, integer: str = "") -> None:
    for axis in (ax.xaxis, ax.yaxis):
        if isinstance(locator := axis.get_major_locator(), mpl.ticker.MaxNLocator):
            locator.set_params(nbins=4, steps=[1, 2, 5, 10], integer=axis.axis_name in integer)
            if axis.axis_name in integer:
                axis.set_major_formatter("{x:,.0f}")


def mark_gap(ax: Axes, row: float | np.integer) -> None:
    """An undefined value shows as a gap that says so."""
    ax.text(0.5, float(row), "N/A", transform=ax.get_yaxis_transform(), ha="center", va="center", color=GREY, size=7)


def shaded_cells(ax: Axes, shade: np.ndarray, labels: Sequence[Sequence[str]], **text: Any) -> None:
    """A grid of cells shaded from 0 to 1, each with its label. NaN stays blank."""
    rows, columns = shade.shape
    edges = np.arange(columns + 1) - 0.5, np.arange(rows + 1) - 0.5
    ax.pcolormesh(*edges, shade, cmap=SHADES, vmin=0, vmax=1, edgecolor="white", linewidth=1)
    for (row, column), value in np.ndenumerate(shade):
        ink = "white" if value > 0.6 else INK
        ax.text(column, row, labels[row][column], ha="center", va="center", color=ink, in_layout=False, **text)
    ax.set_ylim(rows - 0.5, -0.5)
    ax.spines[:].set_visible(False)
    ax.tick_params(length=0)


def count_cells(ax: Axes, counts: np.ndarray, rows: Sequence[str], columns: Sequence[str]) -> None:
    """A matrix of counts, shaded by each cell's share of its row."""
    labels = [[f"{n:,.0f}" for n in row] for row in counts]
    shaded_cells(ax, counts / np.maximum(1, counts.sum(axis=1, keepdims=True)), labels)
    ax.set_xticks(range(len(columns)), columns)
    ax.set_yticks(range(len(rows)), rows)


def spans(ax: Axes, low: Any, high: Any, places: np.ndarray, **look: Any) -> None:
    """A horizontal line at each place, drawn as one broken line because that is quickest."""
    ax.plot(np.c_[low, high, np.full(len(places), np.nan)].ravel(), np.repeat(places, 3), **look)
