"""Labels, scales and legends that cope with any number of genes, and with any name."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Literal

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator

# Many signals are exactly 0, so their axis is linear below about this value, and logarithmic above.
LINEAR_BELOW = 0.1
MOST_GENES = 10


def short_names(names: Iterable[object], most: int = 24) -> list[str]:
    """Names as labels, with a dollar sign as plain text. A long one loses its middle, unless two would look alike."""
    lines = [" ".join(str(name).split()) for name in names]
    half = (most - 1) // 2
    cut = {line: line if len(line) <= most else f"{line[:half]}…{line[-half:]}" for line in lines}
    uses = Counter(cut.values())
    labels = [cut[line] if uses[cut[line]] == 1 else line for line in lines]
    return [label.replace("$", r"\$") for label in labels]


def false_calls(metrics: pd.DataFrame) -> pd.Series:
    """Each row's FP, less the unconfirmed calls of a gene whose truth cannot refute them, and so gives no FPR."""
    return metrics["fp"].where(metrics["fpr"].notna(), 0)


def pick_genes(metrics: pd.DataFrame, most: int = MOST_GENES) -> tuple[list[str], str]:
    """The genes with the most errors, in the table's order, and a sentence for the caption if any is left out."""
    wrong = false_calls(metrics) + metrics["fn"]
    errors = wrong.groupby(metrics["gene"], sort=False, observed=True).sum()
    genes = list(errors.index[errors.index.isin(errors.nlargest(most).index)])
    return genes, f" These are the {most} of {len(errors)} genes with the most errors." if len(errors) > most else ""


def rows_height(n_rows: int, each: float = 0.2) -> float:
    """Inches for rows of text. Many rows close up, so that 70 genes fit on a page."""
    return max(0.115 * n_rows, min(each * n_rows, 5))


def name_rows(ax: Axes, names: Iterable[object]) -> None:
    """Label the rows 0, 1, 2 and so on of a horizontal chart, from the top down."""
    labels = short_names(names, 36)
    ax.set_yticks(range(len(labels)), labels, style="italic")
    ax.set_ylim(len(labels) - 0.4, -0.6)
    ax.tick_params(axis="y", left=False)
    if len(labels) > 30:
        ax.tick_params(axis="y", labelsize="small")


def signal_scale(
    ax: Axes, axis: Literal["x", "y"] = "x", *, linear_below: float = LINEAR_BELOW, ticks: Sequence[int] = (1, 2, 5)
) -> None:
    """Once a panel is drawn, make one axis linear near 0 and logarithmic above, with `ticks` in each power of ten."""
    ax.set(**{f"{axis}scale": mpl.scale.AsinhScale(getattr(ax, f"{axis}axis"), linear_width=linear_below)})
    ax.update_datalim([(0, 0), (1, 1)], updatex=axis == "x", updatey=axis == "y")
    ax.autoscale_view()
    scaled = ax.xaxis if axis == "x" else ax.yaxis
    places = np.outer(10.0 ** np.arange(-2, 7), ticks).ravel()
    places = np.r_[0, places[(places >= linear_below) & (places <= scaled.get_view_interval()[1])]]
    scaled.set_ticks(places, [f"{place:,.10g}" for place in places])
    scaled.set_minor_locator(NullLocator())


def legend(figure: Figure, more: Sequence[Artist] = ()) -> None:
    """One legend under the panels, for all that was drawn with a `label`, and any `more` entries."""
    entries: dict[str, Artist] = {}
    for ax in figure.axes:
        handles, labels = ax.get_legend_handles_labels()
        entries |= zip(labels, handles, strict=True)
        ax.legend_ = None  # seaborn's own
    entries |= {str(entry.get_label()): entry for entry in more}
    if entries:
        em = mpl.rcParams["font.size"] / 72  # inches
        widths = sorted((em * (3.6 + 0.56 * len(label)) for label in entries), reverse=True)
        columns = max(1, int(np.sum(np.cumsum(widths) <= figure.get_figwidth())))
        spacing = {"columnspacing": 1.2, "handlelength": 1.6, "borderpad": 0}
        figure.legend(entries.values(), entries, loc="outside lower center", ncols=columns, **spacing)
