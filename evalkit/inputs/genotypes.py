"""Copies of each panel gene per sample, from a table of counts or from a genotyper's own output."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from pathlib import Path

import numpy as np
import pandas as pd

from evalkit.errors import InputError, examples
from evalkit.finding import Finding
from evalkit.inputs.alleles import ENTRY
from evalkit.inputs.counts import COUNTS, Genotypes, holds_counts, read_counts
from evalkit.inputs.files import result_files
from evalkit.inputs.freshness import cached_by_content
from evalkit.inputs.hits import NO_SAMPLE_LIST, SYMBOL_COLUMNS, is_hamronized, read_hits
from evalkit.inputs.kleborate import read_kleborate, whole_copy_columns
from evalkit.inputs.native import AMRFINDER, HAMRONIZED, KLEBORATE, NEGATIVE, NO_MATCH, Native
from evalkit.inputs.other_tools import refuse_other_tools
from evalkit.inputs.panel import DEFAULT_PANEL, Fragments, Panel, is_symbol, panel_path, read_panel
from evalkit.inputs.samples import KEYS, Matching, data_columns, is_among, read_genotyped, reconcile, require_headings
from evalkit.inputs.study_file import USUAL, Headings
from evalkit.inputs.table import Table, plain_name
from evalkit.inputs.yaml_file import located


def _open(path: Path, headings: Headings, *, header_optional: bool = False) -> tuple[Table, str]:
    """A table of genotypes, and its format."""
    try:
        table = Table(path, (*KEYS, *SYMBOL_COLUMNS), headings, header_optional=header_optional)
    except InputError:
        refuse_other_tools(path)
        raise
    if table.has(*SYMBOL_COLUMNS):
        return table, HAMRONIZED if is_hamronized(table) else AMRFINDER
    return table, KLEBORATE if whole_copy_columns(table.names) else COUNTS


@cached_by_content
def _format(path: Path, headings: Headings) -> tuple[str, list[str]]:
    table, kind = _open(path, headings)
    columns = data_columns(table)
    try:
        if kind == COUNTS:
            refuse_other_tools(path)
    except InputError:
        # A laboratory's own table may have one of those tools' headings.
        if not any(holds_counts(table, column) for column in filter(is_symbol, columns)):
            raise
    return kind, columns


def has_row_per_hit(path: Path, headings: Headings) -> bool:
    """Whether a file has a row for each hit, and so a use for a list of who was genotyped. A folder may."""
    return path.is_dir() or _open(path, headings, header_optional=True)[1] in (AMRFINDER, HAMRONIZED)


def count_columns(path: Path, panel: Panel, headings: Headings) -> list[str] | None:
    """The columns of a table of counts that may be genes', or None for a genotyper's own output."""
    if path.is_dir():
        return None
    kind, columns = _format(path, headings)
    # Kleborate has columns named after genes too, but those of a panel were added to it by hand.
    added = {plain_name(name) for gene in panel if not gene.discovered for name in (gene.name, *gene.truth_columns)}
    return columns if kind == COUNTS or (kind == KLEBORATE and added & set(map(plain_name, columns))) else None


@cached_by_content
def read_genotypes(
    paths: tuple[Path, ...],
    panel: Panel,
    samples: Path | None = None,
    fragments: Fragments = "unknown",
    names: Matching = None,
    headings: Headings = USUAL,
    *,
    panel_only: bool = False,
) -> Genotypes:
    """Read files or folders of one kind. With `panel_only`, memory is spent on nothing but the panel's counts."""
    if len(paths) == 1 and count_columns(paths[0], panel, headings) is not None:
        return read_counts(paths[0], panel, headings, is_truth=True)
    native = read_native(paths, samples, fragments, names, headings, panel if panel_only else None)
    return native.counted(panel, fragments, with_alleles=not panel_only)


@cached_by_content
def read_native(
    paths: tuple[Path, ...],
    samples: Path | None,
    fragments: Fragments,
    names: Matching,
    headings: Headings,
    only: Panel | None,
) -> Native:
    """Every hit, or `only` those to some genes. `samples` lists who was run, for a concatenation of hits."""
    source = paths[0]
    files = list(dict.fromkeys(file for path in paths for file in result_files(path)))
    # A run that failed leaves an empty file, which makes a missing sample and not a negative one.
    failed = {file for file in files if file.stat().st_size == 0} - set(paths)
    tables = _tables([file for file in files if file not in failed], paths, headings)
    first, kind = next(tables, (None, ""))
    if first is None:
        refuse_other_tools(source)
        raise InputError(source, "the folder holds no output of AMRFinderPlus, Kleborate or hAMRonization")
    every_table = chain([first], (table for table, _ in tables))
    if kind == KLEBORATE:
        return read_kleborate(every_table, source, fragments)
    native = read_hits(every_table, kind, paths, files, failed, only)
    if samples is None:
        return native
    # Where each sample has a file of its own, one without a file was not run.
    are_negative = NO_SAMPLE_LIST in native.findings or len(files) == 1
    native = replace(native, findings=tuple(finding for finding in native.findings if finding != NO_SAMPLE_LIST))
    if any(map(samples.samefile, paths)):
        return native
    return _with_listed_samples(native, samples, names, headings, are_negative=are_negative)


