"""The table that every score comes from: a row for each sample and gene.

`score` and `compare` work on `Calls`, which holds the same facts as arrays. A cohort gives them directly, and a
table of records gives them by `calls_of_records`.
"""

from collections.abc import Iterable
from itertools import combinations
from typing import NamedTuple

import numpy as np
import pandas as pd

from evalkit.analyses.subgroups import excluded
from evalkit.errors import InputError, examples
from evalkit.inputs.cells import find_column
from evalkit.inputs.cohort import Cohort

RECORD_COLUMNS = "sample_id gene side truth call signal true_event called_event outcome species st lineage"
# These follow the metadata. They let a table that was edited, or saved and read back, be scored rightly.
TRAILING_COLUMNS = "measured mode presence_only labels_as_run"
# A sample's state is 3 times its true label plus its called label, a label being 0, 1, or 2 for missing.
OUTCOME_OF_STATE = ("TN", "FP", "no_call", "FN", "TP", "no_call", "no_truth", "no_truth", "no_truth", "excluded")
LABELS_OF_STATE = ("0/0", "0/1", "0/.", "1/0", "1/1", "1/.", "./0", "./1", "./.")
RUN_COLUMNS = ("cohort", "tier")
# An outcome such as no_call says nothing of the true label.
SILENT = -1


class LabelColumns(NamedTuple):
    """Where the records state one of the two labels, and what each outcome and `labels_as_run` says of it."""

    event: str
    copies: str
    by_outcome: dict[str, float]
    as_run: dict[str, float]


_LABEL = {"0": 0, "1": 1, ".": np.nan}
TRUE = LabelColumns(
    "true_event",
    "truth",
    {"TP": 1, "FN": 1, "FP": 0, "TN": 0, "no_truth": np.nan},
    {labels: _LABEL[labels[0]] for labels in LABELS_OF_STATE},
)
CALLED = LabelColumns(
    "called_event",
    "call",
    {"TP": 1, "FP": 1, "FN": 0, "TN": 0, "no_call": np.nan},
    {labels: _LABEL[labels[-1]] for labels in LABELS_OF_STATE},
)


class GeneCalls(NamedTuple):
    """One gene's labels: 1 for an event, 0 for normal, NaN for missing. `rows` are their places in `Calls.rows`."""

    gene: str
    side: str
    mode: str
    presence_only: bool
    unavailable: str
    rows: np.ndarray
    truth: np.ndarray
    call: np.ndarray
    excluded: np.ndarray


class Calls(NamedTuple):
    """A run, or any table of records. `rows` has `sample_id`, and `lineages` its codes, -1 being untyped."""

    name: str
    rows: pd.DataFrame
    lineages: np.ndarray
    genes: list[GeneCalls]
    gene_order: list[str]
    seed: int


def calls_of_cohort(cohort: Cohort) -> Calls:
    everyone = np.arange(len(cohort))
    genes = [
        GeneCalls(
            data.name,
            data.gene.side,
            data.gene.mode,
            data.presence_only,
            data.unavailable,
            everyone,
            data.truth,
            data.call,
            excluded(cohort, data.name),
        )
        for data in cohort.genes
    ]
    name = cohort.spec.tier + (f" ({'; '.join(cohort.variations)})" if cohort.variations else "")
    lineages = pd.factorize(cohort.samples["lineage"])[0]
    return Calls(name, cohort.samples, lineages, genes, [gene.name for gene in cohort.panel], cohort.spec.settings.seed)


def states(truth: np.ndarray, call: np.ndarray) -> np.ndarray:
    return (3 * np.nan_to_num(truth, nan=2) + np.nan_to_num(call, nan=2)).astype(np.intp)


def text_at(names: Iterable[str], codes: np.ndarray) -> pd.api.extensions.ExtensionArray:
    """The name of each code, as a column of text."""
    return pd.array(list(names), dtype="str").take(codes)


def name_in_records(column: str) -> str:
    """A column of the metadata whose name the records use gains `_metadata`."""
    taken = [*RECORD_COLUMNS.split(), *TRAILING_COLUMNS.split(), *RUN_COLUMNS]
    return f"{column}_metadata" if column.casefold() in taken else column


