"""What goes into a manuscript: the main tables in Word, and the workbook."""

import datetime
import io
import math
import re
import zipfile
from collections.abc import Iterator, Sequence
from typing import Any

import pandas as pd

from evalkit.analyses import glossary
from evalkit.analyses.labels import SIMULATED, describe
from evalkit.paper.privacy import Pseudonyms
from evalkit.report import display
from evalkit.report.display import text_rows
from evalkit.run import Run
from evalkit.study import Study
from evalkit.wording import listing

SHEET_ROWS = 1_048_575
# Every file carries this date, so that the same inputs give the same bytes.
FIXED_DATE = datetime.datetime(2000, 1, 1)
EVENTS = {"amp": "two or more copies", "presence": "the presence", "del": "the loss"}
COUNTS, SCORES = ["tp", "fp", "fn", "tn"], ["mcc", "fnr", "ppv"]
ABBREVIATIONS = (
    "MCC, Matthews correlation coefficient; FNR, false-negative rate; PPV, positive predictive value; "
    "CI, confidence interval; TP, FP, FN and TN, true and false positives and negatives; N/A, undefined."
)


def explain_events(run: Run) -> str:
    """A sentence that says what an event is. The commonest kind of event goes without a list of genes."""
    genes: dict[str, list[str]] = {}
    for gene in run.genes.itertuples():
        genes.setdefault(gene.mode, []).append(gene.gene)
    if not genes:
        return ""
    *rarer, commonest = sorted(genes, key=lambda mode: len(genes[mode]))
    events = [f"{EVENTS[mode]} of {listing(genes[mode], last='or')}" for mode in rarer]
    if len(genes[commonest]) < 3:
        others = listing(genes[commonest], last="or")
    else:
        others = "any other gene" if rarer else "a gene"
    return f"An event is {', or '.join([*events, f'{EVENTS[commonest]} of {others}'])}."


def headline_caption(run: Run) -> str:
    """The caption of `display.headline`, for a reader who has seen nothing else."""
    caption = (
        "The calls against the truth from assemblies. Evaluated samples have both, true events include any without "
        "a call, and the call rate is the share of samples with truth that have a call."
    )
    if run.metrics["mcc_low_st"].notna().any():
        caption += (
            " The interval in brackets is for more isolates of the same lineages (sequence types); "
            "the other is for isolates of new lineages, and allows for errors that cluster in a clone."
        )
    return f"{caption} {display.gene_notes(run.metrics)}".strip()


def large_sts(run: Run) -> pd.DataFrame:
    """The rows of `run.by_st` that have at least `min_group_n` evaluated samples."""
    by_st = run.by_st.dropna(subset="st")
    return by_st[by_st["n_eval"] >= run.about.min_group_n]


def main_tables(study: Study) -> Iterator[tuple[str, pd.DataFrame]]:
    """The tables that a paper would print, each as its caption and its `readable` rows."""
    lead = study.lead
    scope = describe(lead.frames)
    yield f"{headline_caption(lead)} {explain_events(lead)} {scope}", display.headline(lead.metrics)
    counts = ["gene", "n", "n_truth", "n_events", *COUNTS, "n_no_call"]
    yield f"The counts behind those scores. {scope}", display.readable(lead.metrics, counts)

    cohort = lead.about.cohort
    rows = study.metrics[study.metrics["cohort"] == cohort]
    scope = f"Cohort {cohort} ({listing(rows['standing'].unique(), last='or')})."
    scope += f" {SIMULATED}." if study.simulated else ""
    if rows["tier"].nunique() > 1:
        by_gene = pd.concat(genes for _, genes in rows.groupby("gene", sort=False))
        columns = ["gene", "tier", "n_eval", "n_events", *SCORES, "call_rate"]
        caption = "Scores of each training tier or other caller. Of several seeds, the first is given."
        yield f"{caption} {scope}", display.readable(by_gene, columns, SCORES)
    pairs = study.comparisons[study.comparisons["cohort"] == cohort]
    if len(pairs):
        differences = ["mcc_diff", "fnr_diff", "fpr_diff"]
        columns = ["gene", "tier_a", "tier_b", "n", *differences, "verdict"]
        caption = "Paired differences, the second minus the first, on the n samples that both call. Seeds are averaged."
        yield f"{caption} {display.gene_notes(pairs)} {scope}", display.readable(pairs, columns, differences)
    plateau = study.plateau[study.plateau["cohort"] == cohort]
    if len(plateau):
        columns = ["gene", "verdict", "plateau_tier", "mcc_smallest", "mcc_largest"]
        columns += ["call_rate_smallest", "call_rate_largest", "next_doubling_at_most"]
        caption = "Where more training data stops helping. Seeds are averaged."
        caption += " The bound on the next doubling assumes diminishing returns."
        yield f"{caption} {display.gene_notes(plateau)} {scope}", display.readable(plateau, columns)
    if lead.corrected[SCORES].notna().any(axis=None):
        caption = "Scores against measured copy numbers, weighted to the whole cohort."
        caption += f" {display.gene_notes(lead.corrected)} {describe(lead.frames)}"
        yield caption, display.readable(lead.corrected, ["gene", *SCORES], SCORES)


