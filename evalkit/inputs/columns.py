"""Accounting for columns: the experiment's own panel, the cut-offs that its calls show, and each column's fate."""

import math
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from evalkit.errors import InputError
from evalkit.finding import Finding
from evalkit.inputs import cells
from evalkit.inputs.calls import CallTable, signal_side
from evalkit.inputs.freshness import cached_by_content
from evalkit.inputs.gene_data import GeneData, is_event
from evalkit.inputs.genotypes import COUNTS, Genotypes, data_columns
from evalkit.inputs.panel import MAX_GENES, RESERVED_NAMES, Gene, GeneEntry, Panel, in_order, make_gene, plain_gene
from evalkit.inputs.samples import KEYS
from evalkit.inputs.study_file import CallerFacts
from evalkit.inputs.table import Table, plain_name
from evalkit.wording import counted, listing

Families = dict[str, tuple[str, ...]]
# The names that calls give to genes, each with the sides on which it is called.
Offered = dict[str, set[str]]
# A segmentation may call some events whose signal falls short of its cut-off, but not more than this share.
MAX_EVENTS_BELOW_CUTOFF = 0.1


@cached_by_content
def read_family_map(path: Path) -> Families:
    """Each family's members: those of the column `members`, or else of the second column."""
    table = Table(path, ["family"])
    others = [column for column in table.header if plain_name(column) != "family"]
    if not others:
        table.require("members")
    rows = table.read({"family": ["family"], "members": ["members", others[0]]})
    families: Families = {}
    for family, members in zip(rows["family"], rows["members"].str.split(r"\s*[,;]\s*", regex=True), strict=True):
        families[family] = (*families.get(family, ()), *filter(None, members))
    return families


def with_members(gene: Gene, families: Families) -> Gene:
    """The gene, with the members that a family map adds to it."""
    names = set(map(plain_gene, (gene.name, *gene.truth_columns)))
    added = [member for family, members in families.items() if plain_gene(family) in names for member in members]
    # A map that adds nothing must leave the gene as it was, or files would be read again for it.
    added = [member for member in added if not gene.takes(member)]
    return gene.model_copy(update={"call_columns": (*gene.call_columns, *added)})


@cached_by_content
def called_columns(path: Path, side: str | None, panel: Panel) -> Offered:
    """The columns of a call table that hold calls. Without a `side`, each one's signal gives it, if it has one."""
    table = Table(path, KEYS)
    columns = data_columns(table)
    signals: Offered = {}
    for column in columns:
        if own_side := signal_side(column):
            signals.setdefault(plain_gene(column[4:]), set()).add(own_side)
    offered, doubtful = {}, []
    for column in (column for column in columns if not signal_side(column)):
        offered[column] = {side} if side else signals.get(plain_gene(column), set())
        # A column with no signal and no known name may hold anything, such as a year.
        is_known = plain_gene(column) in signals or any(gene.takes(column) for gene in panel)
        # A repeated name cannot be read here, and is refused later if it turns out to be a gene's.
        if not is_known and table.has_once(column):
            doubtful.append(column)
    batch = next(table.batches({column: (column,) for column in doubtful}), None) if doubtful else None
    others = [column for column in doubtful if batch is None or not cells.look_like_counts(batch[column].to_pandas())]
    return {column: sides for column, sides in offered.items() if column not in others}


def _sides_of(gene: Gene, offered: Offered) -> set[str]:
    return {side for name, sides in offered.items() if gene.takes(name) for side in sides}


def on_the_callers_sides(panel: Panel, offered: Offered) -> Panel:
    """The built-in genes, each on the side on which it is called. One that moves is scored for presence."""
    genes = []
    for gene in panel:
        sides = _sides_of(gene, offered)
        if sides and gene.side not in sides:
            moved = {"mode": "presence", "truth_from": "amrfinder", "threshold": None, "member_thresholds": ()}
            gene = gene.model_copy(update={"side": min(sides), **moved})
        genes.append(gene.model_copy(update={"assumed": True}))
    return in_order(genes)


