"""Confusion counts, for two classes and for many."""

from decimal import Decimal

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pytest import approx
from sklearn import metrics as sk

from evalkit import metrics as m


def labels(seed, n=200):
    rng = np.random.default_rng(seed)
    truth = (rng.random(n) < 0.3).astype(float)
    call = np.where(rng.random(n) < 0.25, 1 - truth, truth)
    truth[rng.random(n) < 0.1] = np.nan
    call[rng.random(n) < 0.1] = np.nan
    return truth, call


@pytest.mark.parametrize("seed", range(3))
def test_scores_match_scikit_learn(seed):
    truth, call = labels(seed)
    counts = m.count(truth, call)
    known = ~np.isnan(truth + call)
    pair = truth[known], call[known]
    assert [counts.tn, counts.fp, counts.fn, counts.tp] == list(sk.confusion_matrix(*pair).ravel())
    expected = {
        "n": known.sum(),
        "mcc": sk.matthews_corrcoef(*pair),
        "recall": sk.recall_score(*pair),
        "fnr": 1 - sk.recall_score(*pair),
        "specificity": sk.recall_score(*pair, pos_label=0),
        "fpr": 1 - sk.recall_score(*pair, pos_label=0),
        "ppv": sk.precision_score(*pair),
        "precision": sk.precision_score(*pair),
        "npv": sk.precision_score(*pair, pos_label=0),
        "accuracy": sk.accuracy_score(*pair),
        "error_rate": sk.zero_one_loss(*pair),
        "f1": sk.f1_score(*pair),
        "balanced_accuracy": sk.balanced_accuracy_score(*pair),
        "prevalence": pair[0].mean(),
    }
    assert {score: getattr(counts, score) for score in expected} == approx(expected)
    assert counts.never_calling() == m.count(pair[0], np.zeros(known.sum()))


def test_count_by_is_count_within_each_group():
    truth, call = labels(0)
    groups = np.random.default_rng(1).choice([-1, 0, 1, 3], len(truth))
    by_group = m.count_by(truth, call, groups, n_groups=6)
    each = [m.count(truth[groups == g], call[groups == g]) for g in range(6)]
    assert_array_equal(by_group.cells.T, [counts.cells for counts in each])
    assert_allclose(by_group.mcc, [counts.mcc for counts in each])
    assert by_group.total() == m.count(truth[groups >= 0], call[groups >= 0])
    assert m.count_by([], [], []).cells.shape == (4, 0)


def test_mcc_survives_counts_that_overflow_int64():
    tp, fp, fn, tn = 4_000_000_000, 300_000_000, 200_000_000, 5_000_000_000
    exact = (tp * tn - fp * fn) / Decimal((tp + fp) * (tp + fn) * (tn + fp) * (tn + fn)).sqrt()
    assert m.Counts(*np.array([tp, fp, fn, tn], dtype=np.int64)).mcc == approx(float(exact), rel=1e-12)


@pytest.mark.parametrize(
    ("cells", "undefined"),
    [
        ((0, 2, 0, 5), {"mcc", "fnr", "recall", "f1", "balanced_accuracy"}),
        ((5, 0, 2, 0), {"mcc", "fpr", "specificity", "balanced_accuracy"}),
        ((0, 0, 2, 5), {"ppv"}),
        ((2, 5, 0, 0), {"npv"}),
    ],
)
def test_what_is_undefined(cells, undefined):
    scores = ["mcc", "fnr", "fpr", "ppv", "recall", "specificity", "npv", "f1", "balanced_accuracy"]
    assert {score for score in scores if np.isnan(getattr(m.Counts(*cells), score))} == undefined
    assert np.isnan([getattr(m.count([], []), score) for score in [*scores, "accuracy"]]).all()


def test_constant_calls_have_an_mcc_of_zero():
    assert m.Counts(0, 0, 2, 5).mcc == m.Counts(2, 5, 0, 0).mcc == 0


def test_lists_are_taken_as_arrays():
    assert_array_equal(m.Counts([1, 2], [3, 4], [1, 1], [5, 5]).n, [10, 12])


@pytest.mark.parametrize("raw_call", [-1, 2, 0.5])
def test_raw_calls_are_refused(raw_call):
    with pytest.raises(ValueError, match="labels must be"):
        m.count([1, 0], [raw_call, 0])


def test_high_precision_does_not_hide_low_recall():
    counts = m.Counts(9, 1, 81, 100)
    assert (counts.precision, counts.recall, counts.f1) == approx((0.90, 0.10, 0.18))


def test_ppv_at_prevalence_is_the_ppv_of_a_reweighted_table():
    counts = m.Counts(83, 14, 8, 195)
    rarer = m.Counts(83, 140, 8, 1950)
    found = m.ppv_at_prevalence(counts.recall, counts.fpr, [counts.prevalence, rarer.prevalence])
    assert_allclose(found, [counts.ppv, rarer.ppv])
    assert np.isnan(m.ppv_at_prevalence(0, 0, 0.1))


def test_many_classes_match_scikit_learn():
    rng = np.random.default_rng(0)
    truth = rng.choice([0, 1, 2, np.nan], 300, p=[0.1, 0.6, 0.2, 0.1])
    call = np.where(rng.random(300) < 0.4, rng.choice([-1, 0, 1, 2], 300), truth)
    known = (truth >= 0) & (call >= 0)
    pair = truth[known], call[known]
    matrix = m.confusion_matrix(truth, call, [0, 1, 2])
    assert_array_equal(matrix, sk.confusion_matrix(*pair))
    assert m.balanced_accuracy(matrix) == approx(sk.balanced_accuracy_score(*pair))
    counts = m.per_class(matrix)
    assert_array_equal(counts.tn, sk.multilabel_confusion_matrix(*pair)[:, 0, 0])
    for how in ("macro", "micro", "weighted"):
        found = [m.average(counts, score, how) for score in ("precision", "recall", "f1")]
        assert found == approx(sk.precision_recall_fscore_support(*pair, average=how)[:3])


def test_averages_leave_out_undefined_scores():
    genes = m.Counts(*np.array([[9, 0, 1, 5], [0, 2, 0, 9], [1, 0, 1, 5]]).T)
    assert m.average(genes, "recall", "macro") == approx(0.7)
    assert m.average(genes, "recall", "weighted") == approx(10 / 12)
    empty = m.per_class(m.confusion_matrix([], [], [0, 1]))
    assert np.isnan([m.average(empty, "recall", how) for how in ("macro", "micro", "weighted")]).all()
    with pytest.raises(ValueError, match="how must be"):
        m.average(genes, "recall", "median")


@pytest.mark.parametrize("k", [2, 3, 5])
def test_balanced_accuracy_of_a_constant_predictor(k):
    truth = np.repeat(range(k), np.arange(1, k + 1) ** 2)
    assert m.balanced_accuracy(m.confusion_matrix(truth, 0 * truth, range(k))) == approx(1 / k)


def test_balanced_accuracy_needs_two_true_classes():
    assert np.isnan(m.balanced_accuracy([[0, 0], [3, 9]]))
