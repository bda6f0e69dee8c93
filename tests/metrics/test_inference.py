"""Intervals, flagged clones and paired comparisons."""

import itertools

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


def delta_variance(statistic, cells):
    steps = 1e-5 * np.eye(len(cells))
    gradient = np.array([statistic(cells + step) - statistic(cells - step) for step in steps]) / 2e-5
    return np.sum(cells * gradient**2)


def jackknife(left_out):
    return (len(left_out) - 1) / len(left_out) * np.sum((left_out - np.mean(left_out)) ** 2)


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


def test_fisher_matches_scipy():
    rng = np.random.default_rng(0)
    n, other_n = rng.integers(1, 60, 60), rng.choice([0, 3, 200, 40_000], 60)
    errors, other_errors = rng.integers(0, n + 1), rng.binomial(other_n, rng.choice([0, 0.02, 0.5, 1], 60))
    expected = [
        stats.fisher_exact([[a, b - a], [c, d - c]], alternative="greater").pvalue
        for a, b, c, d in zip(errors, n, other_errors, other_n, strict=True)
    ]
    assert_allclose(m.fisher_excess(errors, n, other_errors, other_n), expected, rtol=1e-7)


def test_adjusted_p_values_with_ties_and_nan():
    p = np.random.default_rng(0).random(40).round(1) ** 6
    holm = [min(1, max(b * np.sum(p >= b) for b in p[p <= a])) for a in p]
    for adjust, expected in [(m.benjamini_hochberg, stats.false_discovery_control(p)), (m.holm, holm)]:
        assert_allclose(adjust(np.insert(p, 3, np.nan)), np.insert(expected, 3, np.nan))
        assert len(adjust([])) == 0


def test_flags_need_five_samples_significance_and_size():
    errors, n = np.array([(4, 4), (5, 5), (10, 20), (300, 4000), (1, 6), (0, 50)]).T
    table = m.flag_groups(errors, n, [500] * 6, [10_000] * 6)
    assert list(table["flagged"]) == [False, True, True, False, False, False]
    assert table.loc[0, ["odds_ratio", "p", "q"]].isna().all()
    assert_allclose(table["q"][1:], stats.false_discovery_control(table["p"][1:]))
    assert table["odds_ratio"][2] == approx(9500.5 / 500.5)
    assert table["q"][3] < 0.05 and table["odds_ratio"][4] > 2
    assert m.flag_groups([], [], [], []).empty
    assert not m.flag_groups([5], [5], [0], [0])["flagged"][0]


def two_callers(seed, n=300):
    rng = np.random.default_rng(seed)
    clusters = rng.geometric(0.15, n)
    truth = (rng.random(n) < 0.4).astype(float)
    a = np.where(rng.random(n) < np.where(clusters == 2, 0.8, 0.1), 1 - truth, truth)
    b = np.where(rng.random(n) < 0.1, 1 - truth, truth)
    for labels in (truth, a, b):
        labels[rng.random(n) < 0.05] = np.nan
    return truth, a, b, clusters


@pytest.mark.parametrize("clustered", [True, False])
def test_paired_comparison_matches_its_definition(clustered):
    given = two_callers(0)
    cells = m.paired_cells(*given[:3], given[3] if clustered else None)
    truth, a, b, clusters = np.array(given)[:, ~np.isnan(given).any(axis=0)]
    clusters = clusters if clustered else np.arange(len(truth))
    names, sizes = np.unique(clusters, return_counts=True)
    kinds = np.array(list(itertools.product([0, 1], repeat=3)))

    def difference(rows):
        return np.corrcoef(truth[rows], b[rows])[0, 1] - np.corrcoef(truth[rows], a[rows])[0, 1]

    def weighted_difference(weights):
        cov = np.cov(kinds.T, aweights=weights)
        return cov[0, 2] / np.sqrt(cov[0, 0] * cov[2, 2]) - cov[0, 1] / np.sqrt(cov[0, 0] * cov[1, 1])

    total = np.array([np.sum((np.c_[truth, a, b] == kind).all(axis=1)) for kind in kinds])
    assert_array_equal(cells.sum(axis=1), total)
    floor = delta_variance(weighted_difference, total + 0.25)
    variance = max(jackknife([difference(clusters != name) for name in names]), floor)
    half = stats.t.ppf(0.975, sizes.sum() ** 2 / np.sum(sizes**2) - 1) * np.sqrt(variance)
    assert_allclose(m.mcc_difference(cells), difference(slice(None)) + np.array([0, -half, half]))

    for truth_class in (0, 1):
        change = ((a != truth) * 1 - (b != truth)) * (truth == truth_class)
        by_cluster = np.array([change[clusters == name].sum() for name in names])
        p = stats.chi2.sf(by_cluster.sum() ** 2 / np.sum(by_cluster**2), 1)
        expected = np.sum(change == 1), np.sum(change == -1), p
        assert m.error_change(cells, truth_class=truth_class) == approx(expected)


def test_identical_calls_keep_the_variance_floor():
    truth, a, _, clusters = two_callers(1)
    cells = m.paired_cells(truth, a, a, clusters)
    estimate, low, high = m.mcc_difference(cells)
    assert estimate == 0 and low == -high < -0.001
    assert m.error_change(cells, truth_class=1) == (0, 0, 1)


def test_a_gain_within_one_lineage_is_no_evidence():
    truth, clusters = np.repeat([1, 0], 50), np.r_[np.zeros(50), np.arange(1, 51)]
    cells = m.paired_cells(truth, truth * (np.arange(100) < 10), truth, clusters)
    assert m.error_change(cells, truth_class=1) == approx((40, 0, stats.chi2.sf(1, 1)))
    assert m.mcc_difference(cells).low < 0 < m.mcc_difference(cells).estimate


def test_an_untyped_sample_is_its_own_cluster():
    cells = m.paired_cells([1] * 5, [1] * 5, [1] * 5, ["ST1", None, "ST1", np.nan, None])
    assert list(cells.sum(axis=0)) == [2, 1, 1, 1]


def test_degenerate_pairs():
    for labels in ([], [0, 0, 0], [np.nan]):
        cells = m.paired_cells(labels, labels, labels)
        assert np.isnan([*m.mcc_difference(cells), m.error_change(cells, truth_class=1).p]).all()
    one_cluster = m.paired_cells([1, 0], [0, 0], [1, 0], ["ST1", "ST1"])
    assert_array_equal(m.mcc_difference(one_cluster), [1, np.nan, np.nan])
