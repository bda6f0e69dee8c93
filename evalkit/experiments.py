"""Two experiments side by side, without a study file: the work of `evalkit compare`."""

from collections.abc import Collection
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from evalkit.analyses import gate
from evalkit.analyses.comparisons import comparison, comparison_by
from evalkit.analyses.pairs import pairs, require_shared_samples
from evalkit.analyses.records import calls_of_cohort
from evalkit.analyses.subgroups import as_groups, sample_column
from evalkit.errors import InputError
from evalkit.inputs.files import files_of, sha256
from evalkit.inputs.load import load_cohort
from evalkit.inputs.read import one_tier_study
from evalkit.inputs.study_file import RunSpec
from evalkit.report.comparison import comparison_text


class Comparison(NamedTuple):
    text: str
    tables: dict[str, pd.DataFrame]
    failed: bool


def compare_experiments(path_a: Path, path_b: Path, gated: Collection[str], **options: Any) -> Comparison:
    """B against A, each a config or calls. `gated` holds "misses", "false_calls", both or neither."""
    spec_a, spec_b = _spec(path_a, path_b, options), _spec(path_b, path_a, options)
    _require_one_truth(spec_a, spec_b, path_a, path_b)
    a, b = load_cohort(spec_a), load_cohort(spec_b)
    names = (a.spec.tier, b.spec.tier) if a.spec.tier != b.spec.tier else ("A", "B")
    calls_a, calls_b = calls_of_cohort(a)._replace(name=names[0]), calls_of_cohort(b)._replace(name=names[1])
    require_shared_samples(calls_a._replace(name=str(path_a)), calls_b._replace(name=str(path_b)))

    lined_up = pairs([calls_a], [calls_b])
    table, tests = comparison(lined_up, calls_a, calls_b), gate.gate(lined_up, gated)
    by_gene = {pair.gene: pair for pair in lined_up}
    tests["mostly_in"] = [gate.mostly_in(by_gene[row.gene], row.error, a, b) for row in tests.itertuples()]
    counted = tests[tests["error"].isin(list(gated))] if gated else tests
    if counted["p"].isna().all() and not counted["regressed"].any():
        errors = " or ".join(gated).replace("_", " ") or "errors"
        cause = (
            f"nothing to compare: no sample that both hold has a truth that could show {errors} of a gene that A scores"
        )
        raise InputError(f"{path_a} and {path_b}", cause)

    table.insert(0, "cohort", a.spec.cohort if a.spec.held_out else b.spec.cohort)
    tables = {"comparisons": table, "gate": tests, "changed": gate.changed(lined_up, a)}
    for column in a.spec.settings.by:
        tables[f"by_{column}"] = comparison_by(lined_up, calls_a, calls_b, as_groups(sample_column(a, column)))
    failed = bool(gated) and bool(counted["regressed"].any())
    return Comparison(comparison_text(a, b, tables, gated), tables, failed)


def _is_config(path: Path) -> bool:
    return path.suffix.lower() in (".yaml", ".yml")


def _spec(path: Path, other: Path, options: dict[str, Any]) -> RunSpec:
    """Bare calls beside a config are scored by that config's truth."""
    if _is_config(path):
        return one_tier_study(path, **options).runs()[-1]
    if not (_is_config(other) or options.get("amrfinder") or options.get("kleborate")):
        raise InputError("options", "no truth is named: give --truth. To see how far B is from A, give A as the truth")
    return one_tier_study(other if _is_config(other) else None, calls=path, **options).runs()[-1]


def _require_one_truth(a: RunSpec, b: RunSpec, path_a: Path, path_b: Path) -> None:
    for key, option in (("amrfinder", "--truth"), ("kleborate", "--kleborate")):
        first, second = (getattr(spec.sources.truth, key) for spec in (a, b))
        if first != second and sorted(map(sha256, files_of(first))) != sorted(map(sha256, files_of(second))):
            cause = f"the two name different truth ({first or 'none'} and {second or 'none'}); choose one with {option}"
            raise InputError(f"{path_a} and {path_b}", cause)
