"""The one rule for whatever goes to a journal: it names no sample, unless the name is a public accession."""

import functools
import html
import re
from dataclasses import replace
from typing import Any

import pandas as pd

from evalkit.inputs.cells import find_column
from evalkit.inputs.frames import read_frames, sample_column
from evalkit.inputs.tiers import every_name
from evalkit.names import PUBLIC_ACCESSION, holds_names
from evalkit.report import display
from evalkit.report.pages import Block
from evalkit.run import Run

WITHHELD = '<p class="absent">A figure is left out here, because it names samples that are not public.</p>'
# A name starts a word. The digits of a decimal are no name, and neither is the "S1" of "Table S1".
BEFORE_A_NAME = r"(?<![^\W_])(?<!\d\.)(?<!Table )(?<!Figure )"
# The marks that keep a name on one line or in italics, and so may cut it into pieces.
WITHIN_A_LINE = ("i", "span", "b", "em", "strong")


@functools.lru_cache(1)
def pseudonyms_of(run: Run) -> "Pseudonyms":
    """The pseudonyms of a run's study. They are made only for a file that is meant for a journal, and only once."""
    return Pseudonyms(run)


class Pseudonyms:
    """A number for each private name in a study's files or in its `exclude`. `name_samples: true` leaves none."""

    def __init__(self, run: Run) -> None:
        study, samples, metadata = run.inputs.study, run.frames.samples, run.frames.metadata
        self.of: dict[str, str] = {}
        if study.file.name_samples:
            return
        rules = [rule for _, rules in study.settings.exclude for rule in rules]
        keys = [*study.settings.by, *(key for key, _ in rules if find_column(key, metadata.columns))]
        columns = {key: sample_column(samples, metadata, key) for key in ["sample_id", *keys]}
        naming = {key: str(column.name) for key, column in columns.items() if _names_samples(column, samples)}
        self._columns = {"biosample", *naming.values()}
        self._columns |= set(map(display.heading, self._columns))

        # The samples that were scored come first, so that a new row in the truth changes nobody's number.
        scored = pd.concat(read_frames(spec).samples[["sample_id", "biosample"]] for spec in study.runs())
        excluded = pd.Series([name for key, names in rules if key in naming for name in names], dtype="str")
        groups = [pd.concat([scored["sample_id"], scored["biosample"]]), every_name(study), excluded]
        groups += [columns[key] for key in naming if _is_second_name(columns[key])]
        every = pd.concat(names.dropna().astype("str").drop_duplicates().sort_values() for names in groups)
        private = every[~every.duplicated() & ~every.str.fullmatch(PUBLIC_ACCESSION)]
        self.of = {name: f"isolate {number}" for number, name in enumerate(private.tolist(), 1)}
        # Looking up what starts at each word is as quick for a million names as for one.
        self._lengths = sorted(private.str.len().unique().tolist(), reverse=True)
        self._start = re.compile(f"{BEFORE_A_NAME}(?:{'|'.join(map(re.escape, private.str[:1].unique()))})")

    def key(self) -> pd.DataFrame:
        """Which sample each number stands for."""
        return pd.DataFrame({"shown_as": list(self.of.values()), "sample_id": list(self.of)})

    def hide(self, part: Any) -> Any:
        """Text, a table, a block or any collection of those, with numbers in place of the private names."""
        if not self.of:
            return part
        if isinstance(part, str):
            return self._in_text(part)
        if isinstance(part, pd.DataFrame):
            return self._in_table(part)
        if isinstance(part, Block):
            return self._in_block(part)
        if isinstance(part, dict):
            return {key: self.hide(value) for key, value in part.items()}
        return type(part)(map(self.hide, part)) if isinstance(part, list | tuple) else part

    def _in_text(self, text: str) -> str:
        pieces, done = [], 0
        for start in (match.start() for match in self._start.finditer(text)):
            for end in (start + length for length in self._lengths if start >= done):
                # A name may be followed by a suffix, as in a file's name.
                if (name := text[start:end]) in self.of and not text[end : end + 1].isalnum() and _stands_out(name):
                    pieces += [text[done:start], self.of[name]]
                    done = end
        return "".join([*pieces, text[done:]])

    def _in_column_of_names(self, value: object) -> object:
        """Here even a name that looks like any number is known for what it is."""
        return self.of.get(str(value)) or self.hide(value)

    def _in_table(self, table: pd.DataFrame) -> pd.DataFrame:
        hidden = table.copy(deep=False)
        for place, (heading, values) in enumerate(table.items()):
            has_names = (heading[-1] if isinstance(heading, tuple) else heading) in self._columns
            if has_names or not pd.api.types.is_numeric_dtype(values):
                convert = functools.cache(self._in_column_of_names if has_names else self.hide)
                hidden.isetitem(place, pd.array(list(map(convert, values.tolist())), dtype=object))
        # A cross-table may have a column for each sample, under a heading that says so.
        headings = [
            (name[0], *map(self._in_column_of_names, name[1:]))
            if isinstance(name, tuple) and name[0] in self._columns
            else self.hide(name)
            for name in table.columns
        ]
        return hidden.set_axis(pd.Index(headings), axis=1)

    def _in_block(self, block: Block) -> Block:
        # Where a caption names a column of names, even a label such as "12" may be one.
        is_by_name = any(f" by {column}" in block.caption for column in self._columns)
        if self._in_text(block.words) != block.words or (is_by_name and self.of.keys() & block.words.split()):
            return Block("absent", WITHHELD)
        content, caption, notes = map(self._in_html, (block.content, block.caption, block.notes))
        return replace(block, content=content, caption=caption, notes=notes, scope=self._in_text(block.scope))

    def _in_html(self, markup: str) -> str:
        plain = html.unescape(f"{markup} {re.sub('<[^>]*>', '', markup)}")
        if self._in_text(plain) == plain and not any(f">{heading}<" in markup for heading in self._columns):
            return markup
        from bs4 import BeautifulSoup

        page = BeautifulSoup(markup, "html.parser")
        for line in {id(mark.parent): mark.parent for mark in page.find_all(WITHIN_A_LINE)}.values():
            if line and self._in_text(line.get_text()) != "".join(map(self._in_text, line.strings)):
                for mark in line.find_all(WITHIN_A_LINE, recursive=False):
                    mark.unwrap()
        page.smooth()
        for heading in page.find_all("th", string=list(self._columns)):
            from_right = len(heading.find_next_siblings(["th", "td"])) + 1
            for row in (heading.find_parent("table") or page).select("tbody tr"):
                cells = row.find_all(["th", "td"])
                if len(cells) >= from_right and (name := cells[-from_right].get_text().strip()) in self.of:
                    cells[-from_right].string = self.of[name]
        for text in page.find_all(string=True):
            if (changed := self._in_text(text)) != text:
                text.replace_with(type(text)(changed))
        for element in page.find_all():
            for name, value in element.attrs.items():
                if isinstance(value, str) and not value.startswith("data:image/"):
                    element[name] = self._in_text(value)
        return str(page)


def _names_samples(column: pd.Series, samples: pd.DataFrame) -> bool:
    """Numbers may be depths that happen to differ, so they are taken for names only where they are the samples' own."""
    if pd.api.types.is_numeric_dtype(column):
        return (column == pd.to_numeric(samples["sample_id"], errors="coerce")).mean() > 0.5
    return holds_names(column)


def _is_second_name(column: pd.Series) -> bool:
    """Whether nearly every sample has a text of its own, such as a laboratory's number. Its countries would repeat."""
    return not pd.api.types.is_numeric_dtype(column) and column.nunique() >= 0.9 * len(column)


def _stands_out(name: str) -> bool:
    """Whether a name can be told from an ordinary word or count in running text, as "12" and "A" cannot."""
    has_both = any(map(str.isdigit, name)) and any(map(str.isalpha, name))
    return any(map(str.isalnum, name)) and (has_both or len(name) >= 5)
