"""Each finding fires on its own cause, and on nothing else."""

import pandas as pd
import pytest

from tests.studies import KPC, PLASMID, SHV, build, files_of, findings_of, isolates, row_of, run_of

ROWS = isolates()
FIRST = ROWS.index < 60
CARRIER = ROWS["true_kpc"] == 1
CLONE = CARRIER & (ROWS["ST"] == "ST3")
EARLY = CARRIER & (ROWS.index < 120)
MISSED = ROWS.index.isin(ROWS.index[CARRIER][:4])


def changed(where, **values):
    return ROWS.assign(**{column: ROWS[column].mask(where, value) for column, value in values.items()})


CAUSES = {
    "not_scored": (ROWS.drop(columns="kpc"), "kpc (the calls have no call column for it)"),
    "member_ignored": (ROWS.assign(**{"kpc-3": -1}), "kpc (kpc-3)"),
    "presence_only": (ROWS.assign(true_shv=1), f"shv ({sum(ROWS['shv'] == 2)} called amplifications"),
    "no_event": (ROWS.assign(true_kpc=0, kpc=0), "kpc (0 of 400"),
    "no_normal": (ROWS.assign(true_kpc=1, kpc=1), "kpc (0 of 400"),
    "never_calls": (ROWS.assign(kpc=0, pcn_kpc=0), f"kpc ({CARRIER.sum()} true events missed)"),
    "rarely_calls": (changed(CARRIER & ~MISSED, kpc=0, pcn_kpc=0), f"kpc ({CARRIER.sum() - 4} of {CARRIER.sum()})"),
    "always_calls": (ROWS.assign(kpc=1), f"kpc ({sum(~CARRIER)} true normals called)"),
    "calls_mostly_false": (changed(CARRIER & ~MISSED, true_kpc=0), f"kpc ({CARRIER.sum() - 4} of {CARRIER.sum()})"),
    "high_fnr": (changed(EARLY, kpc=0, pcn_kpc=0), f"kpc ({EARLY.sum()} misses in {CARRIER.sum()}, unexplained)"),
    "low_ppv": (changed(CARRIER & ~EARLY, true_kpc=0), f"kpc ({sum(CARRIER & ~EARLY)} false calls in {CARRIER.sum()},"),
    "no_truth": (changed(FIRST, true_kpc=-1, true_shv=-1), "60 of 400 samples"),
    "partial_truth": (changed(FIRST, true_shv=-1), "shv (60 of 400)"),
    "high_delta": (changed(FIRST, kpc=-1, shv=-1), "shv (60 of 400) and kpc (60 of 400)"),
    "signals_overlap": (changed(FIRST & ~CARRIER, pcn_kpc=3), "overlap for kpc"),
    "strong_misses": (changed(MISSED, kpc=0), "kpc (4 of 4)"),
    "normal_crr_shifted": (ROWS.assign(crr_shv=ROWS["shv"] ** 1.25 * 0.84), "shv (median 0.84"),
    "flagged_st": (changed(CLONE, kpc=0, pcn_kpc=0), f"ST3, kpc missed in {CLONE.sum()} of {CLONE.sum()} (0% else"),
}


def segments(cn):
    return {"calls/segments.parquet": pd.DataFrame({"sample_id": ROWS["sample_id"], "chrom": "c", "x0": 0, "cn": cn})}


def test_a_healthy_run_has_none(tmp_path):
    run = build(tmp_path, files_of(changed(MISSED, kpc=0, pcn_kpc=0.1)) | segments(2)).run("T")
    assert run.findings.empty
    assert "FINDINGS" not in run.summary()


@pytest.mark.parametrize("kind", CAUSES)
def test_a_planted_cause(tmp_path, kind):
    rows, words = CAUSES[kind]
    run = run_of(tmp_path, rows)
    assert run.findings["kind"].tolist() == [kind]
    assert words in findings_of(run)[kind]


@pytest.mark.parametrize(
    ("files", "kind", "words"),
    [
        (segments(1 + FIRST), "low_callability", "15.0% of 400"),
        (
            {name: rows.assign(sample_id="X" + rows["sample_id"]) for name, rows in segments(2).items()},
            "segments_unmatched",
            "none",
        ),
        ({"meta.tsv": "sample_id ST | X1 7"}, "metadata_unmatched", "'X1'"),
        ({"meta.tsv": "sample_id species | R0000,R0001 x"}, "no_truth", "No action is needed"),
        ({PLASMID: files_of(ROWS[3:])[PLASMID]}, "one_table_only", "3 samples"),
    ],
)
def test_a_cause_in_the_files(tmp_path, files, kind, words):
    found = findings_of(build(tmp_path, files_of(ROWS) | files).run("T"))
    assert list(found) == [kind]
    assert words in found[kind]


def test_events_without_a_call_are_not_blamed_on_the_truth(tmp_path):
    text = findings_of(run_of(tmp_path, changed(CARRIER, kpc=-1)))["no_event"]
    assert f"{CARRIER.sum()} among those without a call" in text
    assert "truth has no event" not in text


@pytest.mark.parametrize(
    ("rows", "kinds"),
    [(changed(MISSED, kpc=0, pcn_kpc=3), ["strong_misses"]), (changed(MISSED, kpc=0).assign(pcn_kpc=0), [])],
)
def test_without_a_threshold_a_strong_signal_is_one_like_the_hits(tmp_path, rows, kinds):
    assert run_of(tmp_path, rows, {"shv": SHV, "kpc": KPC | {"threshold": None}}).findings["kind"].tolist() == kinds


def test_an_amplification_of_a_gene_that_the_truth_lacks_is_refuted(tmp_path):
    rows = ROWS.assign(true_shv=1 - FIRST)
    refuted, called = sum(FIRST & (ROWS["shv"] == 2)), sum(ROWS["shv"] == 2)
    assert f"shv ({refuted} of {called})" in findings_of(run_of(tmp_path, rows))["amplified_absent"]


def test_a_bad_score_needs_ten_errors(tmp_path):
    few = changed(ROWS.index.isin(ROWS.index[CARRIER][9:]), true_kpc=0, kpc=0, pcn_kpc=0)
    assert list(findings_of(run_of(tmp_path / "false", few.assign(true_kpc=0)))) == ["no_event"]
    few.loc[few.index[CARRIER][:5], ["kpc", "pcn_kpc"]] = 0
    assert findings_of(run_of(tmp_path / "missed", few)) == {}


def test_the_most_serious_come_first(tmp_path):
    rows = changed(ROWS.index < 3, true_kpc=-1, true_shv=-1).assign(kpc=1, crr_shv=ROWS["shv"] ** 2 * 0.5)
    assert run_of(tmp_path, rows).findings["severity"].tolist() == ["serious", "warning", "note"]


def test_a_flagged_clone_in_the_tables(tmp_path):
    run = run_of(tmp_path, CAUSES["flagged_st"][0].assign(ST=ROWS["ST"].mask(ROWS.index == 0, "ST99")))
    assert run.flagged[["gene", "st", "error"]].to_numpy().tolist() == [["kpc", "ST3", "miss"]]
    assert [row_of(run.by_st, st=st)["status"] for st in ("ST3", "ST4", "ST99")] == [
        "flagged",
        "not flagged",
        "too few",
    ]
    assert run.by_st["flagged"].sum() == 1
    assert "FLAGGED STs" in run.summary()


def test_clones_are_not_tested_against_presence_only_truth(tmp_path):
    assert set(run_of(tmp_path, CAUSES["presence_only"][0]).chromosomal.by_st["status"]) == {"not tested"}