def _tables(files: list[Path], paths: tuple[Path, ...], headings: Headings) -> Iterator[tuple[Table, str]]:
    """The files as tables of one kind, without the hAMRonization copies that lie beside a tool's own output."""
    kind, copies, given = None, [], set(paths)
    for file in files:
        # A workbook's first bytes do not show what it holds, so one in a folder may be no table of samples at all.
        table, own = _open(file, headings, header_optional=file.suffix.lower() == ".xlsx" and file not in given)
        if own == COUNTS and file in given:
            raise InputError(file, "this is not a genotyper's output, which alone may come in several files")
        if own == HAMRONIZED and len(files) > 1:
            copies.append(file)
        elif own != COUNTS:
            kind = kind or own
            if own != kind:
                cause = f"the files before this one are {kind}, and this one is not"
                raise InputError(file, f"{cause}; give each tool a folder of its own")
            yield table, kind
    if kind is None:
        yield from (_open(file, headings) for file in copies)


def _with_listed_samples(
    native: Native, samples: Path, names: Matching, headings: Headings, *, are_negative: bool
) -> Native:
    """With a row for each listed sample that has no hit, and no result where the genotyping failed."""
    file = read_genotyped(samples, native.rows["sample_id"], headings)
    listed, rows = reconcile([(samples, file.rows), (native.path, native.rows)], names)
    absent = listed[~is_among(listed["sample_id"], rows["sample_id"])]
    unlisted = rows.loc[~is_among(rows["sample_id"], listed["sample_id"]), "sample_id"].drop_duplicates()
    if len(absent) == len(listed):
        cause = f"none of its samples ({examples(listed['sample_id'])}) is among the hits' ({examples(unlisted)})"
        raise InputError(samples, f"{cause}; list them under the names that the hits use")
    added = absent[["sample_id"]].assign(**{ENTRY: NEGATIVE if are_negative else np.nan})
    rows = pd.concat([rows, added.reindex(columns=rows.columns).astype(rows.dtypes)])
    rows[ENTRY] = rows[ENTRY].mask(is_among(rows["sample_id"], listed.loc[~listed["passed"], "sample_id"]))
    negative, findings = absent.loc[absent["passed"], "sample_id"], native.findings
    if are_negative and len(unlisted) and len(negative):
        fact = (
            f"The list of genotyped samples lacks {len(unlisted):,} of those with hits, while {len(negative):,} on it "
            "have no hit and count as negative."
        )
        advice = (
            f"Check that those in {samples.name} ({examples(negative)}) are not the others ({examples(unlisted)}) "
            "under other names."
        )
        findings += (Finding("warning", "unlisted_hits", "", fact, advice),)
    return replace(native, rows=rows, findings=findings, listed=file)


def convert(
    paths: tuple[Path, ...],
    *,
    panel: str | None = None,
    samples: Path | None = None,
    fragments: Fragments = "unknown",
    names: Matching = None,
    columns: dict | None = None,
) -> tuple[pd.DataFrame, list[str]]:
    """Native output as `sample_id` and a column for each gene of a panel, and the warnings that go with it."""
    genes = read_panel(panel_path(panel or DEFAULT_PANEL, Path.cwd()))
    paths, samples = tuple(located(path, Path()) for path in paths), samples and located(samples, Path())
    headings = Headings(**columns or {})
    found = read_genotypes(paths, genes, samples, fragments, names, headings, panel_only=True)
    require_headings(headings.stated, [*found.fates, *(found.listed.fates if found.listed else ())])
    lacking = {gene: why for gene, why in found.uncounted.items() if why != NO_MATCH}
    if len(lacking) == len(genes):
        why = "expected a genotyper's output" if found.kind == COUNTS else lacking[genes[0].name]
        raise InputError(paths[0], f"no gene of the panel can be counted; {why}")
    alike = {why: ", ".join(gene for gene in lacking if lacking[gene] == why) for why in lacking.values()}
    warnings = [f"The file gives no count of {named}: {why}." for why, named in alike.items()]
    table = found.rows.reindex(columns=["sample_id", *(gene.name for gene in genes)])
    return table.reset_index(drop=True), warnings + [finding.text for finding in found.findings]
