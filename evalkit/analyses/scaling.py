"""Whether more training data helps: the curves, the seeds, the plateau and the long tail."""

from typing import Any

import numpy as np
import pandas as pd

from evalkit import metrics
from evalkit.analyses import comparisons
from evalkit.analyses.comparisons import NOT_COMPARABLE, SIGNIFICANCE, difference_columns
from evalkit.analyses.frames import Rows, extreme, has_columns, joined, stacked
from evalkit.analyses.groups import untyped_training_note, why_training_lineages_unknown
from evalkit.analyses.lineup import Lineup, Model, genes_of, why_not_comparable
from evalkit.analyses.pairs import Pair, pairs
from evalkit.metrics import PairedDifference
from evalkit.wording import counted, listing, number, with_interval

CURVES = ("mcc", "fnr", "fpr", "ppv")
# By how many isolates of its lineage the smallest tier trained on.
LINEAGE_GROUPS = {"unseen": (0, 0), "rare": (1, 9), "common": (10, np.inf)}
NO_SCALING = (
    "Whether more data helps cannot be said: that takes two tiers scored on one holdout, and in-sample scores "
    "support no claim about training size."
)


@has_columns(
    "cohort tier size gene standing n_seeds",
    *(f"{s} {s}_low {s}_high {s}_low_st {s}_high_st {s}_min {s}_max" for s in CURVES),
    "call_rate joins_previous note",
)
def curves(lineups: list[Lineup]) -> Rows:
    """Each tier's mean scores over its seeds, with limits that include the variation between seeds."""
    rows = []
    for lineup in lineups:
        for previous, tier in zip([None, *lineup.tiers], lineup.tiers, strict=False):
            about = {"cohort": lineup.cohort, "tier": tier.name, "size": tier.size, "standing": tier.seeds[0].standing}
            for gene, scores in tier.scores.items():
                row = about | {"gene": gene, "n_seeds": len(scores), "note": scores["note"].iloc[0]}
                row["call_rate"] = scores["call_rate"].mean()
                row["joins_previous"] = previous is not None and not why_not_comparable(previous, tier, gene)
                rows.append(row | _mean_scores(scores))
    return stacked([pd.DataFrame(rows)], genes_of(lineups))


def _mean_scores(seeds: pd.DataFrame) -> dict[str, float]:
    row = {}
    for score in CURVES:
        for kind in ("", "_st"):
            low, high = f"{score}_low{kind}", f"{score}_high{kind}"
            row[score], row[low], row[high] = metrics.seed_mean_interval(
                seeds[score], seeds[low], seeds[high], score=score
            )
        row[f"{score}_min"], row[f"{score}_max"] = np.min(seeds[score].to_numpy()), np.max(seeds[score].to_numpy())
    return row


@has_columns("cohort tier gene n_seeds mcc_mean mcc_sd fnr_mean fnr_sd")
def seeds(lineups: list[Lineup]) -> Rows:
    """The mean and standard deviation of each model's scores over its seeds. With one seed, the latter is N/A."""
    rows = []
    for lineup in lineups:
        for model in lineup.tiers + lineup.callers:
            for gene, scores in model.scores.items():
                row = {"cohort": lineup.cohort, "tier": model.name, "gene": gene, "n_seeds": len(scores)}
                for score in ("mcc", "fnr"):
                    row[f"{score}_mean"] = scores[score].mean(skipna=False)
                    row[f"{score}_sd"] = scores[score].std(skipna=False)
                rows.append(row)
    return stacked([pd.DataFrame(rows)], genes_of(lineups))


def seeds_sentence(table: pd.DataFrame) -> str:
    seeded = table[table["n_seeds"] > 1]
    if seeded.empty:
        return "Each model was trained once, so the variation between seeds is unmeasured."
    widest = extreme(seeded, "mcc_sd", largest=True)
    counts = " to ".join(dict.fromkeys([f"{seeded['n_seeds'].min()}", f"{seeded['n_seeds'].max()}"]))
    return joined(
        f"The scores of {listing(seeded['tier'].unique())} on cohort {listing(seeded['cohort'].unique())} are means "
        f"over {counts} seeds, and the intervals include the variation between seeds.",
        ""
        if widest is None
        else f"The largest standard deviation of MCC is {number(widest.mcc_sd)} ({widest.gene} at {widest.tier}).",
    )


