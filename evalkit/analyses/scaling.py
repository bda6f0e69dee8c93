"""Whether more training data helps: the curves, the seeds, the plateau and the long tail."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from evalkit import metrics
from evalkit.analyses import comparisons
from evalkit.analyses.comparisons import NOT_COMPARABLE, difference_columns
from evalkit.analyses.groups import untyped_training_note, why_training_lineages_unknown
from evalkit.analyses.lineup import ONE_SEED_SENTENCE, Lineup, Model, genes_of, why_not_comparable
from evalkit.analyses.pairs import Pair, Side, pairs
from evalkit.analyses.tables import Rows, has_columns, stacked
from evalkit.inputs.study_file import ALL
from evalkit.metrics import PairedDifference
from evalkit.wording import listing, number

CURVES = ("mcc", "fnr", "fpr", "ppv")
SCORE_NAMES = {"mcc": "MCC", "fnr": "FNR", "fpr": "FPR", "call_rate": "call rate"}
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
            about = {
                "cohort": lineup.cohort,
                "tier": tier.name,
                "size": tier.size,
                "standing": tier.seeds[0].about.standing,
            }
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


@has_columns(
    "cohort gene tier size mcc_a mcc_b mcc_diff mcc_diff_low mcc_diff_high",
    "call_rate_a call_rate_b margin verdict note",
)
def gain_to_come(lineups: list[Lineup], pairs: pd.DataFrame, margin: float) -> Rows:
    """On each holdout, the MCC of the largest tier (B) minus that of each smaller one (A)."""
    parts = [_to_largest(lineup, pairs) for lineup in lineups if lineup.shows_scaling]
    return stacked(parts, genes_of(lineups)).assign(margin=margin)


def _to_largest(lineup: Lineup, pairs: pd.DataFrame) -> pd.DataFrame:
    rows = pairs[(pairs["cohort"] == lineup.cohort) & (pairs["tier_b"] == lineup.tiers[-1].name)]
    return pd.concat(rows[rows["tier_a"] == tier.name].assign(tier=tier.name) for tier in lineup.tiers[:-1])


@has_columns(
    "cohort gene verdict plateau_tier next_doubling_at_most any_step_worse margin smallest_tier largest_tier",
    "mcc_smallest mcc_largest call_rate_smallest call_rate_largest last_step_gains worse_step limited_by times_more",
    "note",
)
def plateau(lineups: list[Lineup], margin: float, comparisons: pd.DataFrame, pairs: pd.DataFrame) -> Rows:
    """For each holdout and gene: `plateau`, `still improving` or `unresolved`, against the study's margin."""
    rows = []
    for lineup in (lineup for lineup in lineups if lineup.shows_scaling):
        steps = comparisons[(comparisons["cohort"] == lineup.cohort) & (comparisons["kind"] == "tier")]
        ends = {"smallest": lineup.tiers[0], "largest": lineup.tiers[-1]}
        scores = {end: tier.scores for end, tier in ends.items()}
        for gene, gains in _to_largest(lineup, pairs).groupby("gene", observed=True):
            row = {"cohort": lineup.cohort, "gene": gene, "margin": margin}
            for end, tier in ends.items():
                row[f"{end}_tier"] = tier.name
                for score in ("mcc", "call_rate"):
                    row[f"{score}_{end}"] = scores[end][gene][score].mean() if gene in scores[end] else np.nan
            own = steps[steps["gene"] == gene]
            row["worse_step"] = _worse_step(own, margin)
            testable = own["mcc_diff_p"].notna().any()
            row["any_step_worse"] = bool(row["worse_step"]) if testable or row["worse_step"] else pd.NA
            rows.append(row | _plateau(lineup.tiers, gains, row["mcc_largest"], margin))
    return stacked([pd.DataFrame(rows)], genes_of(lineups)).astype({"any_step_worse": "boolean"} if rows else {})


def _worse_step(steps: pd.DataFrame, margin: float) -> str:
    """The first pair of tiers in which the larger is worse, with what changed; or ""."""
    for row in steps.to_dict("records"):
        scores = ["call_rate"] if row["call_rate_a"] - row["call_rate_b"] >= margin else []
        if row["regressed"]:
            losses = {"mcc": -row["mcc_diff_high"], "fnr": row["fnr_diff_low"], "fpr": row["fpr_diff_low"]}
            scores = [score for score, loss in losses.items() if loss > 0] + scores
        if scores:
            changes = (f"{SCORE_NAMES[s]} {number(row[f'{s}_a'])} to {number(row[f'{s}_b'])}" for s in scores)
            return f"{row['tier_b']} is worse than {row['tier_a']} ({', '.join(changes)})"
    return ""


