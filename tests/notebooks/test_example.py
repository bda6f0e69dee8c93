"""The real notebooks on the simulated example, as `evalkit init` lays it out."""

import hashlib
import json
import os
import re

import nbformat
import openpyxl
import pandas as pd
import pytest
from bs4 import BeautifulSoup

from evalkit.bundled import NOTEBOOKS

NAMES = sorted(path.stem for path in NOTEBOOKS.glob("*.ipynb"))


@pytest.fixture(scope="module")
def out(tmp_path_factory, command):
    folder = tmp_path_factory.mktemp("mine")
    command("init", folder)
    command("run", folder / "study.yaml", "--out", folder / "out")
    return folder / "out"


def soup(path):
    return BeautifulSoup(path.read_text("utf-8"), "html.parser")


def results(folder):
    files = (
        path for path in folder.rglob("*") if path.suffix in (".tsv", ".txt", ".md", ".tex", ".png", ".pdf", ".xlsx")
    )
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files if ".evalkit" not in path.parts}


def test_every_notebook_ran_cleanly_and_has_figures(out):
    executed = list(out.rglob("*.ipynb"))
    assert len(executed) == 2 * 2 * 4 + 1
    for path in executed:
        cells = [cell for cell in nbformat.read(path, 4).cells if cell.cell_type == "code"]
        outputs = [output for cell in cells for output in cell.outputs]
        assert all(cell.execution_count for cell in cells)
        assert {output.output_type for output in outputs} == {"display_data"}, path
        assert any("image/png" in output.data for output in outputs)
        assert not any("staging" in cell.source for cell in cells)


def test_pages_load_nothing_fold_their_code_and_link_to_what_exists(out):
    for path in out.rglob("*.html"):
        page = soup(path)
        assert not page.find_all(["script", "iframe"])
        assert all(tag["src"].startswith("data:") and tag["alt"] for tag in page.find_all(src=True))
        assert str(out.parent) not in str(page)
        assert "Simulated data" in page.text
        assert not re.search(r"\bnan\b|None", " ".join(tag.text for tag in page.find_all(["p", "td", "figcaption"])))
        assert all(code.find_parent("details") for code in page.find_all("pre"))
        for link in page.find_all("a"):
            assert page.find(id=link["href"][1:]) if link["href"][0] == "#" else (path.parent / link["href"]).exists()


def test_the_supplement_is_numbered_captioned_and_in_order(out):
    page = soup(out / "supplement.html")
    captions = [caption.text for caption in page.find_all("figcaption")]
    for kind in ("Figure", "Table"):
        numbers = [int(found[1]) for text in captions if (found := re.match(rf"{kind} S(\d+)\.", text))]
        assert numbers == list(range(1, len(numbers) + 1))
        assert len(numbers) > 20
    assert all(re.search(r"ohort \S+ \((held out|in-sample)\), n = \d", text) for text in captions)
    assert [heading.text for heading in page.find_all("h2")] == [
        "How good is each gene?",
        "Does more data help?",
        "What should I worry about?",
        "Contents",
        "The scaling study",
        "Tier 0.6K, cohort phase1 (held out), in full",
        "The other runs",
        "Methods",
    ]
    assert not page.find("pre")
    assert (out / "scaling/methods.txt").read_text().strip() in page.text


def test_the_text_the_tables_and_the_supplement_agree(out, command):
    inputs, tables = out.parent / "example", out / "0.6K/all/tables"
    files = {
        "truth": "amrfinder_gt.tsv",
        "kleborate": "kleborate_gt.tsv",
        "metadata": "metadata.tsv",
        "calls": "results/0.6k",
    }
    printed = command("summary", *(f"--{option}={inputs / name}" for option, name in files.items())).stdout
    assert printed.partition("OVERALL")[2] == (out / "0.6K/all/evaluation.txt").read_text().partition("OVERALL")[2]

    study = pd.read_csv(out / "scaling/tables/metrics.tsv", sep="\t")
    one = study.query("tier == '0.6K' and cohort == 'all'").reset_index(drop=True)
    own = pd.read_csv(tables / "metrics.tsv", sep="\t")
    pd.testing.assert_frame_equal(one[own.columns], own, check_dtype=False)

    lead = study.query("tier == '0.6K' and cohort == 'phase1'")
    shown = [[cell.text for cell in row.find_all("td")] for row in soup(out / "supplement.html").tbody.find_all("tr")]
    assert [row[0] for row in shown] == list(lead["gene"])
    assert [float(row[1].split()[0]) for row in shown] == pytest.approx(list(lead["mcc"]), abs=0.005)

    sheet = openpyxl.load_workbook(out / "scaling/supplementary_tables.xlsx")["metrics"]
    header, *rows = sheet.values
    assert [row[header.index("mcc")] for row in rows] == pytest.approx(list(study["mcc"]))


def test_the_promised_files_exist(out):
    for name in (
        "0.3K/phase1/tables/plasmid_ranking.tsv",
        "0.3K/phase1/tables/chromosomal_ranking.tsv",
        "0.3K/phase1/figures/plasmid_forest.pdf",
        "scaling/tables/comparisons.tsv",
        "scaling/tables/headline.tex",
        "scaling/tables/phase1_plasmid.md",
        "scaling/figures/phase1_scaling.pdf",
    ):
        assert (out / name).stat().st_size
    for figure in out.rglob("*.png"):
        assert (figure.parents[1] / "tables" / f"{figure.stem}.tsv").exists()


def test_the_manifest_lists_each_input_with_its_digest(out):
    manifest = json.loads((out / "manifest.json").read_text())
    listed = {entry["path"]: entry["sha256"] for entry in manifest["inputs"]}
    inputs = [path for path in (out.parent / "example").rglob("*") if path.is_file() and path.name != "study.yaml"]
    for path in [out.parent / "study.yaml", *inputs]:
        assert listed[path.relative_to(out.parent).as_posix()] == hashlib.sha256(path.read_bytes()).hexdigest()
    assert (manifest["format_version"], manifest["seed"]) == (1, 0)
    assert manifest["versions"]["pandas"] == pd.__version__


def test_plain_papermill_gives_the_same_bytes_from_params_yaml(out, command, tmp_path):
    for place, names in (("0.6K/phase1", NAMES[:4]), ("scaling", NAMES[4:])):
        again = tmp_path / place
        for name in names:
            options = ["-f", out / place / "params.yaml", "-r", "out_dir", again]
            command(NOTEBOOKS / f"{name}.ipynb", tmp_path / "executed.ipynb", *options, module="papermill")
        assert results(again) == results(out / place)


def test_the_path_for_other_systems_gives_the_same_bytes(out, command, tmp_path):
    options = ["--out", tmp_path, "--tier", "0.3K"]
    command("run", out.parent / "study.yaml", *options, env=os.environ | {"EVALKIT_START": "spawn"})
    assert results(tmp_path / "0.3K") == results(out / "0.3K")


def test_init_replaces_nothing(out, command):
    notebook = out.parent / "notebooks/03_plasmid.ipynb"
    assert nbformat.read(notebook, 4).cells[1].source.startswith('study = "../study.yaml"')
    notebook.write_text("edited")
    command("init", out.parent, status=2)
    assert notebook.read_text() == "edited"
