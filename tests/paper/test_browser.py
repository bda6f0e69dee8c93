"""The demo's supplement, and JupyterLab, in a real Chromium."""

import os
import shutil
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from playwright.sync_api import expect

import evalkit
from evalkit.bundled import NOTEBOOKS
from evalkit.report import display

pytestmark = pytest.mark.browser
MAKEFILE = Path(__file__).parents[2] / "Makefile"
# A4 less its margins, in CSS pixels.
PRINTABLE_WIDTH = 672


@pytest.fixture(scope="module")
def demo(command, tmp_path_factory):
    folder = tmp_path_factory.mktemp("browser") / "demo"
    command("demo", folder)
    return folder


@pytest.fixture(scope="module")
def supplement(demo):
    """The address of the demo's supplement, away from every other file."""
    return shutil.copy(demo / "supplement.html", demo.parent / "alone.html").as_uri()


def cells(table, heading):
    """The text of one column, in the rows that show."""
    column = table.locator("table").first.locator("th").all_text_contents().index(heading)
    return table.locator("table").first.locator(f"tbody tr:visible td:nth-child({column + 1})").all_text_contents()


def test_the_supplement_stands_alone_and_fits(page, demo, supplement):
    assert (demo / "supplement.html").stat().st_size < 10**7
    requests, complaints = [], []
    page.on("request", lambda request: requests.append(request.url))
    # A request or a script that the page's own policy blocks shows only on the console.
    page.on("console", lambda message: complaints.append(message.text))
    page.on("pageerror", lambda error: complaints.append(error.message))
    page.goto(supplement)
    assert [url for url in requests if not url.startswith("data:")] == [supplement]
    assert complaints == []

    links = page.eval_on_selector_all("a", "links => links.map(a => a.getAttribute('href'))")
    assert len(links) > 5
    assert all(link.startswith("#") and page.locator(link).count() == 1 for link in links)
    assert page.eval_on_selector_all("img", "images => images.every(i => i.naturalWidth > 0 && i.alt)")
    assert page.evaluate("document.documentElement.scrollWidth") <= 1280
    assert page.eval_on_selector_all(".scroll", "boxes => boxes.every(b => b.scrollWidth <= b.clientWidth)")
    summary = page.locator(".summary").bounding_box()
    assert summary["y"] + summary["height"] <= 800


def test_the_supplement_prints_to_16_numbered_pages_or_fewer(page, supplement, tmp_path):
    assert shutil.which("pdftotext"), "install Poppler, for pdftotext"
    page.goto(supplement)
    page.pdf(path=tmp_path / "supplement.pdf", prefer_css_page_size=True)
    pages = subprocess.check_output(["pdftotext", tmp_path / "supplement.pdf", "-"], text=True).split("\f")[:-1]
    assert 5 < len(pages) <= 16
    assert all(f"Page {number} of {len(pages)}" in text for number, text in enumerate(pages, 1))


def test_no_table_is_too_wide_to_print(page, supplement):
    wide = display.readable(pd.DataFrame({"tier": ["5K"], **{f"gene_{i}": 0.5 for i in range(70)}}))
    page.set_viewport_size({"width": PRINTABLE_WIDTH, "height": 1000})
    page.emulate_media(media="print")
    page.goto(supplement)
    page.locator(".scroll").first.evaluate("(box, table) => box.innerHTML += table", display.to_html(wide))
    page.eval_on_selector_all("details", "folds => folds.forEach(fold => fold.open = true)")
    edges = page.eval_on_selector_all("table", "tables => tables.map(table => table.getBoundingClientRect().right)")
    assert max(edges) <= PRINTABLE_WIDTH + 0.5
    expect(page.locator(".panels").get_by_text("gene_69")).to_be_visible()


def test_the_appendix_can_be_filtered_searched_and_sorted(page, demo, supplement):
    discordant = pd.read_csv(demo / "40K/phase1/tables/discordant.tsv", sep="\t")
    misses = discordant[(discordant["outcome"] == "FN") & (discordant["gene"] == "blaCTX-M")]
    page.goto(supplement)
    table = page.locator("details", has_text="Discordant isolates")
    table.locator("summary").click()
    table.get_by_label("Outcome").select_option("FN")
    table.get_by_label("Gene").select_option("blaCTX-M")
    assert sorted(cells(table, "Sample")) == sorted(misses["sample_id"])
    expect(table.locator("output")).to_have_text(f"{len(misses):,} of {len(discordant):,} rows")

    table.get_by_role("columnheader", name="Signal").click(click_count=2)
    assert list(map(float, cells(table, "Signal"))) == pytest.approx(sorted(misses["signal"])[::-1], abs=0.001)
    table.get_by_role("searchbox").fill(misses["sample_id"].iloc[0].lower())
    assert cells(table, "Sample") == [misses["sample_id"].iloc[0]]


