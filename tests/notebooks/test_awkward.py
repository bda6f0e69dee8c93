"""The real notebooks on studies that lack things, on hostile names, and on real calls."""

import html
import os
import shutil
from pathlib import Path

import nbformat
import openpyxl
import pandas as pd
import pytest
import yaml
from bs4 import BeautifulSoup

from evalkit.bundled import NOTEBOOKS

REAL = Path(__file__).parents[2].parent / "shared/data/cnvrock"


def text_of(path):
    return BeautifulSoup(path.read_text("utf-8"), "html.parser").text


def assert_no_warnings(out):
    for path in out.rglob("*.ipynb"):
        outputs = [output for cell in nbformat.read(path, 4).cells for output in cell.get("outputs", ())]
        assert [output for output in outputs if output.output_type != "display_data"] == [], path


def test_a_bare_study_says_what_it_cannot_show(tmp_path, command):
    (tmp_path / "calls").mkdir()
    (tmp_path / "calls/plasmid_gene_calls.tsv").write_text("sample_id\tblaKPC-2\nR1\t1\nR2\t0\nR3\t1\n")
    (tmp_path / "truth.tsv").write_text("sample_id\tblaKPC\nR1\t1\nR2\t0\nR3\t0\n")
    (tmp_path / "study.yaml").write_text("truth: {amrfinder: truth.tsv}\ntiers: {010: {calls: calls}}\n")
    command("run", "study.yaml", "--out", "out", cwd=tmp_path)
    reasons = {
        "010/all/01_ground_truth": ["a single truth source", "no metadata"],
        "010/all/02_chromosomal": ["no gene on this side", "no measured copy numbers"],
        "010/all/03_plasmid": ["the calls have no signal"],
        "010/all/06_signal": ["the calls have no signal", "no measured copy numbers"],
        "010/all/04_per_st": ["no metadata gives these samples an ST", "a species"],
        "scaling/05_scaling": ["two tiers scored on one holdout", "a curve takes two tiers"],
    }
    for page, expected in reasons.items():
        text = text_of(tmp_path / f"out/{page}.html")
        assert all(reason in text for reason in expected), page
        assert "nothing to show" not in text, page
        assert "Simulated" not in text
    assert text_of(tmp_path / "out/010/all/06_signal.html").count("no measured copy numbers") == 1
    assert 'href="010/all/01_ground_truth.html"' in (tmp_path / "out/index.html").read_text()
    assert yaml.safe_load((tmp_path / "out/010/all/params.yaml").read_text())["tier"] == "010"
    assert_no_warnings(tmp_path / "out")


def test_users_text_stays_text(example, command, tmp_path):
    script, folder, out = "<script>$a_{$</script>", example.parent, tmp_path / "deep/out"
    metadata = pd.read_csv(folder / "metadata.tsv", sep="\t")
    metadata.replace({"ST258": script, "ST11": "=1+1", "China": "中国\U0003fffd", "Italy": script}).to_csv(
        folder / "metadata.tsv", sep="\t", index=False
    )
    genes = {"=g$\\x{$<b>": {"side": "plasmid", "mode": "del", "truth_columns": "blaKPC", "call_columns": "blaKPC-2"}}
    (folder / "panel.yaml").write_text(yaml.safe_dump({"genes": genes}))
    shutil.copy(folder / "training_0.3k.tsv", folder / "some.tsv")
    study = {
        "title": script,
        "panel": "panel.yaml",
        "truth": {"amrfinder": "amrfinder_gt.tsv"},
        "metadata": "metadata.tsv",
        "by": ["country", "st"],
        "tiers": {
            "../{x}$\\$": {"calls": "results/0.6k", "size": 600},
            "scaling": {"calls": "results/0.3k", "size": 300},
        },
        "holdouts": {"=<script>/..": {"samples": "some.tsv"}},
    }
    example.write_text(yaml.safe_dump(study))
    command("run", example, "--out", out)

    assert [path.name for path in out.parent.iterdir()] == ["out"]
    assert len(list(out.glob("*/*/evaluation.txt"))) == 4
    for page in out.rglob("*.html"):
        assert script not in page.read_text()
        assert "=<script>" not in page.read_text()
    assert f"<h1>{html.escape(script)}</h1>" in (out / "supplement.html").read_text()
    for table in out.rglob("tables/*.tsv"):
        assert not any(cell.startswith("=") for cell in table.read_text().replace("\n", "\t").split("\t"))
    workbook = openpyxl.load_workbook(out / "scaling/supplementary_tables.xlsx")
    cells = [cell for sheet in workbook for row in sheet.iter_rows() for cell in row]
    assert {cell.data_type for cell in cells if cell.value == "=1+1"} == {"s"}
    assert "font lacks characters of “中国\U0003fffd”" in text_of(out / "supplement.html")  # which no font has
    assert_no_warnings(out)


@pytest.mark.parametrize(
    ("option", "message"),
    [(["-p", "holdot", "phase1"], "did you mean 'holdout'"), (["-p", "tier", "010"], "not as text")],
)
def test_a_notebook_refuses_a_bad_parameter(command, tmp_path, option, message):
    arguments = [NOTEBOOKS / "01_ground_truth.ipynb", tmp_path / "out.ipynb", *option]
    assert message in command(*arguments, module="papermill", status=1).stderr


def test_a_notebook_without_parameters_shows_the_example_and_writes_nothing(command, tmp_path):
    command(NOTEBOOKS / "04_per_st.ipynb", "out.ipynb", module="papermill", cwd=tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["out.ipynb"]
    assert "Tier 0.6K, cohort all" in (tmp_path / "out.ipynb").read_text()


def test_ones_own_figures_show_in_a_live_kernel_whatever_the_matplotlibrc(command, tmp_path):
    (tmp_path / "matplotlibrc").write_text("text.usetex: True\nfigure.autolayout: True\n")
    notebook = nbformat.read(NOTEBOOKS / "03_plasmid.ipynb", 4)
    own = [
        'sns.ecdfplot(run.records.query("true_event == 1"), x="signal", hue="gene");',
        'figure = plots.forest(run.metrics)\nfigure.suptitle("My_title")\nfigure',
        'report.figure("mine", sns.displot(run.records, x="signal", hue="outcome", bins=5), None, "A grid.")',
    ]
    notebook.cells += map(nbformat.v4.new_code_cell, own)
    nbformat.write(notebook, tmp_path / "in.ipynb")
    settings = os.environ | {"MATPLOTLIBRC": str(tmp_path / "matplotlibrc")}
    command("in.ipynb", "out.ipynb", module="papermill", cwd=tmp_path, env=settings)
    for cell in nbformat.read(tmp_path / "out.ipynb", 4).cells[-len(own) :]:
        assert sum("image/png" in output.get("data", {}) for output in cell.outputs) == 1, cell.source
        assert not any(output.output_type == "stream" for output in cell.outputs), cell.source


@pytest.mark.skipif(not REAL.is_dir(), reason="the real CNVRock data is not beside this checkout")
def test_the_real_study_gives_the_expected_blocks(command, tmp_path):
    command("run", REAL / "study.yaml", "--out", tmp_path)
    for tier in ("5K", "10K"):
        expected = (REAL / f"expected/{tier.lower()}_blocks.txt").read_text("utf-8")
        assert expected in (tmp_path / tier / "all/evaluation.txt").read_text("utf-8")
    assert "only in 5K" in text_of(tmp_path / "scaling/05_scaling.html")
    assert "only in 5K" not in text_of(tmp_path / "5K/all/01_ground_truth.html")
    assert_no_warnings(tmp_path)
