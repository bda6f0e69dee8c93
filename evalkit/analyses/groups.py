"""The scores within groups of samples, and the clones that are systematically mis-called."""

from collections import Counter, defaultdict

import numpy as np
import pandas as pd

from evalkit import metrics
from evalkit.analyses.explanations import label
from evalkit.analyses.scores import COUNT_COLUMNS, LIMIT_COLUMNS, LINEAGE_LIMIT_COLUMNS, scores_of
from evalkit.analyses.tables import has_columns, stacked
from evalkit.frames import About
from evalkit.metrics.arrays import ratio
from evalkit.wording import percent

LARGEST_STS = 20
NO_ST = "no sample has an ST"
CLONE_COLUMNS = "gene st error errors n rate errors_elsewhere n_elsewhere rate_elsewhere odds_ratio p q flagged"


@has_columns("gene species", COUNT_COLUMNS, LIMIT_COLUMNS)
def by_species(records: pd.DataFrame) -> pd.DataFrame:
    """Every gene and species, with intervals: `by_species.tsv`."""
    return scores_of(records, [records["species"]]).dropna(subset="species")


@has_columns("gene st", COUNT_COLUMNS)
def counts_by_st(records: pd.DataFrame) -> pd.DataFrame:
    """Every gene and ST, and the untyped samples, without the intervals, which take most of the time."""
    return scores_of(records, [records["st"]], intervals_from=np.inf)


@has_columns(CLONE_COLUMNS, "explained_by")
def clone_tests(
    counts_by_st: pd.DataFrame, genes: pd.DataFrame, records: pd.DataFrame, searched: pd.DataFrame
) -> pd.DataFrame:
    """Each gene, ST and kind of error with enough samples to test, by q. One side keeps the whole run's q."""
    table = counts_by_st[counts_by_st["gene"].isin(genes.loc[~genes["presence_only"], "gene"])]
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
    flags = tests[tests["flagged"]]
    names = pd.Series(_explained_by(flags, records, searched), flags.index, dtype="str")
    tests["explained_by"] = names.reindex(tests.index, fill_value="")
    return tests.assign(flagged=tests["flagged"] & (tests["explained_by"] == "")).sort_values(["q", "p"], kind="stable")


def _explained_by(flags: pd.DataFrame, records: pd.DataFrame, searched: pd.DataFrame) -> list[str]:
    """For each flagged ST, the chief of the traits that take most of its errors and hold beyond lineage, or ""."""
    wrong, taken = records["outcome"].isin(["FP", "FN"]).to_numpy(), defaultdict(list)
    for row in searched.itertuples():
        for st, n in Counter(records["st"].array[row.rows[wrong[row.rows]]]).items():
            taken[row.gene, row.error, st].append((n, row))
    names = []
    for flag in flags.itertuples():
        found = taken[flag.gene, flag.error, flag.st]
        beyond = {label(row.trait, row.value): n for n, row in found if row.beyond_lineage}
        # A lineage that the search names has an excess of its own, whatever was set aside before it.
        is_named = any(row.trait == "lineage" for _, row in found)
        names.append(
            "" if is_named or sum(beyond.values()) <= flag.errors / 2 else Counter(beyond).most_common(1)[0][0]
        )
    return names


@has_columns(CLONE_COLUMNS)
def flagged(clone_tests: pd.DataFrame) -> pd.DataFrame:
    """The systematically mis-called STs, the clearest first."""
    return clone_tests[clone_tests["flagged"]]


