"""Two runs side by side: in Python."""

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics as sk

import evalkit
from evalkit import InputError
from evalkit.analyses.comparisons import COMPARISON_COLUMNS, compare_pair
from evalkit.analyses.pairs import Pair
from tests.studies import isolates, noisy, row_of, run_of

ROWS = isolates(2000, sts=25)
CARRIERS, NORMALS = ROWS.index[ROWS["true_kpc"] == 1], ROWS.index[ROWS["true_kpc"] == 0]
ONE_CLONE = CARRIERS[ROWS.loc[CARRIERS, "ST"] == ROWS.loc[CARRIERS, "ST"].mode()[0]][:40]


def calling(missed=(), false=(), uncalled=(), rows=ROWS):
    calls = rows["kpc"].copy()
    calls[list(missed)], calls[list(false)], calls[list(uncalled)] = 0, 1, -1
    return rows.assign(kpc=calls)


def compared(folder, a, b):
    return evalkit.compare(run_of(folder / "a", a), run_of(folder / "b", b))


def test_a_pair_is_scored_on_the_samples_that_both_call(tmp_path):
    a = noisy(800, sts=40)
    b = a.assign(kpc=noisy(800, sts=40)["kpc"].sample(frac=1, random_state=1).to_numpy()).iloc[100:]
    row = row_of(compared(tmp_path, a, b))
    held = a.iloc[100:].assign(b=b["kpc"]).dropna(subset="true_kpc")
    both = held.dropna(subset=["kpc", "b"])
    truth, call_a, call_b = (both[column] >= 1 for column in ("true_kpc", "kpc", "b"))
    assert row[["n", "mcc_a", "mcc_b", "fnr_diff", "fpr_diff", "call_rate_a", "call_rate_b"]].tolist() == pytest.approx(
        [
            len(both),
            sk.matthews_corrcoef(truth, call_a),
            sk.matthews_corrcoef(truth, call_b),
            sk.recall_score(truth, call_a) - sk.recall_score(truth, call_b),
            sk.recall_score(~truth, ~call_a) - sk.recall_score(~truth, ~call_b),
            held["kpc"].notna().mean(),
            held["b"].notna().mean(),
        ]
    )
    assert row["verdict"] == "worse"


@pytest.mark.parametrize("new_misses", [CARRIERS[3:45], ONE_CLONE], ids=["spread", "in one ST"])
def test_more_misses_are_never_summed_up_as_better(tmp_path, new_misses):
    a, b = calling(CARRIERS[:3], NORMALS[:400]), calling([*CARRIERS[:3], *new_misses])
    row = row_of(compared(tmp_path, a, b))
    assert row["mcc_diff_low"] > 0
    assert row["verdict"] == "trade-off"


def test_new_no_calls_among_carriers_are_never_summed_up_as_better(tmp_path):
    row = row_of(compared(tmp_path, calling(false=NORMALS[:100]), calling(uncalled=CARRIERS[:14])))
    assert row[["verdict", "more_errors"]].tolist() == ["trade-off", "no-calls"]


def test_one_lucky_seed_does_not_hide_more_misses(tmp_path):
    a = run_of(tmp_path / "a", calling(CARRIERS[:3], NORMALS[:400]))
    seeds = [run_of(tmp_path / str(n), calling(CARRIERS[:n])) for n in (65, 64, 5)]
    assert row_of(evalkit.compare([a] * 3, seeds))[["verdict", "more_errors"]].tolist() == ["trade-off", "misses"]
    flipped = run_of(tmp_path / "flipped", ROWS.assign(true_kpc=1 - ROWS["true_kpc"]))
    with pytest.raises(InputError, match="truth of kpc differs"):
        evalkit.compare([a, flipped], seeds)


def test_records_compare_as_runs_do(tmp_path):
    a, b = run_of(tmp_path / "a", calling(CARRIERS[:80])), run_of(tmp_path / "b", ROWS)
    shuffled = b.records.sample(frac=1, random_state=0)
    found, expected = evalkit.compare(a.records, shuffled), evalkit.compare(a, b)
    pd.testing.assert_frame_equal(found.drop(columns=["tier_a", "tier_b"]), expected.drop(columns=["tier_a", "tier_b"]))
    assert expected["verdict"].tolist() == ["identical", "better"]


