"""A run on awkward cohorts, and its one-line variations."""

import numpy as np
import pandas as pd
import pytest

from evalkit import InputError, Run
from evalkit.analyses.tables import tables_of
from evalkit.report.display import to_tsv
from tests.studies import CHROMOSOMAL, KPC, build, cells, files_of, isolates, noisy, row_of, run_of

TABLES = [*tables_of(Run), "records"]
ROWS = isolates(60, sts=6).assign(measured_kpc=lambda rows: 2 * rows["pcn_kpc"], measured_shv=1.0)
FILES = files_of(ROWS)
RANKED = ["ranking", "curves", "gains", "bands", "sweep", "proposals", "against_cutoff", "calibration", "cost_rule"]
COPIES = ["copy_error", "copy_error_by_group", "conformal", "conformal_by_st"]


def without(*names):
    return {name: table for name, table in FILES.items() if name not in names}


# The files, then the tables in which shv must have no number, and why.
AWKWARD = {
    "no event": (
        files_of(ROWS.assign(true_shv=1, true_kpc=0)) | {"kleborate.tsv": "strain shv | R0001 1 | X1 2"},
        RANKED,
        "no event",
    ),
    "no normal": (files_of(ROWS.assign(true_shv=2, true_kpc=1)), [*RANKED, "baseline"], "no normal"),
    "presence only": (files_of(ROWS.assign(true_shv=1)), [*RANKED, "copy_classes"], "only presence"),
    "constant signal": (files_of(ROWS.assign(crr_shv=1, pcn_kpc=0)), RANKED + COPIES, "constant"),
    "a handful": (files_of(ROWS[:8].assign(true_shv=[1, 2] * 4)), RANKED + COPIES, "fewer than"),
    "one sample": (files_of(ROWS[:1]), RANKED + COPIES, ""),
    "one ST": (files_of(ROWS.assign(ST="ST1")), ["proposals", "calibration", *COPIES], "lineages"),
    "no metadata": (without("meta.tsv"), ["without_largest_st", "conformal_by_st"], "ST"),
    "one call table": (without(CHROMOSOMAL, "measured.tsv"), [*RANKED, "confusion"], "no gene_calls.tsv"),
    "no calls": (files_of(ROWS.assign(shv=-1, kpc=-1)), ["confusion", "baseline"], "every call is missing"),
    "no truth": (files_of(ROWS.assign(true_shv=-1, true_kpc=-1)), [*RANKED, "prevalence"], "no sample"),
}


def check_every_table(run):
    """Nothing fails, and where a table has notes, each gene has a row and each empty row a reason."""
    genes = set(run.genes["gene"])
    for name in TABLES:
        table = getattr(run, name)
        assert to_tsv(table).count("\n") == len(table) + 1
        assert name == "records" or "nan" not in run.sentence(name).lower().split()
        if "note" in table:
            assert "gene" not in table or set(table["gene"]) == genes, name
            scores = table.filter(["mcc", "mcc_diff"])
            empty = table.drop(columns=["gene", "note"], errors="ignore").isna().all(axis=1) | scores.isna().any(axis=1)
            assert (table.loc[empty, "note"] != "").all(), name
    assert "nan" not in run.summary().lower().split()
    assert "<table" in run._repr_html_()
    assert repr(run).startswith("Tier T")


@pytest.mark.parametrize(("files", "tables", "reason"), AWKWARD.values(), ids=AWKWARD)
def test_an_awkward_cohort_gives_reasons(tmp_path, files, tables, reason):
    run = build(tmp_path, files).run("T")
    check_every_table(run)
    for name in tables:
        row = row_of(getattr(run, name), "shv")
        assert row["note"] and reason in row["note"], name
        assert row.drop(["gene", "note"]).isna().all(), name


def test_a_side_without_genes(tmp_path):
    run = build(tmp_path, FILES, {"kpc": KPC}).run("T").chromosomal
    check_every_table(run)
    assert run.metrics.empty


@pytest.fixture(scope="module")
def case(tmp_path_factory):
    rows = noisy(200, sts=5)
    return rows, run_of(tmp_path_factory.mktemp("run"), rows)


def test_where(case, tmp_path):
    rows, run = case
    keep = (rows["ST"] == "ST3") & (rows["species"] == "Klebsiella variicola")
    part = run.where(st=3, species="klebsiella variicola")
    pd.testing.assert_frame_equal(part.metrics, run_of(tmp_path, rows[keep]).metrics)
    assert "Varied:  ST3 only" in part.summary()
    for st in (99, 0):
        with pytest.raises(InputError, match=f"no sample has st '{st}'"):
            run.where(st=st)


def test_with_threshold(case):
    rows, run = case
    known = rows.dropna(subset=["true_kpc", "kpc", "pcn_kpc"])
    tried = run.with_threshold("kpc", 1.0)
    assert cells(row_of(tried.metrics)) == [
        sum((known["true_kpc"] == truth) & ((known["pcn_kpc"] >= 1) == call))
        for truth, call in ((1, True), (0, True), (1, False), (0, False))
    ]
    assert cells(row_of(tried.metrics, "shv")) == cells(row_of(run.metrics, "shv"))
    assert "kpc called from PCN at 1 (exploratory)" in tried.summary()
    with pytest.raises(InputError, match="did you mean 'kpc'"):
        run.with_threshold("kpcc", 1)
    with pytest.raises(InputError, match="finite number, not 'high'"):
        run.with_threshold("kpc", "high")
    # A gene that got no proposal has NaN there.
    with pytest.raises(InputError, match="finite number, not nan"):
        run.with_threshold("kpc", np.nan)


def test_with_threshold_scores_a_gene_whose_calls_are_all_missing(tmp_path):
    run = run_of(tmp_path, ROWS.assign(kpc=-1)).with_threshold("kpc", 0.2)
    assert row_of(run.metrics)[["mcc", "fnr_no_call_as_miss", "note"]].tolist() == [1, 0, ""]
    assert run.findings.empty


def test_sample(tmp_path):
    run = run_of(tmp_path, ROWS[:1].assign(true_shv=3, shv=1, crr_shv=1.5, kpc=-1))
    assert run.sample("R0000")["outcome"].tolist() == ["FN", ""]
    assert run.sample("R0000").loc[0, ["truth", "call", "signal", "st"]].tolist() == [3, 1, 1.5, "ST1"]
    with pytest.raises(InputError, match="no sample 'R7'"):
        run.sample("R7")


def test_a_sample_named_by_a_number_is_found_by_that_number(tmp_path):
    run = run_of(tmp_path, ROWS.assign(sample_id=ROWS.index + 1))
    assert run.sample(3)["sample_id"].tolist() == ["3", "3"]
