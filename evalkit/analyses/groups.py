"""The scores by species and sequence type, and the clones that are systematically mis-called."""

import re

import numpy as np
import pandas as pd

from evalkit import metrics
from evalkit.analyses.frames import Rows, gene_frame, per_gene, require
from evalkit.analyses.scores import (
    COUNT_COLUMNS,
    LIMIT_COLUMNS,
    LINEAGE_LIMIT_COLUMNS,
    count_columns,
    limit_columns,
    scored,
)
from evalkit.inputs.cohort import Cohort
from evalkit.inputs.gene_data import GeneData
from evalkit.metrics import Counts
from evalkit.metrics.arrays import ratio
from evalkit.metrics.clones import MIN_TESTED
from evalkit.metrics.independent import RATES
from evalkit.wording import percent

LARGEST_STS = 20
NO_ST = "no sample has an ST"
CLONE_COLUMNS = "gene st error errors n rate errors_elsewhere n_elsewhere rate_elsewhere odds_ratio p q flagged"


def groups_of(cohort: Cohort, column: str) -> tuple[np.ndarray, pd.Index]:
    """A code for each sample, -1 for none, and the groups' names in numeric order."""
    codes, names = pd.factorize(cohort.samples[column])
    keys = [(int(m[1]) if (m := re.match(r"ST(\d{1,18})", name)) else np.inf, name) for name in names.tolist()]
    order = np.array(sorted(range(len(keys)), key=keys.__getitem__), dtype=int)
    return np.r_[np.argsort(order), -1][codes], names[order]


def by_group(cohort: Cohort, column: str, *, intervals_from: int | None) -> pd.DataFrame:
    """A row for each gene and each `species` or `st`, with intervals where `n_eval` is large enough."""
    codes, names = groups_of(cohort, column)
    parts = []
    for data in cohort.genes:
        counts = metrics.count_by(data.truth, data.call, codes, n_groups=len(names))
        columns = {"gene": data.name, column: names, **count_columns(data, counts)}
        if intervals_from is not None:
            columns |= _group_limits(data, counts, counts.n >= intervals_from, cohort.spec.settings.seed)
        parts.append(pd.DataFrame(columns))
    wanted = f"gene {column} {COUNT_COLUMNS} {'' if intervals_from is None else LIMIT_COLUMNS}"
    return gene_frame(parts, wanted.split(), cohort.spec.sources.panel)


def _group_limits(data: GeneData, counts: Counts, large: np.ndarray, seed: int) -> dict[str, np.ndarray]:
    mcc, wanted = np.full((2, len(large)), np.nan), large & ~np.isnan(counts.mcc)
    distinct, which = np.unique(counts.cells[:, wanted].T, axis=0, return_inverse=True)
    mcc[:, wanted] = np.reshape([metrics.mcc_interval(Counts(*cells), seed=seed) for cells in distinct], (-1, 2))[
        which
    ].T
    limits = {"mcc": tuple(mcc)} | {rate: metrics.wilson(*counts.fraction(rate)) for rate in RATES}
    return {name: np.where(large, values, np.nan) for name, values in limit_columns(data, limits).items()}


def clone_tests(cohort: Cohort) -> pd.DataFrame:
    """Each gene, ST and kind of error that has enough samples to test, the smallest q first."""
    codes, names = groups_of(cohort, "st")
    parts = []
    for data in cohort.genes:
        by_st = metrics.count_by(data.truth, data.call, codes, n_groups=len(names))
        overall = metrics.count(data.truth, data.call)
        for error, rate in () if data.presence_only else (("miss", "fnr"), ("false call", "fpr")):
            (errors, n), (all_errors, all_n) = by_st.fraction(rate), overall.fraction(rate)
            tested = n >= MIN_TESTED
            errors, n = errors[tested], n[tested]
            cells = {
                "errors": errors,
                "n": n,
                "errors_elsewhere": all_errors - errors,
                "n_elsewhere": all_n - n,
            }
            parts.append(pd.DataFrame({"gene": data.name, "st": names[tested], "error": error, **cells}))
    tests = gene_frame(parts, CLONE_COLUMNS.split(), cohort.spec.sources.panel)
    flags = metrics.flag_groups(tests["errors"], tests["n"], tests["errors_elsewhere"], tests["n_elsewhere"])
    tests = tests.assign(
        rate=ratio(tests["errors"], tests["n"]),
        rate_elsewhere=ratio(tests["errors_elsewhere"], tests["n_elsewhere"]),
        **flags,
    )
    return tests.sort_values(["q", "p"], kind="stable", ignore_index=True)


