"""Tables as text: rounded and under plain headings for a reader, or in full as TSV."""

import functools
import html
import itertools
import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from evalkit.analyses import glossary
from evalkit.errors import InputError, quoted, suggestion
from evalkit.frames import Frames
from evalkit.wording import (
    NOT_AVAILABLE,
    UNINFORMATIVE,
    lineage_interval_text,
    listing,
    number,
    p_value,
    with_interval,
)

# Counts are floats in a table where some gene has none.
COUNTS = re.compile(
    r"^(n|tp|fp|fn|tn|errors|events|truth|call|n_.*|called_.*|(true|measured|both)_event)$|(only|fixed|introduced)$"
)
P_VALUES = re.compile(r"^[pq]$|_p(_holm)?$")
NUMERIC_CELL = re.compile(rf"|{NOT_AVAILABLE}|{UNINFORMATIVE}|[<−-]?\d[\d,.%–−\s()toe+-]*")
# In characters: what fits across A4 at the size of printed tables, and the space between two columns.
PAGE_WIDTH, CELL_PADDING = 128, 2
LONGEST_LABEL = 20
# A user's table may mean something else by these words, so they get their headings only beside another of our columns.
OURS_BESIDE = {"size": "n_training", "mode": "side", "delta": "pred_miss", "text": "severity"}


def to_tsv(table: pd.DataFrame) -> str:
    """The table at full precision, with an undefined value empty, and no cell that a spreadsheet would run."""
    table = with_row_labels(table)
    header = "\t".join(_tsv_cells(pd.Series(flat_headings(table), dtype="str")).to_pylist())
    if table.empty:
        return header + "\n"
    # Joined by Arrow, since `to_csv` takes ten times as long over the table of all STs.
    rows = pc.binary_join_element_wise(*(_tsv_cells(column) for _, column in table.items()), "\t")
    return "\n".join([header, *rows.to_pylist(), ""])


def heading(column: str) -> str:
    """The glossary's heading for one of evalkit's columns. Any other keeps its name."""
    known = glossary.column(column)
    return known.heading if known else column


def with_row_labels(table: pd.DataFrame | pd.Series) -> pd.DataFrame:
    """The table with its index as columns, unless that merely numbers the rows."""
    frame = table.to_frame(table.name or "value") if isinstance(table, pd.Series) else table
    index = frame.index
    if index.nlevels == 1 and index.name is None and (index.empty or pd.api.types.is_integer_dtype(index)):
        has_labels = not all(map(pd.api.types.is_numeric_dtype, frame.dtypes))
        if has_labels or index.equals(pd.RangeIndex(len(index))):
            return frame
    names = ["" if name is None else name for name in index.names]
    return frame.reset_index(names=names, allow_duplicates=True)


def readable(
    table: pd.DataFrame,
    columns: Sequence[str] | None = None,
    intervals: Sequence[str] = (),
    new_lineages: Sequence[str] = (),
) -> pd.DataFrame:
    """The chosen columns as text, under their headings. `Report.table` describes the parameters."""
    labelled = with_row_labels(table)
    for name in [*(() if columns is None else columns), *intervals, *new_lineages]:
        if name not in labelled:
            raise InputError("the table", f"no column {quoted(name)}; {suggestion(name, flat_headings(labelled))}")
    chosen = _default_columns(labelled, intervals, new_lineages) if columns is None else labelled[list(columns)]
    # In a cross-table, the name of the columns stands above them.
    across = table.columns.name if isinstance(table, pd.DataFrame) else None
    headings: list[Any] = []
    cells: list[list[str]] = []

    def add(title: str, name: object, texts: Iterable[str]) -> None:
        if across is None:
            headings.append(title)
        elif name in table.columns:
            headings.append((heading(str(across)), str(name)))
        else:
            headings.append(("", title))
        cells.append(list(texts))

    for name, values in chosen.items():
        if isinstance(name, tuple):
            headings.append(tuple(map(str, name)))
            cells.append(_cells("", values))
        elif name in OURS_BESIDE and OURS_BESIDE[str(name)] not in labelled:
            add(str(name), name, _cells("", values))
        elif name in intervals:
            limits = labelled[f"{name}_low"], labelled[f"{name}_high"]
            add(f"{heading(str(name))} (95% CI)", name, _joined_alike(map(with_interval, values, *limits)))
        else:
            add(heading(str(name)), name, _cells(str(name), values))
        if name in new_lineages:
            limits = labelled[f"{name}_low_st"], labelled[f"{name}_high_st"]
            texts = _joined_alike(map(lineage_interval_text, *limits))
            add(f"{heading(str(name))}, 95% CI for new lineages", name, texts)
    return pd.DataFrame(zip(*cells, strict=True), columns=pd.Index(headings), dtype=object)


