"""Intervals for these lineages and for new ones."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pytest import approx
from scipy import stats

from evalkit import metrics as m

TEN_STS = np.column_stack(
    [
        [40, 5, 20, 0, 8, 3, 0, 6, 1, 0],
        [2, 9, 0, 1, 0, 1, 0, 0, 0, 1],
        [1, 0, 6, 0, 0, 1, 0, 0, 0, 0],
        [57, 46, 14, 29, 12, 15, 10, 4, 4, 4],
    ]
)


def test_wilson_matches_scipy():
    assert m.wilson(8, 91) == approx((0.04522, 0.16399), abs=5e-6)
    for x, n in [(0, 1), (0, 10), (3, 10), (10, 10), (7, 40_000)]:
        assert m.wilson(x, n) == approx(tuple(stats.binomtest(x, n).proportion_ci(method="wilson")))
    n = np.arange(1, 500)
    assert (m.wilson(0 * n, n)[0] == 0).all() and (m.wilson(n, n)[1] == 1).all()
    assert np.isnan(m.wilson(0, 0)).all()


def test_intervals_for_these_lineages():
    counts = m.Counts(83, 14, 8, 195)
    assert m.mcc_interval(counts) == approx((0.750, 0.886), abs=0.004)
    assert m.mcc_interval(counts, seed=1) != m.mcc_interval(counts)
    assert m.intervals(counts) == {
        "mcc": m.mcc_interval(counts),
        "fnr": m.wilson(8, 91),
        "fpr": m.wilson(14, 209),
        "ppv": m.wilson(83, 97),
    }


def test_mcc_boundary_rules():
    low, high = m.mcc_interval(m.Counts(20, 0, 0, 20))
    assert low < 0.9 and high == 1
    assert m.mcc_interval(m.Counts(20, 1, 0, 20))[1] == 1 > m.mcc_interval(m.Counts(20, 1, 1, 20))[1]
    assert m.mcc_interval(m.Counts(0, 20, 20, 0))[0] == -1
    assert np.isnan(m.mcc_interval(m.Counts(0, 3, 0, 20))).all()


def test_worked_values_for_new_lineages():
    by_st = m.Counts(*TEN_STS.T)
    limits = m.lineage_intervals(by_st)
    assert (by_st.total().mcc, *limits["mcc"]) == approx((0.83056, 0.39606, 0.95961), abs=5e-6)
    assert (by_st.total().fnr, *limits["fnr"]) == approx((0.08791, 0.00669, 0.57988), abs=5e-6)


def test_new_lineages_need_ten_with_an_evaluated_sample():
    padded = np.r_[TEN_STS, np.zeros((3, 4))]
    assert m.lineage_intervals(m.Counts(*padded.T)) == m.lineage_intervals(m.Counts(*TEN_STS.T))
    for too_few in (m.Counts(*padded[1:].T), m.count_by([], [], [])):
        assert np.isnan(list(m.lineage_intervals(too_few).values())).all()


def test_new_lineages_hold_these_lineages_on_sparse_tables():
    rng = np.random.default_rng(0)
    for _ in range(100):
        cells = rng.poisson(rng.choice([0, 0.1, 1, 20], (4, 1)), (4, 12))
        cells[rng.choice([0, 3])] += 1
        by_st = m.Counts(*cells)
        wide = m.lineage_intervals(by_st)
        for score, (low, high) in m.intervals(by_st.total()).items():
            estimate = getattr(by_st.total(), score)
            if np.isnan(estimate):
                assert np.isnan([low, high, *wide[score]]).all()
            else:
                assert -1 <= wide[score][0] <= low <= estimate <= high <= wide[score][1] <= 1


def test_a_rate_whose_samples_share_one_lineage_has_one_degree_of_freedom():
    cells = np.array([[90, 0, 10, 0]] + [[0, 0, 0, 5]] * 9)
    q = (stats.t.ppf(0.975, 1) / stats.norm.ppf(0.975)) ** 2
    assert m.lineage_intervals(m.Counts(*cells.T))["fnr"] == approx(m.wilson(10 / q, 100 / q))


def test_mcc_limits_match_a_dirichlet_sample():
    cells = np.array([12, 5, 3, 80])
    draws = m.Counts(*stats.dirichlet(cells + 0.5).rvs(200_000, random_state=0).T)
    assert m.mcc_interval(m.Counts(*cells)) == approx(np.quantile(draws.mcc, [0.025, 0.975]), abs=0.01)


def test_many_tables_get_the_limits_of_each():
    tables = np.random.default_rng(0).poisson([2, 0.5, 0.5, 3], (200, 4))
    together = m.intervals(m.Counts(*tables.T), seed=3)
    each = [m.intervals(m.Counts(*cells), seed=3) for cells in tables]
    for score, limits in together.items():
        assert_array_equal(np.transpose(limits), [one[score] for one in each])
    assert np.shape(m.mcc_interval(m.count_by([], [], []))) == (2, 0)


@pytest.mark.parametrize("seed", range(3))
def test_each_group_gets_the_lineage_limits_of_its_own_samples(seed):
    rng = np.random.default_rng(seed)
    groups = rng.choice([-1, 0, 1, 3, 4], 600, p=[0.1, 0.01, 0.5, 0.3, 0.09])
    clusters = rng.geometric(0.08, 600)
    truth = np.where(groups == 4, 0, rng.choice([0, 1, np.nan], 600, p=[0.6, 0.3, 0.1]))
    call = np.where(rng.random(600) < np.where(clusters == 2, 0.7, 0.05), 1 - truth, truth)
    together = m.lineage_intervals_by(truth, call, clusters, groups, n_groups=6)
    for group in range(6):
        inside = groups == group
        alone = m.lineage_intervals(m.count_by(truth[inside], call[inside], clusters[inside]))
        for score, (low, high) in together.items():
            assert_allclose((low[group], high[group]), alone[score])
    assert list(np.isnan(together["mcc"][0])) == [True, False, True, False, True, True]
    assert np.shape(m.lineage_intervals_by([], [], [], [], n_groups=2)["fnr"]) == (2, 2)


def test_the_ppv_band_matches_draws_of_recall_and_fpr():
    prevalence = np.array([0.002, 0.02, 0.5, 1])
    recall = stats.beta(83.5, 8.5).rvs((100_000, 1), random_state=0)
    fpr = stats.beta(14.5, 195.5).rvs((100_000, 1), random_state=1)
    ppv = recall * prevalence / (recall * prevalence + fpr * (1 - prevalence))
    assert_allclose(
        m.ppv_band(m.Counts(83, 14, 8, 195), prevalence), np.quantile(ppv, [0.025, 0.975], axis=0), rtol=0.04
    )


def test_no_false_call_in_a_small_cohort_does_not_promise_a_high_ppv():
    low, high = m.ppv_band(m.Counts(20, 0, 0, 50), 0.02)
    assert low < 0.35 and high == 1
    assert np.isnan(m.ppv_band(m.Counts(0, 0, 5, 50), 0.02)).all()