def other_genes(panel: Panel, offered: Offered, truth_columns: list[str], families: Families) -> Panel:
    """Genes outside the panel that have calls, under the names that the truth, a family map or the calls give them."""

    def is_free(name: str) -> bool:
        return name.lower() not in RESERVED_NAMES and not any(gene.takes(name) for gene in panel)

    free = {name: sides for name, sides in offered.items() if is_free(name)}
    if not free:
        return ()
    genes = []
    for name in filter(is_free, dict.fromkeys([*truth_columns, *families, *free])):
        gene = with_members(make_gene(name, GeneEntry(side="plasmid", mode="presence")), families)
        # A bare family name that would swallow one of the panel's genes is no gene.
        if any(map(gene.takes, free)) and not any(gene.takes(other.name) for other in panel):
            # Only the plasmid table's calls can show absence reliably, so it wins where both have the gene.
            side = "chromosomal" if _sides_of(gene, free) == {"chromosomal"} else "plasmid"
            genes.append(gene.model_copy(update={"side": side, "discovered": True}))
    return tuple(genes)


def found_in(genes: Panel, files: list[Genotypes]) -> Panel:
    """Those of `other_genes` that one of the files has too, each family taking in its own alleles."""

    def is_in(gene: Gene, file: Genotypes) -> bool:
        # A tool that has only fragments under this name knows the whole gene by another.
        if file.kind != COUNTS and gene.name in file.genes:
            return bool(file.rows[gene.name].gt(0).any())
        return any(map(gene.takes, file.names))

    kept: list[Gene] = []
    for gene in genes:
        if any(is_in(gene, file) for file in files) and not any(other.takes(gene.name) for other in kept):
            kept = [*(other for other in kept if not gene.takes(other.name)), gene]
    if len(kept) > MAX_GENES:
        raise InputError(files[0].path, f"truth and calls share over {MAX_GENES:,} genes; name a panel")
    return tuple(kept)


def mentioned(panel: Panel, offered: Offered, files: list[Genotypes]) -> list[Gene]:
    """The genes that the calls or the truth mention."""
    names = [*offered, *(name for file in files for name in file.names)]

    def has_carriers(gene: Gene) -> bool:
        return any(gene.name in file.genes and file.rows[gene.name].gt(0).any() for file in files)

    return [gene for gene in panel if any(map(gene.takes, names)) or has_carriers(gene)]


def left_out_finding(genes: Panel) -> Iterator[Finding]:
    if names := [gene.name for gene in genes]:
        has = counted(len(names), "gene has", "genes have")
        fact = f"{has} both truth and calls, but no place on the panel: {listing(names, 12)}."
        advice = "Add them to the panel, or name no panel to score every such gene."
        yield Finding("note", "genes_left_out", ", ".join(names), fact, advice)


def with_callers_thresholds(gene: Gene, table: CallTable | None, facts: CallerFacts) -> tuple[Gene, str]:
    """The gene with the thresholds that its caller used, and a phrase for those that only its calls show."""
    configured = {("plasmid", "presence"): facts.pcn_threshold, ("chromosomal", "amp"): facts.crr_threshold}
    threshold = configured.get((gene.side, gene.mode))
    stated = gene
    if threshold is not None:
        # What counts as a measured event is a matter of truth, and must not move with the caller.
        measured = gene.threshold if gene.measured_threshold is None else gene.measured_threshold
        changes = {"threshold": threshold, "member_thresholds": (), "measured_threshold": measured}
        stated = gene.model_copy(update=changes)
    if table is None or gene.call_threshold is not None:
        return stated, ""
    used, phrases = {}, []
    for member, column in table.signals.get(gene.name, {}).items():
        in_config, in_panel = stated.threshold_of(member), gene.threshold_of(member)
        if in_config is None or member not in table.calls.get(gene.name, ()):
            continue
        call = is_event(gene, table.rows[member].to_numpy())
        score = gene.direction * table.rows[column].to_numpy()
        normals, events = (score[(call == label) & ~np.isnan(score)] for label in (0, 1))
        if _divides(normals, events, gene.direction * in_config):
            continue
        # CNVRock lets single alleles override the config's threshold, and the panel knows which.
        if in_panel is not None and _divides(normals, events, gene.direction * in_panel):
            used[member] = in_panel
        elif (cutoff := _cutoff_shown(normals, events, gene.direction * in_config)) is not None:
            # Adding zero turns -0.0 into 0.0.
            used[member] = gene.direction * cutoff + 0.0
            whose = "" if member == gene.name else f"{member} "
            phrases.append(f"{whose}at {used[member]:g}, not {in_config:g}")
    thresholds = (*stated.member_thresholds, *used.items())
    return stated.model_copy(update={"member_thresholds": thresholds}), "; ".join(phrases)


