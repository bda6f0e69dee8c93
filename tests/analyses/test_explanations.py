"""Planted causes of errors are found, counted and worded rightly, from the files onwards."""

import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.stats import fisher_exact
from sklearn.metrics import matthews_corrcoef

import evalkit
from evalkit.analyses.fixes import fixes
from tests.studies import CHROMOSOMAL, PLASMID, build, files_of, findings_of, isolates, row_of, run_of

REAL = Path(__file__).resolve().parents[3] / "shared" / "data"
needs_real_data = pytest.mark.skipif(not REAL.is_dir(), reason="the real data is not in ../shared/data")
GENES = ["tetA", "sul1", "catA1", "mphA"]
PANEL = {gene: {"side": "plasmid", "mode": "presence"} for gene in GENES} | {
    "blaKPC": {"side": "plasmid", "mode": "presence", "call_columns": ["blaKPC-*"], "truth_columns": ["blaKPC-*"]}
}
N = 1200
SAMPLE = np.arange(N)
ST = 1 + SAMPLE % 30
RNG = np.random.default_rng(1)
# A gene outside the panel: in half of ST5, and here and there in other STs.
RELATIVE = ((ST == 5) & (SAMPLE % 60 < 30)) | (RNG.random(N) < 0.01)
TRUTH = pd.DataFrame(RNG.random((N, 4)) < 0.5, columns=GENES).assign(
    **{"blaKPC-2": SAMPLE % 7 < 2, "blaKPC-3": SAMPLE % 49 == 3, "dfrA12": RELATIVE, "armA": ST == 7}
)
DEPTH = RNG.uniform(10, 100, N).round(1)


def run_with(folder, truth=TRUTH, typed=True, **changes):
    """Perfect calls, but for the `changes`: a column, and the samples and value to put in it."""
    calls = TRUTH.drop(columns=["dfrA12", "armA"]).astype(int)
    for column, (where, value) in changes.items():
        calls.loc[where, column.replace("_", "-")] = value
    names = [f"R{i:04}" for i in SAMPLE]
    metadata = pd.DataFrame({"sample_id": names, "ST": ST, "depth": DEPTH, "barcode": names[::-1]})
    files = {PLASMID: calls, "truth.tsv": truth.astype(int), "meta.tsv": metadata.drop(columns=[] if typed else "ST")}
    files = {name: table.assign(sample_id=names) for name, table in files.items()}
    return build(folder, files, PANEL, by=["depth", "barcode"]).run("T")


def named(table):
    return table[["gene", "error", "trait", "value"]].to_numpy().tolist()


def errors_block(run):
    return run.summary().partition("\nERRORS\n")[2].partition("\n\n")[0].splitlines()[2:]


@pytest.fixture(scope="module")
def spoiled(tmp_path_factory):
    stray = SAMPLE % 173 == 0
    return run_with(
        tmp_path_factory.mktemp("spoiled"),
        tetA=(RELATIVE | stray, 1),
        sul1=(ST == 7, 0),
        catA1=(DEPTH < 15, -1),
        blaKPC_3=(SAMPLE >= 0, 0),
    )


def test_each_planted_cause_is_named(spoiled):
    assert named(spoiled.explanations) == [
        ["tetA", "false call", "carries", "dfrA12"],
        ["sul1", "miss", "lineage", "ST7"],
        ["catA1", "no-call", "depth", f"Q1: {DEPTH.min():g} to {np.sort(DEPTH)[N // 4 - 1]:g}"],
        ["blaKPC", "miss", "true allele", "blaKPC-3"],
    ]
    assert spoiled.explanations["beyond_lineage"].tolist() == [True, False, True, True]
    assert spoiled.explanations["alternatives"].tolist() == ["", "carries armA", "", ""]


def test_a_row_against_independent_counts(spoiled):
    row, normal = row_of(spoiled.explanations, "tetA"), ~TRUTH["tetA"].to_numpy()
    stray = (SAMPLE % 173 == 0) & normal & ~RELATIVE
    n, others = np.sum(normal & RELATIVE), np.sum(normal & ~RELATIVE)
    assert row[["n_errors", "n", "n_unexplained", "n_errors_all"]].tolist() == [n, n, stray.sum(), n + stray.sum()]
    p = fisher_exact([[n, 0], [stray.sum(), others - stray.sum()]], alternative="greater").pvalue
    expected = [1, stray.sum() / others, n / (n + stray.sum()), p, matthews_corrcoef(~normal, ~normal | stray)]
    assert row[["rate", "rate_elsewhere", "share", "p", "mcc_if_fixed"]].tolist() == pytest.approx(expected, 1e-9, 0)
    listed = spoiled.discordant.query("gene == 'tetA'")
    assert listed["explained_by"].tolist() == [
        "carries dfrA12" if RELATIVE[i] else "unexplained" for i in SAMPLE[stray | (normal & RELATIVE)]
    ]
    assert set(listed["signal_says"]) == {""}


