import json
import os
import resource
import shutil
import signal
import sys

import psutil
import pytest

from tests.runner.light import RUN_NOTEBOOKS, Light, is_gone, wait_for

# Hangs, with a process of its own beside it, for as long as a file says so.
HANG = """import subprocess, time
if tier == "0.3K" and os.path.exists("hang"):
    pathlib.Path(out_dir, "03_plasmid.txt").write_text("half")
    subprocess.Popen(["sleep", "600"])
    pathlib.Path("hanging").touch()
    time.sleep(600)"""


@pytest.fixture(scope="module")
def first_run(tmp_path_factory):
    light = Light(tmp_path_factory.mktemp("faults"))
    light.edit(lambda study: study["tiers"].pop("0.6K"))
    light.run()
    return light, shutil.copytree(light.out.parent, tmp_path_factory.mktemp("kept") / "copy")


@pytest.fixture
def done(first_run):
    """A finished study. It is put back in the same place, since one that has moved runs again."""
    light, copy = first_run
    shutil.rmtree(light.out.parent)
    shutil.copytree(copy, light.out.parent)
    return light


def place_of(notebook):
    return "0.3K/all" if notebook in RUN_NOTEBOOKS else "scaling"


def assert_kept_and_marked(light, before, notebook):
    files, place = light.files(), place_of(notebook)
    for name in ("supplement.html", f"{place}/{notebook}.txt", f"{place}/{notebook}.ipynb"):
        assert files[name] == before[name]
    assert notebook.encode() in files[f"{place}/OUT_OF_DATE.txt"]
    assert "OUT_OF_DATE.txt" in files
    assert json.loads(files["manifest.json"])["status"] == "out of date"


def heed_hangups():
    """Tests that run under nohup would hand on an ignored SIGHUP."""
    signal.signal(signal.SIGHUP, signal.SIG_DFL)


def assert_resumes(light, expected):
    assert light.run() == expected
    assert not [name for name in light.files() if "OUT_OF_DATE" in name or "failed" in name]
    assert json.loads(light.files()["manifest.json"])["status"] == "complete"


@pytest.mark.parametrize(
    ("stop", "start"),
    [
        (signal.SIGINT, "fork"),
        (signal.SIGTERM, "fork"),
        (signal.SIGKILL, "fork"),
        (signal.SIGHUP, "fork"),
        (signal.SIGTERM, "spawn"),
    ],
)
def test_an_interrupted_run_leaves_no_process_and_resumes(done, stop, start):
    before = done.files()
    done.notebook("03_plasmid", HANG)
    (done.notebooks / "hang").touch()
    environment = os.environ | {"EVALKIT_START": start}
    with done.start(start_new_session=True, env=environment, preexec_fn=heed_hangups) as process:
        wait_for((done.notebooks / "hanging").exists)
        family = psutil.Process(process.pid).children(recursive=True)
        assert len(family) >= 3, "papermill, its kernel and the cell's own process"
        # A terminal sends Ctrl-C to the whole foreground group.
        (os.killpg if stop == signal.SIGINT else os.kill)(process.pid, stop)
        _, errors = process.communicate(timeout=60)
    assert process.returncode == (-stop if stop == signal.SIGKILL else 1)
    assert "Traceback" not in errors
    wait_for(lambda: all(map(is_gone, family)))
    assert_kept_and_marked(done, before, "03_plasmid")
    (done.notebooks / "hang").unlink()
    assert_resumes(done, ["0.3K/03_plasmid"])


@pytest.mark.parametrize("start", ["fork", "spawn"])
def test_each_kind_of_failure_is_named_and_stops_no_other_notebook(done, start):
    before = done.files()
    faults = {
        "01_ground_truth": ("1 / 0", "ZeroDivisionError"),
        "02_chromosomal": ("import sys; sys.exit(0)", "SystemExit"),
        "03_plasmid": ("os.kill(os.getpid(), 9)", "Kernel died"),
        "05_scaling": ("%no_such_magic", "Line magic function `%no_such_magic` not found"),
    }
    for name, (source, _) in faults.items():
        done.notebook(name, source)
    done.notebook("04_per_st", "print('newer')")
    done.run(status=1, env=os.environ | {"EVALKIT_START": start})
    for name, (source, cause) in faults.items():
        (message,) = [line for line in done.stderr.splitlines() if f"{name} failed" in line]
        assert f"cell 3 ({source})" in message
        assert cause in message
        log = done.out / place_of(name) / f"failed/{name}.log"
        assert str(log) in done.stderr
        assert cause in log.read_text()
        assert source in log.with_suffix(".ipynb").read_text()
        assert_kept_and_marked(done, before, name)
        done.notebook(name, "# mended")
    assert b"newer" in done.files()["0.3K/all/04_per_st.html"]
    assert_resumes(done, [f"{place_of(name).removesuffix('/all')}/{name}" for name in faults])


@pytest.mark.parametrize("start", ["fork", "spawn"])
def test_a_killed_worker_leaves_no_kernel(done, start):
    done.notebook("03_plasmid", "import time\nos.kill(os.getppid(), 9)\ntime.sleep(600)")
    done.run(status=1, env=os.environ | {"EVALKIT_START": start})
    ((_, pid),) = done.trace()
    assert "status -9" in done.stderr
    wait_for(lambda: not psutil.pid_exists(int(pid)) or is_gone(psutil.Process(int(pid))))


