"""Differences between callers, seeds, and the plateau."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pytest import approx
from scipy import stats
from sklearn import metrics as sk

from evalkit import metrics as m


def delta_variance(statistic, cells):
    steps = 1e-5 * np.eye(len(cells))
    gradient = np.array([statistic(cells + step) - statistic(cells - step) for step in steps]) / 2e-5
    return np.sum(cells * gradient**2)


def jackknife(left_out):
    return (len(left_out) - 1) / len(left_out) * np.sum((left_out - np.mean(left_out)) ** 2)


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
    expected = difference(slice(None)) + np.array([0, -half, half])
    assert_allclose(m.mcc_difference(cells), np.minimum(expected, 1 - sk.matthews_corrcoef(truth, a)))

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


def seeded_callers(k_a, k_b, n=240):
    """Truth, two callers whose seeds differ in their error rates, and lineages."""
    rng = np.random.default_rng(k_a + 10 * k_b)
    truth = (rng.random(n) < 0.4).astype(float)
    clusters = rng.geometric(0.25, n)
    a = np.where(rng.random((k_a, n)) < rng.uniform(0.02, 0.2, (k_a, 1)) + 0.6 * (clusters == 2), 1 - truth, truth)
    b = np.where(rng.random((k_b, n)) < rng.uniform(0.02, 0.2, (k_b, 1)), 1 - truth, truth)
    return truth, a, b, clusters


def weighted_score(score, truth, call, weights):
    if score == "mcc":
        cov = np.cov(truth, call, aweights=weights)
        return cov[0, 1] / np.sqrt(cov[0, 0] * cov[1, 1])
    inside = truth == (score == "fnr")
    return np.average((call != truth)[inside], weights=weights[inside])


@pytest.mark.parametrize("score", ["mcc", "fnr", "fpr"])
@pytest.mark.parametrize(("k_a", "k_b"), [(1, 1), (3, 2), (1, 4)])
@pytest.mark.parametrize("clustered", [True, False])
def test_seeded_differences_match_their_definition(score, k_a, k_b, clustered):
    truth, a, b, clusters = seeded_callers(k_a, k_b, n=240 if clustered else 60)
    n = len(truth)
    clusters = clusters if clustered else np.arange(n)
    # The eight kinds of sample are appended, to carry the floor's smoothing.
    kinds = np.array(list(itertools.product([0, 1], repeat=3))).T
    every_truth = np.r_[truth, kinds[0]]

    def scores(weights, added=0):
        return [
            np.array(
                [
                    weighted_score(score, every_truth, np.r_[call, kind], np.r_[weights, np.zeros(8) + added])
                    for call in calls
                ]
            )
            for calls, kind in ((a, kinds[1]), (b, kinds[2]))
        ]

    def difference(weights, added=0):
        of_a, of_b = scores(weights, added)
        return of_b.mean() - of_a.mean()

    names = np.unique(clusters)
    floor = delta_variance(lambda weights: difference(weights[:n], weights[n:]), np.r_[np.ones(n), [0.25] * 8])
    sampling = max(floor, jackknife([difference(1.0 * (clusters != name)) for name in names]))
    counted = np.ones(n, dtype=bool) if score == "mcc" else truth == (score == "fnr")
    sizes = np.bincount(clusters[counted])
    parts = [(sampling, sizes.sum() ** 2 / np.sum(sizes**2) - 1)]
    of_a, of_b = scores(np.ones(n))
    if k_a > 1:
        parts += [(of_a.var(ddof=1) / k_a, k_a - 1), (of_b.var(ddof=1) / k_b, k_b - 1)]
    elif k_b > 1:
        parts += [(of_b.var(ddof=1) * (1 + 1 / k_b), k_b - 1)]
    variance = sum(part for part, _ in parts)
    dof = variance**2 / sum(part**2 / nu for part, nu in parts)
    estimate = difference(np.ones(n))
    possible = np.array([-1 if score == "mcc" else 0, 1]) - of_a.mean()
    limits = np.clip(stats.t.interval(0.95, dof, estimate, np.sqrt(variance)), *possible)
    p = 2 * stats.t.sf(abs(estimate) / np.sqrt(variance), dof)

    found = m.paired_difference(truth, a, b, clusters, score=score)
    assert found == approx((of_a.mean(), of_b.mean(), estimate, *limits, variance, dof, p))
    assert m.paired_differences(truth, a, b, clusters)[score] == found


def test_swapping_the_sides_or_shuffling_the_samples_changes_only_the_sign():
    truth, a, b, clusters = seeded_callers(3, 1)
    order = np.random.default_rng(0).permutation(len(truth))
    forward = m.paired_difference(truth, a, b, clusters)
    back = m.paired_difference(truth[order], b[:, order], a[:, order], clusters[order])
    assert (back.estimate, back.half_width, back.p) == approx((-forward.estimate, forward.half_width, forward.p))


def test_a_sample_that_one_seed_does_not_call_is_left_out_of_all():
    truth, a, b, clusters = seeded_callers(2, 2)
    a[1, :30] = np.nan
    found = m.paired_difference(truth, a, b, clusters)
    assert found == m.paired_difference(truth[30:], a[:, 30:], b[:, 30:], clusters[30:])
    assert found.b == approx(np.mean([sk.matthews_corrcoef(truth[30:], call[30:]) for call in b]))


def test_one_truth_class_leaves_only_its_own_rate():
    found = m.paired_differences([1] * 20, [0] * 10 + [1] * 10, [1] * 20)
    assert found["fnr"].estimate == -0.5 and found["fnr"].high < 0
    assert np.isnan([*found["mcc"], *found["fpr"]]).all()
    with pytest.raises(ValueError, match="score must be"):
        m.paired_difference([1], [1], [1], score="ppv")


def test_the_difference_of_two_gains_is_welchs_test():
    first, second = np.random.default_rng(0).normal([[0], [1]], [[1], [3]], (2, 12))
    gains = [m.PairedDifference(0, 0, x.mean(), variance=stats.sem(x) ** 2, dof=11) for x in (first, second)]
    found, welch = m.difference_of_gains(*gains), stats.ttest_ind(second, first, equal_var=False)
    assert (found.low, found.high, found.dof, found.p) == approx((*welch.confidence_interval(), welch.df, welch.pvalue))
    assert np.isnan(m.difference_of_gains(gains[0], m.PairedDifference(0, 1, 1)).low)


def test_the_mean_of_seeds_has_both_sources_of_width():
    scores = np.array([0.80, 0.83, 0.81, 0.86])
    students = stats.ttest_1samp(scores, 0).confidence_interval()
    assert m.seed_mean_interval(scores, scores, scores) == approx((0.825, *students))
    assert m.seed_mean_interval([0.8] * 3, [0.7] * 3, [0.85] * 3) == approx((0.8, 0.7, 0.85))
    assert m.seed_mean_interval([0.8], [0.7], [0.85]) == (0.8, 0.7, 0.85)
    assert m.seed_mean_interval([0.1, 0.5], [0, 0.4], [0.2, 0.6], score="fnr") == (0.3, 0, 1)
    assert np.isnan(m.seed_mean_interval([0.8, 0.9], [np.nan] * 2, [np.nan] * 2)[1:]).all()


FLAT, GAIN, WIDE, NO_LIMITS = (-0.01, 0.01), (0.03, 0.08), (-0.04, 0.06), (np.nan, np.nan)


def plateau_of(limits, call_rates=(1, 1, 1, 1), sizes=(5, 10, 20, 40), mcc_largest=0.8):
    gains = [m.PairedDifference(0, 0, (low + high) / 2, low, high) for low, high in limits]
    return m.plateau(sizes, gains, call_rates, mcc_largest=mcc_largest, margin=0.02)


@pytest.mark.parametrize(
    ("limits", "call_rates", "expected"),
    [
        ([FLAT, FLAT, FLAT], [1, 1, 1, 1], ("plateau", 0)),
        ([FLAT, GAIN, FLAT], [1, 1, 1, 1], ("plateau", 2)),
        ([FLAT, FLAT, FLAT], [0.43, 0.93, 0.94, 0.94], ("plateau", 1)),
        ([FLAT, FLAT, FLAT], [0.9, 0.9, 0.92, 0.94], ("still improving", None)),
        ([GAIN, GAIN, (0.001, 0.01)], [1, 1, 1, 1], ("plateau", 2)),
        ([GAIN, GAIN, GAIN], [1, 1, 1, 1], ("still improving", None)),
        ([FLAT, FLAT, WIDE], [1, 1, 1, 1], ("unresolved", None)),
        ([FLAT, FLAT, (-0.02, 0.02)], [1, 1, 1, 1], ("unresolved", None)),
        ([FLAT, FLAT, NO_LIMITS], [1, 1, 1, 1], ("unresolved", None)),
    ],
)
def test_plateau_verdicts(limits, call_rates, expected):
    assert plateau_of(limits, call_rates)[:2] == expected


def test_the_next_doubling_is_bounded():
    assert plateau_of([GAIN] * 3, sizes=[5, 10, 20, 80]).next_doubling_at_most == approx(0.04)
    assert plateau_of([GAIN] * 3, mcc_largest=0.97).next_doubling_at_most == approx(0.03)
    assert plateau_of([(-0.2, -0.1)] * 3).next_doubling_at_most == 0
    assert np.isnan(plateau_of([NO_LIMITS] * 3).next_doubling_at_most)
    assert np.isnan(plateau_of([GAIN] * 3, sizes=[0, 0, 0, 40]).next_doubling_at_most)
    with pytest.raises(ValueError, match="plateau needs"):
        plateau_of([GAIN] * 4)


@pytest.mark.parametrize("seed", range(20))
def test_the_limits_of_a_difference_are_possible(seed):
    rng = np.random.default_rng(seed)
    truth = np.arange(12) < 3
    a, b = (truth ^ (rng.random(12) < rng.choice([0, 0.3, 1])) for _ in "ab")
    for score, found in m.paired_differences(truth, a, b).items():
        assert found.low <= found.estimate <= found.high
        assert (-1 if score == "mcc" else 0) - 1e-12 <= found.a + found.low <= found.a + found.high <= 1 + 1e-12


def test_a_few_samples_without_an_error_show_no_plateau():
    def verdict(n):
        truth = np.arange(n) % 4 == 0
        gain = m.paired_difference(truth, truth, truth)
        assert gain.high == 0
        return m.plateau([1, 2], [gain], [1, 1], mcc_largest=1, margin=0.02).verdict

    assert (verdict(20), verdict(2000)) == ("unresolved", "plateau")


@pytest.mark.parametrize(("gain", "room"), [(0.004, 0.016), (0.015, 0.015), (-0.01, 0.03)])
def test_what_would_resolve_a_plateau(gain, room):
    half = stats.t.ppf(0.975, 20) * 0.02
    step = m.PairedDifference(0.8, 0.8 + gain, gain, variance=0.0004, dof=20)
    assert m.what_would_resolve(step, [0.8], [0.8], margin=0.02) == ("isolates", approx((half / room) ** 2))
    # Two seeds that are x apart add x² / 4 to the variance.
    assert m.what_would_resolve(step, [0.8, 0.828], [0.8, 0.8], margin=0.02)[0] == "isolates"
    assert m.what_would_resolve(step, [0.8, 0.829], [0.8, 0.8], margin=0.02)[0] == "seeds"
