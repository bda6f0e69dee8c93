"""A published page shows what the kernel gave."""

import base64
import io

import nbformat
import pytest
from bs4 import BeautifulSoup
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook, new_output
from PIL import Image

from evalkit.report.pages import Block, heading, notebook_page, with_their_headings
from tests.studies import build, files_of, isolates

LEFT_OUT = "Left out here"
OUTPUTS = {
    "printed": 'print("plain $a_i * b_j$ <b>"); print("\\x1b[31mred\\x1b[0m")',
    "progress": "from tqdm import tqdm\nfor _ in tqdm(range(3), mininterval=0): pass",
    "logged": 'import logging\nlogging.getLogger("mine").addHandler(logging.StreamHandler())\n'
    'logging.getLogger("mine").warning("3 of 4 kept")',
    "warned": 'import os, warnings\nwarnings.warn("cannot read " + os.path.abspath("depth.tsv"))',
    "value": "{'a': 1}",
    "frame": 'import pandas as pd\npd.DataFrame({"cost": ["$5", "$6"]})',
    "math": 'from IPython.display import *\nMath(r"\\frac{a_i}{b}")',
    "latex": 'Latex(r"If \\(x<y\\) then $$z^2$$")',
    "markdown": 'Markdown("**bold** $c_i * d_j$")',
    "json": 'JSON({"depth": 31})',
    "plot": "import matplotlib.pyplot as plt\nplt.plot([1, 2]); plt.show()",
    "svg": """SVG('<svg xmlns="http://www.w3.org/2000/svg" width="9" height="9"></svg>')""",
    "script": """HTML('<div id="plot"></div><script>draw()</script>')""",
    "widget": 'display({"application/vnd.plotly.v1+json": {}, "text/plain": "Figure()"}, raw=True)',
    "static form": 'display({"text/html": "<script>draw()</script>", "image/png": "PICTURE"}, raw=True)',
    "updated": 'display("before", display_id=True).update("after")',
    "cleared": 'print("before"); clear_output(); print("after")',
}


def picture():
    content = io.BytesIO()
    Image.new("RGB", (4, 4)).save(content, "png")
    return base64.b64encode(content.getvalue()).decode()


def page_of(*cells):
    return BeautifulSoup(notebook_page(new_notebook(cells=list(cells)), "Title", []), "html.parser").main


def test_a_published_page_has_every_usual_kind_of_output(command, tmp_path):
    cells = [new_code_cell("study = None\nout_dir = None", metadata={"tags": ["parameters"]})]
    for name, source in OUTPUTS.items():
        cells += [new_markdown_cell(f"## {name}"), new_code_cell(source.replace("PICTURE", picture()))]
    (tmp_path / "notebooks").mkdir()
    nbformat.write(new_notebook(cells=cells), tmp_path / "notebooks/kinds.ipynb")
    build(tmp_path, files_of(isolates(40)), notebooks="notebooks")
    command("run", tmp_path / "study.yaml", "--out", tmp_path / "out", "--jobs", "1")

    executed = nbformat.read(tmp_path / "out/scaling/kinds.ipynb", 4)
    given = dict(zip(OUTPUTS, [cell.outputs for cell in executed.cells if "outputs" in cell][2:], strict=True))
    page = (tmp_path / "out/scaling/kinds.html").read_text("utf-8")
    parts = [part.partition('<details class="code">')[0] for part in page.split("</h2>")[1:]]
    shown = {name: BeautifulSoup(part, "html.parser") for name, part in zip(OUTPUTS, parts, strict=True)}
    words = {name: part.get_text().strip() for name, part in shown.items()}

    assert words["printed"] == "plain $a_i * b_j$ <b>\nred"
    bar = "".join(output.text for output in given["progress"])
    assert bar.count("\r") > 2
    assert words["progress"] == bar.split("\r")[-1].strip()
    assert words["logged"] == "3 of 4 kept"
    assert words["warned"].startswith("UserWarning: cannot read …/depth.tsv")
    assert str(tmp_path) in given["warned"][0].text
    assert str(tmp_path.parent) not in page
    for name in ("value", "updated"):
        assert words[name] == given[name][0].data["text/plain"]
    assert words["cleared"] == "after"
    assert [cell.get_text() for cell in shown["frame"].select("td")] == ["$5", "$6"]
    assert shown["math"].select_one("math mfrac msub").get_text() == "ai"
    assert (words["latex"], len(shown["latex"].select("math"))) == ("If x<y then z2", 2)
    assert (shown["markdown"].strong.get_text(), len(shown["markdown"].select("msub"))) == ("bold", 2)
    assert '"depth": 31' in words["json"]
    for name in ("plot", "static form"):
        assert shown[name].img["src"] == "data:image/png;base64," + given[name][0].data["image/png"].strip()
    assert base64.b64decode(shown["svg"].img["src"].partition(",")[2]).decode() == given["svg"][0].data["image/svg+xml"]
    assert [name for name, text in words.items() if LEFT_OUT in text] == ["script", "widget"]


