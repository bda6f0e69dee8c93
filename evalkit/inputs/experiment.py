"""The files of one run, read with the panel that they call for and with one spelling of each sample.

The refusals that span several of these files are here too.
"""

from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path

import numpy as np
import pandas as pd

from evalkit.errors import InputError, examples, quoted, suggestion
from evalkit.inputs import columns
from evalkit.inputs.calls import CallTable, as_call_table, call_tables_in, read_call_table, read_segments
from evalkit.inputs.cells import TYPING, find_column, has_value
from evalkit.inputs.files import call_files
from evalkit.inputs.freshness import sha256
from evalkit.inputs.gene_data import GeneData
from evalkit.inputs.genotypes import (
    COUNTS,
    NO_SAMPLE_LIST,
    Genotypes,
    open_genotypes,
    read_genotypes,
    read_measured,
)
from evalkit.inputs.hits import SYMBOL_COLUMNS
from evalkit.inputs.holdout import Training
from evalkit.inputs.panel import SIDES, Panel, in_order
from evalkit.inputs.reference import MetadataFile, Reference, build_reference, main_genus, read_truth, with_lineages
from evalkit.inputs.samples import (
    NAME_COLUMNS,
    choose_key,
    first_runs,
    header_of,
    is_among,
    read_list,
    read_metadata,
    reconcile,
    unusual_key,
)
from evalkit.inputs.study_file import RunSpec


@dataclass(frozen=True)
class Experiment:
    panel: Panel
    # The genes that have truth and calls, but are not on a named panel.
    left_out: Panel
    calls: dict[str, CallTable]
    segments: pd.DataFrame | None
    reference: Reference
    # The holdout's list, or else every name in the calls.
    listed: pd.DataFrame
    # The lists that a holdout is checked against, and for any other cohort the model's own.
    training: Training
    own_training: pd.DataFrame | None

    @property
    def native_calls(self) -> Genotypes | None:
        return next(iter(self.calls.values())).native


def read_experiment(spec: RunSpec) -> Experiment:
    truth, sources = spec.sources.truth, spec.sources
    call_paths, segments = call_tables_in(spec.calls, sources.panel), call_files(spec.calls).get("segments")
    # The segments are the largest file by far, and Arrow reads them without holding Python's lock.
    with ThreadPoolExecutor(1) as thread:
        reading = thread.submit(copy_context().run, read_segments, segments) if segments else None
        keys = _keys(spec, list(dict.fromkeys(call_paths.values())) or [spec.calls])
        panel, left_out, calls, truth_files = _read_genes(spec, call_paths, keys)
        metadata = {path: read_metadata(path, keys[path]) for path in sources.metadata}

    # Every table that names samples, with the calls first, since theirs is the spelling that counts.
    files = {("other calls", spec.spelt_as): names_listed_in(spec.spelt_as, spec)} if spec.spelt_as else {}
    files |= {("calls", table.path): table.rows for table in calls.values()}
    files |= {("truth", file.path): file.rows for file in truth_files.values()}
    files |= {("metadata", path): rows for path, rows in metadata.items()}
    if truth.copy_number:
        files["measured", truth.copy_number] = read_measured(truth.copy_number, panel, keys[truth.copy_number])
    if spec.samples:
        files["list", spec.samples] = read_list(spec.samples, keys[spec.samples])
    if segments and reading:
        rows = reading.result()
        files["segments", segments] = rows.assign(sample_id=first_runs(rows["sample_id"]))
    training = {tier: path and read_list(path, keys[path]) for tier, path in spec.training}
    if spec.own_training and not spec.held_out:
        files["training", spec.own_training] = read_list(spec.own_training, keys[spec.own_training])
    spelt = reconcile([(path, rows) for (_, path), rows in files.items()], spec.settings.names)
    files = dict(zip(files, spelt, strict=True))
    single = {kind: rows for (kind, _), rows in files.items()}

    calls = {side: replace(table, rows=files["calls", table.path]) for side, table in calls.items()}
    call_rows = [rows for (kind, _), rows in files.items() if kind == "calls"]
    called = pd.concat(rows[["sample_id", "first_listed"]] for rows in call_rows).drop_duplicates("sample_id")
    # The runs of one cell share a number, as those on one line of a list do.
    called.index = pd.factorize(called["first_listed"].fillna(called["sample_id"]))[0]
    listed = single.get("list", called)
    reference = build_reference(
        truth,
        panel,
        {source: replace(file, rows=files["truth", file.path]) for source, file in truth_files.items()},
        [MetadataFile(path, keys[path], files["metadata", path], sha256(path)) for path in metadata],
        single.get("measured"),
        [rows[list(NAME_COLUMNS)].dropna(how="all", subset=["biosample", "first_listed"]) for rows in call_rows],
        preferred=[listed["sample_id"], _with_a_call(calls), called["sample_id"]],
    )
    return Experiment(
        panel, left_out, calls, single.get("segments"), reference, listed, training, single.get("training")
    )


