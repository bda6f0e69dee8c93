"""Errors by sequence type, or by any other group of samples."""

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch, Rectangle

from evalkit.metrics import Z_95
from evalkit.plots import panels
from evalkit.plots.style import BLUE, GREY, INK, ORANGE, PALE, WIDTH, house_style

SHADES = sns.blend_palette(["#F4F5F7", "#F0A066", "#8F2D00"], as_cmap=True)
DARKEST_SHARE = 0.5
NAMED_POINTS = 4
FLAGGED: dict = {"fill": False, "edgecolor": BLUE, "linewidth": 2}


def _most_telling(table: pd.DataFrame, column: str, most: int, most_genes: int) -> tuple[pd.DataFrame, pd.Index, str]:
    """The rows of the largest groups and of the genes with the most errors, those groups, and a title for any cut."""
    sizes = table.groupby(column, sort=False, observed=True)["n_eval"].max()
    groups = sizes.index[sizes.index.isin(sizes.nlargest(most).index)]
    table = table[table[column].isin(groups)]
    errors = (table["fp"] + table["fn"]).groupby(table["gene"], observed=True).sum()
    table = table[table["gene"].isin(errors.nlargest(most_genes).index)]
    cuts = []
    if len(errors) > most_genes:
        cuts.append(f"the {most_genes} of {len(errors)} genes with the most errors")
    # `run.largest_sts` is cut already, so its number of STs would mislead.
    if len(sizes) > most and column != "st":
        cuts.append(f"the {most} largest of {len(sizes):,} groups")
    return table, groups, ", in ".join(cuts).capitalize()


@house_style()
def by_group(table: pd.DataFrame, column: str, *, most: int = 8, most_genes: int = 20) -> Figure | None:
    """MCC and FNR in each group, with both kinds of interval and the true events. Each gene has a panel.

    Parameters
    ----------
    table
        `run.by(column)`.
    column
        The column that names the groups.
    most
        How many groups to draw. Those with the most evaluated samples are kept, in the table's order.
    most_genes
        How many genes to draw. Those with the most errors are kept, and a title says so.

    Examples
    --------
    >>> import evalkit
    >>> figure = by_group(evalkit.load_study().lead.by("species"), "species")
    """
    column = next((name for name in table.columns if name.casefold() == column.casefold()), column)
    table = table.assign(**{column: table[column].astype(object).fillna("not given")})
    if table[["mcc", "fnr"]].isna().all(axis=None):
        return None
    table, groups, title = _most_telling(table, column, most, most_genes)
    xlabel = "Score, and at the right the evaluated true events"
    figure, genes = panels.gene_panels(table, xlabel, height=0.3 + 0.16 * len(groups), share="xy")
    for ax, rows in genes:
        places = groups.get_indexer(rows[column])
        panels.estimates(ax, rows, "mcc", places - 0.18, color=BLUE, markersize=3.2)
        panels.estimates(ax, rows, "fnr", places + 0.18, color=ORANGE, markersize=3.2, marker="s")
        for place, events in zip(places, rows["tp"] + rows["fn"], strict=True):
            label = "N/A" if np.isnan(events) else f"{events:,.0f}"
            ax.text(1, place, label, transform=ax.get_yaxis_transform(), va="center", size=6.5)
        ax.vlines([0, 1], 0, 1, transform=ax.get_xaxis_transform(), color=PALE, linewidth=0.6, zorder=0)
        ax.spines["left"].set_visible(False)
        ax.tick_params(axis="y", left=False)
    first = genes[0][0]
    panels.name_rows(first, panels.short_names(groups, 26))
    panels.few_ticks(first.xaxis)
    first.set_xlim(min(0, table["mcc"].fillna(0).min()) - 0.08, 1.08)
    keys = [panels.key("MCC", color=BLUE, marker="o"), panels.key("FNR", color=ORANGE, marker="s")]
    panels.legend(figure, keys + panels.interval_keys(table, ["mcc", "fnr"]))
    if title:
        figure.suptitle(title)
    return figure