def test_without_sts_the_intervals_say_that_samples_are_independent(tmp_path):
    rows = ROWS.assign(ST=ROWS["ST"].where(ROWS.index < 1000))
    assert "independent" in row_of(compared(tmp_path, rows, calling(CARRIERS[:9], rows=rows)))["note"]


def test_seeds_widen_the_interval(tmp_path):
    a = run_of(tmp_path / "a", calling(CARRIERS[:100]))
    seeds = [run_of(tmp_path / str(n), calling(CARRIERS[:n])) for n in (0, 50, 130)]
    one, three = row_of(evalkit.compare(a, seeds[1])), row_of(evalkit.compare(a, seeds))
    assert three["mcc_b"] == pytest.approx(np.mean([row_of(seed.metrics)["mcc"] for seed in seeds]))
    assert (one["verdict"], three["verdict"]) == ("better", "no difference found")
    assert "borrows" in three["note"]


def test_a_threshold_is_compared_with_the_real_caller(tmp_path):
    run = run_of(tmp_path, ROWS)
    tried = run.with_threshold("kpc", 2)
    row = row_of(tried.against_cutoff)
    assert (row["mcc_caller"], row["verdict"]) == (1, "better")
    assert row["mcc_cutoff"] == pytest.approx(sk.matthews_corrcoef(ROWS["true_kpc"], ROWS["pcn_kpc"] >= 2))
    assert row_of(evalkit.compare(run, tried))["mcc_diff"] == pytest.approx(-row["mcc_diff"])
    assert row_of(tried.ranking)["caller_recall"] == 1
    assert "caller" not in " ".join(run.with_threshold("kpc", 99).findings["text"])


@pytest.mark.parametrize(
    ("other", "words"),
    [
        (ROWS.assign(true_kpc=1 - ROWS["true_kpc"]), "truth of kpc differs"),
        (ROWS.assign(sample_id="X" + ROWS["sample_id"]), "no sample in common"),
    ],
)
def test_runs_that_cannot_be_paired_are_refused(tmp_path, other, words):
    with pytest.raises(InputError, match=words):
        compared(tmp_path, ROWS, other)


def test_a_change_in_call_rate_is_a_result_and_never_identical(tmp_path):
    row = row_of(compared(tmp_path, calling(uncalled=NORMALS[:500]), ROWS))
    assert row[["verdict", "note", "n_lost"]].tolist() == ["no difference found", "the call rate rises", 500]
    same_gaps = compared(tmp_path / "same", calling(uncalled=NORMALS[:500]), calling(uncalled=NORMALS[:500]))
    assert row_of(same_gaps)["verdict"] == "identical"


def test_a_verdict_is_adjusted_for_its_three_scores():
    truth, seen = (np.arange(400) % 2).astype(float), set()
    for fixed in range(21, 50):
        a, b = truth.copy(), truth.copy()
        a[1 : 2 * fixed : 2], b[-39::2] = 0, 0
        row = compare_pair(Pair("kpc", truth, a[None], b[None], *[np.arange(400)] * 3))
        least = min(row[f"{score}_diff_p"] for score in ("mcc", "fnr", "fpr"))
        assert (row["verdict"] == "better") == (3 * least <= 0.05)
        assert ("not after adjusting" in row["note"]) == (0.05 / 3 < least <= 0.05)
        seen.add((row["verdict"], row["note"]))
    assert len(seen) == 3


def test_several_runs_are_each_compared_with_the_first(tmp_path):
    a, b, c = (run_of(tmp_path / str(n), calling(CARRIERS[:n])) for n in (80, 0, 300))
    table = evalkit.compare(a, b, [c, c.records], b.records)
    assert list(table.columns[:3]) == ["gene", "verdict", "mcc_diff"]
    assert set(table.columns) == set(COMPARISON_COLUMNS.split())
    kpc = table[table["gene"] == "kpc"]
    assert kpc[["tier_b", "verdict", "n_seeds_b"]].to_numpy().tolist() == [
        ["T (2)", "better", 1],
        ["T (3)", "worse", 2],
        ["D", "better", 1],
    ]
    pd.testing.assert_frame_equal(table[:2], evalkit.compare(a, b))
