"""The LaTeX tables, compiled in a document that loads `booktabs` alone."""

import shutil
import subprocess

import pandas as pd
import pytest

import evalkit
from evalkit.report import display, markup

pytestmark = pytest.mark.skipif(not (shutil.which("pdflatex") and shutil.which("pdftotext")), reason="needs TeX Live")


def compiled(folder, shown, caption, genes=(), size=10):
    """The text of each page, once pdflatex has found nothing too wide or too high."""
    (folder / "table.tex").write_text(markup.to_latex(shown, caption, genes), "ascii")
    document = r"\documentclass[%dpt]{article}\usepackage{booktabs}\begin{document}Text.\input{table}\end{document}"
    (folder / "paper.tex").write_text(document % size)
    line = ["pdflatex", "-interaction=nonstopmode", "paper.tex"]
    result = subprocess.run(line, cwd=folder, capture_output=True, text=True, errors="replace")
    assert result.returncode == 0, result.stdout
    assert not [line for line in result.stdout.splitlines() if "Overfull" in line or "too large" in line]
    return subprocess.check_output(["pdftotext", "-layout", folder / "paper.pdf", "-"], text=True).split("\f")[:-1]


@pytest.mark.parametrize("size", [10, 11, 12])
def test_the_headline_fits_an_article_and_keeps_every_number(tmp_path, size):
    metrics = evalkit.load_study().lead.metrics
    shown = display.headline(metrics)
    words = "".join(compiled(tmp_path, shown, "Scores.", metrics["gene"].tolist(), size)).split()
    assert set(" ".join(shown.to_numpy().flat).split()) <= set(words)


def test_a_long_and_wide_table_goes_on_over_pages_under_its_headings(tmp_path):
    scores = {f"blaCTX-M-{i}": 0.5 for i in range(20)}
    table = pd.DataFrame({"tier": [f"T{i}" for i in range(400)], "note": "Many words. " * 4 + "W" * 30, **scores})
    pages = compiled(tmp_path, display.readable(table), "A long caption. " * 40, size=12)
    assert len(pages) > 60
    assert all("Tier" in page and "Table 1" in page for page in pages if "0.500" in page)
    assert "".join(pages).count("0.500") == 400 * 20


def test_any_character_compiles(tmp_path):
    names = ["β-lactamase", "ΔompK36 ≥ 2 µg", "São Tomé, Łódź", "aac(6′)", "北京", "a_b & 5% {#}~^\\", "[x]", "*y"]
    (page,) = compiled(tmp_path, display.readable(pd.DataFrame({"gene": names})), "Of β and 🧬.", names[:1])
    assert all(text in page for text in ("β-lactamase", "≥ 2", "[U+5317][U+4EAC]", "[x]", "*y", "[U+1F9EC]"))
