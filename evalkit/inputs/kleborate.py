"""Kleborate output, a row per assembly, as hits with their species and ST."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path

import numpy as np
import pandas as pd

from evalkit.finding import Finding
from evalkit.inputs.alleles import ENTRY
from evalkit.inputs.cells import known
from evalkit.inputs.counts import FIRST_KEYS
from evalkit.inputs.files import refuse_shared_names
from evalkit.inputs.native import KLEBORATE, NO_HITS, Hit, Native
from evalkit.inputs.panel import Fragments, Gene, known_genes, plain_gene, usual_name
from evalkit.inputs.samples import keyed_rows, read_samples
from evalkit.inputs.table import Table, plain_name

TRUNCATED, SPURIOUS = FRAGMENT_COLUMNS = ("truncated_resistance_hits", "spurious_resistance_hits")
# The alleles of one beta-lactamase family are spread over all of these, by what each confers.
BLA_COLUMNS = ("Bla_chr", *(f"Bla_{kind}acquired" for kind in ("", "inhR_", "ESBL_", "ESBL_inhR_", "Carb_")))
DRUG_CLASSES = ("AGly", "Col", "Fcyn", "Flq", "Gly", "MLS", "Phe", "Rif", "Sul", "Tet", "Tgc", "Tmt")
# From version 3.2.0, a gene that acts on both of these classes is written under each.
TWICE_WRITTEN = ("agly_acquired", "flq_acquired")
# Marks of an inexact or partial match, and the mutations after them.
MARKS = re.compile(r"([\^*?$]|-\d+%|\s\+).*")
LEFT_OUT = "Kleborate leaves out the fosA and oqxAB that Klebsiella carries by nature"


def whole_copy_columns(names: Iterable[str]) -> list[str]:
    return [name for name in names if name.endswith("_acquired") or name == "bla_chr"]


def is_intrinsic(name: str) -> bool:
    return any(fnmatchcase(plain_gene(name), pattern) for pattern in known_genes()["intrinsic"])


def _needed_columns(gene: Gene, hits: list[Hit]) -> tuple[str, ...]:
    """The columns in which a copy of the gene could stand. Those of its `hits` give its class of drugs."""
    stated = gene.kleborate_columns or tuple(dict.fromkeys(hit.column for hit in hits if not hit.is_fragment))
    if any(name.lower().startswith("bla") for name in (*stated, *gene.symbols)):
        return tuple(dict.fromkeys((*stated, *BLA_COLUMNS)))
    return stated or (*BLA_COLUMNS, *(f"{drug}_acquired" for drug in DRUG_CLASSES))


@dataclass(frozen=True)
class Kleborate(Native):
    # Whether each entry has a result in each column.
    tested: pd.DataFrame = field(default_factory=pd.DataFrame)

    def why_not(self, gene: Gene, hits: list[Hit]) -> str:
        if any(map(is_intrinsic, gene.symbols)):
            return LEFT_OUT
        needed = _needed_columns(gene, hits)
        if not set(map(plain_name, needed)) <= set(self.tested):
            return f"Kleborate's output must keep all of the columns {', '.join(needed)}"
        return super().why_not(gene, hits)

    def untested(self, gene: Gene, hits: list[Hit]) -> np.ndarray:
        return ~self.tested[list(map(plain_name, _needed_columns(gene, hits)))].to_numpy().all(axis=1)


def read_kleborate(tables: Iterable[Table], source: Path, fragments: Fragments) -> Kleborate:
    parts, sole_samples, has_fragments = [], {}, True
    fates: dict[str, str] = {}
    for table in tables:
        columns = [*whole_copy_columns(table.names), *filter(table.has, FRAGMENT_COLUMNS)]
        rows = keyed_rows(table, pd.concat(read_samples(table, columns, first=FIRST_KEYS, typed=True), axis=1))
        if table.path != source:
            rows.index = pd.Index([f"{line} of {table.path.name}" for line in rows.index])
        parts.append(rows)
        if len(rows) == 1:
            sole_samples[table.path] = rows["sample_id"].iloc[0]
        has_fragments &= all(map(table.has, FRAGMENT_COLUMNS))
        for column in columns:
            table.use([column], "read as native output")
        fates |= table.fates
    refuse_shared_names(sole_samples)
    rows = pd.concat(parts)
    columns = [*whole_copy_columns(rows.columns), *rows.columns.intersection(FRAGMENT_COLUMNS)]
    text = rows[columns].reset_index(drop=True).astype("str").apply(known)
    kinds: dict[Hit, int] = {}
    loci: dict[tuple, int] = {}
    hits = pd.concat([NO_HITS, *(_hits_in(text[column], kinds, loci) for column in columns)], ignore_index=True)
    finding = Finding(
        "warning",
        "no_fragments",
        "",
        "Kleborate's output lacks its lists of partial hits, so a gene that an assembly holds only in part counts "
        "as absent.",
        f"Keep the columns {' and '.join(FRAGMENT_COLUMNS)} in {source.name}.",
    )
    findings = () if has_fragments or fragments == "absent" else (finding,)
    rows = rows.drop(columns=columns).assign(**{ENTRY: np.arange(len(rows))})
    return Kleborate(source, KLEBORATE, rows, fates, hits, tuple(kinds), len(rows), findings, tested=text.notna())


def _hits_in(cells: pd.Series, kinds: dict[Hit, int], loci: dict[tuple, int]) -> pd.DataFrame:
    """The hits of one column, each at a locus of its own. New `kinds` and `loci` are given the next numbers."""
    column, (codes, distinct) = str(cells.name), pd.factorize(cells)
    method = "PARTIAL" if column in FRAGMENT_COLUMNS else "WHOLE"
    listed = []
    for code, cell in enumerate(distinct):
        tokens = [token.strip() for token in re.split("[;,]", cell) if token.strip() not in ("", "-")]
        # A spurious hit with a question mark covers too little of its gene. Any other is too unlike it.
        symbols = [usual_name(MARKS.sub("", token)) for token in tokens if column != SPURIOUS or "?" in token]
        for position, symbol in enumerate(symbols):
            kind = kinds.setdefault(Hit(symbol, closest=symbol, method=method, column=column), len(kinds))
            locus = (column in TWICE_WRITTEN or column, symbol, symbols[:position].count(symbol))
            listed.append((code, kind, loci.setdefault(locus, len(loci))))
    hits = pd.DataFrame({"entry": cells.index, "code": codes})
    hits = hits.merge(pd.DataFrame(listed, columns=["code", "kind", "sequence"], dtype=int))
    return hits.assign(start=0, stop=1)[NO_HITS.columns].astype(NO_HITS.dtypes)
