"""The scores within groups of samples, and the clones that are systematically mis-called."""

from functools import lru_cache

import numpy as np
import pandas as pd

from evalkit import metrics
from evalkit.analyses.records import calls_of_cohort, name_in_records
from evalkit.analyses.scores import COUNT_COLUMNS, LIMIT_COLUMNS, LINEAGE_LIMIT_COLUMNS, score_calls
from evalkit.analyses.subgroups import as_groups, sample_column
from evalkit.analyses.tables import extreme, has_columns, panel_of, stacked
from evalkit.inputs.cells import TYPING
from evalkit.inputs.cohort import Cohort
from evalkit.metrics.arrays import ratio
from evalkit.wording import counted, percent, with_interval

LARGEST_STS = 20
NO_ST = "no sample has an ST"
CLONE_COLUMNS = "gene st error errors n rate errors_elsewhere n_elsewhere rate_elsewhere odds_ratio p q flagged"
# A group with fewer true events than this is too small to be quoted as the weakest.
MIN_QUOTED_EVENTS = 10


def by_column(cohort: Cohort, name: str, *, intervals_from: float = 0) -> pd.DataFrame:
    """The columns of `metrics.tsv` for each gene and each value of a column of the metadata."""
    column = as_groups(sample_column(cohort, name))
    if column.name not in ("sample_id", *TYPING):
        column = column.rename(name_in_records(column.name))
    return score_calls(calls_of_cohort(cohort), [column], intervals_from=intervals_from)


def known(table: pd.DataFrame) -> pd.DataFrame:
    """A table by group, without the samples that have no value."""
    return table[table.iloc[:, 1].notna()].reset_index(drop=True)


@lru_cache(maxsize=2)
def counts_by(cohort: Cohort, column: str) -> pd.DataFrame:
    """`by_column` without the intervals, which take most of its time. The clone tests and the text share it."""
    return by_column(cohort, column, intervals_from=np.inf)


def group_sentence(table: pd.DataFrame) -> str:
    """Where MCC differs most between groups, in a table whose second column names them."""
    column = table.columns[1]
    events = table["tp"] + table["fn"]
    large = table[(events >= MIN_QUOTED_EVENTS) & table["mcc"].notna()].dropna(subset=column)
    by_gene = large.rename(columns={column: "group"}).groupby("gene", observed=True)
    genes = [rows for _, rows in by_gene if len(rows) > 1]
    if not genes:
        too_few = f"The groups are not compared, since no gene has {MIN_QUOTED_EVENTS} true events in each of two."
        return too_few if table["mcc"].count() else ""
    rows = max(genes, key=lambda rows: rows["mcc"].max() - rows["mcc"].min())
    low, high = extreme(rows, "mcc"), extreme(rows, "mcc", largest=True)
    if low.mcc == high.mcc:
        return f"MCC is the same in all groups that have {MIN_QUOTED_EVENTS} true events or more."
    scores = " against ".join(with_interval(row.mcc, row.mcc_low, row.mcc_high) for row in (low, high))
    grouping = {"subset": "", "st": " by ST"}.get(column, f" by {column}")
    overlap = "; the intervals overlap" if low.mcc_high >= high.mcc_low else ""
    return (
        f"The widest gap in MCC{grouping} is that of {low.gene}, between “{low.group}” and “{high.group}”: {scores}, "
        f"from {low.tp + low.fn:,.0f} and {high.tp + high.fn:,.0f} evaluated events. It was not tested{overlap}."
    )


@has_columns("gene species", COUNT_COLUMNS, LIMIT_COLUMNS)
def by_species(cohort: Cohort) -> pd.DataFrame:
    """Every gene and species, with intervals: `by_species.tsv`."""
    return known(by_column(cohort, "species"))


@has_columns(CLONE_COLUMNS)
def clone_tests(cohort: Cohort, of_both_sides: pd.DataFrame | None) -> pd.DataFrame:
    """Each gene, ST and kind of error with enough samples to test, by q. One side keeps the whole run's q."""
    if of_both_sides is not None:
        return of_both_sides[of_both_sides["gene"].isin([data.name for data in cohort.genes])]
    table = counts_by(cohort, "st")
    table = table[table["gene"].isin([data.name for data in cohort.genes if not data.presence_only])]
    parts = []
    for error, wrong, right in (("miss", "fn", "tp"), ("false call", "fp", "tn")):
        part = table[["gene", "st"]].assign(error=error, errors=table[wrong], n=table[wrong] + table[right])
        totals = part.groupby("gene", observed=True)[["errors", "n"]].transform("sum")
        part = part.assign(errors_elsewhere=totals["errors"] - part["errors"], n_elsewhere=totals["n"] - part["n"])
        parts.append(part[part["st"].notna() & (part["n"] >= metrics.MIN_TESTED)])
    tests = pd.concat(parts).sort_values("gene", kind="stable", ignore_index=True)
    tests = tests.assign(
        rate=ratio(tests["errors"], tests["n"]),
        rate_elsewhere=ratio(tests["errors_elsewhere"], tests["n_elsewhere"]),
        **metrics.flag_groups(tests["errors"], tests["n"], tests["errors_elsewhere"], tests["n_elsewhere"]),
    )
    return tests.sort_values(["q", "p"], kind="stable")


