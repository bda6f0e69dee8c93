"""Copy-number error and conformal intervals."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pytest import approx
from scipy import stats
from sklearn import metrics as sk

from evalkit import metrics as m


@pytest.mark.parametrize("seed", range(2))
def test_errors_match_references(seed):
    rng = np.random.default_rng(seed)
    measured = rng.poisson(2, 200).astype(float)
    predicted = np.abs(rng.normal(0.7 * measured, 0.5)).round(1)
    measured[:10], predicted[5:20] = np.nan, np.nan
    given, (true, guess) = (measured, predicted), (measured[20:], predicted[20:])
    assert m.mae(*given) == approx(sk.mean_absolute_error(true, guess))
    assert m.rmse(*given) == approx(sk.root_mean_squared_error(true, guess))
    assert m.r_squared(*given) == approx(sk.r2_score(true, guess))
    assert m.mape(*given) == approx(sk.mean_absolute_percentage_error(true[true > 0], guess[true > 0]))
    bias, spread = np.mean(guess - true), stats.tstd(guess - true)
    assert m.bland_altman(*given) == approx((bias, *stats.norm.interval(0.95, bias, spread)))
    (factor,), *_ = np.linalg.lstsq(guess[:, None], true)
    assert m.scale_factor(*given) == approx(factor)
    assert_allclose(m.fit_scale(*given)(predicted), factor * predicted)


def test_worse_than_the_mean_is_negative():
    assert m.r_squared([1, 2, 3], [3, 2, 1]) == -3


def test_degenerate_errors():
    scores = m.mae, m.rmse, m.r_squared, m.mape, m.scale_factor
    assert np.isnan([*(score([], []) for score in scores), *m.bland_altman([], [])]).all()
    assert np.isnan(m.r_squared([0.1] * 3, [1, 2, 3]))
    assert np.isnan(m.mape([0, 0], [1, 2]))
    assert np.isnan(m.scale_factor([1, 2], [0, 0]))
    assert_array_equal(m.fit_scale([1, 2], [0, 0])([3]), [3])
    assert_array_equal(m.bland_altman([1], [3]), [2, np.nan, np.nan])


@pytest.mark.parametrize("percent", [55, 90, 95])
def test_conformal_rank_is_exact(percent):
    for n in range(120):
        rank = -(-(n + 1) * percent // 100)
        residuals = [np.nan, *(np.arange(n, 0, -1) * (-1) ** np.arange(n))]
        assert m.conformal_quantile(residuals, level=percent / 100) == (rank if rank <= n else np.inf)


def test_conformal_limits_on_both_scales():
    calibration, new = ([1.9] * 9, [0.9] * 9), [0, 3.9, np.nan]
    assert_allclose(m.conformal_interval(*calibration, new), [[0, 2.9, np.nan], [1, 4.9, np.nan]])
    assert_allclose(m.conformal_interval(*calibration, new, scale="log"), [[0, 1.9, np.nan], [0.1, 7.9, np.nan]])
    for scale in ("absolute", "log"):
        assert_array_equal(m.conformal_interval([1] * 8, [2] * 8, [3], scale=scale), [[0], [np.inf]])


@pytest.mark.parametrize("option", [{"level": 0}, {"level": 90}, {"scale": "sqrt"}])
def test_bad_conformal_options(option):
    with pytest.raises(ValueError, match="must be"):
        m.conformal_interval([1], [1], [1], **option)


@pytest.mark.parametrize("dtype", [object, "str", "string", "category"])
def test_small_new_and_missing_groups_are_unbounded(dtype):
    groups = pd.Series(["ST1"] * 9 + [None] * 9 + ["ST2"], dtype=dtype)
    new_groups = pd.Series(["ST1", "ST2", "ST3", None], dtype=dtype)
    limits = m.conformal_interval_by_group([1] * 19, [2] * 19, groups, [5] * 4, new_groups)
    assert_array_equal(limits, [[4, 0, 0, 0], [6, np.inf, np.inf, np.inf]])
    assert np.size(m.conformal_interval_by_group([], [], [], [], [])) == 0


def test_coverage_includes_the_limits():
    assert m.coverage([0.1 + 0.2, 1, 5, np.nan], [0, 1, 0, 0], [0.3, np.inf, 4, 1]) == approx(2 / 3)
    assert np.isnan(m.coverage([], [], []))


@pytest.mark.parametrize("scale", ["absolute", "log"])
def test_group_wise_calibration_mends_a_noisy_group(scale):
    rng = np.random.default_rng(0)
    noisy = np.tile(np.arange(20_000) < 2000, (2, 1))
    predicted = rng.lognormal(0.7, 0.4, noisy.shape)
    measured = predicted * rng.lognormal(0, np.where(noisy, 0.5, 0.1))

    def covered(limits):
        groups = slice(None), noisy[1], ~noisy[1]
        return [m.coverage(measured[1][rows], limits[0][rows], limits[1][rows]) for rows in groups]

    overall, in_noisy, _ = covered(m.conformal_interval(measured[0], predicted[0], predicted[1], scale=scale))
    assert overall == approx(0.9, abs=0.01)
    assert in_noisy < 0.6
    mended = m.conformal_interval_by_group(measured[0], predicted[0], noisy[0], predicted[1], noisy[1], scale=scale)
    assert covered(mended) == approx([0.9] * 3, abs=0.03)
