"""Scores corrected by measuring some of the samples, as by long reads or qPCR."""

import numpy as np
from numpy.typing import ArrayLike

from evalkit.metrics.arrays import ratio
from evalkit.metrics.counts import Counts
from evalkit.metrics.uncertainty import DRAWS, Estimate

TP, FP, FN, TN = range(4)
CALLED = np.array([True, True, False, False])
# Checking only the disagreements flatters a caller, so a score needs measurements of these agreeing outcomes.
NEEDS_MEASURED = {"mcc": [TP, TN], "fnr": [TP, TN], "ppv": [TP]}


def two_phase(
    n: ArrayLike, n_measured: ArrayLike, n_measured_event: ArrayLike, *, seed: int = 0
) -> dict[str, Estimate]:
    """An `Estimate` of "mcc", "fnr" and "ppv" against the measurement, for a cohort that was measured in part.

    `n`, `n_measured` and `n_measured_event` each have four counts, for the outcomes TP, FP, FN and TN against the
    assembly. An outcome with N samples, of which n are measured and r are events, is taken to hold N r / n true events.
    That is fair however many are chosen from each outcome, if the choice within it ignores the answer.

    The limits are for this cohort, and `seed` fixes their draws. Every score is NaN if there are TPs but none is
    measured, and likewise MCC and FNR for TNs.

    >>> corrected = two_phase([120, 80, 20, 4780], [30, 40, 10, 175], [30, 30, 8, 1])
    >>> np.round(corrected["ppv"], 2)
    array([0.9 , 0.84, 0.93])
    """
    size, measured, events = (np.asarray(values, dtype=np.int64) for values in (n, n_measured, n_measured_event))
    if size.shape != (4,) or not np.all((events >= 0) & (events <= measured) & (measured <= size)):
        raise ValueError("two_phase needs 0 <= n_measured_event <= n_measured <= n, for each of TP, FP, FN and TN")

    by_assembly = size * np.array([1, 0, 1, 0])
    expected = np.where(measured > 0, ratio(size * events, measured), by_assembly)
    rng = np.random.default_rng(seed)
    shares = rng.beta(events + 0.5, measured - events + 0.5, size=(DRAWS, 4))
    drawn = events + rng.binomial(size - measured, shares)
    # An outcome whose measurements all agree can be drawn to only one side of its estimate, which may be exact.
    # So it is held at the estimate for the limit on the other side. More events help only where they were called.
    none, every = events == 0, events == measured
    can_only_help = np.where(CALLED, none, every)
    can_only_harm = np.where(CALLED, every, none)
    # An unmeasured FP or FN keeps the label that is worst for the caller, so its draws can only help.
    best_case = np.where(can_only_harm & (measured > 0), expected, drawn)
    worst_case = np.where(can_only_help, expected, drawn)

    unchecked = (size > 0) & (measured == 0)
    corrected = {}
    for score, needed in NEEDS_MEASURED.items():
        estimate = float(getattr(_against_events(size, expected), score))
        if unchecked[needed].any() or np.isnan(estimate):
            corrected[score] = Estimate(np.nan, np.nan, np.nan)
            continue
        ends = [estimate]
        for draws in (best_case, worst_case):
            scores = getattr(_against_events(size, draws), score)
            ends += np.nanquantile(scores, [0.025, 0.975]).tolist()
        corrected[score] = Estimate(estimate, min(ends), max(ends))
    return corrected


def _against_events(size: np.ndarray, events: np.ndarray) -> Counts:
    """The calls against the true events in each outcome, which lie along the last axis."""
    found = events[..., TP] + events[..., FP]
    missed = events[..., FN] + events[..., TN]
    return Counts(tp=found, fp=size[TP] + size[FP] - found, fn=missed, tn=size[FN] + size[TN] - missed)
