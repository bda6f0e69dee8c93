"""Copies of each panel gene per sample, from a table of counts or from a genotyper's own output."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import chain
from pathlib import Path

import numpy as np
import pandas as pd

from evalkit.errors import InputError, examples, quoted
from evalkit.finding import Finding
from evalkit.inputs import cells
from evalkit.inputs.alleles import ENTRY, Alleles
from evalkit.inputs.cells import typing
from evalkit.inputs.files import files_in, named_as_side_files, refuse_shared_names, result_files, samples_by_file
from evalkit.inputs.freshness import cached_by_content
from evalkit.inputs.gene_data import alleles_column, family_copies, positive_members, strongest
from evalkit.inputs.hits import SYMBOL_COLUMNS, HitCounter, is_hamronized, refuse_other_tools
from evalkit.inputs.kleborate import FIRST_KEYS, FRAGMENT_COLUMNS, read_kleborate, whole_copy_columns
from evalkit.inputs.panel import DEFAULT_PANEL, Fragments, Panel, is_symbol, panel_path, plain_gene, read_panel
from evalkit.inputs.samples import (
    KEYS,
    TYPING_COLUMNS,
    Matching,
    is_among,
    key_columns,
    keyed_rows,
    read_genotyped,
    reconcile,
)
from evalkit.inputs.table import LINE, Table, plain_name
from evalkit.inputs.yaml_file import located

COUNTS, KLEBORATE = "table of counts", "Kleborate output"
AMRFINDER, HAMRONIZED = "AMRFinderPlus output", "hAMRonization output"
NO_SAMPLE_LIST = Finding(
    "serious",
    "no_sample_list",
    "",
    "A concatenation of hits has no row for a sample without hits, so such samples count as missing, not negative.",
    "List the samples that were run, with --samples or the key `samples`.",
)


@dataclass(frozen=True)
class Genotypes:
    """`rows` are `keyed_rows` with `species`, `st`, and the copies and alleles of each of `genes`."""

    path: Path
    kind: str
    rows: pd.DataFrame
    header: tuple[str, ...]
    columns_read: frozenset[str]
    # Every name that could be a gene's: the columns of a table of counts, or the symbols of hits.
    names: tuple[str, ...]
    alleles: Alleles
    genes: tuple[str, ...] = ()
    findings: tuple[Finding, ...] = ()
    # In a table of counts, the columns that make up each gene.
    members: dict[str, list[str]] = field(default_factory=dict)
    # The program behind hAMRonization output.
    tool: str = ""
    # Where fragments cannot be told from whole genes, two hits need not be two copies.
    counts_copies: bool = True


def open_genotypes(path: Path, *, header_optional: bool = False) -> Table:
    try:
        table = Table(path, (*KEYS, *SYMBOL_COLUMNS), header_optional=header_optional)
    except InputError:
        refuse_other_tools(path)
        raise
    if not table.has(*SYMBOL_COLUMNS):
        refuse_other_tools(path)
    return table


def kind_of(table: Table, panel: Panel) -> str:
    if table.has(*SYMBOL_COLUMNS):
        return HAMRONIZED if is_hamronized(table) else AMRFINDER
    if not whole_copy_columns(table.names):
        return COUNTS
    # Kleborate has columns named after genes too, but those of a panel were added to it by hand.
    counted = any(table.has(gene.name, *gene.truth_columns) for gene in panel if not gene.discovered)
    return COUNTS if counted else KLEBORATE


def data_columns(table: Table) -> list[str]:
    """The columns that say something of the samples, and do not name or type them."""
    naming = {*KEYS, *map(plain_name, chain(*TYPING_COLUMNS.values())), ""}
    return [column for column in table.header if plain_name(column) not in naming]


def members_in(table: Table, columns: list[str], panel: Panel) -> dict[str, list[str]]:
    """Those of the columns that belong to each gene that has any."""

    def holds_counts(column: str) -> bool:
        batch = next(table.batches({"cells": (column,)}), None)
        table.columns_read.discard(column)
        return batch is not None and cells.look_like_counts(batch["cells"].to_pandas())

    def is_label(column: str, own: list[str]) -> bool:
        """Whether a column is text, such as the allele under `KPC`, beside counts under the same name, `blaKPC`."""
        twins = [other for other in own if plain_gene(other) == plain_gene(column)]
        return len(twins) > 1 and not holds_counts(column) and any(map(holds_counts, twins))

    members = {gene.name: own for gene in panel if (own := list(filter(gene.takes, columns)))}
    members = {name: [column for column in own if not is_label(column, own)] for name, own in members.items()}
    taken = {plain_gene(column) for own in members.values() for column in own}
    # Counts under a gene's name and some more words may be that gene's, and a family without them would be wrong.
    for column in (column for column in columns if plain_gene(column) not in taken):
        stems = [column[: words.start()] for words in re.finditer(r"[_. ](?=\D{2,}$)", column)]
        stems = [stem for stem in stems if any(gene.takes(stem) for gene in panel)]
        if stems and not taken & set(map(plain_gene, stems)) and holds_counts(column):
            cause = f"the column {quoted(column)} may hold the copies of {stems[0]}"
            raise InputError(table.path, f"{cause}; call it {stems[0]} if it does, and remove it if not", "header")
    return members


def whole_copies(
    table: Table, text: pd.DataFrame, panel: Panel, members: dict[str, list[str]], *, is_truth: bool
) -> dict[str, pd.Series]:
    """The members' columns as counts, for truth and calls alike."""
    copies = {}
    for gene in panel:
        for column in members.get(gene.name, ()):
            values = cells.counts(table, text[column], presence=gene.mode == "presence" or gene.assumed)
            # TRUE is no number of copies. Only a truth without any higher count is safe, being presence-only.
            if gene.mode != "presence" and text[column].dtype == "str" and (not is_truth or values.max() > 1):
                values = values.mask(text[column].str.lower().isin(list(cells.PRESENCE_WORDS)))
            copies[column] = values
    if not any(values.eq(0).any() for values in copies.values()) and any(v.hasnans for v in copies.values()):
        _refuse_pivot_table(Table(table.path, KEYS), list(copies))
    return copies