def test_a_cell_tagged_to_raise_may_do_so_and_is_not_blamed_for_a_later_failure(done):
    tags = {"1 / 0": "raises-exception"}
    done.notebook("03_plasmid", "1 / 0", "print('went on')", tags=tags)
    done.notebook("04_per_st", "1 / 0", "{}['key']", "print('never')", tags=tags)
    done.run(status=1)
    assert b"went on" in done.files()["0.3K/all/03_plasmid.html"]
    assert "04_per_st failed: cell 4 ({}['key']): KeyError: 'key'\n" in done.stderr
    assert "ZeroDivisionError" not in done.stderr


def test_a_cell_that_ends_its_process_quietly_is_a_failure(done):
    before = done.files()
    done.notebook("03_plasmid", "os._exit(0)")
    done.run(status=1)
    assert "cell 3 (os._exit(0))" in done.stderr
    assert_kept_and_marked(done, before, "03_plasmid")


def test_a_thread_that_a_cell_leaves_running_does_not_hold_up_the_study(done):
    done.notebook("03_plasmid", "import threading\nthreading.Thread(target=threading.Event().wait).start()")
    assert done.run() == ["0.3K/03_plasmid"]


def test_a_disk_without_room_keeps_the_last_good_output(done):
    before = done.files()
    done.notebook("03_plasmid", "print('x' * 300_000)")
    done.run(status=1, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, 200_000)))
    assert "File too large" in done.stderr
    assert_kept_and_marked(done, before, "03_plasmid")
    assert_resumes(done, ["0.3K/03_plasmid"])


def test_bad_input_starts_no_kernel_and_writes_nothing(done):
    before = done.files()
    calls = done.folder / "results/0.3k/gene_calls.tsv"
    calls.write_text(calls.read_text() + "SIMR9\t1.5\t1\n")
    assert done.run(status=2) == []
    assert all(part in done.stderr for part in ("gene_calls.tsv", "line 302", "blaSHV", "'1.5'"))
    assert done.files() == before


def test_a_leaked_holdout_stops_the_study(tmp_path):
    light = Light(tmp_path)
    (light.folder / "leaky.txt").write_text("SIMR0000001\n")
    light.edit(lambda study: study.update(holdouts={"h": {"samples": "leaky.txt"}}))
    assert light.run(status=2) == []
    assert "SIMR0000001" in light.stderr
    assert not light.out.exists()


def test_the_users_files_are_never_overwritten(tmp_path):
    light = Light(tmp_path)
    light.out.mkdir()
    (light.out / "supplement.html").write_text("mine")
    assert light.run(status=2) == []
    assert light.files() == {"supplement.html": b"mine"}


def test_two_notebooks_may_not_write_one_file(done):
    done.notebook("07_copy", "pathlib.Path(out_dir, '03_plasmid.txt').write_text('other')")
    done.run(status=1)
    assert "both this and 03_plasmid write 03_plasmid.txt" in done.stderr
    assert done.files()["0.3K/all/03_plasmid.txt"] == b"result"


def test_a_kernelspec_of_another_environment_is_not_used(tmp_path):
    light, spec = Light(tmp_path), tmp_path / "jupyter/kernels/python3/kernel.json"
    spec.parent.mkdir(parents=True)
    spec.write_text(json.dumps({"argv": ["false"], "display_name": "other", "language": "python"}))
    environment = os.environ | {"JUPYTER_PATH": str(tmp_path / "jupyter"), "EVALKIT_START": "spawn"}
    light.edit(lambda study: study["tiers"].pop("0.6K"))
    light.run()
    light.notebook("03_plasmid", "import sys\npathlib.Path(out_dir, 'python.txt').write_text(sys.executable)")
    light.run(env=environment)
    assert light.files()["0.3K/all/python.txt"].decode() == sys.executable


@pytest.mark.parametrize("file", ["../metadata.tsv", "../study.yaml", "helper.py"])
def test_a_file_that_changes_midway_and_back_spoils_no_output(done, file):
    (done.notebooks / "helper.py").touch()
    done.run()
    before = done.files()
    meddle = f"""if os.path.exists("meddle"):
    path = pathlib.Path({file!r})
    content = path.read_bytes()
    path.write_bytes(content + b"\\n")
    pathlib.Path(out_dir, "03_plasmid.txt").write_text("spoilt")
    path.write_bytes(content)"""
    done.notebook("03_plasmid", meddle)
    (done.notebooks / "meddle").touch()
    done.run(status=1)
    assert "an input changed" in done.stderr
    assert file.removeprefix("../") in done.stderr
    assert_kept_and_marked(done, before, "03_plasmid")
    (done.notebooks / "meddle").unlink()
    assert_resumes(done, ["0.3K/03_plasmid"])


def test_a_notebook_may_be_saved_midway_but_not_edited(done):
    save = """import json
path = pathlib.Path("04_per_st.ipynb")
notebook = json.loads(path.read_text())
notebook["cells"][1].update({change})
path.write_text(json.dumps(notebook))"""
    done.notebook("03_plasmid", save.format(change="execution_count=7"))
    assert done.run() == ["0.3K/03_plasmid"]
    assert done.run() == []
    done.notebook("03_plasmid", save.format(change="source='1'"))
    done.run(status=1)
    assert "an input changed" in done.stderr
    assert "04_per_st.ipynb" in done.stderr


def test_a_failure_is_forgotten_once_its_edit_is_undone(done):
    notebook = done.notebooks / "03_plasmid.ipynb"
    good = notebook.read_bytes()
    done.notebook("03_plasmid", "1 / 0")
    done.run(status=1)
    notebook.write_bytes(good)
    assert_resumes(done, [])
