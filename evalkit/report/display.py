"""Tables as a reader sees them: rounded, with intervals beside their estimates and plain headings."""

import functools
import html
import math
import re
from collections.abc import Callable, Iterable, Sequence

import pandas as pd

from evalkit.wording import interval_text, listing, number, p_value, with_interval

HEADLINE = "gene mcc± mcc±st fnr± ppv± call_rate n_eval"
HEADINGS = {
    "n": "n",
    "p": "p",
    "q": "q",
    "n_eval": "n evaluated",
    "n_truth": "n with truth",
    "n_events": "True events",
    "break_even": "Break-even probability",
    "log_loss_base_rate": "Log-loss, base rate",
    "log_loss_platt": "Log-loss, Platt",
    "log_loss_isotonic": "Log-loss, isotonic",
    "brier_base_rate": "Brier, base rate",
    "brier_platt": "Brier, Platt",
    "brier_isotonic": "Brier, isotonic",
    "n_lost": "n lost",
    "n_keys": "Keys in the file",
    "n_bridged_from_biosample": "Bridged from a BioSample",
    "n_isolates": "Isolates",
    "n_both": "n in both",
    "n_called": "Calls",
    "n_alone": "Calls by it alone",
    "n_carriers": "Tuning carriers",
    "n_training": "On the training list",
    "n_not_in_next": "Missing from the next list",
    "gt_miss": "No truth (gt_miss)",
    "pred_miss": "No call (pred_miss)",
    "delta": "Truth, no call (delta)",
    "fnr_no_call_as_miss": "FNR, no-calls as misses",
    "call_rate_event": "Call rate, true events",
    "call_rate_normal": "Call rate, true normals",
    "mcc_diff": "MCC difference",
    "mcc_cutoff": "MCC, cut-off",
    "mcc_caller": "MCC, caller",
    "tier_a": "From",
    "tier_b": "To",
    "r_squared": "R²",
    "amrfinder_only": "In AMRFinder+ only",
    "kleborate_only": "In Kleborate only",
    "misses_p_holm": "p (Holm), misses",
    "false_calls_p_holm": "p (Holm), false calls",
}
CAPITALS = "mcc fnr fpr ppv npv tp fp fn tn st roc auc ks mae rmse mape f1 id"
WORDS = {word: word.upper() for word in CAPITALS.split()} | {
    "amrfinder": "AMRFinder+",
    "kleborate": "Kleborate",
}
# Counts are floats in a table where some gene has none.
COUNTS = re.compile(
    r"^(n|tp|fp|fn|tn|events|errors|band|truth|call|n_.*|called_.*|same_count|both_event)$|_(only|fixed|introduced)$"
)
THREE_DIGITS = re.compile(r"log_loss|brier|callability|cost$|roc_auc|proposed")
GROUPS_SHOWN = 6


def heading(column: str) -> str:
    text = HEADINGS.get(column) or " ".join(WORDS.get(word, word) for word in column.split("_"))
    return text if column in HEADINGS or re.fullmatch(r"p\d+", column) else text[:1].upper() + text[1:]


def readable(table: pd.DataFrame, columns: str | None = None) -> pd.DataFrame:
    """The chosen columns as text. `mcc±` adds the interval for these lineages, `mcc±st` gives that for new ones."""
    if any(name is not None for name in table.index.names):
        table = table.reset_index()
    table = table.rename(columns=str)
    shown = {}
    for column in columns.split() if columns else [name for name in table.columns if name != "note"]:
        name, interval, kind = column.partition("±")
        if not interval:
            shown[heading(name)] = _cells(name, table[name])
        elif kind:
            limits = zip(table[f"{name}_low_st"], table[f"{name}_high_st"], strict=True)
            shown[f"{heading(name)}, new lineages"] = [interval_text(*pair) for pair in limits]
        else:
            triples = zip(table[name], table[f"{name}_low"], table[f"{name}_high"], strict=True)
            shown[f"{heading(name)} (95% CI)"] = [with_interval(*triple) for triple in triples]
    return pd.DataFrame(shown, dtype=object)


def _cells(name: str, values: pd.Series) -> list[str]:
    if not pd.api.types.is_numeric_dtype(values) or pd.api.types.is_bool_dtype(values):
        return ["N/A" if pd.isna(v) else ("yes" if v else "no") if isinstance(v, bool) else str(v) for v in values]
    if name in ("p", "q") or name.endswith(("_p", "_p_holm")):
        return [p_value(value) for value in values]
    if pd.api.types.is_integer_dtype(values) or (COUNTS.search(name) and not (values % 1 > 0).any()):
        return ["N/A" if math.isnan(value) else f"{value:,.0f}" for value in values.astype(float)]
    return [number(value, 3 if THREE_DIGITS.search(name) else 2) for value in values.astype(float)]


