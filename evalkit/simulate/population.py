"""Simulated isolates: a long tail of STs, in which carriage and a caller's errors both cluster."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import yaml
from scipy.special import expit

from evalkit.bundled import ASSETS
from evalkit.inputs.panel import Gene, Panel

RECIPE: dict[str, Any] = yaml.safe_load((ASSETS / "simulation.yaml").read_text("utf-8"))
N_STS = 3300


@dataclass(frozen=True)
class Carriage:
    """One gene in every isolate. `event` and `assembly_copies` are what an assembly shows."""

    event: np.ndarray
    assembly_copies: np.ndarray
    true_copies: np.ndarray
    depth: np.ndarray
    allele: np.ndarray
    # Log-odds by which the isolate is prone to errors, and the luck that all tiers share.
    proneness: np.ndarray
    luck: np.ndarray


@dataclass(frozen=True)
class Population:
    """A row for each isolate, and what the isolates carry."""

    isolates: pd.DataFrame
    genes: dict[Gene, Carriage]
    # A column of 0 and 1 for each gene outside the panel.
    other_genes: pd.DataFrame

    def gene(self, name: str) -> tuple[Gene, Carriage]:
        """The gene of this name, and its carriage."""
        return next((gene, carriage) for gene, carriage in self.genes.items() if gene.name == name)

    def runs(self, isolates: np.ndarray) -> pd.Series:
        """As many runs as there are isolates, indexed by isolate. A few are later runs of the same BioSample."""
        runs = self.isolates.iloc[isolates][["run", "later_run"]].stack().dropna()
        return runs.iloc[: len(isolates)].droplevel(1)


def chances(log_odds: np.ndarray, mean: float) -> np.ndarray:
    """Probabilities that follow the log-odds, shifted to have the given mean."""
    if not len(log_odds):
        return log_odds
    distinct, which, n = np.unique(log_odds, return_inverse=True, return_counts=True)
    low, high = -30.0, 30.0
    for _ in range(30):
        shift = (low + high) / 2
        if np.average(expit(distinct + shift), weights=n) < mean:
            low = shift
        else:
            high = shift
    return expit(distinct + shift)[which]


def simulate_population(n: int, panel: Panel, rng: np.random.Generator) -> Population:
    """`n` isolates, with their names, species and STs, and their copies of each gene of the panel."""
    common = RECIPE["common_sts"]
    names = np.array([*common, *(f"ST{1001 + rank}" for rank in range(N_STS - len(common)))])
    # Zipf's law gives about 1,400 STs in 5,000 isolates.
    weights = 1 / np.arange(1, N_STS + 1) ** 0.93
    st = rng.choice(N_STS, n, p=weights / weights.sum())
    species = rng.choice(list(RECIPE["species"]), N_STS, p=list(RECIPE["species"].values()))
    species[:50] = next(iter(RECIPE["species"]))
    serial = pd.Series(np.arange(1, n + 1)).astype("str").str.zfill(7)
    isolates = pd.DataFrame(
        {
            "run": "SIMR" + serial,
            "later_run": ("SIMX" + serial).where(rng.random(n) < 0.02),
            "biosample": "SIMB" + serial,
            "species": species[st],
            "st": np.where(rng.random(n) < 0.02, "", names[st]),
        }
    )
    # A stream of its own, so that these move no other draw.
    (others_rng,) = rng.spawn(1)
    others = pd.DataFrame(
        {
            name: (others_rng.random(n) < chances(others_rng.normal(0, 1, N_STS)[st], prevalence)).astype(int)
            for name, prevalence in RECIPE["other_genes"].items()
        }
    )
    isolates["failed"] = others_rng.random(n) < RECIPE["failed_samples"]
    return Population(isolates, {gene: _carriage(gene, st, names, others, rng) for gene in panel}, others)


def _carriage(
    gene: Gene, st: np.ndarray, names: np.ndarray, others: pd.DataFrame, rng: np.random.Generator
) -> Carriage:
    recipe, n = RECIPE["genes"][gene.name], len(st)
    # The large clones carry more resistance than the tail does.
    affinity = rng.normal(0, 1.3, N_STS) + (np.arange(N_STS) < 30)
    prone_to_false_calls, prone_to_misses = rng.normal(0, 0.35, (2, N_STS))
    planted = names == recipe.get("missed_in")
    affinity[planted] = prone_to_misses[planted] = 2.5
    event = rng.random(n) < chances(affinity[st], recipe["prevalence"])
    noise = np.exp(rng.normal(0, np.where(names[st] == RECIPE["noisy_st"], 0.45, 0.12)))
    if gene.mode == "amp":
        copies = np.where(event, 1 + rng.geometric(0.55, n), rng.random(n) > 0.04)
        true_copies = copies * rng.lognormal(0, 0.05, n)
        depth = RECIPE["normal_crr"] * np.maximum(true_copies, 0.6) * noise
    else:
        copies = event * (1 + (rng.random(n) < 0.01))
        true_copies = event * rng.lognormal(0.7, 0.6, n)
        depth = 0.8 * true_copies * noise
    allele = rng.choice(len(recipe["alleles"]), n, p=list(recipe["alleles"].values()))
    proneness = np.where(event, prone_to_misses[st], prone_to_false_calls[st])
    if "mistaken_for" in recipe:
        proneness += 4 * (~event & (others[recipe["mistaken_for"]] == 1)).to_numpy()
    return Carriage(event, copies, true_copies, depth, allele, proneness, luck=rng.random(n))


def simulate_metadata(population: Population, rng: np.random.Generator) -> pd.DataFrame:
    """The metadata table. An isolate's country follows its ST, and low read depth goes with misses."""
    isolates, n = population.isolates, len(population.isolates)
    countries, shares = list(RECIPE["countries"]), list(RECIPE["countries"].values())
    st, distinct = pd.factorize(isolates["st"])
    home = rng.choice(countries, len(distinct), p=shares)[st]
    elsewhere = rng.choice(countries, n, p=shares)

    recipe = RECIPE["read_depth"]
    depth = recipe["median"] * rng.lognormal(0, recipe["spread"], n)
    missed = np.zeros(n, dtype=bool)
    for gene, carriage in population.genes.items():
        missed |= carriage.event & (carriage.luck < RECIPE["genes"][gene.name]["fnr"])
    depth[missed] *= recipe["of_missed"]
    return pd.DataFrame(
        {
            "sample_id": (isolates["run"] + "," + isolates["later_run"]).fillna(isolates["run"]),
            "sample_accession": isolates["biosample"],
            "Species": isolates["species"],
            "ST": isolates["st"],
            "country": np.where(rng.random(n) < RECIPE["at_home"], home, elsewhere),
            "depth": depth.round().astype(int),
        }
    )
