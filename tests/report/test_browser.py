"""The demo's supplement, and JupyterLab, in a real Chromium."""

import os
import shutil
import socket
import subprocess
import sys

import pytest
from playwright.sync_api import expect, sync_playwright

from evalkit.bundled import NOTEBOOKS

pytestmark = pytest.mark.browser
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]


@pytest.fixture
def page():
    chromium = os.environ.get("CHROMIUM") or shutil.which("chromium") or shutil.which("chromium-browser")
    assert chromium, "install Chromium, or give its path in CHROMIUM"
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=QUIET)
        yield browser.new_page(viewport={"width": 1280, "height": 800})
        browser.close()


def test_the_supplement_stands_alone_and_fits(page, command, tmp_path):
    command("demo", tmp_path / "demo")
    supplement = shutil.copy(tmp_path / "demo/supplement.html", tmp_path / "alone.html")
    assert supplement.stat().st_size < 10**7
    requests, complaints = [], []
    page.on("request", lambda request: requests.append(request.url))
    # A request that the page's own policy blocks shows only on the console.
    page.on("console", lambda message: complaints.append(message.text))
    page.goto(supplement.as_uri())
    assert [url for url in requests if not url.startswith("data:")] == [supplement.as_uri()]
    assert complaints == []

    links = page.eval_on_selector_all("a", "links => links.map(a => a.getAttribute('href'))")
    assert len(links) > 10
    assert all(link.startswith("#") and page.locator(link).count() == 1 for link in links)
    assert page.eval_on_selector_all("img", "images => images.every(i => i.naturalWidth > 0 && i.alt)")
    assert page.evaluate("document.documentElement.scrollWidth") <= 1280
    assert page.eval_on_selector_all(".scroll", "boxes => boxes.every(b => b.scrollWidth <= b.clientWidth)")
    summary = page.locator(".summary").bounding_box()
    assert summary["y"] + summary["height"] <= 800

    # The printable width of A4.
    page.set_viewport_size({"width": 672, "height": 1000})
    page.emulate_media(media="print")
    assert page.evaluate("document.documentElement.scrollWidth") <= 672


@pytest.fixture
def lab(tmp_path):
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    folder = shutil.copytree(NOTEBOOKS, tmp_path / "notebooks")
    options = [f"--port={port}", "--ip=127.0.0.1", "--no-browser", "--allow-root", "--IdentityProvider.token=test"]
    options += ["--LabApp.news_url=None", "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate"]
    options += ["--LabApp.extension_manager=readonly", "--LabApp.expose_app_in_browser=True"]
    private = {f"JUPYTER{name}_DIR": str(tmp_path / name) for name in ("_CONFIG", "_DATA", "LAB_WORKSPACES")}
    line = [sys.executable, "-m", "jupyterlab", *options]
    with subprocess.Popen(line, cwd=folder, env=os.environ | private, stderr=subprocess.PIPE, text=True) as server:
        assert any("is running at" in message for message in server.stderr)
        yield f"http://127.0.0.1:{port}/lab/tree"
        server.terminate()
        server.communicate()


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