def test_an_st_that_merely_carries_the_cause_is_not_a_mis_called_clone(spoiled):
    test = row_of(spoiled.clone_tests, "tetA", st="ST5", error="false call")
    assert test["q"] < 0.001
    assert (test["flagged"], test["explained_by"]) == (False, "carries dfrA12")
    assert row_of(spoiled.by_st, "tetA", st="ST5")["status"] == "explained"
    assert spoiled.flagged["st"].tolist() == ["ST7"]
    assert "ST5" not in findings_of(spoiled)["flagged_st"] + spoiled.summary().partition("FLAGGED STs")[2][:300]


def test_a_clone_stays_flagged_if_it_has_an_excess_of_its_own(tmp_path):
    run = run_with(tmp_path, tetA=(RELATIVE | ((ST == 5) & (SAMPLE < 800)), 1))
    assert run.flagged["st"].tolist() == ["ST5"]


def test_explain_equals_the_table_however_the_records_are_handled(spoiled):
    records, by = spoiled.records, spoiled.by_columns
    pd.testing.assert_frame_equal(evalkit.explain(records, by), spoiled.explanations)
    saved = pd.read_csv(io.StringIO(records.sample(frac=1, random_state=0).to_csv(index=False)))
    again = evalkit.explain(saved, by).set_index("gene").loc[spoiled.explanations["gene"].tolist()]
    pd.testing.assert_frame_equal(again.reset_index(drop=True), spoiled.explanations.drop(columns="gene"))
    assert named(evalkit.explain(records[records["gene"] == "tetA"])) == named(spoiled.explanations)[:1]
    assert list(evalkit.explain(records[:0])) == list(spoiled.explanations)


def test_explain_follows_an_edit_and_keeps_runs_apart(spoiled):
    records = spoiled.records
    mended = records.assign(called_event=records["called_event"].mask(records["gene"] != "sul1", records["true_event"]))
    both = pd.concat([records.assign(cohort="all", tier="A"), mended.assign(cohort="all", tier="B")])
    found = evalkit.explain(both)
    assert found.loc[found["tier"] == "B", "value"].tolist() == ["ST7"]
    assert found.loc[found["tier"] == "A", "value"].tolist() == ["dfrA12", "ST7", "blaKPC-3"]
    with pytest.raises(evalkit.InputError, match="more than once"):
        evalkit.explain(both.drop(columns="tier"))
    with pytest.raises(evalkit.InputError, match="no column `carries`"):
        evalkit.explain(records.drop(columns="carries"))


def test_a_column_that_names_samples_explains_nothing(spoiled):
    found = evalkit.explain(spoiled.records, by=["sample_id", "barcode", "ST"])
    assert "R0" not in found.to_csv() + "".join(errors_block(spoiled))
    assert "st" not in set(found["trait"])


def test_failed_samples(tmp_path):
    failed = (TRUTH[GENES].sum(axis=1) >= 3) & (SAMPLE % 11 == 0)
    found = run_with(tmp_path, **dict.fromkeys([*GENES, "blaKPC_2", "blaKPC_3"], (failed, 0))).explanations
    assert found["trait"].tolist() == ["other genes missed"] * 5
    assert found["n_errors"].tolist()[:4] == TRUTH.loc[failed, GENES].sum().tolist()


def test_a_called_allele_and_what_would_have_explained_it(tmp_path):
    relative = SAMPLE % 11 == 0
    run = run_with(tmp_path, blaKPC_3=(relative, 1), truth=TRUTH.assign(dfrA12=relative))
    (row,) = run.explanations.itertuples()
    assert (row.trait, row.value, row.alternatives) == ("called allele", "blaKPC-3", "carries dfrA12")
    assert row.n == np.sum(TRUTH["blaKPC-3"] | relative)


