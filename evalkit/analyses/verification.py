"""Whether the errors are real: the calls against copies measured by long reads or qPCR."""

import numpy as np
import pandas as pd

from evalkit import metrics
from evalkit.analyses.tables import Rows, per_gene, require
from evalkit.analyses.truth import SCORED
from evalkit.errors import InputError
from evalkit.events import reaches
from evalkit.frames import About, GeneRow
from evalkit.wording import counted, listing, number, with_interval

CORRECTED = ("mcc", "fnr", "ppv")
MIN_CORRELATED = 3


def measured_records(records: pd.DataFrame, gene: GeneRow, about: About) -> pd.DataFrame:
    """One gene's records that have a measurement, with `measured_event`."""
    require(about.has_measurements, "the study has no measured copy numbers")
    measured = records[records["measured"].notna()]
    require(len(measured), "no sample of this cohort has a measurement")
    return measured.assign(measured_event=reaches(gene, measured["measured"].to_numpy(), gene.measured_threshold))


def _by_outcome(records: pd.DataFrame, gene: GeneRow, about: About) -> pd.DataFrame:
    measured = measured_records(records, gene, about)
    require(not gene.not_scored, gene.not_scored)
    among = {"n": records, "n_measured": measured, "n_measured_event": measured[measured["measured_event"] == 1]}
    counts = {name: rows["outcome"].value_counts()[SCORED].to_numpy() for name, rows in among.items()}
    return pd.DataFrame({"outcome": SCORED, **counts})


@per_gene("outcome n n_measured n_measured_event")
def verification(records: pd.DataFrame, gene: GeneRow, about: About) -> Rows:
    """For each outcome against the assembly: its samples, those that were measured, and those found to be events."""
    return _by_outcome(records, gene, about)


@per_gene(*(f"{score} {score}_low {score}_high" for score in CORRECTED), "mcc_assembly fnr_assembly ppv_assembly")
def corrected(records: pd.DataFrame, gene: GeneRow, about: About) -> Rows:
    """The scores against the measurement, each outcome weighted by its size. They never replace the headline."""
    table = _by_outcome(records, gene, about)
    require(table["n_measured"].sum(), "no measured sample has both truth and a call")
    counts = (table["n"], table["n_measured"], table["n_measured_event"])
    row: dict = {}
    for score, (estimate, low, high) in metrics.two_phase(*counts, seed=about.seed).items():
        by_assembly = np.nan if gene.presence_only else getattr(metrics.Counts(*table["n"]), score)
        row |= {score: estimate, f"{score}_low": low, f"{score}_high": high, f"{score}_assembly": by_assembly}

    unmeasured = set(table.loc[(table["n"] > 0) & (table["n_measured"] == 0), "outcome"])
    notes = []
    if agreeing := sorted(unmeasured & {"TP", "TN"}):
        notes.append(f"no {listing(agreeing, last='or')} was measured, and checking only the errors flatters a caller")
    elif np.isnan(row["mcc"]):
        notes.append("the measurement shows one class only")
    if discordant := sorted(unmeasured & {"FP", "FN"}):
        notes.append(f"no {listing(discordant, last='or')} was measured, so those keep the assembly's label")
    measured = measured_records(records, gene, about)
    if uncalled := ((measured["measured_event"] == 1) & measured["called_event"].isna()).sum():
        events = counted(uncalled, "measured event has", "measured events have")
        notes.append(f"{events} no call, and the scores leave no-calls out")
    return [row | {"note": "; ".join(notes)}]


def corrected_sentence(table: pd.DataFrame) -> str:
    known = table.dropna(subset="mcc")
    if known.empty:
        return ""
    # A gene that the assembly cannot score comes first, since this is its only score.
    moved = (known["mcc"] - known["mcc_assembly"]).abs().fillna(np.inf)
    row = known.loc[moved.idxmax()]
    assembly = "the assembly cannot score it"
    if not np.isnan(row["mcc_assembly"]):
        assembly = f"against the assembly it is {number(row['mcc_assembly'])}"
    lead = "The correction matters most for" if len(known) > 1 else "For"
    note = f" Note that {row['note']}." if row["note"] else ""
    return (
        f"{lead} {row['gene']}: against the measurement, its MCC among called isolates is an estimated "
        f"{with_interval(row['mcc'], row['mcc_low'], row['mcc_high'])}, while {assembly}.{note} "
        "This assumes that, within each outcome, isolates were chosen for measurement without regard to the answer. "
        "The limits are for this cohort."
    )


@per_gene("sample_id signal measured outcome measured_event threshold measured_threshold")
def measurements(records: pd.DataFrame, gene: GeneRow, about: About) -> Rows:
    """Each measured sample's raw signal and measured copies, with the cut-off on each."""
    measured = measured_records(records, gene, about)[["sample_id", "signal", "measured", "outcome", "measured_event"]]
    outcome = measured["outcome"].astype("str").replace(["no_call", "no_truth"], "")
    return measured.assign(outcome=outcome, threshold=gene.threshold, measured_threshold=gene.measured_threshold)


@per_gene("n pearson spearman n_measured_events n_recovered")
def measured_agreement(records: pd.DataFrame, gene: GeneRow, about: About) -> Rows:
    """Among the measured samples alone: how signal and measurement correlate, and the events that were called."""
    measured = measured_records(records, gene, about)
    both, events = measured[["signal", "measured"]].dropna(), measured[measured["measured_event"] == 1]
    row = {"n": len(both), "n_measured_events": len(events), "n_recovered": (events["called_event"] == 1).sum()}
    if len(both) < MIN_CORRELATED or both.nunique().min() < 2:
        return [row | {"note": f"a correlation needs {MIN_CORRELATED} samples whose signal and measurement vary"}]
    return [row | {method: both.corr(method).iloc[0, 1] for method in ("pearson", "spearman")}]


def to_verify(records: pd.DataFrame, n: int, seed: int) -> pd.DataFrame:
    """Up to n of one gene's unmeasured records, in equal shares from the four outcomes."""
    if not isinstance(n, int | np.integer) or n < 1:
        raise InputError("to_verify", f"n must be a whole number of samples, 1 or more, not {n!r}")
    candidates = records[records["outcome"].isin(SCORED) & records["measured"].isna()]
    shuffled = candidates.iloc[np.random.default_rng(seed).permutation(len(candidates))]
    # Taking turns gives equal shares, and an outcome that runs out leaves its turns to the others.
    turns = shuffled.assign(turn=shuffled.groupby("outcome").cumcount())
    return turns.sort_values(["turn", "outcome"]).head(n).sort_index()
