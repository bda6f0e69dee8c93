"""The two kinds of page."""

import itertools
from collections.abc import Iterable
from dataclasses import replace
from html import escape
from typing import Any

import jinja2

from evalkit import __version__
from evalkit.bundled import ASSETS
from evalkit.report.blocks import Block, blocks_of

TEMPLATES = jinja2.Environment(
    loader=jinja2.FileSystemLoader(ASSETS / "templates"), autoescape=True, trim_blocks=True, lstrip_blocks=True
)
NOT_IN_SUPPLEMENT = ("code", "printed", "context")


def _render(template: str, **values: Any) -> str:
    counters = {kind: itertools.count(1) for kind in ("figure", "table")}
    return TEMPLATES.get_template(template).render(
        version=__version__, number=lambda kind: next(counters[kind]), **values
    )


def notebook_page(notebook: Any, title: str, links: list[tuple[str, str | None]]) -> str:
    """One notebook with its code folded away. `links` are labels and addresses; this page's own has none."""
    return _render("notebook.html", title=title, links=links, blocks=blocks_of(notebook))


def _content(notebooks: Iterable[Any]) -> list[Block]:
    return [block for notebook in notebooks for block in blocks_of(notebook) if block.kind not in NOT_IN_SUPPLEMENT]


def _folded(blocks: list[Block]) -> list[Block]:
    """Successive questions that go unanswered for one reason become one short entry."""
    folded: list[Block] = []
    for reason, group in itertools.groupby(_sections(blocks), _unanswered):
        sections = list(group)
        if reason and len(sections) > 1:
            questions = " ".join(section[0].content for section in sections)
            folded += [replace(sections[0][0], content="Unanswered"), Block("prose", f"<p>{questions}</p>"), reason]
        else:
            folded += itertools.chain(*sections)
    return folded


def _unanswered(section: list[Block]) -> Block | None:
    results = [block for block in section[1:] if block.kind != "prose" or "<table" in block.content]
    return results[0] if section[0].level == 2 and [block.kind for block in results] == ["absent"] else None


def _sections(blocks: list[Block]) -> list[list[Block]]:
    """Each heading with what follows it."""
    sections: list[list[Block]] = []
    for block in blocks:
        if block.kind == "heading" or not sections:
            sections.append([])
        sections[-1].append(block)
    return sections


def _tagged(blocks: list[Block], *tags: str) -> list[Block]:
    return [block for block in blocks if block.tags.intersection(tags)]


def _under(blocks: Iterable[Block], level: int) -> list[Block]:
    """The blocks, with their top headings at the given level."""
    return [replace(block, level=min(6, block.level + level - 1)) if block.level else block for block in blocks]


def supplement(
    title: str,
    study_notebooks: list[Any],
    lead: tuple[str, list[Any]],
    others: dict[str, list[Any]],
    *,
    simulated: bool,
) -> str:
    """The whole study in one file. Runs come as a label and their notebooks, and cell tags say what goes where."""
    study, (lead_label, lead_notebooks) = _content(study_notebooks), lead
    questions = _sections(_tagged(study, "summary"))

    # Later notebooks repeat the first one's findings and headline, for readers who open them alone.
    repeats = {"findings", "overview"}
    in_full = _content(lead_notebooks[:1]) + [b for b in _content(lead_notebooks[1:]) if not b.tags & repeats]
    sections = [
        *_under((block for block in study if not block.tags & {"summary", "methods"}), 2),
        Block("heading", f"{escape(lead_label)}, in full", level=2),
        *_under(_folded(in_full), 3),
    ]
    if others:
        sections.append(Block("heading", "The other runs", level=2))
    for label, notebooks in others.items():
        sections += [
            Block("heading", escape(label), level=3),
            *_tagged(_content(notebooks[:1]), "findings", "headline"),
        ]
    sections += [Block("heading", "Methods", level=2), *(b for b in _tagged(study, "methods") if b.kind != "heading")]
    return _render("supplement.html", title=title, simulated=simulated, questions=questions, blocks=sections)