def to_docx(study: Study, methods: str) -> bytes:
    """A Word document of the `methods` paragraph and the study's main tables."""
    import docx
    from docx.enum.section import WD_ORIENT
    from docx.enum.style import WD_STYLE_TYPE
    from docx.shared import Mm, Pt

    document, italic = docx.Document(), display.italic_names(study.lead.frames)
    about = document.core_properties
    about.title, about.author, about.comments = _printable(study.spec.file.title)[:255], "", ""
    about.created = about.modified = FIXED_DATE
    page = document.sections[0]
    page.page_width, page.page_height = Mm(210), Mm(297)
    page.left_margin = page.right_margin = page.top_margin = page.bottom_margin = Mm(20)
    document.styles["Normal"].font.name, document.styles["Normal"].font.size = "Arial", Pt(10)
    in_tables = document.styles.add_style("Table Text", WD_STYLE_TYPE.PARAGRAPH)
    in_tables.font.name, in_tables.font.size = "Arial", Pt(9)
    in_tables.paragraph_format.space_before = in_tables.paragraph_format.space_after = Pt(1)
    in_tables.paragraph_format.line_spacing = 1

    document.add_heading(_printable(study.spec.file.title), 1)
    document.add_heading("Methods", 2)
    for text in methods.split("\n\n"):
        _add_text(document.add_paragraph(), text, italic)
    page = document.add_section()
    page.orientation, page.page_width, page.page_height = WD_ORIENT.LANDSCAPE, Mm(297), Mm(210)
    document.add_heading("Tables", 2)
    document.add_paragraph(ABBREVIATIONS)
    for number, (caption, shown) in enumerate(main_tables(study), 1):
        paragraph = document.add_paragraph()
        paragraph.paragraph_format.keep_with_next = True
        paragraph.add_run(f"Table {number}. ").bold = True
        _add_text(paragraph, f"{caption} {display.explain_uninformative(shown)}", italic)
        _add_table(document, shown, italic, in_tables.style_id)
        document.add_paragraph()
    content = io.BytesIO()
    document.save(content)
    return _with_fixed_dates(content)


def _printable(text: str) -> str:
    """XML has no place for control characters."""
    return "".join(character if character.isprintable() else " " for character in text)


def _add_text(paragraph: Any, text: str, italic: Sequence[str], *, bold: bool = False) -> None:
    for part, named in display.split_italics(_printable(text), italic):
        run = paragraph.add_run(part)
        if named or bold:
            run.italic, run.bold = named, bold


def _add_table(document: Any, shown: pd.DataFrame, italic: Sequence[str], style_id: str) -> None:
    from docx.enum.text import WD_ALIGN_PARAGRAPH
    from docx.oxml import OxmlElement
    from docx.shared import Mm

    table = document.add_table(len(shown) + 1, shown.shape[1], style="Table Grid")
    table.autofit = False
    # Word pads its cells more than the pages do.
    needed = [width + 2 for width in display.column_widths(shown)]
    widths = [Mm(width * min(2.2, 257 / sum(needed))) for width in needed]
    for column, width in zip(table.columns, widths, strict=True):
        column.width = width
    numeric = display.numeric_columns(shown)
    for index, (row, row_texts) in enumerate(zip(table.rows, text_rows(shown), strict=True)):
        for cell, text, width, is_number in zip(row.cells, row_texts, widths, numeric, strict=True):
            cell.width, paragraph = width, cell.paragraphs[0]
            # By its id, since python-docx searches all the styles for each name that it is given.
            paragraph._p.style = style_id
            paragraph.alignment = WD_ALIGN_PARAGRAPH.RIGHT if is_number else None
            # A short table stays on one page.
            if len(shown) <= 20 and index < len(shown):
                paragraph.paragraph_format.keep_with_next = True
            _add_text(paragraph, text, italic, bold=index == 0)
    # Word repeats the row of headings on each page.
    table.rows[0]._tr.get_or_add_trPr().append(OxmlElement("w:tblHeader"))


