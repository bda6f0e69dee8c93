"""The Word file and the workbook."""

import datetime
import io
import math
import re
import zipfile
from collections.abc import Sequence
from typing import Any

import pandas as pd

from evalkit.analyses import glossary
from evalkit.analyses.labels import SIMULATED, describe
from evalkit.events import PRESENCE_ONLY
from evalkit.paper.tables import discordant, every_metric, large_sts, with_unconfirmed
from evalkit.report import display
from evalkit.study import Study

SHEET_ROWS = 1_048_575
# Every file carries this date, so that the same inputs give the same bytes.
FIXED_DATE = datetime.datetime(2000, 1, 1)
ABBREVIATIONS = (
    "MCC, Matthews correlation coefficient; FNR and FPR, false-negative and false-positive rates; PPV, positive "
    "predictive value; CI, confidence interval; TP, FP, FN and TN, true and false positives and negatives; "
    "N/A, undefined. A tier is the model trained on one size of training set."
)


def to_docx(title: str, methods: str, tables: list[tuple[str, pd.DataFrame]], italic: Sequence[str]) -> bytes:
    """A Word document of the `methods`, and of `readable` tables with their captions."""
    import docx
    from docx.enum.section import WD_ORIENT
    from docx.enum.style import WD_STYLE_TYPE
    from docx.shared import Mm, Pt

    document = docx.Document()
    about = document.core_properties
    about.title, about.author, about.comments = _printable(title)[:255], "", ""
    about.created = about.modified = FIXED_DATE
    page = document.sections[0]
    page.page_width, page.page_height = Mm(210), Mm(297)
    page.left_margin = page.right_margin = page.top_margin = page.bottom_margin = Mm(20)
    document.styles["Normal"].font.name, document.styles["Normal"].font.size = "Arial", Pt(10)
    in_tables = document.styles.add_style("Table Text", WD_STYLE_TYPE.PARAGRAPH)
    in_tables.font.name, in_tables.font.size = "Arial", Pt(9)
    in_tables.paragraph_format.space_before = in_tables.paragraph_format.space_after = Pt(1)
    in_tables.paragraph_format.line_spacing = 1

    document.add_heading(_printable(title), 1)
    document.add_heading("Methods", 2)
    for text in methods.split("\n\n"):
        _add_text(document.add_paragraph(), text, italic)
    page = document.add_section()
    page.orientation, page.page_width, page.page_height = WD_ORIENT.LANDSCAPE, Mm(297), Mm(210)
    document.add_heading("Tables", 2)
    document.add_paragraph(ABBREVIATIONS)
    for number, (caption, shown) in enumerate(tables, 1):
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
    for index, (row, row_texts) in enumerate(zip(table.rows, display.text_rows(shown), strict=True)):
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
    """Each sheet's table and description. Like the supplement, they hold no advice."""
    lead, facts = study.lead, ["severity", "kind", "genes", "fact"]
    scope = describe(lead.frames)
    # A false call can be fixed or introduced only where the truth can judge it.
    pairs = study.comparisons
    unjudged = pairs["note"].str.contains(PRESENCE_ONLY)
    pairs = pairs.assign(**{name: pairs[name].mask(unjudged) for name in pairs.filter(like="false_calls_")})
    sheets = {
        "metrics": (every_metric(study), "Counts and scores of every tier, caller and cohort."),
        "comparisons": (pairs, "Paired differences on each holdout, B minus A."),
        "plateau": (study.plateau, "Whether each gene has stopped gaining from more training data."),
        "seeds": (study.seeds, "The spread between the seeds of each tier."),
        "long_tail": (study.long_tail, "The gain from the smallest tier to the largest, by how common a lineage is."),
        "tiers": (study.tiers, "Training sizes and nesting."),
        "study_findings": (study.findings[facts], "Findings that compare tiers."),
        "findings": (lead.findings[facts], f"Findings. {scope}"),
        "flow": (lead.flow, f"What became of each sample. {scope}"),
        "by_st": (large_sts(lead), f"Scores of each sequence type that is large enough to show alone. {scope}"),
        "by_species": (with_unconfirmed(lead.by_species, lead), f"Scores of each species. {scope}"),
        "clone_tests": (lead.clone_tests, f"Tests of each sequence type for excess errors. {scope}"),
        "verification": (with_unconfirmed(lead.verification, lead), f"Measured samples, by their outcome. {scope}"),
        "corrected": (lead.corrected, f"Scores against measured copies, weighted to the whole cohort. {scope}"),
        "explanations": (lead.explanations, f"What the errors go with, from an exploratory search. {scope}"),
        "discordant": (discordant(lead), f"Calls that differ from the truth. {scope}"),
    }
    for number, column in enumerate(lead.by_columns, 1):
        # A sheet's name must be short, plain and unlike any other, whatever its case.
        name = f"by_{column}".lower()
        if name in sheets or not re.fullmatch(r"\w{1,31}", name):
            name = f"group_{number}"
        sheets[name] = (
            with_unconfirmed(lead.by(column), lead),
            f"Scores by {column}. Any Q1 to Q4 are its quartiles. {scope}",
        )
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
