"""Flagged clones, changes in errors, and adjusted p-values."""

import numpy as np
from numpy.testing import assert_allclose
from pytest import approx
from scipy import stats

from evalkit import metrics as m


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


def test_the_regression_test_matches_scipy():
    introduced, fixed = np.array([(45, 3), (3, 45), (0, 4), (4, 0), (7, 7), (5200, 5000)]).T
    expected = [stats.binomtest(a, a + b, alternative="greater").pvalue for a, b in zip(introduced, fixed, strict=True)]
    assert_allclose(m.regression_p(introduced, fixed), expected)
    assert m.regression_p(0, 0) == 1
