"""A whole simulated study, with its planted answers, laid out as files."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import yaml

from evalkit.inputs.files import CALL_FILES
from evalkit.inputs.panel import DEFAULT_PANEL, panel_path, read_panel
from evalkit.output import OutputFolder
from evalkit.report.display import to_tsv
from evalkit.simulate.caller import Calls, model_calls, retrained_calls, rival_calls, signal_column, simulate_segments
from evalkit.simulate.population import RECIPE, simulate_metadata, simulate_population

DEMO_TIERS = [5000, 10000, 20000, 40000]
HOLDOUT = "phase1"
NOTICE = "Simulated data, made by `evalkit simulate`. While this file is here, reports of these calls say so.\n"
# About how many isolates are measured at random by long reads: in the largest tier, and in the holdout.
MEASURED_IN_TRAINING, MEASURED_IN_HOLDOUT = 2000, 300


def write_study(folder: Path, sizes: list[int], *, seed: int = 0) -> Path:
    """Write the study of `assets/simulation.yaml`, with nested tiers of these sizes, and give its study file."""
    output = OutputFolder(folder)
    output.require_free(["study.yaml"])
    output.write(Simulation(sizes, seed).files())
    return folder / "study.yaml"


class Simulation:
    """A simulated study in memory. `real_copies` is what long reads would show in every isolate."""

    def __init__(self, sizes: list[int], seed: int = 0) -> None:
        self.sizes, self.seed = sorted(sizes), seed
        self.smallest, self.largest = min(sizes), max(sizes)
        # One stream gives the truth and each tier's run. All else has its own, and so cannot move their counts.
        rng = np.random.default_rng(seed)
        seeds_rng, rival_rng, tail_rng, copies_rng, metadata_rng = rng.spawn(5)

        # As in real studies, the truth covers many isolates that were never called.
        n = self.largest + self.smallest + min(self.largest, 43_000)
        self.population = simulate_population(n, read_panel(panel_path(DEFAULT_PANEL, Path())), rng)
        self.metadata = simulate_metadata(self.population, metadata_rng)
        held_out = self.largest + np.arange(self.smallest)
        self.measured = rng.random(n) < min(0.5, MEASURED_IN_TRAINING / self.largest)
        self.measured[held_out] = rng.random(self.smallest) < min(0.7, MEASURED_IN_HOLDOUT / self.smallest)
        self.in_amrfinder = rng.random(n) > 0.01
        self.in_kleborate = rng.random(n) > 0.02

        self.holdout_runs = self.population.runs(held_out)
        self.training_runs = {size: self.population.runs(np.arange(size)) for size in self.sizes}
        # Both are keyed by the folder that they are written to.
        self.calls: dict[str, Calls] = {}
        self.segments: dict[str, bytes] = {}
        for size in self.sizes:
            self._add_tier(size, rng, seeds_rng)
        self._favour_the_long_tail(tail_rng)
        self._add_rival(rival_rng)

        copies = {gene.name: carriage.true_copies for gene, carriage in self.population.genes.items()}
        self.real_copies = pd.DataFrame({"sample_id": self.population.isolates["run"], **copies})
        self._collapse_amplifications(copies_rng)

    def _add_tier(self, size: int, rng: np.random.Generator, seeds_rng: np.random.Generator) -> None:
        """The tier's run on its own samples and on the holdout, and its other seeds on the holdout."""
        # A toy study's smallest tier behaves like the smallest real one.
        skill = size * max(1, DEMO_TIERS[0] / self.smallest)
        first_seed, *other_seeds = _seed_folders(size)
        for folder, runs in ((_own_folder(size), self.training_runs[size]), (first_seed, self.holdout_runs)):
            self.calls[folder] = model_calls(self.population, runs, skill, rng)
            self.segments[folder] = _parquet(simulate_segments(self.calls[folder]["chromosomal"], rng))
        for folder in other_seeds:
            self.calls[folder] = retrained_calls(self.population, self.calls[first_seed], skill, seeds_rng)

    def _add_rival(self, rng: np.random.Generator) -> None:
        own, held_out = _rival_folders()
        self.calls[own] = rival_calls(self.population, self.training_runs[self.smallest], rng)
        self.calls[held_out] = rival_calls(self.population, self.holdout_runs, rng)

    def _favour_the_long_tail(self, rng: np.random.Generator) -> None:
        """Move false calls that training mends from common lineages of the holdout to rare ones.

        Pairs of isolates trade their calls, so the totals, which imitate published counts, stay as they are.
        """
        recipe = RECIPE["long_tail"]
        gene, carriage = self.population.gene(recipe["gene"])
        isolates, st = self.holdout_runs.index, self.population.isolates["st"]
        n_trained = st[isolates].map(st[: self.smallest].value_counts()).fillna(0).to_numpy()
        common = n_trained >= recipe["common_from"]
        called_by_smallest = self.calls[_seed_folders(self.smallest)[0]][gene.side][gene.name].to_numpy() > 0
        called_by_largest = self.calls[_seed_folders(self.largest)[0]][gene.side][gene.name].to_numpy() > 0
        # A later run, or an isolate without truth, is not scored, so a trade with one would change the totals.
        scored = ~isolates.duplicated() & self.in_amrfinder[isolates]
        true_negative = scored & ~carriage.event[isolates] & ~called_by_largest

        givers = rng.permutation(np.flatnonzero(true_negative & common & called_by_smallest))
        takers = rng.permutation(np.flatnonzero(true_negative & ~common & ~called_by_smallest))
        n = min(round(recipe["share"] * len(givers)), len(takers))
        order = np.arange(len(isolates))
        order[givers[:n]], order[takers[:n]] = takers[:n], givers[:n]
        largest_run = _seed_folders(self.largest)[0]
        for folder in (folder for size in self.sizes for folder in _seed_folders(size) if folder != largest_run):
            table = self.calls[folder][gene.side]
            for column in (gene.name, signal_column(gene, gene.name)):
                table[column] = table[column].to_numpy()[order]

    def _collapse_amplifications(self, rng: np.random.Generator) -> None:
        """Make most of the largest tier's false positives real, and measure its discordant isolates most often."""
        gene, carriage = self.population.gene(RECIPE["collapsed"]["gene"])
        folders = _own_folder(self.largest), _seed_folders(self.largest)[0]
        table = pd.concat([self.calls[folder][gene.side] for folder in folders])
        table = table[~table.index.duplicated() & (table[gene.name] != -1)]
        isolates, n = table.index, len(table)
        called, in_assembly = table[gene.name].to_numpy() >= 2, carriage.event[isolates]

        one_copy = carriage.assembly_copies[isolates] == 1
        collapsed = called & one_copy & (rng.random(n) < RECIPE["collapsed"]["share"])
        copies = table[signal_column(gene, gene.name)].to_numpy() / RECIPE["normal_crr"] * rng.lognormal(0, 0.1, n)
        self.real_copies.loc[isolates[collapsed], gene.name] = np.maximum(2, copies[collapsed])

        chance = np.zeros(n)
        chance[called != in_assembly] = RECIPE["measured"]["discordant"]
        chance[called & in_assembly] = RECIPE["measured"]["true_positive"]
        self.measured[isolates] |= rng.random(n) < chance

    def files(self) -> dict[str, str | bytes]:
        """The content of each file, by its path in the study's folder."""
        tables = self._truth_tables()
        tables["metadata.tsv"] = self.metadata
        tables["holdout.tsv"] = self.holdout_runs.to_frame("sample_id")
        for size, runs in self.training_runs.items():
            tables[_training_file(size)] = runs.to_frame("accession")
        files: dict[str, str | bytes] = {}
        for folder, calls in self.calls.items():
            files[f"{folder}/{CALL_FILES['simulated']}"] = NOTICE
            for side, table in calls.items():
                tables[f"{folder}/{CALL_FILES[side]}"] = table
        for folder, segments in self.segments.items():
            files[f"{folder}/{CALL_FILES['segments']}"] = segments
        for path, table in tables.items():
            files[path] = to_tsv(table)
        study = yaml.safe_dump(self._study_file(), sort_keys=False)
        return files | {"study.yaml": f"# Simulated data, seed {self.seed}.\n{study}"}

    def _truth_tables(self) -> dict[str, pd.DataFrame]:
        amrfinder = self.population.isolates[["biosample"]]
        kleborate = self.population.isolates["run"].to_frame("sample_id")
        for gene, carriage in self.population.genes.items():
            for index, allele in enumerate(RECIPE["genes"][gene.name]["alleles"]):
                amrfinder[allele] = np.minimum(carriage.assembly_copies, 1) * (carriage.allele == index)
            if gene.truth_from == "kleborate":
                kleborate[gene.name] = carriage.assembly_copies
        return {
            "amrfinder_gt.tsv": amrfinder.join(self.population.other_genes)[self.in_amrfinder],
            "kleborate_gt.tsv": kleborate[self.in_kleborate],
            "copies.tsv": self.real_copies[self.measured].round(2),
        }

    def _study_file(self) -> dict[str, Any]:
        tiers = {}
        holdout_calls: dict[str, str | list[str]] = {}
        for size in self.sizes:
            tiers[_tier_name(size)] = {"calls": _own_folder(size), "training": _training_file(size)}
            holdout_calls[_tier_name(size)] = _seed_folders(size)
        rival = RECIPE["rival"]["name"]
        rival_own, holdout_calls[rival] = _rival_folders()
        return {
            "title": "Scaling study on simulated data",
            "truth": {"amrfinder": "amrfinder_gt.tsv", "kleborate": "kleborate_gt.tsv", "copy_number": "copies.tsv"},
            "metadata": "metadata.tsv",
            "by": ["country", "depth"],
            "name_samples": True,
            "tiers": tiers,
            "callers": {rival: {"calls": rival_own, "trained": False}},
            "holdouts": {HOLDOUT: {"samples": "holdout.tsv", "calls": holdout_calls}},
        }


def _tier_name(size: int) -> str:
    return f"{size / 1000:g}K"


def _training_file(size: int) -> str:
    return f"training_{_tier_name(size).lower()}.tsv"


def _own_folder(size: int) -> str:
    """Where a tier's calls for its own training samples lie."""
    return f"results/{_tier_name(size).lower()}"


def _seed_folders(size: int) -> list[str]:
    """Where each seed's calls for the holdout lie."""
    first = f"results/{HOLDOUT}_{_tier_name(size).lower()}"
    return [first, *(f"{first}_seed{number}" for number in range(2, RECIPE["seeds"]["number"] + 1))]


def _rival_folders() -> tuple[str, str]:
    """Where the rival's calls lie: for the smallest tier's samples, and for the holdout."""
    name = RECIPE["rival"]["name"]
    return f"results/{name}", f"results/{HOLDOUT}_{name}"


def _parquet(table: pa.Table) -> bytes:
    stream = pa.BufferOutputStream()
    pyarrow.parquet.write_table(table, stream, compression="zstd")
    return stream.getvalue().to_pybytes()
