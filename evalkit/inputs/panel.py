"""The gene panel: what is scored, and the one rule that says which gene a name belongs to."""

import csv
import re
from functools import cache, lru_cache
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from evalkit.bundled import ASSETS
from evalkit.errors import InputError, quoted, suggestion
from evalkit.inputs.yaml_file import Model, Names, YamlFile, as_pairs, located

SIDES = ("chromosomal", "plasmid")
SIGNAL_NAMES = {"chromosomal": "CRR", "plasmid": "PCN"}
DEFAULT_PANEL = "kpsc"
MAX_GENES = 1_000
NAME_RULES = ("symbols", "nodes", "name_contains", "except_hits", "kleborate_columns")
# Tables hold these columns beside the genes'.
RESERVED_NAMES = ("", "sample_id", "biosample", "first_listed", "species", "st")
# A column `<gene>_type` or `<gene>_group` holds the number of an allele, and not of copies.
FAMILY_ENDING = r"([\W_](like|family)|-type|(?<=\d)[\W_]group)$"
# What catalogues add to a symbol: ARG-ANNOT a class of drugs, ResFinder an accession, and CARD a description.
CATALOGUE_MARKS = (
    r"^(.*~~~)?[(_](bla|agly|col|fcyn|flq|fq|gly|mls|phe|rif|sul|tet|tmt)[)_]",
    r"(?<=\d)_[a-z]{1,4}_?\d{5,}.*",
    r"\.v\d+",
    r"\sbifunctional.*",
)
# ResFinder numbers its entries, as in sul1_2, tet(A)_6 and floR_2. In ARIBA's TEM_1, the number is the allele's.
ENTRY_NUMBER = r"^([^_]*(?:\d[A-Za-z]?|\)|\)-[^_]+|[a-z]{3}[A-Z]))_\d+(_[A-Z]{1,4}_?\d{5,}.*)?$"
# NCBI joins the halves of a fusion with a slash, and CARD with a dash before the second half's name.
FUSION = r"/|(?<=[\w)])-(?=[A-Za-z]{3}\()"
# A symbol is a few letters and then a capital, a number or a bracket, as in mecA, CMY-2 and tet(A).
SYMBOL = r"(\(\w+\))?([A-Za-z]?[a-z]{2,3}[\W_]?[A-Z]{1,3}(?![a-z]{2,}$)|[A-Za-z]{2,4}[\W_]?[\d(])"
Fragments = Literal["unknown", "present", "absent"]


@cache
def known_genes() -> dict[str, list[str]]:
    return YamlFile(ASSETS / "genes.yaml").data


@cache
def _synonyms() -> dict[str, str]:
    with (ASSETS / "synonyms.tsv").open(encoding="utf-8") as stream:
        return {row["name"].casefold(): row["ncbi"] for row in csv.DictReader(stream, delimiter="\t")}


@lru_cache(maxsize=1 << 16)
def usual_name(name: str) -> str:
    """A name without its catalogue's entry number, and NCBI's in place of a known synonym.

    >>> [usual_name(name) for name in ("sul1_2", "strA.v1", "aac(3)-IIa.v1", "aac(3)-IIa.v2", "OXA_48")]
    ['sul1', "aph(3'')-Ib", 'aac(3)-IIe', 'aac(3)-IIa', 'OXA_48']
    """
    name = re.sub(ENTRY_NUMBER, r"\1", name)
    bare = re.sub(r"\.v\d+$", "", name)
    return _synonyms().get(name.casefold()) or _synonyms().get(bare.casefold(), bare)


@lru_cache(maxsize=1 << 16)
def plain_gene(name: str) -> str:
    """A gene's name without what tools and people spell in several ways: case, punctuation and a leading `bla`.

    >>> plain_gene("blaCTX-M-15"), plain_gene("CTX_M_15"), plain_gene("mcr-1.1")
    ('ctxm15', 'ctxm15', 'mcr1-1')
    """
    text = re.sub("|".join((*CATALOGUE_MARKS, FAMILY_ENDING)), "", usual_name(name).casefold())
    text = re.sub(r"^bla[\W_]?(?=[a-z]{2})", "", text)
    # Only between two numbers does punctuation mean anything.
    parts = re.split(r"(?<=\d)[\W_]+(?=\d)", text)
    return "-".join(re.sub(r"[\W_]", "", part) for part in parts) or name


