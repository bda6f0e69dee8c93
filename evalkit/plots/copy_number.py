"""Predicted against measured copy numbers."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from evalkit.analyses.copy_number import HELD_OUT
from evalkit.plots import marks, style

DOTS: style.Look = {"marker": ".", "linestyle": "", "markersize": 3, "alpha": 0.4, "markeredgewidth": 0}
LARGEST_STS = 10


@style.styled
def residuals(predictions: pd.DataFrame) -> Figure | None:
    """Predicted against measured copies, and the residuals against the prediction."""
    predictions = predictions.dropna(subset="predicted")
    if predictions.empty:
        return None
    figure, (scatter, residual) = style.panels(2, 3.0)
    for rows in style.by_gene(predictions):
        scatter.plot(rows["measured"], rows["predicted"], color=style.colour(rows), **DOTS)
        residual.plot(rows["predicted"], rows["residual"], color=style.colour(rows), **DOTS)
    scatter.axline((0, 0), slope=1, color=style.GREY, linewidth=0.6, linestyle="--")
    residual.axhline(0, color=style.GREY, linewidth=0.6, linestyle="--")
    scatter.set(xlabel="Measured copies", ylabel="Predicted copies")
    residual.set(xlabel="Predicted copies", ylabel="Predicted − measured")
    marks.few_ticks(scatter)
    marks.few_ticks(residual)
    style.legend(figure, [], predictions)
    return figure


@style.styled
def copy_agreement(predictions: pd.DataFrame, errors: pd.DataFrame) -> Figure | None:
    """Bland-Altman plots, with the bias and the limits of agreement."""
    predictions = predictions.dropna(subset="predicted")
    if predictions.empty:
        return None
    figure, genes = style.gene_panels(predictions, 1.35, sharex=True, sharey=True)
    limits = errors[errors["predictor"] == HELD_OUT].set_index("gene")
    for ax, rows in genes:
        ax.plot((rows["measured"] + rows["predicted"]) / 2, rows["residual"], color=style.colour(rows), **DOTS)
        for column, line in (("bias", "-"), ("agreement_low", "--"), ("agreement_high", "--")):
            ax.axhline(limits.loc[rows["gene"].iloc[0], column], color=style.INK, linewidth=0.6, linestyle=line)
        marks.few_ticks(ax)
    style.label_axes(figure, "Mean of predicted and measured copies", "Predicted − measured")
    return figure


@style.styled
def conformal_coverage(by_st: pd.DataFrame) -> Figure | None:
    """Coverage of the log-scale intervals within the largest STs, before and after group-wise calibration."""
    table = by_st[by_st["scale"] == "log"]
    if table.empty:
        return None
    names = table.groupby("st", sort=False)["n"].max().sort_values(ascending=False, kind="stable").index[:LARGEST_STS]
    table = table[table["st"].isin(names)]
    figure, axes = style.panels(2, 1.2 + 0.22 * len(names), sharex=True, sharey=True)
    titles = {"coverage": "Calibrated on other STs", "coverage_groupwise": "Calibrated within the ST"}
    for ax, (column, title) in zip(axes, titles.items(), strict=True):
        ax.axvline(table["level"].iloc[0], color=style.GREY, linewidth=0.7, linestyle="--")
        for rows in style.by_gene(table):
            ax.plot(
                rows[column], names.get_indexer(rows["st"]), style.marker(rows), color=style.colour(rows), alpha=0.8
            )
        for place in np.flatnonzero(table.groupby("st")[column].count()[names] == 0):
            marks.mark_gap(ax, place)
        ax.set(title=title, xlabel="Coverage")
        ax.tick_params(axis="y", length=0)
        marks.few_ticks(ax)
    axes[0].set_xlim(min(0.6, table[list(titles)].min(axis=None) - 0.03), 1.02)
    marks.name_rows(axes[0], list(names))
    style.legend(figure, [], table)
    return figure
