"""The depth signal behind the calls, the family members that carried them, and the segments."""

import numpy as np
import pandas as pd

from evalkit.analyses.tables import Rows, has_columns, per_gene, require
from evalkit.events import PRESENCE_ONLY, copies_from_signal, family_copies, is_event
from evalkit.frames import GeneRow, member_copies, members_of
from evalkit.metrics.arrays import mean

PERCENTILES = (10, 25, 50, 75, 90)
PERCENTILE_COLUMNS = [f"p{point}" for point in PERCENTILES]
# Each frame of `Frames.raw`, by gene.
Raw = dict[str, pd.DataFrame]


def percentiles(values: np.ndarray | pd.Series) -> dict[str, float]:
    known = np.asarray(values)[pd.notna(np.asarray(values))]
    points = np.percentile(known, PERCENTILES) if len(known) else np.full(len(PERCENTILES), np.nan)
    return {"n": len(known), **dict(zip(PERCENTILE_COLUMNS, points, strict=True))}


def callers_own_events(records: pd.DataFrame, gene: GeneRow, raw: Raw) -> np.ndarray:
    """The caller's own calls of one gene's records, whatever threshold has been put on the signal."""
    calls = members_of(raw[gene.gene], "call")
    return is_event(gene, family_copies(gene, list(calls.values()), len(raw[gene.gene])))[records.index]


def events_at_thresholds(records: pd.DataFrame, gene: GeneRow, raw: Raw) -> np.ndarray:
    """What a plain cut-off on each member's signal, at the caller's thresholds, would call."""
    signals = members_of(raw[gene.gene], "signal")
    copies = [copies_from_signal(gene, signals[member], cut) for member, cut in gene.member_thresholds]
    return is_event(gene, family_copies(gene, copies, len(raw[gene.gene])))[records.index]


@per_gene(f"signal by group n {' '.join(PERCENTILE_COLUMNS)}")
def signal_percentiles(records: pd.DataFrame, gene: GeneRow) -> Rows:
    """Percentiles of the signal `by` truth, by predicted label and by outcome."""
    truth, call, signal = (records[name].to_numpy() for name in ("true_event", "called_event", "signal"))
    splits = {
        "truth": {"true_normal": truth == 0, "true_event": truth == 1},
        "label": {"failed": np.isnan(call), "pred_normal": call == 0, "pred_event": call == 1},
        "outcome": {outcome: records["outcome"].array == outcome for outcome in ("TN", "FP", "FN", "TP")},
    }
    note = "" if gene.has_signal else gene.not_scored or "the calls have no signal"
    if gene.presence_only and not note:
        note = f"{PRESENCE_ONLY}, so FP means unconfirmed"
    return [
        {"signal": gene.signal, "by": by, "group": name, **percentiles(signal[keep]), "note": note}
        for by, groups in splits.items()
        for name, keep in groups.items()
    ]


@per_gene("member threshold n_called n_alone tp fp")
def members(records: pd.DataFrame, gene: GeneRow, raw: Raw) -> Rows:
    """Which member of each family carried its calls. `n_alone` counts the calls that no other member made."""
    require(gene.members or gene.ignored_members, gene.not_scored)
    copies, truth = member_copies(gene, raw[gene.gene]), records["true_event"].to_numpy()
    called = {member: is_event(gene, copies[member][records.index]) == 1 for member in gene.members}
    alone = np.sum(list(called.values()), axis=0) == 1
    rows: list[dict] = [
        {
            "member": member,
            "threshold": dict(gene.member_thresholds).get(member, np.nan),
            "n_called": events.sum(),
            "n_alone": np.sum(events & alone),
            "tp": np.sum(events & (truth == 1)),
            "fp": np.nan if gene.presence_only else np.sum(events & (truth == 0)),
        }
        for member, events in called.items()
    ]
    return rows + [
        {"member": name, "note": "a member missing in every row is ignored"} for name in gene.ignored_members
    ]


@has_columns("callability n", *PERCENTILE_COLUMNS, "note")
def segments(samples: pd.DataFrame) -> Rows:
    """Segment callability, and percentiles of the transitions per sample."""
    if "callable" not in samples:
        return [{"note": "the calls have no segments"}]
    segmented = samples[["transitions", "callable"]].dropna()
    if segmented.empty:
        return [{"note": "no sample of this cohort has segments"}]
    return [{"callability": mean(segmented["callable"]), **percentiles(segmented["transitions"])}]
