"""Guarding a holdout, and comparing tiers on it."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import matthews_corrcoef

from evalkit import InputError
from tests.studies import PLASMID, build, by_sample, call_files, cells, files_of, findings_of, flow_of, isolates, row_of

COUNTS = "sample_id kpc | R1 1 | R2 0 | R3 1 | R4 0"
BASE = {PLASMID: COUNTS, "truth.tsv": COUNTS, "a.txt": "T1", "b.txt": "T1 | T2", "held.txt": "R1 | R2"}
TIERS = {"A": {"calls": "calls", "training": "a.txt"}, "B": {"calls": "calls", "training": "b.txt"}}
LEAKS = {
    "by run": {"a.txt": "R1"},
    "through another tier": {"b.txt": "T1 | R1"},
    "by the metadata's BioSample": {"meta.tsv": "sample_id biosample | T2 B1 | R1 B1"},
    "by the truth's BioSample": {"truth.tsv": "sample_id biosample kpc | R1 B1 1 | R2 B2 0 | T1 B1 1"},
    "by runs in one cell": {"meta.tsv": "sample_id ST | R1,T1 7"},
    "training lists the BioSample": {"meta.tsv": "sample_id biosample | R0,R1 B1", "a.txt": "B1"},
    "the lists name BioSamples": {
        "held.txt": "sample_id biosample | R1 B1 | R2 B2",
        "a.txt": "accession biosample | T1 B1",
    },
    "by an SRA run table": {"meta.tsv": "Run BioSample | T2 B1 | R1 B1"},
    "by a run after a semicolon": {"a.txt": "sample_id | R3 | T1;R1"},
    "by a file's name": {"a.txt": "R1.bam | T1.bam", "held.txt": "R1 | R2"},
    "by case and a zero": {"a.txt": "r01"},
    "training lists a later run": {"a.txt": "sample_id | T1,R1"},
}


def held_out(folder, files, **holdout):
    return build(folder, BASE | files, tiers=TIERS, holdouts={"h": {"samples": "held.txt"} | holdout})


@pytest.mark.parametrize("files", LEAKS.values(), ids=LEAKS)
def test_a_leak_stops_the_study_or_is_dropped_at_every_tier(tmp_path, files):
    with pytest.raises(InputError, match=r"not held out: 1 of its runs.*'R1'\. Remove"):
        held_out(tmp_path, files).run("A", "h")
    holdouts = {"h": {"samples": "held.txt", "drop_leaked": True}}
    study = build(tmp_path, BASE | files, tiers=TIERS, holdouts=holdouts, names="loose")
    for run in (study.run("A", "h"), study.run("B", "h")):
        assert by_sample(run, "truth") == {"R2": 0}
        assert list(flow_of(run).values())[:3] == [2, 1, 1]
    assert "R1" in findings_of(run)["leaked_dropped"]


def test_a_wholly_leaked_holdout_is_an_error(tmp_path):
    with pytest.raises(InputError, match="every run was dropped as leaked"):
        held_out(tmp_path, {"a.txt": "R1 | R2"}, drop_leaked=True).run("A", "h")


def test_independence_is_verified_only_with_every_training_list(tmp_path):
    assert "(held out)" in held_out(tmp_path, {}).run("A", "h").summary()
    study = build(tmp_path, BASE, tiers=TIERS | {"C": {"calls": "calls"}}, holdouts={"h": {"samples": "held.txt"}})
    assert "no training list for C" in findings_of(study.run("A", "h"))["independence_unverified"]
    assert "independence_unverified" not in findings_of(study.run("A"))
    assert "for C" in findings_of(study)["nesting_unchecked"]


APART = {
    "apart/plasmid_gene_calls.tsv": "sample_id kpc | R1 0 | H1 1 | H2 1",
    "own_truth.tsv": "biosample kpc | B8 1 | B9 0",
    "own_meta.tsv": "sample_id biosample ST | H1 B8 11 | H2 B9 .",
    "meta.tsv": "sample_id biosample ST | H1 . 99 | H2 . 12",
}
OWN = {"calls": {"A": "apart"}, "truth": {"amrfinder": "own_truth.tsv"}, "metadata": "own_meta.tsv", "samples": None}


def test_a_holdout_with_its_own_calls_truth_and_metadata(tmp_path):
    study = held_out(tmp_path, APART, **OWN)
    run = study.run("A", "h")
    assert by_sample(run, "truth") == {"H1": 1, "H2": 0, "R1": None}
    assert run.plasmid.by_st["st"].tolist() == ["ST11", "ST12"]
    assert {name: list(runs) for name, runs in study.runs.items()} == {"h": ["A"], "all": ["A", "B"]}
    assert study.lead is run
    assert study.comparisons.empty


def test_a_leak_across_the_holdouts_metadata_and_the_studys_truth(tmp_path):
    files = APART | {"truth.tsv": "sample_id biosample kpc | R1 B1 1 | T2 B9 0"}
    with pytest.raises(InputError, match=r"tier 'B'.*'H2'"):
        held_out(tmp_path, files, **OWN).run("A", "h")


def test_seen_and_unseen_go_by_the_parent_st_and_the_tier(tmp_path):
    files = {"held.txt": "R1 | R2 | R3 | R4", "meta.tsv": "sample_id ST | T1 7-1LV | T2 8 | R1 7 | R2 8 | R3 9 | R4 0"}
    study = held_out(tmp_path, files)
    counts = {t: [cells(row) for _, row in study.run(t, "h").plasmid.seen_and_unseen.iterrows()] for t in "AB"}
    assert counts == {"A": [[1, 0, 0, 0], [1, 0, 0, 1]], "B": [[1, 0, 0, 1], [1, 0, 0, 0]]}
    assert row_of(study.run("A").seen_and_unseen)["note"] == "this cohort is no holdout"


def test_tiers_go_by_size_and_must_be_nested(tmp_path):
    assert "not_nested" not in findings_of(held_out(tmp_path, {}))
    study = held_out(tmp_path, {"a.txt": "T1 | T3 | T4", "b.txt": "T1 | T2 | T2 | T1"})
    assert study.tiers[["tier", "size"]].to_numpy().tolist() == [["B", 2], ["A", 3]]
    assert "lacks 1 run of B" in findings_of(study)["not_nested"]
    assert study.run() is study.run("A")


def compared(folder, rows, *calls):
    """A study with a tier for each table of calls, all of whose samples are held out."""
    files, tiers = files_of(rows) | {"held.txt": rows[["sample_id"]]}, {}
    for size, (name, table) in enumerate(zip("ABC", calls, strict=False), 1):
        files |= call_files(table, name)
        tiers[name] = {"calls": name, "size": size}
    return build(folder, files, tiers=tiers, holdouts={"h": {"samples": "held.txt"}})


def with_errors(rows, wrong):
    return rows.assign(kpc=rows["kpc"].mask(wrong, 1 - rows["kpc"]), shv=rows["shv"].mask(wrong, 3 - rows["shv"]))


def test_tiers_are_paired_on_the_samples_that_both_call(tmp_path):
    rows = isolates()
    a, b, c = (with_errors(rows, rows.index % every == 0) for every in (3, 23, 7))
    a.loc[:9, "kpc"], c = -1, c.drop(range(5, 25))
    study = compared(tmp_path, rows, a, b, c)
    table = study.comparisons
    assert set(table["cohort"]) == {"h"}
    called = {"A": rows.index[10:], "B": rows.index, "C": c.index}
    for first, second, verdict in [("A", "B", "better"), ("B", "C", "worse"), ("A", "C", "better")]:
        row, common = row_of(table, tier_a=first, tier_b=second), called[first].intersection(called[second])
        truth = rows.loc[common, "true_kpc"]
        before, after = ({"A": a, "B": b, "C": c}[tier].loc[common, "kpc"] for tier in (first, second))
        assert row[["n", "verdict"]].tolist() == [len(common), verdict]
        assert row["mcc_diff"] == pytest.approx(matthews_corrcoef(truth, after) - matthews_corrcoef(truth, before))
        assert row["misses_fixed"] == sum((truth == 1) & (before == 0) & (after == 1))
        assert row["false_calls_introduced"] == sum((truth == 0) & (before == 0) & (after == 1))
    for _, pair in table.groupby(["tier_a", "tier_b"]):
        low, high = np.sort(pair["misses_p"])
        assert np.sort(pair["misses_p_holm"]) == pytest.approx([2 * low, max(2 * low, high)], rel=1e-9, abs=0)
    assert "B to C on h" in findings_of(study)["larger_tier_worse"]
    assert study.metrics.groupby(["cohort", "tier"]).size().tolist() == [2] * 6


def test_identical_and_barely_different_tiers(tmp_path):
    rows = isolates(100)
    table = compared(
        tmp_path, rows, rows, rows.assign(kpc=rows["kpc"].mask(rows.index == 0, 1 - rows["kpc"]))
    ).comparisons
    assert table["verdict"].tolist() == ["identical", "no difference found"]


@pytest.mark.parametrize(
    ("change", "note", "kind"),
    [({"kpc": 0}, "the calls of A are constant", "not_comparable"), ({"kpc-3": 0}, "members differ", "members_differ")],
)
def test_tiers_that_differ_in_more_than_size_are_not_comparable(tmp_path, change, note, kind):
    rows = isolates(100)
    study = compared(tmp_path, rows, with_errors(rows, rows.index < 20).assign(**change), rows)
    row = row_of(study.comparisons)
    assert (row["verdict"], note in row["note"], row["mcc_diff"] > 0) == ("not comparable", True, True)
    assert pd.isna(row["misses_p_holm"])
    # The gene leaves Holm's family.
    assert row_of(study.comparisons, "shv")["misses_p_holm"] == row_of(study.comparisons, "shv")["misses_p"]
    assert set(findings_of(study)) == {kind, "nesting_unchecked", "one_seed"}
    assert kind not in findings_of(study.run("A", "h"))


def test_a_tier_that_does_not_score_a_gene_leaves_the_others_comparable(tmp_path):
    rows = isolates(100)
    table = compared(tmp_path, rows, rows.assign(kpc=-1), rows, rows).comparisons
    assert table.loc[table["gene"] == "kpc", ["n", "verdict"]].to_numpy().tolist() == [
        [0, "undefined"],
        [100, "identical"],
        [0, "undefined"],
    ]


def test_the_flow_claims_no_leak_check_without_a_training_list(tmp_path):
    files = files_of(isolates()) | {"held.txt": "R0001 | R0002"}
    run = build(tmp_path, files, holdouts={"h": {"samples": "held.txt"}}).run("T", "h")
    assert flow_of(run)["In the holdout"] == 2
    assert "Dropped: leaked from training" not in flow_of(run)


@pytest.mark.parametrize("listed", ["T1.bam | T2.bam", "SAMN1 | SAMN2", "t1 | t2", "R3 | T1.bam"])
def test_a_training_list_that_could_match_nothing_verifies_nothing(tmp_path, listed):
    run = held_out(tmp_path, {"a.txt": listed}).run("B", "h")
    assert "(held out, independence not verified)" in run.summary()
    assert "unlike the holdout's for A." in findings_of(run)["independence_unverified"]


def test_a_later_run_in_a_row_of_calls_can_leak(tmp_path):
    files = {"apart/plasmid_gene_calls.tsv": "sample_id kpc | R1,T1 1 | R2,R9 0"}
    with pytest.raises(InputError, match="not held out"):
        held_out(tmp_path, files, samples=None, calls={"A": "apart"}).run("A", "h")
    run = held_out(tmp_path, files, samples=None, calls={"A": "apart"}, drop_leaked=True).run("A", "h")
    assert by_sample(run, "call") == {"R2": 0}


@pytest.mark.parametrize(("training", "words"), [("T1 | T2 | T3", "only 33"), ("T1 | T2", "may have been seen")])
def test_an_st_is_not_called_unseen_where_the_training_is_untyped(tmp_path, training, words):
    files = {"a.txt": training, "held.txt": "R1 | R2 | R3 | R4", "meta.tsv": "sample_id ST | T1 7 | R1 8 | R2 8"}
    unseen = held_out(tmp_path, files).run("A", "h").plasmid.seen_and_unseen.iloc[-1]
    assert words in unseen["note"]
    assert pd.isna(unseen["mcc"]) == (words == "only 33")


def test_identical_calls_do_not_hide_the_samples_that_a_tier_lost(tmp_path):
    rows = isolates(100)
    table = compared(tmp_path, rows, rows, rows.assign(kpc=rows["kpc"].mask(rows.index < 40, -1))).comparisons
    assert row_of(table)[["n", "n_lost", "call_rate_b"]].tolist() == [60, 40, 0.6]


def test_a_holdout_of_one_st_says_why_it_has_no_interval(tmp_path):
    rows = isolates(100, sts=1)
    row = row_of(compared(tmp_path, rows, with_errors(rows, rows.index < 20), rows).comparisons)
    assert (row["verdict"], row["note"].split("; ")[0]) == ("undefined", "there are too few lineages for an interval")


def test_a_holdout_of_unbridged_biosamples_is_not_verified_against_runs(tmp_path):
    counts = "sample_id kpc | SAMN1 1 | SAMN2 0"
    files = {"apart/plasmid_gene_calls.tsv": counts, "own_truth.tsv": counts, "a.txt": "R1", "b.txt": "R1 | R2"}
    run = held_out(tmp_path, files, **OWN | {"metadata": None}).run("A", "h")
    assert "for A and B" in findings_of(run)["independence_unverified"]


@pytest.mark.parametrize(("trained", "verified"), [("SRR7", True), ("ERX1", False), ("ERS1", False), ("KP1", False)])
def test_only_a_list_of_runs_can_verify_a_holdout_of_runs(tmp_path, trained, verified):
    counts = "sample_id kpc | ERR1 1 | ERR2 0"
    files = {PLASMID: counts, "truth.tsv": counts, "held.txt": "ERR1 | ERR2", "a.txt": trained, "b.txt": trained}
    kinds = set(held_out(tmp_path, files).run("A", "h").findings["kind"])
    assert ("independence_unverified" not in kinds) == verified