@house_style()
def largest_sts(
    table: pd.DataFrame, flagged: pd.DataFrame | None = None, *, most: int = 10, most_genes: int = 20
) -> Figure | None:
    """Misses out of true events, and false calls out of calls made, for each gene in the largest STs.

    Parameters
    ----------
    table
        `run.largest_sts`, or rows of `run.by_st`.
    flagged
        `run.flagged`, whose cells get an outline.
    most
        How many STs to draw. Those with the most evaluated samples are kept, in the table's order.
    most_genes
        How many genes to draw. Those with the most errors are kept, and a title says so.

    Examples
    --------
    >>> import evalkit
    >>> figure = largest_sts(evalkit.load_study().lead.largest_sts)
    """
    if table.empty:
        return None
    table, sts, title = _most_telling(table, "st", most, most_genes)
    genes = pd.Index(table["gene"].unique())
    # A call that the truth cannot refute is not known to be wrong.
    tested = table[table["status"] != "not tested"].set_index(["gene", "st"])
    cells = tested.reindex(pd.MultiIndex.from_product([genes, sts]))
    tp, fp, fn = (cells[name].to_numpy(float).reshape(len(genes), -1) for name in ("tp", "fp", "fn"))

    figure = panels.new_figure(1.3 + 2 * panels.height_of(len(genes), 0.19), min(WIDTH, 4.6 + 0.5 * len(sts)))
    misses, false_calls = figure.subplots(2, 1)
    _fractions(misses, fn, tp + fn)
    _fractions(false_calls, fp, tp + fp)
    misses.set_title("Misses / true events", loc="left")
    false_calls.set_title("False calls / calls made", loc="left")
    for ax in (misses, false_calls):
        panels.name_rows(ax, panels.short_names(genes, 18), italic=True)
        ax.set_xticks(range(len(sts)), panels.short_names(sts, max(9, 90 // len(sts))))
        ax.tick_params(bottom=False)
        ax.spines[:].set_visible(False)
    shades = {"none wrong": 0.0, "a quarter": 0.5, "half or more": 1.0}
    keys = [Patch(label=label, color=SHADES(shade)) for label, shade in shades.items()]
    if flagged is not None:
        for flag in flagged[flagged["gene"].isin(genes) & flagged["st"].isin(sts)].itertuples():
            corner = (sts.get_loc(flag.st) - 0.48, genes.get_loc(flag.gene) - 0.43)
            ax = misses if flag.error == "miss" else false_calls
            ax.add_artist(Rectangle(corner, 0.96, 0.86, **FLAGGED))
    if misses.patches or false_calls.patches:
        keys.append(Patch(label="flagged", **FLAGGED))
    panels.legend(figure, keys)
    if title:
        figure.suptitle(title)
    return figure


def _fractions(ax: Axes, errors: np.ndarray, totals: np.ndarray) -> None:
    """A grid of cells that read errors/total, shaded by that share. A cell with a total of 0 is blank."""
    shares = errors / np.where(totals > 0, totals, np.nan)
    n_rows, n_columns = shares.shape
    edges = np.arange(n_columns + 1) - 0.5, np.arange(n_rows + 1) - 0.5
    ax.pcolormesh(*edges, shares, cmap=SHADES, vmin=0, vmax=DARKEST_SHARE, edgecolor=PALE, linewidth=0.3)
    # Counts in the thousands, or many columns, leave no room for the larger size.
    size = 8 if np.nanmax(totals, initial=0) < 1000 and n_columns <= 10 else 6.5
    for (row, column), total in np.ndenumerate(totals):
        if total != 0:
            label = "N/A" if np.isnan(total) else f"{errors[row, column]:,.0f}/{total:,.0f}"
            ink = "white" if shares[row, column] > 0.7 * DARKEST_SHARE else INK
            ax.text(column, row, label, ha="center", va="center", color=ink, size=size, in_layout=False)


@house_style()
def funnel(tests: pd.DataFrame) -> Figure | None:
    """Each tested ST's excess error rate against its size, over the widest 95% range that chance allows any gene.

    Parameters
    ----------
    tests
        `run.clone_tests`. The flagged points with the smallest q are named.

    Examples
    --------
    >>> import evalkit
    >>> figure = funnel(evalkit.load_study().lead.clone_tests)
    """
    tests = tests.dropna(subset="rate_elsewhere")
    if tests["st"].nunique() < 2:
        return None
    tests = tests.assign(excess=tests["rate"] - tests["rate_elsewhere"])
    labels = {"miss": ("Misses", "True events in the ST"), "false call": ("False calls", "True normals in the ST")}
    errors = [error for error in labels if (tests["error"] == error).any()]
    figure = panels.new_figure(2.6)
    axes = figure.subplots(1, len(errors), sharey=True, squeeze=False)[0]
    for ax, error in zip(axes, errors, strict=True):
        rows = tests[tests["error"] == error]
        title, xlabel = labels[error]
        ax.set(title=title, xlabel=xlabel, xscale="log")
        sizes = np.geomspace(rows["n"].min() / 1.1, rows["n"].max() * 1.1, 30)
        variance = (rows["rate_elsewhere"] * (1 - rows["rate_elsewhere"])).max()
        chance = Z_95 * np.sqrt(variance / sizes)
        ax.fill_between(sizes, -chance, chance, color=PALE, alpha=0.6, linewidth=0)
        points = rows[["n", "excess"]].drop_duplicates()
        ax.plot(points["n"], points["excess"], "o", color=GREY, markersize=3, mew=0, alpha=0.7)
        flagged = rows[rows["flagged"]].sort_values("q")
        ax.plot(flagged["n"], flagged["excess"], "D", color=ORANGE, mec=INK, mew=0.4)
        _name_points(ax, flagged.head(NAMED_POINTS), middle=np.median(sizes), room=0.07 * np.ptp(tests["excess"]))
        panels.round_ticks(ax.xaxis, 7)
        ax.yaxis.set_visible(ax is axes[0])
    axes[0].set_ylabel("Error rate minus the rate elsewhere")
    panels.few_ticks(axes[0].yaxis, 5)
    tested = panels.key("a gene in an ST", color=GREY, marker="o", linestyle="", mew=0)
    panels.legend(figure, [tested, panels.key("flagged", color=ORANGE, marker="D", linestyle="")])
    return figure


def _name_points(ax: Axes, points: pd.DataFrame, middle: float, room: float) -> None:
    """Label each point on the side towards the middle, unless an earlier label is at about its height."""
    taken: list[float] = []
    labels = zip(panels.short_names(points["st"], 14), panels.short_names(points["gene"], 14), strict=True)
    for (st, gene), n, excess in zip(labels, points["n"], points["excess"], strict=True):
        if all(abs(excess - height) > room for height in taken):
            side = "left" if n < middle else "right"
            ax.text(n, excess, f"  {st}, {gene}  ", ha=side, va="center", size=6.5, in_layout=False, clip_on=True)
            taken.append(excess)
