"""Who is in the cohort, and what the truth says of them."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from evalkit.plots import marks, style
from evalkit.wording import percent

LARGEST_GROUPS = 12


def _bars(ax: Axes, names: pd.Series, n: pd.Series, colours: str | list[str], *, italic: bool = False) -> None:
    bars = ax.barh(range(len(n)), n, color=colours, height=0.7, linewidth=0)
    ax.bar_label(bars, [f"{value:,}" for value in n], padding=2, size=7.5)
    marks.name_rows(ax, list(names), italic=italic, most=45)
    ax.set(xlabel="Samples", xlim=(0, 1.18 * max(1, n.max())))
    marks.few_ticks(ax, integer="x")


@style.styled
def flow(steps: pd.DataFrame) -> Figure:
    """The samples at each step. Losses are grey."""
    figure, (ax,) = style.panels(1, 0.55 + 0.2 * len(steps))
    _bars(ax, steps["step"], steps["n"], [style.GREY if ":" in step else style.SLATE for step in steps["step"]])
    return figure


@style.styled
def prevalence(table: pd.DataFrame) -> Figure | None:
    """The share of samples with a true event."""
    if table["prevalence"].isna().all():
        return None
    figure, (ax,) = style.panels(1, 0.6 + 0.23 * len(table))
    for place, rows in enumerate(style.by_gene(table)):
        row = rows.iloc[0]
        if np.isnan(row["prevalence"]):
            marks.mark_gap(ax, place)
            continue
        ax.barh(place, row["prevalence"], color=style.colour(rows), height=0.7, linewidth=0)
        ax.plot([row["prevalence_low"], row["prevalence_high"]], [place, place], color=style.INK, linewidth=0.8)
        label = f"  {percent(row['prevalence'])} ({row['n_events']:,.0f} of {row['n_truth']:,.0f})"
        ax.text(row["prevalence_high"], place, label, va="center", size=7.5)
    marks.name_rows(ax, list(table["gene"]), italic=True)
    ax.set(xlabel="Samples with a true event", xlim=(0, 1.35 * table["prevalence_high"].max()))
    marks.few_ticks(ax)
    ax.set_xticks([tick for tick in ax.get_xticks() if tick <= min(1, ax.get_xlim()[1])])
    ax.xaxis.set_major_formatter(lambda share, _: f"{100 * share:.3g}%")
    return figure


@style.styled
def source_agreement(matrix: pd.DataFrame) -> Figure | None:
    """Copies by AMRFinder+ against copies by Kleborate."""
    matrix = matrix.dropna(subset="kleborate_0")
    if matrix.empty:
        return None
    figure, genes = style.gene_panels(matrix)
    for ax, rows in genes:
        marks.count_cells(ax, rows.filter(like="kleborate_").to_numpy(), list(rows["amrfinder"]), ["0", "1", "2+"])
    style.label_axes(figure, "Copies by Kleborate", "Copies by AMRFinder+")
    return figure


@style.styled
def composition(table: pd.DataFrame) -> Figure | None:
    """The largest species and STs."""
    groupings = list(table.groupby("grouping", sort=False))
    if not groupings:
        return None
    tallest = min(LARGEST_GROUPS, max(len(rows) for _, rows in groupings))
    figure, axes = style.panels(len(groupings), 0.8 + 0.19 * tallest)
    for ax, (grouping, rows) in zip(axes, groupings, strict=True):
        _bars(ax, rows["group"][:LARGEST_GROUPS], rows["n"][:LARGEST_GROUPS], style.SLATE, italic=grouping == "species")
        ax.set_ylim(tallest - 0.4, -0.6)
        name = "species" if grouping == "species" else "STs"
        ax.set_title(
            f"The {LARGEST_GROUPS} largest of {len(rows):,} {name}" if len(rows) > LARGEST_GROUPS else f"All {name}"
        )
    return figure
