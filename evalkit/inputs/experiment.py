"""The files of one run, read with the panel that they call for and with one spelling of each sample."""

from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from evalkit.errors import InputError
from evalkit.inputs import genes
from evalkit.inputs.counts import COUNTS, Genotypes, read_counts, read_measured
from evalkit.inputs.files import CALL_FILES, call_files, result_files
from evalkit.inputs.freshness import cached_by_content
from evalkit.inputs.genotypes import count_columns, has_row_per_hit, read_genotypes, read_native
from evalkit.inputs.holdout import Training
from evalkit.inputs.native import AMRFINDER, KLEBORATE, Hit
from evalkit.inputs.other_tools import refuse_other_tools
from evalkit.inputs.panel import SIDES, Panel, in_order
from evalkit.inputs.reference import SOURCE_NAMES, Reference, build_reference
from evalkit.inputs.samples import Input, read_list, read_metadata, reconcile, with_key, with_unusual_key
from evalkit.inputs.segments import read_segments
from evalkit.inputs.study_file import Headings, RunSpec


@dataclass(frozen=True)
class Experiment:
    panel: Panel
    # The genes that have truth and calls, but are not on a named panel.
    left_out: Panel
    calls: dict[str, Genotypes]
    segments: pd.DataFrame | None
    reference: Reference
    # The holdout's list, or else every name in the calls.
    listed: pd.DataFrame
    # The lists that a holdout is checked against, and for any other cohort the model's own.
    training: Training
    own_training: pd.DataFrame | None
    # Every file that names samples, with its part in the run.
    files: list[tuple[str, Input]]

    @property
    def native_calls(self) -> Genotypes | None:
        return next((file for file in self.calls.values() if file.kind != COUNTS), None)


@cached_by_content
def read_experiment(spec: RunSpec) -> Experiment:
    truth, sources = spec.sources.truth, spec.sources
    call_paths = call_tables_in(spec)
    segments = call_files(spec.calls).get("segments") if spec.reads_segments else None
    # The segments and the metadata are the largest files, and Arrow reads them without holding Python's lock.
    with ThreadPoolExecutor(1) as thread:
        reading = segments and thread.submit(copy_context().run, read_segments, segments, spec.settings.columns)
        headings = _headings(spec, list(dict.fromkeys(call_paths.values())) or [spec.calls])
        queued = [thread.submit(copy_context().run, read_metadata, path, headings[path]) for path in sources.metadata]
        panel, left_out, calls, truth_files = _read_genes(spec, call_paths, headings)
        metadata = [file.result() for file in queued]

    # The calls go first, since theirs is the spelling that counts.
    read: list[tuple[str, Input]] = [("calls", file) for file in calls.values()]
    read += [("segments", reading.result())] if reading else []
    read += [("truth", file) for file in truth_files.values()] + [("metadata", file) for file in metadata]
    if truth.copy_number:
        read.append(("measured copies", read_measured(truth.copy_number, panel, headings[truth.copy_number])))
    lists = {"holdout": spec.samples, "training": None if spec.held_out else spec.own_training}
    read += [(part, read_list(path, headings[path])) for part, path in lists.items() if path]
    files: dict[tuple[str, Path], Any] = {(part, file.path): file for part, file in read}
    first = [(spec.spelt_as, names_listed_in(spec.spelt_as, spec))] if spec.spelt_as else []
    spelt = reconcile(first + [(file.path, file.rows) for file in files.values()], spec.settings.names)[len(first) :]
    respelt = zip(files.items(), spelt, strict=True)
    files |= {key: replace(file, rows=rows) for (key, file), rows in respelt if rows is not file.rows}
    single = {part: file.rows for (part, _), file in files.items()}

    calls = {side: files["calls", file.path] for side, file in calls.items()}
    call_rows = [file.rows for (part, _), file in files.items() if part == "calls"]
    called = pd.concat(rows[["sample_id", "first_listed"]] for rows in call_rows).drop_duplicates("sample_id")
    # The runs of one cell share a number, as those on one line of a list do.
    called.index = pd.factorize(called["first_listed"].fillna(called["sample_id"]))[0]
    listed = single.get("holdout", called)
    reference = build_reference(
        truth,
        panel,
        {source: files["truth", file.path] for source, file in truth_files.items()},
        [file for (part, _), file in files.items() if part == "metadata"],
        files["measured copies", truth.copy_number] if truth.copy_number else None,
        call_rows,
        preferred=[listed["sample_id"], _with_a_call(calls), called["sample_id"]],
    )
    trained = {tier: path and read_list(path, headings[path]) for tier, path in spec.training}
    files |= {("training", file.path): file for file in trained.values() if file}
    genotyped = (file.listed for file in (*calls.values(), *truth_files.values()))
    files |= {("genotyped", file.path): file for file in genotyped if file}
    training = {tier: file.rows if file else None for tier, file in trained.items()}
    every_file = [(part, file) for (part, _), file in files.items()]
    segment_rows, own_training = single.get("segments"), single.get("training")
    return Experiment(panel, left_out, calls, segment_rows, reference, listed, training, own_training, every_file)


