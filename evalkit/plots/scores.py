"""Scores with their intervals: a row for each gene, or a panel for each gene against training size."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from evalkit.analyses.comparisons import NOT_COMPARABLE
from evalkit.plots import panels
from evalkit.plots.style import BLUE, COLOURS, GREEN, GREY, INK, ORANGE, PALE, house_style
from evalkit.wording import USELESS_WIDTH, percent

MARKERS = "osD^vPX"
PAGE_HEIGHT = 8.2  # inches
LOOKS: dict[str, dict] = {
    "mcc": {"color": BLUE, "marker": "o"},
    "fnr": {"color": ORANGE, "marker": "s"},
    "ppv": {"color": GREEN, "marker": "^"},
    "call_rate": {"color": GREY, "marker": "D"},
}
# The caps are wider than a marker, so that a narrow interval still shows.
ERROR_BAR: dict = {"linewidth": 0.6, "marker": "_", "markersize": 5, "mew": 0.6}
SEED_RANGE: dict = {"linewidth": 6, "alpha": 0.25}
MARGIN: dict = {"color": GREEN, "alpha": 0.2, "linewidth": 0}
# About as many characters of tick labels as fit side by side across a figure.
ROOM_FOR_TIERS = 80


@house_style()
def forest(
    table: pd.DataFrame,
    scores: Sequence[str] = ("mcc", "fnr", "fpr", "ppv"),
    *,
    hue: str | None = None,
    ax: Axes | None = None,
) -> Figure | None:
    """A panel for each score and a row for each gene, with every interval that the table holds.

    Parameters
    ----------
    table
        A table with `gene` and the scores, such as `run.metrics` or `study.comparisons`. Limits are read
        from `<score>_low` and `<score>_high`, and those for new lineages from the same names with `_st`.
    scores
        The columns to draw. One that ends in `_diff` gets a line at 0.
    hue
        A column whose values stand side by side within each gene's row.
    ax
        The panel to draw in, for a single score.

    Examples
    --------
    >>> import evalkit
    >>> run = evalkit.load_study().lead
    >>> len(forest(run.metrics.sort_values("mcc")).axes)
    4
    >>> figure = forest(run.seen_and_unseen, ["mcc", "fnr"], hue="subset")
    """
    scores = [scores] if isinstance(scores, str) else list(scores)
    if ax is not None and len(scores) > 1:
        raise ValueError('One panel holds one score: give scores=["mcc"], or leave out ax')
    if table[scores].isna().all(axis=None):
        return None
    row_of, row_names = pd.factorize(_row_names(table, hue))
    hue_of, hue_names = pd.factorize(table[hue] if hue else np.zeros(len(table)), use_na_sentinel=False)
    places = row_of + 0.8 * ((hue_of + 0.5) / len(hue_names) - 0.5)
    looks: list[dict[str, Any]] = [
        {"color": COLOURS[index % len(COLOURS)], "marker": MARKERS[(index + index // len(COLOURS)) % len(MARKERS)]}
        for index in range(len(hue_names))
    ]
    incomparable = np.zeros(len(table), bool)
    if "verdict" in table:
        incomparable = table["verdict"].eq(NOT_COMPARABLE).to_numpy()
    roomy = 0.075 * len(row_names) * (len(hue_names) + 0.5)
    height = max(panels.height_of(len(row_names)), min(roomy, PAGE_HEIGHT))
    if roomy > PAGE_HEIGHT:
        looks = [look | {"markersize": 2.5, "thickness": 0.35} for look in looks]
    if ax is None:
        figure = panels.new_figure(0.9 + height)
        axes = list(figure.subplots(1, len(scores), sharey=True, squeeze=False).flat)
    else:
        figure, axes = ax.figure.figure, [ax]

    for panel, score in zip(axes, scores, strict=True):
        for index, look in enumerate(looks):
            panels.estimates(panel, table[hue_of == index], score, places[hue_of == index], **look)
        panel.plot(table[score][incomparable], places[incomparable], **panels.HOLLOW)
        for place in places[table[score].isna()]:
            panels.mark_gap(panel, place)
        if hue:
            between = np.arange(len(row_names) - 1) + 0.5
            panel.hlines(between, 0, 1, transform=panel.get_yaxis_transform(), color=PALE, linewidth=0.5)
        _score_axis(panel, table, score)
        panel.yaxis.set_visible(panel is axes[0])
    panels.name_rows(axes[0], panels.short_names(row_names, 36), italic=True)

    labels = panels.short_names(hue_names, 40) if hue else []
    keys = [
        panels.key(label, linestyle="", color=look["color"], marker=look["marker"])
        for label, look in zip(labels, looks, strict=False)
    ]
    keys += panels.interval_keys(table, scores)
    if incomparable.any():
        keys.append(panels.key(NOT_COMPARABLE, **panels.HOLLOW))
    if ax is None:
        panels.legend(figure, keys)
    elif keys:
        ax.legend(handles=keys)
    return figure


def _row_names(table: pd.DataFrame, hue: str | None) -> pd.Series:
    """The gene and, where a gene has several rows, the columns that tell them apart, such as tier and cohort."""
    names = table["gene"].astype(str)
    fixed = [table[hue]] if hue else []

    def n_distinct(labels: pd.Series) -> int:
        return len(set(zip(labels, *fixed, strict=True)))

    for column in table.columns:
        if n_distinct(names) == len(table):
            break
        longer = names + ", " + table[column].map(str).astype(str)
        if n_distinct(longer) > n_distinct(names):
            names = longer
    return names


def _score_axis(ax: Axes, table: pd.DataFrame, score: str) -> None:
    """An axis that keeps the perfect score in view, and spans enough that small differences look small."""
    if score.endswith("_diff"):
        ax.axvline(0, color=GREY, linewidth=0.7, zorder=1)
        in_view = [-0.02, 0.02]
    elif score in ("fnr", "fpr"):
        in_view = [0, 0.1]
    else:
        in_view = [0.8, 1]
    in_view += table[score].tolist()
    for suffix in panels.INTERVALS:
        limits = table.filter([f"{score}_low{suffix}", f"{score}_high{suffix}"])
        # One lineage can stretch an interval over every value. It runs off the axis, and does not squeeze the rest.
        informative = limits.max(axis=1) - limits.min(axis=1) <= USELESS_WIDTH
        in_view += limits[informative].to_numpy().ravel().tolist()
    low, high = np.nanmin(in_view), np.nanmax(in_view)
    ax.set_xlim(low - 0.05 * (high - low), high + 0.05 * (high - low))
    ax.set_xlabel(panels.SCORE_LABELS.get(score, score))
    panels.few_ticks(ax.xaxis, 5 if score.endswith("_diff") else 4)
    ax.grid(axis="x", color=PALE, linewidth=0.4)


@house_style()
def prevalence(table: pd.DataFrame, *, ax: Axes | None = None) -> Figure | None:
    """The share of samples with a true event, for each gene.

    Parameters
    ----------
    table
        `run.prevalence`.
    ax
        The panel to draw in.

    Examples
    --------
    >>> import evalkit
    >>> figure = prevalence(evalkit.load_study().lead.prevalence.sort_values("prevalence"))
    """
    known = table["prevalence"].notna().to_numpy()
    if not known.any():
        return None
    figure, ax = panels.one_panel(ax, 0.6 + panels.height_of(len(table)))
    rows, places = table[known], np.flatnonzero(known).tolist()
    ax.barh(places, rows["prevalence"], color=BLUE, alpha=0.6, height=0.7, linewidth=0)
    limits = panels.segments(rows["prevalence_low"], rows["prevalence_high"])
    ax.plot(limits, panels.segments(places, places), color=INK, linewidth=0.8)
    for place, row in zip(places, rows.itertuples(), strict=True):
        label = f"  {percent(row.prevalence)} ({row.n_events:,.0f} of {row.n_truth:,.0f})"
        ax.text(row.prevalence_high, place, label, va="center", size=7)
    for place in np.flatnonzero(~known).tolist():
        panels.mark_gap(ax, place)
    panels.name_rows(ax, panels.short_names(table["gene"]), italic=True)
    ax.set(xlabel="Samples with a true event", xlim=(0, min(1, 1.3 * rows["prevalence_high"].max())))
    panels.few_ticks(ax.xaxis, 5)
    panels.percent_ticks(ax.xaxis)
    return figure


def _tier_panels(
    table: pd.DataFrame, ylabel: str, share: str, height: float
) -> tuple[Figure, list[tuple[Axes, pd.DataFrame]]]:
    """A panel for each gene, with the tiers along x from the smallest. Each row gains its `place` there."""
    if "cohort" in table and table["cohort"].nunique() > 1:
        raise ValueError("The table has several cohorts: draw one at a time, with table[table['cohort'] == name]")
    tiers = pd.Index(table.sort_values("size", kind="stable")["tier"].unique())
    table = table.assign(place=tiers.get_indexer(table["tier"]))
    figure, genes = panels.gene_panels(table, "Tier, by training size", ylabel, height=height, share=share)
    labels = panels.short_names(tiers, 16)
    longest = max(map(len, labels))
    crowded = len(labels) * longest * max(2, panels.columns_for(len(genes))) > ROOM_FOR_TIERS
    if crowded:
        figure.set_figheight(figure.get_figheight() + 0.06 * longest)
    for ax, _ in genes:
        if crowded:
            # Upright labels above an empty place in the last row would push the rows apart.
            ax.xaxis.set_visible(ax.get_subplotspec().is_last_row())  # type: ignore[union-attr]
            ax.tick_params(axis="x", labelrotation=90)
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
    figure, genes = _tier_panels(table, "Score", share="xy", height=2.2 if table["gene"].nunique() <= 8 else 1.4)
    for ax, rows in genes:
        places = rows["place"].to_numpy()
        # `joins_previous` speaks of the very next tier, so a tier that was filtered out breaks the line too.
        joined = rows["joins_previous"].eq(True).to_numpy()[1:] & (np.diff(places) == 1)
        for index, score in enumerate(scores):
            # Side by side, so that the intervals do not hide each other.
            x = places + 0.5 * ((index + 0.5) / len(scores) - 0.5)
            y, colour = rows[score].to_numpy(float), LOOKS[score]["color"]
            if f"{score}_low" in rows:
                _strokes(ax, x, rows[f"{score}_low"], rows[f"{score}_high"], color=colour, **ERROR_BAR)
            if f"{score}_min" in rows:
                _strokes(ax, x, rows[f"{score}_min"], rows[f"{score}_max"], color=colour, **SEED_RANGE)
            steps = panels.segments(x[:-1][joined], x[1:][joined]), panels.segments(y[:-1][joined], y[1:][joined])
            ax.plot(*steps, color=colour, linewidth=0.7)
            ax.plot(x, y, linestyle="", markersize=2.4, mew=0.5, **LOOKS[score])
    panels.few_ticks(genes[0][0].yaxis, 6)
    keys = [panels.key(panels.SCORE_LABELS[score], **LOOKS[score]) for score in scores]
    keys.append(panels.key("95% interval", linestyle="", marker="|", mew=0.6, markersize=8))
    if (table["n_seeds"] > 1).any():
        keys.append(panels.key("range of the seeds", **SEED_RANGE))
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
    figure, genes = _tier_panels(table, "MCC still to gain", share="x", height=1.4)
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
