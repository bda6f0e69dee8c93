"""The thresholds at which a caller made its calls: as its config states them, or as the calls show."""

import math
from pathlib import Path

import numpy as np

from evalkit.events import direction, is_event
from evalkit.inputs import cells
from evalkit.inputs.counts import Genotypes
from evalkit.inputs.freshness import cached_by_content
from evalkit.inputs.panel import Gene
from evalkit.inputs.study_file import CallerFacts
from evalkit.inputs.table import Table

# A segmentation may call some events whose signal falls short of its cut-off, but not more than this share.
MAX_EVENTS_BELOW_CUTOFF = 0.1


@cached_by_content
def _own_thresholds(path: Path) -> dict[str, float]:
    """The `absent_threshold` of each allele that has one in CNVRock's table of plasmid genes."""
    table = Table(path, ["gene"])
    if not table.has("absent_threshold"):
        return {}
    rows = table.read({"gene": ["gene"], "absent_threshold": ["absent_threshold"]})
    return dict(cells.numbers(table, rows["absent_threshold"]).set_axis(rows["gene"]).dropna().items())


def with_callers_thresholds(gene: Gene, table: Genotypes | None, facts: CallerFacts) -> tuple[Gene, str]:
    """The gene with the thresholds that its caller used, and a phrase for those that only its calls show."""
    configured = {("plasmid", "presence"): facts.pcn_threshold, ("chromosomal", "amp"): facts.crr_threshold}
    threshold = configured.get((gene.side, gene.mode))
    stated = gene
    if threshold is not None:
        # What counts as a measured event is a matter of truth, and must not move with the caller.
        measured = gene.threshold if gene.measured_threshold is None else gene.measured_threshold
        changes = {"threshold": threshold, "member_thresholds": (), "measured_threshold": measured}
        stated = gene.model_copy(update=changes)
    if facts.gene_coords and (gene.side, gene.mode) == ("plasmid", "presence"):
        own = (pair for pair in _own_thresholds(facts.gene_coords).items() if gene.takes(pair[0]))
        stated = stated.model_copy(update={"member_thresholds": (*stated.member_thresholds, *own)})
    if table is None or gene.call_threshold is not None:
        return stated, ""
    used, phrases = {}, []
    for member, column in table.signals.get(gene.name, {}).items():
        in_config, in_panel = stated.threshold_of(member), gene.threshold_of(member)
        if in_config is None or member not in table.members.get(gene.name, ()):
            continue
        call = is_event(gene, table.rows[member].to_numpy())
        score = direction(gene) * table.rows[column].to_numpy()
        normals, events = (score[(call == label) & ~np.isnan(score)] for label in (0, 1))
        if _divides(normals, events, direction(gene) * in_config):
            continue
        # CNVRock lets single alleles override the config's threshold, and the panel knows which.
        if in_panel is not None and _divides(normals, events, direction(gene) * in_panel):
            used[member] = in_panel
        elif (cutoff := _cutoff_shown(normals, events, direction(gene) * in_config)) is not None:
            # Adding zero turns -0.0 into 0.0.
            used[member] = direction(gene) * cutoff + 0.0
            whose = "" if member == gene.name else f"{member} "
            phrases.append(f"{whose}at {used[member]:g}, not {in_config:g}")
    thresholds = (*stated.member_thresholds, *used.items())
    return stated.model_copy(update={"member_thresholds": thresholds}), "; ".join(phrases)


def _divides(normals: np.ndarray, events: np.ndarray, cutoff: float) -> bool:
    """Whether the calls could have been made at a cut-off. A signal that was rounded to it may lie on either side."""
    return bool((normals <= cutoff).all() and (events >= cutoff).all())


def _cutoff_shown(normals: np.ndarray, events: np.ndarray, stated: float) -> float | None:
    """A round cut-off that divides the calls, where there is one."""
    if not len(normals) or not len(events):
        return None
    top_normal = normals.max()
    above = events[events > top_normal]
    if top_normal <= events.min():
        return _roundest(top_normal, events.min(), stated)
    if top_normal > stated and len(above) >= (1 - MAX_EVENTS_BELOW_CUTOFF) * len(events):
        return _roundest(top_normal, above.min(), stated)
    return None


def _roundest(low: float, high: float, near: float) -> float:
    """Of the roundest numbers above `low` and up to `high`, the one nearest to `near`."""
    for step in (0.5, 0.1, 0.05, 0.01, 0.001):
        first, last = (math.floor(end / step + 1e-9) for end in (low, high))
        inside = [cut for cut in (round((first + 1) * step, 3), round(last * step, 3)) if low < cut <= high]
        if inside:
            return min(inside, key=lambda cut: abs(cut - near))
    return float(high)