def _refuse_pivot_table(table: Table, genes: list[str]) -> None:
    """A pivot of hits has a blank for each 0, and reading those as unknown would drop every negative."""
    single = [column for column in data_columns(table) if table.has_once(column)]
    text = table.read(key_columns(table) | {column: (column,) for column in single})
    text = text[[column for column in single if column in genes or cells.look_like_counts(text[column])]]
    # R and pandas write their blanks as words, which in a handful of rows are as likely to be meant.
    blank = text.isin(["", "NA", "NaN", "nan"] if len(text) >= 10 else [""]).to_numpy()
    zeros = any(text[column].str.fullmatch(r"0([.,]0+)?|false|negative|absent", case=False).any() for column in text)
    if blank.sum() > blank.size / 3 and not zeros:
        raise InputError(
            table.path,
            f"no count is 0 and {blank.mean():.0%} of the cells are blank, as in a pivot table, where a blank means "
            "absent. Write 0 for a gene that is absent, and -1 for one that is unknown",
        )


def _read_counts(table: Table, panel: Panel, key: str | None) -> Genotypes:
    columns = data_columns(table)
    members = members_in(table, columns, panel)
    wanted = {column: (column,) for column in chain(*members.values())}
    text = table.read(key_columns(table, key, FIRST_KEYS) | TYPING_COLUMNS | wanted, numeric=wanted)
    copies, genes = whole_copies(table, text, panel, members, is_truth=True), {}
    for gene in (gene for gene in panel if gene.name in members):
        # As in the calls, a member with no value in any row is set aside.
        usable = {column: copies[column].to_numpy() for column in members[gene.name] if copies[column].notna().any()}
        genes[gene.name] = family_copies(gene, list(usable.values()), len(text))
        genes[alleles_column(gene)] = positive_members(len(text), usable)
    keys = {name: text[name] for name in ("sample_id", "biosample") if name in text}
    rows = keyed_rows(table, pd.DataFrame(keys | typing(text) | genes | {ENTRY: text.index}))
    read = frozenset(table.columns_read)
    others = [column for column in columns if column not in copies and is_symbol(column) and table.has_once(column)]
    carried = [(own.index[own > 0], own[own > 0]) for own in copies.values()]
    parts = [(kind, *pair) for kind, pair in enumerate(carried)]
    parts += [(len(copies) + others.index(name), *pair) for name, *pair in _carriers(table, key, others)]
    entries = [
        pd.DataFrame({"entry": np.array(lines), "kind": kind, "copies": np.array(n)}) for kind, lines, n in parts
    ]
    names = [*copies, *others]
    takers = [[gene for gene, own in members.items() if name in own] for name in names]
    alleles = Alleles(
        pd.concat([pd.DataFrame(columns=["entry", "kind", "copies"], dtype=int), *entries]), names, takers
    )
    return Genotypes(table.path, COUNTS, rows, tuple(table.header), read, tuple(columns), alleles, members=members)


