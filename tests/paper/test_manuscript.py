import io
import zipfile

import docx
import openpyxl
import pandas as pd
import pytest

import evalkit
from evalkit.paper import manuscript
from evalkit.paper.privacy import Pseudonyms
from evalkit.paper.tables import main_tables
from evalkit.report import display, markup
from tests.studies import build, files_of, noisy


@pytest.fixture(scope="module")
def study():
    return evalkit.load_study()


def test_markdown_and_latex_escape_text_and_italicise_genes():
    shown = display.readable(pd.DataFrame({"gene": ["g_1"], "tier": ["5% & $x|<b>"], "mcc": [-0.5], "n": [1200]}))
    latex = r"\textit{g\_1} & 5\% \& \$x\textbar{}\textless{}b\textgreater{} & $-$0.500 & 1,200 \\"
    assert latex in markup.to_latex(shown, "", ["g_1"])
    assert r"| *g\_1* | 5% \& \$x\|\<b\> | −0.500 | 1,200 |" in markup.to_markdown(shown, "", ["g_1"])


def test_the_word_file_has_the_methods_and_real_tables_with_counts(study):
    parts = "Title", "We did <this> & that.", list(main_tables(study)), display.italic_names(study.lead.frames)
    content = manuscript.to_docx(*parts)
    document = docx.Document(io.BytesIO(content))
    assert "We did <this> & that." in [paragraph.text for paragraph in document.paragraphs]
    tables = [[[cell.text for cell in row.cells] for row in table.rows] for table in document.tables]
    scores, counts = (pd.DataFrame(rows[1:], columns=rows[0]) for rows in tables[:2])
    metrics = study.lead.metrics
    assert counts["FN"].astype(int).tolist() == metrics["fn"].tolist()
    assert scores["True events"].astype(int).tolist() == metrics["n_events"].tolist()
    assert scores["MCC (95% CI)"].str[:5].astype(float).tolist() == pytest.approx(metrics["mcc"].tolist(), abs=0.001)
    assert document.tables[0].cell(1, 0).paragraphs[0].runs[0].italic
    # No trace of the time of writing, so the same study gives the same bytes.
    assert {entry.date_time[0] for entry in zipfile.ZipFile(io.BytesIO(content)).infolist()} == {2000}
    assert content == manuscript.to_docx(*parts)


def test_the_workbook_describes_each_of_its_columns(study):
    book = pd.read_excel(io.BytesIO(manuscript.to_workbook(manuscript.workbook_sheets(study))), sheet_name=None)
    contents, columns = book.pop("contents"), book.pop("columns")
    assert contents["Sheet"].tolist() == list(book)
    assert book["metrics"]["MCC"].tolist() == pytest.approx(study.metrics["mcc"].tolist(), nan_ok=True)
    for name, table in book.items():
        assert columns.loc[columns["Sheet"] == name, "Heading"].tolist() == table.columns.tolist()
    undescribed = columns.loc[columns["Heading"] == columns["Name in evalkit"], "Heading"]
    assert set(undescribed) - {"n", "p", "q"} == {"country", "depth"}


def test_the_workbook_holds_no_formula_no_private_name_and_no_other_metadata(tmp_path):
    rows = noisy()
    files = files_of(rows)
    files["meta.tsv"] = files["meta.tsv"].assign(ward="=1+1", patient="Secret")
    study = build(tmp_path, files, by=["ward"])
    sheets = Pseudonyms(study.lead).hide(manuscript.workbook_sheets(study))
    book = openpyxl.load_workbook(io.BytesIO(manuscript.to_workbook(sheets)))
    cells = [cell for sheet in book for row in sheet.iter_rows() for cell in row]
    assert {cell.data_type for cell in cells if cell.value == "=1+1"} == {"s"}
    assert not {cell.value for cell in cells} & {"Secret", "patient", *rows["sample_id"]}
    assert book["discordant"].max_row > 10


def test_every_sheet_of_simulated_data_says_so():
    sheets = manuscript.workbook_sheets(evalkit.load_study())
    assert {holds.count("Simulated data") for _, holds in sheets.values()} == {1}
