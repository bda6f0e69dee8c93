"""Which genes a run scores where it names no panel: those of the built-in one, and all that both sides have."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from evalkit.errors import InputError
from evalkit.inputs.counts import COUNTS, signal_side
from evalkit.inputs.freshness import cached_by_content
from evalkit.inputs.kleborate import is_intrinsic
from evalkit.inputs.native import KLEBORATE, Hit
from evalkit.inputs.panel import (
    MAX_GENES,
    RESERVED_NAMES,
    Gene,
    GeneEntry,
    Panel,
    is_symbol,
    known_genes,
    make_gene,
    plain_gene,
)
from evalkit.inputs.table import Table, plain_name

Families = dict[str, tuple[str, ...]]
# The names that calls give to genes, each with the sides on which it is called.
Offered = dict[str, set[str]]
# A file's format, and its kinds of hit. Each column of a table of counts is one.
Named = tuple[str, Sequence[Hit]]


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
    added = [member for family, members in families.items() if gene.is_family(family) for member in members]
    # A map that adds nothing must leave the gene as it was, or files would be read again for it.
    added = [member for member in added if not gene.takes(member)]
    return gene.model_copy(update={"call_columns": (*gene.call_columns, *added)})


def called_columns(
    columns: list[str], side: str | None, panel: Panel, families: Families
) -> Iterator[tuple[str, set[str]]]:
    """The columns of a call table that hold calls. Without a `side`, each one's signal gives it, if it has one."""
    signals: Offered = {}
    for column in columns:
        if own_side := signal_side(column):
            signals.setdefault(plain_gene(column[4:]), set()).add(own_side)
    listed = {plain_gene(member) for members in families.values() for member in members} | signals.keys()
    for column in (column for column in columns if not signal_side(column)):
        if is_symbol(column) or plain_gene(column) in listed or any(gene.takes(column) for gene in panel):
            yield column, {side} if side else signals.get(plain_gene(column), set())


def _sides_of(gene: Gene, offered: Offered) -> set[str]:
    return {side for name, sides in offered.items() if sides and gene.takes(name) for side in sides}


def built_in_genes(panel: Panel, offered: Offered, files: list[Named]) -> Iterator[Gene]:
    """Those that a file mentions, each on the side on which it is called. One that moves is scored for presence."""
    for gene in panel:
        sides, moved = _sides_of(gene, offered), {}
        if sides and gene.side not in sides:
            moved = {"side": min(sides), "mode": "presence", "truth_from": "amrfinder"}
        if any(gene.takes(*hit[:3]) for _, hits in files for hit in hits):
            thresholds: dict = {"threshold": None, "member_thresholds": ()} if moved else {}
            yield gene.model_copy(update={"assumed": True, **moved, **thresholds})


def other_genes(panel: Panel, offered: Offered, calls: Named, truth: list[Named], families: Families) -> Panel:
    """The genes outside the panel that have both truth and calls, each family taking in its own alleles."""

    def is_free(name: str) -> bool:
        return name.lower() not in RESERVED_NAMES and not any(gene.takes(name) for gene in panel)

    free = {name: sides for name, sides in offered.items() if is_free(name)}
    # A tool that has only fragments under a name knows the whole gene by another.
    true = {hit[:3] for _, hits in truth for hit in hits if not hit.is_fragment}
    # A gene is named as people wrote it, or else as NCBI does.
    files = [*truth, (COUNTS, list(map(Hit, families))), calls]
    files.sort(key=lambda file: (file[0] != COUNTS, file[0] == KLEBORATE))
    names = [hit.symbol for kind, hits in files for hit in (hits if kind == COUNTS else sorted(hits))]
    written = {hit.symbol for kind, hits in files if kind == COUNTS for hit in hits} | free.keys()
    kept: list[Gene] = []
    for name in filter(is_free, dict.fromkeys(names) if free else ()):
        if any(other.takes(name) for other in kept) or (files[-1][0] == KLEBORATE and is_intrinsic(name)):
            continue
        gene = with_members(make_gene(name, GeneEntry(side="plasmid", mode="presence")), families)
        # A bare family name that would swallow one of the panel's genes is no gene.
        if not any(map(gene.takes, free)) or any(gene.takes(other.name) for other in panel):
            continue
        taken = {plain_gene(hit[0]) for hit in true if gene.takes(*hit)}
        # Nor do the truth's inexact hits, which bear their family's name, make one gene of its alleles.
        if taken and (name in written or taken == {plain_gene(name)}):
            kept = [*(other for other in kept if not gene.takes(other.name)), _placed(gene, _sides_of(gene, free))]
        if len(kept) > MAX_GENES:
            raise InputError("the calls", f"truth and calls share over {MAX_GENES:,} genes; name a panel")
    return tuple(kept if calls[0] == COUNTS else sorted(kept, key=lambda gene: gene.name))


def _placed(gene: Gene, sides: set[str]) -> Gene:
    # Only the plasmid table's calls can show absence reliably, so it wins where both have the gene.
    place = {"side": "chromosomal" if sides == {"chromosomal"} else "plasmid"}
    if plain_gene(gene.name) in known_genes()["lost"] and sides != {"plasmid"}:
        place = {"side": "chromosomal", "mode": "del"}
    return gene.model_copy(update={"discovered": True, "assumed": True, **place})
