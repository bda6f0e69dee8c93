"""How any page behaves in a real Chromium: after Back, on a phone, and in print."""

import subprocess

import pandas as pd
import pytest
from nbformat.v4 import new_markdown_cell, new_notebook

from evalkit.report import display
from evalkit.report.pages import Block, blocks_of, heading, numbered, render

pytestmark = pytest.mark.browser
GENES = ["blaCTX-M", "aac6-Ib-cr", "blaOXA-48"]


def table(n_rows, n_scores=1):
    rows = {"cohort": "early", "gene": (GENES * n_rows)[:n_rows]} | {f"score_{i}": 0.5 for i in range(n_scores)}
    return Block("table", display.to_html(display.readable(pd.DataFrame(rows)), GENES), caption="Scores.")


@pytest.fixture
def visit(page, tmp_path):
    def visit(blocks, name="page"):
        path = tmp_path / f"{name}.html"
        path.write_text(
            render("supplement.html", title="Title", blocks=numbered([Block("contents"), *blocks])), "utf-8"
        )
        page.goto(path.as_uri())

    return visit


def test_filters_match_the_rows_after_back(page, visit):
    visit([table(12)])
    page.get_by_label("Gene").select_option("blaCTX-M")
    page.get_by_role("searchbox").fill("ctx")
    assert page.locator("tbody tr:visible").count() == 4
    visit([], "other")
    page.go_back()
    page.wait_for_timeout(300)
    is_filtered = bool(page.get_by_label("Gene").input_value() or page.get_by_role("searchbox").input_value())
    assert page.locator("tbody tr:visible").count() == (4 if is_filtered else 12)


def test_on_a_phone_the_genes_stay_in_view(page, visit):
    page.set_viewport_size({"width": 390, "height": 844})
    visit([table(3, n_scores=12)])
    assert page.locator(".scroll").evaluate("box => { box.scrollLeft = 9999; return box.scrollLeft }") > 300
    gene = page.locator("td", has_text="blaCTX-M").first.bounding_box()
    assert 0 <= gene["x"] < 30


def test_no_name_of_a_gene_breaks_across_lines(page, visit):
    text = "It goes with blaCTX-M-15 or aac6-Ib-cr, and not with aph(3'')-Ib, blaDHA-1 or blaOXA-48. " * 12
    cells = display.readable(pd.DataFrame({"gene": GENES, "note": text}))
    visit([Block("sentence", display.paragraph(text, GENES)), Block("table", display.to_html(cells, GENES))])
    lines_of_names = """() => [...document.querySelectorAll("p, td")].flatMap((box) => {
        const texts = document.createTreeWalker(box, NodeFilter.SHOW_TEXT), lines = [];
        while (texts.nextNode()) for (const name of texts.currentNode.data.matchAll(/[^ ]+-[^ ]+/g)) {
            const range = new Range();
            range.setStart(texts.currentNode, name.index);
            range.setEnd(texts.currentNode, name.index + name[0].length);
            lines.push(new Set([...range.getClientRects()].map((part) => part.top)).size);
        }
        return lines;
    })"""
    for width in (360, 500, 777):
        page.set_viewport_size({"width": width, "height": 800})
        assert set(page.evaluate(lines_of_names)) - {0} == {1}


def test_no_heading_ends_a_printed_page(page, visit, tmp_path):
    paragraph = Block("sentence", display.paragraph("Some words. " * 60))
    note = Block("prose", '<p class="print-only">Heading of a note</p>')
    followers = [[paragraph], [table(5)], [table(40)], [heading("Heading below", 3), table(12)]]
    followers += [[note, Block("fold", "A fold"), table(5), Block("end-fold")]]
    followers += [
        [Block("findings", display.findings_html(pd.DataFrame({"severity": ["note"], "text": "Words. " * 90})))]
    ]
    blocks = []
    for room in range(200, 260, 6):
        for follower in followers:
            filler = Block("prose", f'<div style="break-before: page; height: {room}mm">Filler</div>')
            blocks += [filler, heading("Heading", 2), *follower]
    visit(blocks)
    page.pdf(path=tmp_path / "page.pdf", prefer_css_page_size=True)
    text = subprocess.check_output(["pdftotext", "-layout", tmp_path / "page.pdf", "-"], text=True)
    last_lines = [[line.strip() for line in sheet.splitlines() if line.strip()][-2] for sheet in text.split("\f")[1:-1]]
    assert "Filler" in last_lines
    assert not [line for line in last_lines if line.startswith(("Heading", "Table"))]


def test_a_browser_typesets_a_formula(page, visit):
    visit(blocks_of(new_notebook(cells=[new_markdown_cell(r"$$\frac{a}{b}$$")])))
    above, below = (part.bounding_box() for part in page.locator("mi").all())
    assert above["y"] + above["height"] <= below["y"]
