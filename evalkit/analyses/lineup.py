"""A study's tiers and other callers, and the pairs among them on each cohort."""

from itertools import combinations, pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd

from evalkit import metrics
from evalkit.analyses import comparisons
from evalkit.analyses.comparisons import COMPARISON_COLUMNS, GAIN, GAIN_COLUMNS, NOT_COMPARABLE, SIGNIFICANCE
from evalkit.analyses.pairs import Pair, Side, pairs
from evalkit.analyses.scores import METRIC_COLUMNS
from evalkit.analyses.tables import Rows, has_columns, stacked
from evalkit.frames import Frames, by_gene
from evalkit.metrics.arrays import ratio
from evalkit.wording import with_interval

TRUTH = "truth"
ONE_SEED = "each tier has one seed, so the verdict is about these two models and not about training size"
ONE_SEED_SENTENCE = (
    "With one seed on each side, the verdicts are about these models, and nothing shows whether size or chance made a "
    "difference."
)


class Model(NamedTuple):
    """A tier or a caller on one cohort, with the frames and the headline of each seed. A caller has no size."""

    name: str
    size: int | None
    seeds: tuple[Frames, ...]
    headlines: tuple[pd.DataFrame, ...]

    @property
    def scores(self) -> dict[str, pd.DataFrame]:
        """For each gene, the headline with a row for each seed."""
        return by_gene(pd.concat(self.headlines))


class Lineup(NamedTuple):
    """The tiers, smallest first, and the other callers that have calls for one cohort."""

    cohort: str
    tiers: list[Model]
    callers: list[Model]
    held_out: bool

    @property
    def shows_scaling(self) -> bool:
        """In-sample scores support no claim about training size."""
        return self.held_out and len(self.tiers) > 1


@has_columns("tier size n_training n_not_in_next")
def tiers(training_lists: pd.DataFrame) -> Rows:
    """The tiers, smallest first. `n_not_in_next` is 0 where the next training list holds all of this one."""
    return training_lists


@has_columns("tier cohort size standing gene", METRIC_COLUMNS, "role")
def every_metric(lineups: list[Lineup]) -> Rows:
    """Every run's `metrics`, with its tier, cohort, training size and standing. Of seeds, the first is given."""
    parts = []
    for lineup in lineups:
        for model in lineup.tiers + lineup.callers:
            about = model.seeds[0].about
            names = {"tier": model.name, "cohort": lineup.cohort, "standing": about.standing, "role": about.role}
            parts.append(model.headlines[0].assign(size=model.size or np.nan, **names))
    return stacked(parts, genes_of(lineups))


def why_not_comparable(a: Model, b: Model, gene: str) -> str:
    """What changed between two tiers besides their training size, or ""."""
    members, labels = [], []
    for model in (a, b):
        frames = model.seeds[0]
        usable = frames.genes.loc[frames.genes["gene"] == gene, "members"]
        members.append({member.casefold() for names in usable for member in names})
        own = frames.records["gene"].eq(gene) & frames.records["true_event"].notna()
        labels.append(set(frames.records["called_event"][own].dropna().unique()))
    if members[0] != members[1]:
        return "the family's usable members differ"
    constant = [model.name for model, called in zip((a, b), labels, strict=True) if len(called) == 1]
    return f"the calls of {' and '.join(constant)} are constant" if constant and labels[0] != labels[1] else ""


def genes_of(lineups: list[Lineup]) -> list[str]:
    models = (model for lineup in lineups for model in lineup.tiers + lineup.callers)
    return [gene for model in models for gene in model.seeds[0].genes["gene"]]


def _with_callers(lineups: list[Lineup]) -> list[Lineup]:
    """Callers meet the largest tier on each holdout, and on its own samples only in a study without one."""
    holdouts = [lineup for lineup in lineups if lineup.held_out and lineup.tiers]
    return [lineup for lineup in holdouts or lineups if lineup.tiers and lineup.callers]


def _compared(lineup: Lineup, a: Model, b: Model) -> pd.DataFrame:
    """`compare` for two of the models. Between two tiers, a change in more than size is called not comparable."""
    sides = Side.of(a.seeds), Side.of(b.seeds)
    table = comparisons.comparison(pairs(*sides), *sides, f"{COMPARISON_COLUMNS} {GAIN_COLUMNS}")
    table["cohort"] = lineup.cohort
    if b.size is None:
        return table
    if len(a.seeds) == len(b.seeds) == 1:
        table["note"] = (table["note"] + f"; {ONE_SEED}").str.removeprefix("; ")
    reasons = pd.Series([why_not_comparable(a, b, gene) for gene in table["gene"]], dtype="str")
    unlike = (reasons != "") & (table["n"] > 0)
    table.loc[unlike, ["verdict", "note"]] = pd.DataFrame({"verdict": NOT_COMPARABLE, "note": reasons})
    table.loc[unlike, table.columns.str.endswith("_p")] = np.nan
    return comparisons.with_holm(table)