def _joined_alike(intervals: Iterable[str]) -> list[str]:
    """Where a negative limit takes "to" in place of a dash, so does the rest of its column."""
    texts = list(intervals)
    return [text.replace("–", " to ") for text in texts] if any(" to " in text for text in texts) else texts


def _default_columns(table: pd.DataFrame, intervals: Sequence[str], new_lineages: Sequence[str]) -> pd.DataFrame:
    """Every column, less the limits that stand beside their estimates and a column of notes without a note."""
    hidden = [name + end for name in intervals for end in ("_low", "_high")]
    hidden += [name + end for name in new_lineages for end in ("_low_st", "_high_st")]
    if "note" in list(table.columns) and table["note"].astype("str").fillna("").eq("").all():
        hidden.append("note")
    return table.loc[:, [name not in hidden for name in table.columns]]


def _cells(name: str, values: pd.Series) -> list[str]:
    if pd.api.types.is_datetime64_any_dtype(values):
        values = values.astype("str")
    if not pd.api.types.is_numeric_dtype(values) or pd.api.types.is_bool_dtype(values):
        return [_text(value) for value in values.tolist()]
    numbers = values.astype(float)
    known = numbers.dropna()
    if P_VALUES.search(name):
        return [p_value(value) for value in numbers]
    ours = glossary.column(name) is not None
    # A column of perfect scores holds whole numbers too, but none above 1.
    looks_counted = bool(COUNTS.search(name)) or (known.abs() > 1).any()
    if pd.api.types.is_integer_dtype(values) or (looks_counted and (known % 1 == 0).all()):
        # The user's own column may be a year or a code, which takes no comma.
        form = "{:,}" if ours else "{}"
        return [NOT_AVAILABLE if pd.isna(value) else form.format(int(value)) for value in values.tolist()]
    if ours:
        return [number(value) for value in numbers]
    if known.abs().between(0, 0.0005, inclusive="neither").any():
        return [NOT_AVAILABLE if pd.isna(value) else f"{value:.2e}" for value in numbers]
    return [number(value).replace(",", "") for value in numbers]