def records(cohort: Cohort) -> pd.DataFrame:
    """A row for each sample and gene."""
    genes, n = cohort.genes, len(cohort)
    sample_of_row, gene_of_row = np.tile(np.arange(n), len(genes)), np.repeat(np.arange(len(genes)), n)

    def every_gene(attribute: str) -> np.ndarray:
        return np.concatenate([np.empty(0), *(getattr(data, attribute) for data in genes)])

    truth, call = every_gene("truth"), every_gene("call")
    state = states(truth, call)
    left_out = np.concatenate([np.empty(0, dtype=bool), *(excluded(cohort, data.name) for data in genes)])
    own = {
        "gene": text_at((data.name for data in genes), gene_of_row),
        "side": text_at((data.gene.side for data in genes), gene_of_row),
        "truth": every_gene("true_copies"),
        "call": every_gene("called_copies"),
        "signal": every_gene("signal"),
        "true_event": truth,
        "called_event": call,
        "outcome": text_at(OUTCOME_OF_STATE, np.where(left_out, OUTCOME_OF_STATE.index("excluded"), state)),
        "measured": every_gene("measured_copies"),
        "mode": pd.Categorical([data.gene.mode for data in genes]).take(gene_of_row),
        "presence_only": np.array([data.presence_only for data in genes], dtype=bool)[gene_of_row],
        "labels_as_run": pd.Categorical.from_codes(state, LABELS_OF_STATE),
    }
    metadata = cohort.metadata.rename(columns=name_in_records)
    samples = pd.concat([cohort.samples[["sample_id", "species", "st", "lineage"]], metadata], axis=1)
    table = samples.take(sample_of_row).reset_index(drop=True).assign(**own)
    table = table[[*RECORD_COLUMNS.split(), *metadata.columns, *TRAILING_COLUMNS.split()]]
    table.attrs = {
        "seed": cohort.spec.settings.seed,
        "unavailable": {data.name: data.unavailable for data in genes if data.unavailable},
    }
    return table


def calls_of_records(table: pd.DataFrame, name: str = "the records") -> Calls:
    """Read a table like `records`, which may have been filtered, sorted or edited."""
    if any(level is not None and level not in table for level in table.index.names):
        table = table.reset_index()
    wanted = [*RECORD_COLUMNS.split(), *TRAILING_COLUMNS.split()]
    table = table.rename(columns={find_column(column, table.columns): column for column in wanted})
    table = table.reset_index(drop=True)
    if "gene" not in table or table["gene"].isna().any():
        raise InputError(name, "every row needs a `gene`, as in run.records")
    truth, call = _labels(table, name, TRUE), _labels(table, name, CALLED)
    left_out = table["outcome"].isin(["excluded"]).to_numpy() if "outcome" in table else np.zeros(len(table), bool)
    gene_of_row, gene_names = pd.factorize(table["gene"])
    genes = []
    for code, gene in enumerate(gene_names):
        rows = np.flatnonzero(gene_of_row == code)
        first = table.iloc[rows[0]]
        presence_only = "presence_only" in table and str(first["presence_only"]).lower() in ("true", "1")
        has_calls = not np.isnan(truth[rows] + call[rows]).all()
        unavailable = "" if has_calls else table.attrs.get("unavailable", {}).get(gene, "")
        about = (first.get("side", ""), first.get("mode", ""), presence_only, unavailable)
        genes.append(GeneCalls(str(gene), *about, rows, truth[rows], call[rows], left_out[rows]))
    lineage = next((column for column in ("lineage", "st") if column in table), None)
    lineages = pd.factorize(table[lineage])[0] if lineage else np.full(len(table), -1)
    return Calls(name, table, lineages, genes, [gene.gene for gene in genes], table.attrs.get("seed", 0))


def _labels(table: pd.DataFrame, name: str, columns: LabelColumns) -> np.ndarray:
    """The true or the called labels. Events, copies and outcome each state them, and one that was edited holds."""
    stated = _stated_labels(table, name, columns)
    if "labels_as_run" in table:
        as_run = _mapped(table["labels_as_run"], columns.as_run)
        edited = {column: labels for column, labels in stated.items() if _disagree(labels, as_run)}
        advice = "were both edited, and disagree; edit only one"
    else:
        as_run, edited = np.zeros(len(table)), stated
        advice = "disagree; drop the one that is out of date"
    for (first, labels), (second, others) in combinations(edited.items(), 2):
        if _disagree(labels, others):
            raise InputError(name, f"`{first}` and `{second}` {advice}")
    labels = next(iter(edited.values()), as_run)
    return np.where(labels == SILENT, as_run, labels)


