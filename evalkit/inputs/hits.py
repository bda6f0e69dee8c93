"""Tables with a row for each hit, streamed: AMRFinderPlus, its exports, and hAMRonization."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from evalkit.errors import InputError, examples, quoted
from evalkit.finding import Finding
from evalkit.inputs import cells
from evalkit.inputs.alleles import ENTRY
from evalkit.inputs.files import named_as_side_files, refuse_shared_names, samples_by_file, without_suffixes
from evalkit.inputs.native import HAMRONIZED, NEGATIVE, NO_HITS, Hit, Native
from evalkit.inputs.panel import Panel, usual_name
from evalkit.inputs.samples import BIOSAMPLE_COLUMNS, is_among, key_of, keyed_rows
from evalkit.inputs.table import LINE, MAX_SAMPLES, Table, naming

# In EBI's export, `gene_symbol` is the annotation's own label, so AMRFinderPlus's symbol must go first.
SYMBOL_COLUMNS = ("amr_element_symbol", "Element symbol", "Gene symbol")
FIRST_KEYS = ("name", "input_file_name", "sample_id", "sample", *BIOSAMPLE_COLUMNS)
COLUMNS = {
    "symbol": SYMBOL_COLUMNS,
    "name": ("Element name", "Sequence name", "element_symbol_name", "gene_name"),
    "node": ("Hierarchy node",),
    "closest": ("Closest reference name", "Name of closest sequence"),
    "subtype": ("Subtype", "Element subtype", "genetic_variation_type"),
    "method": ("Method",),
    "protein": ("Protein id", "Protein identifier", "Protein"),
    "contig": ("Contig id", "Contig", "region", "input_sequence_id"),
    "start": ("Start", "region_start", "input_gene_start"),
    "stop": ("Stop", "region_end", "input_gene_stop"),
}
HAMRONIZED_COLUMNS = {
    "tool": ("analysis_software_name",),
    "coverage": ("coverage_percentage",),
    "identity": ("sequence_identity",),
}
# The columns that say what a hit is, as against where it lies.
DESCRIPTION = ("symbol", "name", "node", "closest", "subtype", "method")
BETWEEN_FIELDS = "\x1f"
# Words that the headings of AMRFinderPlus have, and that of a column of samples would not.
HEADING_WORDS = (
    "protein|contig|start|stop|strand|symbol|element|sequence_name|scope|type|class|method|length|reference|closest|"
    "hmm|node"
)
MIN_COVERAGE, MIN_IDENTITY = 90, 80
MAX_HIT_ROWS = 300_000_000
BATCH_ROWS = 100_000
NO_SAMPLE_LIST = Finding(
    "serious",
    "no_sample_list",
    "",
    "A concatenation of hits has no row for a sample without hits, so such samples count as missing, not negative.",
    "List the samples that were run, with --samples or the key `samples`.",
)


def is_hamronized(table: Table) -> bool:
    return table.has("analysis_software_name")


def read_hits(
    tables: Iterable[Table],
    kind: str,
    paths: tuple[Path, ...],
    files: list[Path],
    failed: set[Path],
    only: Panel | None,
) -> Native:
    """The hits of the `files` for which `paths` stand. Those that `failed` are empty, and are not among `tables`."""
    reader, source, side_files = HitReader(only), paths[0], named_as_side_files(files)
    for table in tables:
        reader.read(table)
    # The report of `--mutation_all` lists every position that was looked at, and no gene.
    read = [file for file in reader.files if file.has_genes or not (file.has_wild_types or file.path in side_files)]
    if not read:
        raise InputError(source, "this is the report of `--mutation_all`; give AMRFinderPlus's main output")
    refuse_shared_names({file.path: min(file.samples) for file in read if file.named and len(file.samples) == 1})
    empty = sorted(failed - side_files)
    owners = samples_by_file([file.path for file in read] + empty, paths)
    findings = []
    # `hamronize` leaves an empty file for a sample without hits too, so only a list can say what one means.
    if _is_concatenation(read, owners) or (empty and kind == HAMRONIZED):
        findings.append(NO_SAMPLE_LIST)
    owners = _spelt_as_in_rows(read, owners) if any(file.named for file in read) else without_suffixes(owners)

    entries: list[tuple[Path, str, float]] = []
    for file in read:
        own = file.samples.items() if file.named else [(owners[file.path], entry) for entry in file.samples.values()]
        entries += [(file.path, *sample) for sample in own or [(owners[file.path], NEGATIVE)]]
    entries += [(file, owners[file], np.nan) for file in empty if kind != HAMRONIZED]
    rows = pd.DataFrame(entries, columns=["file", "sample_id", ENTRY]).astype({ENTRY: float}).set_index("file")
    # A rerun that failed does not undo a result.
    rows = rows[rows[ENTRY].notna() | ~is_among(rows["sample_id"], rows.dropna()["sample_id"])]
    hits = reader.hits()
    if not reader.has_fragments:
        fact = "The hits do not say which of them are partial, so a fragment of a gene counts as the gene."
        advice = f"Where that matters, replace {source.name} by output that gives each hit's method or coverage."
        findings.append(Finding("warning", "no_fragments", "", fact, advice))
    rows = keyed_rows(table, rows.assign(**cells.typing(rows)))
    tool = ", ".join(reader.tools)
    return Native(source, kind, rows, reader.fates, hits, tuple(reader.kinds), reader.n_samples, tuple(findings), tool)


@dataclass
class HitFile:
    """What was learnt about the samples of one file."""

    path: Path
    named: bool
    # Each sample's number, under its name; or under the file's own, where the rows name no sample.
    samples: dict[str, int] = field(default_factory=dict)
    has_genes: bool = False
    has_wild_types: bool = False


def _is_concatenation(files: list[HitFile], owners: dict[Path, str]) -> bool:
    """Whether a sample without hits may have left no trace."""
    first = files[0]
    if len(files) == 1 and first.named and len(first.samples) == 1:
        # A file of one sample is named after it.
        return not all(map(owners[first.path].startswith, first.samples))
    return any(len(file.samples) > 1 for file in files)


def _spelt_as_in_rows(files: list[HitFile], owners: dict[Path, str]) -> dict[Path, str]:
    """Each file's sample, without what the files' names add to the names in their rows, such as `_amr`."""
    parts = (owners[file.path].partition(name) for file in files if file.named for name in file.samples)
    additions = {(before, after) for before, found, after in parts if found}

    def shortest(owner: str) -> str:
        fitting = (pair for pair in additions if owner.startswith(pair[0]) and owner.endswith(pair[1]))
        names = (owner.removeprefix(before).removesuffix(after) for before, after in fitting)
        return min(names, key=len, default=owner)

    return {path: shortest(owner) for path, owner in owners.items()}


class HitReader:
    """Keeps the samples seen and a few numbers for each hit, or `only` for those to some genes."""

    def __init__(self, only: Panel | None) -> None:
        self.only = only
        self.files: list[HitFile] = []
        self.fates: dict[str, str] = {}
        self.tools: set[str] = set()
        self.kinds: list[Hit] = []
        self.has_fragments = True
        # A sample is counted apart in each file that has it, so that two assemblies never add up.
        self.n_samples = 0
        self._waiting: list[pa.Table] = []
        self._rows_waiting = 0
        self._hits = [NO_HITS]
        # Each description's position among the kinds, or -1 where it is not kept.
        self._numbers: dict[str, int] = {}

    def read(self, table: Table) -> None:
        key = key_of(table, FIRST_KEYS)
        _require_columns(table, named=key is not None)
        file = HitFile(table.path, named=key is not None)
        columns = COLUMNS | (HAMRONIZED_COLUMNS if is_hamronized(table) else {})
        # The thousands of files in a folder mostly have one header.
        if table.fates.keys() - self.fates.keys():
            for candidates in columns.values():
                table.use(candidates, "read as native output")
            self.fates |= table.fates
        columns |= {"sample": (key,)} if key else {}
        # The part of a concatenation in which each sample began.
        parts: dict[str, int] = {}
        for batch in table.batches(columns):
            text = {name: batch[name] if name in batch.column_names else pa.repeat("", len(batch)) for name in COLUMNS}
            if is_hamronized(table):
                text |= self._as_amrfinder(table, batch, text)
            names = batch["sample"] if key else pa.chunked_array([pa.repeat(table.path.name, len(batch))])
            numbers = self._sample_numbers(table, file, names, batch[LINE].to_numpy(), parts)
            if not file.has_genes and len(batch):
                is_point = pc.or_(*(pc.starts_with(text[name], "POINT") for name in ("subtype", "method")))
                file.has_genes = not pc.all(is_point).as_py()
                file.has_wild_types |= pc.any(pc.match_substring(text["name"], "[WILDTYPE]")).as_py()
            ends = {end: _numbers(table, batch, end) for end in ("start", "stop")}
            self._waiting.append(pa.table(text | ends | {"entry": numbers}))
            self._rows_waiting += len(batch)
            if self._rows_waiting >= BATCH_ROWS:
                self._keep_hits()
        if table.repeated_headers and not key:
            cause = "several outputs are concatenated, but no column Name says whose; give their folder instead"
            raise InputError(table.path, cause, table.place(table.repeated_headers[0]))
        self.files.append(file)

    def _sample_numbers(
        self, table: Table, file: HitFile, names: pa.ChunkedArray, lines: np.ndarray, parts: dict[str, int]
    ) -> pa.Array:
        encoded = names.combine_chunks().dictionary_encode()
        distinct, codes = encoded.dictionary.to_pylist(), encoded.indices.to_numpy()
        if "" in distinct:
            line = lines[np.argmax(codes == distinct.index(""))]
            raise InputError(table.path, "a hit has no sample in the column of names", table.place(line))
        part = np.searchsorted(table.repeated_headers, lines)
        began = [parts.setdefault(*pair) for pair in zip(distinct, part[cells.first_appearances(codes)], strict=True)]
        again = np.flatnonzero(part != np.array(began, dtype=int)[codes])
        if len(again) and file.named:
            cause = f"the sample {quoted(distinct[codes[again[0]]])} starts again under a repeated header; keep one run"
            raise InputError(table.path, cause, table.place(lines[again[0]]))
        for name in distinct:
            if name not in file.samples:
                file.samples[name] = self.n_samples
                self.n_samples += 1
        if self.n_samples > MAX_SAMPLES:
            raise InputError(table.path, f"the table is over the limit of {MAX_SAMPLES:,} samples")
        return pa.array([file.samples[name] for name in distinct], pa.int32()).take(encoded.indices)

    def _as_amrfinder(self, table: Table, batch: pa.Table, text: dict[str, pa.Array]) -> dict[str, pa.Array]:
        """hAMRonization's columns in AMRFinderPlus's terms."""
        self.tools.update(tool.lower() for tool in batch["tool"].unique().to_pylist() if tool)
        if len(self.tools) > 1:
            cause = f"the hits of several tools ({examples(sorted(self.tools))}) cannot be one result; keep one tool's"
            raise InputError(table.path, cause)
        if "kleborate" in self.tools:
            raise InputError(table.path, "this is Kleborate's hAMRonization copy; give its main output")
        coverage, identity = (_numbers(table, batch, name) for name in ("coverage", "identity"))
        changed = {"method": pc.if_else(pc.less(coverage, MIN_COVERAGE), "PARTIAL", "WHOLE").fill_null("")}
        # These tools' symbol is that of a cluster or a family, and their name that of the allele.
        symbol = text["name"] if self.tools & {"srst2", "csstar"} else text["symbol"]
        # RGI's loose hits are named after distant relatives. AMRFinderPlus has its own cut-off for each family.
        distant = pc.less(identity, 0 if "amrfinderplus" in self.tools else MIN_IDENTITY).fill_null(False)
        return changed | {"symbol": symbol, "subtype": pc.if_else(distant, "distant variant", text["subtype"])}

    def _kind_of(self, description: str) -> int:
        if description not in self._numbers:
            self._numbers[description] = -1
            symbol, name, node, closest, subtype, method = description.split(BETWEEN_FIELDS)[:6]
            # A mutation is no gene, and nor is a row that only names its sample.
            if symbol in ("", "NA") or re.search("^point|variant", subtype, re.I) or method.upper().startswith("POINT"):
                return -1
            hit = Hit(usual_name(symbol), name, node, closest, method)
            self.has_fragments &= bool(method)
            if self.only is None or any(map(hit.verdict, self.only)):
                self._numbers[description] = len(self.kinds)
                self.kinds.append(hit)
        return self._numbers[description]

    def _keep_hits(self) -> None:
        batch = pa.concat_tables(self._waiting)
        self._waiting, self._rows_waiting = [], 0
        described = pc.binary_join_element_wise(*(batch[name] for name in DESCRIPTION), BETWEEN_FIELDS)
        encoded = described.combine_chunks().dictionary_encode()
        kinds = np.array(list(map(self._kind_of, encoded.dictionary.to_pylist())), np.int32)[encoded.indices]
        wanted = batch.select(["entry", "symbol", "contig", "protein", "start", "stop"])
        hits = wanted.filter(kinds >= 0).to_pandas(use_threads=False)
        ends = hits["start"], hits["stop"]
        placed = ends[0].notna() & ends[1].notna()
        # Without coordinates, a protein's identifier is its locus, and without that each allele has its own.
        protein = hits["protein"].mask(hits["protein"].isin(["", "NA"]), hits["symbol"])
        kept = {
            "entry": hits["entry"],
            "kind": kinds[kinds >= 0],
            "sequence": pd.util.hash_pandas_object(hits["contig"].where(placed, "protein " + protein), index=False),
            "start": np.minimum(*ends).where(placed, 0),
            "stop": np.maximum(*ends).where(placed, 1),
        }
        self._hits.append(pd.DataFrame(kept))

    def hits(self) -> pd.DataFrame:
        if self._waiting:
            self._keep_hits()
        return pd.concat(self._hits, ignore_index=True)


def _require_columns(table: Table, *, named: bool) -> None:
    table.max_rows = MAX_HIT_ROWS
    if not is_hamronized(table):
        # EBI's export never has a method. AMRFinderPlus's own output has lost it only by being cut down.
        if not table.has("amr_element_symbol"):
            table.require(*COLUMNS["method"])
        if not table.has(*COLUMNS["protein"]):
            for label in ("contig", "start", "stop"):
                table.require(*COLUMNS[label])
    if named:
        return
    # A column of samples under an unknown heading must not leave them all counted as one.
    for column, name in zip(table.header, table.names, strict=True):
        if name and not re.search(HEADING_WORDS, name):
            values = {
                value for batch in table.batches({"cell": [name]}) for value in batch["cell"].unique().to_pylist()
            }
            if len(values) > 1:
                cause = f"the column {quoted(column)} may name several samples ({examples(sorted(values))})"
                ways_on = f"set {naming('sample', column)} if it does, and {naming('ignore', column)} if not"
                raise InputError(table.path, f"{cause}; {ways_on}", "header")


def _numbers(table: Table, batch: pa.Table, label: str) -> pa.Array:
    """Coordinates or percentages as floats, null where there are none."""
    if label not in batch.column_names:
        return pa.nulls(len(batch), pa.float64())
    if pc.all(pc.ascii_is_decimal(batch[label])).as_py():
        return batch[label].cast(pa.float64())
    # R writes 100000 as 1e+05, and a spreadsheet may add separators.
    read = cells.positions if label in ("start", "stop") else cells.numbers
    return pa.array(read(table, batch.select([label, LINE]).to_pandas().set_index(LINE)[label]))
