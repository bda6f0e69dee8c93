"""Simulated callers: a model that errs less the more it was trained on, and a rival that needs no training."""

import numpy as np
import pandas as pd
import pyarrow as pa

from evalkit.events import EVENT_COPIES
from evalkit.inputs.panel import SIDES, Gene
from evalkit.simulate.population import RECIPE, Carriage, Population, chances

REFERENCE_SIZE = 10_000
# The share of isolates on which a model has the same luck as every other model.
SHARED_LUCK = 0.85

# The chromosomal and the plasmid table, each indexed by isolate.
Calls = dict[str, pd.DataFrame]


def model_calls(population: Population, runs: pd.Series, size: float, rng: np.random.Generator) -> Calls:
    """The calls and signals for some runs, from a model trained on `size` samples."""
    rates = RECIPE["chromosomal_call_rate"]
    call_rate = float(np.interp(size, list(rates), list(rates.values())))
    return _calls(population, runs, _error_scale(size), call_rate, rng)


def retrained_calls(population: Population, first: Calls, size: float, rng: np.random.Generator) -> Calls:
    """The calls of another seed of the model that made `first`. A failed call lies in the sample, so it fails again."""
    error_scale = _error_scale(size) * rng.lognormal(0, RECIPE["seeds"]["spread"])
    calls = _calls(population, first["chromosomal"]["sample_id"], error_scale, call_rate=1, rng=rng)
    calls["chromosomal"] = calls["chromosomal"].mask(first["chromosomal"] == -1, -1)
    return calls


def _error_scale(size: float) -> float:
    """By how much the recipe's error rates are multiplied: they fall as a power of the training size."""
    return (size / REFERENCE_SIZE) ** -0.35


def _calls(
    population: Population, runs: pd.Series, error_scale: float, call_rate: float, rng: np.random.Generator
) -> Calls:
    rows = runs.index.to_numpy()
    calls: dict[str, dict[str, np.ndarray]] = {side: {} for side in SIDES}
    signals: dict[str, dict[str, np.ndarray]] = {side: {} for side in SIDES}
    for gene, carriage in population.genes.items():
        recipe = RECIPE["genes"][gene.name]
        risk = _risk(carriage, rows, recipe["fnr"] * error_scale, recipe["fpr"] * error_scale)
        luck = np.where(rng.random(len(rows)) < SHARED_LUCK, carriage.luck[rows], rng.random(len(rows)))
        called = carriage.event[rows] ^ (luck < risk)
        for index, allele in enumerate(recipe["alleles"]):
            if allele == recipe.get("unknown_allele"):
                continue
            threshold = gene.threshold_of(allele) or 1
            if gene.mode == "amp":
                call, signal = _amplification(carriage, rows, called, threshold, rng)
                call[rng.random(len(rows)) > call_rate] = -1
            else:
                call, signal = _presence(carriage, rows, called, threshold, index, recipe, rng)
                failed = population.isolates["failed"].to_numpy()[rows]
                call[failed], signal[failed] = 0, 0
            calls[gene.side][allele] = call.astype(int)
            signals[gene.side][signal_column(gene, allele)] = signal.round(4)
    return {side: pd.DataFrame({"sample_id": runs, **calls[side], **signals[side]}) for side in SIDES}


def rival_calls(population: Population, runs: pd.Series, rng: np.random.Generator) -> Calls:
    """The rival's calls for some runs. It gives no signal, and its luck is its own."""
    rows = runs.index.to_numpy()
    tables = {side: runs.to_frame("sample_id") for side in SIDES}
    for gene, carriage in population.genes.items():
        risk = _risk(carriage, rows, RECIPE["rival"]["fnr"], RECIPE["rival"]["fpr"])
        called = carriage.event[rows] ^ (rng.random(len(rows)) < risk)
        tables[gene.side][gene.name] = np.where(called, EVENT_COPIES[gene.mode], EVENT_COPIES[gene.mode] - 1)
    return tables


