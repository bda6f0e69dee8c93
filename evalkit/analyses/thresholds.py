"""The signal as a score: how it ranks the samples, where to cut it, and what probability it stands for.

All of it is exploratory: the headline scores the calls as made. A fit is always scored on other lineages.
"""

from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from evalkit import metrics
from evalkit.analyses import comparisons
from evalkit.analyses.pairs import Pair
from evalkit.analyses.scores import COUNT_COLUMNS, count_columns
from evalkit.analyses.signal import signal_grid
from evalkit.analyses.tables import (
    MIN_SAMPLES,
    Rows,
    extreme,
    fold_note,
    folds_of,
    included,
    joined,
    once_per_gene,
    per_gene,
    range_sentence,
    ranked_samples,
    require,
)
from evalkit.inputs.cohort import Cohort
from evalkit.inputs.gene_data import GeneData
from evalkit.inputs.samples import positions
from evalkit.metrics import Fitter
from evalkit.metrics.arrays import ratio
from evalkit.wording import listing, percent

CURVE_POINTS = 300
ISOTONIC_FROM_ROWS = 2000


@once_per_gene
def _ranked(cohort: Cohort, data: GeneData) -> tuple[np.ndarray, np.ndarray]:
    usable = ranked_samples(data)
    return data.truth[usable], data.score[usable]


@per_gene("n n_events prevalence roc_auc gini ks average_precision caller_fpr caller_recall caller_precision")
def ranking(cohort: Cohort, data: GeneData) -> Rows:
    """The signal as a score, over the samples with truth and a signal, and the caller's own point."""
    truth, score = _ranked(cohort, data)
    auc, caller = metrics.roc_auc(truth, score), metrics.count(data.truth, data.caller_call)
    return [
        {
            "n": len(truth),
            "n_events": int(truth.sum()),
            "prevalence": truth.mean(),
            "roc_auc": auc,
            "gini": metrics.gini(auc),
            "ks": metrics.ks_statistic(truth, score),
            "average_precision": metrics.average_precision(truth, score),
            "caller_fpr": caller.fpr,
            "caller_recall": caller.recall,
            "caller_precision": caller.precision,
        }
    ]


def ranking_sentence(table: pd.DataFrame) -> str:
    return range_sentence(table, "roc_auc", "The area under the ROC curve")


@per_gene("curve threshold recall fpr precision")
def curves(cohort: Cohort, data: GeneData) -> Rows:
    """The ROC and precision-recall curves, thinned to a few hundred points each."""
    truth, score = _ranked(cohort, data)
    both = {
        "roc": metrics.roc_curve(truth, score),
        "precision-recall": metrics.precision_recall_curve(truth, score),
    }
    table = pd.concat([_thinned(points).assign(curve=name) for name, points in both.items()])
    return table.assign(threshold=data.gene.direction * table["threshold"].replace(np.inf, np.nan))


