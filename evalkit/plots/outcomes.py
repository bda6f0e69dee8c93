"""What became of each sample's call."""

import pandas as pd
from matplotlib.figure import Figure

from evalkit.plots import marks, style


@style.styled
def confusion(table: pd.DataFrame) -> Figure | None:
    """Each gene's confusion matrix, with its no-calls and its samples without truth."""
    table = table.dropna(subset="no_call")
    if table.empty:
        return None
    figure, genes = style.gene_panels(table, 1.2)
    for ax, rows in genes:
        counts = rows[["called_event", "called_normal", "no_call"]].to_numpy()
        marks.count_cells(ax, counts, list(rows["truth"]), ["event", "normal", "no call"])
    style.label_axes(figure, "Call", "Truth")
    return figure


@style.styled
def members(table: pd.DataFrame) -> Figure | None:
    """The calls that each member of each family made."""
    table = table.dropna(subset="member").reset_index(drop=True)
    if not (table["n_called"] > 0).any():
        return None
    figure, (ax,) = style.panels(1, 0.85 + 0.18 * len(table))
    for rows in style.by_gene(table):
        ax.barh(rows.index, rows["n_called"], color=style.colour(rows), alpha=0.35, height=0.7, linewidth=0)
        ax.barh(rows.index, rows["tp"], color=style.colour(rows), height=0.7, linewidth=0)
    for place, n in table["n_called"].items():
        label = " N/A: ignored" if pd.isna(n) else f" {n:,.0f}"
        ax.text(0 if pd.isna(n) else n, place, label, va="center", size=7.5)
    marks.name_rows(ax, list(table["member"]), italic=True)
    ax.set(xlabel="Samples called by the member", xlim=(0, 1.12 * table["n_called"].max()))
    marks.few_ticks(ax, integer="x")
    keys = {"true carriers": 1, "other samples": 0.35}
    style.legend(figure, [style.key(label, color=style.SLATE, linewidth=6, alpha=a) for label, a in keys.items()])
    return figure
