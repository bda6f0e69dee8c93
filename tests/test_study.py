"""What a user is handed is theirs, stays consistent, and describes itself."""

import doctest

import pandas as pd
import pytest

import evalkit
import evalkit.run
import evalkit.study
from evalkit import InputError, Run, Study
from evalkit.analyses import glossary, scores
from evalkit.analyses.tables import tables_of
from tests.studies import build, files_of, isolates, noisy, write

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
    assert old.metrics["mcc"].tolist() == [1, 1]
    with pytest.raises(InputError, match="changed since this run was read"):
        _ = old.proposals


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
