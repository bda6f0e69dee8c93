"""Whether the errors are real: the calls against copies measured by long reads or qPCR."""

import numpy as np
import pandas as pd

from evalkit import metrics
from evalkit.analyses.tables import Rows, extreme, included, joined, per_gene, require
from evalkit.errors import InputError
from evalkit.inputs.cohort import Cohort
from evalkit.inputs.gene_data import GeneData
from evalkit.inputs.panel import Gene
from evalkit.metrics.counts import cell_index
from evalkit.wording import counted, listing, number, with_interval

OUTCOMES = np.array(["TP", "FP", "FN", "TN", ""])
CORRECTED = ("mcc", "fnr", "ppv")
MIN_CORRELATED = 3
GENES_QUOTED = 2
OUTCOME_NAMES = {
    "TP": ("measured true positive", ""),
    "FP": ("measured false positive", ""),
    "FN": ("measured miss", "measured misses"),
    "TN": ("measured true negative", ""),
}


def measured_threshold(gene: Gene) -> float:
    """The measured copies from which a sample has the event."""
    stated = (gene.measured_threshold, gene.threshold, 1.5 if gene.mode == "amp" else 0.5)
    return next(value for value in stated if value is not None)


def measured_event(data: GeneData) -> np.ndarray:
    copies, threshold = data.measured_copies, measured_threshold(data.gene)
    event = copies <= threshold if data.gene.mode == "del" else copies >= threshold
    return np.where(np.isnan(copies), np.nan, event)


def require_measurements(cohort: Cohort, data: GeneData) -> None:
    require(cohort.reference.measured is not None, "the study has no measured copy numbers")
    require(not np.isnan(data.measured_copies).all(), "no sample of this cohort has a measurement")


def _by_outcome(cohort: Cohort, data: GeneData) -> pd.DataFrame:
    require_measurements(cohort, data)
    require(not data.unavailable, data.unavailable)
    outcome, event = cell_index(data.truth, data.call), measured_event(data)
    among = {"n": np.ones(len(event), dtype=bool), "n_measured": ~np.isnan(event), "n_measured_event": event == 1}
    counts = {name: np.bincount(outcome[keep], minlength=5)[:4] for name, keep in among.items()}
    return pd.DataFrame({"outcome": OUTCOMES[:4], **counts})


@per_gene("outcome n n_measured n_measured_event")
def verification(cohort: Cohort, data: GeneData) -> Rows:
    """For each outcome against the assembly: its samples, those that were measured, and those found to be events."""
    return _by_outcome(cohort, data)


def verification_sentence(table: pd.DataFrame) -> str:
    measured = table[table["n_measured"] > 0]
    if measured.empty:
        return ""
    # The errors are always told of, and the agreeing outcomes where the measurement contradicts them.
    is_error = measured["outcome"].isin(["FP", "FN"])
    by_assembly = measured["n_measured"].where(measured["outcome"].isin(["TP", "FN"]), 0)
    measured = measured.assign(overturned=(measured["n_measured_event"] - by_assembly).abs())
    told = measured[is_error | (measured["overturned"] > 0)]
    if told.empty:
        return "No false positive or miss has been measured."
    weight = told.groupby("gene", observed=True)[["overturned", "n_measured"]].sum()
    sentences = []
    for gene in weight.nlargest(GENES_QUOTED, ["overturned", "n_measured"]).index:
        found = (
            f"{row.n_measured_event:,.0f} of {counted(row.n_measured, *OUTCOME_NAMES[row.outcome])}"
            for row in told[told["gene"] == gene].itertuples()
        )
        sentences.append(f"For {gene}, the measurement finds the event in {listing(found)}.")
    return joined(*sentences, "A call that has the event was right, and an uncalled isolate that has it was missed.")


