"""Ranking, triage and thresholds."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pytest import approx
from scipy import stats

from evalkit import metrics as m


@pytest.mark.parametrize("sign", [1, -1])
def test_ranking_matches_references(table, sign):
    given, (truth, score) = ((labels, sign * signal) for labels, signal in table)
    events, normals = score[truth == 1], score[truth == 0]
    assert m.roc_auc(*given) == approx(np.mean((np.sign(events[:, None] - normals) + 1) / 2))
    assert m.ks_statistic(*given) == approx(stats.ks_2samp(events, normals).statistic)
    assert m.average_precision(*given) == approx(np.mean([truth[score >= s].mean() for s in events]))
    for row in m.roc_curve(*given).itertuples():
        assert row.fpr == approx(np.mean(normals >= row.threshold))
        assert row.recall == approx(np.mean(events >= row.threshold))
    cuts = np.unique(score)[::-1]
    expected = [(truth[score >= cut].mean(), np.mean(events >= cut), cut) for cut in cuts]
    assert_allclose(m.precision_recall_curve(*given)[["precision", "recall", "threshold"]], expected)


def test_gini_and_break_even():
    assert m.gini(0.76) == approx(0.52)
    assert (m.break_even(3, 3), m.break_even(1, 9)) == approx((0.5, 0.1))
    assert np.isnan(m.break_even(0, 0))


@pytest.mark.parametrize(
    "pair", [([], []), ([1], [2]), ([0, 0, 0], [1, 2, 3]), ([1, 0, 1], [2, 2, 2]), ([1, 0], [np.nan, 1])]
)
def test_nothing_to_rank(pair):
    assert np.isnan([score(*pair) for score in (m.roc_auc, m.ks_statistic, m.average_precision)]).all()
    assert np.isnan([score(*pair, [0.1, 1]) for score in (m.cumulative_gains, m.lift)]).all()
    assert all(curve(*pair).empty for curve in (m.roc_curve, m.precision_recall_curve, m.score_bands))


def test_gains_average_over_every_order_of_the_ties():
    truth, score = np.array([1, 0, 1, 0, 0, 1]), np.array([3, 2, 2, 0, 0, 0])
    orders = [list(o) for o in itertools.permutations(range(6)) if (np.diff(score[list(o)]) <= 0).all()]
    gains = np.mean([np.cumsum(truth[order]) / 3 for order in orders], axis=0)
    shares = np.arange(1, 7) / 6
    assert_allclose(m.cumulative_gains([*truth, np.nan], [*score, 9], shares), gains)
    assert_allclose(m.lift(truth, score, [0, *shares]), [np.nan, *gains / shares])


def test_bands_partition_the_samples(table):
    given, (truth, score) = table
    bands = m.score_bands(*given)
    assert 3 < len(bands) <= 10 and bands["n"].sum() == len(truth)
    assert bands["score_to"].iloc[-1] == 0
    above = np.inf
    for band in bands.itertuples():
        inside = truth[(band.score_from <= score) & (score <= band.score_to)]
        assert (band.n, band.events, band.rate) == approx((len(inside), inside.sum(), inside.mean()))
        assert (band.rate_low, band.rate_high) == approx(m.wilson(inside.sum(), len(inside)))
        assert band.inversion == (band.rate > above)
        above = band.rate


def test_untied_bands_are_even_and_inversions_are_marked():
    bands = m.score_bands([0, 0, 1, 1, 0, 1, 1, 1], range(8), bands=4)
    assert list(bands["n"]) == [2] * 4
    assert list(bands["inversion"]) == [False, False, True, False]


def test_sweep_calls_scores_at_the_threshold(table):
    given, (truth, score) = table
    cuts = [-1, 0, 0.5, 0.55, score.max(), np.inf]
    expected = [m.count(truth, score >= cut).cells for cut in cuts]
    assert_array_equal(m.threshold_sweep(*given, cuts).cells.T, expected)


def test_no_threshold_is_not_a_threshold_that_misses_everything():
    assert_array_equal(m.threshold_sweep([1, 1, 0], [3, 2, 1], [np.nan, 3]).fnr, [np.nan, 0.5])
    assert np.isnan(m.threshold_sweep([], [], [1]).mcc).all()


@pytest.mark.parametrize(("n", "target"), [(70, 0.05), (400, 0.05), (1000, 0.2)])
def test_proposal_matches_its_definition(n, target):
    # For independent carriers the jackknife's d is n / (n - 1), and nu is n - 1.
    q = n / (n - 1) * (stats.t.ppf(0.95, n - 1) / stats.norm.ppf(0.95)) ** 2
    ranks = np.arange(1, n + 1)
    k = ranks[stats.beta.ppf(0.95, (ranks - 1) / q + 1, (n - ranks + 1) / q) <= target].max()
    scores = np.random.default_rng(0).permutation([*ranks, np.nan])
    assert m.propose_threshold(scores, fnr_target=target) == k


def test_too_few_carriers_give_no_proposal():
    assert np.isnan([m.propose_threshold(np.arange(n)) for n in (0, 1, 5, 58)]).all()


def test_a_proposal_needs_ten_lineages():
    scores = np.arange(2000)
    assert np.isnan([m.propose_threshold(scores, scores % lineages) for lineages in (1, 9)]).all()
    assert 0 < m.propose_threshold(scores, scores % 10) < 100


def test_tied_carriers_are_called_by_the_proposal():
    assert m.propose_threshold([0] * 30 + [1] * 170) == 0


@pytest.mark.parametrize("shared", [0, 0.3])
def test_proposal_meets_its_target(shared):
    rng = np.random.default_rng(0)
    clusters = np.repeat(np.arange(100), np.ceil(100 / np.arange(1, 101)).astype(int))
    scores = np.sqrt(shared) * rng.normal(size=(400, 100))[:, clusters]
    scores += np.sqrt(1 - shared) * rng.normal(size=scores.shape)
    cuts = np.array([m.propose_threshold(row, clusters if shared else None) for row in scores])
    proposed, limit = cuts[~np.isnan(cuts)], stats.norm.ppf(0.05)
    assert len(proposed) > 200
    assert np.mean(proposed <= limit) >= 0.9
    assert np.mean(np.quantile(scores, 0.05, axis=1) <= limit) < 0.6
