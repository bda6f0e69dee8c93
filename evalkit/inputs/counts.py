"""Tables with a column for each gene or allele: calls with their signals, truth, and measured copies."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from itertools import chain
from pathlib import Path

import numpy as np
import pandas as pd

from evalkit.errors import InputError, quoted
from evalkit.events import family_copies, strongest
from evalkit.finding import Finding
from evalkit.inputs import cells
from evalkit.inputs.alleles import ENTRY, Alleles
from evalkit.inputs.freshness import cached_by_content
from evalkit.inputs.panel import Gene, Panel, is_symbol, plain_gene
from evalkit.inputs.samples import KEYS, Input, data_columns, key_of, keyed_rows, read_samples
from evalkit.inputs.study_file import USUAL, Headings
from evalkit.inputs.table import LINE, Table, naming

COUNTS = "table of counts"
FIRST_KEYS = ("sample_id", "biosample", "strain")
SIGNAL_SIDES = {"crr": "chromosomal", "pcn": "plasmid"}
# Where half of a gene's carriers have this many copies, the numbers are percentages or depths.
TOO_MANY_COPIES = 50


@dataclass(frozen=True, eq=False)
class Genotypes(Input):
    """`rows` have each gene's copies. Those of calls that are a table of counts have its members' and signals'."""

    alleles: Alleles
    # The columns that make up each gene that could be counted. In a genotyper's output, that is its own name.
    members: dict[str, list[str]]
    # Why each of the panel's other genes could not be.
    uncounted: dict[str, str]
    signals: dict[str, dict[str, str]] = field(default_factory=dict)
    findings: tuple[Finding, ...] = ()
    # The program behind hAMRonization output.
    tool: str = ""
    # Where fragments cannot be told from whole genes, two hits need not be two copies.
    counts_copies: bool = True
    # The list of the samples that were genotyped.
    listed: Input | None = None


def signal_side(column: str) -> str | None:
    """The side whose signal a column holds, or None for any other column."""
    return SIGNAL_SIDES.get(column[:3].lower()) if column[3:4] in ("_", ".", " ", "-") else None


def holds_counts(table: Table, column: str) -> bool:
    return cells.look_like_counts(table.first_rows[column])


def _members_in(table: Table, panel: Panel) -> dict[str, list[str]]:
    """The columns that belong to each gene that has any."""
    columns = [column for column in data_columns(table) if not signal_side(column)]

    def is_label(column: str, own: list[str]) -> bool:
        """Whether a column is text, such as the allele under `KPC`, beside counts under the same name, `blaKPC`."""
        twins = [other for other in own if plain_gene(other) == plain_gene(column)]
        return len(twins) > 1 and not holds_counts(table, column) and any(holds_counts(table, twin) for twin in twins)

    members = {gene.name: own for gene in panel if (own := list(filter(gene.takes, columns)))}
    members = {name: [column for column in own if not is_label(column, own)] for name, own in members.items()}
    taken = {plain_gene(column) for own in members.values() for column in own}
    # Counts under a gene's name and some more words may be that gene's, and a family without them would be wrong.
    for column in (column for column in columns if plain_gene(column) not in taken):
        stems = [column[: words.start()] for words in re.finditer(r"[_. ](?=\D{2,}$)", column)]
        stems = [stem for stem in stems if any(gene.takes(stem) for gene in panel)]
        if stems and not taken & set(map(plain_gene, stems)) and holds_counts(table, column):
            cause = f"the column {quoted(column)} may hold the copies of {stems[0]}; call it {stems[0]} if it does"
            raise InputError(table.path, f"{cause}, and set {naming('ignore', column)} if not", "header")
    return members


def _signals_of(gene: Gene, members: list[str], columns: list[str]) -> dict[str, str]:
    """Each member's signal column. Where both kinds are there, the side's own kind wins."""
    spelt = {plain_gene(member): member for member in members} | {member: member for member in members}
    signals = {}
    for column in sorted(columns, key=lambda column: signal_side(column) == gene.side):
        name = column[4:]
        if gene.takes(name):
            signals[spelt.get(name) or spelt.get(plain_gene(name), name)] = column
    return signals


def _whole_copies(table: Table, text: pd.Series, gene: Gene, *, is_truth: bool) -> pd.Series:
    values = cells.counts(table, text, presence=gene.mode == "presence" or gene.assumed)
    most = np.fmax.reduce(values.to_numpy())
    if gene.assumed and most >= TOO_MANY_COPIES and values[values > 0].median() >= TOO_MANY_COPIES:
        cause = "is too many for copies, as most of the column is. Write the copies, or name a panel if they are right"
        cells.refuse(table, text, values >= TOO_MANY_COPIES, f"{cause}. {cells.not_copies(str(text.name))}")
    # TRUE is no number of copies. Only a truth without any higher count is safe, being presence-only.
    if gene.mode == "amp" and text.dtype == "str" and (not is_truth or most > 1):
        return values.mask(cells.is_one_of(text, cells.PRESENCE_WORDS))
    return values