def _with_a_call(calls: dict[str, CallTable]) -> pd.Series:
    names = []
    for table in calls.values():
        rows, members = table.rows, list(dict.fromkeys(chain(*table.calls.values())))
        is_first = rows["first_listed"].isna() | (rows["first_listed"] == rows["sample_id"])
        names.append(rows.loc[is_first & rows[members].notna().any(axis=1), "sample_id"])
    return pd.concat(names)


def _keys(spec: RunSpec, calls: list[Path]) -> dict[Path, str | None]:
    """The column that names the samples in each file, where its values had to decide."""
    truth = spec.sources.truth
    described = [path for path in (truth.amrfinder, truth.kleborate, *spec.sources.metadata) if path]
    lists = [truth.copy_number, spec.samples, spec.own_training, *(path for _, path in spec.training)]
    keys = {path: choose_key(path, described) for path in calls}
    keys = {path: choose_key(path, calls, described) for path in (*described, *lists) if path} | keys
    return keys | {path: unusual_key(path, calls + described) for path in spec.sources.metadata if not header_of(path)}


def _read_genes(
    spec: RunSpec, call_paths: dict[str, Path], keys: dict[Path, str | None]
) -> tuple[Panel, Panel, dict[str, CallTable], dict[str, Genotypes]]:
    """The run's panel, the genes left off it, the calls of each side, and the truth of each source."""
    truth, is_named = spec.sources.truth, spec.sources.panel_is_named
    truth_paths = [path for path in (truth.amrfinder, truth.kleborate) if path]
    families = columns.read_family_map(spec.family_map) if spec.family_map else {}
    known = tuple(columns.with_members(gene, families) for gene in spec.sources.panel)

    def native_calls(genes: Panel) -> Genotypes:
        # The truth's list says who the truth's tool was run on, unless that tool has no use for a list.
        is_taken = spec.calls not in truth_paths and any(map(_holds_hits, truth_paths))
        samples = spec.call_samples or (None if is_taken else spec.spare_samples)
        return read_genotypes((spec.calls,), genes, samples, truth.fragments, spec.settings.names, keys[spec.calls])

    offered: columns.Offered = {} if call_paths else {name: set() for name in native_calls(known).names}
    for side, path in call_paths.items():
        for name, sides in columns.called_columns(path, side if spec.calls.is_dir() else None, known).items():
            offered.setdefault(name, set()).update(sides)
    if not is_named:
        known = columns.on_the_callers_sides(known, offered)
    headers = [column for path in truth_paths if path.is_file() for column in header_of(path)]
    candidates = columns.other_genes(known, offered, headers, families)

    truth_files = read_truth(truth, known if is_named else known + candidates, spec.settings.names, keys)
    others = columns.found_in(candidates, list(truth_files.values()))
    native = None if call_paths else native_calls(known if is_named else known + others)
    if native and not is_named:
        others = columns.found_in(others, [native])
    panel, left_out = known, others
    if not is_named:
        panel, left_out = in_order([*columns.mentioned(known, offered, list(truth_files.values())), *others]), ()

    if native:
        calls = dict.fromkeys(SIDES, as_call_table(native))
    elif not spec.calls.is_dir():
        calls = dict.fromkeys(SIDES, read_call_table(spec.calls, panel, keys[spec.calls]))
    else:
        by_side = {side: tuple(gene for gene in panel if gene.side == side) for side in SIDES}
        calls = {side: read_call_table(path, by_side[side], keys[path]) for side, path in call_paths.items()}
    return panel, left_out, calls, truth_files


def _holds_hits(path: Path) -> bool:
    """Whether a file has a row for each hit, and so a use for a list of who was genotyped. A folder may."""
    return path.is_dir() or open_genotypes(path, header_optional=True).has(*SYMBOL_COLUMNS)


def names_listed_in(path: Path, spec: RunSpec) -> pd.DataFrame:
    """The samples of another run, from its list or its calls."""
    tables = [file for side, file in call_files(path).items() if side in SIDES] if path.is_dir() else [path]
    if not tables or (path.is_file() and _holds_hits(path)):
        return read_genotypes((path,), spec.sources.panel).rows
    return pd.concat(read_list(file, choose_key(file, [spec.calls])) for file in tables)


def absent_from_calls(experiment: Experiment) -> pd.Series:
    """The samples that have truth, but no row in the calls."""
    table, bridge = next(iter(experiment.calls.values())), experiment.reference.bridge
    called = bridge.counted_run(bridge.as_runs(table.rows["sample_id"]))
    with_truth = pd.concat(rows["sample_id"] for rows in experiment.reference.counts.values()).drop_duplicates()
    return with_truth[~is_among(with_truth, called)]


