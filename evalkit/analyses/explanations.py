"""What each gene's errors go with: alleles, other genes, lineages, species, failed samples and subgroups compete."""

from collections.abc import Iterator, Sequence
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from evalkit import metrics
from evalkit.analyses.labels import with_scope_of
from evalkit.analyses.records import checked_records, require_columns, require_each_sample_once
from evalkit.analyses.subgroups import as_groups, groups_of_records
from evalkit.analyses.tables import has_columns, stacked
from evalkit.frames import ANY_ALLELE, RUN_COLUMNS, About, name_beside
from evalkit.inputs.cells import TYPING
from evalkit.metrics.errors import MIN_ERRORS, Traits, search

COLUMNS = (
    "gene error trait value n_errors n rate rate_elsewhere share p p_adjusted beyond_lineage alternatives "
    "mcc_if_fixed n_errors_all n_unexplained"
)
NEEDED = {
    "sample_id": "which rows are one sample's",
    "species": "a candidate",
    "truth_alleles": "candidates",
    "called_alleles": "candidates",
    "carries": "the sample's other genes",
}
OTHERS_MISSED, UNEXPLAINED = "other genes missed", "unexplained"
MIN_OTHER_EVENTS = 2
# For each kind of error, the records that have it, and those that could have it.
Errors = dict[str, tuple[np.ndarray, np.ndarray]]


def explain(records: pd.DataFrame, by: str | Sequence[str] | None = None) -> pd.DataFrame:
    """What the misses, false calls and no-calls of each gene go with. It is exploratory, and shows no cause.

    Parameters
    ----------
    records : DataFrame
        `run.records` or `study.records`, which may be filtered or edited as for `score`. A study's runs are kept
        apart. "Other genes missed" is judged on the genes that the table holds.
    by : str or list of str, optional
        Further columns whose values, or quartiles, are candidates. With the study's `by`, the result for
        `run.records` is `run.explanations`.

    Returns
    -------
    DataFrame
        A row for each trait that is named, with the columns of `explanations.tsv`.

    Examples
    --------
    >>> import evalkit
    >>> records = evalkit.load_study().run().records
    >>> found = evalkit.explain(records[records["side"] == "plasmid"], by=["depth"])
    >>> list(found.columns[:4])
    ['gene', 'error', 'trait', 'value']
    """
    given, records = records, checked_records(records)
    require_columns(records, NEEDED)
    runs = list(RUN_COLUMNS) if set(RUN_COLUMNS) <= set(records.columns) and len(records) else []
    parts = []
    for names, rows in records.groupby(runs, observed=True, sort=False, dropna=False) if runs else [((), records)]:
        require_each_sample_once(rows, 0, "the records", "keep the rows of one run")
        table = explain_errors(rows, errors_of(rows), groups_of_records(rows, by))
        for position, (column, name) in enumerate(zip(runs, names, strict=True), start=1):
            table.insert(position, column, pd.array([name] * len(table), dtype="str"))
        parts.append(table)
    table = pd.concat(parts, ignore_index=True).astype({"gene": pd.CategoricalDtype(records["gene"].unique().tolist())})
    return with_scope_of(table, given)


def errors_of(records: pd.DataFrame) -> Errors:
    tp, fp, fn, tn, no_call = ((records["outcome"] == name).to_numpy() for name in ("TP", "FP", "FN", "TN", "no_call"))
    judged = ~records["presence_only"].to_numpy()
    return {
        "miss": (fn, (tp | fn) & judged),
        "false call": (fp, (fp | tn) & judged),
        "no-call": (no_call, tp | fp | fn | tn | no_call),
    }


@has_columns(COLUMNS, "rows")
def searched(records: pd.DataFrame, metadata: pd.DataFrame, about: About) -> pd.DataFrame:
    """The explanations, each with the positions in the records of the `rows` that it set aside."""
    columns = [metadata[name].rename(name_beside(name)) for name in about.by if name in metadata and name not in TYPING]
    return _search(records, errors_of(records), [as_groups(column).take(records.index) for column in columns])


@has_columns(COLUMNS)
def explanations(searched: pd.DataFrame) -> pd.DataFrame:
    """What each gene's errors go with, in the order found: `explanations.tsv`. It is exploratory."""
    return searched


@has_columns(COLUMNS)
def explain_errors(records: pd.DataFrame, errors: Errors, by: Sequence[pd.Series] = ()) -> pd.DataFrame:
    """The same for errors of the asker's choosing in one run's records, along which `errors` and `by` run."""
    return _search(records, errors, by)


def label(trait: str, value: str) -> str:
    return f"{trait} {value}".strip()


def explained_by(records: pd.DataFrame, searched: pd.DataFrame) -> pd.Categorical:
    """For each evaluated record, the explanation of misses or of false calls that set it aside, if one did."""
    found, codes = searched[searched["error"] != "no-call"], np.full(len(records), -1)
    for code, rows in enumerate(found["rows"]):
        codes[rows] = code
    return pd.Categorical([*map(label, found["trait"], found["value"]), UNEXPLAINED]).take(codes)


class Candidates(NamedTuple):
    """The traits that one column of the records gives, and their names."""

    trait: str
    values: list[str]
    traits: Traits

    def of(self, rows: np.ndarray) -> Traits:
        return self.traits._replace(codes=self.traits.codes[rows])


