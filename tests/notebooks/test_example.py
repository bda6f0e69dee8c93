"""The real notebooks on the simulated example, as `evalkit init` lays it out."""

import hashlib
import json
import re

import nbformat
import openpyxl
import pandas as pd
import pytest
from bs4 import BeautifulSoup
from nbformat.v4 import new_code_cell

from evalkit.bundled import NOTEBOOKS

NAMES = sorted(path.stem for path in NOTEBOOKS.glob("*.ipynb"))


def add_figure(path, name, after):
    notebook = nbformat.read(path, 4)
    place = [cell.id for cell in notebook.cells].index(after) + 1
    source = f"report.figure('{name}', sns.scatterplot(x=[1, 2], y=[1, 2]), None, 'Figure {name}.')"
    notebook.cells.insert(place, new_code_cell(source))
    nbformat.write(notebook, path)


@pytest.fixture(scope="module")
def out(tmp_path_factory, command):
    folder = tmp_path_factory.mktemp("mine")
    command("init", folder)
    add_figure(folder / "notebooks/02_chromosomal.ipynb", "at_the_end", after="next-text")
    add_figure(folder / "notebooks/03_plasmid.ipynb", "where_invited", after="errors")
    manual = (NOTEBOOKS.parent / "docs/notebooks.md").read_text("utf-8")
    parameters = new_code_cell(
        "study = None\ntier = None\nholdout = None\nout_dir = None", metadata={"tags": ["parameters"]}
    )
    example = new_code_cell(re.findall(r"^```python\n(.*?)^```", manual, re.DOTALL | re.MULTILINE)[-1])
    metadata = nbformat.read(folder / "notebooks/03_plasmid.ipynb", 4).metadata
    nbformat.write(
        nbformat.v4.new_notebook(cells=[parameters, example], metadata=metadata), folder / "notebooks/mine.ipynb"
    )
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
    assert len(executed) == 6 * len(list(out.glob("*/*/evaluation.txt"))) + 1 > 20
    for path in executed:
        cells = [cell for cell in nbformat.read(path, 4).cells if cell.cell_type == "code"]
        outputs = [output for cell in cells for output in cell.outputs]
        assert all(cell.execution_count for cell in cells)
        assert {output.output_type for output in outputs} == {"display_data"}, path
        # The rival caller has no signal to draw.
        assert any("image/png" in output.data for output in outputs) or "simulated_rival" in path.parts
        assert not any("nothing to show" in output.data["text/plain"] for output in outputs), path
        assert not any("staging" in cell.source for cell in cells)


def test_pages_load_nothing_fold_their_code_and_link_to_what_exists(out):
    for path in out.rglob("*.html"):
        page = soup(path)
        assert not page.find_all(["iframe", "object"])
        assert all(tag["src"].startswith("data:") and tag["alt"] for tag in page.find_all(src=True))
        assert str(out.parent) not in str(page)
        assert "Simulated data" in page.text
        assert not re.search(
            r"\bnan\b|None(?! of )", " ".join(tag.text for tag in page.find_all(["p", "td", "figcaption"]))
        )
        # An example in a Markdown cell is meant to be seen.
        cells = [code for code in page.find_all("pre") if not code.find(class_="language-python")]
        assert all(code.find_parent("details") for code in cells if "report." in code.text)
        for link in page.find_all("a"):
            file, _, anchor = link["href"].partition("#")
            assert (path.parent / file).exists()
            assert not anchor or (soup(path.parent / file) if file else page).find(id=anchor)


def test_the_supplement_is_short_and_speaks_to_a_reviewer(out):
    page = soup(out / "supplement.html")
    questions = [heading.text for heading in page.find_all("h3")]
    assert questions.index("Where does each gene plateau?") < questions.index("How does each tier score?")
    assert any("false positives real" in heading.text for heading in page.find_all(["h2", "h3"]))
    assert 8 <= len(page.find_all("img")) <= 19
    prose = " ".join(tag.text for tag in page.find_all(["p", "figcaption", "h2", "h3"]))
    assert not re.findall(r"\.tsv|\.ipynb|\b[Yy]our?\b|\brun\.[a-z]|from here on", prose)
    assert not page.find("pre")


def test_an_added_figure_is_in_the_supplement_where_its_author_put_it(out):
    captions = soup(out / "supplement.html").find_all("figcaption")
    for name, headings in {
        "at_the_end": ["Chromosomal genes", "Which isolates should be measured next?"],
        "where_invited": ["Plasmid genes", "Are the errors near misses?"],
    }.items():
        (caption,) = [caption for caption in captions if name in caption.text]
        assert [caption.find_previous(level).text for level in ("h2", "h3")] == headings


def test_the_manuals_notebook_runs_on_every_run(out):
    for folder in (path.parent for path in out.glob("*/*/evaluation.txt")):
        assert (folder / "tables/mine_countries.tsv").is_file()
        has_signal = "simulated_rival" not in folder.parts
        assert (folder / "figures/mine_miss_signals.png").is_file() == has_signal
        assert ("Not shown: no miss has a signal" in soup(folder / "mine.html").text) != has_signal


def test_no_table_repeats_another(out):
    for folder in (out / "0.6K/phase1/tables", out / "scaling/tables"):
        tables = [path for path in folder.glob("*.tsv") if not path.name.startswith("mine_")]
        tables = [path for path in tables if len(path.read_text().splitlines()) > 1]
        assert len({path.read_bytes() for path in tables}) == len(tables)