def _with_flags(cohort: Cohort, table: pd.DataFrame, tests: pd.DataFrame) -> pd.DataFrame:
    flags = tests.groupby(["gene", "st"], observed=True)["flagged"].any().reset_index()
    flagged = table[["gene", "st"]].astype({"st": "str"}).merge(flags.astype({"st": "str"}), how="left")["flagged"]
    status = flagged.map({True: "flagged", False: "not flagged"}).astype("str").fillna("too few")
    untestable = [data.name for data in cohort.genes if data.presence_only or data.unavailable]
    status = status.mask(table["gene"].isin(untestable), "not tested")
    return table.assign(flagged=status == "flagged", status=status)


def by_st(cohort: Cohort, tests: pd.DataFrame) -> pd.DataFrame:
    """Every gene and ST, of any size: `by_st.tsv`."""
    return _with_flags(cohort, by_group(cohort, "st", intervals_from=cohort.spec.settings.min_group_n), tests)


def largest_sts(cohort: Cohort, tests: pd.DataFrame) -> pd.DataFrame:
    """The counts and flags of the largest STs from `min_group_n` up, largest first."""
    table = by_group(cohort, "st", intervals_from=None)
    sizes = table.groupby("st", sort=False)["n_eval"].max()
    shown = sizes[sizes >= cohort.spec.settings.min_group_n].sort_values(ascending=False, kind="stable")[:LARGEST_STS]
    rows = table[table["st"].isin(shown.index)]
    rows = rows.sort_values("st", key=lambda st: pd.Series(shown.index.get_indexer(st)), kind="stable")
    return _with_flags(cohort, rows.reset_index(drop=True), tests)


@per_gene(f"subset {COUNT_COLUMNS} {LIMIT_COLUMNS} {LINEAGE_LIMIT_COLUMNS}")
def without_largest_st(cohort: Cohort, data: GeneData) -> Rows:
    """The headline with and without the cohort's largest ST."""
    require(cohort.has_st, NO_ST)
    largest = cohort.samples["st"].mode().iloc[0]
    rest = (cohort.samples["st"] != largest).to_numpy()
    return [
        {"subset": "all samples", **scored(cohort, data)},
        {"subset": f"without {largest}", **scored(cohort, data, rest)},
    ]


@per_gene(f"subset {COUNT_COLUMNS} {LIMIT_COLUMNS} {LINEAGE_LIMIT_COLUMNS}")
def seen_and_unseen(cohort: Cohort, data: GeneData) -> Rows:
    """The headline for STs that this tier trained on, and for those it did not. Untyped samples are in neither."""
    require(cohort.spec.held_out, "this cohort is in-sample")
    require(cohort.has_st, NO_ST)
    require("seen" in cohort.samples, "the tier has no training list")
    gap = f"only {percent(cohort.training_typed)} of the training runs have an ST"
    require(cohort.training_typed >= 0.5, gap)
    seen, typed = cohort.samples["seen"].to_numpy(), cohort.samples["st"].notna().to_numpy()
    unseen = scored(cohort, data, typed & ~seen)
    if cohort.training_typed < 0.9:
        unseen["note"] = unseen["note"] or f"{gap}, so some unseen STs may have been seen"
    return [{"subset": "STs seen in training", **scored(cohort, data, seen)}, {"subset": "unseen STs", **unseen}]
