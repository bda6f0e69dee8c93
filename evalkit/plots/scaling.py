"""Scores against training size."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from evalkit.plots import marks, style

LABELS = {"mcc": "MCC", "fnr": "FNR", "ppv": "PPV", "call_rate": "Call rate"}


@style.styled
def scaling(metrics: pd.DataFrame) -> Figure | None:
    """One cohort's scores by tier, smallest first, with intervals for these lineages. N/A leaves a gap."""
    tiers = pd.Index(metrics["tier"].unique())
    if len(tiers) < 2:
        return None
    figure, axes = style.panels(2, 4.4, rows=2, sharex=True)
    genes = style.by_gene(metrics)
    for ax, (score, label) in zip(axes, LABELS.items(), strict=True):
        for index, rows in enumerate(genes):
            # Side by side, so that intervals do not hide each other.
            x = tiers.get_indexer(rows["tier"]) + 0.3 * ((index + 0.5) / len(genes) - 0.5)
            if f"{score}_low" in rows:
                ax.vlines(x, rows[f"{score}_low"], rows[f"{score}_high"], color=style.colour(rows), linewidth=0.7)
            ax.plot(x, rows[score], color=style.colour(rows), marker=style.marker(rows), markersize=3.5, linewidth=1)
        low, high = ax.get_ylim()
        ax.set_ylim(
            (-0.04 * max(high, 0.1), max(high, 0.1))
            if score == "fnr"
            else (min(low, 0.8), 1 + 0.04 * (1 - min(low, 0.8)))
        )
        ax.set_ylabel(label)
        ax.grid(axis="y", color=style.PALE, linewidth=0.4)
        marks.few_ticks(ax)
        if np.isnan(metrics[score]).all():
            marks.mark_gap(ax, sum(ax.get_ylim()) / 2)
    axes[0].set_xticks(range(len(tiers)), [style.short(tier, max(4, 44 // len(tiers))) for tier in tiers])
    style.label_axes(figure, "Tier, by training size")
    style.legend(figure, [], metrics)
    return figure