def _text(value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    return NOT_AVAILABLE if pd.api.types.is_scalar(value) and pd.isna(value) else str(value)


def headline(metrics: pd.DataFrame) -> pd.DataFrame:
    """A run's main table. Intervals for new lineages are left out where no gene has one."""
    columns = ["gene", "n_eval", "n_events", "mcc", "fnr", "ppv", "call_rate"]
    by_lineage = [score for score in ("mcc", "fnr") if metrics[f"{score}_low_st"].notna().any()]
    return readable(metrics, columns, ["mcc", "fnr", "ppv"], by_lineage)


def tier_by_gene(metrics: pd.DataFrame) -> pd.DataFrame:
    """MCC with a row for each cohort and tier, and a column for each gene."""
    rows = [
        {"Cohort": f"{cohort} ({genes['standing'].iloc[0]})", "Tier": tier, "n": f"{genes['n'].iloc[0]:,}"}
        | {row.gene: number(row.mcc) for row in genes.itertuples()}
        for (cohort, tier), genes in metrics.groupby(["cohort", "tier"], sort=False)
    ]
    return pd.DataFrame(rows, dtype=object).drop(columns=["Cohort"] if metrics["cohort"].nunique() == 1 else [])


def notes(table: pd.DataFrame) -> str:
    """The table's notes, each once, with the genes that it concerns. Notes on single samples are no summary."""
    if "note" not in list(table.columns) or "sample_id" in table:
        return ""
    texts = table["note"].astype("str").fillna("")
    if not any(texts.tolist()):
        return ""
    table = table.filter(["gene", "tier"]).assign(note=texts.to_numpy()).reset_index(drop=True)
    if "gene" in table:
        table = table.assign(note=_with_extent(table))
    noted = table[table["note"] != ""].drop_duplicates([c for c in ("gene", "note") if c in table])
    parts = []
    for note, rows in noted.groupby("note", sort=False):
        shared_by_all = "gene" not in table or len(rows) == table["gene"].nunique()
        parts.append(note if shared_by_all else f"for {listing(rows['gene'])}, {note}")
    return "; ".join(parts)


def gene_notes(table: pd.DataFrame) -> str:
    """The notes on a table's genes, as a sentence for its caption."""
    text = notes(table) if "gene" in table else ""
    return f"{text[0].upper()}{text[1:]}." if text else ""


def _with_extent(table: pd.DataFrame) -> pd.Series:
    """A note that holds for only some of a gene's rows says so, and names their tiers if it can."""
    notes, n_rows = table["note"].copy(), table["gene"].value_counts()
    for (gene, note), rows in table[notes != ""].groupby(["gene", "note"], observed=True):
        if "tier" in table and rows["tier"].nunique() < table["tier"].nunique():
            notes[rows.index] = f"{note} at {listing(rows['tier'].unique())}"
        elif len(rows) < n_rows[gene]:
            notes[rows.index] = f"{note} (in some cases)"
    return notes


def explain_uninformative(shown: pd.DataFrame) -> str:
    """A sentence for the caption of a `readable` table that has such a cell."""
    if UNINFORMATIVE not in shown.to_numpy():
        return ""
    return (
        "An interval is uninformative where it spans nearly every value, because one or a few lineages hold "
        "the events or the errors."
    )


def is_numeric(cells: Iterable[str]) -> bool:
    """Whether a column of text holds only numbers and intervals, and so is aligned to the right."""
    return all(NUMERIC_CELL.fullmatch(cell) for cell in cells)


def flat_headings(table: pd.DataFrame) -> list[str]:
    """One heading for each column, for formats with a single row of them."""
    return [" ".join(map(str, name)).strip() if isinstance(name, tuple) else str(name) for name in table.columns]


def text_rows(shown: pd.DataFrame) -> list[list[str]]:
    """The headings of a `readable` table, and then its rows."""
    return [flat_headings(shown), *shown.to_numpy().tolist()]


def italic_names(frames: Frames) -> tuple[str, ...]:
    """The names that a run's report sets in italics: its genes and its commonest species."""
    species = frames.samples["species"].value_counts().index[:50]
    return (*frames.about.gene_names, *(name for name in species if " " in name))


@functools.cache
def _name_pattern(names: tuple[str, ...]) -> re.Pattern:
    choices = "|".join(re.escape(name) for name in sorted(names, key=len, reverse=True))
    return re.compile(rf"(?<![\w-])((?:{choices})(?:-\d+)?)(?![\w-])")


def split_italics(text: str, italic: Sequence[str]) -> list[tuple[str, bool]]:
    """The text on one line, in parts. True marks a gene, an allele or a species."""
    line = " ".join(text.split())
    parts = _name_pattern(tuple(italic)).split(line) if italic else [line]
    return [(part, index % 2 == 1) for index, part in enumerate(parts) if part]


def with_italics(text: str, italic: Sequence[str], escape: Callable[[str], str], start: str, end: str) -> str:
    """The text escaped, with the italic names between `start` and `end`."""
    return "".join(start + escape(part) + end if named else escape(part) for part, named in split_italics(text, italic))


def marked_up(text: str, italic: Sequence[str] = ()) -> str:
    """Plain text as HTML."""

    def escape(part: str) -> str:
        # In JupyterLab, MathJax would read text between two dollar signs as a formula.
        return html.escape(part).replace("$", "<span>$</span>")

    return with_italics(text, italic, escape, "<i>", "</i>")


def paragraph(text: str, italic: Sequence[str] = (), style: str = "") -> str:
    """Plain text as an HTML paragraph of the given class."""
    return f'<p class="{style}">{marked_up(text, italic)}</p>'


def _can_wrap(cells: set[str]) -> bool:
    """Long text can go on to the next line, but a label or a number with its interval cannot."""
    return max(map(len, cells), default=0) > LONGEST_LABEL and not is_numeric(cells)


def column_widths(shown: pd.DataFrame) -> list[int]:
    """The least width of each column of a `readable` table, in characters."""
    widths = []
    for heading, (_, column) in zip(flat_headings(shown), shown.items(), strict=True):
        cells = set(column.tolist())
        unbroken = " ".join(cells).split() if _can_wrap(cells) else "\n".join(cells).split("\n")
        widths.append(max(map(len, [*heading.split(), *unbroken])) + CELL_PADDING)
    return widths


def page_wide_parts(shown: pd.DataFrame) -> list[pd.DataFrame]:
    """A wide `readable` table, fitted to a printed page.

    Each interval goes below its estimate. If that is not enough, the table is cut into parts that repeat its labels.
    """
    stacked = shown.replace(r"(?<=\d) \((?=[\d−])", "\n(", regex=True)
    widths = column_widths(stacked)
    numeric = [is_numeric(set(cells)) for _, cells in stacked.items()]
    n_labels = numeric.index(True) if any(numeric) else 1
    labels = list(range(min(max(n_labels, 1), 3)))
    parts = [list(labels)]
    for column in range(len(labels), len(widths)):
        if parts[-1] != labels and sum(widths[other] for other in [*parts[-1], column]) > PAGE_WIDTH:
            parts.append(list(labels))
        parts[-1].append(column)
    return [stacked.iloc[:, part] for part in parts]


def to_html(shown: pd.DataFrame, italic: Sequence[str] = ()) -> str:
    """A `readable` table as HTML. One that is too wide to print is followed by a form for print, hidden on screen."""
    whole = _table_html(shown, italic)
    if sum(column_widths(shown)) <= PAGE_WIDTH:
        return whole
    parts = "".join(_table_html(part, italic) for part in page_wide_parts(shown))
    return f'{whole}<div class="panels" hidden>{parts}</div>'


def _table_html(shown: pd.DataFrame, italic: Sequence[str]) -> str:
    @functools.cache  # long tables repeat their cells
    def markup(text: str) -> str:
        return "<br>".join(marked_up(line, italic) for line in text.split("\n"))

    columns = [cells.tolist() for _, cells in shown.items()]
    looks = []
    for cells in map(set, columns):
        # JupyterLab has no style sheet of ours, and aligns every cell to the right.
        look = "" if is_numeric(cells) else ' style="text-align:left"'
        looks.append(look + ' class="long"' if _can_wrap(cells) else look)

    def row(tag: str, cells: Iterable[str]) -> str:
        pairs = zip(cells, looks, strict=True)
        return "<tr>" + "".join(f"<{tag}{look}>{markup(cell)}</{tag}>" for cell, look in pairs) + "</tr>"

    head = ""
    for level in range(shown.columns.nlevels - 1):
        groups = itertools.groupby(shown.columns.get_level_values(level))
        spans = (f'<th colspan="{len(list(group))}" class="across">{markup(name)}</th>' for name, group in groups)
        head += f"<tr>{''.join(spans)}</tr>"
    head += row("th", shown.columns.get_level_values(-1))
    body = "\n".join(row("td", cells) for cells in zip(*columns, strict=True))
    size = ' class="wide"' if sum(column_widths(shown)) > 0.75 * PAGE_WIDTH else ""
    return f"<table{size}><thead>{head}</thead><tbody>\n{body}\n</tbody></table>"


def finding_html(severity: str, markup: str) -> str:
    """One finding, given as HTML, as an item of a list."""
    return f'<li class="{severity}"><b>{severity.capitalize()}.</b> {markup}</li>'


def findings_html(findings: pd.DataFrame, italic: Sequence[str] = ()) -> str:
    """A table of findings, with their advice, as an HTML list."""
    pairs = zip(findings["severity"], findings["text"], strict=True)
    items = "".join(finding_html(severity, marked_up(text, italic)) for severity, text in pairs)
    return f'<ul class="findings">{items}</ul>' if items else ""


def _tsv_cells(column: pd.Series) -> pa.Array:
    if column.dtype == object:
        column = column.infer_objects()
    if pd.api.types.infer_dtype(column) in ("integer", "floating", "mixed-integer-float", "boolean"):
        return pa.array(column.to_numpy(), from_pandas=True).cast(pa.string()).fill_null("")
    text = pa.array(column.astype("str").array).cast(pa.string()).fill_null("")
    if not pc.any(pc.match_substring_regex(text, r'^\s*[=+\-@]|["\t\r\n]')).as_py():
        return text
    return pa.array([_defused(cell) for cell in text.to_pylist()], pa.string())


def _defused(cell: str) -> str:
    cell = re.sub(r"^(?=\s*[=+\-@])", "'", re.sub(r"[\t\r\n]", " ", cell))
    return '"' + cell.replace('"', '""') + '"' if '"' in cell else cell
