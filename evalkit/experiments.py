"""The work of `evalkit compare`: each later experiment against the first, without a study file."""

import math
import os
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from evalkit.analyses import comparisons, gate
from evalkit.analyses.findings import serious_findings
from evalkit.analyses.pairs import ERROR_NAMES, Side, pairs, require_shared_samples
from evalkit.analyses.scores import scores_of
from evalkit.analyses.subgroups import as_groups
from evalkit.analyses.verification import corrected
from evalkit.errors import InputError
from evalkit.frames import Frames
from evalkit.inputs.files import bare_name
from evalkit.inputs.frames import read_series, sample_column
from evalkit.inputs.freshness import files_of, sha256
from evalkit.inputs.samples import is_among
from evalkit.inputs.study_file import RunSpec, one_tier_study
from evalkit.report.comparison import Experiment, comparison_text

EXPERIMENT_COLUMNS = "experiment gene n_eval mcc fnr fpr ppv call_rate verdict"


class Comparison(NamedTuple):
    text: str
    tables: dict[str, pd.DataFrame]
    failed: bool


def compare_experiments(
    paths: Sequence[Path], gated: Collection[str], *, shared_only: bool = False, saved: bool = True, **options: Any
) -> Comparison:
    """Each path is a config or calls. `gated` names the kinds of error that can fail the gate, if there is one.

    Unless the tables are to be `saved`, a series leaves out the slow ones that its screen does not show.
    """
    specs, names = _specs(paths, options), short_names(paths)
    counts_lacking = bool(gated) and not shared_only
    experiments, parts = [], defaultdict(list)
    for number, (frames, name) in enumerate(zip(read_series(specs), names, strict=True)):
        scores = scores_of(frames.records, intervals_from=math.inf)
        parts["experiments"].append(scores.assign(tier_b=name))
        if number == 0:
            first = frames
        else:
            in_full = saved or len(paths) == 2
            for table, rows in _pair_tables(first, frames, (names[0], name), gated, counts_lacking, in_full):
                parts[table].append(rows.assign(tier_b=name))
        if frames.about.has_measurements:
            measured = corrected(frames.records, frames.genes, frames.about)
            parts["corrected"].append(measured.assign(run=name if len(paths) > 2 else "AB"[number], tier_b=name))
        n_shared = int(is_among(first.samples["sample_id"], frames.samples["sample_id"]).sum())
        findings = serious_findings(frames.records, frames.genes, scores, frames.about)
        experiments.append(Experiment(name, specs[number].calls, frames.about, len(frames.samples), n_shared, findings))

    tables = {table: pd.concat(rows, ignore_index=True) for table, rows in parts.items()}
    tables["gate"] = gate.judged(tables["gate"], gated)
    text = comparison_text(experiments, tables, gated, counts_lacking)
    for table in tables.keys() & {"gate", "changed", "corrected"}:
        later = tables[table].pop("tier_b")
        if len(paths) > 2 and table != "corrected":
            tables[table].insert(0, "experiment", later)
    scores = tables["experiments"].merge(tables["comparisons"][["tier_b", "gene", "verdict"]], how="left")
    tables["experiments"] = scores.rename(columns={"tier_b": "experiment"})[EXPERIMENT_COLUMNS.split()]
    return Comparison(text, tables, failed=bool(gated) and gate.fails(tables["gate"]))


def _pair_tables(
    a: Frames, b: Frames, names: tuple[str, str], gated: Collection[str], counts_lacking: bool, in_full: bool
) -> Iterator[tuple[str, pd.DataFrame]]:
    sides = Side(names[0], [a.records]), Side(names[1], [b.records])
    require_shared_samples(*sides)
    on_all_of_a = pairs(*sides, lacking=True)
    shared = [pair.shared() for pair in on_all_of_a]
    tested = on_all_of_a if counts_lacking else shared
    tests = gate.tests(tested)
    deciding = tests[tests["error"].isin(list(gated or ERROR_NAMES))]
    if deciding["p"].isna().all() and not deciding["regressed"].any():
        errors = " or ".join(ERROR_NAMES[error] for error in gated) or "errors"
        cause = f"no sample that both hold has a truth that could show {errors} of a gene that {names[0]} scores"
        raise InputError(" and ".join(names), f"nothing to compare: {cause}")

    table = comparisons.comparison(shared, *sides)
    table.insert(0, "cohort", a.about.cohort if a.about.held_out else b.about.cohort)
    yield "comparisons", table
    yield "gate", tests.assign(mostly_in=gate.mostly_in(tests, shared, b)) if in_full else tests
    if in_full:
        yield "changed", gate.changed(tested, a)
    for column in a.about.by:
        groups = as_groups(sample_column(a.samples, a.metadata, column))
        yield f"by_{column.lower()}", comparisons.comparison_by(shared, *sides, groups)


def short_names(paths: Sequence[Path]) -> list[str]:
    """For each path, the fewest of its parts in a row that no other path has, the last such parts if several do."""
    pieces = [list(_pieces(Path(os.path.abspath(path)))) for path in paths]  # noqa: PTH100 (a link keeps its own name)
    names = []
    for number, own in enumerate(pieces):
        taken = {piece for other in pieces[:number] + pieces[number + 1 :] for piece in other}
        names.append(next((piece for piece in own if piece not in taken), own[0]))
    return comparisons.distinct([" ".join("".join(filter(str.isprintable, name)).split()) for name in names])


def _pieces(path: Path) -> Iterator[str]:
    """Each stretch of a path's parts, the shortest first. An extension and the name `config` say nothing."""
    name = path.stem if _is_config(path) else bare_name(path)
    parts = [*path.parts[:-1], *([] if name == "config" else [name])]
    for length in range(1, len(parts) + 1):
        yield from ("/".join(parts[end - length : end]) for end in range(len(parts), length - 1, -1))
    yield path.name


def _is_config(path: Path) -> bool:
    return path.suffix.lower() in (".yaml", ".yml")


def _specs(paths: Sequence[Path], options: dict[str, Any]) -> list[RunSpec]:
    """Bare calls are scored by the truth of the first config beside them."""
    config = next(filter(_is_config, paths), None)
    if not (config or options.get("amrfinder") or options.get("kleborate")):
        ways_on = "give --truth, or the experiments' config files. To see how far B is from A, give A as the truth"
        raise InputError("options", f"no truth is named: {ways_on}")
    studies = (
        one_tier_study(path, **options) if _is_config(path) else one_tier_study(config, calls=path, **options)
        for path in paths
    )
    # The segments are by far the largest file, and no comparison uses them.
    specs = [replace(study.runs()[-1], reads_segments=False) for study in studies]
    for path, spec in zip(paths, specs, strict=True):
        _require_one_truth(specs[0], spec, f"{paths[0]} and {path}")
    return specs


def _require_one_truth(a: RunSpec, b: RunSpec, both: str) -> None:
    for key, option in (("amrfinder", "--truth"), ("kleborate", "--kleborate")):
        first, second = (getattr(spec.sources.truth, key) for spec in (a, b))
        if first != second and sorted(map(sha256, files_of(first))) != sorted(map(sha256, files_of(second))):
            cause = f"the two name different truth ({first or 'none'} and {second or 'none'}); choose one with {option}"
            raise InputError(both, cause)