def test_the_tables_can_be_read_without_scripts(browser, demo, supplement):
    metrics = pd.read_csv(demo / "scaling/tables/metrics.tsv", sep="\t")
    with browser.new_page(java_script_enabled=False) as page:
        page.goto(supplement)
        table = page.locator("details", has_text="Counts and scores of every evaluation")
        table.locator("summary").click()
        assert cells(table, "FN") == [f"{count:,}" for count in metrics["fn"]]
        assert page.locator("input, select").count() == 0


def test_a_phone_gets_one_column_and_tables_that_say_they_scroll(page, supplement):
    page.set_viewport_size({"width": 390, "height": 844})
    page.goto(supplement)
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    edges = page.eval_on_selector_all(".summary > *", "parts => parts.map(part => part.getBoundingClientRect().left)")
    assert len(set(edges)) == 1
    expect(page.locator(".summary").get_by_text("Scroll sideways")).to_be_visible()


def test_one_click_leads_to_the_same_notebook_of_another_run(page, demo):
    page.goto((demo / "index.html").as_uri())
    page.locator(".grid tr", has_text="leads the supplement").get_by_text("04 per st").click()
    assert page.url == (demo / "40K/phase1/04_per_st.html").as_uri()
    page.get_by_role("link", name="5K all").click()
    assert page.url == (demo / "5K/all/04_per_st.html").as_uri()


@pytest.fixture
def lab(tmp_path):
    """JupyterLab as `make lab` starts it, in a copy of the notebooks, from a shell without evalkit on its PATH."""
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    shutil.copytree(NOTEBOOKS, tmp_path / "notebooks")
    (tmp_path / "bin").symlink_to(Path(sys.executable).parent)
    options = [f"--port={port}", "--ip=127.0.0.1", "--no-browser", "--allow-root", "--IdentityProvider.token=test"]
    options += ["--LabApp.news_url=None", "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate"]
    options += ["--LabApp.extension_manager=readonly", "--LabApp.expose_app_in_browser=True"]
    private = {f"JUPYTER{name}_DIR": str(tmp_path / name) for name in ("_CONFIG", "_DATA", "LAB_WORKSPACES")}
    line = ["make", "-f", MAKEFILE, "--old-file=.venv/dev.stamp", "lab", "BIN=bin", f"LAB_OPTIONS={' '.join(options)}"]
    settings = os.environ | private | {"PATH": os.defpath}
    with subprocess.Popen(
        line, cwd=tmp_path, env=settings, stderr=subprocess.PIPE, text=True, start_new_session=True
    ) as server:
        assert any("is running at" in message for message in server.stderr)
        yield f"http://127.0.0.1:{port}/lab/tree/notebooks"
        os.killpg(server.pid, signal.SIGTERM)
        server.communicate()


def test_the_terminal_of_jupyterlab_finds_evalkit(page, lab, tmp_path):
    page.goto(f"{lab}/01_ground_truth.ipynb?token=test")
    expect(page.get_by_text("| Idle")).to_be_visible(timeout=90_000)
    page.evaluate("async () => { await jupyterapp.commands.execute('terminal:create-new') }")
    page.locator(".xterm-screen").click()
    answer = tmp_path / "answer.txt"
    page.keyboard.type(f"evalkit --version > {answer}; exit\n")
    expect(page.locator(".xterm-screen")).to_have_count(0, timeout=60_000)
    assert evalkit.__version__ in answer.read_text()


@pytest.mark.parametrize("name", sorted(path.name for path in NOTEBOOKS.glob("*.ipynb")))
def test_run_all_in_jupyterlab(page, lab, name):
    notebook = "jupyterapp.shell.currentWidget"
    page.goto(f"{lab}/{name}?token=test")
    expect(page.get_by_text("| Idle")).to_be_visible(timeout=90_000)
    page.get_by_role("menuitem", name="Run", exact=True).click()
    page.get_by_text("Run All Cells", exact=True).click()
    cells = f"{notebook}.model.toJSON().cells.filter(cell => cell.cell_type == 'code')"
    page.wait_for_function(f"{cells}.every(cell => cell.execution_count)", timeout=120_000)
    outputs = page.evaluate(f"{cells}.flatMap(cell => cell.outputs)")
    assert {output["output_type"] for output in outputs} == {"display_data"}
    assert any("image/png" in output["data"] for output in outputs)
