"""Scores corrected by measuring some of the samples."""

import numpy as np
import pytest
from pytest import approx
from sklearn import metrics as sk

from evalkit import metrics as m

N, MEASURED, EVENTS = [120, 80, 20, 4780], [30, 40, 10, 175], [30, 30, 8, 1]


def test_worked_values():
    found = m.two_phase(N, MEASURED, EVENTS)
    expected = {"mcc": (0.8452, 0.69, 0.90), "fnr": (0.1940, 0.09, 0.44), "ppv": (0.9000, 0.84, 0.93)}
    for score, (estimate, low, high) in expected.items():
        assert found[score].estimate == approx(estimate, abs=5e-5)
        assert found[score][1:] == approx((low, high), abs=0.01)
    assert m.two_phase(N, MEASURED, EVENTS) == found != m.two_phase(N, MEASURED, EVENTS, seed=1)


@pytest.mark.parametrize("seed", range(5))
def test_the_estimate_weights_each_measured_sample_by_those_that_it_stands_for(seed):
    rng = np.random.default_rng(seed)
    measured = rng.integers(3, 40, 4)
    n, events = measured + rng.integers(0, 500, 4), rng.integers(1, measured + 1)
    truth = np.concatenate([np.arange(size) < r for size, r in zip(measured, events, strict=True)])
    call, weights = np.repeat([True, True, False, False], measured), np.repeat(n / measured, measured)
    found = m.two_phase(n, measured, events)
    assert found["mcc"].estimate == approx(sk.matthews_corrcoef(truth, call, sample_weight=weights))
    assert found["fnr"].estimate == approx(1 - sk.recall_score(truth, call, sample_weight=weights))
    assert found["ppv"].estimate == approx(sk.precision_score(truth, call, sample_weight=weights))
    assert all(low <= estimate <= high and low < high for estimate, low, high in found.values())


def test_measuring_every_sample_leaves_no_doubt():
    assert m.two_phase(N, N, [120, 60, 16, 4])["fnr"] == approx((0.1, 0.1, 0.1))


@pytest.mark.parametrize(("outcome", "undefined"), [(0, {"mcc", "fnr", "ppv"}), (3, {"mcc", "fnr"})])
def test_checking_only_the_disagreements_gives_no_score(outcome, undefined):
    others = np.arange(4) != outcome
    found = m.two_phase(N, MEASURED * others, EVENTS * others)
    assert {score for score, values in found.items() if np.isnan(values).all()} == undefined


def test_unmeasured_errors_keep_the_assemblys_label_with_wide_limits():
    found = m.two_phase(N, [120, 0, 0, 4780], [120, 0, 0, 0])
    assert found["ppv"] == approx((120 / 200, 120 / 200, 1), abs=0.006)
    assert found["fnr"].estimate == approx(20 / 140) and found["fnr"].low == 0


def test_presence_only_truth_has_false_positives_and_true_negatives_alone():
    found = m.two_phase([0, 100, 0, 900], [0, 50, 0, 90], [0, 45, 0, 1])
    assert (found["ppv"].estimate, found["fnr"].estimate) == approx((0.9, 0.1))


def test_no_measured_event_leaves_mcc_and_fnr_undefined():
    found = m.two_phase([0, 10, 0, 90], [0, 5, 0, 9], [0, 0, 0, 0])
    assert np.isnan([found["mcc"], found["fnr"]]).all() and found["ppv"].estimate == 0


@pytest.mark.parametrize("counts", [(N, EVENTS, MEASURED), (MEASURED, N, EVENTS), (N[:3], MEASURED[:3], EVENTS[:3])])
def test_impossible_counts_are_refused(counts):
    with pytest.raises(ValueError, match="two_phase needs"):
        m.two_phase(*counts)


def test_doubt_about_the_true_negatives_does_not_hide_doubt_about_the_false_positives():
    # The assembly is right but for two events among the 97 false positives, and the 35 measured miss both.
    found = m.two_phase([241, 97, 30, 4630], [15, 35, 30, 15], [15, 0, 30, 0])
    true = m.Counts(tp=243, fp=95, fn=30, tn=4630)
    assert found["mcc"].estimate < true.mcc < found["mcc"].high
    assert found["fnr"].low < true.fnr < found["fnr"].estimate