def test_the_text_the_tables_and_the_supplement_agree(out, command):
    inputs, tables = out.parent / "example", out / "0.6K/all/tables"
    files = {
        "truth": "amrfinder_gt.tsv",
        "kleborate": "kleborate_gt.tsv",
        "metadata": "metadata.tsv",
        "calls": "results/0.6k",
        "copy-number": "copies.tsv",
    }
    options = [f"--{option}={inputs / name}" for option, name in files.items()]
    printed = command("summary", *options, "--by=country", "--by=depth").stdout
    # Only the study has a training list among its inputs.
    written = re.sub(r"training: .*\n  sample: .*\n", "", (out / "0.6K/all/evaluation.txt").read_text())
    assert printed.partition("OVERALL")[2] == written.partition("OVERALL")[2]

    study = pd.read_csv(out / "scaling/tables/metrics.tsv", sep="\t")
    one = study.query("tier == '0.6K' and cohort == 'all'").reset_index(drop=True)
    own = pd.read_csv(tables / "metrics.tsv", sep="\t")
    pd.testing.assert_frame_equal(one[own.columns], own, check_dtype=False)

    lead = study.query("tier == '0.6K' and cohort == 'phase1'")
    shown = [[cell.text for cell in row.find_all("td")] for row in soup(out / "supplement.html").tbody.find_all("tr")]
    assert [row[0] for row in shown] == list(lead["gene"])
    assert [float(row[3].split()[0]) for row in shown] == pytest.approx(list(lead["mcc"]), abs=0.001)

    sheet = openpyxl.load_workbook(out / "scaling/supplementary_tables.xlsx")["metrics"]
    header, *rows = sheet.values
    assert [row[header.index("MCC")] for row in rows] == pytest.approx(list(study["mcc"]))


def test_the_promised_files_exist(out):
    of_each_side = (
        "against_cutoff bands baseline calibration conformal conformal_by_st confusion copy_error "
        "copy_error_by_group copy_predictions cost_rule curves gains metrics missingness ppv_by_prevalence "
        "proposals ranking reliability signal_histogram signal_percentiles sweep"
    )
    others = (
        "by_country by_depth by_species by_st chromosomal_copy_class_averages chromosomal_copy_classes "
        "chromosomal_segments clone_tests columns composition corrected discordant findings "
        "flow largest_sts measured_agreement measurements metrics plasmid_members plasmid_panel_averages prevalence "
        "seen_and_unseen source_agreement sources flagged unconfirmed "
        "verification without_largest_st"
    )
    of_the_study = (
        "agreement all_scaling comparisons findings gain_to_come headline long_tail metrics phase1_scaling plateau "
        "scaling seeds tiers"
    )
    of_a_run = [f"{side}_{name}" for side in ("chromosomal", "plasmid") for name in of_each_side.split()]
    promised = [
        *(f"0.3K/phase1/tables/{name}.tsv" for name in [*of_a_run, *others.split()]),
        *(f"0.3K/phase1/figures/{name}.pdf" for name in ("chromosomal_forest", "plasmid_forest", "clone_tests")),
        *(f"scaling/tables/{name}.tsv" for name in of_the_study.split()),
        *(f"scaling/figures/{name}.pdf" for name in ("all_scaling", "phase1_scaling", "phase1_differences")),
        "scaling/tables/headline.tex",
        "scaling/tables/phase1_plasmid.md",
    ]
    assert [name for name in promised if not (out / name).is_file()] == []
    ranking = pd.read_csv(out / "0.3K/phase1/tables/chromosomal_ranking.tsv", sep="\t")
    assert list(ranking["gene"]) == ["blaSHV"]


@pytest.mark.parametrize("name", NAMES)
def test_a_stored_notebook_has_no_output_and_leaves_display_alone(name):
    cells = [cell for cell in nbformat.read(NOTEBOOKS / f"{name}.ipynb", 4).cells if cell.cell_type == "code"]
    assert not any(cell.outputs or cell.execution_count for cell in cells)
    assert not any(re.search(r"import .*\bdisplay\b|\bdisplay =", cell.source) for cell in cells)
    # The kernel cannot see tags, so a figure is told itself that it stays out of the supplement.
    for cell in cells:
        if ".figure(" in cell.source or "show_scaling(" in cell.source:
            assert ("page_only=True" in cell.source) == ("page-only" in cell.metadata.get("tags", ())), cell.id


def test_the_manifest_lists_each_input_with_its_digest(out):
    manifest = json.loads((out / "manifest.json").read_text())
    listed = {entry["path"]: entry["sha256"] for entry in manifest["inputs"]}
    inputs = [path for path in (out.parent / "example").rglob("*") if path.is_file() and path.name != "study.yaml"]
    for path in [out.parent / "study.yaml", *inputs]:
        assert listed[path.relative_to(out.parent).as_posix()] == hashlib.sha256(path.read_bytes()).hexdigest()
    assert (manifest["format_version"], manifest["seed"]) == (1, 0)
    assert manifest["versions"]["pandas"] == pd.__version__


def test_plain_papermill_gives_the_same_bytes_from_params_yaml(out, command, tmp_path):
    # A run outside the supplement, since the supplement's figures are saved larger.
    place = "0.3K/phase1"
    for name in [*(name for name in NAMES if name != "05_scaling"), "mine"]:
        options = ["-f", out / place / "params.yaml", "-r", "out_dir", tmp_path / place]
        command(out.parent / f"notebooks/{name}.ipynb", tmp_path / "executed.ipynb", *options, module="papermill")
    assert results(tmp_path / place) == results(out / place)


def test_init_replaces_nothing(out, command):
    notebook = out.parent / "notebooks/03_plasmid.ipynb"
    assert nbformat.read(notebook, 4).cells[1].source.startswith('study = "../study.yaml"')
    notebook.write_text("edited")
    command("init", out.parent, status=2)
    assert notebook.read_text() == "edited"
