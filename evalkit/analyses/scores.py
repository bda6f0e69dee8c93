"""How good the calls are: the one path from labels to scores, for the whole cohort or for any groups."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from evalkit import metrics
from evalkit.analyses.records import (
    RUN_COLUMNS,
    Calls,
    GeneCalls,
    calls_of_cohort,
    calls_of_records,
    require_each_sample_once,
    text_at,
)
from evalkit.analyses.subgroups import as_groups, group_codes
from evalkit.analyses.tables import extreme, has_columns, joined, range_sentence
from evalkit.errors import InputError, quoted, suggestion
from evalkit.inputs.cells import find_column
from evalkit.inputs.cohort import Cohort
from evalkit.inputs.gene_data import PRESENCE_ONLY
from evalkit.metrics import Counts
from evalkit.metrics.arrays import ratio
from evalkit.wording import counted, listing, number, percent

SCORES = ("mcc", "fnr", "fpr", "ppv")
COUNT_COLUMNS = "tp fp fn tn n_eval mcc fnr fpr ppv"
LIMIT_COLUMNS = " ".join(f"{score}_low {score}_high" for score in SCORES)
LINEAGE_LIMIT_COLUMNS = " ".join(f"{column}_st" for column in LIMIT_COLUMNS.split())
METRIC_COLUMNS = (
    f"side mode n {COUNT_COLUMNS} call_rate gt_miss pred_miss delta {LIMIT_COLUMNS} {LINEAGE_LIMIT_COLUMNS} "
    "n_truth n_events n_no_call fnr_no_call_as_miss call_rate_event call_rate_normal n_excluded note"
)
# With fewer typed samples than this, the untyped ones would pass for many independent lineages.
MIN_TYPED = 0.8


def score(records: pd.DataFrame, by: str | Sequence[str] | None = None, *, seed: int | None = None) -> pd.DataFrame:
    """Score any table of records: each gene's counts, MCC, FNR, FPR and PPV, with 95% intervals.

    Parameters
    ----------
    records : DataFrame
        `run.records` or `study.records`, which may be filtered or edited. An edit to the events (`true_event`,
        `called_event`), to the copies (`truth`, `call`) or to `outcome` is scored. A study's runs are kept apart.
    by : str or list of str, optional
        Columns to group by, in any case. A numeric one with more than 12 values is cut into quartiles, and the
        samples without a value form a group of their own.
    seed : int, optional
        Seeds the intervals of MCC. By default it is the study's.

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
    if not isinstance(records, pd.DataFrame):
        raise InputError("score", f"expected a table such as run.records, not a {type(records).__name__}")
    if not isinstance(by, str | list | tuple | None):
        raise InputError("score", "`by` takes the names of columns; add your grouping to the records first")
    calls = calls_of_records(records)
    table, names = calls.rows, [by] if isinstance(by, str) else list(by or ())
    columns = []
    for name in names:
        if (column := find_column(name, table.columns)) is None:
            raise InputError(calls.name, f"no column {quoted(name)}; {suggestion(name, map(str, table.columns))}")
        columns.append(column)
    if set(RUN_COLUMNS) <= set(table.columns):
        columns = [*RUN_COLUMNS, *columns]
    # Quartiles are those of the samples, unless the column varies by gene, as the signal does.
    groups = [
        as_groups(table[column], _each_value_once(table, column))
        for column in dict.fromkeys(columns)
        if column != "gene"
    ]
    codes = group_codes(groups)[0] if groups else np.zeros(len(table), dtype=np.intp)
    require_each_sample_once(calls, codes, "name the column that tells its rows apart in `by`")
    return score_calls(calls if seed is None else calls._replace(seed=seed), groups)


def _each_value_once(table: pd.DataFrame, column: str) -> np.ndarray | slice:
    if "sample_id" not in table or not pd.api.types.is_numeric_dtype(table[column]):
        return slice(None)
    return np.flatnonzero(~table.duplicated(["sample_id", column]))


