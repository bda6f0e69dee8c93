"""The signal as a score: how it ranks the samples, and where to cut it.

All of it is exploratory: the headline scores the calls as made. A fit is always scored on other lineages.
"""

import numpy as np
import pandas as pd

from evalkit import metrics
from evalkit.analyses import comparisons
from evalkit.analyses.fixes import SPENDS_HOLDOUT
from evalkit.analyses.pairs import Pair
from evalkit.analyses.scores import COUNT_COLUMNS, count_columns
from evalkit.analyses.signal import Raw, callers_own_events, events_at_thresholds
from evalkit.analyses.tables import (
    MIN_SAMPLES,
    Rows,
    fold_note,
    folds_of,
    has_columns,
    included,
    per_gene,
    require,
    require_both_classes,
    require_signal,
)
from evalkit.events import direction
from evalkit.frames import About, GeneRow
from evalkit.metrics import Counts
from evalkit.metrics.errors import CUTOFF_FOLDS, cross_fitted_cutoff

CUTOFF_COLUMNS = (
    "signal cutoff advised n mcc mcc_at_cutoff mcc_diff mcc_diff_low mcc_diff_high fp fp_at_cutoff fn fn_at_cutoff"
)
RANKED = ["true_event", "called_event", "signal", "lineage"]
CURVE_POINTS = 300
# Cut-offs are spaced linearly below about this signal and logarithmically above, since many signals are exactly 0.
LINEAR_BELOW = 0.05


def ranked(records: pd.DataFrame, gene: GeneRow) -> pd.DataFrame:
    """The records with truth and a signal, called or not, provided that they have an order to judge.

    Their `score` is the signal, reversed for deletions, so that higher always means an event.
    """
    require_signal(gene)
    rows = records.loc[~np.isnan(records["true_event"].to_numpy() + records["signal"].to_numpy()), RANKED]
    require_both_classes(gene, rows["true_event"])
    require(len(rows) >= MIN_SAMPLES, f"fewer than {MIN_SAMPLES} samples have truth and a signal")
    require(rows["signal"].max() > rows["signal"].min(), "the signal is constant")
    return rows.assign(score=direction(gene) * rows["signal"])


def _truth_and_score(records: pd.DataFrame, gene: GeneRow) -> tuple[np.ndarray, np.ndarray]:
    rows = ranked(records, gene)
    return rows["true_event"].to_numpy(), rows["score"].to_numpy()


def callers_counts(records: pd.DataFrame, gene: GeneRow, raw: Raw) -> Counts:
    return metrics.count(records["true_event"], callers_own_events(records, gene, raw))


@per_gene("n n_events prevalence roc_auc gini ks average_precision caller_fpr caller_recall caller_precision")
def ranking(records: pd.DataFrame, gene: GeneRow, raw: Raw) -> Rows:
    """The signal as a score, over the samples with truth and a signal, and the caller's own point."""
    truth, score = _truth_and_score(records, gene)
    auc, caller = metrics.roc_auc(truth, score), callers_counts(records, gene, raw)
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


@per_gene("curve threshold recall fpr precision")
def curves(records: pd.DataFrame, gene: GeneRow) -> Rows:
    """The ROC and precision-recall curves, thinned to a few hundred points each."""
    truth, score = _truth_and_score(records, gene)
    both = {"roc": metrics.roc_curve(truth, score), "precision-recall": metrics.precision_recall_curve(truth, score)}
    table = pd.concat([_thinned(points).assign(curve=name) for name, points in both.items()])
    return table.assign(threshold=direction(gene) * table["threshold"].replace(np.inf, np.nan))


