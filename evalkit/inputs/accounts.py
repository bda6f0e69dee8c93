"""The account of a reading: what became of each file and column, and the findings on the inputs."""

from collections import Counter
from collections.abc import Iterator

import pandas as pd

from evalkit.errors import examples
from evalkit.finding import Finding
from evalkit.inputs.counts import COUNTS, Genotypes, signal_side
from evalkit.inputs.experiment import Experiment
from evalkit.inputs.hits import NO_SAMPLE_LIST
from evalkit.inputs.kleborate import LEFT_OUT, is_intrinsic
from evalkit.inputs.native import KLEBORATE
from evalkit.inputs.panel import is_variant
from evalkit.inputs.refusals import absent_from_calls
from evalkit.inputs.samples import ROLES, Metadata, is_among
from evalkit.inputs.table import PASSED_OVER
from evalkit.wording import counted, listing


def files_and_columns(experiment: Experiment, genes: list[dict]) -> tuple[pd.DataFrame, pd.DataFrame]:
    """`file kind format n_samples` for each file, and `file kind column gene fate` for each of its columns."""
    files, columns = [], []
    namesakes = Counter((part, file.path.name) for part, file in experiment.files)
    for part, file in experiment.files:
        name = "/".join(file.path.absolute().parts[-2:]) if namesakes[part, file.path.name] > 1 else file.path.name
        n = len(file.rows) if isinstance(file, Genotypes | Metadata) else file.rows["sample_id"].nunique()
        files.append((name, part, file.kind, n))
        of_genes: dict[str, list[tuple[str, str]]] = {}
        if isinstance(file, Genotypes) and file.kind == COUNTS:
            for column, gene, fate in _gene_fates(file, part, experiment, genes):
                of_genes.setdefault(column, []).append((gene, fate))
        for column, fate in file.fates.items():
            # Kleborate's output gives species and STs, but not as the calls.
            fate = PASSED_OVER if part == "calls" and fate in (ROLES["species"], ROLES["st"]) else fate
            columns += [(name, part, column, *own) for own in of_genes.get(column, [("", fate)])]
    return (
        pd.DataFrame(files, columns=["file", "kind", "format", "n_samples"]),
        pd.DataFrame(columns, columns=["file", "kind", "column", "gene", "fate"]),
    )


def _gene_fates(
    file: Genotypes, part: str, experiment: Experiment, genes: list[dict]
) -> Iterator[tuple[str, str, str]]:
    reference = experiment.reference
    for gene, row in zip(experiment.panel, genes, strict=True):
        own = [(member, member, "scored") for member in file.members.get(gene.name, ())]
        own += [(member, column, "signal") for member, column in file.signals.get(gene.name, {}).items()]
        for member, column, fate in own:
            if part == "calls" and member in row["ignored_members"]:
                fate = "no value in any row"
            elif part == "calls" and not row["has_truth"]:
                fate = "no truth for its gene"
            elif part == "truth" and reference.files[reference.source_of(gene)].path != file.path:
                fate = "compared with the other truth"
            elif part == "truth" and not row["members"]:
                fate = "no calls for its gene"
            yield column, gene.name, fate
    for column in (column for column, fate in file.fates.items() if fate == PASSED_OVER):
        name = column[4:] if signal_side(column) else column
        yield from ((column, gene.name, "not on the panel") for gene in experiment.left_out if gene.takes(name))


def input_findings(experiment: Experiment, runs: pd.Series) -> Iterator[Finding]:
    reference = experiment.reference
    # The truth has every called sample by now, so the want of a list has done it no harm.
    found = [finding for file in reference.files.values() for finding in file.findings if finding != NO_SAMPLE_LIST]
    if native := experiment.native_calls:
        is_whole = not len(absent_from_calls(experiment))
        found += [finding for finding in native.findings if finding != NO_SAMPLE_LIST or not is_whole]
    yield from dict.fromkeys(found)
    if names := [gene.name for gene in experiment.left_out]:
        has = counted(len(names), "gene has", "genes have")
        fact = f"{has} both truth and calls, but no place on the panel: {listing(names, 12)}."
        advice = "Add them to the panel, or name no panel to score every such gene."
        yield Finding("note", "genes_left_out", ", ".join(names), fact, advice)
    tables = [file.rows["sample_id"] for file in reference.metadata]
    if tables and not any(is_among(runs, names).any() for names in tables):
        isolates = reference.bridge.isolate_of(runs)
        if not any(is_among(isolates, names).any() for names in tables):
            fact = "The metadata knows none of these samples, so it gives no ST and reveals no shared BioSample."
            advice = (
                f"It has {examples(tables[0], 2)}, and the cohort has {examples(runs, 2)}. Key it by run accession."
            )
            yield Finding("warning", "metadata_unmatched", "", fact, advice)


def unmatched_genes(experiment: Experiment, alleles: pd.DataFrame) -> Iterator[Finding]:
    """The genes that have carriers on one side, and that no gene of the experiment's own panel takes."""
    outside = alleles[alleles["gene"].isna() & ~alleles["fragment"]]
    carriers = outside.groupby(["source", "allele"]).size().sort_values(ascending=False, kind="stable")
    has_kleborate = any(file.kind == KLEBORATE for part, file in experiment.files if part in ("truth", "calls"))
    sides: dict[str, dict[str, int]] = {"truth": {}, "calls": {}}
    intrinsic = []
    for (source, name), n in carriers.items():
        if has_kleborate and is_intrinsic(name):
            intrinsic.append(name)
        # A bare family's name is that of an inexact hit, which may be to a gene that is scored.
        elif not any(is_variant(gene.name, (name,)) for gene in experiment.panel):
            sides[source][name] = n
    facts = [
        f"{counted(len(own), 'gene has', 'genes have')} carriers in the {source} and no counterpart in the {other}, "
        f"and so no score: {listing((f'{name} ({n:,})' for name, n in own.items()), 8)}."
        for (source, own), other in zip(sides.items(), ("calls", "truth"), strict=True)
        if own
    ]
    facts += [f"{LEFT_OUT}, so those have no score."] if intrinsic else []
    named = ", ".join([*sides["truth"], *sides["calls"], *intrinsic])
    if all(sides.values()):
        advice = "If two of them are one gene, give it both names under `symbols` in a panel."
        yield Finding("warning", "genes_unmatched", named, " ".join(facts), advice)
    elif facts:
        yield Finding("note", "genes_unmatched", named, " ".join(facts))