def _divides(normals: np.ndarray, events: np.ndarray, cutoff: float) -> bool:
    """Whether the calls could have been made at a cut-off. A signal that was rounded to it may lie on either side."""
    return bool((normals <= cutoff).all() and (events >= cutoff).all())


def _cutoff_shown(normals: np.ndarray, events: np.ndarray, stated: float) -> float | None:
    """A round cut-off that divides the calls, where there is one."""
    if not len(normals) or not len(events):
        return None
    top_normal = normals.max()
    above = events[events > top_normal]
    if top_normal <= events.min():
        return _roundest(top_normal, events.min(), stated)
    if top_normal > stated and len(above) >= (1 - MAX_EVENTS_BELOW_CUTOFF) * len(events):
        return _roundest(top_normal, above.min(), stated)
    return None


def _roundest(low: float, high: float, near: float) -> float:
    """Of the roundest numbers above `low` and up to `high`, the one nearest to `near`."""
    for step in (0.5, 0.1, 0.05, 0.01, 0.001):
        first, last = (math.floor(end / step + 1e-9) for end in (low, high))
        inside = [cut for cut in (round((first + 1) * step, 3), round(last * step, 3)) if low < cut <= high]
        if inside:
            return min(inside, key=lambda cut: abs(cut - near))
    return float(high)


def column_fates(
    genes: tuple[GeneData, ...], left_out: Panel, tables: list[CallTable], truth: dict[str, Genotypes]
) -> pd.DataFrame:
    """What became of each column of the calls and of the truth."""
    rows: list[tuple[str, ...]] = []
    for table in tables:
        fates = []
        for data in () if table.native else genes:
            columns = [(member, member, "scored") for member in table.calls.get(data.name, ())]
            columns += [(member, column, "signal") for member, column in table.signals.get(data.name, {}).items()]
            for member, column, fate in columns:
                fate = fate if data.has_truth_column else "no truth for its gene"
                fates.append((column, data.name, "no value in any row" if member in data.ignored_members else fate))
        rows += _file_fates(table, "calls", fates, left_out, is_native=table.native is not None)
    for source, file in truth.items():
        fates = []
        for data in genes:
            fate = "scored" if data.members else "no calls for its gene"
            fate = fate if data.source == source else "compared with the other truth"
            fates += [(column, data.name, fate) for column in file.members.get(data.name, ())]
        rows += _file_fates(file, "truth", fates, left_out, is_native=file.kind != COUNTS)
    return pd.DataFrame(rows, columns=["file", "kind", "column", "gene", "fate"])


def _file_fates(
    file: CallTable | Genotypes, kind: str, fates: list[tuple[str, str, str]], left_out: Panel, *, is_native: bool
) -> Iterator[tuple[str, ...]]:
    """A row for each column in the file's order, given the fates of those that belong to the panel's genes."""
    by_column: dict[str, list[tuple[str, str]]] = {}
    for column, gene, fate in fates:
        by_column.setdefault(column, []).append((gene, fate))
    for column in file.header:
        name = column[4:] if signal_side(column) else column
        if column in by_column:
            own = by_column[column]
        elif column in file.columns_read and plain_name(column) in KEYS:
            own = [("", "names the samples")]
        elif column in file.columns_read:
            own = [("", "read as native output" if is_native else "gives the species or ST")]
        else:
            own = [(gene.name, "not on the panel") for gene in left_out if gene.takes(name) and not is_native]
        for gene, fate in own or [("", "passed over")]:
            yield file.path.name, kind, column, gene, fate