def score_calls(calls: Calls, by: Sequence[pd.Series] = (), *, intervals_from: float = 0) -> pd.DataFrame:
    """A row for each gene and group. `by` runs along `calls.rows`; groups under `intervals_from` get no limits."""
    codes, names = group_codes(list(by)) if by else (np.zeros(len(calls.rows), dtype=np.intp), pd.DataFrame(index=[0]))
    # `side` and `mode` mean the same in the records as in the scores. Any other name is the user's own.
    taken = set(METRIC_COLUMNS.split()) - {"side", "mode"}
    names = names.rename(columns=lambda name: f"{name}_metadata" if name in taken else name)
    parts = [_score_gene(gene, codes[gene.rows], len(names), calls, intervals_from) for gene in calls.genes]
    gene_of_row = np.repeat(np.arange(len(parts)), len(names))
    columns = {
        "gene": pd.Categorical([gene.gene for gene in calls.genes], calls.gene_order).take(gene_of_row),
        **{name: values.array.take(np.tile(names.index, len(parts))) for name, values in names.items()},
        "side": text_at((gene.side for gene in calls.genes), gene_of_row),
        "mode": text_at((gene.mode for gene in calls.genes), gene_of_row),
    }
    undefined = np.full(len(names), np.nan)
    for name in METRIC_COLUMNS.split():
        if name not in columns:
            columns[name] = np.concatenate([part.get(name, undefined) for part in parts]) if parts else []
    table = pd.DataFrame(columns).astype({"note": "str"})
    return table[table["n"] + table["n_excluded"] > 0].reset_index(drop=True) if by else table


def _score_gene(gene: GeneCalls, groups: np.ndarray, n_groups: int, calls: Calls, least: float) -> dict[str, Any]:
    """One gene's columns, as arrays with an entry for each group. A column that is undefined throughout is left out."""
    columns = _counts_and_scores(gene, groups, n_groups)
    if np.any(columns["n_eval"] >= least):
        columns |= _limits(gene, groups, calls, columns, least)
    columns["note"] = _why_undefined(gene, columns)
    if gene.unavailable:
        del columns["fnr_no_call_as_miss"]
    if gene.presence_only:
        return {name: values for name, values in columns.items() if not name.startswith(SCORES)}
    return columns


def count_columns(counts: Counts) -> dict[str, Any]:
    return {**vars(counts), "n_eval": counts.n, **{score: getattr(counts, score) for score in SCORES}}


def _counts_and_scores(gene: GeneCalls, groups: np.ndarray, n_groups: int) -> dict[str, Any]:
    def samples(chosen: np.ndarray) -> np.ndarray:
        return np.bincount(groups[chosen & ~gene.excluded], minlength=n_groups)

    counts = metrics.count_by(gene.truth, gene.call, np.where(gene.excluded, -1, groups), n_groups=n_groups)
    n_events, n_normals, n_no_truth = samples(gene.truth == 1), samples(gene.truth == 0), samples(np.isnan(gene.truth))
    n_truth = n_events + n_normals
    n, n_no_call = n_truth + n_no_truth, n_truth - counts.n
    return count_columns(counts) | {
        "n": n,
        "call_rate": ratio(counts.n, n_truth),
        "gt_miss": ratio(n_no_truth, n),
        "pred_miss": ratio(samples(np.isnan(gene.call)), n),
        "delta": ratio(n_no_call, n),
        "n_truth": n_truth,
        "n_events": n_events,
        "n_no_call": n_no_call,
        "fnr_no_call_as_miss": ratio(n_events - counts.tp, n_events),
        "call_rate_event": ratio(counts.tp + counts.fn, n_events),
        "call_rate_normal": ratio(counts.fp + counts.tn, n_normals),
        "n_excluded": np.bincount(groups[gene.excluded], minlength=n_groups),
    }


