"""The distribution of the depth signal, and of the segments."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from evalkit.analyses.signal import PERCENTILE_COLUMNS, stretch
from evalkit.plots import marks, style


def signal_label(table: pd.DataFrame) -> str:
    return " or ".join(table["signal"].dropna().unique())


@style.styled
def signal_histogram(table: pd.DataFrame) -> Figure | None:
    """The signal by truth, each class scaled to its own tallest bin."""
    table = table.dropna(subset="signal_from")
    if table.empty:
        return None
    figure, genes = style.gene_panels(table, 1.35)
    for ax, rows in genes:
        edges = np.r_[rows["signal_from"], rows["signal_to"].iloc[-1]]
        for column, colour in (("true_normal", style.GREY), ("true_event", style.colour(rows))):
            # On a root scale, so that a spike at 0 does not flatten the rest.
            height = np.sqrt(rows[column].to_numpy() / max(1, rows[column].max()))
            ax.fill_between(stretch(edges), np.r_[height, 0], step="post", color=colour, alpha=0.6, linewidth=0)
        ax.axvline(float(stretch(rows["threshold"].iloc[0])), color=style.INK, linewidth=0.8, linestyle="--")
        marks.signal_axis(ax.xaxis, edges)
        ax.set(yticks=[], ylim=(0, 1.05))
    style.label_axes(figure, signal_label(table), "Frequency (root scale)")
    keys = [style.key("true normal", color=style.GREY, linewidth=6, alpha=0.6)]
    if table["true_event"].any():
        keys.append(style.key("true event", color=style.colour(table), linewidth=6, alpha=0.6))
    if table["threshold"].notna().any():
        keys.append(style.key("threshold", linewidth=0.8, linestyle="--"))
    style.legend(figure, keys)
    return figure


@style.styled
def signal_percentiles(table: pd.DataFrame) -> Figure | None:
    """p10 to p90, the quartiles and the median of the signal, by predicted label and by outcome."""
    table = table[table["by"].isin(["label", "outcome"])]
    table = table[table.groupby("gene", observed=True)["n"].transform("sum") > 0]
    if table.empty:
        return None
    genes = style.by_gene(table)
    figure, axes = style.panels(2, 1.2 + 4 * (0.14 + 0.075 * len(genes)), sharex=True)
    for ax, by in zip(axes, ("label", "outcome"), strict=True):
        for index, rows in enumerate(genes):
            rows = rows[rows["by"] == by]
            places = np.arange(len(rows)) + 0.75 * ((index + 0.5) / len(genes) - 0.5)
            p10, p25, p50, p75, p90 = stretch(rows[PERCENTILE_COLUMNS]).T
            marks.spans(ax, p10, p90, places, color=style.colour(rows), linewidth=0.8)
            marks.spans(ax, p25, p75, places, color=style.colour(rows), linewidth=2.8)
            ax.plot(p50, places, style.marker(rows), color=style.colour(rows), mec=style.INK, mew=0.4)
        sizes = table[table["by"] == by].groupby("group", sort=False)["n"].sum()
        for place in np.flatnonzero(sizes == 0).tolist():
            marks.mark_gap(ax, place)
        for place in range(1, len(sizes)):
            ax.axhline(place - 0.5, color=style.PALE, linewidth=0.5)
        marks.name_rows(ax, list(sizes.index))
        ax.set(title=f"By {by}", xlabel=signal_label(table))
    marks.signal_axis(axes[0].xaxis, table[PERCENTILE_COLUMNS], dense=True)
    style.legend(figure, [], table)
    return figure


@style.styled
def transitions(table: pd.DataFrame) -> Figure | None:
    """Samples by their number of copy-number transitions."""
    if table.empty:
        return None
    figure, (ax,) = style.panels(1, 2.1, width=4.2)
    heights, edges = np.histogram(table["transitions"], _whole_bins(table["transitions"].max()), weights=table["n"])
    ax.fill_between(edges, np.r_[heights, 0], step="post", color=style.SLATE, linewidth=0)
    ax.set(xlabel="Transitions per sample", ylabel="Samples", ylim=(0, None))
    marks.few_ticks(ax, integer="xy")
    return figure


def _whole_bins(most: int) -> np.ndarray:
    # A stretch inside a chromosome makes two transitions, so bins of odd width would alternate in height.
    width = 2 * (1 + most // 80)
    return np.arange(0, most + width + 1, width)