def _thinned(points: pd.DataFrame) -> pd.DataFrame:
    """Points evenly spaced along the curve, keeping both ends of every jump."""
    if len(points) <= CURVE_POINTS:
        return points
    along = np.r_[0, np.cumsum(np.abs(np.diff(points.drop(columns="threshold"), axis=0)).sum(axis=1))]
    moves = np.flatnonzero(np.diff(along * CURVE_POINTS / 2 // along[-1]))
    return points.iloc[np.unique(np.r_[0, moves, moves + 1, len(points) - 1])]


@per_gene("checked gains lift")
def gains(records: pd.DataFrame, gene: GeneRow) -> Rows:
    """The share of events found by checking each share of samples, strongest signal first."""
    truth, score = _truth_and_score(records, gene)
    checked = np.arange(101) / 100
    found, lift = metrics.cumulative_gains(truth, score, checked), metrics.lift(truth, score, checked)
    return pd.DataFrame({"checked": checked, "gains": found, "lift": lift})


@per_gene("signal band signal_from signal_to n events rate rate_low rate_high inversion")
def bands(records: pd.DataFrame, gene: GeneRow) -> Rows:
    """The event rate in bands of the signal, strongest first."""
    table = metrics.score_bands(*_truth_and_score(records, gene)).astype({"inversion": "boolean"})
    low, high = np.sort(direction(gene) * table[["score_from", "score_to"]].to_numpy()).T
    return table.assign(signal=gene.signal, band=table.index + 1, signal_from=low, signal_to=high)


@per_gene(f"signal threshold {COUNT_COLUMNS} operating")
def sweep(records: pd.DataFrame, gene: GeneRow) -> Rows:
    """The scores of one cut-off on the family's signal. `operating` marks the panel's thresholds."""
    rows, stated = ranked(records, gene), [cut for _, cut in gene.member_thresholds]
    ends = np.array([rows["signal"].min(), rows["signal"].max()])
    first, last = np.arcsinh(ends / LINEAR_BELOW)
    between = LINEAR_BELOW * np.sinh(np.linspace(first, last, 80)[1:-1])
    cuts = np.unique(np.r_[ends, np.clip(between, *ends), stated])
    counts = metrics.threshold_sweep(rows["true_event"], rows["score"], direction(gene) * cuts)
    table = pd.DataFrame({"signal": gene.signal, "threshold": cuts, **count_columns(counts)})
    return table.assign(operating=pd.array(np.isin(cuts, stated), dtype="boolean"))


@has_columns("gene", CUTOFF_COLUMNS, "note")
def cutoffs(records: pd.DataFrame, genes: pd.DataFrame, samples: pd.DataFrame, about: About) -> pd.DataFrame:
    """The cut-off with the best MCC, against the calls as made: `cutoffs.tsv`. It is exploratory.

    It is judged on the samples with truth, a call and a signal, each fold of whole lineages being called at the
    cut-off that the other folds give.
    """
    folds = metrics.lineage_folds(samples["lineage"], n_folds=CUTOFF_FOLDS, seed=about.seed)
    # A signal without a call is left out, as a missing one is.
    called = records.assign(signal=np.where(records["called_event"].isna(), np.nan, records["signal"]))
    table = _cutoffs(called, genes, folds, fold_note(samples)["note"], about)
    counts = dict.fromkeys(("n", "fp", "fp_at_cutoff", "fn", "fn_at_cutoff"), "Int64")
    return table.assign(advised=table["mcc_diff_low"] > 0).astype(counts)


@per_gene(CUTOFF_COLUMNS)
def _cutoffs(records: pd.DataFrame, gene: GeneRow, folds: np.ndarray, note: str, about: About) -> Rows:
    rows = ranked(records, gene)
    folds = folds[rows.index]
    require(np.count_nonzero(np.bincount(folds)) >= metrics.N_FOLDS, f"cross-fitting needs {metrics.N_FOLDS} lineages")
    truth, call, score = (rows[name].to_numpy() for name in ("true_event", "called_event", "score"))
    cutoff, refitted = cross_fitted_cutoff(truth, call, score, folds)
    require(not np.isnan(cutoff), "no cut-off on the signal does better than chance")
    gain = metrics.paired_difference(truth, call, refitted, rows["lineage"])
    row = {"signal": gene.signal, "cutoff": direction(gene) * cutoff, "n": len(rows)}
    row |= {"mcc_diff": gain.estimate, "mcc_diff_low": gain.low, "mcc_diff_high": gain.high}
    for ending, counts in (("", metrics.count(truth, call)), ("_at_cutoff", metrics.count(truth, refitted))):
        row |= {name + ending: getattr(counts, name) for name in ("mcc", "fp", "fn")}
    notes = [note, SPENDS_HOLDOUT if about.held_out and gain.low > 0 else ""]
    return [row | {"note": "; ".join(filter(None, notes))}]


@per_gene(f"tuned_on n_carriers fnr_target proposed {COUNT_COLUMNS} caller_fnr caller_fpr")
def proposals(
    records: pd.DataFrame, gene: GeneRow, other_records: pd.DataFrame, samples: pd.DataFrame, raw: Raw, about: About
) -> Rows:
    """A threshold for the FNR target, and its price in FPR. A holdout's is tuned on its tier's other samples.

    Each fold of whole lineages is scored at a threshold tuned on other lineages only.
    """
    rows = ranked(records, gene)
    rows = rows.assign(fold=folds_of(rows, about))
    carriers, tuned_on = rows[rows["true_event"] == 1], "this cohort"
    others = other_records[(other_records["gene"] == gene.gene) & (other_records["true_event"] == 1)]
    others = included(others).dropna(subset="signal")
    if len(others) >= len(carriers):
        fold_of = dict(rows[["lineage", "fold"]].dropna().drop_duplicates().to_numpy())
        # A lineage that this cohort lacks is in no fold, and so tunes every fold's threshold.
        carriers = others.assign(fold=others["lineage"].map(fold_of).astype(float))
        tuned_on = "the tier's other samples"

    def propose(tuning: pd.DataFrame) -> float:
        scores = direction(gene) * tuning["signal"]
        return metrics.propose_threshold(scores, tuning["lineage"], fnr_target=about.fnr_target)

    by_fold = np.array([propose(carriers[carriers["fold"] != fold]) for fold in range(metrics.N_FOLDS)])
    proposed = propose(carriers)
    require(not np.isnan(proposed), "too few carriers, or carrier lineages, for any threshold to qualify")
    require(not np.isnan(by_fold).any(), "too few carriers to set some aside and test a threshold on them")
    counts = metrics.count(rows["true_event"], rows["score"] >= by_fold[rows["fold"]])
    caller = callers_counts(records, gene, raw)
    row = {"tuned_on": tuned_on, "n_carriers": len(carriers), "fnr_target": about.fnr_target}
    row |= {"proposed": direction(gene) * proposed, "caller_fnr": caller.fnr, "caller_fpr": caller.fpr}
    return [row | count_columns(counts) | fold_note(samples)]


@per_gene("n mcc_cutoff mcc_caller mcc_diff mcc_diff_low mcc_diff_high verdict")
def against_cutoff(records: pd.DataFrame, gene: GeneRow, raw: Raw) -> Rows:
    """The caller's own calls minus a plain cut-off on its signal, on the samples that both call.

    The signal is the model's too, so this judges the caller's rule, and not its model.
    """
    ranked(records, gene)
    require(gene.member_thresholds, "the panel states no threshold")
    cutoff, caller = events_at_thresholds(records, gene, raw), callers_own_events(records, gene, raw)
    row = comparisons.compare_pair(Pair.of_calls(records, cutoff, caller))
    require(row["n"], "no sample has a call, truth and a signal")
    require(not np.isnan(row["mcc_diff"]), "the truth has one class among the samples that both call")
    return [row | {"mcc_cutoff": row["mcc_a"], "mcc_caller": row["mcc_b"]}]
