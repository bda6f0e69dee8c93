"""Panels, labels, scales and marks that several figures share."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any, Literal

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import Locator, MaxNLocator, NullLocator

from evalkit.plots.style import GREY, INK, WIDTH, Plot

# Many signals are exactly 0, so their axis is linear below about this value, and logarithmic above.
LINEAR_BELOW = 0.05
# The suffix of each kind of interval's columns, with its label and the width of its line.
INTERVALS = {"": ("95% interval, these lineages", 2.6), "_st": ("95% interval, new lineages", 0.8)}
# The marker of a difference between two runs that are not comparable.
HOLLOW: dict = {"marker": "o", "markersize": 6, "mfc": "white", "mec": INK, "mew": 0.6, "linestyle": ""}
SCORE_LABELS = {
    "mcc": "MCC",
    "fnr": "FNR",
    "fpr": "FPR",
    "ppv": "PPV",
    "call_rate": "Call rate",
    "mcc_diff": "Difference in MCC",
    "fnr_diff": "Difference in FNR",
    "fpr_diff": "Difference in FPR",
}


def short_names(names: Iterable[object], most: int = 24) -> list[str]:
    """Names as labels for a figure: on one line, short, and with a dollar sign as plain text.

    Parameters
    ----------
    names
        The names, which may repeat.
    most
        The longest label. A longer name loses its middle, unless two names would then look alike.

    Examples
    --------
    >>> short_names(["experiment_32", "experiment_33"], most=9)
    ['expe…t_32', 'expe…t_33']
    """
    lines = [" ".join(str(name).split()) for name in names]
    half = (most - 1) // 2
    cut = {line: line if len(line) <= most else f"{line[:half]}…{line[-half:]}" for line in lines}
    uses = Counter(cut.values())
    labels = [cut[line] if uses[cut[line]] == 1 else line for line in lines]
    return [label.replace("$", r"\$") for label in labels]


class FewTicks(MaxNLocator):
    """Evenly spaced ticks, without the two beyond the limits that matplotlib makes and never draws."""

    def __init__(self, most: int) -> None:
        super().__init__(most, steps=[1, 2, 5, 10])

    def tick_values(self, vmin: float, vmax: float) -> list[float]:
        low, high = sorted((vmin, vmax))
        slack = 1e-9 * (high - low)
        return [tick for tick in super().tick_values(low, high) if low - slack <= tick <= high + slack]


class RoundTicks(Locator):
    """The roundest values that fit on a log or asinh axis, whatever its limits."""

    def __init__(self, most: int) -> None:
        self.most = most

    def __call__(self) -> Sequence[float]:
        assert isinstance(self.axis, Axis)
        low, high = sorted(self.axis.get_view_interval())
        # The roundest come first, and so get the first claim on the room.
        powers = sorted(range(-6, 9), key=abs)
        sizes = np.outer([1, 5, 2], np.power(10.0, powers)).ravel()
        values = np.concatenate([[0], sizes, -sizes[sizes >= 1]])
        values = values[(values >= low) & (values <= high)]
        start, end, *places = self.axis.get_transform().transform(np.concatenate([[low, high], values]))
        n_gaps = max(2, min(self.most + 1, self.axis.get_tick_space()))
        room = (end - start) / n_gaps
        ticks: dict[float, float] = {}
        for value, place in zip(values, places, strict=True):
            if all(abs(place - taken) >= room for taken in ticks.values()):
                ticks[value] = place
        if len(ticks) < min(3, n_gaps):  # so short a range is all but linear
            return FewTicks(min(n_gaps, 6)).tick_values(low, high)
        return sorted(ticks)


def round_ticks(axis: Axis, most: int = 6) -> None:
    """Plain numbers, such as 0.1, 1 and 10, on a log or asinh axis."""
    axis.set_major_locator(RoundTicks(most))
    axis.set_minor_locator(NullLocator())
    axis.set_major_formatter("{x:,.10g}")


def signal_scale(
    ax: Axes, axis: Literal["x", "y"] = "x", *, ticks: int = 12, linear_below: float = LINEAR_BELOW
) -> None:
    """Put a depth signal on an asinh scale, which is linear near 0 and logarithmic above.

    Parameters
    ----------
    ax
        The panel.
    axis
        "x" or "y".
    ticks
        The most ticks that the axis has room for.
    linear_below
        About where the axis turns from linear to logarithmic.

    Examples
    --------
    >>> ax = Figure().subplots()
    >>> signal_scale(ax)
    >>> ax.get_xscale()
    'asinh'
    """
    if axis == "x":
        ax.set_xscale("asinh", linear_width=linear_below)
    else:
        ax.set_yscale("asinh", linear_width=linear_below)
    round_ticks(ax.xaxis if axis == "x" else ax.yaxis, ticks)
    # What is already drawn needs its margins on the new scale.
    if ax.has_data():
        ax.autoscale_view()


def few_ticks(axis: Axis, most: int = 4) -> None:
    axis.set_major_locator(FewTicks(most))
    axis.set_major_formatter("{x:z,.10g}")


def percent_ticks(axis: Axis) -> None:
    axis.set_major_formatter(lambda share, _: f"{100 * share:z.10g}%")


def new_figure(height: float, width: float = WIDTH) -> Figure:
    return Plot((width, height), layout="constrained")


def one_panel(ax: Axes | None, height: float) -> tuple[Figure, Axes]:
    """The user's own panel and its figure, or else new ones."""
    ax = new_figure(height).subplots() if ax is None else ax
    return ax.figure.figure, ax


