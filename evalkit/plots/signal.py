"""The depth signal: its distribution, its curves, and how it compares with measured copies."""

import math

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from evalkit.plots import panels
from evalkit.plots.style import BLUE, GREEN, GREY, INK, ORANGE, PALE, house_style

# No bar of a histogram is thinner than this share of the axis.
THINNEST_BAR = 1 / 80
SWEEP_LOOKS: dict[str, dict] = {
    "mcc": {"color": BLUE, "linewidth": 1.8},
    "fnr": {"color": ORANGE, "linewidth": 1},
    "fpr": {"color": INK, "linewidth": 1, "linestyle": ":"},
    "ppv": {"color": GREEN, "linewidth": 1, "linestyle": "--"},
}
OUTCOME_LOOKS: dict[str, dict] = {
    "TN": {"color": GREY, "marker": "o"},
    "TP": {"color": BLUE, "marker": "o"},
    "FP": {"color": ORANGE, "marker": "^"},
    "FN": {"color": GREEN, "marker": "v"},
    "not scored": {"color": INK, "marker": "+"},
}
DOT: dict = {"marker": "o", "linestyle": "", "mec": INK, "mew": 0.5, "zorder": 3}


def _signal_name(table: pd.DataFrame) -> str:
    return " or ".join(table["signal"].dropna().unique())


def _unit_y(ax: Axes, lowest: float = 0) -> None:
    ax.set_ylim(lowest - 0.05, 1.05)
    panels.few_ticks(ax.yaxis, 3)


@house_style()
def signal_histogram(table: pd.DataFrame, *, ax: Axes | None = None) -> Figure | None:
    """A row for each gene, with the signal of true events above its line and that of true normals below.

    Each class is scaled to its own tallest bar, on a root scale, so that a spike at 0 does not flatten the rest.

    Parameters
    ----------
    table
        `run.signal_histogram`.
    ax
        The panel to draw in.

    Examples
    --------
    >>> import evalkit
    >>> figure = signal_histogram(evalkit.load_study().lead.plasmid.signal_histogram)
    >>> line = figure.axes[0].axvline(0.3)
    """
    table = table.dropna(subset="signal_from")
    if table.empty:
        return None
    genes = dict(list(table.groupby("gene", sort=False, observed=True)))
    own_figure = ax is None
    figure, ax = panels.one_panel(ax, 0.85 + max(0.8, panels.height_of(len(genes), 0.36)))
    panels.signal_scale(ax)
    scale = ax.xaxis.get_transform()
    values = table[["signal_from", "signal_to", "threshold"]].stack().dropna()
    thinnest = THINNEST_BAR * np.ptp(scale.transform([values.min(), values.max()]))

    for column, upwards, colour in (("true_event", -0.45, BLUE), ("true_normal", 0.45, GREY)):
        bars = []
        for place, rows in enumerate(genes.values()):
            starts, ends, counts = _wide_bars(
                scale.transform(rows["signal_from"]), scale.transform(rows["signal_to"]), rows[column], thinnest
            )
            tops = place + upwards * np.sqrt(counts / max(1, counts.max()))
            lefts, rights = scale.inverted().transform(starts), scale.inverted().transform(ends)
            for left, right, top in zip(lefts, rights, tops, strict=True):
                if top != place:
                    bars.append([(left, place), (left, top), (right, top), (right, place)])
        ax.add_collection(PolyCollection(bars, facecolor=colour, linewidth=0, antialiased=False))
    places = np.arange(len(genes))
    thresholds = [rows["threshold"].min() for rows in genes.values()]
    ax.plot(panels.segments(thresholds, thresholds), panels.segments(places - 0.45, places + 0.45), color=ORANGE)
    ax.hlines(places, 0, 1, transform=ax.get_yaxis_transform(), color=PALE, linewidth=0.5, zorder=0)
    ax.margins(x=0.02)
    ax.set_xlabel(_signal_name(table))
    ax.spines["left"].set_visible(False)
    panels.name_rows(ax, panels.short_names(genes), italic=True)

    keys = [Patch(label="true events", color=BLUE), Patch(label="true normals", color=GREY)]
    cut_off = [panels.key("the caller's cut-off", color=ORANGE)] if table["threshold"].notna().any() else []
    if own_figure:
        panels.legend(figure, [*keys, *cut_off])
    else:
        ax.legend(handles=[*keys, *cut_off])
    return figure