def _carriers(table: Table, key: str | None, columns: list[str]) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
    """Each column with its carriers' lines and copies. No score rests on them, so nothing is refused."""
    copies_in = cache(lambda texts: cells.plausible_copies(pd.Series(texts, dtype="str")).to_numpy())
    wanted = key_columns(table, key, FIRST_KEYS) | {column: (column,) for column in columns}
    for batch in table.batches(wanted, coded=columns) if columns else ():
        for column in columns:
            coded = batch[column].combine_chunks()
            copies = copies_in(tuple(coded.dictionary.to_pylist()))[coded.indices]
            yield column, batch[LINE].to_numpy()[copies > 0], copies[copies > 0]


@cached_by_content
def read_measured(path: Path, panel: Panel, key: str | None = None) -> pd.DataFrame:
    """`keyed_rows` with real-valued copy numbers for the genes that were measured."""
    table = Table(path, KEYS)
    members = members_in(table, data_columns(table), panel)
    if not members:
        table.require(*(gene.name for gene in panel))
    wanted = {column: (column,) for column in chain(*members.values())}
    text = table.read(key_columns(table, key, FIRST_KEYS) | wanted, numeric=wanted)
    values = {column: cells.numbers(table, text[column]) for column in wanted}
    for column in wanted:
        cells.refuse(table, text[column], values[column] < 0, "is a negative copy number")
    genes = {
        gene.name: strongest(gene, [values[column].to_numpy() for column in members[gene.name]])
        for gene in panel
        if gene.name in members
    }
    rows = pd.DataFrame(dict(text.drop(columns=list(wanted))) | genes)
    return cells.collapse(keyed_rows(table, rows), path)


@cached_by_content
def read_genotypes(
    paths: tuple[Path, ...],
    panel: Panel,
    samples: Path | None = None,
    fragments: Fragments = "unknown",
    names: Matching = None,
    key: str | None = None,
    *,
    panel_only: bool = False,
) -> Genotypes:
    """Read files or folders of one kind. `samples` lists who was run, for a concatenation of hits."""
    source = paths[0]
    files = list(dict.fromkeys(file for path in paths for file in result_files(path)))
    # A run that failed leaves an empty file, which makes a missing sample and not a negative one.
    failed = {file for file in files if file.stat().st_size == 0} - set(paths)
    tables = _tables([file for file in files if file not in failed], paths, panel)
    first = next(tables, None)
    if first is None:
        for file in files_in(source)[:20]:
            refuse_other_tools(file)
        raise InputError(source, "the folder holds no output of AMRFinderPlus, Kleborate or hAMRonization")
    kind = kind_of(first, panel)
    if kind == COUNTS:
        if len(files) > 1:
            raise InputError(first.path, "this is not a genotyper's output, which alone may come in several files")
        found = _read_counts(first, panel, key)
    else:
        if kind == KLEBORATE:
            found = _read_kleborate(first, tables, panel, fragments, source, key)
        else:
            counter = HitCounter(panel, key, panel_only=panel_only)
            for table in chain([first], tables):
                counter.read(table)
            side_files = named_as_side_files(files)
            counter.drop_side_files(side_files)
            found = _from_hits(first, counter, sorted(failed - side_files), paths, samples, fragments, names)
        found = _without_unmatched_genes(found, panel)
    rows = cells.collapse(found.rows, source).rename_axis(None)
    return replace(found, path=source, rows=rows, genes=tuple(gene.name for gene in panel if gene.name in rows))