def _candidates(trait: str, column: pd.Series, *, listed: bool = False) -> Candidates:
    """A trait for each value of a column, or for each name that is `listed` in its cells."""
    cells = column.astype("category").array
    texts = pa.array(cells.categories.astype("str").to_series(), pa.large_string())
    names, sizes = texts, np.ones(len(texts), dtype=int)
    if listed:
        lists = pc.split_pattern(pc.if_else(pc.equal(texts, ""), None, texts), ", ")
        names, sizes = pc.list_flatten(lists), pc.list_value_length(lists).fill_null(0).to_numpy()
    # In sorted order, so that the order of the rows cannot decide between equal traits.
    rows, values = pd.factorize(pd.array(names, dtype="str"), sort=True)
    # The first code stands for a missing cell, and has no trait.
    starts, shape = np.cumsum(np.r_[0, 0, sizes], dtype=np.int32), (len(values), len(sizes) + 1)
    has = sparse.csc_array((np.ones(len(rows), dtype=bool), rows.astype(np.int32), starts), shape)
    has.sum_duplicates()
    return Candidates(trait, values.tolist(), Traits(cells.codes.astype(np.intp) + 1, has.astype(np.float32)))


def _others_missed(records: pd.DataFrame) -> pd.Series:
    """Marks, with "", the records whose sample has other true events, most of them missed."""
    sample = records["sample_id"].astype("category").cat.codes.to_numpy(np.intp) + 1
    event = ((records["true_event"] == 1) & (records["outcome"] != "excluded")).to_numpy()
    missed = (records["outcome"] == "FN").to_numpy()
    events, misses = (np.bincount(sample, own)[sample] - own for own in (event, missed))
    failed = (events >= MIN_OTHER_EVENTS) & (misses > events / 2)
    return pd.Series(pd.Categorical.from_codes(np.where(failed, 0, -1), [""]))


def _search(records: pd.DataFrame, errors: Errors, by: Sequence[pd.Series]) -> pd.DataFrame:
    # Of traits that fit equally, the first is named: a gene that only one clone carries does not displace that clone.
    candidates = [
        _candidates("lineage", records["lineage"]),
        _candidates("species", records["species"]),
        _candidates("true allele", records["truth_alleles"], listed=True),
        _candidates(OTHERS_MISSED, _others_missed(records)),
        _candidates("carries", records["carries"], listed=True),
        *(_candidates(name, column) for name, column in {str(c.name): c for c in by}.items() if name not in TYPING),
    ]
    called = _candidates("called allele", records["called_alleles"], listed=True)
    names = [(each.trait, value) for each in (*candidates, called) for value in each.values]
    gene_of_row, genes = pd.factorize(records["gene"])
    found: list[dict[str, Any]] = []
    for gene, rows in pd.Series(gene_of_row).groupby(gene_of_row).indices.items():
        found += (_named(row, names) for row in _of_gene(genes[gene], records, rows, errors, candidates, called))
    table = stacked([pd.DataFrame(found)], genes).reindex(columns=[*COLUMNS.split(), "rows"])
    types: dict[str, Any] = dict.fromkeys(("error", "trait", "value", "alternatives"), "str")
    types |= dict.fromkeys(("n_errors", "n", "n_errors_all", "n_unexplained"), int)
    return table.astype(types | {"beyond_lineage": bool})


def _of_gene(
    gene: str, records: pd.DataFrame, rows: np.ndarray, errors: Errors, candidates: list[Candidates], called: Candidates
) -> Iterator[dict[str, Any]]:
    pools = {error: (wrong[rows] & among[rows], among[rows]) for error, (wrong, among) in errors.items()}
    pools = {error: pool for error, pool in pools.items() if pool[0].sum() >= MIN_ERRORS}
    if not pools:
        return
    traits = list(_traits_of(gene, rows, candidates))
    truth, call = (records[name].to_numpy()[rows] for name in ("true_event", "called_event"))
    truth[(records["outcome"].array[rows] == "excluded") | records["presence_only"].to_numpy()[rows]] = np.nan
    as_called = metrics.count(truth, call).cells
    for error, (wrong, among) in pools.items():
        calls = (called.of(rows), truth + call == 2) if error == "false call" else None
        found = search(traits, wrong, among, traits[0].codes - 1, calls)
        totals = {"n_errors_all": wrong.sum(), "n_unexplained": wrong.sum() - sum(each.n_errors for each in found)}
        for each in found:
            right, given = truth[each.samples & wrong], call[each.samples & wrong]
            fixed = metrics.Counts(*as_called - metrics.count(right, given).cells + metrics.count(right, right).cells)
            own = {"share": each.n_errors / wrong.sum(), "mcc_if_fixed": fixed.mcc, "rows": rows[each.samples & among]}
            yield {"gene": gene, "error": error} | each._asdict() | own | totals


def _traits_of(gene: str, rows: np.ndarray, candidates: list[Candidates]) -> Iterator[Traits]:
    """The traits of one gene's records. What a sample carries of that gene is no other gene."""
    own = {gene, gene + ANY_ALLELE}
    for each in candidates:
        traits = each.of(rows)
        if each.trait == "true allele":
            own |= set(compress(each.values, each.traits.holding(rows)))
        elif each.trait == "carries":
            traits = traits._replace(counted=~np.isin(each.values, list(own)))
        yield traits


def _named(row: dict[str, Any], names: list[tuple[str, str]]) -> dict[str, Any]:
    """A row of the table, with names in place of the traits' numbers."""
    trait, value = names[row["trait"]]
    alternatives = "; ".join(label(*names[other]) for other in row["alternatives"])
    return row | {"trait": trait, "value": value, "rate": row["n_errors"] / row["n"], "alternatives": alternatives}
