"""What the truth and the metadata say of a cohort's samples, which is the same whatever was called for them."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from evalkit.frames import compact
from evalkit.inputs.alleles import ENTRY, names_by_sample, stacked
from evalkit.inputs.counts import COUNTS, Genotypes
from evalkit.inputs.freshness import shared_by_runs
from evalkit.inputs.panel import Panel, plain_gene
from evalkit.inputs.reference import Bridge, Reference, main_genus, with_lineages
from evalkit.inputs.samples import rows_for

# The rows of each side's calls or of each source's truth, one for each sample of the cohort.
Aligned = dict[str, pd.DataFrame]


@dataclass(frozen=True)
class Cohort:
    samples: pd.DataFrame
    genus: str
    metadata: pd.DataFrame
    truth: Aligned
    measured: pd.DataFrame
    # The truth's alleles as `stacked` gives them, and for each gene as each sample's names.
    alleles: pd.DataFrame
    allele_names: dict[str, pd.Series]


@shared_by_runs
def truth_of(runs: pd.Series, reference: Reference) -> Aligned:
    return {source: rows_for(runs, rows) for source, rows in reference.counts.items()}


@shared_by_runs
def describe(runs: pd.Series, reference: Reference, panel: Panel) -> Cohort:
    bridge, truth = reference.bridge, truth_of(runs, reference)
    typed, isolates = reference.typing_of(runs), bridge.isolate_of(runs)
    genus = main_genus(typed["species"])
    scored = [truth[reference.source_of(gene)].get(gene.name) for gene in panel]
    names = pd.DataFrame({"sample_id": runs, "biosample": isolates.where(bridge.is_biosample(isolates))})
    samples = pd.concat([names, compact(with_lineages(typed, genus))], axis=1).assign(
        later_run=(bridge.counted_run(runs) != runs).to_numpy(),
        has_truth=np.any([copies.notna() for copies in scored if copies is not None], axis=0),
    )
    files = [
        (file, truth[source], [gene.name for gene in panel if reference.source_of(gene) == source])
        for source, file in reference.files.items()
    ]
    alleles = stacked([("truth", part) for part in alleles_in(files, panel)], [gene.name for gene in panel])
    by_gene, allele_names = alleles.groupby("gene").indices, {}
    for gene in panel:
        file = reference.files[reference.source_of(gene)]
        # The one column of a family says nothing of its alleles.
        names_alleles = file.kind != COUNTS or not all(map(gene.is_family, file.members.get(gene.name, ())))
        own = alleles.iloc[by_gene.get(gene.name, []) if names_alleles else []]
        allele_names[gene.name] = pd.Series(names_by_sample(own, len(runs)))
    measured = pd.DataFrame() if reference.measured is None else rows_for(runs, reference.measured)
    return Cohort(samples, genus, compact(reference.metadata_of(runs)), truth, measured, alleles, allele_names)


def alleles_in(files: list[tuple[Genotypes, pd.DataFrame, list[str]]], panel: Panel) -> list[pd.DataFrame]:
    """`Alleles.of` for each file of the truth, or of the calls, given its aligned rows and the genes that it scores."""
    parts = []
    # A gene outside the panel that two files name is taken from the first.
    seen: set[str] = set()
    for file, rows, scored in files:
        outside = {name for name, genes in zip(*file.alleles[1:], strict=True) if not genes}
        skipped = {name for name in outside if plain_gene(name) in seen}
        # One table of calls may have a column of a gene that is scored from the other.
        skipped |= {name for name in outside if file.kind == COUNTS and any(gene.takes(name) for gene in panel)}
        if scored or outside - skipped:
            parts.append(file.alleles.of(rows[ENTRY], scored, skipped))
        seen.update(map(plain_gene, file.alleles.names))
    return parts


def training_isolates(listed: pd.DataFrame, bridge: Bridge) -> pd.Series:
    """A name for each isolate on a training list: its BioSample, or else its run."""
    runs = bridge.as_runs(listed["first_listed"].fillna(listed["sample_id"]))
    return bridge.isolate_of(runs).fillna(runs).drop_duplicates()


@shared_by_runs
def training_lineages(listed: pd.DataFrame, reference: Reference, genus: str) -> tuple[pd.Series, float]:
    """How many isolates of each lineage a training list has, and the share of them that have one."""
    typed = reference.typing_of(reference.bridge.as_runs(training_isolates(listed, reference.bridge)))
    lineages = with_lineages(typed, genus)["lineage"]
    return lineages.value_counts(), float(lineages.notna().mean())