def test_two_cells_cannot_give_their_figures_one_name(command, tmp_path):
    opening = "import evalkit, seaborn\nfrom evalkit.notebook import Report\nrun = evalkit.load_study(study).run()"
    figure = 'Report(run, out_dir).figure("mine", seaborn.histplot([1, 2]), None, "The {}.")'
    cells = [new_code_cell("study = None\nout_dir = None", metadata={"tags": ["parameters"]}), new_code_cell(opening)]
    cells += [new_code_cell(figure.format(which)) for which in ("first", "second")]
    nbformat.write(new_notebook(cells=cells), tmp_path / "twice.ipynb")
    build(tmp_path, files_of(isolates(40)))
    line = [
        tmp_path / "twice.ipynb",
        tmp_path / "out.ipynb",
        "-k",
        "python3",
        "-l",
        "python",
        "-r",
        "study",
        tmp_path / "study.yaml",
    ]
    failed = command(*line, "-r", "out_dir", tmp_path / "out", module="papermill", status=1)
    assert "named 'mine': “The first.” and “The second.”" in failed.stderr


@pytest.mark.parametrize(
    ("markdown", "formulas"),
    [
        ("So $a_i * b_j$ and $c_k * d$.", ["ai*bj", "ck*d"]),
        ("$$\na\n- b\n+ c\n$$", ["a−b+c"]),
        (r"$$\begin{aligned}a&=1\\b&=2\end{aligned}$$", ["a=1b=2"]),
        (r"\begin{equation}a_1 < b_1\end{equation}", ["a1<b1"]),
        (r"\\(x_1\\) and \\[y_1\\]", ["x1", "y1"]),
        ("| size |\n|---|\n| $|x|$ |", ["|x|"]),
        ("# The $F_1$ score", ["F1"]),
        (r"$\text{<b>}$", ["<b>"]),
    ],
)
def test_a_formula_is_typeset_and_never_parsed_as_markdown(markdown, formulas):
    page = page_of(new_markdown_cell(markdown))
    assert [formula.get_text() for formula in page.select("math")] == formulas
    assert not page.select("em, li, b")


@pytest.mark.parametrize(
    ("markdown", "text"),
    [
        ("It costs $5 or $10.", "It costs $5 or $10."),
        (r"From \$a to \\$b.", "From $a to $b."),
        ("Set `$HOME` and `$PATH`.", "Set $HOME and $PATH."),
        ("```\necho $a $b\n```", "echo $a $b"),
        ("    echo $a <$b", "echo $a <$b"),
        ("One $ here.\n\nOne $ there.", "One $ here. One $ there."),
        ("A broken $x^$ formula.", "A broken $x^$ formula."),
    ],
)
def test_any_other_dollar_sign_stays_text(markdown, text):
    page = page_of(new_markdown_cell(markdown))
    assert " ".join(page.get_text().split()) == text
    assert not page.math


@pytest.mark.parametrize("address", ["attachment:my gel.png", "attachment:my%20gel.png", "<attachment:my gel.png>"])
def test_a_pasted_picture_may_have_a_space_in_its_name(address):
    attachments = {"my gel": {"image/png": "AAAA"}, "my gel.png": {"image/png": picture()}}
    page = page_of(new_markdown_cell(f"![A gel]({address})", attachments=attachments))
    assert page.img["src"] == f"data:image/png;base64,{picture()}"


def test_a_linked_picture_is_said_to_be_left_out():
    page = page_of(new_markdown_cell("![A gel](gel.png)"))
    assert not page.img
    assert LEFT_OUT in page.get_text()


def test_an_error_shows_without_its_folders():
    error = new_output("error", ename="OSError", evalue="no '/data/lab/a.tsv'", traceback=["/data/lab/mine.py"])
    page = page_of(new_code_cell("read()", outputs=[error]))
    assert page.pre.get_text() == "OSError: no '…/a.tsv'"
    assert "/data" not in str(page)


def test_a_block_keeps_the_headings_above_it():
    blocks = [heading("Kept", 2), Block("figure", "one"), heading("Empty", 2), heading("Above", 2), heading("Close", 3)]
    blocks += [Block("prose", "unwanted"), Block("figure", "two"), Block("figure", "three"), heading("Last", 2)]
    chosen = with_their_headings(blocks, lambda block: block.kind == "figure" or block.content == "Kept")
    assert [block.content for block in chosen] == ["Kept", "one", "Above", "Close", "two", "three"]
