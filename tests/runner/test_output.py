import errno
import os
from pathlib import Path

import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st

from evalkit import InputError
from evalkit.bundled import EXAMPLE_STUDY
from evalkit.cli import main
from evalkit.output import OutputFolder, Receipt, safe_name
from evalkit.runner.processes import usable_cpus


def test_own_files_are_replaced_and_edited_ones_kept(tmp_path, capsys):
    folder = OutputFolder(tmp_path)
    folder.write({"a.txt": "1", "b.txt": "1"})
    (tmp_path / "b.txt").write_text("edited")
    folder.remove(["b.txt"])
    folder.write({"a.txt": "2", "b.txt": "2"})
    assert sorted(path.read_text() for path in tmp_path.glob("*.txt")) == ["2", "2", "edited"]
    assert "is kept as b.edited-" in capsys.readouterr().err


def test_a_foreign_file_stops_the_whole_write(tmp_path):
    (tmp_path / "b.txt").write_text("mine")
    with pytest.raises(InputError, match=r"b\.txt.*did not write"):
        OutputFolder(tmp_path).write({"a.txt": "1", "b.txt": "1"})
    OutputFolder(tmp_path).remove(["b.txt"])
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("b.txt", "mine")]


def test_a_full_disk_changes_no_file(tmp_path, monkeypatch):
    folder, write_bytes = OutputFolder(tmp_path), Path.write_bytes
    folder.write({"a.txt": "old", "b.txt": "old"})

    def until_full(path, content):
        write_bytes(path, content[:4])
        if len(content) > 4:
            raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(Path, "write_bytes", until_full)
    with pytest.raises(OSError, match="No space"):
        folder.write({"a.txt": "new", "b.txt": "too long"})
    assert [path.read_text() for path in tmp_path.glob("*.txt")] == ["old", "old"]
    assert not list(tmp_path.rglob("*.partial"))


@settings(derandomize=True)
@given(st.sets(st.text("./\\%2Fa{ ", min_size=1, max_size=4), min_size=2))
def test_names_stay_distinct_and_inside_their_folder(names):
    safe = {safe_name(name) for name in names}
    assert len(safe) == len(names)
    assert not any(name.startswith(".") or set(name) & set("/\\{ ") for name in safe)


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="this system cannot confine a process to some CPUs")
def test_jobs_default_to_the_cpus_that_the_process_may_use():
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(allowed)})
    try:
        assert usable_cpus() == 1
    finally:
        os.sched_setaffinity(0, allowed)


def test_only_the_runner_writes_to_a_published_folder(tmp_path, capsys):
    opened_before = OutputFolder(tmp_path)
    opened_before.write({"a.txt": "draft"})
    Receipt(tmp_path.parent, tmp_path.name, "01").publish({"a.txt": "published"})
    opened_before.write({"a.txt": "by hand"})
    opened_before.write({"b.txt": "by hand"})
    assert [path.read_text() for path in tmp_path.glob("*.txt")] == ["published"]
    assert capsys.readouterr().err.count("Saved nothing") == 1


def test_a_tilde_is_the_home_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    OutputFolder("~/x").write({"a.txt": "1"})
    assert (tmp_path / "x/a.txt").read_text() == "1"


@pytest.mark.parametrize("command", ["summary", "compare"])
def test_a_second_result_leaves_no_table_of_the_first(tmp_path, command):
    example = EXAMPLE_STUDY.parent
    calls = [example / "results/phase1_0.3k", example / "results/phase1_0.6k"]
    line = [command, *(calls if command == "compare" else ["--calls", calls[0]]), "--out", tmp_path]
    line += ["--truth", example / "amrfinder_gt.tsv", "--metadata", example / "metadata.tsv"]
    first = ["--by", "country", "--by", "depth", "--copy-number", example / "copies.tsv"]
    assert CliRunner().invoke(main, list(map(str, line + first))).exit_code == 0
    assert (tmp_path / "tables/corrected.tsv").exists()
    (tmp_path / "tables/by_depth.tsv").write_text("edited")
    assert CliRunner().invoke(main, list(map(str, line))).exit_code == 0
    assert not (tmp_path / "tables/by_country.tsv").exists()
    assert not (tmp_path / "tables/corrected.tsv").exists()
    assert (tmp_path / "tables/by_depth.tsv").read_text() == "edited"