def _tables(files: list[Path], paths: tuple[Path, ...], panel: Panel) -> Iterator[Table]:
    """The files as tables of one kind, without the hAMRonization copies that lie beside a tool's own output."""
    kind, copies, given = None, [], set(paths)
    for file in files:
        # A workbook's first bytes do not show what it holds, so one in a folder may be no table of samples at all.
        table = open_genotypes(file, header_optional=file.suffix.lower() == ".xlsx" and file not in given)
        own = kind_of(table, panel)
        if file not in given and own == COUNTS:
            continue
        if own == HAMRONIZED and len(files) > 1:
            copies.append(table.path)
            continue
        kind = kind or own
        if own != kind:
            cause = f"the files before this one are {kind}, and this one is not; give each tool a folder of its own"
            raise InputError(table.path, cause)
        yield table
    if kind is None:
        yield from map(open_genotypes, copies)


def _read_kleborate(
    first: Table, others: Iterator[Table], panel: Panel, fragments: Fragments, source: Path, key: str | None
) -> Genotypes:
    rows, alleles, has_fragments = read_kleborate(chain([first], others), panel, fragments, source, key)
    finding = Finding(
        "warning",
        "no_fragments",
        "",
        "Kleborate's output lacks its lists of partial hits, so a gene that an assembly holds only in part counts "
        "as absent.",
        f"Keep the columns {' and '.join(FRAGMENT_COLUMNS)} in {source.name}.",
    )
    findings = () if has_fragments or fragments == "absent" else (finding,)
    header, read = tuple(first.header), frozenset(first.columns_read)
    return Genotypes(source, KLEBORATE, rows, header, read, tuple(alleles.names), alleles, findings=findings)


def _from_hits(
    first: Table,
    counter: HitCounter,
    failed: list[Path],
    paths: tuple[Path, ...],
    samples: Path | None,
    fragments: Fragments,
    names: Matching,
) -> Genotypes:
    """The counted hits, joined by the samples that have no row: negative if they were run, and otherwise unknown."""
    source, panel = paths[0], counter.panel
    if not counter.files:
        raise InputError(source, "this is the report of `--mutation_all`; give AMRFinderPlus's main output")
    refuse_shared_names({f.path: min(f.samples) for f in counter.files if f.named and len(f.samples) == 1})
    owners = samples_by_file([file.path for file in counter.files] + failed, paths)
    # `hamronize` leaves an empty file for a sample without hits too, so only a list can say what one means.
    empty_may_be_negative = bool(failed) and is_hamronized(first)
    lacks_negatives = counter.is_concatenation(owners) or empty_may_be_negative
    owners = counter.spelt_as_in_rows(owners)

    hitless = [file.path for file in counter.files if not file.samples]
    negatives = _without_hits([owners[file] for file in hitless], panel, 0.0).set_axis(hitless)
    rows, carried = counter.counts(fragments, owners)
    rows = cells.collapse(pd.concat([rows, negatives]), source, "files")
    unknown = _without_hits([] if empty_may_be_negative else [owners[file] for file in failed], panel, np.nan)
    rows = pd.concat([rows, unknown]).drop_duplicates("sample_id", ignore_index=True)

    findings = []
    if samples is None and lacks_negatives:
        findings.append(NO_SAMPLE_LIST)
    elif samples and not any(samples.samefile(path) for path in paths):
        # Where each sample has a file of its own, one without a file was not run.
        is_negative = lacks_negatives or len(counter.files) == 1
        rows, findings = _with_listed_samples(rows, source, samples, panel, names, are_negative=is_negative)
    if not counter.has_fragments:
        fact = "The hits do not say which of them are partial, so a fragment of a gene counts as the gene."
        advice = f"Where that matters, replace {source.name} by output that gives each hit's method or coverage."
        findings.append(Finding("warning", "no_fragments", "", fact, advice))
    alleles = {column: "category" for column in map(alleles_column, counter.panel) if column in rows}
    return Genotypes(
        source,
        HAMRONIZED if is_hamronized(first) else AMRFINDER,
        keyed_rows(first, rows.astype(alleles).copy().assign(**typing(rows))),
        tuple(first.header),
        frozenset(first.columns_read),
        tuple(sorted(counter.symbols)),
        carried,
        findings=tuple(findings),
        tool=", ".join(counter.tools),
        counts_copies=counter.has_fragments,
    )


