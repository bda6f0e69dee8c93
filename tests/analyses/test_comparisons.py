"""Two runs side by side: in Python, and through `evalkit compare` with its gate."""

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from scipy import stats
from sklearn import metrics as sk

import evalkit
from evalkit import InputError
from evalkit.cli import main
from tests.studies import KPC, SHV, call_files, files_of, isolates, noisy, row_of, run_of, write
from tests.studies import build as build_study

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


@pytest.fixture
def command_line(tmp_path, monkeypatch):
    """Compare two tables of calls through the command."""
    monkeypatch.chdir(tmp_path)
    build_study(tmp_path, files_of(ROWS), {"shv": SHV, "kpc": KPC})

    def compare(a, b, *options, status=0):
        for name, table in (call_files(a, "a") | call_files(b, "b")).items():
            write(tmp_path / name, table)
        scoring = ["--truth", "truth.tsv", "--metadata", "meta.tsv", "--panel", "panel.yaml"]
        result = CliRunner().invoke(main, ["compare", "a", "b", *scoring, *options])
        assert result.exit_code == status, result.output
        return " ".join(result.output.split())

    return compare


def test_the_gate_catches_new_misses_in_one_st(command_line, tmp_path):
    screen = command_line(ROWS, calling(ONE_CLONE), "--fail-on", "misses", "--out", "out", status=3)
    assert f"40 of 40 in {ROWS.loc[ONE_CLONE[0], 'ST']}" in screen
    assert "FAILED: kpc has more misses" in screen
    tables = {path.stem: pd.read_csv(path, sep="\t") for path in (tmp_path / "out" / "tables").iterdir()}
    assert row_of(tables["comparisons"])["fnr_diff_low"] < 0
    assert row_of(tables["gate"], error="misses")["p"] == pytest.approx(
        stats.binomtest(40, 40, alternative="greater").pvalue
    )
    changed = tables["changed"]
    assert changed["sample_id"].tolist() == ROWS.loc[ONE_CLONE, "sample_id"].tolist()
    assert set(zip(changed["gene"], changed["outcome_a"], changed["outcome_b"], strict=True)) == {("kpc", "TP", "FN")}


def test_the_test_is_printed_but_fails_only_for_a_gated_error(command_line):
    assert "B is worse on these samples: kpc has more misses" in command_line(ROWS, calling(ONE_CLONE))
    assert "passed" in command_line(ROWS, calling(ONE_CLONE), "--fail-on", "false-calls")
    command_line(ROWS, calling(false=NORMALS[:12]), "--fail-on", "misses", "--fail-on", "false-calls", status=3)


def test_the_gate_counts_a_no_call_as_wrong(command_line):
    screen = command_line(ROWS, calling(uncalled=CARRIERS[:60]), "--fail-on", "misses", status=3)
    assert "60 of 60 are no-calls" in screen
    assert "kpc has more no-calls" in screen
    assert "call rate falls from 1.000 to 0.970 for kpc" in screen


@pytest.mark.parametrize(
    "b", [ROWS.assign(kpc=-1), ROWS.drop(columns=["kpc", "pcn_kpc"])], ids=["no calls", "no column"]
)
def test_the_gate_fails_for_a_gene_that_is_no_longer_called(command_line, b):
    assert "kpc is no longer scored" in command_line(ROWS, b, "--fail-on", "false-calls", status=3)
    command_line(b, ROWS, "--fail-on", "false-calls")


def test_the_gate_passes_an_equally_good_model(command_line):
    assert "passed" in command_line(calling(CARRIERS[:30]), calling(CARRIERS[30:63]), "--fail-on", "misses")


def test_the_gate_never_passes_with_nothing_to_compare(command_line):
    normal = ROWS[(ROWS["true_kpc"] == 0) & (ROWS["true_shv"] == 1)]
    assert "nothing to compare" in command_line(ROWS, normal, "--fail-on", "misses", status=2)
    assert "no sample in common" in command_line(ROWS[:900], ROWS[900:], "--fail-on", "misses", status=2)


def test_a_pass_says_which_samples_were_not_tested(command_line):
    assert "passed. B lacks 1,900 of A's 2,000 samples" in command_line(ROWS, ROWS[:100], "--fail-on", "misses")


def test_a_comparison_by_a_column(command_line, tmp_path):
    variicola = CARRIERS[ROWS.loc[CARRIERS, "species"] == "Klebsiella variicola"]
    screen = command_line(ROWS, calling(variicola[:100]), "--by", "species")
    assert "1 of 4 comparisons differ" in screen and "kpc Klebsiella variicola" in screen


def test_configs_need_one_truth(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    build_study(tmp_path, files_of(ROWS) | {"other.tsv": files_of(ROWS[5:])["truth.tsv"]})
    for name, truth in (("a", "truth.tsv"), ("b", "other.tsv")):
        (tmp_path / f"{name}.yaml").write_text(f"out_dir: calls\nkpsc_gt_path: {truth}\n")

    def compare(*arguments):
        return CliRunner().invoke(main, ["compare", *arguments, "--panel", "panel.yaml"])

    refused = compare("a.yaml", "b.yaml")
    assert refused.exit_code == 2 and "--truth" in refused.output
    for arguments in (["a.yaml", "b.yaml", "--truth", "truth.tsv"], ["calls", "b.yaml"]):
        assert compare(*arguments).output.count("identical") == 2
    assert "give --truth" in compare("calls", "calls").output


def test_two_tools_that_name_genes_differently_lose_none(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write(tmp_path / "a.tsv", "sample_id dfrA12 | R1 1 | R2 0 | R3 0")
    write(tmp_path / "b.tsv", "sample_id dfrA dfrA12 | R1 1 1 | R2 1 0 | R3 0 0")
    result = CliRunner().invoke(main, ["compare", "a.tsv", "b.tsv", "--truth", "a.tsv", "--fail-on", "misses"])
    assert result.exit_code == 0, result.output
    assert "dfrA12" in result.output and "identical" in result.output
