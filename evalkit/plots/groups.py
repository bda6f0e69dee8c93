"""Errors by sequence type."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from evalkit.metrics.arrays import ratio
from evalkit.metrics.independent import Z_95
from evalkit.plots import marks, style

NAMED_POINTS = 3


@style.styled
def largest_sts(table: pd.DataFrame) -> Figure | None:
    """Errors over evaluated samples, for each gene and each of the largest STs."""
    if table.empty:
        return None
    # A call that the truth cannot refute is not known to be wrong.
    table = table.assign(n_eval=table["n_eval"].mask(table["status"] == "not tested", 0))
    sts, genes = table["st"].unique(), style.by_gene(table)
    errors, n, flagged = (
        np.array([rows.eval(column) for rows in genes], dtype=float).T for column in ("fp + fn", "n_eval", "flagged")
    )
    labels = [
        [f"{wrong:,.0f}/{size:,.0f}" if size else "N/A" for wrong, size in zip(*row, strict=True)]
        for row in zip(errors, n, strict=True)
    ]
    figure, (ax,) = style.panels(1, 0.85 + 0.19 * len(sts), width=min(60, max(4.2, 1.0 + 0.86 * len(genes))))
    marks.shaded_cells(ax, np.minimum(1, 2 * ratio(errors, n)), labels, size=7)
    for row, column in np.argwhere(flagged):
        x, y = column + 0.48 * np.array([-1, 1, 1, -1, -1]), row + 0.43 * np.array([-1, -1, 1, 1, -1])
        ax.plot(x, y, color=style.INK, linewidth=1)
    ax.set_yticks(range(len(sts)), [style.short(st, 16) for st in sts])
    ax.set_xticks(range(len(genes)), [style.short(rows["gene"].iloc[0], 13) for rows in genes], style="italic")
    ax.xaxis.tick_top()
    ax.tick_params(length=0)
    shades = {"no errors": 0.0, "25% wrong": 0.5, "50% or more": 1.0}
    keys = [style.key(label, color=style.SHADES(shade), linewidth=7) for label, shade in shades.items()]
    style.legend(figure, [*keys, style.key("flagged", marker="s", mfc="white", ls="", ms=7)])
    return figure


@style.styled
def funnel(tests: pd.DataFrame) -> Figure | None:
    """Each ST's excess error rate against its size. The funnel is the widest 95% range that chance allows."""
    tests = tests.dropna(subset="rate_elsewhere")
    if tests["st"].nunique() < 2:
        return None
    figure, axes = style.panels(2, 3.1, sharey=True)
    titles = {"miss": ("Misses", "True events in the ST"), "false call": ("False calls", "True normals in the ST")}
    for ax, (error, (title, label)) in zip(axes, titles.items(), strict=True):
        shown = tests[tests["error"] == error]
        ax.set(title=title, xlabel=label)
        if shown.empty:
            ax.set_xticks([])
            marks.mark_gap(ax, 0)
            continue
        shown = shown.assign(x=np.log10(shown["n"]), y=shown["rate"] - shown["rate_elsewhere"])
        sizes = np.geomspace(shown["n"].min() / 1.1, shown["n"].max() * 1.1, 30)
        half = Z_95 * np.sqrt((shown["rate_elsewhere"] * (1 - shown["rate_elsewhere"])).max() / sizes)
        ax.fill_between(np.log10(sizes), -half, half, color=style.PALE, alpha=0.6, linewidth=0)
        for rows in style.by_gene(shown):
            look: style.Look = {"marker": style.marker(rows), "color": style.colour(rows), "linestyle": ""}
            ax.plot(rows["x"], rows["y"], markersize=2.2 if len(tests) > 100 else 4, alpha=0.5, mew=0, **look)
            flagged = rows[rows["flagged"]]
            ax.plot(flagged["x"], flagged["y"], markersize=5, mec=style.INK, mew=0.6, zorder=3, **look)
        _name_points(ax, shown[shown["flagged"]].head(NAMED_POINTS), np.ptp(np.log10(sizes)))
        marks.log_axis(ax.xaxis, sizes)
        marks.few_ticks(ax)
    axes[0].set_ylabel("Error rate minus the rate elsewhere")
    axes[0].margins(y=0.1)
    style.legend(figure, [style.key("flagged", marker="o", mfc="white", ls="", ms=5)], tests)
    return figure


def _name_points(ax: Axes, points: pd.DataFrame, span: float) -> None:
    """Label each point, unless its label would run into an earlier one."""
    placed: list[tuple[float, float]] = []
    for point in points.itertuples():
        if all(abs(point.x - x) > 0.2 * span or abs(point.y - y) > 0.08 for x, y in placed):
            ax.annotate(
                style.short(point.st, 12), (point.x, point.y), (0, 5), textcoords="offset points", ha="center", size=7
            )
            placed.append((point.x, point.y))
