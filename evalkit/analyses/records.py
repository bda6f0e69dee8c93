"""The table that every score comes from: a row for each sample and gene.

`score` and `compare` work on `Calls`, which holds the same facts as arrays. A cohort gives them directly, and a
table of records gives them by `calls_of_records`.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pandas as pd

from evalkit.analyses.frames import panel_of
from evalkit.analyses.subgroups import excluded
from evalkit.errors import InputError, examples, quoted
from evalkit.inputs.cohort import Cohort
from evalkit.inputs.samples import find_column

RECORD_COLUMNS = "sample_id gene side truth call signal true_event called_event outcome species st lineage"
# These follow the metadata. They let a table that was edited, or saved and read back, be scored rightly.
TRAILING_COLUMNS = "measured mode presence_only labels_as_run"
# A sample's state is 3 times its true label plus its called label, a label being 0, 1, or 2 for missing.
OUTCOME_OF_STATE = ("TN", "FP", "no_call", "FN", "TP", "no_call", "no_truth", "no_truth", "no_truth", "excluded")
LABELS_OF_STATE = ("0/0", "0/1", "0/.", "1/0", "1/1", "1/.", "./0", "./1", "./.")
TRUE_LABEL = {"TP": 1, "FN": 1, "FP": 0, "TN": 0, "no_truth": np.nan}
CALLED_LABEL = {"TP": 1, "FP": 1, "FN": 0, "TN": 0, "no_call": np.nan}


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
    return Calls(name, cohort.samples, lineages, genes, panel_of(cohort), cohort.spec.settings.seed)


def states(truth: np.ndarray, call: np.ndarray) -> np.ndarray:
    return (3 * np.nan_to_num(truth, nan=2) + np.nan_to_num(call, nan=2)).astype(np.intp)


def text_at(names: Iterable[str], codes: np.ndarray) -> pd.api.extensions.ExtensionArray:
    """The name of each code, as a column of text."""
    return pd.array(list(names), dtype="str").take(codes)


def records(cohort: Cohort, reserved: Iterable[str] = ()) -> pd.DataFrame:
    """A row for each sample and gene. A column of the metadata whose name is taken gains `_metadata`."""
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
        "mode": text_at((data.gene.mode for data in genes), gene_of_row),
        "presence_only": np.array([data.presence_only for data in genes], dtype=bool)[gene_of_row],
        "labels_as_run": text_at(LABELS_OF_STATE, state),
    }
    taken = {*RECORD_COLUMNS.split(), *TRAILING_COLUMNS.split(), *reserved}
    metadata = cohort.metadata.rename(columns=lambda name: f"{name}_metadata" if name.casefold() in taken else name)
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
    truth = _labels(table, name, "true_event", "truth", TRUE_LABEL, place=0)
    call = _labels(table, name, "called_event", "call", CALLED_LABEL, place=2)
    left_out = table["outcome"].isin(["excluded"]).to_numpy() if "outcome" in table else np.zeros(len(table), bool)
    gene_of_row, gene_names = pd.factorize(table["gene"])
    genes = []
    for code, gene in enumerate(gene_names):
        rows = np.flatnonzero(gene_of_row == code)
        first = table.iloc[rows[0]]
        presence_only = "presence_only" in table and bool(table["presence_only"].iloc[rows].any())
        has_calls = not np.isnan(truth[rows] + call[rows]).all()
        unavailable = "" if has_calls else table.attrs.get("unavailable", {}).get(gene, "")
        about = (first.get("side", ""), first.get("mode", ""), presence_only, unavailable)
        genes.append(GeneCalls(str(gene), *about, rows, truth[rows], call[rows], left_out[rows]))
    lineage = next((column for column in ("lineage", "st") if column in table), None)
    lineages = pd.factorize(table[lineage])[0] if lineage else np.full(len(table), -1)
    return Calls(name, table, lineages, genes, [gene.gene for gene in genes], table.attrs.get("seed", 0))


def _labels(table: pd.DataFrame, name: str, event: str, copies: str, by_outcome: dict, place: int) -> np.ndarray:
    """The true or the called labels. Events, copies and outcome each state them, and the one that was edited holds."""
    versions = {}
    if event in table:
        versions[event] = _numbers(table, name, event)
        if not np.isin(np.nan_to_num(versions[event]), [0, 1]).all():
            raise InputError(name, f"`{event}` must be 1, 0 or missing; give copies in `{copies}`")
    if copies in table and "mode" in table:
        versions[copies] = _events_of_copies(_numbers(table, name, copies), table["mode"])
    as_run = None
    if "labels_as_run" in table:
        as_run = _mapped(table["labels_as_run"], {text: "01.".index(text[place]) for text in LABELS_OF_STATE})
        as_run[as_run == 2] = np.nan
    if "outcome" in table:
        if unknown := set(table["outcome"].dropna().unique()) - set(OUTCOME_OF_STATE):
            known = ", ".join(dict.fromkeys(OUTCOME_OF_STATE))
            raise InputError(name, f"the outcome {examples(sorted(map(str, unknown)))} is none of {known}")
        # An outcome such as no_call says nothing of the other label.
        silent = ~table["outcome"].isin(list(by_outcome)).to_numpy()
        otherwise = as_run if as_run is not None else next(iter(versions.values()), 0.0)
        versions["outcome"] = np.where(silent, otherwise, _mapped(table["outcome"], by_outcome))
    if not versions:
        raise InputError(name, f"no column `{event}`; keep it from run.records")
    if as_run is None:
        return next(iter(versions.values()))

    labels = as_run.copy()
    for column, version in versions.items():
        edited = _differ(version, as_run)
        if (clash := edited & _differ(labels, as_run) & _differ(labels, version)).any():
            cause = f"`{column}` and another of {', '.join(versions)} were edited to disagree; edit only one"
            raise InputError(name, cause, f"gene {quoted(table['gene'].iloc[clash.argmax()])}")
        labels[edited] = version[edited]
    return labels


def _numbers(table: pd.DataFrame, name: str, column: str) -> np.ndarray:
    try:
        return table[column].to_numpy(dtype=float, na_value=np.nan)
    except (TypeError, ValueError):
        raise InputError(name, f"`{column}` must hold numbers; found {examples(table[column].unique())}") from None


def _events_of_copies(copies: np.ndarray, modes: pd.Series) -> np.ndarray:
    least = _mapped(modes, {"amp": 2, "presence": 1})
    event = np.where(np.isnan(least), copies == 0, copies >= least)
    # As in the input files, -1 is unknown.
    return np.where(copies >= 0, event, np.nan)


def _mapped(column: pd.Series, numbers: dict) -> np.ndarray:
    codes, distinct = pd.factorize(column)
    return np.array([*(numbers.get(value, np.nan) for value in distinct), np.nan])[codes]


def _differ(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return np.nan_to_num(first, nan=2) != np.nan_to_num(second, nan=2)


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
