"""The findings that compare tiers."""

from collections.abc import Iterator

import pandas as pd

from evalkit.analyses.tiers import NOT_COMPARABLE, WORSE
from evalkit.finding import Finding, about_genes, as_table
from evalkit.inputs.cohort import Cohort
from evalkit.wording import counted, listing


def study_findings(in_sample: dict[str, Cohort], tiers: pd.DataFrame, comparisons: pd.DataFrame) -> pd.DataFrame:
    """From each tier's `all` cohort, the table of tiers, and their comparisons."""
    return as_table([*_comparability(in_sample, comparisons), *_nesting(tiers)])


def _comparability(in_sample: dict[str, Cohort], comparisons: pd.DataFrame) -> Iterator[Finding]:
    uneven = {}
    for gene in (data.name for data in next(iter(in_sample.values())).genes):
        usable = {tier: {m.casefold(): m for m in c.gene(gene).members} for tier, c in in_sample.items()}
        members = {key: name for names in usable.values() for key, name in names.items()}
        where = {name: listing(tier for tier in usable if key in usable[tier]) for key, name in members.items()}
        partial = {name: tiers for name, tiers in where.items() if tiers != listing(usable)}
        if partial:
            uneven[gene] = "; ".join(
                f"{listing(name for name in partial if partial[name] == tiers)} only in {tiers}"
                for tiers in dict.fromkeys(partial.values())
            )
    yield from about_genes(
        "serious",
        "members_differ",
        uneven,
        "The usable family members differ between tiers for {genes}, so more than training size changed. "
        "Call every tier with the same alleles.",
    )
    constant = comparisons[(comparisons["verdict"] == NOT_COMPARABLE) & ~comparisons["gene"].isin(list(uneven))]
    yield from about_genes(
        "serious",
        "not_comparable",
        {gene: rows["note"].iloc[0] for gene, rows in constant.groupby("gene")},
        "Tiers are not comparable for {genes}. Mend that run before reading anything into the difference.",
    )
    worse = comparisons[comparisons["verdict"] == WORSE]
    yield from about_genes(
        "warning",
        "larger_tier_worse",
        {
            g: listing(f"{r.tier_a} to {r.tier_b} on {r.cohort}" for r in rows.itertuples())
            for g, rows in worse.groupby("gene")
        },
        "A larger tier has a lower held-out MCC for {genes}. Train it again with another seed before concluding.",
    )


def _nesting(tiers: pd.DataFrame) -> Iterator[Finding]:
    broken = tiers[tiers["n_not_in_next"] > 0]
    if len(broken):
        gaps = listing(f"{counted(row.n_not_in_next, 'run')} of {row.tier}" for row in broken.itertuples())
        text = (
            f"The training lists are not nested: the next larger list lacks {gaps}. A difference between tiers "
            "may come from which samples were drawn; draw nested lists."
        )
        yield Finding("warning", "not_nested", "", text)
    unlisted = tiers.loc[tiers["n_training"].isna(), "tier"]
    if len(tiers) > 1 and len(unlisted):
        text = f"Nesting was not checked for {listing(unlisted)}, for want of a training list. Give each tier one."
        yield Finding("note", "nesting_unchecked", "", text)
