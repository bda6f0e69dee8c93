"""Reading a user's table of records, which may have been filtered, edited, or saved and read back."""

from itertools import combinations
from typing import NamedTuple

import numpy as np
import pandas as pd

from evalkit import events
from evalkit.errors import InputError, examples
from evalkit.frames import LABELS_OF_STATE, OUTCOME_OF_STATE, OUTCOMES, RECORD_COLUMNS, TRAILING_COLUMNS
from evalkit.frames import outcomes as outcomes_of
from evalkit.frames import states as states_of
from evalkit.inputs.cells import find_column
from evalkit.wording import listing

# Without one of these, a score could differ from the run's with nothing to show it.
NEEDED = {
    "true_event": "the truth",
    "called_event": "the calls",
    "outcome": "which samples are excluded",
    "lineage": "which samples are related",
    "presence_only": "whether the truth can refute a call",
}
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


def checked_records(table: pd.DataFrame, name: str = "the records") -> pd.DataFrame:
    """A table like `run.records` as the analyses take it, with events and outcomes that follow the user's edit."""
    if not isinstance(table, pd.DataFrame):
        raise InputError(name, f"expected a table such as run.records, not a {type(table).__name__}")
    if any(level is not None and level not in table for level in table.index.names):
        table = table.reset_index()
    wanted = [*RECORD_COLUMNS.split(), *TRAILING_COLUMNS.split()]
    table = table.rename(columns={find_column(column, table.columns): column for column in wanted})
    table = table.reset_index(drop=True)
    if "gene" not in table or table["gene"].isna().any():
        raise InputError(name, "every row needs a `gene`, as in run.records")
    require_columns(table, NEEDED, name)
    if unknown := set(table["outcome"].dropna().unique()) - set(OUTCOMES):
        raise InputError(name, f"the outcome {examples(sorted(map(str, unknown)))} is none of {', '.join(OUTCOMES)}")

    truth, call = _labels(table, name, TRUE), _labels(table, name, CALLED)
    excluded = table["outcome"].isin(["excluded"])
    if "sample_id" in table:
        table["sample_id"] = table["sample_id"].astype("category").cat.remove_unused_categories()
    return table.assign(
        true_event=truth,
        called_event=call,
        outcome=outcomes_of(np.where(excluded, OUTCOME_OF_STATE.index("excluded"), states_of(truth, call))),
        presence_only=_mapped(table["presence_only"], {True: 1, "True": 1, "true": 1, "TRUE": 1, "1": 1}) == 1,
        **{column: "" for column in ("side", "mode", "not_scored") if column not in table},
    )


def require_columns(records: pd.DataFrame, needed: dict[str, str], name: str = "the records") -> None:
    if lacking := [f"`{column}` ({says})" for column, says in needed.items() if column not in records]:
        raise InputError(name, f"no column {listing(lacking, last='or')}; keep each from run.records")


def seed_of(records: pd.DataFrame) -> int:
    return int(records["seed_as_run"].iloc[0]) if "seed_as_run" in records and len(records) else 0


def _labels(table: pd.DataFrame, name: str, columns: LabelColumns) -> np.ndarray:
    """The true or the called labels. Events, copies and outcome each state them, and one that was edited holds."""
    stated = _stated_labels(table, name, columns)
    if "labels_as_run" in table:
        as_run = _mapped(table["labels_as_run"], columns.as_run)
        edited = {column: labels for column, labels in stated.items() if _disagree(labels, as_run)}
        advice = "were both edited, and disagree; edit only one"
    else:
        as_run, edited = stated[columns.event], stated
        advice = "disagree; keep `labels_as_run` from run.records, which shows the one that was edited"
    for (first, labels), (second, others) in combinations(edited.items(), 2):
        if _disagree(labels, others):
            raise InputError(name, f"`{first}` and `{second}` {advice}")
    labels = next(iter(edited.values()), as_run)
    return np.where(labels == SILENT, as_run, labels)


def _stated_labels(table: pd.DataFrame, name: str, columns: LabelColumns) -> dict[str, np.ndarray]:
    """The labels by each column of the table that gives them."""
    stated = {columns.event: _numbers(table, name, columns.event)}
    if not np.isin(np.nan_to_num(stated[columns.event]), [0, 1]).all():
        raise InputError(name, f"`{columns.event}` must be 1, 0 or missing; give copies in `{columns.copies}`")
    if columns.copies in table:
        stated[columns.copies] = _events_of_copies(table, name, columns)
    speaks = table["outcome"].isin(list(columns.by_outcome)).to_numpy()
    return stated | {"outcome": np.where(speaks, _mapped(table["outcome"], columns.by_outcome), SILENT)}


def _numbers(table: pd.DataFrame, name: str, column: str) -> np.ndarray:
    try:
        return table[column].to_numpy(dtype=float, na_value=np.nan)
    except (TypeError, ValueError):
        raise InputError(name, f"`{column}` must hold numbers; found {examples(table[column].unique())}") from None


def _events_of_copies(table: pd.DataFrame, name: str, columns: LabelColumns) -> np.ndarray:
    if "mode" not in table:
        cause = f"no column `mode`, which says what the copies in `{columns.copies}` mean; keep it from run.records"
        raise InputError(name, cause)
    copies = _numbers(table, name, columns.copies)
    # True would be one copy, which is no amplification and no deletion.
    yes_or_no = pd.api.types.is_bool_dtype(table[columns.copies]) and (table["mode"] != "presence").any()
    if yes_or_no or np.any(copies % 1 > 0):
        cause = f"`{columns.copies}` must be whole copies; put your own yes or no in `{columns.event}`"
        raise InputError(name, cause)
    labels = np.full(len(table), np.nan)
    for gene in table[["mode"]].drop_duplicates().itertuples():
        if gene.mode not in events.EVENT_COPIES:
            raise InputError(name, f"the mode {examples([gene.mode])} is none of {', '.join(events.EVENT_COPIES)}")
        # As in the input files, -1 is unknown.
        rows = (table["mode"] == gene.mode).to_numpy() & (copies >= 0)
        labels[rows] = events.is_event(gene, copies[rows])
    return labels


def _mapped(column: pd.Series, numbers: dict) -> np.ndarray:
    codes, distinct = pd.factorize(column)
    return np.array([*(numbers.get(value, np.nan) for value in distinct), np.nan])[codes]


def _disagree(first: np.ndarray, second: np.ndarray) -> bool:
    both_speak = (first != SILENT) & (second != SILENT)
    return not np.array_equal(first[both_speak], second[both_speak], equal_nan=True)


def require_each_sample_once(records: pd.DataFrame, groups: np.ndarray | int, name: str, advice: str) -> None:
    """A sample that stands twice in a group would count twice, and narrow every interval."""
    if "sample_id" not in records:
        return
    repeated = records[records[["sample_id", "gene"]].assign(group=groups).duplicated()]
    if len(repeated):
        gene = repeated["gene"].iloc[0]
        names = examples(repeated.loc[repeated["gene"] == gene, "sample_id"])
        raise InputError(name, f"{names} would count more than once for {gene}; {advice}")
