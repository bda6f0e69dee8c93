"""A study's tiers and other callers, and the pairs among them on each cohort."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from itertools import combinations, pairwise

import numpy as np
import pandas as pd

from evalkit import metrics
from evalkit.analyses import comparisons
from evalkit.analyses.comparisons import COMPARISON_COLUMNS, NOT_COMPARABLE, SIGNIFICANCE
from evalkit.analyses.pairs import ERRORS, Pair, pairs
from evalkit.analyses.records import Calls, calls_of_cohort
from evalkit.analyses.scores import score_calls
from evalkit.analyses.tables import Rows, extreme, has_columns, joined, panel_of, stacked
from evalkit.inputs.cohort import Cohort, load_cohort
from evalkit.inputs.samples import is_among, read_list
from evalkit.inputs.study_file import ALL, StudySpec
from evalkit.metrics.arrays import ratio
from evalkit.wording import listing, number, with_interval

TRUTH = "truth"


@dataclass(frozen=True)
class Model:
    """A tier or a caller on one cohort, with a `Cohort` for each seed. A caller has no size."""

    name: str
    size: int | None
    seeds: tuple[Cohort, ...]

    @cached_property
    def calls(self) -> list[Calls]:
        return [calls_of_cohort(seed) for seed in self.seeds]

    @cached_property
    def scores(self) -> dict[str, pd.DataFrame]:
        """For each gene, the headline with a row for each seed."""
        return dict(list(pd.concat([score_calls(calls) for calls in self.calls]).groupby("gene", observed=True)))


@dataclass(eq=False)
class Lineup:
    """The tiers, smallest first, and the other callers that have calls for one cohort."""

    cohort: str
    tiers: list[Model]
    callers: list[Model]
    held_out: bool
    _compared: dict[tuple[str, str], pd.DataFrame] = field(default_factory=dict)

    @property
    def shows_scaling(self) -> bool:
        """In-sample scores support no claim about training size."""
        return self.held_out and len(self.tiers) > 1

    def compare(self, a: Model, b: Model) -> pd.DataFrame:
        """`compare` for two of the models. Between two tiers, a change in more than size is called not comparable."""
        if (a.name, b.name) not in self._compared:
            table = comparisons.compare_calls(a.calls, b.calls).assign(cohort=self.cohort)
            if b in self.tiers:
                reasons = pd.Series([why_not_comparable(a, b, gene) for gene in table["gene"]], dtype="str")
                unlike = (reasons != "") & (table["n"] > 0)
                table.loc[unlike, ["verdict", "note"]] = pd.DataFrame({"verdict": NOT_COMPARABLE, "note": reasons})
                table.loc[unlike, table.columns.str.endswith("_p")] = np.nan
                table = comparisons.with_holm(table)
            self._compared[a.name, b.name] = table
        return self._compared[a.name, b.name]


@lru_cache(maxsize=8)
def lineup_of(cohort: str, models: tuple[Model, ...]) -> Lineup:
    """Studies that read the same files get the same lineup, so that each pair is compared once."""
    tiers, callers = [m for m in models if m.size is not None], [m for m in models if m.size is None]
    return Lineup(cohort, tiers, callers, held_out=cohort != ALL)


def training_sizes(spec: StudySpec, n_called: Callable[[str], int]) -> dict[str, int]:
    """Each tier's size, smallest first: as stated, or of its training list, or else the samples that it called."""
    sizes = {name: tier.size or _n_training(spec, name) or n_called(name) for name, tier in spec.file.tiers.items()}
    return dict(sorted(sizes.items(), key=lambda item: item[1]))


def _n_training(spec: StudySpec, tier: str) -> int | None:
    path = spec.file.tiers[tier].training
    # Runs that share a line of the list count once, and so does a repeated line.
    return read_list(path).drop_duplicates("sample_id").index.nunique() if path else None


@has_columns("tier size n_training n_not_in_next")
def tiers(spec: StudySpec, sizes: dict[str, int]) -> Rows:
    """The tiers, smallest first. `n_not_in_next` is 0 where the next training list holds all of this one."""
    listed = [name for name in sizes if spec.file.tiers[name].training]
    lists = {name: load_cohort(spec.run(name)).training_isolates() for name in listed}
    strays = {a: np.sum(~is_among(lists[a], lists[b])) for a, b in pairwise(lists)}
    return [
        {"tier": name, "size": size, "n_training": float(_n_training(spec, name) or np.nan)}
        | {"n_not_in_next": strays.get(name, np.nan)}
        for name, size in sizes.items()
    ]


def why_not_comparable(a: Model, b: Model, gene: str) -> str:
    """What changed between two tiers besides their training size, or ""."""
    members, labels = [], []
    for model in (a, b):
        data = next((data for data in model.seeds[0].genes if data.name == gene), None)
        members.append({member.casefold() for member in data.members} if data else set())
        labels.append({label for label in (0, 1) if data and np.any(data.call[~np.isnan(data.truth)] == label)})
    if members[0] != members[1]:
        return "the family's usable members differ"
    constant = [model.name for model, called in zip((a, b), labels, strict=True) if len(called) == 1]
    return f"the calls of {' and '.join(constant)} are constant" if constant and labels[0] != labels[1] else ""


def genes_of(lineups: list[Lineup]) -> list[str]:
    models = (model for lineup in lineups for model in lineup.tiers + lineup.callers)
    return [gene for model in models for gene in panel_of(model.seeds[0])]