def height_of(n_rows: int, each: float = 0.2) -> float:
    """Inches for rows of text. Many rows close up, so that 70 genes fit on a page."""
    return max(0.115 * n_rows, min(each * n_rows, 5))


def columns_for(n_panels: int) -> int:
    """Up to 4 columns, in rows that are about equally full. Many panels get 7, so that 70 fit on a page."""
    return 7 if n_panels > 24 else math.ceil(n_panels / math.ceil(n_panels / 4))


def gene_panels(
    table: pd.DataFrame, xlabel: str, ylabel: str = "", *, height: float = 1.25, share: str = ""
) -> tuple[Figure, list[tuple[Axes, pd.DataFrame]]]:
    """A titled panel for each gene, with the gene's rows. `share` holds "x" or "y" for an axis common to all."""
    genes = dict(list(table.groupby("gene", sort=False, observed=True)))
    n_columns = columns_for(len(genes))
    if n_columns > 4:
        height *= 0.6
    n_rows = math.ceil(len(genes) / n_columns)
    figure = new_figure(0.75 + height * max(n_rows, 1.2), min(WIDTH, 3 + 1.6 * n_columns))
    grid = figure.add_gridspec(n_rows, n_columns)
    axes: list[Axes] = []
    for index, title in enumerate(short_names(genes, max(13, 80 // n_columns))):
        shared = {f"share{name}": axes[0] for name in share if axes}
        ax = figure.add_subplot(grid[index], **shared)
        ax.set_title(title, style="italic", size=7 if n_columns > 4 else 8.5)
        at_left, at_bottom = index % n_columns == 0, index >= len(genes) - n_columns
        # Ticks take most of the time to draw, so an axis that is shared is drawn at the figure's edge alone.
        ax.xaxis.set_visible(at_bottom or "x" not in share)
        ax.yaxis.set_visible(at_left or "y" not in share)
        axes.append(ax)
    if n_columns == 1:
        axes[0].set(xlabel=xlabel, ylabel=ylabel)
    else:
        figure.supxlabel(xlabel)
        if ylabel:
            figure.supylabel(ylabel)
    return figure, list(zip(axes, genes.values(), strict=True))


def name_rows(ax: Axes, labels: Sequence[str], *, italic: bool = False) -> None:
    """Label the rows of a horizontal chart, from the top down."""
    size = 7.5 if len(labels) <= 40 else 6.5
    ax.set_yticks(range(len(labels)), labels, style="italic" if italic else "normal", size=size)
    ax.set_ylim(len(labels) - 0.4, -0.6)
    ax.tick_params(axis="y", left=False)


def key(label: str, **look: Any) -> Line2D:
    """An entry for a legend."""
    return Line2D([], [], label=label, **{"color": INK, **look})


def legend(figure: Figure, keys: Sequence[Artist]) -> None:
    """A legend under the panels, where a `suptitle` cannot run into it."""
    if not keys:
        return
    widths = sorted((0.45 + 0.056 * len(str(entry.get_label())) for entry in keys), reverse=True)
    n_columns = max(1, int(np.sum(np.cumsum(widths) <= figure.get_figwidth())))
    # Constrained layout gives a legend and a shared label the same place, so the label becomes the legend's title.
    title = figure.get_supxlabel()
    if title:
        figure.supxlabel("").set_in_layout(False)
    options = {"columnspacing": 1.2, "handlelength": 1.6, "borderpad": 0, "title": title}
    figure.legend(handles=keys, loc="outside lower center", ncols=n_columns, **options)


def segments(starts: Any, ends: Any) -> np.ndarray:
    """One coordinate of many separate strokes. As a single broken line they are quick to draw."""
    return np.column_stack([starts, ends, np.full(len(starts), np.nan)]).ravel()


def estimates(ax: Axes, rows: pd.DataFrame, score: str, places: np.ndarray, thickness: float = 1, **look: Any) -> None:
    """A marker for each row's score, on a horizontal line for each kind of interval that the table has."""
    for suffix, (_, width) in INTERVALS.items():
        if f"{score}_low{suffix}" in rows:
            limits = segments(rows[f"{score}_low{suffix}"], rows[f"{score}_high{suffix}"])
            ax.plot(limits, segments(places, places), color=look["color"], linewidth=thickness * width, alpha=0.7)
    ax.plot(rows[score], places, **{"marker": "o", "linestyle": "", "mec": INK, "mew": 0.4, **look})


def interval_keys(table: pd.DataFrame, scores: Iterable[str]) -> list[Line2D]:
    """Legend entries for the two kinds of interval, where the table has both."""
    if not table.filter([f"{score}_low_st" for score in scores]).notna().any(axis=None):
        return []
    return [key(label, linewidth=width) for label, width in INTERVALS.values()]


def mark_gap(ax: Axes, place: float) -> None:
    """An undefined value shows as a gap that says so."""
    look: dict[str, Any] = {"ha": "left", "va": "center", "color": GREY, "size": 6, "in_layout": False}
    ax.text(0.02, place, "N/A", transform=ax.get_yaxis_transform(), **look)