def call_tables_in(spec: RunSpec) -> dict[str, Path]:
    """The table of calls for each side: those of a CNVRock folder, or one for both. Nothing for native output."""
    path = spec.calls
    if not path.is_dir():
        is_native = count_columns(path, spec.sources.panel, spec.settings.columns) is None
        return {} if is_native else dict.fromkeys(SIDES, path)
    tables = {side: file for side, file in call_files(path).items() if side in SIDES}
    if not tables and not result_files(path):
        refuse_other_tools(path)
        expected = f"{CALL_FILES['chromosomal']} nor {CALL_FILES['plasmid']}"
        raise InputError(path, f"the folder holds neither {expected}, nor a genotyper's output")
    return tables


def _with_a_call(calls: dict[str, Genotypes]) -> pd.Series:
    names = []
    for table in calls.values():
        rows, members = table.rows, list(dict.fromkeys(chain(*table.members.values())))
        is_first = rows["first_listed"].isna() | (rows["first_listed"] == rows["sample_id"])
        names.append(rows.loc[is_first & ~np.isnan(rows[members].to_numpy(float)).all(axis=1), "sample_id"])
    return pd.concat(names)


def _headings(spec: RunSpec, calls: list[Path]) -> dict[Path, Headings]:
    """Each file's headings, with the column that names its samples where its values had to decide."""
    truth, stated = spec.sources.truth, spec.settings.columns
    described = [path for path in (truth.amrfinder, truth.kleborate, *spec.sources.metadata) if path]
    lists = [truth.copy_number, spec.samples, spec.own_training, *(path for _, path in spec.training)]
    found = {path: with_key(path, stated, calls, described) for path in (*described, *lists) if path}
    found |= {path: with_key(path, stated, described) for path in calls}
    return found | {path: with_unusual_key(path, found[path], calls + described) for path in spec.sources.metadata}


def _read_genes(
    spec: RunSpec, call_paths: dict[str, Path], headings: dict[Path, Headings]
) -> tuple[Panel, Panel, dict[str, Genotypes], dict[str, Genotypes]]:
    """The run's panel, the genes left off it, the calls of each side, and the truth of each source."""
    truth, options = spec.sources.truth, (spec.sources.truth.fragments, spec.settings.names)
    truth_paths = {source: path for source in SOURCE_NAMES if (path := getattr(truth, source))}
    families = genes.read_family_map(spec.family_map) if spec.family_map else {}
    known = tuple(genes.with_members(gene, families) for gene in spec.sources.panel)

    def named_in(path: Path, samples: Path | None) -> genes.Named:
        if (columns := count_columns(path, known, headings[path])) is not None:
            return COUNTS, list(map(Hit, columns))
        native = read_native((path,), samples, *options, headings[path], None)
        return native.kind, native.kinds

    offered: genes.Offered = {}
    if call_paths:
        for side, path in call_paths.items():
            columns = count_columns(path, known, spec.settings.columns) or []
            for name, sides in genes.called_columns(columns, side if spec.calls.is_dir() else None, known, families):
                offered.setdefault(name, set()).update(sides)
        called: genes.Named = (COUNTS, list(map(Hit, offered)))
    else:
        # The truth's list says who the truth's tool was run on, unless that tool has no use for a list.
        paths = truth_paths.values()
        is_taken = spec.calls not in paths and any(has_row_per_hit(path, headings[path]) for path in paths)
        call_samples = spec.call_samples or (None if is_taken else spec.spare_samples)
        called = named_in(spec.calls, call_samples)
        offered = {hit.symbol: set() for hit in called[1] if not hit.is_fragment}
    true = [named_in(path, truth.samples) for path in truth_paths.values()]
    panel, left_out = known, genes.other_genes(known, offered, called, true, families)
    if not spec.sources.panel_is_named:
        panel, left_out = in_order([*genes.built_in_genes(known, offered, [called, *true]), *left_out]), ()

    truth_files: dict[str, Genotypes] = {}
    for given, path in truth_paths.items():
        file = read_genotypes((path,), panel, truth.samples, *options, headings[path])
        # A tool's own output goes under that tool, whichever key it was given under.
        source = {AMRFINDER: "amrfinder", KLEBORATE: "kleborate"}.get(file.kind, given)
        if truth_files.setdefault(source, file).path != path:
            cause = f"both this and {truth_files[source].path} would be the {SOURCE_NAMES[source]} truth; keep one"
            raise InputError(path, cause)
    calls = {}
    for side, path in call_paths.items():
        own = tuple(gene for gene in panel if gene.side == side or not spec.calls.is_dir())
        calls[side] = read_counts(path, own, headings[path], is_truth=False)
    if not call_paths:
        calls = dict.fromkeys(SIDES, read_genotypes((spec.calls,), panel, call_samples, *options, headings[spec.calls]))
    return panel, left_out, calls, dict(sorted(truth_files.items()))


def names_listed_in(path: Path, spec: RunSpec) -> pd.DataFrame:
    """The samples of another run, from its list or its calls."""
    stated = spec.settings.columns
    tables = [file for side, file in call_files(path).items() if side in SIDES] if path.is_dir() else [path]
    if not tables or (path.is_file() and has_row_per_hit(path, stated)):
        return read_genotypes((path,), (), headings=stated, panel_only=True).rows
    return pd.concat(read_list(file, with_key(file, stated, [spec.calls])).rows for file in tables)