def _with_callers(lineups: list[Lineup]) -> list[Lineup]:
    """Callers meet the largest tier on each holdout, and on its own samples only in a study without one."""
    holdouts = [lineup for lineup in lineups if lineup.held_out and lineup.tiers]
    return [lineup for lineup in holdouts or lineups if lineup.tiers and lineup.callers]


@has_columns("cohort", COMPARISON_COLUMNS, "kind regressed")
def every_comparison(lineups: list[Lineup]) -> Rows:
    """Paired differences, B minus A: each tier against the next, the smallest against the largest, and each caller
    (B) against the largest tier (A). `regressed` marks a larger tier that is worse after Holm's adjustment.
    """
    parts = []
    for lineup in lineups:
        tiers = lineup.tiers if lineup.shows_scaling else []
        steps = [*pairwise(tiers), *([(tiers[0], tiers[-1])] if len(tiers) > 2 else [])]
        parts += [lineup.compare(a, b).assign(kind="tier") for a, b in steps]
    for lineup in _with_callers(lineups):
        parts += [lineup.compare(lineup.tiers[-1], caller).assign(kind="caller") for caller in lineup.callers]
    table = stacked(parts, genes_of(lineups))
    if table.empty:
        return table
    table["regressed"] = False
    between_tiers = table["kind"] == "tier"
    table.loc[between_tiers, "regressed"] = _significantly_worse(table[between_tiers])
    return table


def _significantly_worse(table: pd.DataFrame) -> np.ndarray:
    """Adjusted over every score, gene, pair and holdout that could have raised the alarm."""
    losses = {"mcc": -table["mcc_diff"]} | {rate: table[f"{rate}_diff"] for _, rate in ERRORS.values()}
    p_values = np.array([table[f"{score}_diff_p"] for score in losses], dtype=float)
    adjusted = metrics.holm(p_values.ravel()).reshape(p_values.shape)
    worse = (adjusted <= SIGNIFICANCE) & (np.array(list(losses.values())) > 0)
    return worse.sum(axis=0) > 0


def tiers_sentence(table: pd.DataFrame) -> str:
    """The largest tier against the smallest, on each holdout."""
    paragraphs = []
    for cohort, rows in table[table["kind"] == "tier"].groupby("cohort", sort=False):
        a, b = rows[["tier_a", "tier_b"]].iloc[-1]
        rows = rows[(rows["tier_a"] == a) & (rows["tier_b"] == b)]
        text = f"Tier {b} was compared with {a} on holdout {cohort}. {comparisons.pair_sentence(rows)}"
        best = extreme(rows[rows["verdict"] == comparisons.BETTER], "mcc_diff", largest=True)
        if best is not None and best.mcc_diff_low > 0:
            gain = with_interval(best.mcc_diff, best.mcc_diff_low, best.mcc_diff_high)
            text += f" The largest gain in MCC is {gain}, for {best.gene}."
        paragraphs.append(text)
    return "\n\n".join(paragraphs)


def callers_sentence(table: pd.DataFrame) -> str:
    by_pair = table[table["kind"] == "caller"].groupby(["cohort", "tier_a", "tier_b"], sort=False)
    return joined(
        *(
            f"The caller {caller} was compared with {tier} on cohort {cohort}. {comparisons.pair_sentence(rows)}"
            for (cohort, tier, caller), rows in by_pair
        )
    )


@has_columns("cohort gene source_a source_b n agreement kappa")
def agreement(lineups: list[Lineup]) -> Rows:
    """How far the largest tier, the other callers and the truth agree, on the samples that a pair can score."""
    rows = []
    for lineup in _with_callers(lineups):
        models = [lineup.tiers[-1], *lineup.callers]
        for model in models:
            for pair in pairs(model.calls[:1], model.calls[:1]):
                if not pair.presence_only:
                    rows.append(_agreement(lineup, pair, (TRUTH, model.name), pair.truth, pair.a[0]))
        for a, b in combinations(models, 2):
            for pair in pairs(a.calls[:1], b.calls[:1]):
                rows.append(_agreement(lineup, pair, (a.name, b.name), pair.a[0], pair.b[0]))
    return stacked([pd.DataFrame(rows)], genes_of(lineups))


def _agreement(lineup: Lineup, pair: Pair, sources: tuple[str, str], a: np.ndarray, b: np.ndarray) -> dict:
    counts = metrics.count(a, b)
    both, only_b, only_a, neither = counts.cells
    chance = ratio((both + only_a) * (both + only_b) + (neither + only_a) * (neither + only_b), counts.n**2)
    names = {"cohort": lineup.cohort, "gene": pair.gene, "source_a": sources[0], "source_b": sources[1]}
    return names | {"n": counts.n, "agreement": counts.accuracy, "kappa": ratio(counts.accuracy - chance, 1 - chance)}


def agreement_sentence(table: pd.DataFrame) -> str:
    sentences = []
    for cohort, own in table.dropna(subset="kappa").groupby("cohort", sort=False):
        ranges = []
        for (a, b), rows in own.groupby(["source_a", "source_b"], sort=False):
            span = dict.fromkeys([number(rows["kappa"].min()), number(rows["kappa"].max())])
            ranges.append(f"{' to '.join(span)} between {'the truth' if a == TRUTH else a} and {b}")
        sentences.append(f"On cohort {cohort}, Cohen's kappa over the genes is {listing(ranges, 6)}.")
    return joined(*sentences)