@per_gene(*(f"{score} {score}_low {score}_high" for score in CORRECTED), "mcc_assembly fnr_assembly ppv_assembly")
def corrected(cohort: Cohort, data: GeneData) -> Rows:
    """The scores against the measurement, each outcome weighted by its size. They never replace the headline."""
    table = _by_outcome(cohort, data)
    require(table["n_measured"].sum(), "no measured sample has both truth and a call")
    counts = (table["n"], table["n_measured"], table["n_measured_event"])
    row: dict = {}
    for score, (estimate, low, high) in metrics.two_phase(*counts, seed=cohort.spec.settings.seed).items():
        by_assembly = np.nan if data.presence_only else getattr(metrics.Counts(*table["n"]), score)
        row |= {score: estimate, f"{score}_low": low, f"{score}_high": high, f"{score}_assembly": by_assembly}

    unmeasured = set(table.loc[(table["n"] > 0) & (table["n_measured"] == 0), "outcome"])
    notes = []
    if agreeing := sorted(unmeasured & {"TP", "TN"}):
        notes.append(f"no {listing(agreeing, last='or')} was measured, and checking only the errors flatters a caller")
    elif np.isnan(row["mcc"]):
        notes.append("the measurement shows one class only")
    if discordant := sorted(unmeasured & {"FP", "FN"}):
        notes.append(f"no {listing(discordant, last='or')} was measured, so those keep the assembly's label")
    if uncalled := np.sum((measured_event(data) == 1) & np.isnan(data.call)):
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
def measurements(cohort: Cohort, data: GeneData) -> Rows:
    """Each measured sample's raw signal and measured copies, with the cut-off on each."""
    require_measurements(cohort, data)
    keep = ~np.isnan(data.measured_copies)
    return cohort.samples.loc[keep, ["sample_id"]].assign(
        signal=data.signal[keep],
        measured=data.measured_copies[keep],
        outcome=OUTCOMES[cell_index(data.truth[keep], data.call[keep])],
        measured_event=measured_event(data)[keep],
        threshold=operating_threshold(data),
        measured_threshold=measured_threshold(data.gene),
    )


def operating_threshold(data: GeneData) -> float:
    """The signal from which some member of the family is called, or NaN where none is stated."""
    first_reached = max if data.gene.mode == "del" else min
    return first_reached(data.thresholds.values(), default=np.nan)


@per_gene("n pearson spearman n_measured_events n_recovered")
def measured_agreement(cohort: Cohort, data: GeneData) -> Rows:
    """Among the measured samples alone: how signal and measurement correlate, and the events that were called."""
    require_measurements(cohort, data)
    both = pd.DataFrame({"signal": data.signal, "measured": data.measured_copies}).dropna()
    events = measured_event(data) == 1
    row = {"n": len(both), "n_measured_events": events.sum(), "n_recovered": np.sum(events & (data.call == 1))}
    if len(both) < MIN_CORRELATED or both.nunique().min() < 2:
        return [row | {"note": f"a correlation needs {MIN_CORRELATED} samples whose signal and measurement vary"}]
    return [row | {method: both.corr(method).iloc[0, 1] for method in ("pearson", "spearman")}]


def agreement_sentence(table: pd.DataFrame) -> str:
    rows = table[table["n_measured_events"] > 0]
    if rows.empty:
        return ""
    worst = extreme(rows.assign(share=rows["n_recovered"] / rows["n_measured_events"]), "share")
    lowest = f", the lowest share being {worst.n_recovered:,.0f} of {worst.n_measured_events:,.0f} for {worst.gene}"
    events = counted(rows["n_measured_events"].sum(), "event")
    return (
        f"The calls recover {rows['n_recovered'].sum():,.0f} of the {events} that the measurement shows"
        f"{lowest if len(rows) > 1 else ''}. The measured isolates need not be a random sample."
    )


def to_verify(cohort: Cohort, gene: str, n: int) -> pd.Series:
    """The names of up to n unmeasured samples, in equal shares from the four outcomes."""
    if not isinstance(n, int | np.integer) or n < 1:
        raise InputError("to_verify", f"n must be a whole number of samples, 1 or more, not {n!r}")
    cohort, data = included(cohort, cohort.gene(gene))
    outcome = cell_index(data.truth, data.call)
    candidates = np.flatnonzero((outcome < 4) & np.isnan(data.measured_copies))
    shuffled = np.random.default_rng(cohort.spec.settings.seed).permutation(candidates)
    # Taking turns gives equal shares, and an outcome that runs out leaves its turns to the others.
    turn = pd.Series(shuffled).groupby(outcome[shuffled]).cumcount()
    chosen = shuffled[np.lexsort((outcome[shuffled], turn))[:n]]
    return cohort.samples["sample_id"].iloc[chosen]