def signal_column(gene: Gene, allele: str) -> str:
    """The column of a call table that holds an allele's signal."""
    return f"{gene.signal_name.lower()}_{allele}"


def _risk(carriage: Carriage, rows: np.ndarray, fnr: float, fpr: float) -> np.ndarray:
    """Each isolate's chance of a wrong call."""
    event, proneness = carriage.event[rows], carriage.proneness[rows]
    risk = np.empty(len(rows))
    risk[event] = chances(proneness[event], min(0.5, fnr))
    risk[~event] = chances(proneness[~event], min(0.5, fpr))
    return risk


def _above_threshold(carriage: Carriage, rows: np.ndarray, threshold: float, rng: np.random.Generator) -> np.ndarray:
    """Each isolate's signal, should it be called."""
    excess = rng.exponential(np.where(carriage.event[rows], 0.05, 0.5))
    return np.maximum(carriage.depth[rows], threshold * (1.01 + excess))


def _amplification(
    carriage: Carriage, rows: np.ndarray, called: np.ndarray, threshold: float, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """The call and signal of a chromosomal gene."""
    depth = carriage.depth[rows]
    # A segmentation can miss an amplification whose depth is there.
    weak = np.where(carriage.event[rows], depth * 0.8, np.minimum(depth, threshold * 0.98))
    signal = np.where(called, _above_threshold(carriage, rows, threshold, rng), weak)
    return np.where(called, np.maximum(2, np.round(signal)), 1), signal


def _presence(
    carriage: Carriage,
    rows: np.ndarray,
    called: np.ndarray,
    threshold: float,
    allele: int,
    recipe: dict,
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray]:
    """The call and signal of one allele of a plasmid gene. Stray reads fall mostly on the first allele."""
    n, this_allele = len(rows), carriage.allele[rows] == allele
    strong = _above_threshold(carriage, rows, threshold, rng)
    if not recipe.get("poor_cutoff"):
        # The depths of the carriers, in turn.
        carriers = np.resize(strong[carriage.event[rows]], n) if carriage.event[rows].any() else strong
        strong = np.where(carriage.event[rows], strong, carriers)
    most_stray = 0.98 * threshold if allele == 0 else 0.02
    stray = (rng.random(n) < 0.3) * rng.beta(1, 4, n) * most_stray
    weak = np.where(carriage.event[rows] & this_allele, threshold * rng.uniform(0.2, 0.98, n), stray)
    signal = np.where(called & this_allele, strong, weak)
    call = np.where(called & this_allele, 1 + (signal >= 1.5), 0)
    return call, signal


def simulate_segments(calls: pd.DataFrame, rng: np.random.Generator) -> pa.Table:
    """60 to 100 segments for each sample. Where the chromosomal call failed, all have one copy."""
    per_sample = rng.integers(60, 101, len(calls))
    sample = np.repeat(np.arange(len(calls), dtype=np.int32), per_sample)
    place = np.arange(len(sample)) - np.repeat(np.cumsum(per_sample) - per_sample, per_sample)
    width = (5300 // per_sample * 1000)[sample]
    busy = rng.beta(3, 20, len(calls)) * (calls.iloc[:, 1].to_numpy() != -1)
    varied = rng.random(len(sample), dtype=np.float32) < busy[sample]
    cn = np.ones(len(sample), dtype=np.int8)
    cn[varied] = rng.choice([0, 2, 3], varied.sum(), p=[0.6, 0.3, 0.1])
    return pa.table(
        {
            "sample_id": pa.array(calls["sample_id"]).take(sample),
            "chrom": pa.repeat("chromosome", len(sample)),
            "x0": (place * width).astype(np.int32),
            "x1": ((place + 1) * width).astype(np.int32),
            "cn": cn,
            "confidence": np.where(varied, 0.9, 0.99).astype(np.float32),
        }
    )