def _stated_labels(table: pd.DataFrame, name: str, columns: LabelColumns) -> dict[str, np.ndarray]:
    """The labels by each column of the table that gives them."""
    stated = {}
    if columns.event in table:
        stated[columns.event] = _numbers(table, name, columns.event)
        if not np.isin(np.nan_to_num(stated[columns.event]), [0, 1]).all():
            raise InputError(name, f"`{columns.event}` must be 1, 0 or missing; give copies in `{columns.copies}`")
    if columns.copies in table and "mode" in table:
        stated[columns.copies] = _events_of_copies(table, name, columns)
    if "outcome" in table:
        if unknown := set(table["outcome"].dropna().unique()) - set(OUTCOME_OF_STATE):
            known = ", ".join(dict.fromkeys(OUTCOME_OF_STATE))
            raise InputError(name, f"the outcome {examples(sorted(map(str, unknown)))} is none of {known}")
        speaks = table["outcome"].isin(list(columns.by_outcome)).to_numpy()
        stated["outcome"] = np.where(speaks, _mapped(table["outcome"], columns.by_outcome), SILENT)
    if not stated:
        raise InputError(name, f"no column `{columns.event}`; keep it from run.records")
    if columns.copies in table and "mode" not in table:
        _require_copies_unedited(table, name, columns, next(iter(stated.values())))
    return stated


def _require_copies_unedited(table: pd.DataFrame, name: str, columns: LabelColumns, labels: np.ndarray) -> None:
    """Without `mode`, copies cannot be scored. But equal copies of a gene with unequal labels show an edit."""
    spoken = pd.Series(labels).fillna(2).where(labels != SILENT)
    if spoken.groupby([table["gene"], table[columns.copies]], dropna=False, observed=True).nunique().max() > 1:
        cause = f"`{columns.copies}` disagrees with the events; drop it, or keep the records' last four columns"
        raise InputError(name, cause)


def _numbers(table: pd.DataFrame, name: str, column: str) -> np.ndarray:
    try:
        return table[column].to_numpy(dtype=float, na_value=np.nan)
    except (TypeError, ValueError):
        raise InputError(name, f"`{column}` must hold numbers; found {examples(table[column].unique())}") from None


def _events_of_copies(table: pd.DataFrame, name: str, columns: LabelColumns) -> np.ndarray:
    copies = _numbers(table, name, columns.copies)
    least = _mapped(table["mode"], {"amp": 2, "presence": 1})
    # True would be one copy, which is no amplification and no deletion.
    yes_or_no = pd.api.types.is_bool_dtype(table[columns.copies]) and np.any(least != 1)
    if yes_or_no or np.any(copies % 1 > 0):
        cause = f"`{columns.copies}` must be whole copies; put your own yes or no in `{columns.event}`"
        raise InputError(name, cause)
    event = np.where(np.isnan(least), copies == 0, copies >= least)
    # As in the input files, -1 is unknown.
    return np.where(copies >= 0, event, np.nan)


def _mapped(column: pd.Series, numbers: dict) -> np.ndarray:
    codes, distinct = pd.factorize(column)
    return np.array([*(numbers.get(value, np.nan) for value in distinct), np.nan])[codes]


def _disagree(first: np.ndarray, second: np.ndarray) -> bool:
    both_speak = (first != SILENT) & (second != SILENT)
    return not np.array_equal(first[both_speak], second[both_speak], equal_nan=True)


def require_each_sample_once(calls: Calls, groups: np.ndarray, advice: str) -> None:
    """A sample that stands twice in a group would count twice, and narrow every interval."""
    if "sample_id" not in calls.rows:
        return
    keys = pd.Series(groups * len(calls.rows) + pd.factorize(calls.rows["sample_id"])[0])
    for gene in calls.genes:
        repeated = keys.iloc[gene.rows].duplicated().to_numpy()
        if repeated.any():
            names = examples(calls.rows["sample_id"].iloc[gene.rows[repeated]])
            raise InputError(calls.name, f"{names} would count more than once for {gene.gene}; {advice}")
