"""Keeping the names of samples out of what goes to a journal, unless they are public accessions."""

import html
import re
from dataclasses import replace

import pandas as pd

from evalkit.report import display
from evalkit.report.pages import Block
from evalkit.study import Study

# Runs, samples and experiments of the INSDC archives, BioSamples, and assemblies.
PUBLIC_ACCESSION = r"[SED]R[RSX]\d+|SAM(?:N|EA|EG|D)\d+|GC[AF]_\d+(?:\.\d+)?"
WORD = re.compile(r"[^\W_]+")
SAMPLE_HEADINGS = ("sample_id", display.heading("sample_id"))
WITHHELD = '<p class="absent">A figure is left out here, because it names samples that are not public.</p>'


class Pseudonyms:
    """A number for each of a study's samples that may not be named. With `name_samples: true` there is none."""

    def __init__(self, study: Study) -> None:
        names = [pd.Series([], dtype="str")]
        if not study.spec.file.name_samples:
            for frames in (run.frames for runs in study.runs.values() for run in runs.values()):
                leaked = pd.Series(frames.about.dropped_as_leaked, dtype="str")
                names += [frames.samples["sample_id"], leaked, frames.samples["biosample"]]
        every = pd.concat(names).dropna().drop_duplicates().astype("str")
        private = every[~every.str.fullmatch(PUBLIC_ACCESSION)].sort_values()
        self.of = {name: f"isolate {number}" for number, name in enumerate(private.tolist(), 1)}
        # A name of one word is looked up as it is, and any other by its first word.
        self._by_first_word: dict[str, list[str]] = {}
        for name in filter(_stands_out, private[~private.str.isalnum()].tolist()):
            self._by_first_word.setdefault(WORD.findall(name)[0], []).append(name)

    def key(self) -> pd.DataFrame:
        """Which sample each number stands for."""
        return pd.DataFrame({"shown_as": list(self.of.values()), "sample_id": list(self.of)})

    def in_table(self, table: pd.DataFrame) -> pd.DataFrame:
        """The table with numbers in place of the private names in its `sample_id`."""
        if "sample_id" not in table:
            return table
        return table.assign(sample_id=[self.of.get(name, name) for name in table["sample_id"].tolist()])

    def in_text(self, text: str) -> str:
        """The text with numbers in place of the private names."""
        words = set(WORD.findall(text))
        found = [word for word in words if word in self.of and _stands_out(word)]
        found += [name for word in words for name in self._by_first_word.get(word, ()) if name in text]
        if not found:
            return text
        choices = "|".join(map(re.escape, sorted(found, key=len, reverse=True)))
        # A name may be followed by a suffix, as in a file's name, but the digits of a decimal are no name.
        return re.sub(rf"(?<![^\W_])(?<!\d\.)(?:{choices})(?![^\W_])", lambda match: self.of[match[0]], text)

    def in_block(self, block: Block) -> Block:
        """The block with numbers in place of the private names. A figure that draws one is left out."""
        if not self.of:
            return block
        if self.in_text(block.words) != block.words:
            return Block("absent", WITHHELD)
        return replace(
            block,
            content=self._in_html(block.content),
            caption=self._in_html(block.caption),
            notes=self._in_html(block.notes),
            scope=self.in_text(block.scope),
        )

    def _in_html(self, markup: str) -> str:
        plain = html.unescape(markup)
        if self.in_text(plain) == plain and not any(f">{heading}<" in markup for heading in SAMPLE_HEADINGS):
            return markup
        from bs4 import BeautifulSoup

        page = BeautifulSoup(markup, "html.parser")
        # In a column of samples, even a name that looks like any number is known for what it is.
        for heading in page.find_all("th", string=SAMPLE_HEADINGS):
            from_right = len(heading.find_next_siblings(["th", "td"])) + 1
            table = heading.find_parent("table") or page
            for row in table.select("tbody tr"):
                cells = row.find_all(["th", "td"])
                if len(cells) >= from_right and (name := cells[-from_right].get_text().strip()) in self.of:
                    cells[-from_right].string = self.of[name]
        for text in page.find_all(string=True):
            if (changed := self.in_text(text)) != text:
                text.replace_with(type(text)(changed))
        for element in page.find_all():
            for name, value in element.attrs.items():
                if isinstance(value, str) and not value.startswith("data:image/"):
                    element[name] = self.in_text(value)
        return str(page)


def _stands_out(name: str) -> bool:
    """Whether a name can be told from an ordinary word or count in running text, as "12" and "A" cannot."""
    has_both = any(map(str.isdigit, name)) and any(map(str.isalpha, name))
    return bool(WORD.search(name)) and (has_both or len(name) >= 5)
