"""Kleborate output, a row per assembly, as counts, species and ST."""

import re
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pandas as pd

from evalkit.inputs.alleles import ENTRY, Alleles
from evalkit.inputs.cells import known, typing
from evalkit.inputs.files import refuse_shared_names
from evalkit.inputs.gene_data import alleles_column, copies_from_hits, joined_names
from evalkit.inputs.panel import Fragments, Gene, Panel
from evalkit.inputs.samples import TYPING_COLUMNS, key_columns, keyed_rows
from evalkit.inputs.table import Table, plain_name

FIRST_KEYS = ("sample_id", "biosample", "strain")
TRUNCATED, SPURIOUS = FRAGMENT_COLUMNS = ("truncated_resistance_hits", "spurious_resistance_hits")
# The alleles of one beta-lactamase family are spread over all of these, by what each confers.
BLA_COLUMNS = ("Bla_chr", *(f"Bla_{kind}acquired" for kind in ("", "inhR_", "ESBL_", "ESBL_inhR_", "Carb_")))
DRUG_CLASSES = ("AGly", "Col", "Fcyn", "Flq", "Gly", "MLS", "Phe", "Rif", "Sul", "Tet", "Tgc", "Tmt")
# From version 3.2.0, a gene that acts on both of these classes is written under each.
TWICE_WRITTEN = ("agly_acquired", "flq_acquired")
MARKS = re.compile(r"(\.v\d+|[\^*?]|-\d+%|\s\+\S+)+$")


def whole_copy_columns(names: Iterable[str]) -> list[str]:
    return [name for name in names if name.endswith("_acquired") or name == "bla_chr"]


def needed_columns(gene: Gene, seen_in: tuple[str, ...] = ()) -> tuple[str, ...]:
    """The columns in which a copy of the gene could stand. Those that it was `seen_in` give its class of drugs."""
    stated = gene.kleborate_columns or seen_in
    if any(name.lower().startswith("bla") for name in (*stated, *gene.symbols)):
        return tuple(dict.fromkeys((*stated, *BLA_COLUMNS)))
    return stated or (*BLA_COLUMNS, *(f"{drug}_acquired" for drug in DRUG_CLASSES))


def read_kleborate(
    tables: Iterable[Table], panel: Panel, fragments: Fragments, source: Path, key: str | None
) -> tuple[pd.DataFrame, Alleles, bool]:
    """The counts, the alleles, and whether every file reports its fragments.

    The counts are `keyed_rows` with `species`, `st`, and each gene whose columns are there. They are unknown
    for the samples of a file that lacks one of those columns.
    """
    parts, sole_samples, has_fragments = [], {}, True
    for table in tables:
        hits = {name: (name,) for name in [*whole_copy_columns(table.names), *FRAGMENT_COLUMNS]}
        rows = keyed_rows(table, table.read(key_columns(table, key, FIRST_KEYS) | TYPING_COLUMNS | hits))
        if table.path != source:
            rows.index = pd.Index([f"{line} of {table.path.name}" for line in rows.index])
        parts.append(rows)
        if len(rows) == 1:
            sole_samples[table.path] = rows["sample_id"].iloc[0]
        has_fragments &= all(column in rows for column in FRAGMENT_COLUMNS)
    refuse_shared_names(sole_samples)
    rows = pd.concat(parts)
    codes, symbols = {}, {}
    for column in [*whole_copy_columns(rows.columns), *rows.columns.intersection(FRAGMENT_COLUMNS)]:
        cell_codes, distinct = pd.factorize(known(rows[column]))
        # Code 0 is an unknown cell.
        codes[column], symbols[column] = cell_codes + 1, [[], *(_symbols(cell, column) for cell in distinct)]
    every_symbol = {symbol for cells in symbols.values() for cell in cells for symbol in cell}

    counts = {}
    for gene in panel:
        own = set(filter(gene.takes, every_symbol))
        named = {column: [[s for s in cell if s in own] for cell in cells] for column, cells in symbols.items()}
        seen_in = tuple(column for column in whole_copy_columns(named) if any(named[column]))
        needed = [plain_name(column) for column in needed_columns(gene, seen_in)]
        if not set(needed) <= set(codes):
            continue
        found = {column: np.array(list(map(len, cells)))[codes[column]] for column, cells in named.items()}
        none = np.zeros(len(rows))
        fragmented = found.pop(TRUNCATED, none) + found.pop(SPURIOUS, none) > 0
        alleles = ((codes[column], [", ".join(cell) for cell in named[column]]) for column in found)
        counts[alleles_column(gene)] = joined_names(len(rows), alleles)
        whole = np.maximum(*(found.pop(column, none) for column in TWICE_WRITTEN)) + sum(found.values())
        untested = np.any([codes[column] == 0 for column in needed], axis=0)
        counts[gene.name] = np.where(untested, np.nan, copies_from_hits(gene, whole, fragmented, fragments))
    described = rows[["sample_id", "biosample", "first_listed"]].assign(**typing(rows))
    columns = {name: column.array for name, column in described.items()} | counts
    names = sorted(every_symbol)
    kinds, parts = {name: kind for kind, name in enumerate(names)}, []
    for column, cells in symbols.items():
        held = [(code, kinds[symbol]) for code, cell in enumerate(cells) for symbol in cell]
        entries = pd.DataFrame({"entry": np.arange(len(rows)), "code": codes[column]})
        part = entries.merge(pd.DataFrame(held, columns=["code", "kind"], dtype=int))
        parts.append(
            part.assign(
                agly=column == TWICE_WRITTEN[0], flq=column == TWICE_WRITTEN[1], whole=column not in FRAGMENT_COLUMNS
            )
        )
    sums = pd.concat(parts).groupby(["entry", "kind"]).sum()
    carried = (sums["whole"] - np.minimum(sums["agly"], sums["flq"])).rename("copies").reset_index()
    genes = [[gene.name for gene in panel if gene.takes(name)] for name in names]
    columns[ENTRY] = np.arange(len(rows))
    return pd.DataFrame(columns, index=rows.index), Alleles(carried, names, genes), has_fragments


def _symbols(cell: str, column: str) -> list[str]:
    tokens = [token.strip() for token in re.split("[;,]", cell)]
    # A spurious hit with a question mark covers too little of its gene. Any other is too unlike it.
    return [MARKS.sub("", token) for token in tokens if token not in ("", "-") and (column != SPURIOUS or "?" in token)]