@pytest.mark.parametrize(("counts_as", "error"), [("present", "miss"), ("absent", "false call")])
def test_a_fragment_is_a_trait_of_its_own(tmp_path, counts_as, error):
    names = [f"R{i}" for i in range(60)]
    hits = pd.DataFrame({"Name": names, "Contig id": "c", "Start": 1, "Stop": 900, "Type": "AMR", "Subtype": "AMR"})
    hits["Element symbol"], hits["Method"] = ["blaKPC-2"] * 40 + ["sul1"] * 20, ["PARTIALX"] * 12 + ["EXACTX"] * 48
    calls = pd.DataFrame({"sample_id": names, "blaKPC": [int(counts_as == "absent")] * 12 + [1] * 28 + [0] * 20})
    panel = {"blaKPC": {"side": "plasmid", "mode": "presence", "fragments": counts_as}}
    found = build(tmp_path, {"truth.tsv": hits, PLASMID: calls}, panel).run("T").explanations
    assert named(found) == [["blaKPC", error, "true allele", "blaKPC-2 (fragment)"]]
    assert found["alternatives"].tolist() == [""]


def test_fixing_no_calls_adds_them_as_right_calls(tmp_path):
    missed = TRUTH["tetA"] & (SAMPLE % 13 == 0) & (DEPTH >= 15)
    calls = (TRUTH["tetA"] & ~missed).astype(int)
    run = run_with(tmp_path, tetA=(SAMPLE >= 0, calls.mask(DEPTH < 15, -1)))
    row = row_of(run.explanations, "tetA", error="no-call")
    assert row["mcc_if_fixed"] == pytest.approx(matthews_corrcoef(TRUTH["tetA"], calls), 1e-9)


def test_without_sts_nothing_is_beyond_lineage(tmp_path):
    run = run_with(tmp_path, typed=False, tetA=(RELATIVE, 1))
    assert run.explanations["beyond_lineage"].tolist() == [False]
    assert errors_block(run)[1].endswith("; the clones that have it may be the cause.")


def test_the_errors_block(spoiled):
    row, lines = row_of(spoiled.explanations, "tetA"), errors_block(spoiled)
    assert lines[:2] == [
        f"tetA: {row.n_errors_all} false calls ({row.n_unexplained} unexplained)",
        f"  - {row.n_errors} of the {row.n_errors_all} false calls go with carrying dfrA12 ({row.n} of {row.n} such "
        f"samples, against {row.rate_elsewhere:.1%} of the rest).",
    ]
    assert lines[3].endswith("or as well with carrying armA.")
    assert [line.partition(":")[0] for line in lines[::2]] == ["tetA", "sul1", "catA1", "blaKPC"]


def test_a_gene_has_four_lines_at_most_and_none_under_three_errors(tmp_path):
    run = run_with(tmp_path, tetA=(ST <= 5, 0), sul1=(TRUTH.index[TRUTH["sul1"]][:2], 0))
    assert len(run.explanations) == 5
    lines = errors_block(run)
    assert len(lines) == 4
    assert lines[0].endswith("(0 unexplained); see explanations.tsv for more")


def test_a_later_trait_says_that_its_counts_leave_out_the_clearer_ones(tmp_path):
    run = run_with(tmp_path, tetA=(RELATIVE | (ST == 9), 1))
    first, later = (line for row in run.explanations.itertuples() for line in errors_block(run) if row.value in line)
    assert "set aside" not in first
    assert "against 0% of the rest, with clearer traits set aside)" in later


def test_by_lineage_does_not_search_a_column_of_that_name(tmp_path):
    rows = isolates().assign(kpc=lambda rows: rows["true_kpc"].mask(rows.index < 100, 0))
    files = files_of(rows)
    files["meta.tsv"] = files["meta.tsv"].assign(lineage=np.where(rows.index < 100, "ward A", "ward B"))
    run = build(tmp_path, files, by=["lineage"]).run("T")
    assert run.explanations.empty
    assert evalkit.explain(run.records, by="lineage_metadata")["value"].tolist() == ["ward A"]


def test_what_travels_with_a_gene_that_the_truth_lacks_is_no_fault(tmp_path):
    run = run_with(tmp_path, truth=TRUTH.assign(tetA=TRUTH["tetA"] & (SAMPLE < 9), dfrA12=TRUTH["tetA"]))
    (fix,) = fixes(run.metrics, run.explanations, run.cutoffs).itertuples()
    assert "the truth may lack the gene" in fix.fact
    assert fix.fact.endswith("go with carrying dfrA12, which need be no fault of the caller.")
    assert fix.gain == pytest.approx(1 - row_of(run.metrics, "tetA")["mcc"])
    assert list(findings_of(run)) == ["calls_mostly_false"]


def poorly_cut():
    """The caller cuts at 0.2, where many normal samples lie. It also overlooks one strong signal."""
    rows = isolates()
    rows["pcn_kpc"] = rows["pcn_kpc"].where(rows["true_kpc"] == 1, np.linspace(0, 0.3, len(rows)))
    rows["kpc"] = 1 * (rows["pcn_kpc"] >= 0.2)
    rows.loc[rows["pcn_kpc"].idxmax(), "kpc"] = 0
    return rows


