"""Laying a simulated study out as files."""

from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import yaml

from evalkit.inputs.files import CALL_FILES
from evalkit.inputs.panel import DEFAULT_PANEL, panel_path, read_panel
from evalkit.output import OutputFolder
from evalkit.report.tsv import to_tsv
from evalkit.simulate.caller import simulate_calls, simulate_segments
from evalkit.simulate.population import Population, simulate_population

DEMO_TIERS = [5000, 10000, 20000, 40000]
HOLDOUT = "phase1"
NOTICE = "Simulated data, made by `evalkit simulate`. While this file is here, reports of these calls say so.\n"


def write_study(folder: Path, sizes: list[int], *, seed: int = 0) -> Path:
    """Write nested tiers of the given sizes, and a holdout as large as the smallest. Returns the study file."""
    output = OutputFolder(folder)
    output.require_free(["study.yaml"])
    output.write(study_files(sizes, seed=seed))
    return folder / "study.yaml"


def study_files(sizes: list[int], *, seed: int = 0) -> dict[str, str | bytes]:
    rng = np.random.default_rng(seed)
    smallest, largest = min(sizes), max(sizes)
    # As in real studies, the truth covers many isolates that were never called.
    n = largest + smallest + min(largest, 43_000)
    population = simulate_population(n, read_panel(panel_path(DEFAULT_PANEL, Path())), rng)
    held_out = largest + np.arange(smallest)
    files = _truth_files(population, rng, largest, held_out)
    files["holdout.tsv"] = to_tsv(_runs(population, held_out)[1].to_frame("sample_id"))
    tiers, holdout_calls = {}, {}
    for size in sorted(sizes):
        name = f"{size / 1000:g}K"
        tiers[name] = {"calls": f"results/{name.lower()}", "training": f"training_{name.lower()}.tsv"}
        holdout_calls[name] = f"results/{HOLDOUT}_{name.lower()}"
        files[tiers[name]["training"]] = to_tsv(_runs(population, np.arange(size))[1].to_frame("accession"))
        # A toy study's smallest tier behaves like the smallest real one.
        skill = size * max(1, DEMO_TIERS[0] / smallest)
        for folder, isolates in ((tiers[name]["calls"], np.arange(size)), (holdout_calls[name], held_out)):
            calls = _call_files(population, isolates, skill, rng)
            files |= {f"{folder}/{CALL_FILES[role]}": content for role, content in calls.items()}
    study = {
        "title": "Scaling study on simulated data",
        "truth": {"amrfinder": "amrfinder_gt.tsv", "kleborate": "kleborate_gt.tsv", "copy_number": "copies.tsv"},
        "metadata": "metadata.tsv",
        "tiers": tiers,
        "holdouts": {HOLDOUT: {"samples": "holdout.tsv", "calls": holdout_calls}},
    }
    return files | {"study.yaml": f"# Simulated data, seed {seed}.\n{yaml.safe_dump(study, sort_keys=False)}"}


def _runs(population: Population, isolates: np.ndarray) -> tuple[np.ndarray, pd.Series]:
    """As many runs as isolates, a few being later runs of a BioSample. Returns each run's isolate, and its name."""
    both = population.isolates.iloc[isolates][["run", "later_run"]].stack().dropna().iloc[: len(isolates)]
    return both.index.get_level_values(0).to_numpy(), both.reset_index(drop=True)


def _call_files(
    population: Population, isolates: np.ndarray, skill: float, rng: np.random.Generator
) -> dict[str, str | bytes]:
    tables = simulate_calls(population, *_runs(population, isolates), skill, rng)
    segments = pa.BufferOutputStream()
    pyarrow.parquet.write_table(simulate_segments(tables["chromosomal"], rng), segments, compression="zstd")
    texts = {side: to_tsv(table) for side, table in tables.items()}
    return {**texts, "segments": segments.getvalue().to_pybytes(), "simulated": NOTICE}


def _truth_files(
    population: Population, rng: np.random.Generator, largest: int, held_out: np.ndarray
) -> dict[str, str | bytes]:
    isolates, genes, n = population.isolates, population.genes, len(population.isolates)
    metadata = pd.DataFrame(
        {
            "sample_id": (isolates["run"] + "," + isolates["later_run"]).fillna(isolates["run"]),
            "sample_accession": isolates["biosample"],
            "Species": isolates["species"],
            "ST": isolates["st"],
        }
    )
    presence = {gene.truth_columns[-1]: np.minimum(c.assembly_copies, 1) for gene, c in genes.items()}
    counts = {gene.name: c.assembly_copies for gene, c in genes.items() if gene.truth_from == "kleborate"}
    copies = {gene.name: carriage.true_copies.round(2) for gene, carriage in genes.items()}
    measured = rng.random(n) < min(0.5, 2000 / largest)
    measured[held_out] = rng.random(len(held_out)) < min(0.7, 1200 / len(held_out))
    return {
        "metadata.tsv": to_tsv(metadata),
        "amrfinder_gt.tsv": to_tsv(
            pd.DataFrame({"biosample": isolates["biosample"], **presence})[rng.random(n) > 0.01]
        ),
        "kleborate_gt.tsv": to_tsv(pd.DataFrame({"sample_id": isolates["run"], **counts})[rng.random(n) > 0.02]),
        "copies.tsv": to_tsv(pd.DataFrame({"sample_id": isolates["run"], **copies})[measured]),
    }
