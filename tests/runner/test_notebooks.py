"""Which notebooks a study runs, and what becomes of those of an earlier release."""

import nbformat
import pytest

from evalkit import InputError
from evalkit.bundled import NOTEBOOKS
from evalkit.runner import notebooks
from evalkit.runner.notebooks import find_notebooks, read_notebook, unused_notebooks
from evalkit.starter import write_starter
from tests.runner.light import PER_RUN, Light

BUILT_IN = sorted(NOTEBOOKS.glob("*.ipynb"))


def write(path, *sources, parameters=PER_RUN):
    cells = [nbformat.v4.new_code_cell(source) for source in (parameters, *sources)]
    cells[0].metadata.tags = ["parameters"]
    kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
    nbformat.write(nbformat.v4.new_notebook(cells=cells, metadata={"kernelspec": kernel}), path)
    return path


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.fixture
def old(tmp_path, monkeypatch):
    """A notebook as an earlier release's `init` left it."""
    write_starter(tmp_path)
    path = write(tmp_path / "notebooks/03_plasmid.ipynb", "from evalkit.text import display")
    monkeypatch.setitem(notebooks.RELEASED, "03_plasmid", [read_notebook(path).digest])
    return path


def test_an_unedited_notebook_is_the_built_in_one_even_after_jupyterlab_ran_and_saved_it(old):
    notebook = nbformat.read(old, 4)
    notebook.metadata.kernelspec = {"name": "python3", "display_name": "Python 3 (ipykernel)"}
    notebook.cells[0].source = notebook.cells[0].source.replace("tier = None", "tier = '5K'")
    notebook.cells[1].update(execution_count=2, outputs=[nbformat.v4.new_output("stream", text="ran")])
    notebook.cells.append(nbformat.v4.new_code_cell())
    nbformat.write(notebook, old)
    assert [notebook.path for notebook in find_notebooks(old.parent)] == BUILT_IN


def test_the_digest_of_released_notebooks_keeps_its_form(tmp_path):
    """Were it to change, no earlier notebook would be recognised."""
    assert read_notebook(write(tmp_path / "a.ipynb", "1")).digest == "e4f87a26516ed66c3bca8f98e8e062c2"


def test_renewing_keeps_edited_notebooks_which_then_do_not_run(old):
    folder = old.parent
    edited = write(folder / "04_per_st.ipynb", "print('mine')").read_bytes()
    (folder / "01_ground_truth.ipynb").unlink()
    message = write_starter(folder.parent, notebooks_only=True)
    (kept,) = folder.glob("*.edited-*")
    assert kept.read_bytes() == edited
    assert kept.name in message
    assert [notebook.path for notebook in find_notebooks(folder)] == BUILT_IN
    for path in BUILT_IN:
        assert read_notebook(folder / path.name).digest == read_notebook(path).digest
        assert 'study = "../study.yaml"' in read_notebook(folder / path.name).parameters
    before = contents(folder)
    write_starter(folder.parent, notebooks_only=True)
    assert contents(folder) == before


def test_renewing_keeps_a_notebook_whose_parameters_were_set(old):
    old.write_text(old.read_text().replace("tier = None", "tier = '5K'"))
    write_starter(old.parents[1], notebooks_only=True)
    assert "'5K'" in next(old.parent.glob("03_plasmid.edited-*")).read_text()


def test_renewing_follows_the_study_to_its_folder_of_notebooks(tmp_path):
    with pytest.raises(InputError, match="no study file"):
        write_starter(tmp_path, notebooks_only=True)
    (tmp_path / "paper.yml").write_text("tiers: {}\nnotebooks: code/mine")
    write_starter(tmp_path, notebooks_only=True)
    assert 'study = "../../paper.yml"' in read_notebook(tmp_path / "code/mine/03_plasmid.ipynb").parameters


def test_an_edited_copy_that_uses_a_name_that_has_gone_is_told_the_name_and_the_way_on(tmp_path):
    light = Light(tmp_path)
    gone = {
        "01_ground_truth": ("from evalkit.text import display", "'evalkit.text'"),
        "02_chromosomal": ("from evalkit.plots import gone", "'gone'"),
        "03_plasmid": ("import evalkit; evalkit.plots.gone", "attribute 'gone'"),
        "04_per_st": ("import evalkit; evalkit.load_study(study).run(tier).gone", "attribute 'gone'"),
        "06_signal": ("import evalkit; evalkit.load_study(study, gone=1)", "argument 'gone'"),
    }
    for name, (source, _) in gone.items():
        light.notebook(name, source)
    light.run("--tier", "0.3K", status=1)
    for name, (_, named) in gone.items():
        cause, advice = [line for line in light.stderr.splitlines() if name in line and "Log:" not in line]
        assert named in cause
        assert f"evalkit init {light.folder} --notebooks" in advice


def test_jupyterlabs_duplicate_is_passed_over_with_a_warning(tmp_path, command):
    write_starter(tmp_path)
    duplicate = write(tmp_path / "notebooks/03_plasmid-Copy1.ipynb")
    result = command("run", tmp_path / "study.yaml", "--dry-run")
    assert f"Warning: {duplicate} is passed over" in result.stderr
    assert "03_plasmid\n" in result.stdout
    assert "Copy1" not in result.stdout


def test_edited_notebooks_that_the_study_does_not_name_are_pointed_out(tmp_path, command):
    write_starter(tmp_path)
    study = tmp_path / "study.yaml"
    assert unused_notebooks(study, None) == []
    edited = write(tmp_path / "notebooks/03_plasmid.ipynb", "print('mine')")
    assert unused_notebooks(study, edited.parent) == []
    study.write_text(study.read_text().replace("notebooks: notebooks", ""))
    warning = command("run", study, "--dry-run").stderr
    assert f"{edited} is not used" in warning
    assert "add `notebooks: notebooks` to study.yaml" in warning


@pytest.mark.parametrize(
    ("content", "cause"), [("{", "not a valid notebook"), ('{"cells": []}', "tagged `parameters`")]
)
def test_an_unusable_notebook_is_named(tmp_path, content, cause):
    (tmp_path / "mine.ipynb").write_text(content)
    with pytest.raises(InputError, match=f"mine.ipynb.*{cause}"):
        find_notebooks(tmp_path)


@pytest.mark.parametrize(("giver", "taker"), [("02_chromosomal", "04_per_st"), ("04_per_st", "02_chromosomal")])
def test_files_can_move_from_one_notebook_to_another(tmp_path, giver, taker):
    light = Light(tmp_path)
    writes = "for name in ('moved', 'edited'):\n    pathlib.Path(out_dir, name + '.tsv').write_text({!r})"
    light.notebook(giver, writes.format("old"))
    light.run("--tier", "0.3K")
    (light.out / "0.3K/all/edited.tsv").write_text("mine")
    light.notebook(giver)
    light.notebook(taker, writes.format("new"))
    light.run("--tier", "0.3K", "--jobs", "1")
    assert sorted(path.read_text() for path in light.out.rglob("0.3K/all/*.tsv")) == ["mine", "new", "new"]
    assert light.run("--tier", "0.3K") == []
