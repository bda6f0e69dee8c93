"""Curves over thresholds, ranks and probabilities."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from evalkit.analyses.signal import stretch
from evalkit.plots import marks, style
from evalkit.plots.signal import signal_label

POINT: style.Look = {"mec": style.INK, "mew": 0.5, "markersize": 5, "linestyle": "", "zorder": 3}
SWEEP_LOOKS: dict[str, style.Look] = {
    "mcc": {"linewidth": 1.8},
    "fnr": {"color": style.INK, "linewidth": 0.9},
    "fpr": {"color": style.INK, "linewidth": 0.9, "linestyle": ":"},
    "ppv": {"color": style.GREY, "linewidth": 0.9, "linestyle": "--"},
}


def _unit_square(ax: Axes, x: str, y: str, *, diagonal: bool) -> None:
    if diagonal:
        ax.plot([0, 1], [0, 1], color=style.GREY, linewidth=0.6, linestyle="--")
    marks.unit_axis(ax.xaxis)
    marks.unit_axis(ax.yaxis)
    ax.set(xlabel=x, ylabel=y)


@style.styled
def roc_and_precision_recall(curves: pd.DataFrame, ranking: pd.DataFrame) -> Figure | None:
    """Both curves, with the caller's own point, and each gene's prevalence as a dotted line."""
    curves = curves.dropna(subset="curve")
    if curves.empty:
        return None
    figure, (roc, precision) = style.panels(2, 3.2)
    for rows in style.by_gene(curves):
        colour, point = style.colour(rows), ranking[ranking["gene"] == rows["gene"].iloc[0]].iloc[0]
        on_roc, on_precision = rows[rows["curve"] == "roc"], rows[rows["curve"] != "roc"]
        roc.plot(on_roc["fpr"], on_roc["recall"], color=colour)
        steps = np.r_[0, on_precision["recall"]], np.r_[on_precision["precision"].iloc[0], on_precision["precision"]]
        precision.plot(*steps, color=colour, drawstyle="steps-pre")
        precision.plot([0, 1], [point["prevalence"]] * 2, color=colour, linewidth=0.7, linestyle=":")
        look = {"color": colour, "marker": style.marker(rows), **POINT}
        roc.plot(point["caller_fpr"], point["caller_recall"], **look)
        precision.plot(point["caller_recall"], point["caller_precision"], **look)
    _unit_square(roc, "False-positive rate", "Recall", diagonal=True)
    _unit_square(precision, "Recall", "Precision", diagonal=False)
    style.legend(figure, [], curves)
    return figure


@style.styled
def gains_and_bands(gains: pd.DataFrame, bands: pd.DataFrame) -> Figure | None:
    """Cumulative gains, and the event rate in each band at the band's middle rank."""
    gains = gains.dropna(subset="gains")
    if gains.empty:
        return None
    figure, (found, rate) = style.panels(2, 3.0)
    for rows in style.by_gene(gains):
        found.plot(rows["checked"], rows["gains"], color=style.colour(rows))
    for rows in style.by_gene(bands.dropna(subset="rate")):
        middle = (rows["n"].cumsum() - rows["n"] / 2) / rows["n"].sum()
        rate.vlines(middle, rows["rate_low"], rows["rate_high"], color=style.colour(rows), linewidth=0.6)
        rate.plot(middle, rows["rate"], color=style.colour(rows), marker=style.marker(rows), linewidth=0.8, ms=3)
    _unit_square(found, "Share checked, strongest signal first", "Share of events found", diagonal=True)
    _unit_square(rate, "Rank of the band, strongest signal first", "Event rate in the band", diagonal=False)
    style.legend(figure, [], gains)
    return figure


@style.styled
def sweep(table: pd.DataFrame) -> Figure | None:
    """MCC, FNR, FPR and PPV against the threshold."""
    table = table.dropna(subset="threshold")
    if table.empty:
        return None
    figure, genes = style.gene_panels(table, 1.45, sharey=True)
    for ax, rows in genes:
        for threshold in rows.loc[rows["operating"].eq(True), "threshold"]:
            ax.axvline(float(stretch(threshold)), color=style.PALE, linewidth=2.5)
        for score, look in SWEEP_LOOKS.items():
            ax.plot(stretch(rows["threshold"]), rows[score], **{"color": style.colour(rows), **look})
        marks.signal_axis(ax.xaxis, rows["threshold"])
    marks.unit_axis(genes[0][0].yaxis)
    genes[0][0].set_ylim(min(0, table["mcc"].min()) - 0.03, 1.03)
    style.label_axes(figure, f"Threshold on {signal_label(table)}", "Score")
    keys = [style.key(score.upper(), **{"color": style.colour(table), **look}) for score, look in SWEEP_LOOKS.items()]
    if table["operating"].any():
        keys.append(style.key("in use", color=style.PALE, linewidth=2.5))
    style.legend(figure, keys)
    return figure


@style.styled
def reliability(table: pd.DataFrame) -> Figure | None:
    """The event rate seen against the probability predicted."""
    table = table.dropna(subset="predicted")
    if table.empty:
        return None
    figure, (ax,) = style.panels(1, 3.4, width=4.2)
    for rows in style.by_gene(table):
        colour = style.colour(rows)
        ax.vlines(rows["predicted"], rows["observed_low"], rows["observed_high"], color=colour, lw=0.6, alpha=0.5)
        look: style.Look = {
            "color": colour,
            "marker": style.marker(rows),
            "edgecolor": "white",
            "linewidth": 0.3,
            "zorder": 3,
        }
        ax.scatter(rows["predicted"], rows["observed"], 6 + 9 * np.log10(rows["n"]), **look)
    _unit_square(ax, "Predicted probability, out of fold", "Event rate seen", diagonal=True)
    style.legend(figure, [], table)
    return figure


@style.styled
def ppv_by_prevalence(table: pd.DataFrame) -> Figure | None:
    """The PPV to expect at each prevalence, with a marker at this cohort's."""
    table = table.dropna(subset="ppv")
    if table.empty:
        return None
    figure, (ax,) = style.panels(1, 2.9, width=4.8)
    for rows in style.by_gene(table):
        expected, observed = rows[rows["point"] == "expected"], rows[rows["point"] == "observed"]
        ax.plot(np.log10(100 * expected["prevalence"]), expected["ppv"], color=style.colour(rows))
        look = {"color": style.colour(rows), "marker": style.marker(rows), **POINT}
        ax.plot(np.log10(100 * observed["prevalence"]), observed["ppv"], **look)
    marks.log_axis(ax.xaxis, 100 * table["prevalence"], "{:g}%")
    marks.unit_axis(ax.yaxis)
    ax.set(xlabel="Prevalence", ylabel="PPV")
    style.legend(figure, [], table)
    return figure