@has_columns("gene st", COUNT_COLUMNS, LIMIT_COLUMNS, "flagged status")
def by_st(records: pd.DataFrame, genes: pd.DataFrame, clone_tests: pd.DataFrame, about: About) -> pd.DataFrame:
    """Every gene and ST, with intervals from `min_group_n` up: `by_st.tsv`."""
    table = scores_of(records, [records["st"]], intervals_from=about.min_group_n).dropna(subset="st", ignore_index=True)
    tests = clone_tests.assign(explained=clone_tests["explained_by"] != "")
    flags = tests.groupby(["gene", "st"], observed=True)[["flagged", "explained"]].any().reset_index()
    flags["status"] = np.select([flags["flagged"], flags["explained"]], ["flagged", "explained"], "not flagged")
    status = table[["gene", "st"]].merge(flags, how="left")["status"].astype("str").fillna("too few")
    untestable = genes.loc[genes["presence_only"] | (genes["not_scored"] != ""), "gene"]
    status = status.mask(table["gene"].isin(untestable), "not tested")
    return table.assign(flagged=status == "flagged", status=status)


@has_columns("gene st", COUNT_COLUMNS, "flagged status")
def largest_sts(by_st: pd.DataFrame, about: About) -> pd.DataFrame:
    """The counts and flags of the 20 largest STs from `min_group_n` up, the largest first."""
    sizes = by_st.groupby("st", sort=False)["n_eval"].max()
    shown = sizes[sizes >= about.min_group_n].sort_values(ascending=False, kind="stable")[:LARGEST_STS]
    rows = by_st[by_st["st"].isin(shown.index)]
    return rows.iloc[np.argsort(shown.index.get_indexer(rows["st"]), kind="stable")]


def _subsets(records: pd.DataFrame, genes: pd.DataFrame, subsets: dict[str, np.ndarray]) -> pd.DataFrame:
    """The scores of each gene in some subsets of the samples, which may overlap or be empty."""
    parts = [
        scores_of(records.assign(true_event=records["true_event"].where(keep[records.index]))).assign(subset=name)
        for name, keep in subsets.items()
    ]
    return stacked(parts, genes["gene"]).sort_values("gene", kind="stable")


@has_columns("gene subset", COUNT_COLUMNS, LIMIT_COLUMNS, LINEAGE_LIMIT_COLUMNS, "note")
def without_largest_st(records: pd.DataFrame, samples: pd.DataFrame, genes: pd.DataFrame) -> pd.DataFrame:
    """The scores with and without the cohort's largest ST."""
    if not samples["st"].count():
        return genes[["gene"]].assign(note=NO_ST)
    largest = samples["st"].mode().iloc[0]
    rest = (samples["st"] != largest).to_numpy()
    return _subsets(records, genes, {"all samples": np.ones_like(rest), f"without {largest}": rest})


def why_training_lineages_unknown(samples: pd.DataFrame, about: About) -> str:
    """Why it cannot be said which of a cohort's lineages its model was trained on, or ""."""
    if not about.held_out:
        return "this cohort is no holdout"
    if not samples["st"].count():
        return NO_ST
    if "n_in_training" not in samples:
        return "the tier has no training list"
    if about.training_typed < 0.5:
        return f"only {percent(about.training_typed)} of the training runs have an ST"
    return ""


def untyped_training_note(about: About) -> str:
    if about.training_typed >= 0.9:
        return ""
    return (
        f"only {percent(about.training_typed)} of the training runs have an ST, so some unseen STs may have been seen"
    )


@has_columns("gene subset", COUNT_COLUMNS, LIMIT_COLUMNS, LINEAGE_LIMIT_COLUMNS, "note")
def seen_and_unseen(records: pd.DataFrame, samples: pd.DataFrame, genes: pd.DataFrame, about: About) -> pd.DataFrame:
    """The scores for STs that this tier trained on, and for those it did not. Untyped samples are in neither."""
    if reason := why_training_lineages_unknown(samples, about):
        return genes[["gene"]].assign(note=reason)
    trained_on = samples["n_in_training"].to_numpy()
    table = _subsets(records, genes, {"STs seen in training": trained_on > 0, "unseen STs": trained_on == 0})
    doubtful = (table["subset"] == "unseen STs") & (table["note"] == "")
    return table.assign(note=table["note"].mask(doubtful, untyped_training_note(about)))
