"""Scores against training size."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from evalkit.analyses.comparisons import NOT_COMPARABLE
from evalkit.plots import panels
from evalkit.plots.style import BLUE, GREEN, GREY, INK, ORANGE, house_style

LOOKS: dict[str, dict] = {
    "mcc": {"color": BLUE, "marker": "o"},
    "fnr": {"color": ORANGE, "marker": "s"},
    "ppv": {"color": GREEN, "marker": "^"},
    "call_rate": {"color": GREY, "marker": "D"},
}
MARGIN: dict = {"color": GREEN, "alpha": 0.2, "linewidth": 0}
# About as many characters of tick labels as fit side by side across a figure.
ROOM_FOR_TIERS = 80


def _tier_panels(table: pd.DataFrame, ylabel: str, share: str) -> tuple[Figure, list[tuple[Axes, pd.DataFrame]]]:
    """A panel for each gene, with the tiers along x from the smallest. Each row gains its `place` there."""
    if "cohort" in table and table["cohort"].nunique() > 1:
        raise ValueError("The table has several cohorts: draw one at a time, with table[table['cohort'] == name]")
    tiers = pd.Index(table.sort_values("size", kind="stable")["tier"].unique())
    table = table.assign(place=tiers.get_indexer(table["tier"]))
    figure, genes = panels.gene_panels(table, "Tier, by training size", ylabel, height=1.4, share=share)
    labels = panels.short_names(tiers, 16)
    longest = max(map(len, labels))
    crowded = len(labels) * longest * max(2, panels.columns_for(len(genes))) > ROOM_FOR_TIERS
    if crowded:
        figure.set_figheight(figure.get_figheight() + 0.06 * longest)
    for ax, _ in genes:
        ax.tick_params(axis="x", labelrotation=90 if crowded else 0)
    first = genes[0][0]
    first.set_xticks(range(len(tiers)), labels)
    first.set_xlim(-0.5, len(tiers) - 0.5)
    return figure, [(ax, rows.sort_values("place")) for ax, rows in genes]


def _strokes(ax: Axes, x: np.ndarray, lows: pd.Series, highs: pd.Series, **look: object) -> None:
    ax.plot(panels.segments(x, x), panels.segments(lows, highs), **look)  # type: ignore[arg-type]


@house_style()
def scaling(table: pd.DataFrame, scores: Sequence[str] = ("mcc", "fnr", "ppv", "call_rate")) -> Figure | None:
    """Scores by tier, with 95% intervals and the range of the seeds. Each gene has a panel.

    No line joins two tiers that are not comparable.

    Parameters
    ----------
    table
        One cohort's rows of `study.scaling`.
    scores
        Which of "mcc", "fnr", "ppv" and "call_rate" to draw. The axis fits them, so one alone shows small steps.

    Examples
    --------
    >>> import evalkit
    >>> figure = scaling(evalkit.load_study().scaling.query("cohort == 'phase1'"), ["mcc"])
    """
    table = table.dropna(subset="size")
    if table["tier"].nunique() < 2:
        return None
    figure, genes = _tier_panels(table, "Score", share="xy")
    for ax, rows in genes:
        places = rows["place"].to_numpy()
        # `joins_previous` speaks of the very next tier, so a tier that was filtered out breaks the line too.
        joined = rows["joins_previous"].eq(True).to_numpy()[1:] & (np.diff(places) == 1)
        for index, score in enumerate(scores):
            # Side by side, so that the intervals do not hide each other.
            x = places + 0.5 * ((index + 0.5) / len(scores) - 0.5)
            y, colour = rows[score].to_numpy(float), LOOKS[score]["color"]
            if f"{score}_low" in rows:
                _strokes(ax, x, rows[f"{score}_low"], rows[f"{score}_high"], color=colour, linewidth=0.6)
            if f"{score}_min" in rows:
                _strokes(ax, x, rows[f"{score}_min"], rows[f"{score}_max"], color=colour, linewidth=7, alpha=0.35)
            steps = panels.segments(x[:-1][joined], x[1:][joined]), panels.segments(y[:-1][joined], y[1:][joined])
            ax.plot(*steps, color=colour, linewidth=0.9)
            ax.plot(x, y, linestyle="", markersize=2.8, **LOOKS[score])
    panels.few_ticks(genes[0][0].yaxis, 6)
    keys = [panels.key(panels.SCORE_LABELS[score], **LOOKS[score]) for score in scores]
    keys.append(panels.key("95% interval", linewidth=0.6))
    if (table["n_seeds"] > 1).any():
        keys.append(panels.key("range of the seeds", linewidth=7, alpha=0.35))
    panels.legend(figure, keys)
    return figure


@house_style()
def plateau(table: pd.DataFrame) -> Figure | None:
    """The MCC that each tier lacks against the largest, beside the margin. Each gene has a panel.

    Parameters
    ----------
    table
        One cohort's rows of `study.gain_to_come`.

    Examples
    --------
    >>> import evalkit
    >>> figure = plateau(evalkit.load_study().gain_to_come.query("cohort == 'phase1'"))
    """
    if table["mcc_diff"].isna().all():
        return None
    figure, genes = _tier_panels(table, "MCC still to gain", share="x")
    for ax, rows in genes:
        margin, x = rows["margin"].max(), rows["place"].to_numpy()
        ax.axhspan(0, margin, **MARGIN)
        ax.axhline(0, color=INK, linewidth=0.5)
        _strokes(ax, x, rows["mcc_diff_low"], rows["mcc_diff_high"], color=BLUE, linewidth=1.2)
        ax.plot(x, rows["mcc_diff"], "o", color=BLUE)
        incomparable = rows[rows["verdict"] == NOT_COMPARABLE]
        ax.plot(incomparable["place"], incomparable["mcc_diff"], **panels.HOLLOW)
        for place in x[rows["mcc_diff"].isna()]:
            ax.text(place, 0.5, "N/A", transform=ax.get_xaxis_transform(), ha="center", color=GREY, size=6)
        ax.update_datalim([(0, -margin), (0, 2 * margin)], updatex=False)
        ax.use_sticky_edges = False
        panels.few_ticks(ax.yaxis)
    keys = [panels.key("largest tier minus this one, with its 95% interval", color=BLUE, marker="o")]
    if (table["verdict"] == NOT_COMPARABLE).any():
        keys.append(panels.key(NOT_COMPARABLE, **panels.HOLLOW))
    panels.legend(figure, [*keys, Patch(label=f"the margin, 0 to {table['margin'].max():g}", **MARGIN)])
    return figure
