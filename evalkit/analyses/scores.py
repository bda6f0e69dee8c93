"""How good the calls are: the one path from records to scores, for the whole cohort or for any groups."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from evalkit import metrics
from evalkit.analyses.labels import with_scope_of
from evalkit.analyses.records import checked_records, require_each_sample_once, seed_of
from evalkit.analyses.subgroups import group_codes, groups_of_records
from evalkit.analyses.tables import has_columns, included
from evalkit.events import PRESENCE_ONLY
from evalkit.frames import RUN_COLUMNS, by_gene
from evalkit.metrics import Counts
from evalkit.metrics.arrays import cluster_codes, enough_typed, ratio
from evalkit.wording import counted, joined, listing, number, percent

SCORES = ("mcc", "fnr", "fpr", "ppv")
COUNT_COLUMNS = "tp fp fn tn n_eval mcc fnr fpr ppv"
LIMIT_COLUMNS = " ".join(f"{score}_low {score}_high" for score in SCORES)
LINEAGE_LIMIT_COLUMNS = " ".join(f"{column}_st" for column in LIMIT_COLUMNS.split())
METRIC_COLUMNS = (
    f"side mode n {COUNT_COLUMNS} call_rate gt_miss pred_miss delta {LIMIT_COLUMNS} {LINEAGE_LIMIT_COLUMNS} "
    "n_truth n_events n_no_call fnr_no_call_as_miss call_rate_event call_rate_normal n_excluded note"
)


def score(records: pd.DataFrame, by: str | Sequence[str] | None = None, *, seed: int | None = None) -> pd.DataFrame:
    """Score any table of records: each gene's counts, MCC, FNR, FPR and PPV, with 95% intervals.

    Parameters
    ----------
    records : DataFrame
        `run.records` or `study.records`, which may be filtered or edited. An edit to the events (`true_event`,
        `called_event`), to the copies (`truth`, `call`) or to `outcome` is scored. A study's runs are kept apart.
        If a column that the scores depend on is missing, the error names it.
    by : str or list of str, optional
        Columns to group by, in any case. A numeric one with more than 12 values is cut into quartiles, and the
        samples without a value form a group of their own.
    seed : int, optional
        Seeds the random draws behind the intervals of MCC. By default it is the records' `seed_as_run`, or else 0.

    Returns
    -------
    DataFrame
        A row for each gene and group, with the columns of `metrics.tsv`.

    Examples
    --------
    >>> import evalkit
    >>> records = evalkit.load_study().run().records
    >>> by_country = evalkit.score(records[records["side"] == "plasmid"], by="country")
    >>> list(by_country.columns[:2])
    ['gene', 'country']
    """
    given, records = records, checked_records(records)
    runs = list(RUN_COLUMNS) if set(RUN_COLUMNS) <= set(records.columns) else []
    groups = {column.name: column for column in [*groups_of_records(records, runs), *groups_of_records(records, by)]}
    groups.pop("gene", None)
    codes = group_codes(list(groups.values()))[0] if groups else 0
    require_each_sample_once(records, codes, "the records", "name the column that tells its rows apart in `by`")
    table = scores_of(records if seed is None else records.assign(seed_as_run=seed), list(groups.values()))
    return with_scope_of(table, given)


def scores_of(records: pd.DataFrame, by: Sequence[pd.Series] = (), *, intervals_from: float = 0) -> pd.DataFrame:
    """A row for each gene and group. `by` runs along the records; groups under `intervals_from` get no limits."""
    codes, names = group_codes(list(by)) if by else (0, pd.DataFrame(index=[0]))
    # `side` and `mode` mean the same in the records as in the scores. Any other name is the user's own.
    taken = set(METRIC_COLUMNS.split()) - {"side", "mode"}
    names = names.rename(columns=lambda name: f"{name}_metadata" if name in taken else name)
    rows_of = by_gene(records.assign(group=codes))
    parts = [_score_gene(rows, len(names), seed_of(records), intervals_from) for rows in rows_of.values()]
    gene_of_row = np.repeat(np.arange(len(parts)), len(names))
    columns = {"gene": pd.Categorical.from_codes(gene_of_row, list(rows_of))}
    columns |= {name: values.array.take(np.tile(names.index, len(parts))) for name, values in names.items()}
    for name in ("side", "mode"):
        columns[name] = pd.array([rows[name].iloc[0] for rows in rows_of.values()], dtype="str").take(gene_of_row)
    undefined = np.full(len(names), np.nan)
    for name in METRIC_COLUMNS.split():
        if name not in columns:
            columns[name] = np.concatenate([part.get(name, undefined) for part in parts]) if parts else []
    table = pd.DataFrame(columns).astype({"note": "str"})
    return table[table["n"] + table["n_excluded"] > 0].reset_index(drop=True) if by else table


def _score_gene(records: pd.DataFrame, n_groups: int, seed: int, least: float) -> dict[str, Any]:
    """One gene's columns, as arrays with an entry for each group. A column that is undefined throughout is left out."""
    kept, presence_only = included(records), records["presence_only"].any()
    reason = records["not_scored"].iloc[0]
    is_scored = (records["true_event"] + records["called_event"]).notna().any()
    columns = _counts_and_scores(kept, n_groups)
    columns["n_excluded"] = np.bincount(records["group"], minlength=n_groups) - columns["n"]
    if np.any(columns["n_eval"] >= least):
        columns |= _limits(kept, columns, seed, least)
    columns["note"] = _why_undefined(columns, "" if is_scored or pd.isna(reason) else reason, presence_only)
    if records["called_event"].isna().all():
        del columns["fnr_no_call_as_miss"]
    if presence_only:
        return {name: values for name, values in columns.items() if not name.startswith(SCORES)}
    return columns


