"""Whether the signal orders the samples rightly, and which to confirm first."""

import numpy as np
import pandas as pd

from evalkit import metrics
from evalkit.analyses.frames import Rows, joined, once_per_gene, per_gene, range_sentence, ranked_samples
from evalkit.inputs.cohort import Cohort
from evalkit.inputs.gene_data import GeneData
from evalkit.wording import listing, number, percent

CURVE_POINTS = 300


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
        range_sentence(tenth, "lift", "The lift over checking at random", lambda lift: number(lift, 1)),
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
