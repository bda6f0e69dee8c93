"""Whether the threshold is right. All of it is exploratory: the headline scores the calls as made."""

import numpy as np
import pandas as pd

from evalkit import metrics
from evalkit.analyses.frames import Rows, fold_note, folds_of, per_gene, ranked_samples, require
from evalkit.analyses.scores import COUNT_COLUMNS, count_columns
from evalkit.analyses.signal import signal_grid
from evalkit.analyses.tiers import paired_columns
from evalkit.inputs.cohort import Cohort
from evalkit.inputs.gene_data import GeneData
from evalkit.inputs.joins import positions


@per_gene(f"signal threshold {COUNT_COLUMNS} operating")
def sweep(cohort: Cohort, data: GeneData) -> Rows:
    """The scores of one cut-off on the family's signal. `operating` marks the panel's thresholds."""
    stated = list(data.thresholds.values())
    cuts = np.unique(np.r_[signal_grid(data.signal[ranked_samples(data)], 80), stated])
    counts = metrics.threshold_sweep(data.truth, data.score, data.gene.direction * cuts)
    table = pd.DataFrame({"signal": data.gene.signal_name, "threshold": cuts, **count_columns(data, counts)})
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
    if outside is not None and _carriers(outside.gene(data.name)).sum() >= _carriers(data).sum():
        shared = positions(outside.samples["lineage"], cohort.samples["lineage"][usable])
        tuning, tuning_folds, tuned_on = outside, np.r_[folds[usable], -1][shared], "the tier's other samples"
    tuning_data = tuning.gene(data.name)
    carriers = _carriers(tuning_data)

    def propose(keep: np.ndarray) -> float:
        return metrics.propose_threshold(tuning_data.score[keep], tuning.clusters[keep], fnr_target=target)

    by_fold = np.array([propose(carriers & (tuning_folds != fold)) for fold in range(folds.max() + 1)])
    proposed = propose(carriers)
    require(not np.isnan(proposed), "too few carriers, or carrier lineages, for any threshold to qualify")
    require(not np.isnan(by_fold).any(), "too few carriers to set some aside and test a threshold on them")
    counts = metrics.count(data.truth[usable], data.score[usable] >= by_fold[folds[usable]])
    caller = metrics.count(data.truth, data.call)
    row = {"tuned_on": tuned_on, "n_carriers": carriers.sum(), "fnr_target": target}
    row |= {"proposed": data.gene.direction * proposed, "caller_fnr": caller.fnr, "caller_fpr": caller.fpr}
    return [row | count_columns(data, counts) | fold_note(cohort)]


@per_gene("n mcc_cutoff mcc_caller mcc_diff mcc_diff_low mcc_diff_high verdict")
def against_cutoff(cohort: Cohort, data: GeneData) -> Rows:
    """The caller minus a plain cut-off at the operating thresholds, on the samples that both call."""
    ranked_samples(data)
    require(data.thresholds, "the panel states no threshold")
    row = paired_columns(data.truth, data.depth_call, data.call, cohort.clusters)
    require(row["n"], "no sample has a call, truth and a signal")
    require(not np.isnan(row["mcc_diff"]), "the truth has one class among the samples that both call")
    return [row | {"mcc_cutoff": row["mcc_a"], "mcc_caller": row["mcc_b"]}]
