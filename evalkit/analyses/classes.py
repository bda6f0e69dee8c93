"""Other views of the counts: the confusion matrix, accuracy and its relatives, prevalence and copy classes."""

from typing import Any

import numpy as np
import pandas as pd

from evalkit import metrics
from evalkit.analyses.tables import Rows, has_columns, per_gene, require, require_both_classes
from evalkit.events import PRESENCE_ONLY
from evalkit.frames import About, GeneRow
from evalkit.metrics import Counts

# A prevalence as low as in routine surveillance, at which the PPV is always given.
RARE = 0.02
EVERYDAY_SCORES = "accuracy error_rate precision recall specificity npv f1 balanced_accuracy"


@per_gene("truth called_event called_normal no_call")
def confusion(records: pd.DataFrame, gene: GeneRow) -> Rows:
    """The confusion matrix with its no-calls, and with the samples that have no truth."""
    require(not gene.not_scored, gene.not_scored)
    matrix = metrics.confusion_matrix(records["true_event"].fillna(-1), records["called_event"].fillna(-1), [1, 0, -1])
    table = pd.DataFrame(matrix, columns=["called_event", "called_normal", "no_call"])
    return table.assign(truth=["event", "presence only" if gene.presence_only else "normal", "no truth"])


def _counts_of_both_classes(records: pd.DataFrame, gene: GeneRow) -> Counts:
    require_both_classes(gene, records["true_event"][records["called_event"].notna()].dropna())
    return metrics.count(records["true_event"], records["called_event"])


@per_gene(f"caller {EVERYDAY_SCORES}")
def baseline(records: pd.DataFrame, gene: GeneRow) -> Rows:
    """Accuracy and its relatives, beside those of a caller that never calls an event."""
    counts = _counts_of_both_classes(records, gene)
    return [
        {"caller": caller} | {score: getattr(cells, score) for score in EVERYDAY_SCORES.split()}
        for caller, cells in (("as called", counts), ("never call", counts.never_calling()))
    ]


@per_gene("point prevalence ppv ppv_low ppv_high")
def ppv_by_prevalence(records: pd.DataFrame, gene: GeneRow, about: About) -> Rows:
    """The PPV to expect at other prevalences, with its 95% band, and the `observed` point."""
    counts = _counts_of_both_classes(records, gene)
    require(counts.tp + counts.fp, "no event is called")
    prevalence = np.r_[counts.prevalence, np.unique(np.r_[np.geomspace(0.002, 1, 40), RARE])]
    ppv = metrics.ppv_at_prevalence(counts.recall, counts.fpr, prevalence)
    point = ["observed"] + ["expected"] * (len(ppv) - 1)
    low, high = metrics.ppv_band(counts, prevalence, seed=about.seed)
    return pd.DataFrame({"point": point, "prevalence": prevalence, "ppv": ppv, "ppv_low": low, "ppv_high": high})


def _copy_matrix(records: pd.DataFrame, gene: GeneRow) -> np.ndarray:
    truth, call = records["truth"], records["call"]
    require(not gene.not_scored, gene.not_scored)
    require(not gene.presence_only, PRESENCE_ONLY)
    counts_copies = gene.mode == "amp" or (truth > 1).any() or not (call > 1).any()
    require(counts_copies, "the truth never counts more than one copy")
    require(np.isnan(gene.call_threshold), "a threshold on the signal gives no copy class")
    matrix = metrics.confusion_matrix(np.minimum(truth, 2), np.minimum(call, 2), [0, 1, 2])
    require(matrix.sum(), "no sample has both truth and a call")
    return matrix


@per_gene("true_class called_0 called_1 called_2_or_more recall precision f1")
def copy_classes(records: pd.DataFrame, gene: GeneRow) -> Rows:
    """Copy classes 0, 1 and 2+, with truth in rows."""
    matrix = _copy_matrix(records, gene)
    classes = metrics.per_class(matrix)
    table = pd.DataFrame(matrix, columns=["called_0", "called_1", "called_2_or_more"])
    return table.assign(true_class=["0", "1", "2+"], recall=classes.recall, precision=classes.precision, f1=classes.f1)


def _averages(counts: Counts) -> list[dict[str, Any]]:
    return [
        {"average": how} | {score: metrics.average(counts, score, how) for score in ("precision", "recall", "f1")}
        for how in ("macro", "micro", "weighted")
    ]


@per_gene("average precision recall f1 balanced_accuracy")
def copy_class_averages(copy_classes: pd.DataFrame, gene: GeneRow) -> Rows:
    """Averages over the copy classes."""
    matrix = copy_classes[["called_0", "called_1", "called_2_or_more"]].to_numpy(dtype=int)
    balanced = {"balanced_accuracy": metrics.balanced_accuracy(matrix)}
    return [row | balanced for row in _averages(metrics.per_class(matrix))]


@has_columns("average precision recall f1 note")
def panel_averages(metrics: pd.DataFrame) -> Rows:
    """Averages over the genes whose truth has both classes. `note` names the genes averaged."""
    usable = metrics.dropna(subset="mcc")
    if usable.empty:
        return [{"note": "no gene's truth has both classes"}]
    note = f"averaged over {', '.join(usable['gene'])}"
    if len(uncalled := usable.loc[usable["ppv"].isna(), "gene"]):
        note += f"; macro and weighted precision leave out {', '.join(uncalled)}, never called"
    return [row | {"note": note} for row in _averages(Counts(*usable[["tp", "fp", "fn", "tn"]].to_numpy().T))]