def require_lists_of_samples(
    spec: RunSpec, experiment: Experiment, runs: pd.Series, is_called: np.ndarray, truth: dict[str, pd.DataFrame]
) -> None:
    """A sample that a concatenation of hits lacks may be negative or never run, and only a list can say."""
    reference = experiment.reference

    def refuse(path: Path, absent: pd.Series, whose: str, way_on: str) -> None:
        if len(absent):
            raise InputError(
                path,
                f"{len(absent):,} of the {whose} have no row here ({examples(absent)}), which may mean no hit or no "
                f"result. List the samples that were run with {way_on}; if all of them have a row, give this file "
                "as its own list",
            )

    for source, file in reference.files.items():
        if NO_SAMPLE_LIST in file.findings:
            counts = is_called & (reference.bridge.counted_run(runs) == runs)
            refuse(
                file.path,
                runs[counts & truth[source]["sample_id"].isna()],
                "called samples",
                "--samples or truth.samples",
            )
    native = experiment.native_calls
    if native and NO_SAMPLE_LIST in native.findings:
        way_on = "the key `samples` beside these calls, or convert them first with `evalkit convert --samples`"
        if spec.samples:
            refuse(native.path, runs[~is_called], "holdout's samples", way_on)
        elif spec.role == "tier" and not spec.held_out:
            refuse(native.path, absent_from_calls(experiment), "samples with truth", way_on)


def require_columns(spec: RunSpec, experiment: Experiment) -> None:
    """What `by` and `exclude` name must exist."""
    settings, metadata = spec.settings, spec.sources.metadata
    wanted = [("by", column) for column in settings.by]
    wanted += [("exclude", column) for _, rules in settings.exclude for column, _ in rules]
    files = experiment.reference.metadata if wanted else []
    known = ["species", "st", "lineage", *(column for file in files for column in header_of(file.path, file.key))]
    for key, column in wanted:
        if not find_column(column, known):
            cause = f"no column {quoted(column)}, which `{key}` names; {suggestion(column, known)}"
            raise InputError(metadata[0] if metadata else "the metadata", cause)
    genes = [gene.name for gene in (*experiment.panel, *spec.sources.panel)]
    # A rival caller need not call every gene.
    for name, _ in settings.exclude if spec.role == "tier" else ():
        if not find_column(name, genes):
            raise InputError("the panel", f"no gene {quoted(name)}, which `exclude` names; {suggestion(name, genes)}")


def require_common_samples(
    spec: RunSpec,
    experiment: Experiment,
    runs: pd.Series,
    is_called: np.ndarray,
    truth: dict[str, pd.DataFrame],
    dropped: pd.Series,
) -> None:
    origin = spec.samples or spec.calls
    if runs.empty:
        why = "every run was dropped as leaked" if len(dropped) else "the list has no samples"
        raise InputError(origin, f"holdout {quoted(spec.cohort)} is empty: {why}")
    if not is_called.any():
        called = next(iter(experiment.calls.values())).rows["sample_id"]
        raise InputError(
            origin,
            f"no sample in common with the calls in {spec.calls}: "
            f"the holdout has {examples(runs)}, and the calls have {examples(called)}",
        )
    apart = [source for source, rows in truth.items() if rows["sample_id"][is_called].isna().all()]
    # A holdout may lie wholly outside one of two sources; a whole tier that does is a mismatched file.
    if len(apart) == len(truth) or (apart and not spec.held_out):
        file = experiment.reference.files[apart[0]]
        raise InputError(
            file.path,
            f"no sample in common with {origin}: the truth has {examples(file.rows['sample_id'])}, and the "
            f"cohort has {examples(runs[is_called])}. BioSamples need metadata that bridges them to runs",
        )


def require_common_gene(spec: RunSpec, genes: list[GeneData], experiment: Experiment) -> None:
    truth, calls = next(iter(experiment.reference.files.values())), experiment.native_calls
    # A gene that matches no hit has a finding of its own, and a row of N/A.
    is_explained = any(f.kind == "no_hit_matches" for file in (truth, calls) if file for f in file.findings)
    if is_explained or any(data.has_truth_column and (data.members or data.ignored_members) for data in genes):
        return
    called = calls.names if calls else dict.fromkeys(c for table in experiment.calls.values() for c in table.header)
    panel = f"the panel ({examples((gene.name for gene in spec.sources.panel), 8)}), "
    raise InputError(
        spec.calls,
        f"no gene in common between {panel if spec.sources.panel_is_named else ''}the calls ({examples(called, 8)}) "
        f"and the truth in {truth.path} ({examples(truth.header if truth.kind == COUNTS else truth.names, 8)}). "
        "Give each gene a column of its own, under the same name in both",
    )


def require_excluded_values(spec: RunSpec, references: list[Reference]) -> None:
    """A value of `exclude` that no sample has is a slip of the pen, and would exclude no one."""
    rules = [rule for _, own in spec.settings.exclude for rule in own]
    tables = []
    for reference in references if rules else ():
        names = pd.concat(rows["sample_id"] for rows in reference.tables()).drop_duplicates()
        typed = reference.typing_of(names)
        tables.append(with_lineages(typed, main_genus(typed["species"])))
        if not all(find_column(column, TYPING) for column, _ in rules):
            tables.append(reference.metadata_of(names))
    for column, values in rules:
        known = [table[name].dropna().drop_duplicates() for table in tables if (name := find_column(column, table))]
        for value in values:
            if not any(has_value(own, value).any() for own in known):
                hint = suggestion(value, [str(other) for own in known for other in own])
                raise InputError(
                    "the metadata", f"no sample has the {column} {quoted(value)}, which `exclude` names; {hint}"
                )
