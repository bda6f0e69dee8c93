"""Executed notebooks as blocks, and a notebook's own page."""

import base64
import hashlib
import html
import itertools
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import jinja2
import mistune
from markupsafe import Markup

from evalkit import __version__
from evalkit.bundled import ASSETS

TEMPLATES = jinja2.Environment(
    loader=jinja2.FileSystemLoader(ASSETS / "templates"), autoescape=True, trim_blocks=True, lstrip_blocks=True
)
SCRIPT = (ASSETS / "templates" / "tables.js").read_text("utf-8")
# The pages allow this one script, so none in a user's text or notebook can run.
SCRIPT_DIGEST = base64.b64encode(hashlib.sha256(SCRIPT.encode()).digest()).decode()
# Labels and addresses. The page's own has no address.
Links = Sequence[tuple[str, str | None]]
IMAGE_TYPES = ("image/png", "image/jpeg", "image/svg+xml")
PARAMETER_TAGS = {"parameters", "injected-parameters"}
TERMINAL_COLOURS = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")
PLUGINS = ["table", "strikethrough", "url"]
_parse_markdown = mistune.create_markdown(renderer=None, plugins=PLUGINS)
_render_markdown = mistune.HTMLRenderer(escape=False, allow_harmful_protocols=["data:image/"])
# This teaches the renderer the plugins' elements.
mistune.create_markdown(renderer=_render_markdown, plugins=PLUGINS)


@dataclass(frozen=True)
class Block:
    """One piece of a page. `content`, `caption`, `notes` and `terms` are HTML, and `tags` are those of its cell."""

    kind: str
    content: str = ""
    tags: frozenset[str] = frozenset()
    # Of a heading.
    level: int = 0
    # Of a figure or a table: "Figure S2", what it shows, notes on its genes, which run it is of, and its new terms.
    label: str = ""
    caption: str = ""
    notes: str = ""
    scope: str = ""
    terms: str = ""
    # Of a figure: a data address, its width in pixels, the words drawn in it, and its files for print.
    image: str = ""
    width: int = 0
    words: str = ""
    files: tuple[str, ...] = ()

    @property
    def text(self) -> str:
        """All that a reader sees, without the markup."""
        # The space keeps neighbouring cells apart.
        return f"{Markup((self.caption + self.notes + self.content).replace('<', ' <')).striptags()} {self.words}"


def heading(text: str, level: int) -> Block:
    """A heading of plain text."""
    return Block("heading", html.escape(text), level=level)


def numbered(blocks: Iterable[Block], prefix: str = "") -> list[Block]:
    """The blocks, with their figures and tables labelled in order."""
    counters = {"figure": itertools.count(1), "table": itertools.count(1)}
    return [
        replace(block, label=f"{block.kind.capitalize()} {prefix}{next(counters[block.kind])}")
        if block.kind in counters
        else block
        for block in blocks
    ]


def under(blocks: Sequence[Block], level: int) -> list[Block]:
    """The blocks, with their top headings at the given level."""
    top = min((block.level for block in blocks if block.level), default=level)
    return [replace(block, level=min(6, block.level + level - top)) if block.level else block for block in blocks]


def section(blocks: Sequence[Block], title: str, *, keep_prose: bool = True) -> list[Block]:
    """Blocks under one main heading, which is the `title` unless they open with a heading above all others.

    A question with nothing under it is left out. Without `keep_prose`, so is one that has prose and no result.
    Those that say why they show nothing close the section, in one short entry for each reason.
    """
    if all(block.kind == "heading" for block in blocks):
        return []
    first, *rest = blocks
    if first.level and all(block.level > first.level for block in rest if block.level):
        top = replace(first, level=2)
    else:
        top, rest = heading(title, 2), list(blocks)
    if not any(block.level for block in rest) and (reason := _reason_unanswered(rest)):
        return [top, Block("absent", reason)]

    introduction: list[Block] = []
    questions: list[list[Block]] = []
    for block in under(rest, 3):
        if block.level == 3:
            questions.append([])
        (questions[-1] if questions else introduction).append(block)
    no_answer = {"heading"} if keep_prose else {"heading", "prose"}
    answered: list[Block] = []
    unanswered: dict[str, list[str]] = {}
    for question in questions:
        if reason := _reason_unanswered(question):
            unanswered.setdefault(reason, []).append(question[0].content)
        elif any(block.kind not in no_answer for block in question):
            answered += question
    if not answered and not keep_prose:
        # The introduction would tell of an analysis that was not made.
        introduction = [block for block in introduction if block.kind != "prose"]
    closing = [
        Block("absent", f'<div class="unanswered"><b>Unanswered: {" ".join(titles)}</b> {reason}</div>')
        for reason, titles in unanswered.items()
    ]
    return [top, *introduction, *answered, *closing]


