"""The signal as a probability of an event, always predicted for lineages that the fit did not see."""

from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from evalkit import metrics
from evalkit.analyses.frames import (
    MIN_SAMPLES,
    Rows,
    fold_note,
    folds_of,
    once_per_gene,
    per_gene,
    range_sentence,
    ranked_samples,
    require,
)
from evalkit.analyses.scores import COUNT_COLUMNS, count_columns
from evalkit.inputs.cohort import Cohort
from evalkit.inputs.gene_data import GeneData
from evalkit.metrics import Fitter
from evalkit.metrics.arrays import ratio
from evalkit.wording import percent

ISOTONIC_FROM_ROWS = 2000


class Calibrated(NamedTuple):
    truth: np.ndarray
    probability: np.ndarray
    chosen: str
    scores: dict[str, float]


@once_per_gene
def _calibrated(cohort: Cohort, data: GeneData) -> Calibrated:
    usable = ranked_samples(data)
    truth, signal = data.truth[usable], data.signal[usable]
    require(min(truth.sum(), np.sum(1 - truth)) >= MIN_SAMPLES, f"a class has fewer than {MIN_SAMPLES} samples")
    folds = folds_of(cohort, usable)
    fitters: dict[str, Fitter] = {
        "base_rate": metrics.fit_mean,
        "platt": metrics.fit_platt,
        "isotonic": partial(metrics.fit_isotonic, increasing=data.gene.direction > 0),
    }
    predicted = {name: metrics.cross_fit(fit, truth, signal, folds) for name, fit in fitters.items()}
    scores = {f"log_loss_{name}": metrics.log_loss(truth, chance) for name, chance in predicted.items()}
    scores |= {f"brier_{name}": metrics.brier_score(truth, chance) for name, chance in predicted.items()}
    large = len(truth) - np.bincount(folds).max() >= ISOTONIC_FROM_ROWS
    better = all(scores[f"{score}_isotonic"] < scores[f"{score}_platt"] for score in ("log_loss", "brier"))
    chosen = "isotonic" if large and better else "platt"
    return Calibrated(truth, predicted[chosen], chosen.replace("platt", "Platt"), scores)


@per_gene("n chosen log_loss_base_rate log_loss_platt log_loss_isotonic brier_base_rate brier_platt brier_isotonic")
def calibration(cohort: Cohort, data: GeneData) -> Rows:
    """Out-of-fold log-loss and Brier scores, and the calibrator that they choose."""
    fit = _calibrated(cohort, data)
    return [{"n": len(fit.truth), "chosen": fit.chosen, **fit.scores, **fold_note(cohort)}]


def calibration_sentence(table: pd.DataFrame) -> str:
    chosen = table["brier_isotonic"].where(table["chosen"] == "isotonic", table["brier_platt"])
    skill = table.assign(skill=1 - chosen / table["brier_base_rate"])
    return range_sentence(skill, "skill", "The share of the base rate's Brier score that the signal removes", percent)


@per_gene("n predicted observed observed_low observed_high")
def reliability(cohort: Cohort, data: GeneData) -> Rows:
    """The chosen calibrator's probabilities against the event rates seen."""
    fit = _calibrated(cohort, data)
    return metrics.reliability(fit.truth, fit.probability)


@per_gene(f"break_even {COUNT_COLUMNS} cost caller_cost")
def cost_rule(cohort: Cohort, data: GeneData) -> Rows:
    """Calling from the break-even probability up. `cost` is the mean per evaluated sample."""
    fit, settings = _calibrated(cohort, data), cohort.spec.settings
    cut = metrics.break_even(settings.cost_fp, settings.cost_fn)
    rule, caller = metrics.count(fit.truth, fit.probability >= cut), metrics.count(data.truth, data.caller_call)
    cost, caller_cost = (ratio(settings.cost_fp * c.fp + settings.cost_fn * c.fn, c.n) for c in (rule, caller))
    return [{"break_even": cut, **count_columns(rule), "cost": cost, "caller_cost": caller_cost}]