def _plateau(tiers: list[Model], gains: pd.DataFrame, mcc_largest: float, margin: float) -> dict[str, Any]:
    gains = gains.set_index("tier").reindex([tier.name for tier in tiers[:-1]])
    last_step = gains.iloc[-1]
    if last_step["verdict"] == NOT_COMPARABLE:
        return {"verdict": metrics.UNRESOLVED, "limited_by": "", "note": last_step["note"]}
    # A tier that is not comparable cannot be shown to be flat.
    comparable = gains["gain"].notna() & (gains["verdict"] != NOT_COMPARABLE)
    unknown = PairedDifference(np.nan, np.nan, np.nan)
    to_largest = [gain if known else unknown for gain, known in zip(gains["gain"], comparable, strict=True)]
    # Each rise in call rate is that on the pair's own shared samples.
    largest = last_step["call_rate_b"]
    call_rates = [*(largest - (gains["call_rate_b"] - gains["call_rate_a"])), largest]
    sizes = [tier.size or 0 for tier in tiers]
    found = metrics.plateau(sizes, to_largest, call_rates, mcc_largest=mcc_largest, margin=margin)
    improving = found.verdict == metrics.STILL_IMPROVING
    limited_by, times_more = "", np.nan
    if found.verdict == metrics.UNRESOLVED and not np.isnan(to_largest[-1].variance):
        limited_by, times_more = metrics.what_would_resolve(to_largest[-1], *last_step["seed_mccs"], margin=margin)
    return {
        "verdict": found.verdict,
        "limited_by": limited_by,
        "times_more": times_more,
        "plateau_tier": None if found.tier is None else tiers[found.tier].name,
        "next_doubling_at_most": found.next_doubling_at_most,
        "last_step_gains": ("MCC" if last_step["mcc_diff_low"] > 0 else "call rate") if improving else "",
        "note": last_step["note"],
    }


def plateau_sentences(table: pd.DataFrame, lineups: list[Lineup]) -> dict[str, list[str]]:
    """For each holdout, what its rows of the plateau say."""
    by_holdout = {
        lineup.cohort: list(_plateau_sentences(lineup, table[table["cohort"] == lineup.cohort]))
        for lineup in lineups
        if lineup.shows_scaling
    }
    return by_holdout or {ALL: [NO_SCALING]}


def _plateau_sentences(lineup: Lineup, table: pd.DataFrame) -> Iterator[str]:
    margin, smallest, largest = table[["margin", "smallest_tier", "largest_tier"]].iloc[0]
    once = [tier.name for tier in lineup.tiers if len(tier.seeds) == 1]
    # With one seed on each side of the last step, its gain may be luck, so training size gets no credit for it.
    two_models = {largest, lineup.tiers[-2].name} <= set(once)
    # A gene that got worse has gained nothing, but to call that a plateau would mislead.
    worse, steady = table[table["worse_step"] != ""], table[table["worse_step"] == ""]
    flat = steady[steady["verdict"] == metrics.PLATEAU]
    if len(flat):
        named = listing(f"{row.gene} (from {row.plateau_tier})" for row in flat.itertuples())
        step, reach = (f"the {largest} model", " among these models") if two_models else (f"going on to {largest}", "")
        opening = f"{step} adds less than {margin:g} to the MCC and the call rate of {named}: a plateau{reach}"
    else:
        opening = f"no gene is shown to be steadily flat up to {largest}, at a margin of {margin:g} in MCC"
    yield f"On holdout {lineup.cohort}, {opening}."

    for score, rows in table[table["verdict"] == metrics.STILL_IMPROVING].groupby("last_step_gains"):
        genes = listing(rows["gene"])
        if two_models:
            yield f"The {largest} model has a higher {score} than the {lineup.tiers[-2].name} model for {genes}."
        else:
            yield f"The last step in size still improves the {score} of {genes}."
    yield from _unresolved_sentences(steady[steady["verdict"] == metrics.UNRESOLVED])
    yield from (f"For {row.gene}, {row.worse_step}." for row in worse.head(3).itertuples())
    if len(worse) > 3:
        yield f"A larger tier is also worse for {listing(worse['gene'][3:])}."

    ends = table.rename(columns={"call_rate_smallest": "call_rate_a", "call_rate_largest": "call_rate_b"})
    yield from comparisons.call_rate_sentences(ends, f"From {smallest} to {largest}", least=margin)
    for most in steady.dropna(subset="next_doubling_at_most").nlargest(1, "next_doubling_at_most").itertuples():
        every = steady["next_doubling_at_most"].count() == len(table)
        yield (
            f"If {'these models are typical and ' if two_models else ''}returns diminish, doubling {largest} adds at "
            f"most {number(most.next_doubling_at_most)} ({most.gene}) to the MCC of any gene"
            f"{'' if every else ' that could be judged'}."
        )
    if two_models:
        yield ONE_SEED_SENTENCE
    elif once:
        yield f"With one seed only for {listing(once)}, the intervals may be too narrow."