def _without_hits(samples: Iterable[str], panel: Panel, copies: float) -> pd.DataFrame:
    return pd.DataFrame({"sample_id": pd.array(list(samples), dtype="str")} | {gene.name: copies for gene in panel})


def _with_listed_samples(
    rows: pd.DataFrame, source: Path, samples: Path, panel: Panel, names: Matching, *, are_negative: bool
) -> tuple[pd.DataFrame, list[Finding]]:
    """The rows, with one for each listed sample that has no hit, and no counts where the genotyping failed."""
    listed, rows = reconcile([(samples, read_genotyped(samples, rows["sample_id"])), (source, rows)], names)
    absent = listed[~is_among(listed["sample_id"], rows["sample_id"])]
    unlisted = rows.loc[~is_among(rows["sample_id"], listed["sample_id"]), "sample_id"]
    if len(absent) == len(listed):
        cause = f"none of its samples ({examples(listed['sample_id'])}) is among the hits' ({examples(unlisted)})"
        raise InputError(samples, f"{cause}; list them under the names that the hits use")
    added = _without_hits(absent["sample_id"], panel, 0.0 if are_negative else np.nan)
    rows = pd.concat([rows, added], ignore_index=True)
    did_fail = is_among(rows["sample_id"], listed.loc[~listed["passed"], "sample_id"])
    rows.loc[did_fail, rows.columns.drop("sample_id")] = np.nan
    negative = absent.loc[absent["passed"], "sample_id"]
    if are_negative and len(unlisted) and len(negative):
        return rows, [_unlisted_hits(samples, unlisted, negative)]
    return rows, []


def _unlisted_hits(samples: Path, unlisted: pd.Series, negative: pd.Series) -> Finding:
    return Finding(
        "warning",
        "unlisted_hits",
        "",
        f"The list of genotyped samples lacks {len(unlisted):,} of those with hits, while {len(negative):,} on it "
        "have no hit and count as negative.",
        f"Check that those in {samples.name} ({examples(negative)}) are not the others ({examples(unlisted)}) "
        "under other names.",
    )


def _without_unmatched_genes(found: Genotypes, panel: Panel) -> Genotypes:
    """A gene of the user's that matches no hit may be misspelt, so it is unknown and not 0."""
    own = (gene for gene in panel if not gene.familiar and gene.name in found.rows)
    unmatched = [g for g in own if not found.rows[g.name].gt(0).any() and not any(map(g.takes, found.names))]
    findings = found.findings
    if named := ", ".join(gene.name for gene in unmatched if not gene.discovered):
        fact = f"In the {found.kind}, no hit matches {named}, which therefore cannot be counted."
        findings += (
            Finding("warning", "no_hit_matches", named, fact, "Check the panel's symbols against the tool's."),
        )
    return replace(found, rows=found.rows.drop(columns=[gene.name for gene in unmatched]), findings=findings)


def convert(
    paths: tuple[Path, ...],
    *,
    panel: str | None = None,
    samples: Path | None = None,
    fragments: Fragments = "unknown",
    names: Matching = None,
) -> tuple[pd.DataFrame, list[str]]:
    """Native output as `sample_id` and a column for each gene of a panel, and the warnings that go with it."""
    genes = read_panel(panel_path(panel or DEFAULT_PANEL, Path.cwd()))
    paths = tuple(located(path, Path()) for path in paths)
    found = read_genotypes(paths, genes, samples and located(samples, Path()), fragments, names, panel_only=True)
    explained = [name for finding in found.findings for name in finding.genes.split(", ") if name]
    if not found.genes and not explained:
        expected = "a genotyper's output" if found.kind == COUNTS else "all of Kleborate's columns"
        raise InputError(paths[0], f"no gene of the panel can be counted; expected {expected}")
    warnings = [finding.text for finding in found.findings]
    if lacking := [gene.name for gene in genes if gene.name not in (*found.genes, *explained)]:
        warnings.insert(0, f"The file lacks the columns needed to count {', '.join(lacking)}.")
    table = found.rows.reindex(columns=["sample_id", *(gene.name for gene in genes)])
    return table.reset_index(drop=True), warnings