def _refuse_blank_for_zero(table: Table, text: pd.DataFrame, copies: dict[str, pd.Series], genes: list[str]) -> None:
    """A pivot of hits has a blank for each 0, and reading those as unknown would drop every negative."""
    # R and pandas write their blanks as words, which in a handful of rows are as likely to be meant.
    blanks = ["", "NA", "NaN", "nan"] if len(text) >= 10 else [""]

    def is_blank(column: str) -> pd.Series:
        return text[column].isin(blanks) if text[column].dtype == "str" else text[column].isna()

    with_zeros = [column for column, values in copies.items() if 0 in values.to_numpy()]
    for column in (column for column in genes if column not in with_zeros and copies[column].notna().any()):
        # A sample that is blank where others have a 0 has no result, so its other blanks say the same.
        in_doubt = is_blank(column) & ~np.any([is_blank(other) for other in with_zeros], axis=0)
        cause = (
            "is one of the blanks in a column without any 0. It may mean absent, as in a pivot table, or unknown. "
            "Write 0 for a gene that is absent, and -1 for one that is unknown"
        )
        cells.refuse(table, text[column].fillna(""), in_doubt, cause)


@cached_by_content
def read_counts(path: Path, panel: Panel, headings: Headings = USUAL, *, is_truth: bool) -> Genotypes:
    table = Table(path, KEYS, headings)
    members = _members_in(table, panel)
    signal_columns = [] if is_truth else list(filter(signal_side, data_columns(table)))
    signals = {gene.name: _signals_of(gene, members.get(gene.name, []), signal_columns) for gene in panel}
    measures = [column for own in signals.values() for column in own.values()]
    wanted = list(dict.fromkeys(chain(*members.values(), measures)))
    rows, text = read_samples(table, wanted, first=FIRST_KEYS, typed=is_truth, numeric=True)
    owners = [(column, gene) for gene in panel for column in members.get(gene.name, ())]
    copies = {column: _whole_copies(table, text[column], gene, is_truth=is_truth) for column, gene in owners}
    # Every sample may well have a gene that is scored for its number of copies.
    _refuse_blank_for_zero(table, text, copies, [column for column, gene in owners if gene.mode != "amp"])

    values = copies | {column: cells.numbers(table, text[column]) for column in measures}
    if is_truth:
        # As in the calls, a member with no value in any row is set aside.
        usable = {name: [copies[c].to_numpy() for c in own if copies[c].notna().any()] for name, own in members.items()}
        values = {gene.name: family_copies(gene, usable[gene.name], len(rows)) for gene in panel if gene.name in usable}
    rows = cells.collapse(keyed_rows(table, pd.DataFrame(dict(rows) | values | {ENTRY: rows.index})), path)
    uncounted = {
        gene.name: f"no column {' or '.join(gene.truth_columns)}" for gene in panel if gene.name not in members
    }
    return Genotypes(path, COUNTS, rows, table.fates, _alleles(table, copies, members), members, uncounted, signals)


def _alleles(table: Table, copies: dict[str, pd.Series], members: dict[str, list[str]]) -> Alleles:
    """The carriers in each gene's column, with the line as their entry."""
    others = [column for column in data_columns(table) if is_symbol(column) and not signal_side(column)]
    others = [column for column in others if column not in copies and table.has_once(column)]
    kinds = {name: kind for kind, name in enumerate([*copies, *others])}
    columns = ((name, own.index.to_numpy(), own.to_numpy()) for name, own in copies.items())
    parts = [np.empty((3, 0), np.int32)]
    for name, lines, values in chain(columns, _unchecked_copies(table, others)):
        at = np.flatnonzero(values > 0)
        parts.append(np.array([lines[at], np.full(len(at), kinds[name]), values[at]]).astype(np.int32))
    carried = pd.DataFrame(np.hstack(parts).T, columns=["entry", "kind", "copies"])
    return Alleles(carried, list(kinds), [[gene for gene, own in members.items() if name in own] for name in kinds])


def _unchecked_copies(table: Table, columns: list[str]) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
    """Each column with its lines and copies, in parts. No score rests on them, so nothing is refused."""
    copies_in = cache(lambda texts: cells.plausible_copies(pd.Series(texts, dtype="str")).to_numpy())
    wanted = {"sample_id": (key_of(table, FIRST_KEYS) or "",)} | {column: (column,) for column in columns}
    for batch in table.batches(wanted, coded=columns) if columns else ():
        for column in columns:
            coded = batch[column].combine_chunks()
            yield column, batch[LINE].to_numpy(), copies_in(tuple(coded.dictionary.to_pylist()))[coded.indices]


@cached_by_content
def read_measured(path: Path, panel: Panel, headings: Headings = USUAL) -> Input:
    """Real-valued copy numbers for the genes that were measured."""
    table = Table(path, KEYS, headings)
    members = _members_in(table, panel)
    if not members:
        table.require(*(gene.name for gene in panel))
    rows, text = read_samples(table, list(dict.fromkeys(chain(*members.values()))), first=FIRST_KEYS, numeric=True)
    values = {column: cells.numbers(table, text[column]) for column in text}
    for column in text:
        cells.refuse(table, text[column], values[column] < 0, "is a negative copy number")
        table.use([column], "measured copies")
    genes = {
        gene.name: strongest(gene, [values[column].to_numpy() for column in members[gene.name]])
        for gene in panel
        if gene.name in members
    }
    return Input(path, "table", cells.collapse(keyed_rows(table, pd.DataFrame(dict(rows) | genes)), path), table.fates)