@has_columns("cohort", COMPARISON_COLUMNS, GAIN_COLUMNS, "kind size")
def every_pair(lineups: list[Lineup]) -> Rows:
    """Every pair that a table of the study needs. Those of the kind `to largest` serve the plateau alone."""
    parts = []
    for lineup in (lineup for lineup in lineups if lineup.shows_scaling):
        tiers = lineup.tiers
        steps = [*pairwise(tiers), *([(tiers[0], tiers[-1])] if len(tiers) > 2 else [])]
        for kind, chosen in (("tier", steps), ("to largest", [(tier, tiers[-1]) for tier in tiers[1:-2]])):
            parts += [_compared(lineup, a, b).assign(kind=kind, size=a.size) for a, b in chosen]
    for lineup in _with_callers(lineups):
        parts += [_compared(lineup, lineup.tiers[-1], caller).assign(kind="caller") for caller in lineup.callers]
    return stacked(parts, genes_of(lineups))


@has_columns("cohort", COMPARISON_COLUMNS, "kind regressed")
def every_comparison(pairs: pd.DataFrame) -> Rows:
    """Paired differences, B minus A: each tier against the next, the smallest against the largest, and each caller
    (B) against the largest tier (A). `regressed` marks a larger tier that is worse after Holm's adjustment.
    """
    table = pairs[pairs["kind"] != "to largest"]
    if table.empty:
        return table
    table["regressed"] = False
    between_tiers = table["kind"] == "tier"
    table.loc[between_tiers, "regressed"] = _significantly_worse(table[between_tiers])
    return table


def _significantly_worse(table: pd.DataFrame) -> np.ndarray:
    """Adjusted over every score, gene, pair and holdout that could have raised the alarm."""
    p_values = np.array([table[f"{score}_diff_p"] for score in GAIN], dtype=float)
    adjusted = metrics.holm(p_values.ravel()).reshape(p_values.shape)
    gains = np.array([sign * table[f"{score}_diff"] for score, sign in GAIN.items()])
    return np.any((adjusted <= SIGNIFICANCE) & (gains < 0), axis=0)


def tiers_sentences(table: pd.DataFrame) -> dict[str, list[str]]:
    """For each holdout, the largest tier against the smallest."""
    by_holdout = {}
    for cohort, rows in table[table["kind"] == "tier"].groupby("cohort", sort=False):
        a, b = rows[["tier_a", "tier_b"]].iloc[-1]
        rows = rows[(rows["tier_a"] == a) & (rows["tier_b"] == b)]
        if rows[["n_seeds_a", "n_seeds_b"]].max(axis=None) == 1:
            opening = f"The {b} model was compared with the {a} model on holdout {cohort}."
            sentences = [opening, ONE_SEED_SENTENCE, *comparisons.pair_sentences(rows, f"the {b} model")]
        else:
            sentences = [f"Tier {b} was compared with {a} on holdout {cohort}.", *comparisons.pair_sentences(rows, b)]
        largest = rows[rows["verdict"] == comparisons.BETTER].nlargest(1, "mcc_diff")
        for best in largest[largest["mcc_diff_low"] > 0].itertuples():
            gain = with_interval(best.mcc_diff, best.mcc_diff_low, best.mcc_diff_high)
            sentences.append(f"The largest gain in MCC is {gain}, for {best.gene}.")
        by_holdout[cohort] = sentences
    return by_holdout


def callers_sentences(table: pd.DataFrame) -> dict[str, list[str]]:
    """For each cohort, each other caller against the largest tier."""
    by_cohort: dict[str, list[str]] = {}
    by_pair = table[table["kind"] == "caller"].groupby(["cohort", "tier_a", "tier_b"], sort=False)
    for (cohort, tier, caller), rows in by_pair:
        opening = f"The caller {caller} was compared with {tier} on cohort {cohort}."
        by_cohort.setdefault(cohort, []).extend([opening, *comparisons.pair_sentences(rows, caller)])
    return by_cohort


@has_columns("cohort gene source_a source_b n agreement kappa")
def agreement(lineups: list[Lineup]) -> Rows:
    """How far the largest tier, the other callers and the truth agree, on the samples that a pair can score."""
    rows = []
    for lineup in _with_callers(lineups):
        models = [lineup.tiers[-1], *lineup.callers]
        for model in models:
            for pair in pairs(Side.of(model.seeds[:1]), Side.of(model.seeds[:1])):
                if not pair.presence_only:
                    rows.append(_agreement(lineup, pair, (TRUTH, model.name), pair.truth, pair.a[0]))
        for a, b in combinations(models, 2):
            for pair in pairs(Side.of(a.seeds[:1]), Side.of(b.seeds[:1])):
                rows.append(_agreement(lineup, pair, (a.name, b.name), pair.a[0], pair.b[0]))
    return stacked([pd.DataFrame(rows)], genes_of(lineups))


def _agreement(lineup: Lineup, pair: Pair, sources: tuple[str, str], a: np.ndarray, b: np.ndarray) -> dict:
    counts = metrics.count(a, b)
    both, only_b, only_a, neither = counts.cells
    chance = ratio((both + only_a) * (both + only_b) + (neither + only_a) * (neither + only_b), counts.n**2)
    names = {"cohort": lineup.cohort, "gene": pair.gene, "source_a": sources[0], "source_b": sources[1]}
    return names | {"n": counts.n, "agreement": counts.accuracy, "kappa": ratio(counts.accuracy - chance, 1 - chance)}
