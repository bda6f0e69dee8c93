"""Other views of the counts: the confusion matrix, accuracy and its relatives, prevalence and copy classes."""

from typing import Any

import numpy as np
import pandas as pd

from evalkit import metrics
from evalkit.analyses.tables import Rows, extreme, has_columns, included, per_gene, require, require_both_classes
from evalkit.inputs.cohort import Cohort
from evalkit.inputs.gene_data import PRESENCE_ONLY, GeneData
from evalkit.metrics import Counts
from evalkit.wording import number, percent, with_interval

# A prevalence as low as in routine surveillance, at which the PPV is quoted.
RARE = 0.02
EVERYDAY_SCORES = "accuracy error_rate precision recall specificity npv f1 balanced_accuracy"


@per_gene("truth called_event called_normal no_call")
def confusion(cohort: Cohort, data: GeneData) -> Rows:
    """The confusion matrix with its no-calls, and with the samples that have no truth."""
    require(not data.unavailable, data.unavailable)
    truth, call = (np.nan_to_num(labels, nan=-1) for labels in (data.truth, data.call))
    matrix = metrics.confusion_matrix(truth, call, [1, 0, -1])
    names = ["event", "presence only" if data.presence_only else "normal", "no truth"]
    return [
        {"truth": name, "called_event": event, "called_normal": normal, "no_call": none}
        for name, (event, normal, none) in zip(names, matrix, strict=True)
    ]


def _counts_of_both_classes(data: GeneData) -> Counts:
    require_both_classes(data, data.truth[~np.isnan(data.truth + data.call)])
    return metrics.count(data.truth, data.call)


@per_gene(f"caller {EVERYDAY_SCORES}")
def baseline(cohort: Cohort, data: GeneData) -> Rows:
    """Accuracy and its relatives, beside those of a caller that never calls an event."""
    counts = _counts_of_both_classes(data)
    return [
        {"caller": caller} | {score: getattr(cells, score) for score in EVERYDAY_SCORES.split()}
        for caller, cells in (("as called", counts), ("never call", counts.never_calling()))
    ]


def baseline_sentence(table: pd.DataFrame) -> str:
    idle = extreme(table[table["caller"] == "never call"], "accuracy", largest=True)
    if idle is None:
        return ""
    return f"Never calling {idle.gene} would be {percent(idle.accuracy)} accurate while finding no event at all."


@per_gene("point prevalence ppv ppv_low ppv_high")
def ppv_by_prevalence(cohort: Cohort, data: GeneData) -> Rows:
    """The PPV to expect at other prevalences, with its 95% band, and the `observed` point."""
    counts = _counts_of_both_classes(data)
    require(counts.tp + counts.fp, "no event is called")
    prevalence = np.r_[counts.prevalence, np.unique(np.r_[np.geomspace(0.002, 1, 40), RARE])]
    ppv = metrics.ppv_at_prevalence(counts.recall, counts.fpr, prevalence)
    point = ["observed"] + ["expected"] * (len(ppv) - 1)
    low, high = metrics.ppv_band(counts, prevalence, seed=cohort.spec.settings.seed)
    return pd.DataFrame({"point": point, "prevalence": prevalence, "ppv": ppv, "ppv_low": low, "ppv_high": high})


def ppv_sentence(table: pd.DataFrame) -> str:
    worst = extreme(table[(table["prevalence"] == RARE) & (table["point"] == "expected")], "ppv")
    if worst is None:
        return ""
    seen = table[(table["gene"] == worst.gene) & (table["point"] == "observed")].iloc[0]
    return (
        f"The PPV of {worst.gene} is {number(seen['ppv'])} at this cohort's prevalence of "
        f"{percent(seen['prevalence'])}, and would be {with_interval(worst.ppv, worst.ppv_low, worst.ppv_high)} "
        f"at {percent(RARE)}."
    )


def _copy_matrix(data: GeneData) -> np.ndarray:
    require(not data.unavailable, data.unavailable)
    require(not data.presence_only, PRESENCE_ONLY)
    counts_copies = data.gene.mode == "amp" or np.any(data.true_copies > 1) or not np.any(data.called_copies > 1)
    require(counts_copies, "the truth never counts more than one copy")
    require(data.gene.call_threshold is None, "a threshold on the signal gives no copy class")
    matrix = metrics.confusion_matrix(np.minimum(data.true_copies, 2), np.minimum(data.called_copies, 2), [0, 1, 2])
    require(matrix.sum(), "no sample has both truth and a call")
    return matrix


@per_gene("true_class called_0 called_1 called_2_or_more recall precision f1")
def copy_classes(cohort: Cohort, data: GeneData) -> Rows:
    """Copy classes 0, 1 and 2+, with truth in rows."""
    matrix = _copy_matrix(data)
    classes = metrics.per_class(matrix)
    table = pd.DataFrame(matrix, columns=["called_0", "called_1", "called_2_or_more"])
    return table.assign(true_class=["0", "1", "2+"], recall=classes.recall, precision=classes.precision, f1=classes.f1)


def _averages(counts: Counts) -> list[dict[str, Any]]:
    return [
        {"average": how} | {score: metrics.average(counts, score, how) for score in ("precision", "recall", "f1")}
        for how in ("macro", "micro", "weighted")
    ]


@per_gene("average precision recall f1 balanced_accuracy")
def copy_class_averages(cohort: Cohort, data: GeneData) -> Rows:
    """Averages over the copy classes."""
    matrix = _copy_matrix(data)
    return [
        row | {"balanced_accuracy": metrics.balanced_accuracy(matrix)} for row in _averages(metrics.per_class(matrix))
    ]


@has_columns("average precision recall f1 note")
def panel_averages(cohort: Cohort) -> Rows:
    """Averages over the genes whose truth has both classes. `note` names the genes averaged."""
    genes = [included(cohort, data)[1] for data in cohort.genes if not data.presence_only]
    counts = {data.name: metrics.count(data.truth, data.call) for data in genes}
    usable = {name: cells for name, cells in counts.items() if not np.isnan(cells.mcc)}
    if not usable:
        return [{"note": "no gene's truth has both classes"}]
    note = f"averaged over {', '.join(usable)}"
    if uncalled := [name for name, cells in usable.items() if np.isnan(cells.precision)]:
        note += f"; macro and weighted precision leave out {', '.join(uncalled)}, never called"
    cells_by_gene = np.array([cells.cells for cells in usable.values()])
    return [row | {"note": note} for row in _averages(Counts(*cells_by_gene.T))]
