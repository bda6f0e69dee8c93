"""The findings that concern more than one run."""

from collections.abc import Iterator

import pandas as pd

from evalkit.analyses.comparisons import NOT_COMPARABLE, TRADE_OFF
from evalkit.analyses.lineup import Lineup
from evalkit.analyses.tables import has_columns
from evalkit.finding import FINDING_COLUMNS, Finding, about_genes, as_table
from evalkit.frames import Frames
from evalkit.wording import counted, listing

LARGE_FALL = 0.05


@has_columns(*FINDING_COLUMNS)
def study_findings(lineups: list[Lineup], tiers: pd.DataFrame, comparisons: pd.DataFrame) -> pd.DataFrame:
    """The findings about the study as a whole, most serious first."""
    in_sample = [tier.seeds[0] for lineup in lineups if not lineup.held_out for tier in lineup.tiers]
    between_tiers = comparisons[comparisons["kind"] == "tier"]
    return as_table(
        [
            *_comparability(in_sample, between_tiers),
            *_setbacks(between_tiers),
            *_one_seed(between_tiers),
            *_nesting(tiers),
            *_reach(lineups),
        ]
    )


def _uneven_members(in_sample: list[Frames], gene: str) -> str:
    """The members of a family that only some tiers can use, with those tiers."""
    spelling: dict[str, str] = {}
    usable_in: dict[str, list[str]] = {}
    for run in in_sample:
        for member in run.genes.loc[run.genes["gene"] == gene, "members"].explode().dropna():
            name = spelling.setdefault(member.casefold(), member)
            usable_in.setdefault(name, []).append(run.about.tier)
    partial = {member: listing(where) for member, where in usable_in.items() if len(where) < len(in_sample)}
    return "; ".join(
        f"{listing(member for member in partial if partial[member] == where)} only in {where}"
        for where in dict.fromkeys(partial.values())
    )


def _comparability(in_sample: list[Frames], comparisons: pd.DataFrame) -> Iterator[Finding]:
    genes = dict.fromkeys(gene for run in in_sample for gene in run.genes["gene"])
    uneven = {gene: members for gene in genes if (members := _uneven_members(in_sample, gene))}
    yield from about_genes(
        "serious",
        "members_differ",
        uneven,
        "The usable family members differ between tiers for {genes}, so more than training size changed.",
        "Call every tier with the same alleles.",
    )
    constant = comparisons[(comparisons["verdict"] == NOT_COMPARABLE) & ~comparisons["gene"].isin(list(uneven))]
    yield from about_genes(
        "serious",
        "not_comparable",
        {gene: rows["note"].iloc[0] for gene, rows in constant.groupby("gene", observed=True)},
        "Tiers are not comparable for {genes}.",
        "Mend that run before reading anything into the difference.",
    )


def _steps(rows: pd.DataFrame) -> dict[str, str]:
    return {
        gene: listing(f"{row.tier_a} to {row.tier_b} on {row.cohort}" for row in own.itertuples())
        for gene, own in rows.groupby("gene", observed=True)
    }


def _setbacks(comparisons: pd.DataFrame) -> Iterator[Finding]:
    worse = comparisons[comparisons["regressed"].eq(True)]
    traded = worse["verdict"] == TRADE_OFF
    advice = "Train it again with another seed before concluding."
    fact = "A larger tier scores worse on held-out samples for {genes}."
    yield from about_genes("warning", "larger_tier_worse", _steps(worse[~traded]), fact, advice)
    fact = "A larger tier makes more of one kind of error, and fewer of the other, for {genes}."
    yield from about_genes("warning", "larger_tier_trade_off", _steps(worse[traded]), fact, advice)
    fewer_calls = comparisons[comparisons["call_rate_a"] - comparisons["call_rate_b"] >= LARGE_FALL]
    fact = f"A larger tier's call rate is lower by {LARGE_FALL:g} or more for {{genes}}."
    yield from about_genes("warning", "call_rate_falls", _steps(fewer_calls), fact, "Check that its caller finished.")


def _one_seed(comparisons: pd.DataFrame) -> Iterator[Finding]:
    once = comparisons[(comparisons["n_seeds_a"] == 1) & (comparisons["n_seeds_b"] == 1)]
    if len(once):
        tiers, holdouts = pd.unique(once[["tier_a", "tier_b"]].to_numpy().ravel()), once["cohort"].unique()
        fact = (
            f"Tiers {listing(tiers)} have one seed each on holdout {listing(holdouts)}, so their verdicts are about "
            "these models, and nothing shows whether size or chance made a difference."
        )
        advice = "Train each with a second seed, and list both seeds' calls for the holdout."
        yield Finding("warning", "one_seed", "", fact, advice)


def _nesting(sizes: pd.DataFrame) -> Iterator[Finding]:
    broken = sizes[sizes["n_not_in_next"] > 0]
    if len(broken):
        gaps = listing(f"{counted(row.n_not_in_next, 'run')} of {row.tier}" for row in broken.itertuples())
        fact = (
            f"The training lists are not nested: the next larger list lacks {gaps}. A difference between tiers may "
            "come from which samples were drawn."
        )
        yield Finding("warning", "not_nested", "", fact, "Draw nested lists.")
    unlisted = sizes.loc[sizes["n_training"].isna(), "tier"]
    if len(sizes) > 1 and len(unlisted):
        fact = f"Nesting was not checked for {listing(unlisted)}, for want of a training list."
        yield Finding("note", "nesting_unchecked", "", fact, "Give each tier one.")


def _reach(lineups: list[Lineup]) -> Iterator[Finding]:
    """What the study as a whole cannot speak to."""
    holdouts = [lineup for lineup in lineups if lineup.held_out]
    if not any(lineup.tiers for lineup in holdouts):
        fact = "No tier was scored on a holdout, so nothing shows how well unseen isolates are called."
        yield Finding("warning", "no_holdout", "", fact, "Add a holdout, with each tier's training list.")
    everyone = [model.name for model in lineups[-1].tiers + lineups[-1].callers]
    gaps = []
    for lineup in holdouts:
        present = [model.name for model in lineup.tiers + lineup.callers]
        if absent := [name for name in everyone if name not in present]:
            gaps.append(f"{lineup.cohort} has no calls from {listing(absent)}")
    if gaps:
        fact = f"Some models are left out of the held-out comparisons: holdout {'; '.join(gaps)}."
        yield Finding("warning", "not_on_holdout", "", fact, "Add their calls to the holdout.")
    if not any(tier.seeds[0].samples["st"].count() for lineup in lineups for tier in lineup.tiers):
        fact = (
            "No sample has an ST, so every interval takes the samples as independent, and is too narrow for isolates "
            "of new lineages."
        )
        yield Finding("warning", "no_st", "", fact, "Give metadata with an ST column.")