def _wide_bars(
    starts: np.ndarray, ends: np.ndarray, counts: pd.Series, thinnest: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Bins of equal width on the axis, merged with their neighbours until they can be seen."""
    width = np.max(ends - starts)
    together = math.ceil(thinnest / width)
    bar_of = np.rint((starts - starts.min()) / width).astype(int) // together
    totals = np.bincount(bar_of, weights=counts)
    edges = starts.min() + together * width * np.arange(len(totals) + 1)
    return edges[:-1], edges[1:], totals


@house_style()
def curves(table: pd.DataFrame, ranking: pd.DataFrame | None = None) -> Figure | None:
    """The precision-recall curve and the ROC curve, as specificity against recall. Each gene has a panel.

    Parameters
    ----------
    table
        `run.curves`.
    ranking
        `run.ranking`, which adds the caller's own points.

    Examples
    --------
    >>> import evalkit
    >>> run = evalkit.load_study().lead
    >>> figure = curves(run.curves, run.ranking)
    """
    table = table.dropna(subset="curve")
    if table.empty:
        return None
    figure, genes = panels.gene_panels(table, "Recall", share="xy")
    for ax, rows in genes:
        roc = rows[rows["curve"] == "roc"].sort_values(["recall", "fpr"])
        ax.plot(roc["recall"], 1 - roc["fpr"], color=ORANGE, linestyle="--")
        steps = rows[rows["curve"] != "roc"].sort_values(["recall", "precision"], ascending=[True, False])
        # The first precision holds from a recall of 0.
        recall = np.concatenate([steps["recall"].head(1) * 0, steps["recall"]])
        precision = np.concatenate([steps["precision"].head(1), steps["precision"]])
        ax.plot(recall, precision, color=BLUE, drawstyle="steps-pre")
        if ranking is not None:
            caller = ranking[ranking["gene"] == rows["gene"].iloc[0]]
            ax.plot(caller["caller_recall"], 1 - caller["caller_fpr"], color=ORANGE, **DOT)
            ax.plot(caller["caller_recall"], caller["caller_precision"], color=BLUE, **DOT)
    first = genes[0][0]
    first.set_xlim(-0.05, 1.05)
    panels.few_ticks(first.xaxis, 3)
    _unit_y(first)
    keys = [panels.key("precision", color=BLUE), panels.key("specificity (ROC)", color=ORANGE, linestyle="--")]
    panels.legend(figure, keys if ranking is None else [*keys, panels.key("the caller", color="white", **DOT)])
    return figure


@house_style()
def sweep(table: pd.DataFrame) -> Figure | None:
    """MCC, FNR, FPR and PPV against a cut-off on the signal. Each gene has a panel.

    Parameters
    ----------
    table
        `run.sweep`.

    Examples
    --------
    >>> import evalkit
    >>> figure = sweep(evalkit.load_study().lead.plasmid.sweep)
    """
    table = table.dropna(subset="threshold")
    if table.empty:
        return None
    figure, genes = panels.gene_panels(table, f"Cut-off on {_signal_name(table)}", share="xy")
    panels.signal_scale(genes[0][0], ticks=5)
    for ax, rows in genes:
        rows = rows.sort_values("threshold")
        # Not `axvline`, which rescales every panel each time that it is called.
        for threshold in rows.loc[rows["operating"].eq(True), "threshold"]:
            ax.plot([threshold] * 2, [0, 1], transform=ax.get_xaxis_transform(), color=PALE, linewidth=2.5)
        for score, look in SWEEP_LOOKS.items():
            ax.plot(rows["threshold"].to_numpy(), rows[score].to_numpy(), **look)
    _unit_y(genes[0][0], min(0, table["mcc"].min()))
    keys = [panels.key(panels.SCORE_LABELS[score], **look) for score, look in SWEEP_LOOKS.items()]
    if table["operating"].eq(True).any():
        keys.append(panels.key("the cut-off in use", color=PALE, linewidth=2.5))
    panels.legend(figure, keys)
    return figure


@house_style()
def ppv_by_prevalence(table: pd.DataFrame) -> Figure | None:
    """The PPV to expect at each prevalence, with its 95% band and this cohort's point. Each gene has a panel.

    Parameters
    ----------
    table
        `run.ppv_by_prevalence`.

    Examples
    --------
    >>> import evalkit
    >>> figure = ppv_by_prevalence(evalkit.load_study().lead.ppv_by_prevalence)
    """
    table = table.dropna(subset="ppv")
    if table.empty:
        return None
    figure, genes = panels.gene_panels(table, "Prevalence", "PPV", share="xy")
    first = genes[0][0]
    first.set_xscale("log")
    for ax, rows in genes:
        expected = rows[rows["point"] == "expected"].sort_values("prevalence")
        observed = rows[rows["point"] == "observed"]
        ax.fill_between(expected["prevalence"], expected["ppv_low"], expected["ppv_high"], color=PALE, linewidth=0)
        ax.plot(expected["prevalence"], expected["ppv"], color=BLUE)
        ax.plot(observed["prevalence"], observed["ppv"], color=BLUE, **DOT)
    panels.round_ticks(first.xaxis, 3)
    panels.percent_ticks(first.xaxis)
    _unit_y(first)
    keys = [panels.key("expected", color=BLUE), Patch(label="95% band", color=PALE)]
    panels.legend(figure, [*keys, panels.key("this cohort", color=BLUE, **DOT)])
    return figure


@house_style()
def measurements(table: pd.DataFrame) -> Figure | None:
    """The raw signal against measured copies, with both cut-offs. Each gene has a panel.

    Parameters
    ----------
    table
        `run.measurements`. A point's colour is its outcome against the assembly.

    Examples
    --------
    >>> import evalkit
    >>> figure = measurements(evalkit.load_study().lead.measurements)
    """
    table = table.dropna(subset=["signal", "measured"])
    if table.empty:
        return None
    table = table.assign(outcome=table["outcome"].astype(str))
    table.loc[~table["outcome"].isin(OUTCOME_LOOKS), "outcome"] = "not scored"
    figure, genes = panels.gene_panels(table, "Measured copies", "Signal (CRR or PCN)", height=1.35, share="x")
    panels.signal_scale(genes[0][0], "x", ticks=6, linear_below=0.5)
    dots: dict = {"linestyle": "", "markersize": 2.8, "mew": 0.5, "alpha": 0.7}
    cut_off: dict = {"color": INK, "linewidth": 0.6, "linestyle": "--"}
    for ax, rows in genes:
        panels.signal_scale(ax, "y", ticks=4)
        measured, signal, outcomes = (rows[name].to_numpy() for name in ("measured", "signal", "outcome"))
        for outcome, look in OUTCOME_LOOKS.items():
            ax.plot(measured[outcomes == outcome], signal[outcomes == outcome], **look, **dots)
        for threshold in rows["threshold"].dropna().unique():
            ax.plot([0, 1], [threshold] * 2, transform=ax.get_yaxis_transform(), **cut_off)
        for threshold in rows["measured_threshold"].dropna().unique():
            ax.plot([threshold] * 2, [0, 1], transform=ax.get_xaxis_transform(), **cut_off)
    drawn = set(table["outcome"])
    keys = [panels.key(name, linestyle="", **look) for name, look in OUTCOME_LOOKS.items() if name in drawn]
    panels.legend(figure, [*keys, panels.key("cut-offs", **cut_off)])
    return figure