def is_symbol(name: str) -> bool:
    """Whether a heading is written as the name of a gene is.

    >>> list(filter(is_symbol, ["mecA", "sul1", "TEM", "arr", "batch", "year", "ICU", "qc_pass", "plate2"]))
    ['mecA', 'sul1', 'TEM', 'arr']
    """
    known = known_genes()
    family = rf"({'|'.join(known['families'])}|({'|'.join(known['stems'])})[a-z]{{0,2}})(\d.*)?"
    is_short = re.fullmatch("[a-z]{3}", name) and name not in known["words"]
    return bool(re.match(SYMBOL, name) or is_short or re.fullmatch(family, plain_gene(name)))


@lru_cache(maxsize=1 << 16)
def _primes(name: str) -> int:
    """How many primes follow the name's first number, which is all that tells some genes apart.

    >>> [_primes(name) for name in ("aph(3'')-Ib", "aph.3....Ib", "APH_3___Ib", "aac(3)-IIa")]
    [2, 2, 1, 0]
    """
    # R and ARIBA write a dot or an underscore for each prime, and two more for the bracket and the dash.
    marks = re.search(r"\d(['′’\"″]+|[._]+(?=[._]{2}[A-Za-z]))", usual_name(name))
    if not marks:
        return 0
    return sum(2 if mark in '"″' else 1 for mark in marks[1])


def _variants(symbol: str) -> str:
    """What may follow a symbol's plain name in that of one of its variants."""
    if plain_gene(symbol)[-1:].isdigit():
        return r"([a-z]\d*)?(-\d+)*"
    # Under a Roman numeral, variants take a small letter: -IIa is one of -II, and -III is not.
    if re.search(r"-[IVX]+$", symbol):
        return r"[a-hj-uw]?\d*(-\d+)*"
    return r"(\d+([a-z]\d*)?(-\d+)*|other|new|novel)?"


@lru_cache(maxsize=4096)
def _patterns(symbols: tuple[str, ...]) -> list[tuple[int, re.Pattern[str]]]:
    """A pattern for the symbols and their variants, for each number of primes."""
    by_primes: dict[int, list[str]] = {}
    for symbol in symbols:
        by_primes.setdefault(_primes(symbol), []).append(re.escape(plain_gene(symbol)) + _variants(symbol))
    return [(primes, re.compile("|".join(parts))) for primes, parts in by_primes.items()]


def _primes_agree(first: int, second: int) -> bool:
    return first == second or not first or not second


def is_variant(name: str, symbols: tuple[str, ...]) -> bool:
    """Whether a name is one of the symbols, or a variant of one."""
    # A number in closing brackets names another gene, not an allele.
    if usual_name(name).endswith(")") and all(plain_gene(name) != plain_gene(symbol) for symbol in symbols):
        return False
    patterns = (pattern for primes, pattern in _patterns(symbols) if _primes_agree(primes, _primes(name)))
    return any(pattern.fullmatch(plain_gene(name)) for pattern in patterns)


def _is_column(name: str, column: str) -> bool:
    if "*" in column:
        return re.fullmatch(re.escape(column).replace(r"\*", ".*"), name, re.IGNORECASE) is not None
    return plain_gene(name) == plain_gene(column) and _primes_agree(_primes(name), _primes(column))


@lru_cache(maxsize=1 << 16)
def _parts(name: str) -> tuple[frozenset[str], frozenset[str]]:
    """A name with the halves of a fusion, and their initials."""
    parts = frozenset({name, *re.split(FUSION, name)})
    return parts, frozenset(plain_gene(part)[:1] for part in parts)


@lru_cache(maxsize=4096)
def _initials(names: tuple[str, ...]) -> frozenset[str] | None:
    return None if any("*" in name for name in names) else frozenset(plain_gene(name)[:1] for name in names)


class GeneEntry(Model):
    """One gene as a panel file writes it."""

    side: Literal["chromosomal", "plasmid"]
    mode: Literal["amp", "presence", "del"]
    truth_from: Literal["amrfinder", "kleborate"] = "amrfinder"
    truth_columns: Names = ()
    call_columns: Names = ()
    threshold: float | None = None
    member_thresholds: Annotated[tuple[tuple[str, float], ...], BeforeValidator(as_pairs)] = ()
    call_threshold: float | None = None
    measured_threshold: float | None = None
    symbols: Names = ()
    nodes: Names = ()
    name_contains: Names = ()
    except_hits: Names = ()
    kleborate_columns: Names = ()
    fragments: Fragments | None = None


