"""Kleborate output, a row per assembly, as counts, species and ST."""

import re
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pandas as pd

from evalkit.inputs.cells import known
from evalkit.inputs.copies import copies
from evalkit.inputs.panel import Fragments, Gene, Panel
from evalkit.inputs.samples import TYPING_COLUMNS, key_columns, keyed_rows, typing
from evalkit.inputs.table import Table, plain_name

KEYS = ("sample_id", "biosample", "strain", "accession")
FRAGMENT_COLUMN = "truncated_resistance_hits"
# Where a gene may stand, if its panel entry does not say.
USUAL_COLUMNS = (
    "Bla_chr",
    *(f"{drug}_acquired" for drug in ("AGly", "Col", "Fcyn", "Flq", "Gly", "MLS", "Phe", "Rif", "Sul", "Tet")),
    *(f"{drug}_acquired" for drug in ("Tgc", "Tmt", "Bla", "Bla_inhR", "Bla_ESBL", "Bla_ESBL_inhR", "Bla_Carb")),
)
# From version 3.2.0, a gene that acts on both of these classes is written under each.
TWICE_WRITTEN = ("agly_acquired", "flq_acquired")
MARKS = re.compile(r"(\.v\d+|[\^*?]|-\d+%|\s\+\S+)+$")


def whole_copy_columns(names: Iterable[str]) -> list[str]:
    return [name for name in names if name.endswith("_acquired") or name == "bla_chr"]


def needed_columns(gene: Gene) -> tuple[str, ...]:
    return gene.kleborate_columns or USUAL_COLUMNS


def read_kleborate(tables: Iterable[Table], panel: Panel, fragments: Fragments, source: Path) -> pd.DataFrame:
    """`keyed_rows` with `species`, `st`, and a column for each gene whose columns are all there."""
    parts = []
    for table in tables:
        hits = {name: [name] for name in [*whole_copy_columns(table.names), FRAGMENT_COLUMN]}
        rows = keyed_rows(table, table.read(key_columns(table, KEYS) | TYPING_COLUMNS | hits))
        parts.append(rows if table.path == source else rows.rename(lambda line, t=table: f"{line} of {t.path.name}"))
    rows = pd.concat(parts)
    hit_columns = [*whole_copy_columns(rows.columns), *([FRAGMENT_COLUMN] if FRAGMENT_COLUMN in rows else [])]
    cells = {column: pd.factorize(known(rows[column])) for column in hit_columns}
    symbols = {column: [_symbols(cell) for cell in distinct] for column, (_, distinct) in cells.items()}
    every_symbol = {symbol for column in symbols.values() for cell in column for symbol in cell}

    counts = {}
    for gene in panel:
        needed = [plain_name(column) for column in needed_columns(gene)]
        if not set(needed) <= set(cells):
            continue
        matching = {s for s in every_symbol if gene.matches_hit(s) or gene.matches_hit("bla" + s)}
        found = {
            column: np.array([*(sum(s in matching for s in cell) for cell in symbols[column]), 0])[codes]
            for column, (codes, _) in cells.items()
        }
        none = np.zeros(len(rows))
        fragmented = found.pop(FRAGMENT_COLUMN, none) > 0
        whole = np.maximum(*(found.pop(column, none) for column in TWICE_WRITTEN)) + sum(found.values())
        untested = np.any([cells[column][0] < 0 for column in needed], axis=0)
        counts[gene.name] = np.where(untested, np.nan, copies(gene, whole, fragmented, fragments))
    typed = {column: values.array for column, values in typing(rows).items()}
    return rows[["sample_id", "biosample", "first_listed"]].assign(**typed, **counts)


def _symbols(cell: str) -> list[str]:
    return [MARKS.sub("", token.strip()) for token in cell.split(";")]