@has_columns("cohort gene tier size mcc_diff mcc_diff_low mcc_diff_high call_rate_a call_rate_b margin verdict note")
def gain_to_come(lineups: list[Lineup], margin: float) -> Rows:
    """On each holdout, the MCC of the largest tier (B) minus that of each smaller one (A)."""
    parts = []
    for lineup in (lineup for lineup in lineups if lineup.shows_scaling):
        *smaller, largest = lineup.tiers
        parts += [lineup.compare(tier, largest).assign(tier=tier.name, size=tier.size) for tier in smaller]
    return stacked(parts, genes_of(lineups)).assign(margin=margin)


@has_columns(
    "cohort gene verdict plateau_tier next_doubling_at_most any_step_worse margin",
    "mcc_smallest mcc_largest call_rate_smallest call_rate_largest note",
)
def plateau(lineups: list[Lineup], margin: float, compared: pd.DataFrame) -> Rows:
    """For each holdout and gene: `plateau`, `still improving` or `unresolved`, against the study's margin."""
    rows = []
    for lineup in (lineup for lineup in lineups if lineup.shows_scaling):
        gains = gain_to_come([lineup], margin)
        own = compared[(compared["cohort"] == lineup.cohort) & (compared["kind"] == "tier")]
        worse = own["regressed"].eq(True) | (own["call_rate_a"] - own["call_rate_b"] >= margin)
        for gene, gene_gains in gains.groupby("gene", observed=True):
            row = {"cohort": lineup.cohort, "gene": gene, "margin": margin}
            row["any_step_worse"] = bool(worse[own["gene"] == gene].any())
            for end, by_gene in (("smallest", lineup.tiers[0].scores), ("largest", lineup.tiers[-1].scores)):
                for score in ("mcc", "call_rate"):
                    row[f"{score}_{end}"] = by_gene[gene][score].mean(skipna=False) if gene in by_gene else np.nan
            rows.append(row | _plateau(lineup.tiers, gene_gains, row["mcc_largest"], margin))
    return stacked([pd.DataFrame(rows)], genes_of(lineups))


def _plateau(tiers: list[Model], gains: pd.DataFrame, mcc_largest: float, margin: float) -> dict[str, Any]:
    gains = gains.set_index("tier").reindex([tier.name for tier in tiers[:-1]])
    last_step = gains.iloc[-1]
    if last_step["verdict"] == NOT_COMPARABLE:
        return {"verdict": metrics.UNRESOLVED, "note": last_step["note"]}
    # A tier that is not comparable cannot be shown to be flat.
    highs = gains["mcc_diff_high"].mask(gains["verdict"] == NOT_COMPARABLE)
    to_largest = [
        PairedDifference(np.nan, np.nan, estimate, low, high)
        for estimate, low, high in zip(gains["mcc_diff"], gains["mcc_diff_low"], highs, strict=True)
    ]
    # Each tier's call rate is measured against the largest tier's on the samples that both hold.
    call_rates = [*(gains["call_rate_a"] - gains["call_rate_b"]), 0.0]
    found = metrics.plateau(
        [tier.size or 0 for tier in tiers], to_largest, call_rates, mcc_largest=mcc_largest, margin=margin
    )
    return {
        "verdict": found.verdict,
        "plateau_tier": None if found.tier is None else tiers[found.tier].name,
        "next_doubling_at_most": found.next_doubling_at_most,
        "note": last_step["note"],
    }


def plateau_sentence(table: pd.DataFrame) -> str:
    if table.empty:
        return NO_SCALING
    return joined(*(_plateau_sentence(cohort, rows) for cohort, rows in table.groupby("cohort", sort=False)))


def unseeded_sentence(lineups: list[Lineup]) -> str:
    """The caution that a verdict needs where a tier behind it has a single seed."""
    tiers = [tier for lineup in lineups if lineup.shows_scaling for tier in lineup.tiers]
    once = list(dict.fromkeys(tier.name for tier in tiers if len(tier.seeds) == 1))
    if not once:
        return ""
    who = "Each tier has" if all(len(tier.seeds) == 1 for tier in tiers) else f"Of the tiers, {listing(once)} can show"
    return f"{who} the calls of one seed only, so the intervals may be too narrow for the variation between seeds."