class Gene(GeneEntry):
    """One gene, named and with its defaults filled in."""

    name: str
    # Whether its names are those of a built-in gene, and so known to be spelt as the tools spell them.
    familiar: bool = False
    # Whether it was found among the columns of the calls, and stands in no panel file.
    discovered: bool = False
    # Whether the run names no panel, so that nobody chose its mode.
    assumed: bool = False

    @property
    def signal_name(self) -> str:
        return SIGNAL_NAMES[self.side]

    def threshold_of(self, member: str) -> float | None:
        """The signal at which the calls are made for one member, where the panel states it."""
        if self.call_threshold is not None:
            return self.call_threshold
        stated = {plain_gene(name): value for name, value in self.member_thresholds}
        return stated.get(plain_gene(member), self.threshold)

    def is_family(self, name: str) -> bool:
        """Whether a name is that of the gene as a whole, and not of an allele."""
        return plain_gene(name) in map(plain_gene, (self.name, *self.truth_columns))

    def takes(self, name: str, description: str = "", node: str = "") -> bool:
        """Whether a name belongs to this gene, be it a column of calls, a column of truth or the symbol of a hit.

        A hit may also bring AMRFinderPlus's description of it, and its node in the hierarchy.
        """
        if self.except_hits and any(text.casefold() in f"{description} {node}".casefold() for text in self.except_hits):
            return False
        if node in self.nodes or any(text.casefold() in description.casefold() for text in self.name_contains):
            return True
        columns = (self.name, *self.truth_columns, *self.call_columns)
        (parts, initials), own = _parts(name), _initials(self.symbols + columns)
        # Hundreds of genes meet hundreds of names, and nearly every pair differs in its first letter.
        if own is not None and own.isdisjoint(initials):
            return False
        return any(is_variant(part, self.symbols) or any(_is_column(part, each) for each in columns) for part in parts)


Panel = tuple[Gene, ...]


class PanelFile(Model):
    genes: dict[str, GeneEntry] = Field(min_length=1, max_length=MAX_GENES)


def _built_in_files() -> dict[str, Path]:
    return {file.stem: file for file in sorted((ASSETS / "panels").glob("*.yaml"))}


@cache
def _built_in_entries() -> dict[str, GeneEntry]:
    """Every built-in gene under the plain form of each of its names, with its symbols filled in."""
    entries: dict[str, GeneEntry] = {}
    for path in _built_in_files().values():
        for name, entry in YamlFile(path).parse(PanelFile).genes.items():
            filled = entry.model_copy(update={"symbols": entry.symbols or (name,)})
            entries |= {plain_gene(alias): filled for alias in (name, *entry.truth_columns)}
    return entries


def panel_path(name: str, folder: Path) -> Path:
    """The file of a built-in panel, or of a path relative to `folder`."""
    built_in = _built_in_files()
    path = built_in.get(name, located(name, folder))
    if not path.is_file():
        raise InputError(path, f"no such panel file; for a built-in panel, {suggestion(name, built_in)}")
    return path


def make_gene(name: str, entry: GeneEntry) -> Gene:
    """An entry with its defaults. A built-in gene's name brings that gene's rules for names, in any panel."""
    values: dict = {"truth_columns": (name,), "call_columns": (name,), "symbols": (name, *entry.truth_columns)}
    if re.search(FAMILY_ENDING, name):
        # This is how AMRFinderPlus describes an inexact hit to the family.
        values["name_contains"] = (re.sub(FAMILY_ENDING, " family", name).removeprefix("bla"),)
    built_in = _built_in_entries().get(plain_gene(name))
    if built_in and entry.symbols in ((), built_in.symbols):
        values |= {rule: getattr(built_in, rule) for rule in NAME_RULES} | {"familiar": True}
    values |= {key: value for key, value in entry if value not in ((), None)}
    return Gene.model_validate({**values, "name": name})


def in_order(genes: list[Gene]) -> Panel:
    """The genes as they are reported: chromosomal ones first."""
    return tuple(sorted(genes, key=lambda gene: SIDES.index(gene.side)))


def read_panel(path: Path) -> Panel:
    """The genes of a panel file."""
    file, genes = YamlFile(path), []
    for name, entry in file.parse(PanelFile).genes.items():
        if name in RESERVED_NAMES:
            raise file.error(("genes", name), f"{quoted(name)} cannot be the name of a gene")
        genes.append(make_gene(name, entry))
    return in_order(genes)