def _thinned(points: pd.DataFrame) -> pd.DataFrame:
    """Points evenly spaced along the curve, keeping both ends of every jump."""
    if len(points) <= CURVE_POINTS:
        return points
    along = np.r_[0, np.cumsum(np.abs(np.diff(points.drop(columns="threshold"), axis=0)).sum(axis=1))]
    moves = np.flatnonzero(np.diff(along * CURVE_POINTS / 2 // along[-1]))
    return points.iloc[np.unique(np.r_[0, moves, moves + 1, len(points) - 1])]


@per_gene("checked gains lift")
def gains(cohort: Cohort, data: GeneData) -> Rows:
    """The share of events found by checking each share of samples, strongest signal first."""
    truth, score = _ranked(cohort, data)
    checked = np.arange(101) / 100
    found, lift = metrics.cumulative_gains(truth, score, checked), metrics.lift(truth, score, checked)
    return pd.DataFrame({"checked": checked, "gains": found, "lift": lift})


def gains_sentence(table: pd.DataFrame) -> str:
    tenth = table[table["checked"] == 0.1]
    return joined(
        range_sentence(tenth, "gains", "The share of events in the strongest tenth", percent),
        range_sentence(tenth, "lift", "The lift over checking at random"),
    )


@per_gene("signal band signal_from signal_to n events rate rate_low rate_high inversion")
def bands(cohort: Cohort, data: GeneData) -> Rows:
    """The event rate in bands of the signal, strongest first."""
    table = metrics.score_bands(*_ranked(cohort, data))
    low, high = np.sort(data.gene.direction * table[["score_from", "score_to"]].to_numpy()).T
    return table.assign(signal=data.gene.signal_name, band=table.index + 1, signal_from=low, signal_to=high)


def bands_sentence(table: pd.DataFrame) -> str:
    inverted = table.loc[table["inversion"].eq(True), "gene"].unique()
    if not len(inverted):
        return ""
    return f"For {listing(inverted)}, some band has a higher event rate than the stronger one before it."


@per_gene(f"signal threshold {COUNT_COLUMNS} operating")
def sweep(cohort: Cohort, data: GeneData) -> Rows:
    """The scores of one cut-off on the family's signal. `operating` marks the panel's thresholds."""
    stated = list(data.thresholds.values())
    cuts = np.unique(np.r_[signal_grid(data.signal[ranked_samples(data)], 80), stated])
    counts = metrics.threshold_sweep(data.truth, data.score, data.gene.direction * cuts)
    table = pd.DataFrame({"signal": data.gene.signal_name, "threshold": cuts, **count_columns(counts)})
    return table.assign(operating=np.isin(cuts, stated))


def _carriers(data: GeneData) -> np.ndarray:
    return (data.truth == 1) & ~np.isnan(data.signal)


@per_gene(f"tuned_on n_carriers fnr_target proposed {COUNT_COLUMNS} caller_fnr caller_fpr")
def proposals(cohort: Cohort, data: GeneData, outside: Cohort | None) -> Rows:
    """A threshold for the FNR target, and its price in FPR. `outside` is a holdout's tier without the holdout.

    Each fold of whole lineages is scored at a threshold tuned on other lineages only.
    """
    usable, target = ranked_samples(data), cohort.spec.settings.fnr_target
    folds = np.full(len(cohort), -1)
    folds[usable] = folds_of(cohort, usable)
    tuning, tuning_folds, tuned_on = cohort, folds, "this cohort"
    if outside is not None and data.name in [other.name for other in outside.genes]:
        outside, outside_data = included(outside, outside.gene(data.name))
        if _carriers(outside_data).sum() >= _carriers(data).sum():
            shared = positions(outside.samples["lineage"], cohort.samples["lineage"][usable])
            # A lineage that this cohort lacks is in no fold, and so tunes every fold's threshold.
            tuning_folds = np.where(shared >= 0, folds[usable][shared], -1)
            tuning, tuned_on = outside, "the tier's other samples"
    tuning_data = tuning.gene(data.name)
    carriers = _carriers(tuning_data)

    def propose(keep: np.ndarray) -> float:
        return metrics.propose_threshold(tuning_data.score[keep], tuning.clusters[keep], fnr_target=target)

    by_fold = np.array([propose(carriers & (tuning_folds != fold)) for fold in range(folds.max() + 1)])
    proposed = propose(carriers)
    require(not np.isnan(proposed), "too few carriers, or carrier lineages, for any threshold to qualify")
    require(not np.isnan(by_fold).any(), "too few carriers to set some aside and test a threshold on them")
    counts = metrics.count(data.truth[usable], data.score[usable] >= by_fold[folds[usable]])
    caller = metrics.count(data.truth, data.caller_call)
    row = {"tuned_on": tuned_on, "n_carriers": carriers.sum(), "fnr_target": target}
    row |= {"proposed": data.gene.direction * proposed, "caller_fnr": caller.fnr, "caller_fpr": caller.fpr}
    return [row | count_columns(counts) | fold_note(cohort)]


def proposals_sentence(table: pd.DataFrame) -> str:
    dearest = extreme(table, "fpr", largest=True)
    if dearest is None:
        return ""
    text = (
        f"Exploratory: aiming at an FNR of {percent(dearest.fnr_target)} costs most for {dearest.gene}, whose FPR "
        f"would be {percent(dearest.fpr)} against the caller's {percent(dearest.caller_fpr)}."
    )
    if len(missed := table.loc[table["fnr"] > table["fnr_target"], "gene"]):
        text += f" Out of fold, the proposal misses its target for {listing(missed)}."
    return text


@per_gene("n mcc_cutoff mcc_caller mcc_diff mcc_diff_low mcc_diff_high verdict")
def against_cutoff(cohort: Cohort, data: GeneData) -> Rows:
    """The caller's own calls minus a plain cut-off on its signal, on the samples that both call.

    The signal is the model's too, so this judges the caller's rule, and not its model.
    """
    ranked_samples(data)
    require(data.thresholds, "the panel states no threshold")
    everyone, lineages = np.arange(len(cohort)), pd.factorize(cohort.samples["lineage"])[0]
    cutoff, caller = np.array([data.depth_call]), np.array([data.caller_call])
    row = comparisons.compare_pair(Pair(data.name, data.truth, cutoff, caller, lineages, everyone, everyone))
    require(row["n"], "no sample has a call, truth and a signal")
    require(not np.isnan(row["mcc_diff"]), "the truth has one class among the samples that both call")
    return [row | {"mcc_cutoff": row["mcc_a"], "mcc_caller": row["mcc_b"]}]


def against_cutoff_sentence(table: pd.DataFrame) -> str:
    phrases = {
        comparisons.BETTER: "The caller beats the cut-off for {genes}.",
        comparisons.WORSE: "The cut-off beats the caller for {genes}.",
        comparisons.TRADE_OFF: "For {genes}, the cut-off trades one kind of error for the other.",
        comparisons.IDENTICAL: "For {genes}, the two are identical on the samples that both call.",
        comparisons.NO_DIFFERENCE: "No difference from the cut-off was found for {genes}.",
    }
    return comparisons.by_verdict(table, phrases)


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