def clone_sentence(tests: pd.DataFrame) -> str:
    if tests.empty:
        return "No ST has enough samples to be tested: too few to say whether any clone is mis-called."
    n = tests.loc[tests["flagged"], "st"].nunique()
    return (
        f"Of {counted(tests['st'].nunique(), 'ST')} large enough to test, {n or 'none'} {'are' if n > 1 else 'is'} "
        "flagged. An ST that is not flagged may have too few samples to show a fault."
    )


@has_columns(CLONE_COLUMNS)
def flagged(tests: pd.DataFrame) -> pd.DataFrame:
    """The systematically mis-called STs, the clearest first."""
    return tests[tests["flagged"]]


@has_columns("gene st", COUNT_COLUMNS, LIMIT_COLUMNS, "flagged status")
def by_st(cohort: Cohort, tests: pd.DataFrame) -> pd.DataFrame:
    """Every gene and ST, with intervals from `min_group_n` up: `by_st.tsv`."""
    table = known(by_column(cohort, "st", intervals_from=cohort.spec.settings.min_group_n))
    flags = tests.groupby(["gene", "st"], observed=True)["flagged"].any().reset_index()
    found = table[["gene", "st"]].astype({"st": "str"}).merge(flags.astype({"st": "str"}), how="left")["flagged"]
    status = found.map({True: "flagged", False: "not flagged"}).astype("str").fillna("too few")
    untestable = [data.name for data in cohort.genes if data.presence_only or data.unavailable]
    status = status.mask(table["gene"].isin(untestable), "not tested")
    return table.assign(flagged=status == "flagged", status=status)


@has_columns("gene st", COUNT_COLUMNS, "flagged status")
def largest_sts(cohort: Cohort, every_st: pd.DataFrame) -> pd.DataFrame:
    """The counts and flags of the 20 largest STs from `min_group_n` up, the largest first."""
    sizes = every_st.groupby("st", sort=False)["n_eval"].max()
    shown = sizes[sizes >= cohort.spec.settings.min_group_n].sort_values(ascending=False, kind="stable")[:LARGEST_STS]
    rows = every_st[every_st["st"].isin(shown.index)]
    return rows.iloc[np.argsort(shown.index.get_indexer(rows["st"]), kind="stable")]


def _subsets(cohort: Cohort, subsets: dict[str, np.ndarray]) -> pd.DataFrame:
    """The scores of each gene in some subsets of the samples, which may overlap."""
    parts = []
    for name, keep in subsets.items():
        calls = calls_of_cohort(cohort)
        genes = [gene._replace(truth=np.where(keep, gene.truth, np.nan)) for gene in calls.genes]
        parts.append(score_calls(calls._replace(genes=genes)).assign(subset=name))
    return stacked(parts, panel_of(cohort)).sort_values("gene", kind="stable")


def _no_result(cohort: Cohort, reason: str) -> pd.DataFrame:
    return stacked([pd.DataFrame({"gene": [data.name for data in cohort.genes], "note": reason})], panel_of(cohort))


@has_columns("gene subset", COUNT_COLUMNS, LIMIT_COLUMNS, LINEAGE_LIMIT_COLUMNS, "note")
def without_largest_st(cohort: Cohort) -> pd.DataFrame:
    """The scores with and without the cohort's largest ST."""
    if not cohort.has_st:
        return _no_result(cohort, NO_ST)
    largest = cohort.samples["st"].mode().iloc[0]
    rest = (cohort.samples["st"] != largest).to_numpy()
    return _subsets(cohort, {"all samples": np.ones_like(rest), f"without {largest}": rest})


def why_training_lineages_unknown(cohort: Cohort) -> str:
    """Why it cannot be said which of a cohort's lineages its model was trained on, or ""."""
    if not cohort.spec.held_out:
        return "this cohort is no holdout"
    if not cohort.has_st:
        return NO_ST
    if cohort.lineage_in_training is None:
        return "the tier has no training list"
    if cohort.training_typed < 0.5:
        return f"only {percent(cohort.training_typed)} of the training runs have an ST"
    return ""


def untyped_training_note(cohort: Cohort) -> str:
    if cohort.training_typed >= 0.9:
        return ""
    return (
        f"only {percent(cohort.training_typed)} of the training runs have an ST, so some unseen STs may have been seen"
    )


@has_columns("gene subset", COUNT_COLUMNS, LIMIT_COLUMNS, LINEAGE_LIMIT_COLUMNS, "note")
def seen_and_unseen(cohort: Cohort) -> pd.DataFrame:
    """The scores for STs that this tier trained on, and for those it did not. Untyped samples are in neither."""
    if reason := why_training_lineages_unknown(cohort):
        return _no_result(cohort, reason)
    trained_on = np.asarray(cohort.lineage_in_training)
    table = _subsets(cohort, {"STs seen in training": trained_on > 0, "unseen STs": trained_on == 0})
    doubtful = (table["subset"] == "unseen STs") & (table["note"] == "")
    return table.assign(note=table["note"].mask(doubtful, untyped_training_note(cohort)))