def count_columns(counts: Counts) -> dict[str, Any]:
    return {**vars(counts), "n_eval": counts.n, **{score: getattr(counts, score) for score in SCORES}}


def _counts_and_scores(records: pd.DataFrame, n_groups: int) -> dict[str, Any]:
    truth, call, groups = (records[name].to_numpy() for name in ("true_event", "called_event", "group"))

    def samples(chosen: np.ndarray) -> np.ndarray:
        return np.bincount(groups[chosen], minlength=n_groups)

    counts = metrics.count_by(truth, call, groups, n_groups=n_groups)
    n_events, n_normals, n_no_truth = samples(truth == 1), samples(truth == 0), samples(np.isnan(truth))
    n_truth = n_events + n_normals
    n, n_no_call = n_truth + n_no_truth, n_truth - counts.n
    return count_columns(counts) | {
        "n": n,
        "call_rate": ratio(counts.n, n_truth),
        "gt_miss": ratio(n_no_truth, n),
        "pred_miss": ratio(samples(np.isnan(call)), n),
        "delta": ratio(n_no_call, n),
        "n_truth": n_truth,
        "n_events": n_events,
        "n_no_call": n_no_call,
        "fnr_no_call_as_miss": ratio(n_events - counts.tp, n_events),
        "call_rate_event": ratio(counts.tp + counts.fn, n_events),
        "call_rate_normal": ratio(counts.fp + counts.tn, n_normals),
    }


def _limits(records: pd.DataFrame, columns: dict, seed: int, least: float) -> dict[str, np.ndarray]:
    truth, call, groups = (records[name].to_numpy() for name in ("true_event", "called_event", "group"))
    large = columns["n_eval"] >= least
    counts = Counts(*(np.where(large, columns[cell], 0) for cell in ("tp", "fp", "fn", "tn")))
    kinds = {"": metrics.intervals(counts, seed=seed)}

    evaluated = ~np.isnan(truth + call)
    n_typed = np.bincount(groups[evaluated & records["lineage"].notna()], minlength=len(large))
    usable = evaluated & (large & enough_typed(n_typed, columns["n_eval"]))[groups]
    if usable.any():
        clusters = cluster_codes(records["lineage"].array[usable], usable.sum())
        labels = (truth[usable], call[usable], clusters, groups[usable])
        kinds["_st"] = metrics.lineage_intervals_by(*labels, n_groups=len(large), seed=seed)

    limits: dict[str, np.ndarray] = {}
    for kind, by_score in kinds.items():
        for name, (low, high) in by_score.items():
            limits |= {f"{name}_low{kind}": low, f"{name}_high{kind}": high}
    return limits


def _why_undefined(columns: dict[str, Any], not_scored: str, presence_only: bool) -> np.ndarray:
    tp, fp, fn, tn = (columns[cell] for cell in ("tp", "fp", "fn", "tn"))
    reasons = {
        f"not scored: {not_scored}": bool(not_scored),
        "not scored: every sample is excluded": (columns["n"] == 0) & (columns["n_excluded"] > 0),
        "not scored: no sample has both truth and a call": columns["n_eval"] == 0,
        PRESENCE_ONLY: presence_only,
        "no true event among the evaluated samples": tp + fn == 0,
        "no true normal among the evaluated samples": fp + tn == 0,
        "no event is called": tp + fp == 0,
    }
    first_that_applies = np.select(list(reasons.values()), range(len(reasons)), default=len(reasons))
    return np.array([*reasons, ""], dtype=object)[first_that_applies]


@has_columns("gene", METRIC_COLUMNS)
def headline(records: pd.DataFrame) -> pd.DataFrame:
    """Each gene's counts, scores, intervals and missingness: `metrics.tsv`."""
    return scores_of(records)


@has_columns(
    "gene n n_truth n_eval n_no_call gt_miss pred_miss delta call_rate fnr fnr_no_call_as_miss",
    "call_rate_event call_rate_normal note",
)
def missingness(metrics: pd.DataFrame) -> pd.DataFrame:
    """The columns of `metrics` that concern missing truth and missing calls."""
    return metrics


def headline_sentence(table: pd.DataFrame) -> str:
    """The range of MCC over the genes, the worst rate of misses, and the genes that have no MCC."""
    sentences = []
    if len(scored := table.dropna(subset="mcc")):
        low, high = scored.loc[scored["mcc"].idxmin()], scored.loc[scored["mcc"].idxmax()]
        least, most = number(low["mcc"]), number(high["mcc"])
        if least == most:
            sentences.append(f"MCC is {least} for {listing(scored['gene'])}.")
        else:
            sentences.append(f"MCC ranges from {least} ({low['gene']}) to {most} ({high['gene']}).")
    for worst in table.dropna(subset="fnr").nlargest(1, ["fnr", "fn"]).itertuples():
        lead = "At worst, for" if table["fnr"].count() > 1 else "For"
        events = counted(worst.tp + worst.fn, "evaluated event")
        missed = f"{lead} {worst.gene}, the calls miss {worst.fn:,} of {events} ({percent(worst.fnr)})."
        sentences.append(missed if worst.fn else "No true event is missed among the samples that were called.")
    if len(undefined := table.loc[table["mcc"].isna(), "gene"]):
        sentences.append(f"MCC is undefined for {listing(undefined)}.")
    return joined(*sentences)
