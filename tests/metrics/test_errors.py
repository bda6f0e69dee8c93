"""The search for explanations and the choice of a cut-off, against scipy, scikit-learn and brute force."""

import numpy as np
import pytest
from scipy import stats
from scipy.sparse import csc_array
from sklearn.metrics import matthews_corrcoef

from evalkit.metrics import errors


def matrix(*columns):
    return errors.Traits(np.arange(len(columns[0])), csc_array(np.array(columns, dtype=float)))


def table_of(has, wrong):
    return [[np.sum(has & wrong), np.sum(has & ~wrong)], [np.sum(~has & wrong), np.sum(~has & ~wrong)]]


def g_statistic(table):
    return stats.chi2_contingency(table, correction=False, lambda_="log-likelihood").statistic


def slow_search(traits, wrong):
    """The method as the manual states it, one trait at a time."""
    found = []
    while len(found) < 5:
        tables = {i: table_of(has, wrong) for i, has in enumerate(traits.T) if 3 <= has.sum() < len(has)}
        deviances = {
            i: g_statistic([[a, b], [c, d]])
            for i, ((a, b), (c, d)) in tables.items()
            if a >= 3 and a * (c + d) >= 2 * c * (a + b)
        }
        if not deviances:
            break
        best = max(deviances, key=deviances.get)
        p = stats.fisher_exact(tables[best], alternative="greater").pvalue
        if p * len(tables) > 0.05:
            break
        same = wrong & traits[:, best]
        close = {i for i in deviances if deviances[i] >= deviances[best] - 6 and traits[same, i].mean() >= 0.8}
        found.append((best, same.sum(), traits[:, best].sum(), p, p * len(tables), close - {best}))
        traits, wrong = traits[~traits[:, best]], wrong[~traits[:, best]]
    return found


@pytest.mark.parametrize("seed", range(12))
def test_the_search_equals_a_slow_one(seed):
    rng = np.random.default_rng(seed)
    traits = rng.random((600, 20)) < rng.uniform(0.005, 0.1, 20)
    traits[:, 19] = traits[:, 0] ^ (rng.random(600) < 0.003)
    wrong = rng.random(600) < np.where(traits[:, : 1 + seed].any(axis=1), 0.7, 0.02)
    among = rng.random(600) < 0.9
    found = errors.search([matrix(*traits.T[:7]), matrix(*traits.T[7:])], wrong, among, np.arange(600))
    expected = slow_search(traits[among], wrong[among])
    assert [(e.trait, e.n_errors, e.n, set(e.alternatives)) for e in found] == [(*e[:3], e[5]) for e in expected]
    assert np.ravel([(e.p, e.p_adjusted) for e in found]) == pytest.approx(
        np.ravel([e[3:5] for e in expected]), 1e-9, 0
    )
    assert found or seed < 2


@pytest.mark.parametrize("n_rows", [50, 5000])
def test_few_samples_of_a_large_matrix_are_counted_as_many_are(n_rows):
    rng = np.random.default_rng(0)
    has, codes = rng.random((60, 5000)) < 0.5, rng.integers(5000, size=5000)
    traits = errors.Traits(codes, csc_array(has.astype(np.float32)), counted=np.arange(60) > 0)
    assert traits.holding(np.arange(n_rows)).tolist() == [0, *has[1:, codes[:n_rows]].sum(axis=1)]


def test_deviance_is_the_g_statistic():
    assert errors.deviance(*np.array([8.0, 10, 5, 90])) == pytest.approx(g_statistic([[8, 2], [5, 85]]))


def test_a_trait_of_two_samples_or_of_all_is_never_named():
    wrong = np.arange(1000) < 2
    assert errors.search([matrix(wrong, np.ones(1000))], wrong, np.ones(1000, dtype=bool), np.arange(1000)) == []


def test_the_tests_within_and_across_lineages_by_worked_values():
    # Two lineages, each with its carriers (wrong, right) and its other samples (wrong, right).
    sizes = [4, 1, 1, 4, 3, 1, 0, 6]
    has, wrong = np.repeat([True, True, False, False] * 2, sizes), np.repeat([True, False] * 4, sizes)
    within, across = errors.lineage_tests(has, wrong, np.repeat([0, 2], 10))
    excess, variance = (4 - 2.5) + (3 - 1.2), 5 * 5 * 5 * 5 / 900 + 4 * 6 * 3 * 7 / 900
    assert within == pytest.approx(stats.norm.sf((excess - 0.5) / np.sqrt(variance)))
    # With 45% carriers and 40% wrong, the four kinds of sample score 0.33, -0.22, -0.27 and 0.18.
    assert across == pytest.approx(stats.norm.sf((1.55 + 1.85) / np.hypot(1.55, 1.85)))


