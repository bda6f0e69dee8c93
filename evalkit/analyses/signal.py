"""The depth signal behind the calls, the family members that carried them, and the segments."""

import numpy as np
import pandas as pd

from evalkit.analyses.tables import (
    Rows,
    extreme,
    has_columns,
    joined,
    per_gene,
    range_sentence,
    require,
    require_signal,
)
from evalkit.analyses.verification import operating_threshold
from evalkit.inputs.cohort import Cohort
from evalkit.inputs.gene_data import PRESENCE_ONLY, GeneData
from evalkit.metrics.arrays import mean
from evalkit.metrics.counts import cell_index
from evalkit.wording import listing, percent

PERCENTILES = (10, 25, 50, 75, 90)
PERCENTILE_COLUMNS = [f"p{point}" for point in PERCENTILES]
# Signals are spaced linearly below about this value and logarithmically above, since many are exactly 0.
LINEAR_BELOW = 0.05


def stretch(signal: np.ndarray | pd.Series | float) -> np.ndarray:
    return np.arcsinh(np.asarray(signal, dtype=float) / LINEAR_BELOW)


def signal_grid(signal: np.ndarray, points: int) -> np.ndarray:
    """Evenly stretched values from the least signal to the largest."""
    least, most = np.nanmin(signal), np.nanmax(signal)
    inner = LINEAR_BELOW * np.sinh(np.linspace(stretch(least), stretch(most), points)[1:-1])
    return np.r_[least, np.clip(inner, least, most), most]


def percentiles(values: np.ndarray) -> dict[str, float]:
    known = values[~np.isnan(values)]
    points = np.percentile(known, PERCENTILES) if len(known) else np.full(len(PERCENTILES), np.nan)
    return {"n": len(known), **dict(zip(PERCENTILE_COLUMNS, points, strict=True))}


@per_gene(f"signal by group n {' '.join(PERCENTILE_COLUMNS)}")
def signal_percentiles(cohort: Cohort, data: GeneData) -> Rows:
    """Percentiles of the signal `by` truth, by predicted label and by outcome."""
    cell = cell_index(data.truth, data.call)
    splits = {
        "truth": {"true_normal": data.truth == 0, "true_event": data.truth == 1},
        "label": {"failed": np.isnan(data.call), "pred_normal": data.call == 0, "pred_event": data.call == 1},
        "outcome": {"TN": cell == 3, "FP": cell == 1, "FN": cell == 2, "TP": cell == 0},
    }
    note = "" if data.member_signals else data.unavailable or "the calls have no signal"
    if data.presence_only and not note:
        note = f"{PRESENCE_ONLY}, so FP means unconfirmed"
    return [
        {
            "signal": data.gene.signal_name,
            "by": by,
            "group": name,
            **percentiles(data.signal[keep]),
            "note": note,
        }
        for by, groups in splits.items()
        for name, keep in groups.items()
    ]


def separation_sentence(table: pd.DataFrame) -> str:
    sentences = []
    for signal, rows in table.groupby("signal", sort=False):
        for group, name in (("true_event", "true events"), ("true_normal", "true normals")):
            subject = f"The median {signal} of {name}"
            sentences.append(range_sentence(rows[rows["group"] == group], "p50", subject))
    return joined(*sentences)


@per_gene("signal signal_from signal_to true_normal true_event threshold")
def signal_histogram(cohort: Cohort, data: GeneData) -> Rows:
    """Samples by signal and by truth. From `threshold` on, some member of the family is called."""
    require_signal(data)
    signal = np.where(np.isnan(data.truth), np.nan, data.signal)
    require(not np.isnan(signal).all(), "no sample has both truth and a signal")
    require(np.nanmax(signal) > np.nanmin(signal), "the signal is constant")
    edges = signal_grid(signal, 41)
    table = pd.DataFrame({"signal": data.gene.signal_name, "signal_from": edges[:-1], "signal_to": edges[1:]})
    return table.assign(
        true_normal=np.histogram(signal[(data.truth == 0) & ~np.isnan(signal)], edges)[0],
        true_event=np.histogram(signal[(data.truth == 1) & ~np.isnan(signal)], edges)[0],
        threshold=operating_threshold(data),
        note=f"{PRESENCE_ONLY}, so every sample counts as normal" if data.presence_only else "",
    )


@per_gene("member threshold n_called n_alone tp fp")
def members(cohort: Cohort, data: GeneData) -> Rows:
    """Which member of each family carried its calls. `n_alone` counts the calls that no other member made."""
    require(data.members or data.ignored_members, data.unavailable)
    called = {member: data.member_call(member) == 1 for member in data.members}
    alone = np.sum(list(called.values()), axis=0) == 1
    rows: list[dict] = [
        {
            "member": member,
            "threshold": data.thresholds.get(member, np.nan),
            "n_called": events.sum(),
            "n_alone": np.sum(events & alone),
            "tp": np.sum(events & (data.truth == 1)),
            "fp": np.nan if data.presence_only else np.sum(events & (data.truth == 0)),
        }
        for member, events in called.items()
    ]
    return rows + [
        {"member": name, "note": "a member missing in every row is ignored"} for name in data.ignored_members
    ]


def members_sentence(table: pd.DataFrame) -> str:
    parts = []
    for gene, rows in table[table["n_called"] > 0].groupby("gene", observed=True):
        top = extreme(rows, "n_called", largest=True)
        if len(rows) > 1:
            share = percent(top.n_called / rows["n_called"].sum())
            parts.append(f"{top.member} in the {gene} family ({share} of its members' calls)")
    return f"The most often called member is {listing(parts, 4)}." if parts else ""


def _segmented(cohort: Cohort) -> pd.DataFrame:
    return cohort.samples.reindex(columns=["transitions", "callable"]).dropna()


@has_columns("callability n", *PERCENTILE_COLUMNS, "note")
def segment_summary(cohort: Cohort) -> pd.DataFrame:
    """Segment callability, and percentiles of the transitions per sample."""
    segmented = _segmented(cohort)
    row = {"callability": mean(segmented["callable"]), **percentiles(segmented["transitions"].to_numpy())}
    if len(segmented):
        return pd.DataFrame([row | {"note": ""}])
    absent = "no sample of this cohort has segments" if "callable" in cohort.samples else "the calls have no segments"
    return pd.DataFrame([{"note": absent}], columns=[*row, "note"])


def segments_sentence(table: pd.DataFrame) -> str:
    row = table.iloc[0]
    if row["note"]:
        return ""
    return (
        f"{percent(row['callability'])} of {row['n']:,} samples have a segment whose copy number is not 1. "
        f"The median sample has {row['p50']:g} transitions."
    )


@has_columns("transitions n")
def transitions(cohort: Cohort) -> pd.DataFrame:
    """How many samples have each number of transitions."""
    sizes = _segmented(cohort)["transitions"].astype(int).value_counts().sort_index()
    return sizes.rename("n").reset_index()
