"""Whether the threshold is right. All of it is exploratory: the headline scores the calls as made."""

import numpy as np
import pandas as pd

from evalkit import metrics
from evalkit.analyses import comparisons
from evalkit.analyses.frames import Rows, extreme, fold_note, folds_of, included, per_gene, ranked_samples, require
from evalkit.analyses.pairs import Pair
from evalkit.analyses.scores import COUNT_COLUMNS, count_columns
from evalkit.analyses.signal import signal_grid
from evalkit.inputs.cohort import Cohort
from evalkit.inputs.gene_data import GeneData
from evalkit.inputs.names import positions
from evalkit.wording import listing, percent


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
