"""A simulated caller, which errs less the more it was trained on."""

import numpy as np
import pandas as pd
import pyarrow as pa

from evalkit.inputs.panel import SIDES, Gene
from evalkit.simulate.population import RECIPE, Carriage, Population, chances

REFERENCE_SIZE = 10_000


def simulate_calls(
    population: Population, rows: np.ndarray, runs: pd.Series, size: float, rng: np.random.Generator
) -> dict[str, pd.DataFrame]:
    """Each side's call table for some isolates, as made by a model trained on `size` samples."""
    tables = {}
    for side in SIDES:
        calls, signals = {}, {}
        for gene, carriage in population.genes.items():
            if gene.side == side:
                for allele, (call, signal) in _gene_calls(gene, carriage, rows, size, rng).items():
                    calls[allele], signals[f"{gene.signal_name.lower()}_{allele}"] = call, signal
        tables[side] = pd.DataFrame({"sample_id": runs.to_numpy(), **calls, **signals})
    return tables


def _gene_calls(
    gene: Gene, carriage: Carriage, rows: np.ndarray, size: float, rng: np.random.Generator
) -> dict[str, tuple[np.ndarray, np.ndarray]]:
    recipe, n = RECIPE["genes"][gene.name], len(rows)
    event, depth = carriage.event[rows], carriage.depth[rows]
    risk = np.empty(n)
    for rate, members in (("fnr", event), ("fpr", ~event)):
        mean = min(0.5, recipe[rate] * (size / REFERENCE_SIZE) ** -0.35)
        risk[members] = chances(carriage.proneness[rows][members], mean)
    called = event ^ (np.where(rng.random(n) < 0.85, carriage.luck[rows], rng.random(n)) < risk)

    results = {}
    for index, allele in enumerate(recipe["alleles"]):
        threshold = gene.threshold_of(allele) or 1
        here = carriage.allele[rows] == index
        strong = np.maximum(depth, threshold * (1.01 + rng.exponential(np.where(event, 0.05, 0.5))))
        if gene.mode == "amp":
            # A segmentation can miss an amplification whose depth is there.
            signal = np.where(called, strong, np.where(event, depth * 0.8, np.minimum(depth, threshold * 0.98)))
            call = np.where(called, np.maximum(2, np.round(signal)), 1)
            rates = RECIPE["chromosomal_call_rate"]
            call[rng.random(n) > np.interp(size, list(rates), list(rates.values()))] = -1
        else:
            stray = (rng.random(n) < 0.3) * rng.beta(1, 4, n) * (0.98 * threshold if index == 0 else 0.02)
            weak = np.where(event & here, threshold * rng.uniform(0.2, 0.98, n), stray)
            signal = np.where(called & here, strong, weak)
            call = (called & here) * (1 + (signal >= 1.5))
        results[allele] = call.astype(int), signal.round(4)
    return results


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