def tier_by_gene(metrics: pd.DataFrame) -> pd.DataFrame:
    """MCC with a row for each cohort and tier, and a column for each gene."""
    rows = [
        {"Cohort": f"{cohort} ({genes['standing'].iloc[0]})", "Tier": tier, "n": f"{genes['n'].iloc[0]:,}"}
        | {row.gene: number(row.mcc) for row in genes.itertuples()}
        for (cohort, tier), genes in metrics.groupby(["cohort", "tier"], sort=False)
    ]
    return pd.DataFrame(rows, dtype=object).drop(columns=["Cohort"] if metrics["cohort"].nunique() == 1 else [])


def group_by_gene(table: pd.DataFrame, column: str) -> pd.DataFrame:
    """A value and its n, with a row for each of the first groups of each grouping, and a column for each gene."""
    rows: dict[tuple[str, str], dict[str, str]] = {}
    for row in table.dropna(subset="group").itertuples():
        rows.setdefault((row.grouping, row.group), {})[row.gene] = f"{number(getattr(row, column))} ({row.n:,.0f})"
    shown = pd.DataFrame([{"By": by, "Group": group, **genes} for (by, group), genes in rows.items()], dtype=object)
    if shown.empty:
        return shown
    return pd.concat(rows.head(GROUPS_SHOWN) for _, rows in shown.groupby("By", sort=False)).fillna("N/A")


def notes(table: pd.DataFrame) -> str:
    """The table's notes, each once, with the genes that it concerns."""
    if "note" not in table:
        return ""
    if {"gene", "tier"} <= set(table):
        table = table.assign(note=_with_tiers(table))
    noted = table[table["note"] != ""].drop_duplicates([c for c in ("gene", "note") if c in table])
    parts = []
    for note, rows in noted.groupby("note", sort=False):
        shared_by_all = "gene" not in table or len(rows) == table["gene"].nunique()
        parts.append(note if shared_by_all else f"for {listing(rows['gene'])}, {note}")
    return "; ".join(parts)


def _with_tiers(table: pd.DataFrame) -> pd.Series:
    """A note that holds for a gene in only some tiers names them."""
    notes = table["note"].astype(object)
    for (_, note), rows in table[notes != ""].groupby(["gene", "note"], observed=True):
        if rows["tier"].nunique() < table["tier"].nunique():
            notes = notes.mask(table.index.isin(rows.index), f"{note} at {listing(rows['tier'].unique())}")
    return notes


def is_numeric(cells: Iterable[str]) -> bool:
    return all(re.fullmatch(r"N/A|[<>−]*\d[\d,.%–−<> ()to]*", cell) for cell in cells)


@functools.cache
def _gene_pattern(genes: tuple[str, ...]) -> re.Pattern:
    names = "|".join(re.escape(gene) for gene in sorted(genes, key=len, reverse=True))
    return re.compile(rf"(?<![\w-])((?:{names})(?:-\d+)?)(?![\w-])")


def with_italics(text: str, genes: Sequence[str], escape: Callable[[str], str], start: str, end: str) -> str:
    """The text on one line and escaped, with gene names and their alleles between `start` and `end`."""
    line = " ".join(text.split())
    parts = _gene_pattern(tuple(genes)).split(line) if genes else [line]
    return "".join(start + escape(part) + end if index % 2 else escape(part) for index, part in enumerate(parts))


def marked_up(text: str, genes: Sequence[str] = ()) -> str:
    marked = with_italics(text, genes, html.escape, "<i>", "</i>")
    # In JupyterLab, MathJax would read text between two dollar signs as a formula.
    return re.sub(r"\$|\bn = [\d,]+", r'<span style="white-space:nowrap">\g<0></span>', marked)


def paragraph(text: str, genes: Sequence[str] = (), style: str = "") -> str:
    return f'<p class="{style}">{marked_up(text, genes)}</p>'


def to_html(shown: pd.DataFrame, genes: Sequence[str] = ()) -> str:
    """A `readable` table, with numbers to the right."""
    columns = {name: cells.tolist() for name, cells in shown.items()}
    aligned = [' style="text-align:left"' if not is_numeric(cells) else "" for cells in columns.values()]

    def row(tag: str, cells: Iterable[str]) -> str:
        pairs = zip(cells, aligned, strict=True)
        return "<tr>" + "".join(f"<{tag}{style}>{marked_up(cell, genes)}</{tag}>" for cell, style in pairs) + "</tr>"

    body = "\n".join(row("td", cells) for cells in zip(*columns.values(), strict=True))
    return f"<table><thead>{row('th', columns)}</thead><tbody>\n{body}\n</tbody></table>"


def findings_html(findings: pd.DataFrame, genes: Sequence[str] = ()) -> str:
    items = (
        f'<li class="{row.severity}"><b>{row.severity.capitalize()}.</b> {marked_up(row.text, genes)}</li>'
        for row in findings.itertuples()
    )
    return f'<ul class="findings">{"".join(items)}</ul>' if len(findings) else ""
