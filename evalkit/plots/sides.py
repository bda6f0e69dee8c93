"""The two figures that the notebooks of both sides draw."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from evalkit.plots.parts import LINEAR_BELOW, false_calls, legend, name_rows, rows_height, short_names, signal_scale
from evalkit.plots.style import GREY, PALE, Plot
from evalkit.wording import counted

BINS = 70
# The column of `metrics` that counts each kind of error.
ERRORS = {"fn": "miss", "fp": "false call", "n_no_call": "no-call"}
# In the order of their colours. The study's own groupings follow.
TRAITS = ("carries", "lineage", "true allele", "other genes missed", "called allele", "species")
# Tol's light colours, on which a label can be read.
LIGHT = ("#77AADD", "#EE8866", "#44BB99", "#FFAABB", "#BBCC33", "#AAAA00", "#EEDD88", "#99DDFF")
MOST_BARS = 24


def signal_counts(records: pd.DataFrame, linear_below: float = LINEAR_BELOW) -> pd.DataFrame:
    """Each gene's true normals and true events in bins of the signal, which are equally wide on `signal_scale`."""
    signal = records["signal"].where(records["true_event"].notna() & (records["outcome"] != "excluded"))
    # The axis always reaches from 0 to 1, so that bins of a narrower span would be too thin to see.
    least, most = np.arcsinh(np.array([np.fmin(signal.min(), 0), np.fmax(signal.max(), 1)]) / linear_below)
    edges = linear_below * np.sinh(np.linspace(least, most, BINS + 1))
    bins = pd.cut(signal, [-np.inf, *edges[1:-1], np.inf], right=False, labels=range(BINS)).rename("bin")
    counts = records["true_event"].groupby([records["gene"], bins], observed=True).agg(["size", "sum"])
    counts = counts.astype(int).reset_index().astype({"bin": int})
    table = counts[["gene"]].assign(signal_from=edges[counts["bin"]], signal_to=edges[counts["bin"] + 1])
    return table.assign(true_normal=counts["size"] - counts["sum"], true_event=counts["sum"])


def signal_histogram(
    counts: pd.DataFrame, cutoffs: pd.Series, signal: str, linear_below: float = LINEAR_BELOW
) -> Figure | None:
    """A row for each gene of `signal_counts`, with true events above its line and true normals below.

    Each class is scaled to its own tallest bar, on a root scale, so that a spike at 0 does not flatten the rest.
    """
    if counts.empty:
        return None
    place, genes = pd.factorize(counts["gene"])
    figure = Plot(0.85 + max(0.8, rows_height(len(genes), 0.36)))
    ax = figure.subplots()
    # One outline for all the bars of a class, since a patch for each takes far longer to draw.
    x = counts[["signal_from", "signal_to"]].assign(gap=np.nan).to_numpy().ravel()
    for column, upwards, colour, label in (
        ("true_event", -0.45, "C0", "true events"),
        ("true_normal", 0.45, GREY, "true normals"),
    ):
        heights = np.sqrt(counts[column] / counts[column].groupby(place).transform("max").clip(lower=1)).to_numpy()
        tops = place + upwards * heights
        ax.fill_between(x, place.repeat(3), tops.repeat(3), color=colour, linewidth=0, antialiased=False, label=label)
    rows, cutoffs = np.arange(len(genes)), cutoffs.reindex(genes)
    if cutoffs.notna().any():
        ax.vlines(cutoffs, rows - 0.45, rows + 0.45, color="C1", label="the caller's cut-off")
    ax.hlines(rows, 0, 1, transform=ax.get_yaxis_transform(), color=PALE, linewidth=0.5, zorder=0)
    ax.margins(x=0.02)
    signal_scale(ax, linear_below=linear_below)
    ax.set_xlabel(signal)
    name_rows(ax, genes)
    legend(figure)
    return figure


def error_shares(explanations: pd.DataFrame, metrics: pd.DataFrame) -> Figure | None:
    """A bar for each gene and kind of error, divided among the traits that those errors go with."""
    totals = metrics.assign(fp=false_calls(metrics)).set_index("gene")[list(ERRORS)].rename(columns=ERRORS).stack()
    totals = totals[totals > 0]
    shown = totals[totals.index.isin(totals.nlargest(MOST_BARS).index)]
    if shown.empty:
        return None
    figure = Plot(0.75 + rows_height(len(shown), 0.19))
    ax = figure.subplots()
    bars = pd.DataFrame({"place": range(len(shown)), "total": shown}).rename_axis(["gene", "error"]).reset_index()
    parts = bars.merge(explanations[["gene", "error", "trait", "value", "n_errors"]])
    parts["left"] = parts.groupby("place")["n_errors"].cumsum() - parts["n_errors"]
    ax.barh(bars["place"], 1, color="#ECEEF0", linewidth=0, label="unexplained")
    for index, trait in enumerate(dict.fromkeys([*TRAITS, *parts["trait"]])):
        if len(own := parts[parts["trait"] == trait]):
            width, left = own["n_errors"] / own["total"], own["left"] / own["total"]
            ax.barh(own["place"], width, left=left, color=LIGHT[index % len(LIGHT)], label=short_names([trait])[0])
    for part in parts.itertuples():
        share = part.n_errors / part.total
        # The table names a trait whose part is too narrow for it.
        label = f"{short_names([part.value or part.trait])[0]}: {part.n_errors:,}"
        if len(label) <= 70 * share:
            middle = part.left / part.total + share / 2
            ax.text(middle, part.place, label, ha="center", va="center", size="small", in_layout=False)
    name_rows(ax, bars["gene"])
    for bar in bars.itertuples():
        ax.text(1.01, bar.place, counted(bar.total, bar.error, "misses" if bar.error == "miss" else ""), va="center")
    ax.set(xlim=(0, 1), xlabel="Share of the gene's errors of that kind")
    ax.xaxis.set_major_formatter("{x:.0%}")
    if len(totals) > len(shown):
        ax.set_title(f"The {len(shown)} largest of {len(totals)} sets of errors")
    legend(figure)
    return figure
