"""Estimates with their intervals, a row to a gene."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from evalkit.analyses.comparisons import NOT_COMPARABLE
from evalkit.plots import marks, style

SCORE_LABELS = {"mcc": "MCC", "fnr": "FNR", "fpr": "FPR", "ppv": "PPV"}
INTERVAL_KEYS = {"": ("95% CI, these lineages", 2.6), "_st": ("95% CI, new lineages", 0.8)}


def _draw(ax: Axes, rows: pd.DataFrame, score: str, places: np.ndarray, **look: Any) -> None:
    """One gene's rows. A missing estimate leaves a gap that says so."""
    colour = style.colour(rows)
    for kind, (_, width) in INTERVAL_KEYS.items():
        if f"{score}_low{kind}" in rows:
            low, high = rows[f"{score}_low{kind}"], rows[f"{score}_high{kind}"]
            marks.spans(ax, low, high, places, color=colour, linewidth=width, alpha=0.75)
    ax.plot(
        rows[score],
        places,
        **{"marker": style.marker(rows), "color": colour, "mec": style.INK, "mew": 0.4, "ls": "", **look},
    )
    for place in places[rows[score].isna()]:
        marks.mark_gap(ax, place)


def _score_axis(ax: Axes, table: pd.DataFrame, score: str) -> None:
    ax.set_xlabel(SCORE_LABELS[score])
    values = table.filter(regex=f"^{score}($|_low|_high)").to_numpy(float)
    if np.isnan(values).all():
        marks.unit_axis(ax.xaxis)
        return
    # Each axis keeps the perfect score in view, and spans enough that small differences look small.
    low, high = (0, max(0.1, np.nanmax(values))) if score in ("fnr", "fpr") else (min(0.8, np.nanmin(values)), 1)
    ax.set_xlim(low - 0.05 * (high - low), high + 0.05 * (high - low))
    marks.few_ticks(ax)
    ax.grid(axis="x", color=style.PALE, linewidth=0.4)


def _interval_keys(table: pd.DataFrame) -> list:
    shown = (kind for kind in INTERVAL_KEYS if table.filter(regex=f"_low{kind}$").notna().any(axis=None))
    return [style.key(INTERVAL_KEYS[kind][0], linewidth=INTERVAL_KEYS[kind][1]) for kind in shown]


@style.styled
def forest(metrics: pd.DataFrame) -> Figure | None:
    """MCC, FNR, FPR and PPV with both kinds of interval."""
    if metrics[list(SCORE_LABELS)].isna().all(axis=None):
        return None
    figure, axes = style.panels(4, 1.0 + 0.25 * len(metrics), sharey=True)
    genes = style.by_gene(metrics)
    for ax, score in zip(axes, SCORE_LABELS, strict=True):
        for place, rows in enumerate(genes):
            _draw(ax, rows, score, np.array([place]))
        _score_axis(ax, metrics, score)
        ax.tick_params(axis="y", length=0)
    marks.name_rows(axes[0], [rows["gene"].iloc[0] for rows in genes], italic=True)
    style.legend(figure, _interval_keys(metrics))
    return figure


@style.styled
def subsets(table: pd.DataFrame, column: str = "subset") -> Figure | None:
    """MCC, FNR and PPV of each gene in the (at most six) largest subsets that a column names."""
    if table[["mcc", "fnr", "ppv"]].isna().all(axis=None):
        return None
    names = table.groupby(column, sort=False)["n_eval"].max()
    names = names.index if column == "subset" else names.sort_values(ascending=False, kind="stable").index[:6]
    table = table[table[column].isin(names)]
    genes = style.by_gene(table)
    looks: list[style.Look] = [{"marker": m, "mfc": f} for m in "os^" for f in (None, "white")]
    figure, axes = style.panels(3, 1.0 + len(genes) * (0.1 + 0.12 * len(names)), sharey=True)
    for ax, score in zip(axes, ("mcc", "fnr", "ppv"), strict=True):
        for place, rows in enumerate(genes):
            for index, name in enumerate(names):
                offset = 0.8 * ((index + 0.5) / len(names) - 0.5)
                _draw(ax, rows[rows[column] == name], score, np.array([place + offset]), **looks[index])
            if place % 2:
                ax.axhspan(place - 0.5, place + 0.5, color="#F3F4F6", linewidth=0, zorder=0)
        _score_axis(ax, table, score)
        ax.tick_params(axis="y", length=0)
    marks.name_rows(axes[0], [rows["gene"].iloc[0] for rows in genes], italic=True)
    keys = [style.key(style.short(name), ls="", **look) for name, look in zip(names, looks, strict=False)]
    style.legend(figure, keys + _interval_keys(table), italic=len(keys) if column == "species" else 0)
    return figure


@style.styled
def differences(comparisons: pd.DataFrame) -> Figure | None:
    """The paired MCC difference for each pair of tiers, on one holdout."""
    if comparisons["mcc_diff"].isna().all():
        return None
    pairs = list(comparisons.groupby(["tier_a", "tier_b"], sort=False))
    columns, n_genes = min(len(pairs), 4), comparisons["gene"].nunique()
    n_rows = -(-len(pairs) // columns)
    height, width = 0.5 + n_rows * (0.5 + 0.22 * n_genes), style.WIDTH if columns > 1 else 4.2
    figure, axes = style.panels(columns, height, rows=n_rows, width=width, sharex=True, sharey=True)
    for ax, ((a, b), pair) in zip(axes, pairs, strict=False):
        ax.axvline(0, color=style.GREY, linewidth=0.7)
        for place, rows in enumerate(style.by_gene(pair)):
            hollow = rows["verdict"].iloc[0] == NOT_COMPARABLE
            _draw(ax, rows, "mcc_diff", np.array([place]), mfc="white" if hollow else None)
        ax.set_title(f"{style.short(b, 10)} minus {style.short(a, 10)}")
        ax.tick_params(axis="y", length=0)
        marks.few_ticks(ax)
    for ax in axes[len(pairs) :]:
        ax.remove()
    marks.name_rows(axes[0], [rows["gene"].iloc[0] for rows in style.by_gene(comparisons)], italic=True)
    style.label_axes(figure, "Difference in MCC, with its 95% CI")
    if (comparisons["verdict"] == NOT_COMPARABLE).any():
        keys = {"comparable": None, NOT_COMPARABLE: "white"}
        style.legend(figure, [style.key(label, marker="o", ls="", mfc=face) for label, face in keys.items()])
    return figure
