"""AMRFinderPlus output, a row per hit, streamed into counts per sample."""

from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from evalkit.errors import InputError
from evalkit.inputs import cells
from evalkit.inputs.copies import copies
from evalkit.inputs.files import bare_name
from evalkit.inputs.limits import MAX_HIT_ROWS, MAX_SAMPLES
from evalkit.inputs.panel import Fragments, Panel
from evalkit.inputs.table import LINE, Table

SYMBOL_COLUMNS = ("Element symbol", "Gene symbol")
COLUMNS = {
    "symbol": SYMBOL_COLUMNS,
    "sample": ("Name", "sample_id", "sample", "biosample", "strain", "accession"),
    "name": ("Element name", "Sequence name"),
    "subtype": ("Subtype", "Element subtype"),
    "method": ("Method",),
    "node": ("Hierarchy node",),
    "protein": ("Protein id", "Protein identifier"),
    "contig": ("Contig id",),
    "start": ("Start",),
    "stop": ("Stop",),
}
BATCH_ROWS = 100_000


class AmrFinderCounter:
    """Keeps the samples seen and the hits to panel genes, and nothing else of what it reads."""

    def __init__(self, panel: Panel) -> None:
        self.panel = panel
        # A sample is counted apart in each file that has it, so that two assemblies never add up.
        self._samples: list[str] = []
        self._files: list[Path] = []
        self._concatenated = self._renamed = False
        self.hitless_files: list[str] = []
        self._hits: list[pd.DataFrame] = []
        self._genes_of = cache(lambda hit: [gene.matches_hit(*hit.split("\t")[:3]) for gene in panel])

    @property
    def negatives_unknown(self) -> bool:
        """Whether a sample without hits may have left no trace, or only a file that does not bear its name."""
        return self._concatenated or (self._renamed and bool(self.hitless_files))

    @property
    def one_file_each(self) -> bool:
        """Whether these are per-sample files, so that a sample without one was not run."""
        return len(self._files) > 1 and not self._concatenated

    def read(self, tables: Iterable[Table]) -> None:
        waiting, rows = [], 0
        for batch in (batch for table in tables for batch in self._batches(table)):
            waiting.append(batch)
            rows += len(batch)
            if rows >= BATCH_ROWS:
                self._keep_hits(pa.concat_tables(waiting))
                waiting, rows = [], 0
        if waiting:
            self._keep_hits(pa.concat_tables(waiting))

    def _batches(self, table: Table) -> Iterator[pa.Table]:
        """Every column of `COLUMNS`, blank where the file lacks it, with the sample as a number."""
        table.max_rows = MAX_HIT_ROWS
        table.require(*COLUMNS["method"])
        if not table.has(*COLUMNS["protein"]):
            for label in ("contig", "start", "stop"):
                table.require(*COLUMNS[label])
        named, file_name = table.has(*COLUMNS["sample"]), bare_name(table.path)
        earlier, seen = len(self._samples), dict[str, int]()
        for batch in table.batches(COLUMNS):
            text = {c: batch[c] if c in batch.column_names else pa.repeat("", len(batch)) for c in COLUMNS}
            names = batch["sample"] if named else pa.chunked_array([pa.repeat(file_name, len(batch))])
            encoded = names.combine_chunks().dictionary_encode()
            distinct = encoded.dictionary.to_pylist()
            if "" in distinct:
                line = batch[LINE][pc.index(names, "").as_py()].as_py()
                raise InputError(table.path, "a hit has no sample in the column Name", table.place(line))
            numbers = pa.array([seen.setdefault(name, earlier + len(seen)) for name in distinct], pa.int32())
            if earlier + len(seen) > MAX_SAMPLES:
                raise InputError(table.path, f"the table is over the limit of {MAX_SAMPLES:,} samples")
            ends = {end: _positions(table, batch, end) for end in ("start", "stop")}
            yield pa.table(text | ends | {"sample": numbers.take(encoded.indices)})
        if table.repeated_header_line and not named:
            cause = "several outputs are concatenated, but no column Name says whose; give their folder instead"
            raise InputError(table.path, cause, table.place(table.repeated_header_line))
        self._samples += seen or [file_name]
        self._files += [table.path] * (len(self._samples) - earlier)
        self._concatenated |= len(seen) > 1
        self._renamed |= bool(seen) and file_name not in seen
        self.hitless_files += [] if seen else [file_name]

    def _keep_hits(self, batch: pa.Table) -> None:
        described = pc.binary_join_element_wise(batch["symbol"], batch["name"], batch["node"], "\t")
        encoded = described.combine_chunks().dictionary_encode()
        matches = np.array([self._genes_of(hit) for hit in encoded.dictionary.to_pylist()], dtype=bool)
        matches, kind = matches.reshape(-1, len(self.panel)), encoded.indices.to_numpy()
        relevant = np.flatnonzero((matches.sum(axis=1) > 0)[kind])
        rows, genes = np.nonzero(matches[kind[relevant]])
        hits = batch.take(relevant[rows]).to_pandas(use_threads=False)
        method = hits["method"].str.upper()
        ends = hits["start"], hits["stop"]
        placed = ends[0].notna() & ends[1].notna()
        # Without coordinates, a protein's identifier is its locus.
        sequence = hits["contig"].where(placed, "protein " + hits["protein"])
        kept = pd.DataFrame(
            {
                "sample": hits["sample"],
                "gene": genes.astype(np.int16),
                "sequence": pd.util.hash_pandas_object(sequence, index=False),
                "start": np.minimum(*ends).where(placed, 0),
                "stop": np.maximum(*ends).where(placed, 1),
                "fragment": method.str.startswith(("PARTIAL", "INTERNAL_STOP")),
            }
        )
        self._hits.append(kept[~hits["subtype"].str.upper().str.startswith("POINT") & ~method.str.startswith("POINT")])

    def counts(self, fragments: Fragments) -> pd.DataFrame:
        """`sample_id` and the copies of each gene, indexed by file."""
        shape = (len(self.panel), len(self._samples))
        whole, fragmented = np.zeros(shape), np.zeros(shape, dtype=bool)
        if self._hits:
            hits = pd.concat(self._hits, ignore_index=True)
            pieces, loci = hits[hits["fragment"]], _distinct_loci(hits[~hits["fragment"]])
            fragmented[pieces["gene"], pieces["sample"]] = True
            np.add.at(whole, (loci["gene"], loci["sample"]), 1)
        columns = {gene.name: copies(gene, whole[i], fragmented[i], fragments) for i, gene in enumerate(self.panel)}
        return pd.DataFrame({"sample_id": pd.array(self._samples, dtype="str")} | columns, index=self._files)


def _positions(table: Table, batch: pa.Table, label: str) -> pa.Array:
    """Coordinates as floats, null where there are none."""
    if label not in batch.column_names:
        return pa.nulls(len(batch), pa.float64())
    if pc.all(pc.ascii_is_decimal(batch[label])).as_py():
        return batch[label].cast(pa.float64())
    # R writes 100000 as 1e+05, and a spreadsheet may add separators.
    return pa.array(cells.positions(table, batch.select([label, LINE]).to_pandas().set_index(LINE)[label]))


def _distinct_loci(hits: pd.DataFrame) -> pd.DataFrame:
    """Drop a hit that lies mostly within the one before it: equally good alleles are printed once each."""
    place = ["sample", "gene", "sequence"]
    hits = hits.sort_values([*place, "start", "stop"])
    overlaps = (hits["start"] + hits["stop"]) / 2 < hits["stop"].shift()
    return hits[~(hits.duplicated(place) & overlaps)]