def test_a_better_cutoff_is_advised_with_its_change_in_misses(tmp_path):
    rows = poorly_cut()
    run = run_of(tmp_path, rows)
    normal, event = (rows.loc[rows["true_kpc"] == label, "pcn_kpc"] for label in (0, 1))
    row, false_calls = row_of(run.cutoffs), sum(normal >= 0.2)
    assert run.cutoffs["advised"].tolist() == [False, True]
    assert row["cutoff"] == pytest.approx((normal.max() + event.min()) / 2)
    assert row[["fp", "fp_at_cutoff", "fn", "fn_at_cutoff", "note"]].tolist() == [false_calls, 0, 1, 0, ""]
    assert row["mcc_diff"] == pytest.approx(1 - matthews_corrcoef(rows["true_kpc"], rows["kpc"]))
    assert f"from {false_calls} to 0, and misses fall from 1 to 0." in errors_block(run)[-1]
    assert run.discordant["signal_says"].value_counts().to_dict() == {"borderline": false_calls, "truth": 1}
    run.save(tmp_path / "out")
    assert {"cutoffs.tsv", "explanations.tsv"} <= {path.name for path in (tmp_path / "out/tables").iterdir()}


def test_a_cutoff_on_a_holdout_says_that_it_spends_it(tmp_path):
    rows = poorly_cut()
    (tmp_path / "held.txt").write_text("\n".join(rows["sample_id"]))
    run_of(tmp_path, rows, holdouts={"H": {"samples": "held.txt"}})
    run = evalkit.load_study(tmp_path / "study.yaml").run("T", "H")
    assert "spends that holdout" in row_of(run.cutoffs)["note"]
    assert "spends that holdout" in errors_block(run)[-1]


def test_a_deletion_is_mirrored(tmp_path):
    rows = poorly_cut()
    files = {
        CHROMOSOMAL: rows[["sample_id"]].assign(omp=1 - rows["kpc"], crr_omp=5 - rows["pcn_kpc"]),
        "truth.tsv": rows[["sample_id"]].assign(omp=1 - rows["true_kpc"]),
        "meta.tsv": rows[["sample_id", "ST"]],
    }
    deleted = build(tmp_path / "del", files, {"omp": {"side": "chromosomal", "mode": "del", "threshold": 4.8}}).run("T")
    present = run_of(tmp_path / "presence", rows)
    assert deleted.discordant["signal_says"].tolist() == present.discordant["signal_says"].tolist()
    assert row_of(deleted.cutoffs, "omp")["cutoff"] == pytest.approx(5 - row_of(present.cutoffs)["cutoff"])


@needs_real_data
def test_the_advice_on_real_calls():
    table = evalkit.load_study(REAL / "cnvrock/study.yaml").run("10K").cutoffs
    advised = table[table["advised"]]
    assert advised["gene"].tolist() == ["blaCTX-M", "aac6-Ib-cr"]
    assert advised["cutoff"].round(2).tolist() == [0.77, 0.38]
    assert advised[["fp", "fn", "fn_at_cutoff"]].to_numpy().tolist() == [[32, 4, 7], [15, 1, 1]]
    assert advised["mcc_at_cutoff"].tolist() == pytest.approx([0.731, 0.908], abs=0.02)


@needs_real_data
def test_the_errors_of_real_isolates(tmp_path):
    kleborate, export = (REAL / f"native/euscape_{name}.tsv.gz" for name in ("kleborate_v3.1.3", "ebi_amrfinder"))
    study = f"truth: {{amrfinder: {export}}}\nmetadata: [{kleborate}]\ntiers: {{K: {{calls: {kleborate}}}}}\n"
    (tmp_path / "study.yaml").write_text(study)
    run = evalkit.load_study(tmp_path / "study.yaml").run()
    row = row_of(run.explanations, "qnrB1", error="false call")
    assert row[["trait", "value", "n_errors", "n_errors_all"]].tolist() == ["called allele", "qnrB4", 74, 75]
    assert (row["beyond_lineage"], row["alternatives"]) == (True, "carries blaDHA-1")
    assert row_of(run.by_st, "qnrB1", st="ST11")["status"] == "explained"
    assert not run.flagged["gene"].isin(["qnrB1", "aac6-Ib-cr"]).any()
    assert "aac6-Ib-cr (409 of 410)" in findings_of(run)["calls_mostly_false"]
    assert "409 of the 410 calls are false: the truth may lack the gene" in run.summary()
