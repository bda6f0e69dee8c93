"""Whatever is fitted is scored on other STs: one odd ST must gain nothing from its own samples."""

import numpy as np
import pandas as pd
import pytest

from evalkit import metrics
from tests.studies import KPC, build, cells, files_of, isolates, row_of, run_of

GENES = {"kpc": KPC}


def test_a_proposal_cannot_learn_from_the_st_that_it_is_scored_on(tmp_path):
    rows = isolates(2000, sts=200)
    odd = (rows["ST"] == "ST3") & (rows["true_kpc"] == 1)
    rows.loc[odd, "pcn_kpc"] = 0.01
    run = run_of(tmp_path, rows, GENES)
    carriers = rows.assign(fold=metrics.lineage_folds(rows["ST"]))[rows["true_kpc"] == 1]
    missed = 0
    for fold, own in carriers.groupby("fold"):
        others = carriers[carriers["fold"] != fold]
        missed += sum(own["pcn_kpc"] < metrics.propose_threshold(others["pcn_kpc"], others["ST"]))
    row = row_of(run.proposals)
    assert row["fn"] == missed >= odd.sum()
    assert row["proposed"] == pytest.approx(metrics.propose_threshold(carriers["pcn_kpc"], carriers["ST"]))


def test_a_holdouts_proposal_is_tuned_on_the_tiers_other_samples_and_other_sts(tmp_path):
    rows = isolates(1500, sts=50)
    # The first fold's STs are the weakest, so they would pull down a threshold that they were allowed to tune.
    fold = np.resize(metrics.lineage_folds(rows["ST"][:400]), len(rows))
    rows["pcn_kpc"] = rows["true_kpc"] * (1 + fold + rows.index % 50 / 50)
    held, outside = rows[:400], rows[400:].query("true_kpc == 1")
    files = files_of(rows) | {"held.txt": held[["sample_id"]]}
    study = build(tmp_path, files, GENES, holdouts={"h": {"samples": "held.txt"}}, fnr_target=0.2)

    def misses(own, tuning):
        cut = metrics.propose_threshold(tuning["pcn_kpc"], tuning["ST"], fnr_target=0.2)
        return sum((own["true_kpc"] == 1) & (own["pcn_kpc"] < cut))

    folds = held.groupby(metrics.lineage_folds(held["ST"]))
    row = row_of(study.run("T", "h").proposals)
    assert row[["tuned_on", "n_carriers"]].tolist() == ["the tier's other samples", len(outside)]
    assert row["fn"] == sum(misses(own, outside[~outside["ST"].isin(own["ST"])]) for _, own in folds)
    assert row["fn"] != misses(held, outside)


def test_calibration_cannot_remember_an_st(tmp_path):
    # Each ST has its own signal and its own class, in no order: only memory could predict it.
    rows = isolates(3000, sts=30)
    st = rows.index % 30
    run = run_of(tmp_path, rows.assign(true_kpc=st % 2, pcn_kpc=1 + st), GENES)
    row = row_of(run.calibration)
    assert row["brier_isotonic"] > 0.25 < row["brier_platt"]
    assert row["log_loss_base_rate"] >= np.log(2)
    assert run.reliability["n"].sum() == 3000


@pytest.mark.parametrize(("n", "chosen"), [(600, "Platt"), (3000, "isotonic")])
def test_isotonic_needs_thousands_of_rows(tmp_path, n, chosen):
    rows, rng = isolates(n), np.random.default_rng(1)
    signal = rng.uniform(0.1, 2, n).round(1)
    truth = rng.random(n) < np.where(signal > 1, 0.7, 0.1)
    run = run_of(tmp_path, rows.assign(pcn_kpc=signal, true_kpc=1 * truth), GENES, cost_fp=1, cost_fn=3)
    row, rule = row_of(run.calibration), row_of(run.cost_rule)
    assert row["brier_isotonic"] < row["brier_platt"] < row["brier_base_rate"]
    assert row["chosen"] == chosen
    assert [rule["break_even"], rule["cost"]] == pytest.approx([0.25, (rule["fp"] + 3 * rule["fn"]) / n])


@pytest.fixture(scope="module")
def measured(tmp_path_factory):
    """Copies are twice the signal, except in ST3, where they are far higher and noisier."""
    rows, rng = isolates(1000, sts=20), np.random.default_rng(2)
    rows["pcn_kpc"] = rng.uniform(0.5, 4, len(rows))
    noise = np.where(rows["ST"] == "ST3", rng.uniform(2, 6, len(rows)), rng.normal(0, 0.1, len(rows)))
    rows["measured_kpc"] = 2 * rows["pcn_kpc"] + noise
    return rows, run_of(tmp_path_factory.mktemp("measured"), rows, GENES)


def test_the_scale_factor_and_baselines_come_from_other_sts(measured):
    _, run = measured
    table = run.copy_predictions
    assert table.groupby("st")["fold"].nunique().eq(1).all()
    errors = []
    for fold, own in table.groupby("fold"):
        others = table[table["fold"] != fold]
        (factor,), *_ = np.linalg.lstsq(others[["signal"]], others["measured"])
        assert own["predicted"].tolist() == pytest.approx((factor * own["signal"]).tolist())
        errors += (own["measured"] - others["measured"].median()).abs().tolist()
    mae = run.copy_error.set_index("predictor")["mae"]
    assert mae["best constant, held-out"] == pytest.approx(np.mean(errors))
    assert mae["rescaled, held-out"] == pytest.approx(table["residual"].abs().mean())
    odd = table[table["st"] == "ST3"]
    assert row_of(run.copy_error_by_group, group="ST3")["bias"] == pytest.approx(odd["residual"].mean())


def test_conformal_intervals_miss_an_odd_st_until_it_calibrates_itself(measured):
    _, run = measured
    assert 0.85 < row_of(run.conformal, scale="absolute")["coverage"] < 0.95
    odd = row_of(run.conformal_by_st, st="ST3", scale="absolute")
    assert odd["coverage"] == 0
    assert odd["coverage_groupwise"] >= 0.8


def test_fitting_leaves_the_headline_alone(measured):
    rows, run = measured
    before = run.metrics.copy()
    for name in ("proposals", "calibration", "cost_rule", "copy_error", "conformal", "against_cutoff"):
        assert not getattr(run, name)["note"].any()
    run.with_threshold("kpc", 3).summary()
    pd.testing.assert_frame_equal(type(run)(run.frames, run.inputs).metrics, before)
    assert cells(row_of(before)) == [rows["kpc"].sum(), 0, 0, sum(rows["kpc"] == 0)]


def test_without_sts_a_fit_says_that_its_folds_are_of_samples(tmp_path):
    for st, note in ((isolates()["ST"], ""), ("0", "no sample has an ST, so each counts as a lineage of its own")):
        run = run_of(tmp_path, isolates().assign(ST=st))
        assert row_of(run.proposals)["note"] == row_of(run.calibration)["note"] == note


def test_a_threshold_that_cannot_be_tested_is_told_from_none(tmp_path):
    rows = isolates(140, sts=140)
    rows = rows.assign(true_kpc=1.0 * (rows.index < 66), pcn_kpc=np.linspace(3, 0, 140))
    assert "set some aside" in row_of(run_of(tmp_path, rows).proposals)["note"]
