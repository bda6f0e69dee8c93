"""The signal as the probability of an event. It is exploratory, and each fit is scored on other lineages."""

from functools import partial

import numpy as np
import pandas as pd

from evalkit import metrics
from evalkit.analyses.scores import COUNT_COLUMNS, count_columns
from evalkit.analyses.signal import Raw
from evalkit.analyses.tables import MIN_SAMPLES, Rows, fold_note, folds_of, included, per_gene, require
from evalkit.analyses.thresholds import callers_counts, ranked
from evalkit.events import direction
from evalkit.frames import About, GeneRow
from evalkit.metrics import Fitter
from evalkit.metrics.arrays import ratio

FITS = ("base_rate", "platt", "isotonic")
ISOTONIC_FROM_ROWS = 2000


@per_gene("true_event fold", *FITS)
def probabilities(records: pd.DataFrame, gene: GeneRow, about: About) -> Rows:
    """Each sample's probability of an event by each calibrator, fitted on the other folds."""
    rows = ranked(records, gene)
    truth, signal = rows["true_event"].to_numpy(), rows["signal"].to_numpy()
    require(min(truth.sum(), np.sum(1 - truth)) >= MIN_SAMPLES, f"a class has fewer than {MIN_SAMPLES} samples")
    folds = folds_of(rows, about)
    isotonic = partial(metrics.fit_isotonic, increasing=direction(gene) > 0)
    fitters: dict[str, Fitter] = {"base_rate": metrics.fit_mean, "platt": metrics.fit_platt, "isotonic": isotonic}
    predicted = {name: metrics.cross_fit(fit, truth, signal, folds) for name, fit in fitters.items()}
    return pd.DataFrame({"true_event": truth, "fold": folds, **predicted})


@per_gene("n chosen", *(f"{score}_{fit}" for score in ("log_loss", "brier") for fit in FITS))
def calibration(probabilities: pd.DataFrame, gene: GeneRow, samples: pd.DataFrame) -> Rows:
    """Out-of-fold log-loss and Brier scores, and the calibrator that they choose."""
    truth = probabilities["true_event"]
    scores = {f"log_loss_{fit}": metrics.log_loss(truth, probabilities[fit]) for fit in FITS}
    scores |= {f"brier_{fit}": metrics.brier_score(truth, probabilities[fit]) for fit in FITS}
    large = len(truth) - probabilities["fold"].value_counts().max() >= ISOTONIC_FROM_ROWS
    better = all(scores[f"{score}_isotonic"] < scores[f"{score}_platt"] for score in ("log_loss", "brier"))
    return [{"n": len(truth), "chosen": "isotonic" if large and better else "Platt", **scores, **fold_note(samples)}]


def _chosen(probabilities: pd.DataFrame, gene: GeneRow, calibration: pd.DataFrame) -> pd.Series:
    return probabilities[calibration.set_index("gene").loc[gene.gene, "chosen"].lower()]


@per_gene("n predicted observed observed_low observed_high")
def reliability(probabilities: pd.DataFrame, gene: GeneRow, calibration: pd.DataFrame) -> Rows:
    """The chosen calibrator's probabilities against the event rates seen."""
    return metrics.reliability(probabilities["true_event"], _chosen(probabilities, gene, calibration))


@per_gene(f"break_even {COUNT_COLUMNS} cost caller_cost")
def cost_rule(
    probabilities: pd.DataFrame, gene: GeneRow, calibration: pd.DataFrame, records: pd.DataFrame, raw: Raw, about: About
) -> Rows:
    """Calling from the break-even probability up. `cost` is the mean per evaluated sample."""
    cut = metrics.break_even(about.cost_fp, about.cost_fn)
    rule = metrics.count(probabilities["true_event"], _chosen(probabilities, gene, calibration) >= cut)
    caller = callers_counts(included(records[records["gene"] == gene.gene]), gene, raw)
    cost, caller_cost = (ratio(about.cost_fp * c.fp + about.cost_fn * c.fn, c.n) for c in (rule, caller))
    return [{"break_even": cut, **count_columns(rule), "cost": cost, "caller_cost": caller_cost}]