def test_a_trait_is_beyond_lineage_only_if_other_clones_or_its_own_clone_show_it():
    sample = np.arange(2000)
    lineages, everyone = sample // 50, np.ones(2000, dtype=bool)

    def beyond(has, lineages=lineages):
        (found,) = errors.search([matrix(has)], has, everyone, lineages)
        return found.beyond_lineage

    assert not beyond(lineages < 2)
    assert beyond(sample < 25)
    assert beyond(lineages < 15)
    assert not beyond(sample < 25, np.full(2000, -1))


def test_a_called_allele_is_tested_among_the_calls_and_names_what_would_have_explained_it():
    sample = np.arange(1000)
    true_calls, wrong = sample >= 800, sample < 42
    usual, odd = true_calls | np.isin(sample, [40, 41]), sample < 40
    traits = matrix(sample % 2, sample < 45, sample < 20)
    (found,) = errors.search([traits], wrong, ~true_calls, sample % 30, (matrix(usual, odd), true_calls))
    assert (found.trait, found.n_errors, found.n, found.alternatives) == (4, 40, 40, [1])
    assert found.rate_elsewhere == 2 / 202
    assert found.p == pytest.approx(stats.fisher_exact([[40, 0], [2, 200]], alternative="greater").pvalue, 1e-9, 0)


def test_a_called_allele_that_is_mostly_right_explains_nothing():
    sample = np.arange(1000)
    true_calls, wrong = sample >= 500, sample < 40
    alleles = matrix(wrong | (sample >= 950), true_calls & (sample < 950))
    assert errors.search([matrix(sample % 2)], wrong, ~true_calls, sample, (alleles, true_calls)) == []


def test_what_the_signal_says():
    # The true positives' 25th percentile is 2. With the false calls, the true normals' 75th is 0.1.
    hits, normals = [1, 2, 3, 4, 5], [0.0] * 5 + [0.1] * 10
    false_calls, misses = [0.49, 0.5, 2, np.nan], [0.5, 0.2, 0.1]
    sizes = [5, 15, 4, 3]
    truth, call = np.repeat([1.0, 0, 0, 1], sizes), np.repeat([1.0, 0, 1, 0], sizes)
    score = np.r_[hits, normals, false_calls, misses]
    words = errors.signal_says(truth, call, score, score >= 0.5).tolist()
    assert words == [""] * 20 + ["truth", "borderline", "call", ""] + ["truth", "borderline", "call"]
    assert "truth" not in errors.signal_says(truth, call, score, score * np.nan)
    assert errors.signal_says(truth[1:], call[1:], score[1:], score[1:] >= 0.5).tolist()[-7:-3] == [""] * 4


@pytest.mark.parametrize("seed", range(6))
def test_the_best_cutoff_equals_brute_force(seed):
    rng = np.random.default_rng(seed)
    truth = (rng.random(60) < 0.3) * 1.0
    score = (truth + rng.normal(0, 0.6, 60)).round(seed % 2 + 1)
    values = np.unique(score)
    midpoints = (values[1:] + values[:-1]) / 2
    best = midpoints[np.argmax([round(matthews_corrcoef(truth, score >= cut), 12) for cut in midpoints])]
    assert errors.best_cutoff(np.sort(score[truth == 1]), np.sort(score[truth == 0])) == best


@pytest.mark.parametrize(("events", "normals"), [([], [1]), ([1, 2], []), ([1], [1]), ([1], [2])])
def test_there_is_no_cutoff_without_an_order(events, normals):
    assert np.isnan(errors.best_cutoff(np.array(events), np.array(normals)))


def test_each_fold_is_called_at_the_cutoff_of_the_others():
    truth, score = np.array([0.0, 1, 0, 1, 0]), np.array([1.0, 2, 3, 8, 0])
    cutoff, calls = errors.cross_fitted_cutoff(truth, np.ones(5), score, np.array([0, 0, 1, 1, 2]))
    assert (cutoff, calls.tolist()) == (1.5, [0, 0, 1, 1, 0])
    _, calls = errors.cross_fitted_cutoff(truth, np.ones(5), score, np.array([1, 0, 1, 0, 1]))
    assert calls.tolist() == [1] * 5
