"""Tables with a row for each hit, streamed into counts per sample: AMRFinderPlus, its exports, and hAMRonization."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from evalkit.errors import InputError, examples, quoted
from evalkit.inputs import cells
from evalkit.inputs.alleles import ENTRY, Alleles
from evalkit.inputs.files import first_bytes
from evalkit.inputs.gene_data import alleles_column, copies_from_hits, joined_names
from evalkit.inputs.panel import Fragments, Gene, Panel, is_variant
from evalkit.inputs.samples import BIOSAMPLE_COLUMNS, key_of
from evalkit.inputs.table import LINE, MAX_SAMPLES, Table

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
HAMRONIZED = {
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
OTHER, WHOLE, FRAGMENT, DOUBTFUL = range(4)
NO_HITS = pd.DataFrame(
    np.empty(0, [("entry", "i4"), ("kind", "i4"), ("sequence", "u8"), ("start", "f8"), ("stop", "f8")])
)


# A heading that gives away each tool that hAMRonization reads, and the options that `hamronize` needs for it.
OTHER_TOOLS = {
    "abricate": (rb"%COVERAGE", ""),
    "rgi": (rb"Best_Hit_ARO|ARO Term", " --input_file_name SAMPLE"),
    "ariba": (rb"ariba_ref_name", " --input_file_name SAMPLE --reference_database_name NAME"),
    "srst2": (rb"\WDB\Wgene\Wallele\W", " --input_file_name SAMPLE"),
    "staramr": (rb"Isolate ID\WGene\W", ""),
    "kmerresistance": (rb"#Template\WScore", " --input_file_name SAMPLE"),
    "deeparg": (rb"#ARG\Wquery-start", " --input_file_name SAMPLE"),
    "resfinder": (rb'Resistance gene\WIdentity|"type": *"software_result"', ""),
}


def refuse_other_tools(path: Path) -> None:
    start = first_bytes(path) or b""
    for tool, (heading, options) in OTHER_TOOLS.items():
        if re.search(heading, start):
            versions = " --analysis_software_version VERSION --reference_database_version VERSION"
            arguments = "RESULTS.json" if tool == "resfinder" else f"{path.name}{options}{versions}"
            command = f"hamronize {tool} {arguments} --output hits.tsv"
            raise InputError(path, f"this is {tool}'s own output; give it in hAMRonization's format: `{command}`")


def is_hamronized(table: Table) -> bool:
    return table.has("analysis_software_name")


def _is_fragment(method: str) -> bool:
    return method.upper().startswith(("PARTIAL", "INTERNAL_STOP"))


def judge_hit(gene: Gene, symbol: str, name: str, node: str, closest: str, subtype: str, method: str) -> int:
    """What a hit is to one gene: a WHOLE copy, a FRAGMENT, DOUBTFUL for want of detail, or some OTHER gene."""
    is_fragment = _is_fragment(method)
    if gene.takes(symbol, name, node):
        return FRAGMENT if is_fragment else WHOLE
    # A fragment may bear the name of any wider group, as `aac(6')-Ib` or `bla`.
    if is_fragment and closest.upper() not in ("", "NA"):
        return FRAGMENT if gene.takes(closest.split()[-1], f"{name} {closest}", node) else OTHER
    # An inexact hit bears only the name of its family, of which this gene may be one allele.
    if not any(is_variant(own, (symbol,)) for own in gene.symbols) or gene.takes(symbol):
        return OTHER
    family = re.search(r"(\S+) family", name)
    if family and not any(is_variant(own, (family[1],)) for own in gene.symbols):
        return OTHER
    # A whole hit that was described, and not as this gene, is a new allele.
    return OTHER if name and method and not is_fragment else DOUBTFUL


@dataclass
class HitFile:
    """What was learnt about the samples of one file."""

    path: Path
    named: bool
    # Each sample's number, under its name; or under the file's own, where the rows name no sample.
    samples: dict[str, int] = field(default_factory=dict)
    has_genes: bool = False
    has_wild_types: bool = False


class HitCounter:
    """Keeps the samples seen, and a few numbers for each hit: with `panel_only`, for those to the panel's genes."""

    def __init__(self, panel: Panel, key: str | None, *, panel_only: bool) -> None:
        self.panel, self.key, self.panel_only = panel, key, panel_only
        self.files: list[HitFile] = []
        self.tools: set[str] = set()
        self.symbols: set[str] = set()
        self.has_fragments = True
        # A sample is counted apart in each file that has it, so that two assemblies never add up.
        self._n_samples = 0
        self._waiting: list[pa.Table] = []
        self._rows_waiting = 0
        self._hits: list[pd.DataFrame] = []
        # Each description's number, or -1 where it is not kept; and for each number, its name and verdicts.
        self._kinds: dict[str, int] = {}
        self._names: list[str] = []
        self._is_whole: list[bool] = []
        self._verdicts: list[list[int]] = []

    def read(self, table: Table) -> None:
        key = key_of(table, self.key, FIRST_KEYS)
        _require_columns(table, named=key is not None)
        file = HitFile(table.path, named=key is not None)
        columns = COLUMNS | (HAMRONIZED if is_hamronized(table) else {}) | ({"sample": (key,)} if key else {})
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

    def drop_side_files(self, named_as_such: set[Path]) -> None:
        """The report of `--mutation_all` lists every position that was looked at, and no gene."""
        self.files = [
            file for file in self.files if file.has_genes or not (file.has_wild_types or file.path in named_as_such)
        ]

    def is_concatenation(self, owners: dict[Path, str]) -> bool:
        """Whether a sample without hits may have left no trace."""
        first = self.files[0]
        if len(self.files) == 1 and first.named and len(first.samples) == 1:
            # A file of one sample is named after it.
            return not all(map(owners[first.path].startswith, first.samples))
        return any(len(file.samples) > 1 for file in self.files)

    def spelt_as_in_rows(self, owners: dict[Path, str]) -> dict[Path, str]:
        """Each file's sample, without what the files' names add to the names in their rows, such as `_amr`."""
        additions = set()
        for file in self.files:
            for name in file.samples if file.named else ():
                before, found, after = owners[file.path].partition(name)
                if found:
                    additions.add((before, after))

        def shortest(owner: str) -> str:
            fitting = (pair for pair in additions if owner.startswith(pair[0]) and owner.endswith(pair[1]))
            names = (owner.removeprefix(before).removesuffix(after) for before, after in fitting)
            return min(names, key=len, default=owner)

        return {path: shortest(owner) for path, owner in owners.items()}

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
                file.samples[name] = self._n_samples
                self._n_samples += 1
        if self._n_samples > MAX_SAMPLES:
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
        """The number of a hit's description. A mutation is no gene, and nor is a row that only names its sample."""
        if description not in self._kinds:
            self._kinds[description] = -1
            symbol, *_, subtype, method = fields = description.split(BETWEEN_FIELDS)[:6]
            if symbol in ("", "NA") or re.search("^point|variant", subtype, re.I) or method.upper().startswith("POINT"):
                return -1
            self.symbols.add(symbol)
            self.has_fragments &= bool(method)
            verdicts = [judge_hit(gene, *fields) for gene in self.panel]
            if any(verdicts) or not self.panel_only:
                self._kinds[description] = len(self._names)
                self._names.append(symbol)
                self._is_whole.append(not _is_fragment(method))
                self._verdicts.append(verdicts)
        return self._kinds[description]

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

    def counts(self, fragments: Fragments, owners: dict[Path, str]) -> tuple[pd.DataFrame, Alleles]:
        """`sample_id` and each gene's copies, indexed by file, for the samples that have a row; and their alleles."""
        if self._waiting:
            self._keep_hits()
        hits, n, columns = pd.concat([NO_HITS, *self._hits], ignore_index=True), self._n_samples, {}
        verdicts = np.array(self._verdicts, np.int8).reshape(len(self._names), len(self.panel))
        by_kind, symbols = hits.groupby("kind").indices, pd.Categorical(self._names)

        def judged(gene: int, verdict: int) -> pd.DataFrame:
            rows = [by_kind[kind] for kind in np.flatnonzero(verdicts[:, gene] == verdict)]
            return hits.iloc[np.sort(np.concatenate(rows)) if rows else []]

        for number, gene in enumerate(self.panel):
            loci = _distinct_loci(judged(number, WHOLE))
            whole, fragmented, doubtful = (
                np.bincount(own["entry"], minlength=n)
                for own in (loci, judged(number, FRAGMENT), judged(number, DOUBTFUL))
            )
            copies = copies_from_hits(gene, whole, fragmented > 0, fragments)
            columns[gene.name] = np.where((doubtful > 0) & (copies == 0), np.nan, copies)
            columns[alleles_column(gene)] = joined_names(n, _alleles(loci.assign(symbol=symbols[loci["kind"]]), n))
        paths = [file.path for file in self.files for _ in file.samples]
        names = [name if file.named else owners[file.path] for file in self.files for name in file.samples]
        numbers = [number for file in self.files for number in file.samples.values()]
        kept = {column: values[numbers] for column, values in columns.items()}
        rows = pd.DataFrame({"sample_id": pd.array(names, dtype="str"), ENTRY: numbers} | kept, index=paths)

        hits = NO_HITS if self.panel_only else hits
        is_whole = np.array(self._is_whole, bool)[hits["kind"]]
        # Loci are told apart within each allele.
        loci = _distinct_loci(
            hits.assign(sequence=hits["sequence"] + symbols.codes[hits["kind"]].astype("u8"))[is_whole]
        )
        carried = pd.concat([loci.assign(copies=1), hits[~is_whole].assign(copies=0)])[["entry", "kind", "copies"]]
        genes = [
            [self.panel[gene].name for gene in np.flatnonzero(own)] for own in np.isin(verdicts, (WHOLE, FRAGMENT))
        ]
        return rows, Alleles(carried, self._names, genes)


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
        if not re.search(HEADING_WORDS, name):
            values = {
                value for batch in table.batches({"cell": [name]}) for value in batch["cell"].unique().to_pylist()
            }
            if len(values) > 1:
                cause = f"the column {quoted(column)} may name several samples ({examples(sorted(values))})"
                raise InputError(table.path, f"{cause}; call it Name if it does, and remove it if not", "header")