def _unresolved_sentences(table: pd.DataFrame) -> Iterator[str]:
    judged = table["times_more"].notna()
    for limit, rows in table[judged].groupby("limited_by"):
        # Rounded up, since "1.0 times as many" would be no more.
        ends = np.ceil(10 * rows["times_more"].agg(["min", "max"])) / 10
        times = " to ".join(dict.fromkeys(number(end, 1 if end < 10 else 0) for end in ends))
        genes = listing(rows["gene"])
        yield f"For {genes}, telling a plateau from a gain takes more {limit} above all: about {times} times as many."
    if not judged.all():
        yield f"The last step cannot be judged for {listing(table.loc[~judged, 'gene'])}."


@has_columns(
    "cohort gene group n n_events",
    *(f"{score}_diff {score}_diff_low {score}_diff_high" for score in ("mcc", "fnr")),
    *(f"{gap} {gap}_low {gap}_high {gap}_p" for gap in ("vs_common", "fnr_vs_common")),
    "note",
)
def long_tail(lineups: list[Lineup]) -> Rows:
    """The gain from the smallest tier to the largest, in lineages of which the smallest trained on no isolate
    (`unseen`), on 1 to 9 (`rare`) or on more (`common`). Untyped samples are in no group.
    """
    rows = []
    for lineup in (lineup for lineup in lineups if lineup.shows_scaling):
        smallest, largest = lineup.tiers[0], lineup.tiers[-1]
        unknown = why_training_lineages_unknown(smallest.seeds[0].samples, smallest.seeds[0].about)
        for pair in pairs(Side.of(smallest.seeds), Side.of(largest.seeds)):
            reason = unknown or why_not_comparable(smallest, largest, pair.gene)
            found = [{"note": reason}] if reason else _gains_by_lineage(pair.called_by_both(), smallest)
            rows += [{"cohort": lineup.cohort, "gene": pair.gene, **row} for row in found]
    return stacked([pd.DataFrame(rows)], genes_of(lineups))


def _gains_by_lineage(pair: Pair, smallest: Model) -> list[dict[str, Any]]:
    trained_on = smallest.seeds[0].samples["n_in_training"].to_numpy()[pair.rows_a]
    groups = {
        name: pair.keeping((trained_on >= least) & (trained_on <= most))
        for name, (least, most) in LINEAGE_GROUPS.items()
    }
    gains = {name: comparisons.differences(part) for name, part in groups.items()}
    rows = []
    for name, part in groups.items():
        row: dict[str, Any] = {"group": name, "n": len(part.truth), "n_events": part.truth.sum()}
        row |= difference_columns("mcc_diff", gains[name]["mcc"]) | difference_columns("fnr_diff", gains[name]["fnr"])
        for score, gap in (("mcc", "vs_common"), ("fnr", "fnr_vs_common")) if name != "common" else ():
            row |= difference_columns(gap, metrics.difference_of_gains(gains["common"][score], gains[name][score]))
        undefined = "a group without both truth classes has no MCC" if np.isnan(row["mcc_diff"]) else ""
        rows.append(row | {"note": undefined or untyped_training_note(smallest.seeds[0].about)})
    return rows
