"""Calibration and cross-fitting."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pytest import approx
from scipy import optimize, special, stats
from sklearn.calibration import calibration_curve

from evalkit import metrics as m


def test_platt_minimises_the_loss_on_smoothed_targets(table):
    given, (truth, signal) = table
    targets = np.where(truth, (truth.sum() + 1) / (truth.sum() + 2), 1 / (np.sum(1 - truth) + 2))
    design = np.c_[np.ones(len(truth)), np.log(np.maximum(signal, 0.001))]
    best = optimize.minimize(lambda b: np.sum(np.logaddexp(0, design @ b) - targets * (design @ b)), [0, 0])
    assert_allclose(m.fit_platt(*given)(signal), special.expit(design @ best.x), atol=1e-4)


@pytest.mark.parametrize("signals", [[0, 2], [2, 0]])
def test_platt_stays_finite_on_separated_classes(signals):
    predict = m.fit_platt(np.repeat([0, 1], 8), np.repeat(signals, 8))
    assert_allclose(predict(np.array([*signals, np.nan])), [0.1, 0.9, np.nan], atol=1e-4)


@pytest.mark.parametrize("sign", [1, -1])
def test_isotonic_matches_scipy(table, sign):
    (all_truth, all_signal), (truth, signal) = table
    distinct, n = np.unique(signal, return_counts=True)
    best = optimize.isotonic_regression([truth[signal == s].mean() for s in distinct], weights=n).x
    predict = m.fit_isotonic(all_truth, sign * all_signal, increasing=sign == 1)
    assert_allclose(predict(sign * np.r_[distinct, 99, np.nan]), np.r_[best, best[-1], np.nan])


@pytest.mark.parametrize("fit", [m.fit_platt, m.fit_isotonic])
def test_a_constant_signal_teaches_no_slope(fit):
    at_zero, at_nine, missing = fit([1] * 20 + [0] * 80, [0] * 100)(np.array([0, 9, np.nan]))
    assert at_zero == at_nine == approx(0.2, abs=0.001)
    assert np.isnan(missing)


@pytest.mark.parametrize("fit", [m.fit_platt, m.fit_isotonic, m.fit_mean, m.fit_median])
def test_fits_to_nothing_and_to_one_class(fit):
    new = np.array([1.0, 2.0])
    assert_array_equal([fit([], [])(new), fit([np.nan], [1])(new)], np.full((2, 2), np.nan))
    assert (fit([0] * 20, range(20))(new) < 0.05).all()


def test_probability_scores_match_their_definitions(table):
    given, (truth, chance) = ((labels, np.minimum(signal / 2, 1)) for labels, signal in table)
    assert m.brier_score(*given) == approx(np.mean((truth - chance) ** 2))
    assert m.log_loss(*given) == approx(-stats.bernoulli.logpmf(truth, np.clip(chance, 0.0001, 0.9999)).mean())
    bins = m.reliability(*given)
    assert_allclose(bins[["observed", "predicted"]].T, calibration_curve(truth, chance, n_bins=10))
    assert bins["n"].sum() == len(truth)
    limits = m.wilson(bins["observed"] * bins["n"], bins["n"])
    assert_allclose(bins[["observed_low", "observed_high"]].T, limits)
    assert np.isnan([m.brier_score([], []), m.log_loss([], [])]).all() and m.reliability([], []).empty


@pytest.mark.parametrize("score", [m.log_loss, m.brier_score, m.reliability])
def test_a_raw_signal_is_no_probability(score):
    with pytest.raises(ValueError, match="from 0 to 1"):
        score([1, 0], [5.2, 0])


def test_folds_keep_lineages_whole_and_spread_the_untyped():
    clusters = np.array([f"ST{i % 20}" for i in range(100)] + [None] * 50)
    folds = m.lineage_folds(clusters)
    assert list(np.bincount(folds)) == [30] * 5
    assert len(set(zip(clusters[:100], folds[:100], strict=True))) == 20
    assert len(set(folds[100:])) == 5


def test_few_lineages_give_fewer_folds():
    assert list(m.lineage_folds(["ST2", "ST1", "ST2"])) == [0, 1, 0]
    assert len(m.lineage_folds([])) == 0


def test_cross_fitting_never_sees_its_own_fold():
    target, folds = [1, 2, 9, np.nan, 100], [0, 0, 1, 1, 2]
    assert_allclose(m.cross_fit(m.fit_mean, target, np.ones(5), folds), [54.5, 54.5, 103 / 3, 103 / 3, 4])
    assert_allclose(m.cross_fit(m.fit_median, target, np.ones(5), folds), [54.5, 54.5, 2, 2, 2])
    assert_allclose(m.cross_fit(m.fit_scale, [2, 30], [1, 10], [0, 1]), [3, 20])
    assert np.isnan(m.cross_fit(m.fit_mean, [1, 2], [1, 2], [0, 0])).all()


def test_folds_depend_on_the_lineages_and_the_seed_alone():
    rng = np.random.default_rng(0)
    clusters = np.char.add("ST", rng.geometric(0.02, 400).astype(str))
    order = rng.permutation(400)
    folds = m.lineage_folds(clusters, seed=1)
    assert_array_equal(m.lineage_folds(clusters[order], seed=1), folds[order])
    assert (m.lineage_folds(clusters, seed=2) != folds).any()


def test_folds_are_the_same_with_every_version_of_the_libraries():
    assert m.lineage_folds(range(12)).tolist() == [1, 3, 2, 1, 3, 0, 0, 2, 4, 1, 4, 0]