def _reason_unanswered(question: list[Block]) -> str:
    results = [block for block in question if block.kind not in ("heading", "prose")]
    if all(block.kind == "absent" for block in results):
        return "".join(dict.fromkeys(block.content for block in results))
    return ""


def blocks_of(notebook: Any) -> list[Block]:
    """A notebook's blocks. Parameters and warnings are left out, since both hold local paths."""
    blocks: list[Block] = []
    for cell in notebook["cells"]:
        tags = frozenset(cell["metadata"].get("tags", ()))
        if cell["cell_type"] == "markdown":
            blocks += _prose(_with_attachments(cell), tags)
        elif cell["cell_type"] == "code" and cell["source"].strip() and not tags & PARAMETER_TAGS:
            shown = [block for output in cell["outputs"] for block in _output(output, tags)]
            # Two cells of one section may give the same reason for showing nothing.
            blocks += [block for block in shown if block.kind != "absent" or block not in blocks[-2:]]
            blocks.append(Block("code", html.escape(cell["source"]), tags))
    return blocks


def _with_attachments(cell: Any) -> str:
    """A Markdown cell's text, with its pasted pictures in place."""
    source: str = cell["source"]
    for name, forms in cell.get("attachments", {}).items():
        for kind, content in forms.items():
            source = source.replace(f"attachment:{name}", f"data:{kind};base64,{''.join(content.split())}")
    return source


def _prose(markdown: str, tags: frozenset[str]) -> Iterator[Block]:
    tokens: Any
    tokens, state = _parse_markdown.parse(markdown)
    for token in tokens:
        if token["type"] == "heading":
            yield Block("heading", _render_markdown(token["children"], state), tags, token["attrs"]["level"])
        elif token["type"] != "blank_line":
            kind = "output" if token["type"] == "table" else "prose"
            yield Block(kind, _render_markdown([token], state), tags)


def _output(output: Any, tags: frozenset[str]) -> Iterator[Block]:
    if output["output_type"] == "stream" and output["name"] == "stdout":
        yield _printed(output["text"], tags)
    data, metadata = output.get("data", {}), output.get("metadata", {})
    about = metadata.get("evalkit", {})
    if about.get("kind") == "caption":
        # Only for JupyterLab: its figure or table carries the same words.
        return
    block = Block(
        about.get("kind", "output"),
        tags=tags | {"page-only"} if about.get("page_only") else tags,
        caption=about.get("caption", ""),
        notes=about.get("notes", ""),
        scope=about.get("scope", ""),
        words=about.get("words", ""),
        files=tuple(about.get("files", ())),
    )
    if kind := next((kind for kind in IMAGE_TYPES if kind in data), None):
        width = int(metadata.get(kind, {}).get("width", 0))
        if kind == "image/svg+xml":
            block = replace(block, words=data[kind])
            encoded = base64.b64encode(data[kind].encode()).decode()
        else:
            encoded = data[kind].strip()
        yield replace(block, kind="figure", image=f"data:{kind};base64,{encoded}", width=width)
    elif "text/html" in data:
        yield replace(block, content=data["text/html"])
    elif "text/markdown" in data:
        yield from (
            replace(part, kind="output") if part.kind == "prose" else part
            for part in _prose(data["text/markdown"], tags)
        )
    elif "text/plain" in data:
        yield _printed(data["text/plain"], tags)


def _printed(text: str, tags: frozenset[str]) -> Block:
    return Block("printed", f"<pre>{html.escape(TERMINAL_COLOURS.sub('', text))}</pre>", tags)


def render(template: str, **values: Any) -> str:
    """One of the templates in `assets/templates`, filled in."""
    page = TEMPLATES.get_template(template)
    return page.render(version=__version__, script=SCRIPT, script_digest=SCRIPT_DIGEST, **values)


def notebook_page(notebook: Any, title: str, links: Links, siblings: Links = ()) -> str:
    """One notebook with its code folded away. `links` lead to other pages, `siblings` to this page of other runs."""
    return render("notebook.html", title=title, links=links, siblings=siblings, blocks=numbered(blocks_of(notebook)))