def _plateau_sentence(cohort: str, table: pd.DataFrame) -> str:
    margin = table["margin"].iloc[0]
    flat = table[table["verdict"] == metrics.PLATEAU]
    improving = table.loc[table["verdict"] == metrics.STILL_IMPROVING, "gene"]
    unresolved = table[table["verdict"] == metrics.UNRESOLVED]
    untested = unresolved["next_doubling_at_most"].isna()
    named = listing(f"{row.gene} (from {row.plateau_tier})" for row in flat.itertuples())
    sentences = [
        f"On holdout {cohort}, going on to the largest tier adds less than {margin:g} to the MCC and the call rate "
        f"of {named}: a plateau."
        if len(flat)
        else f"On holdout {cohort}, no gene is shown to have reached a plateau, at a margin of {margin:g} in MCC."
    ]
    for genes, sentence in (
        (improving, "The last step in size still improves {}."),
        (unresolved.loc[~untested, "gene"], "For {}, the holdout is too small to tell a plateau from a gain."),
        (unresolved.loc[untested, "gene"], "The last step cannot be judged for {}."),
        (
            table.loc[table["any_step_worse"], "gene"],
            "For {}, a larger tier scored worse, or called fewer samples, than a smaller one.",
        ),
    ):
        sentences.append(sentence.format(listing(genes)) if len(genes) else "")
    ends = table.rename(columns={"call_rate_smallest": "call_rate_a", "call_rate_largest": "call_rate_b"})
    if call_rates := comparisons.call_rate_sentence(ends, least=margin):
        sentences.append(call_rates)
    if (most := extreme(table, "next_doubling_at_most", largest=True)) is not None:
        judged = " that could be judged" if table["next_doubling_at_most"].isna().any() else ""
        sentences.append(
            f"If returns diminish, the next doubling adds at most {number(most.next_doubling_at_most)} ({most.gene}) "
            f"to the MCC of any gene{judged}."
        )
    return joined(*sentences)


@has_columns(
    "cohort gene group n n_events",
    *(f"{score}_diff {score}_diff_low {score}_diff_high" for score in ("mcc", "fnr")),
    "vs_common vs_common_low vs_common_high vs_common_p note",
)
def long_tail(lineups: list[Lineup]) -> Rows:
    """The gain from the smallest tier to the largest, in lineages of which the smallest trained on no isolate
    (`unseen`), on 1 to 9 (`rare`) or on more (`common`). Untyped samples are in no group.
    """
    rows = []
    for lineup in (lineup for lineup in lineups if lineup.shows_scaling):
        smallest, largest = lineup.tiers[0], lineup.tiers[-1]
        for pair in pairs(smallest.calls, largest.calls):
            reason = why_training_lineages_unknown(smallest.seeds[0]) or why_not_comparable(
                smallest, largest, pair.gene
            )
            found = [{"note": reason}] if reason else _gains_by_lineage(pair.called_by_both(), smallest)
            rows += [{"cohort": lineup.cohort, "gene": pair.gene, **row} for row in found]
    return stacked([pd.DataFrame(rows)], genes_of(lineups))


def _gains_by_lineage(pair: Pair, smallest: Model) -> list[dict[str, Any]]:
    trained_on = np.asarray(smallest.seeds[0].lineage_in_training)[pair.rows_a]
    groups = {
        name: pair.keeping((trained_on >= least) & (trained_on <= most))
        for name, (least, most) in LINEAGE_GROUPS.items()
    }
    gains = {name: comparisons.differences(part) for name, part in groups.items()}
    rows = []
    for name, part in groups.items():
        row: dict[str, Any] = {"group": name, "n": len(part.truth), "n_events": part.truth.sum()}
        row |= difference_columns("mcc_diff", gains[name]["mcc"]) | difference_columns("fnr_diff", gains[name]["fnr"])
        if name != "common":
            row |= difference_columns(
                "vs_common", metrics.difference_of_gains(gains["common"]["mcc"], gains[name]["mcc"])
            )
        undefined = "a group without both truth classes has no MCC" if np.isnan(row["mcc_diff"]) else ""
        rows.append(row | {"note": undefined or untyped_training_note(smallest.seeds[0])})
    return rows


def long_tail_sentence(table: pd.DataFrame) -> str:
    tested = table.dropna(subset="vs_common_p")
    if tested.empty:
        return ""
    differing = tested[metrics.holm(tested["vs_common_p"]) <= SIGNIFICANCE]
    tests = counted(len(tested), "comparison")
    if differing.empty:
        return (
            f"In {tests}, the gain in MCC on unseen or rare lineages was not found to differ from that on common ones. "
            "That does not show the gains to be equal."
        )
    named = (
        f"{with_interval(row.vs_common, row.vs_common_low, row.vs_common_high)} for {row.gene} on {row.group} lineages"
        for row in differing.itertuples()
    )
    return (
        f"The gain in MCC differs from that on common lineages by {listing(named, 4)}; a positive difference is a "
        f"larger gain. Of {tests}, {len(differing)} {'differs' if len(differing) == 1 else 'differ'} after Holm's "
        "adjustment."
    )
