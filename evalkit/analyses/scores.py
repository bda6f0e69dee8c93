"""How good the calls are, gene by gene."""

from typing import Any

import numpy as np
import pandas as pd

from evalkit import metrics
from evalkit.analyses.frames import Rows, per_gene, require, require_both_classes
from evalkit.inputs.cohort import Cohort
from evalkit.inputs.gene_data import PRESENCE_ONLY, GeneData
from evalkit.metrics import Counts
from evalkit.metrics.arrays import mean, ratio

# A prevalence as low as in routine surveillance, at which the PPV is quoted.
RARE = 0.02
SCORES = ("mcc", "fnr", "fpr", "ppv")
COUNT_COLUMNS = "tp fp fn tn n_eval mcc fnr fpr ppv"
LIMIT_COLUMNS = " ".join(f"{score}_low {score}_high" for score in SCORES)
LINEAGE_LIMIT_COLUMNS = " ".join(f"{column}_st" for column in LIMIT_COLUMNS.split())
EVERYDAY_SCORES = "accuracy error_rate precision recall specificity npv f1 balanced_accuracy"


def _blank_unrefutable(data: GeneData, columns: dict[str, Any]) -> dict[str, Any]:
    """Blank what rests on false positives, where the truth cannot refute a call."""
    if not data.presence_only:
        return columns
    return {name: value * np.nan if name.startswith(("fpr", "ppv")) else value for name, value in columns.items()}


def count_columns(data: GeneData, counts: Counts) -> dict[str, Any]:
    scores = {score: getattr(counts, score) for score in SCORES}
    return _blank_unrefutable(data, {**vars(counts), "n_eval": counts.n, **scores})


def limit_columns(data: GeneData, limits: dict[str, tuple], suffix: str = "") -> dict[str, Any]:
    ends = {f"{s}_{end}{suffix}": value for s in limits for end, value in zip(("low", "high"), limits[s], strict=True)}
    return _blank_unrefutable(data, ends)


def scored(cohort: Cohort, data: GeneData, keep: np.ndarray | slice = slice(None)) -> dict[str, Any]:
    """The counts, the scores, both kinds of interval and why any score is undefined, over some of the cohort."""
    seed = cohort.spec.settings.seed
    by_lineage = metrics.count_by(data.truth[keep], data.call[keep], cohort.clusters[keep])
    counts = by_lineage.total()
    columns = count_columns(data, counts) | limit_columns(data, metrics.intervals(counts, seed=seed))
    if cohort.has_st:
        columns |= limit_columns(data, metrics.lineage_intervals(by_lineage, seed=seed), "_st")
    return columns | {"note": _why_undefined(data, columns)}


def _why_undefined(data: GeneData, row: dict[str, Any]) -> str:
    reasons = [
        (data.unavailable, f"not scored: {data.unavailable}"),
        (row["n_eval"] == 0, "not scored: no sample has both truth and a call"),
        (data.presence_only, PRESENCE_ONLY),
        (row["tp"] + row["fn"] == 0, "no true event among the evaluated samples"),
        (row["fp"] + row["tn"] == 0, "no true normal among the evaluated samples"),
        (row["tp"] + row["fp"] == 0, "no event is called"),
    ]
    return next((reason for applies, reason in reasons if applies), "")


@per_gene(
    f"side mode n {COUNT_COLUMNS} call_rate gt_miss pred_miss delta {LIMIT_COLUMNS} {LINEAGE_LIMIT_COLUMNS} "
    "n_truth n_events n_no_call fnr_no_call_as_miss call_rate_event call_rate_normal"
)
def headline(cohort: Cohort, data: GeneData) -> Rows:
    """Each gene's counts, scores, intervals and missingness: `metrics.tsv`."""
    row = scored(cohort, data)
    has_truth, has_call = ~np.isnan(data.truth), ~np.isnan(data.call)
    events = np.sum(data.truth == 1)
    row |= {
        "side": data.gene.side,
        "mode": data.gene.mode,
        "n": len(cohort),
        "call_rate": mean(has_call[has_truth]),
        "gt_miss": mean(~has_truth),
        "pred_miss": mean(~has_call),
        "delta": mean(has_truth & ~has_call),
        "n_truth": has_truth.sum(),
        "n_events": events,
        "n_no_call": np.sum(has_truth & ~has_call),
        "fnr_no_call_as_miss": np.nan if data.unavailable else ratio(events - row["tp"], events),
        "call_rate_event": mean(has_call[data.truth == 1]),
        "call_rate_normal": mean(has_call[data.truth == 0]),
    }
    return [row]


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


@per_gene("point prevalence ppv")
def ppv_by_prevalence(cohort: Cohort, data: GeneData) -> Rows:
    """The PPV to expect at other prevalences, and the `observed` point."""
    counts = _counts_of_both_classes(data)
    require(counts.tp + counts.fp, "no event is called")
    prevalence = np.r_[counts.prevalence, np.unique(np.r_[np.geomspace(0.002, 1, 40), RARE])]
    ppv = metrics.ppv_at_prevalence(counts.recall, counts.fpr, prevalence)
    point = ["observed"] + ["expected"] * (len(ppv) - 1)
    return pd.DataFrame({"point": point, "prevalence": prevalence, "ppv": ppv})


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


def panel_averages(cohort: Cohort) -> pd.DataFrame:
    """Averages over the genes whose truth has both classes. `note` names the genes averaged."""
    counts = {data.name: metrics.count(data.truth, data.call) for data in cohort.genes}
    usable = {name: cells for name, cells in counts.items() if not np.isnan(cells.mcc)}
    if not usable:
        reason = "no gene's truth has both classes"
        return pd.DataFrame([{"note": reason}], columns=["average", "precision", "recall", "f1", "note"])
    note = f"averaged over {', '.join(usable)}"
    if uncalled := [name for name, cells in usable.items() if np.isnan(cells.precision)]:
        note += f"; macro and weighted precision leave out {', '.join(uncalled)}, never called"
    return pd.DataFrame(_averages(Counts(*np.array([c.cells for c in usable.values()]).T))).assign(note=note)
