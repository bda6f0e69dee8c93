"""The gene panel: what is scored, and under which names it is found in each kind of file."""

import re
from functools import cache
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from evalkit.bundled import ASSETS
from evalkit.errors import InputError, quoted, suggestion
from evalkit.inputs.limits import MAX_GENES
from evalkit.inputs.yaml_file import Model, Names, YamlFile, located

SIDES = ("chromosomal", "plasmid")
SIGNAL_NAMES = {"chromosomal": "CRR", "plasmid": "PCN"}
DEFAULT_PANEL = "kpsc"
NATIVE_RULES = ("symbols", "nodes", "name_contains", "kleborate_columns")
# Tables hold these columns beside the genes'.
RESERVED_NAMES = ("", "sample_id", "biosample", "first_listed", "species", "st")
Fragments = Literal["unknown", "present", "absent"]


def _pairs(value: Any) -> Any:
    return list(value.items()) if isinstance(value, dict) else value


def _variants(symbol: str) -> str:
    """What may follow a symbol in the name of one of its variants."""
    if symbol[-1:].isdigit():
        return r"(\.\d+|[a-z])?"
    # Under a Roman numeral, variants take a small letter: -IIa is one of -II, and -III is not.
    return r"(?-i:[a-z]\d*|-?\d.*)?" if re.search(r"-[IVX]+$", symbol) else r"(-?\d.*)?"


@cache
def _symbol_pattern(symbols: tuple[str, ...]) -> re.Pattern[str]:
    return re.compile("|".join(re.escape(symbol) + _variants(symbol) for symbol in symbols), re.IGNORECASE)


class GeneEntry(Model):
    """One gene as a panel file writes it."""

    side: Literal["chromosomal", "plasmid"]
    mode: Literal["amp", "presence", "del"]
    truth_from: Literal["amrfinder", "kleborate"] = "amrfinder"
    truth_columns: Names = ()
    call_columns: Names = ()
    threshold: float | None = None
    member_thresholds: Annotated[tuple[tuple[str, float], ...], BeforeValidator(_pairs)] = ()
    call_threshold: float | None = None
    measured_threshold: float | None = None
    symbols: Names = ()
    nodes: Names = ()
    name_contains: Names = ()
    kleborate_columns: Names = ()
    fragments: Fragments | None = None


class Gene(GeneEntry):
    """One gene, named and with its defaults filled in."""

    name: str

    @property
    def signal_name(self) -> str:
        return SIGNAL_NAMES[self.side]

    @property
    def direction(self) -> int:
        """1 where more copies make an event, -1 where fewer do."""
        return -1 if self.mode == "del" else 1

    @property
    def event_copies(self) -> int:
        """The count at which an event begins."""
        return {"amp": 2, "presence": 1, "del": 0}[self.mode]

    def threshold_of(self, member: str) -> float | None:
        """The signal at which the calls are made for one member, where the panel states it."""
        if self.call_threshold is not None:
            return self.call_threshold
        stated = {name.casefold(): value for name, value in self.member_thresholds}
        return stated.get(member.casefold(), self.threshold)

    def has_member(self, column: str) -> bool:
        patterns = (re.escape(pattern).replace(r"\*", ".*") for pattern in self.call_columns)
        return re.fullmatch("|".join(patterns), column, re.IGNORECASE) is not None

    def matches_hit(self, symbol: str, name: str = "", node: str = "") -> bool:
        """Whether a native hit is this gene, or one of its variants."""
        return (
            _symbol_pattern(self.symbols).fullmatch(symbol) is not None
            or node in self.nodes
            or any(part.casefold() in name.casefold() for part in self.name_contains)
        )


Panel = tuple[Gene, ...]


class PanelFile(Model):
    genes: dict[str, GeneEntry] = Field(min_length=1, max_length=MAX_GENES)


def panel_path(name: str, folder: Path) -> Path:
    """The file of a built-in panel, or of a path relative to `folder`."""
    built_in = {file.stem: file for file in sorted((ASSETS / "panels").glob("*.yaml"))}
    path = built_in.get(name, located(name, folder))
    if not path.is_file():
        raise InputError(path, f"no such panel file; for a built-in panel, {suggestion(name, built_in)}")
    return path


def read_panel(path: Path) -> Panel:
    """The genes in the file's order, chromosomal ones first."""
    default = panel_path(DEFAULT_PANEL, path.parent)
    familiar = () if path == default else read_panel(default)
    known = {name: gene for gene in familiar for name in (gene.name, *gene.truth_columns)}
    file, genes = YamlFile(path), []
    for name, entry in file.parse(PanelFile).genes.items():
        if name in RESERVED_NAMES:
            raise file.error(("genes", name), f"{quoted(name)} cannot be the name of a gene")
        values = {"truth_columns": (name,), "call_columns": (name,), "symbols": (name, *entry.truth_columns)}
        # A familiar name must not count fewer native hits just because it stands in another panel.
        if name in known and not entry.symbols:
            values |= {rule: getattr(known[name], rule) for rule in NATIVE_RULES}
        values |= {key: value for key, value in entry if value not in ((), None)}
        genes.append(Gene.model_validate({**values, "name": name}))
    return tuple(sorted(genes, key=lambda gene: SIDES.index(gene.side)))