def _limits(gene: GeneCalls, groups: np.ndarray, calls: Calls, columns: dict, least: float) -> dict[str, np.ndarray]:
    large = columns["n_eval"] >= least
    counts = Counts(*(np.where(large, columns[cell], 0) for cell in ("tp", "fp", "fn", "tn")))
    kinds = {"": metrics.intervals(counts, seed=calls.seed)}

    evaluated = ~np.isnan(gene.truth + gene.call) & ~gene.excluded
    lineages = calls.lineages[gene.rows]
    n_typed = np.bincount(groups[evaluated & (lineages >= 0)], minlength=len(large))
    usable = evaluated & (large & (n_typed >= MIN_TYPED * columns["n_eval"]))[groups]
    if usable.any():
        labels = (gene.truth[usable], gene.call[usable], clusters_of(lineages[usable]), groups[usable])
        kinds["_st"] = metrics.lineage_intervals_by(*labels, n_groups=len(large), seed=calls.seed)

    limits: dict[str, np.ndarray] = {}
    for kind, by_score in kinds.items():
        for name, (low, high) in by_score.items():
            limits |= {f"{name}_low{kind}": low, f"{name}_high{kind}": high}
    return limits


def clusters_of(lineages: np.ndarray) -> np.ndarray:
    """Lineage codes in which an untyped sample is a lineage of its own."""
    return np.where(lineages >= 0, lineages, lineages.max(initial=0) + 1 + np.arange(len(lineages)))


def _why_undefined(gene: GeneCalls, columns: dict[str, Any]) -> np.ndarray:
    tp, fp, fn, tn = (columns[cell] for cell in ("tp", "fp", "fn", "tn"))
    reasons = {
        f"not scored: {gene.unavailable}": bool(gene.unavailable),
        "not scored: every sample is excluded": (columns["n"] == 0) & (columns["n_excluded"] > 0),
        "not scored: no sample has both truth and a call": columns["n_eval"] == 0,
        PRESENCE_ONLY: gene.presence_only,
        "no true event among the evaluated samples": tp + fn == 0,
        "no true normal among the evaluated samples": fp + tn == 0,
        "no event is called": tp + fp == 0,
    }
    first_that_applies = np.select(list(reasons.values()), range(len(reasons)), default=len(reasons))
    return np.array([*reasons, ""], dtype=object)[first_that_applies]


@has_columns("gene", METRIC_COLUMNS)
def headline(cohort: Cohort) -> pd.DataFrame:
    """Each gene's counts, scores, intervals and missingness: `metrics.tsv`."""
    return score_calls(calls_of_cohort(cohort))


def headline_sentence(table: pd.DataFrame) -> str:
    worst = extreme(table.sort_values("fn", ascending=False, kind="stable"), "fnr", largest=True)
    misses = ""
    if worst is not None and worst.fn:
        lead = "At worst, for" if table["fnr"].count() > 1 else "For"
        events = counted(worst.tp + worst.fn, "evaluated event")
        misses = f"{lead} {worst.gene}, the calls miss {worst.fn:,} of {events} ({percent(worst.fnr)})."
    elif worst is not None:
        misses = "No true event is missed among the samples that were called."
    undefined = table.loc[table["mcc"].isna(), "gene"]
    return joined(
        range_sentence(table, "mcc", "MCC"),
        misses,
        f"MCC is undefined for {listing(undefined)}." if len(undefined) else "",
    )


@has_columns(
    "gene n n_truth n_eval n_no_call gt_miss pred_miss delta call_rate fnr fnr_no_call_as_miss",
    "call_rate_event call_rate_normal note",
)
def missingness(table: pd.DataFrame) -> pd.DataFrame:
    """The columns of `metrics` that concern missing truth and missing calls."""
    return table


def missingness_sentence(table: pd.DataFrame) -> str:
    worst = extreme(table[table["n_eval"] > 0], "delta", largest=True)
    if worst is None:
        return ""
    if not worst.n_no_call:
        return "Every sample with truth has a call, so the model adds no missingness."
    lead = "At worst, for" if len(table) > 1 else "For"
    text = f"{lead} {worst.gene}, {worst.n_no_call:,} of {worst.n_truth:,} samples with truth have no call."
    if worst.fnr_no_call_as_miss > worst.fnr:
        text += f" With no-calls as misses, its FNR is {number(worst.fnr_no_call_as_miss)}, not {number(worst.fnr)}."
    return text
