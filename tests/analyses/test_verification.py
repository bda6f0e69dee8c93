"""The calls against measured copies."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from evalkit import InputError
from tests.studies import KPC, SHV, isolates, row_of, run_of

OUTCOMES = {"TP": (2, 2), "FP": (1, 2), "FN": (2, 1), "TN": (1, 1)}


def cohort(sizes=(120, 80, 20, 4780), measured=(30, 40, 10, 175), events=(30, 30, 8, 1)):
    """Samples of each outcome for shv, some of them measured, and some of those found to be amplified."""
    parts = []
    for (truth, call), size, n, r in zip(OUTCOMES.values(), sizes, measured, events, strict=True):
        copies = [3.0] * r + [1.0] * (n - r) + [np.nan] * (size - n)
        parts.append(pd.DataFrame({"true_shv": truth, "shv": call, "measured_shv": copies}, index=range(size)))
    rows = isolates(sum(sizes)).assign(**pd.concat(parts, ignore_index=True))
    return rows.assign(crr_shv=rows["shv"] + np.random.default_rng(0).normal(0, 0.05, len(rows)))


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return run_of(tmp_path_factory.mktemp("measured"), cohort())


def test_the_worked_values(run):
    counts = run.verification.query("gene == 'shv'")[["outcome", "n", "n_measured", "n_measured_event"]]
    assert counts.to_numpy().tolist() == [
        ["TP", 120, 30, 30],
        ["FP", 80, 40, 30],
        ["FN", 20, 10, 8],
        ["TN", 4780, 175, 1],
    ]
    row = row_of(run.corrected, "shv")
    assert row[["mcc", "fnr", "ppv"]].tolist() == pytest.approx([0.8452, 0.1940, 0.9], abs=5e-5)
    limits = row[["mcc_low", "mcc_high", "fnr_low", "fnr_high", "ppv_low", "ppv_high"]].tolist()
    assert limits == pytest.approx([0.69, 0.90, 0.09, 0.44, 0.84, 0.93], abs=0.025)
    assert row["mcc_assembly"] == row_of(run.metrics, "shv")["mcc"]
    assert "without regard to the answer" in run.sentence("corrected")
    assert "FP 30/40/80" in run.summary()
    assert "no sample of this cohort has a measurement" in row_of(run.corrected, "kpc")["note"]


def test_correlations_and_recovered_events(run):
    rows, row = cohort().dropna(subset="measured_shv"), row_of(run.measured_agreement, "shv")
    expected = [test(rows["crr_shv"], rows["measured_shv"]).statistic for test in (stats.pearsonr, stats.spearmanr)]
    assert row[["pearson", "spearman"]].tolist() == pytest.approx(expected)
    assert row[["n_recovered", "n_measured_events"]].tolist() == [60, 69]


def test_the_errors_carry_their_measurement(run):
    errors = run.discordant.query("gene == 'shv'")
    assert errors.groupby("outcome")["measured"].count().to_dict() == {"FN": 10, "FP": 40}


def test_measuring_only_the_errors_gives_no_score(tmp_path):
    row = row_of(run_of(tmp_path, cohort(measured=(0, 40, 10, 0), events=(0, 30, 8, 0))).corrected, "shv")
    assert row[["mcc", "fnr", "ppv"]].isna().all()
    assert "flatters" in row["note"]


def test_a_presence_only_truth_can_be_corrected(tmp_path):
    run = run_of(tmp_path, cohort((0, 100, 0, 900), (0, 50, 0, 90), (0, 45, 0, 1)))
    assert np.isnan(row_of(run.metrics, "shv")["mcc"])
    assert row_of(run.corrected, "shv")[["fnr", "ppv"]].tolist() == pytest.approx([10 / 100, 0.9])
    assert "the assembly cannot score it" in run.sentence("corrected")


def test_the_corrected_sentence_tells_of_what_it_leaves_out(tmp_path):
    rows = cohort(measured=(30, 0, 10, 175), events=(30, 0, 8, 1))
    text = run_of(tmp_path, rows.assign(shv=rows["shv"].mask(rows.index < 20, -1))).sentence("corrected")
    assert "no FP was measured" in text and "20 measured events have no call" in text


def test_the_measured_threshold(tmp_path):
    run = run_of(tmp_path, cohort(), {"shv": SHV | {"measured_threshold": 3.5}, "kpc": KPC})
    assert run.verification["n_measured_event"].sum() == 0


def test_the_next_to_measure_are_equal_shares_of_the_unmeasured(run):
    chosen = run.to_verify("shv", 100)
    assert chosen["outcome"].value_counts().to_dict() == {"TP": 30, "FP": 30, "TN": 30, "FN": 10}
    assert chosen["measured"].isna().all() and chosen["sample_id"].is_unique
    pd.testing.assert_frame_equal(chosen, run.to_verify("shv", 100))
    assert len(run.to_verify("shv", 10**6)) == 5000 - 255
    with pytest.raises(InputError, match="whole number"):
        run.to_verify("shv", 0)


def test_a_good_signal_beats_a_constant_by_rmse_though_not_by_mae(tmp_path):
    rows = isolates(600)
    copies = np.where(rows.index % 25 == 0, 4.0, 1.0)
    signal = copies + np.random.default_rng(0).normal(0, 0.25, 600)
    run = run_of(tmp_path, rows.assign(measured_shv=copies, crr_shv=signal.clip(0)))
    errors = run.chromosomal.copy_error.set_index("predictor")
    assert errors.loc["one copy", "mae"] < errors.loc["rescaled, held-out", "mae"]
    assert errors.loc["one copy", "rmse"] > errors.loc["rescaled, held-out", "rmse"]
