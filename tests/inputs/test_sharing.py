"""What one run's reading shares with another's must never change either."""

import os
import time
from dataclasses import replace

import pandas as pd
import pytest
import yaml

from evalkit.inputs import freshness
from evalkit.inputs.frames import read_frames
from evalkit.inputs.freshness import detached, sha256, shared_by_runs
from evalkit.inputs.samples import read_list
from evalkit.inputs.study_file import read_study
from tests.inputs.builders import write

FILES = {
    "truth.tsv": "sample_id blaKPC | R1 1 | R2 0 | R3 0 | R4 1",
    "other_truth.tsv": "sample_id blaKPC | R1 0 | R2 1 | R3 1 | R4 0",
    "meta.tsv": "sample_id biosample ST Pasteur | R1 B1 1 7 | R2 B1 1 7 | R3 B3 2 8 | R4 B4 3 9",
    "other_meta.tsv": "sample_id biosample ST | R1 B1 4 | R2 B2 5 | R3 B3 6 | R4 B3 6",
    "calls.tsv": "sample_id blaKPC | R1 1 | R2 1 | R3 0 | R4 0",
    "first_failed.tsv": "sample_id blaKPC | R1 -1 | R2 1 | R3 0 | R4 0",
    "tying.tsv": "sample_id biosample blaKPC | R1 B1 1 | R2 B2 1 | R3 B3 0 | R4 B3 0",
    "holdout.tsv": "sample_id | R2 | R3",
}


def test_each_run_has_its_own_truth_typing_and_siblings(tmp_path):
    for name, text in FILES.items():
        write(tmp_path / name, text.replace(" | ", "\n").replace(" ", "\t") + "\n")

    def read(calls="calls.tsv", **keys):
        study = {"truth": {"amrfinder": "truth.tsv"}, "metadata": "meta.tsv", "tiers": {"a": {"calls": calls}}} | keys
        frames = read_frames(read_study(write(tmp_path / "study.yaml", yaml.dump(study))).runs()[-1])
        rows = frames.samples.assign(truth=frames.raw["blaKPC"]["truth"]).query("not later_run")
        return " ".join(f"{row.sample_id}:{row.st}:{row.truth:g}" for row in rows.itertuples())

    assert read() == "R1:ST1:1 R3:ST2:0 R4:ST3:1"
    assert read("first_failed.tsv") == "R2:ST1:0 R3:ST2:0 R4:ST3:1"
    assert read(holdouts={"h": {"samples": "holdout.tsv"}}) == "R2:ST1:0 R3:ST2:0"
    assert read(truth={"amrfinder": "other_truth.tsv"}) == "R1:ST1:0 R3:ST2:1 R4:ST3:0"
    assert read(columns={"st": "Pasteur"}) == "R1:ST7:1 R3:ST8:0 R4:ST9:1"
    assert read(metadata="other_meta.tsv") == "R1:ST4:1 R2:ST5:0 R3:ST6:0"
    assert read(metadata=[]) == "R1:nan:1 R2:nan:0 R3:nan:0 R4:nan:1"
    assert read("tying.tsv", metadata=[]) == "R1:nan:1 R2:nan:0 R3:nan:0"


def test_work_is_shared_only_between_equal_tables():
    calls = []

    @shared_by_runs
    def work(tables):
        calls.append(tables)
        return tables["a"]

    def table(names=("x", "y"), **options):
        return {"a": pd.DataFrame({"name": list(names)}, **options)}

    result = work(table())
    result.loc[0, "name"] = "edited"
    assert (work(table())["name"].tolist(), len(calls)) == (["x", "y"], 1)
    for other in (table("yx"), table(["xy", ""]), table(["x", None]), table(index=[3, 4])):
        work(table())
        pd.testing.assert_frame_equal(work(other), other["a"])


def test_a_changed_file_is_not_the_file_that_was_read(tmp_path):
    file = read_list(write(tmp_path / "list.txt", "R1\nR2\n"))
    assert file == detached(file)
    assert file != replace(file, rows=file.rows[:1])


@pytest.mark.parametrize("step_ns", [10**7, 10**12], ids=["settled", "recent"])
def test_an_edit_that_keeps_size_and_time_changes_the_digest(tmp_path, monkeypatch, step_ns):
    monkeypatch.setattr(freshness, "TIME_STEP_NS", step_ns)
    path = write(tmp_path / "list.txt", "R1\n")
    time.sleep(0.03)
    before, state = sha256(path), path.stat()
    os.utime(write(path, "R2\n"), ns=(state.st_atime_ns, state.st_mtime_ns))
    time.sleep(0.03)
    assert sha256(path) != before
