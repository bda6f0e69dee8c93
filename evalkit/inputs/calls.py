"""The caller's output: a call, and often a signal, for each member of each gene family."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from evalkit.errors import InputError
from evalkit.inputs import cells
from evalkit.inputs.files import CALL_FILES, cached_by_content, call_files, tables_in
from evalkit.inputs.genotypes import COUNTS, kind_of, open_genotypes, read_genotypes
from evalkit.inputs.kleborate import KEYS
from evalkit.inputs.panel import SIDES, Fragments, Gene, Panel
from evalkit.inputs.table import Table, plain_name

SIGNAL_PREFIXES = ("crr_", "pcn_")


@dataclass(frozen=True)
class CallTable:
    """`rows` has `sample_id`, and the columns that `calls` and `signals` name for each gene and member."""

    path: Path
    header: tuple[str, ...]
    rows: pd.DataFrame
    calls: dict[str, dict[str, str]]
    signals: dict[str, dict[str, str]]
    cautions: dict[str, str]


def read_calls(
    path: Path, panel: Panel, samples: Path | None = None, fragments: Fragments = "unknown"
) -> dict[str, CallTable]:
    """The table for each side: from a CNVRock folder, a single table, or a genotyper's own output."""
    named = call_files(path)
    if named.keys() & SIDES:
        by_side = {side: tuple(gene for gene in panel if gene.side == side) for side in SIDES}
        return {side: _read_table(named[side], by_side[side]) for side in SIDES if side in named}
    if not path.is_dir() and kind_of(open_genotypes(path), panel) == COUNTS:
        return dict.fromkeys(SIDES, _read_table(path, panel, by_gene_name=True))
    if not _holds_native_output(path, panel):
        expected = f"{CALL_FILES['chromosomal']} nor {CALL_FILES['plasmid']}"
        raise InputError(path, f"the folder holds neither {expected}, nor AMRFinderPlus or Kleborate output")
    native = read_genotypes((path,), panel, samples, fragments)
    members = {gene: {gene: gene} for gene in native.genes}
    rows = native.rows[["sample_id", *native.genes]]
    return dict.fromkeys(SIDES, CallTable(path, native.header, rows, members, {}, native.cautions))


def _holds_native_output(path: Path, panel: Panel) -> bool:
    filled = (file for file in tables_in(path) if file.stat().st_size)
    try:
        return any(kind_of(open_genotypes(file), panel) != COUNTS for file in filled)
    except InputError:
        return False


@cached_by_content
def _read_table(path: Path, genes: Panel, by_gene_name: bool = False) -> CallTable:
    table = Table(path, KEYS)
    header = [column for column in table.header if plain_name(column) not in KEYS]
    signal_columns = [column for column in header if column.lower().startswith(SIGNAL_PREFIXES)]
    call_columns = [column for column in header if column not in signal_columns]
    calls, signals = {}, {}
    for gene in genes:
        members = [column for column in call_columns if gene.has_member(column)]
        if by_gene_name and not members:
            members = [column for column in call_columns if plain_name(column) == plain_name(gene.name)]
        calls[gene.name] = {member: member for member in members}
        signals[gene.name] = _signals_of(gene, members, signal_columns)
    wanted_calls = dict.fromkeys(column for members in calls.values() for column in members.values())
    wanted_signals = dict.fromkeys(column for members in signals.values() for column in members.values())
    columns = {column: [column] for column in wanted_calls | wanted_signals}
    text = table.read({"sample_id": KEYS, **columns}, numeric=columns)
    rows = pd.DataFrame(
        {"sample_id": cells.identifiers(table, text["sample_id"])}
        | {column: cells.counts(table, text[column]) for column in wanted_calls}
        | {column: cells.numbers(table, text[column]) for column in wanted_signals}
    )
    return CallTable(path, tuple(table.header), cells.collapse(rows, "sample_id", path), calls, signals, {})


def _signals_of(gene: Gene, members: list[str], signal_columns: list[str]) -> dict[str, str]:
    """Each member's signal column. Where both kinds are there, the side's own kind wins."""
    spelt = {member.casefold(): member for member in members}
    own_kind_last = sorted(signal_columns, key=lambda column: column.upper().startswith(gene.signal_name))
    by_member = {spelt.get(column[4:].casefold(), column[4:]): column for column in own_kind_last}
    return {member: column for member, column in by_member.items() if member in members or gene.has_member(member)}


def with_family_map(panel: Panel, path: Path | None) -> Panel:
    """The panel, with the members that CNVRock's family map gives for its genes."""
    if path is None:
        return panel
    table = Table(path, ["family"])
    table.require("members")
    rows = table.read({"family": ["family"], "members": ["members"]})
    cells.refuse(table, rows["members"], rows["members"] == "", "names no member")
    rows = cells.collapse(rows.assign(family=rows["family"].str.casefold()), "family", path)
    members = dict(zip(rows["family"], rows["members"].str.split(r"\s*[,;]\s*", regex=True), strict=True))
    mapped = []
    for gene in panel:
        names = [name.casefold() for name in (gene.name, *gene.truth_columns)]
        columns = next(((name, *members[name]) for name in names if name in members), gene.call_columns)
        mapped.append(gene.model_copy(update={"call_columns": columns}))
    return tuple(mapped)
