"""What a user is handed is theirs, stays consistent, and describes itself."""

import doctest
import shutil
import time

import pandas as pd
import pytest

import evalkit
import evalkit.run
import evalkit.study
from evalkit import InputError, Run, Study
from evalkit.analyses import glossary, scores
from evalkit.analyses.tables import tables_of
from evalkit.inputs import freshness
from evalkit.notebook import Report
from tests.studies import build, call_files, files_of, isolates, noisy, write

ROWS = isolates()


def test_no_edit_reaches_a_cache(tmp_path):
    study = build(tmp_path, files_of(noisy().assign(measured_kpc=1.0)))
    owners = {name: study.run() for name in [*tables_of(Run), "records"]}
    before = {name: getattr(run, name).copy() for name, run in owners.items()}
    for owner in (study.run(), study):
        for name in [*tables_of(type(owner)), "records"]:
            table = getattr(owner, name)
            for column in range(table.shape[1] if len(table) else 0):
                table.iloc[0, column] = table.iloc[-1, column]
            del table[table.columns[0]]
    afresh = evalkit.load_study(tmp_path / "study.yaml").run()
    for name, expected in before.items():
        pd.testing.assert_frame_equal(getattr(afresh, name), expected)


def test_a_changed_input_is_noticed_and_never_mixed_with_the_old(tmp_path):
    holdouts = {"h": {"samples": "holdout.tsv"}}
    tiers = {name: {"calls": "calls", "size": size} for name, size in (("A", 1), ("B", 2))}
    study = build(tmp_path, files_of(ROWS) | {"holdout.tsv": ROWS[["sample_id"]][:200]}, tiers=tiers, holdouts=holdouts)
    old = study.run("A", "h")
    write(tmp_path / "truth.tsv", files_of(ROWS.assign(true_kpc=1 - ROWS["true_kpc"]))["truth.tsv"])
    with pytest.warns(UserWarning, match="truth.tsv changed"):
        scores = study.metrics
    assert scores.query("gene == 'kpc'")["mcc"].tolist() == [-1] * 4
    with pytest.warns(UserWarning, match="truth.tsv changed since this run was read"):
        assert old.metrics["mcc"].tolist() == [1, 1]


def every_kind_of_input(folder):
    rows = noisy().assign(measured_kpc=lambda rows: rows["pcn_kpc"], site=["a", "b"] * 200)
    files = files_of(rows) | call_files(rows, "seed2") | call_files(rows[200:], "apart")
    files |= {"meta2.tsv": rows[["sample_id", "site"]], "own_truth.tsv": files["truth.tsv"]}
    files |= {"holdout.tsv": rows[["sample_id"]][200:], "training.tsv": rows[["sample_id"]][:200]}
    apart = {"calls": {"A": "apart"}, "truth": {"amrfinder": "own_truth.tsv"}}
    tiers = {"A": {"calls": ["calls", "seed2"], "training": "training.tsv"}}
    return build(folder, files, tiers=tiers, holdouts={"h": {"samples": "holdout.tsv"}, "k": apart}, by=["site"])


def everything(study):
    tables = [study.metrics, study.seeds, study.tiers, study.lead.corrected, study.lead.by("site"), study.lead.by_st]
    return "".join(table.to_csv() for table in tables)


# Each edit keeps the file's size.
EDITS = {
    "calls/plasmid_gene_calls.tsv": ("\t1.0\t", "\t0.0\t"),
    "seed2/plasmid_gene_calls.tsv": ("\t1.0\t", "\t0.0\t"),
    "apart/plasmid_gene_calls.tsv": ("\t1.0\t", "\t0.0\t"),
    "truth.tsv": ("\t1.0\n", "\t0.0\n"),
    "own_truth.tsv": ("\t1.0\n", "\t0.0\n"),
    "measured.tsv": ("\t0.0\n", "\t9.0\n"),
    "meta.tsv": ("ST1\t", "ST2\t"),
    "meta2.tsv": ("\ta\n", "\tc\n"),
    "holdout.tsv": ("R039", "R038"),
    "training.tsv": ("R019", "R018"),
    "panel.yaml": ("threshold: 0.2", "threshold: 0.9"),
    "study.yaml": ("  h:", "  j:"),
}


@pytest.mark.parametrize("name", EDITS)
def test_after_any_edit_a_study_is_all_new_and_an_earlier_run_all_old(tmp_path, name):
    untouched, study = every_kind_of_input(tmp_path / "untouched"), every_kind_of_input(tmp_path / "edited")
    before, old, file = everything(study), study.lead, tmp_path / "edited" / name
    report = Report(old, tmp_path / "out")
    file.write_text(file.read_text().replace(*EDITS[name]))
    with pytest.warns(UserWarning, match=f"{file.name} changed"):
        after = everything(study)
    assert (
        before
        != after
        == everything(
            evalkit.load_study(shutil.copytree(file.parents[name.count("/")], tmp_path / "copy") / "study.yaml")
        )
    )

    if not name.startswith("seed2"):
        for table in ("metrics", "proposals", "records"):
            with pytest.warns(UserWarning, match="out of date"):
                kept = getattr(old, table)
            pd.testing.assert_frame_equal(kept, getattr(untouched.lead, table))
        for save in (lambda: old.save(tmp_path / "out"), lambda: report.save("mine", kept)):
            with pytest.raises(InputError, match=f"nothing was saved: {file.name} changed"):
                save()
        assert not list(tmp_path.glob("out/**/*.tsv"))


def test_an_edit_within_one_tick_of_the_clock_is_seen(tmp_path, monkeypatch):
    now = time.time_ns()
    monkeypatch.setattr(freshness, "stamps", lambda files: dict.fromkeys(files, (1, now, now)))
    monkeypatch.setattr(freshness, "TIME_STEP_NS", 600 * 10**9)
    study = build(tmp_path, files_of(ROWS))
    assert study.metrics["mcc"].tolist() == [1, 1]
    write(tmp_path / "truth.tsv", files_of(ROWS.assign(true_kpc=1 - ROWS["true_kpc"]))["truth.tsv"])
    assert evalkit.load_study(tmp_path / "study.yaml").metrics["mcc"].tolist() == [1, -1]


@pytest.mark.parametrize("owner", [Run, Study])
def test_every_table_describes_each_of_its_columns(owner):
    study = evalkit.load_study()
    for name, attribute in tables_of(owner).items():
        columns = getattr(study if owner is Study else study.lead, name).columns
        assert [column for column in columns if glossary.column(column) is None] == [], name
        assert all(f"\n{column}\n" in attribute.__doc__ for column in columns), name
        if owner is Run or name not in tables_of(Run):
            assert evalkit.describe(name).index.tolist() == columns.tolist()


@pytest.mark.parametrize("module", [evalkit.run, evalkit.study, scores])
def test_the_docstrings_examples_run(module):
    result = doctest.testmod(module)
    assert result.attempted and not result.failed