def _numbers(table: Table, batch: pa.Table, label: str) -> pa.Array:
    """Coordinates or percentages as floats, null where there are none."""
    if label not in batch.column_names:
        return pa.nulls(len(batch), pa.float64())
    if pc.all(pc.ascii_is_decimal(batch[label])).as_py():
        return batch[label].cast(pa.float64())
    # R writes 100000 as 1e+05, and a spreadsheet may add separators.
    read = cells.positions if label in ("start", "stop") else cells.numbers
    return pa.array(read(table, batch.select([label, LINE]).to_pandas().set_index(LINE)[label]))


def _distinct_loci(hits: pd.DataFrame) -> pd.DataFrame:
    """Drop a hit that lies mostly within the one before it: equally good alleles are printed once each."""
    place = ["entry", "sequence"]
    hits = hits.sort_values([*place, "start", "stop"])
    overlaps = (hits["start"] + hits["stop"]) / 2 < hits["stop"].shift()
    return hits[~(hits.duplicated(place) & overlaps)]


def _alleles(loci: pd.DataFrame, n: int) -> Iterator[tuple[np.ndarray, list[str]]]:
    """Parts for `joined_names`: each sample's first allele, then each one's second, and so on."""
    alleles = loci.drop_duplicates(["entry", "symbol"]).sort_values("symbol")
    for _, nth in alleles.groupby(alleles.groupby("entry").cumcount()):
        codes, symbols = pd.factorize(nth["symbol"])
        part = np.zeros(n, dtype=np.int64)
        part[nth["entry"]] = codes + 1
        yield part, ["", *symbols]