def _with_fixed_dates(archive: io.BytesIO) -> bytes:
    content = io.BytesIO()
    with zipfile.ZipFile(archive) as old, zipfile.ZipFile(content, "w") as new:
        for name in old.namelist():
            new.writestr(zipfile.ZipInfo(name, FIXED_DATE.timetuple()[:6]), old.read(name), zipfile.ZIP_DEFLATED)
    return content.getvalue()


def workbook_sheets(study: Study) -> dict[str, tuple[pd.DataFrame, str]]:
    """Each sheet's table and description. Like the supplement, they hold no advice and no private name."""
    lead, pseudonyms = study.lead, Pseudonyms(study)
    scope = describe(lead.frames)

    def facts(findings: pd.DataFrame) -> pd.DataFrame:
        public = [pseudonyms.in_text(fact) for fact in findings["fact"]]
        return findings[["severity", "kind", "genes"]].assign(fact=public)

    sheets = {
        "metrics": (study.metrics, "Counts and scores of every tier, caller and cohort."),
        "comparisons": (study.comparisons, "Paired differences on each holdout, B minus A."),
        "plateau": (study.plateau, "Whether each gene has stopped gaining from more training data."),
        "seeds": (study.seeds, "The spread between the seeds of each tier."),
        "long_tail": (study.long_tail, "The gain from the smallest tier to the largest, by how common a lineage is."),
        "tiers": (study.tiers, "Training sizes and nesting."),
        "study_findings": (facts(study.findings), "Findings that compare tiers."),
        "findings": (facts(lead.findings), f"Findings. {scope}"),
        "flow": (lead.flow, f"What became of each sample. {scope}"),
        "by_st": (large_sts(lead), f"Scores of each sequence type that is large enough to show alone. {scope}"),
        "by_species": (lead.by_species, f"Scores of each species. {scope}"),
        "clone_tests": (lead.clone_tests, f"Tests of each sequence type for excess errors. {scope}"),
        "verification": (lead.verification, f"Measured samples, by their outcome against the assembly. {scope}"),
        "corrected": (lead.corrected, f"Scores against measured copies, weighted to the whole cohort. {scope}"),
        "discordant": (pseudonyms.in_table(lead.discordant), f"Calls that differ from the truth. {scope}"),
    }
    for number, column in enumerate(lead.by_columns, 1):
        # A sheet's name must be short, plain and unlike any other, whatever its case.
        name = f"by_{column}".lower()
        if name in sheets or not re.fullmatch(r"\w{1,31}", name):
            name = f"group_{number}"
        sheets[name] = (pseudonyms.in_table(lead.by(column)), f"Scores by {column}. {scope}")
    if study.simulated:
        for name, (table, holds) in sheets.items():
            sheets[name] = (table, holds if SIMULATED in holds else f"{holds} {SIMULATED}.")
    return sheets


def to_workbook(sheets: dict[str, tuple[pd.DataFrame, str]]) -> bytes:
    """Sheets of contents and of columns, then each named table at full precision. Text is never a formula or a link."""
    import xlsxwriter

    contents = pd.DataFrame([(name, holds) for name, (_, holds) in sheets.items()], columns=["Sheet", "Holds"])
    described = [
        (name, display.heading(column), column, known.meaning if known else "A column of the study's metadata.")
        for name, (table, _) in sheets.items()
        for column, known in zip(table.columns, map(glossary.column, table.columns), strict=True)
    ]
    columns = pd.DataFrame(described, columns=["Sheet", "Heading", "Name in evalkit", "Meaning"])
    tables = {"contents": contents, "columns": columns, **{name: table for name, (table, _) in sheets.items()}}
    content = io.BytesIO()
    with xlsxwriter.Workbook(content, {"in_memory": True}) as workbook:
        workbook.set_properties({"created": FIXED_DATE})
        bold = workbook.add_format({"bold": True, "text_wrap": True, "valign": "top"})
        for name, table in tables.items():
            _fill_sheet(workbook.add_worksheet(name), table, bold)
    return content.getvalue()


def _fill_sheet(sheet: Any, table: pd.DataFrame, bold: Any) -> None:
    sheet.freeze_panes(1, 0)
    for column, (name, values) in enumerate(table.head(SHEET_ROWS).items()):
        sheet.write_string(0, column, display.heading(str(name)), bold)
        longest = 0
        for row, value in enumerate(values.tolist(), 1):
            if isinstance(value, str) or (isinstance(value, float) and math.isinf(value)):
                sheet.write_string(row, column, str(value))
                longest = max(longest, len(str(value)))
            elif pd.notna(value):
                sheet.write(row, column, value)
        sheet.set_column(column, column, min(max(longest + 2, 14), 110))
    if len(table) > SHEET_ROWS:
        sheet.write_string(0, table.shape[1], f"The first {SHEET_ROWS:,} of {len(table):,} rows", bold)
