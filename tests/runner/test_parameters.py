"""A notebook's parameters, in a live kernel."""

import os

import nbformat
import papermill
import pytest
from jupyter_client.manager import start_new_kernel

from evalkit.parameters import assigned_names
from tests.runner.light import PER_RUN, Light
from tests.runner.test_notebooks import write

OPEN = """import evalkit
from evalkit.notebook import Report, check_parameters

check_parameters()
run = evalkit.load_study(study).run(tier, holdout)
report = Report(run, out_dir)"""
SAVE = "report.save('scores', run.metrics)\nrun.metrics.to_csv(f'{out_dir}/own.csv')"


def test_every_way_to_set_a_parameter_counts():
    source = "study = tier = None  # a = b\nholdout: str | None = 'x = y'\nout_dir, n = f(k=1)\nn == 2\n    m = 1"
    assert assigned_names(source) == ["study", "tier", "holdout", "out_dir", "n"]


@pytest.fixture
def type_in(tmp_path):
    """Run a cell as JupyterLab does. Gives its error's lines, if it had one."""
    manager, client = start_new_kernel(cwd=tmp_path, env=os.environ | {"HOME": str(tmp_path / "home")})

    def run(source):
        reply = client.execute_interactive(source, allow_stdin=True, timeout=120, output_hook=lambda message: None)
        return reply["content"].get("traceback")

    yield run
    client.stop_channels()
    manager.shutdown_kernel(now=True)


def test_in_jupyterlab_own_headings_and_a_tilde_work_and_a_mistake_takes_one_line(type_in, tmp_path):
    cells = [PER_RUN, "# Parameters\ntiers = 3\nout_dir = '~/x'", OPEN, "# Parameters\nleast = 5", OPEN, SAVE]
    assert [type_in(cell) for cell in cells] == [None] * len(cells)
    assert (tmp_path / "home/x/tables/scores.tsv").exists()
    assert (tmp_path / "home/x/own.csv").exists()
    assert not (tmp_path / "~").exists()

    type_in("tier = '0.6k'")
    (line,) = type_in(OPEN)
    assert "did you mean '0.6K'?" in line
    type_in("study = 'nowhere.yaml'")
    (line,) = type_in(OPEN)
    assert "nowhere.yaml" in line


def test_a_cell_of_ones_own_headed_parameters_is_not_papermills(tmp_path):
    path = write(tmp_path / "a.ipynb", "# Parameters\nleast = 5", OPEN, "print(run.about.tier)")
    for parameters, tier in [({}, "0.6K"), ({"tier": "0.3K"}, "0.3K")]:
        assert papermill.execute_notebook(path, None, parameters).cells[-1].outputs[0].text == (f"{tier}\n")


def test_a_parameter_that_the_notebook_lacks_is_refused(tmp_path, command):
    path = write(tmp_path / "a.ipynb", OPEN)
    refused = command(path, tmp_path / "b.ipynb", "-p", "cohort", "x", module="papermill", status=1)
    assert "unknown parameter 'cohort'" in refused.stderr
    with pytest.raises(papermill.PapermillExecutionError, match="did you mean 'holdout'"):
        papermill.execute_notebook(path, None, {"hold_out": "phase1"})


def test_a_published_notebook_run_again_saves_nothing_and_says_so(tmp_path, command):
    light = Light(tmp_path)
    write(light.notebooks / "03_plasmid.ipynb", OPEN, SAVE)
    light.run("--tier", "0.3K")
    before, folder, again = light.files(), light.out / "0.3K/all", tmp_path / "again.ipynb"
    again.write_bytes((folder / "03_plasmid.ipynb").read_bytes())
    command(again, again, "-f", folder / "params.yaml", "-r", "tier", "0.6K", module="papermill")
    assert light.files() == before
    assert "Saved nothing" in str([cell.outputs for cell in nbformat.read(again, 4).cells])
