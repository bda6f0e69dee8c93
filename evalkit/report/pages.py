"""Executed notebooks as blocks, and a notebook's own page."""

import base64
import hashlib
import html
import itertools
import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any
from urllib.parse import quote, unquote

import jinja2
from markupsafe import Markup

from evalkit import __version__
from evalkit.bundled import ASSETS
from evalkit.report import rich_text

TEMPLATES = jinja2.Environment(
    loader=jinja2.FileSystemLoader(ASSETS / "templates"), autoescape=True, trim_blocks=True, lstrip_blocks=True
)
SCRIPT = (ASSETS / "templates" / "tables.js").read_text("utf-8")
# The pages allow this one script, so none in a user's text or notebook can run.
SCRIPT_DIGEST = base64.b64encode(hashlib.sha256(SCRIPT.encode()).digest()).decode()
# Labels and addresses. The page's own has no address.
Links = Sequence[tuple[str, str | None]]
IMAGE_TYPES = ("image/png", "image/jpeg", "image/gif", "image/webp", "image/svg+xml")
PARAMETER_TAGS = {"parameters", "injected-parameters"}


@dataclass(frozen=True)
class Block:
    """One piece of a page. `content`, `caption`, `notes` and `terms` are HTML, and `tags` are those of its cell."""

    kind: str
    content: str = ""
    tags: frozenset[str] = frozenset()
    # What a link to it ends with.
    anchor: str = ""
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


def with_their_headings(blocks: Iterable[Block], wanted: Callable[[Block], bool]) -> Iterator[Block]:
    """The wanted blocks, each under the headings that it has in its notebook, even where those are not wanted."""
    passed_over: list[Block] = []
    for block in blocks:
        if block.level:
            passed_over = [above for above in passed_over if above.level < block.level]
        if wanted(block):
            yield from [*passed_over, block]
            passed_over = []
        elif block.level:
            passed_over.append(block)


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
    """A notebook's blocks. Its parameters are left out, since they hold local paths."""
    blocks: list[Block] = []
    for cell in notebook["cells"]:
        tags = frozenset(cell["metadata"].get("tags", ()))
        if cell["cell_type"] == "markdown":
            blocks += _prose(_with_attachments(cell), tags)
        elif cell["cell_type"] == "code" and cell["source"].strip() and not tags & PARAMETER_TAGS:
            shown = [replace(block, tags=block.tags | tags) for block in _outputs(cell["outputs"])]
            # Two cells of one section may give the same reason for showing nothing.
            blocks += [block for block in shown if block.kind != "absent" or block not in blocks[-2:]]
            blocks.append(Block("code", html.escape(cell["source"]), tags))
    return blocks


def _with_attachments(cell: Any) -> str:
    """A Markdown cell's text, with its pasted pictures in place."""
    source: str = cell["source"]
    # The longest first, since one name may begin with another.
    for name, forms in sorted(cell.get("attachments", {}).items(), key=lambda item: -len(item[0])):
        for written, kind in itertools.product([name, quote(name), name.replace(" ", "%20"), unquote(name)], forms):
            source = source.replace(f"attachment:{written}", _data_address(kind, forms[kind]))
    return source


def _data_address(kind: str, content: str) -> str:
    """A notebook holds a picture in base64, but may hold an SVG as it is."""
    encoded = base64.b64encode(content.encode()).decode() if "<" in content else "".join(content.split())
    return f"data:{kind};base64,{encoded}"


def _prose(markdown: str, tags: frozenset[str] = frozenset(), kind: str = "prose") -> Iterator[Block]:
    for element, level, content in rich_text.from_markdown(markdown):
        if level:
            yield Block("heading", content, tags, Markup(content).striptags().replace(" ", "-"), level)
        else:
            yield Block("output" if element == "table" else kind, content, tags)


def _outputs(outputs: Iterable[Any]) -> Iterator[Block]:
    # A kernel sends printed text in pieces, and one may write over the last.
    for stream, group in itertools.groupby(outputs, lambda output: output.get("name")):
        if stream:
            text = "".join(output["text"] for output in group)
            yield _printed(rich_text.without_folders(text) if stream == "stderr" else text)
        else:
            yield from (block for output in group for block in _output(output))


def _output(output: Any) -> Iterator[Block]:
    """An output in the richest of its forms that a page can show."""
    data, metadata = output.get("data", {}), output.get("metadata", {})
    about = metadata.get("evalkit", {})
    if about.get("kind") == "caption":
        # Only for JupyterLab: its figure or table carries the same words.
        return
    block = Block(
        about.get("kind", "output"),
        tags=frozenset(["page-only"] if about.get("page_only") else []),
        files=tuple(about.get("files", ())),
        **{key: about[key] for key in ("anchor", "caption", "notes", "scope", "words") if key in about},
    )
    markup = rich_text.static(data.get("text/html", ""))
    image = next((kind for kind in IMAGE_TYPES if kind in data), None)
    if output["output_type"] == "error":
        yield _printed(rich_text.without_folders(f"{output['ename']}: {output['evalue']}"))
    elif markup and not (image and rich_text.LEFT_OUT in markup):
        yield replace(block, content=markup)
    elif "text/markdown" in data:
        yield from _prose(data["text/markdown"], kind="output")
    elif "text/latex" in data:
        yield replace(block, content=rich_text.from_latex(data["text/latex"]))
    elif image:
        words = data[image] if image == "image/svg+xml" else block.words
        width = int(metadata.get(image, {}).get("width", 0))
        yield replace(block, kind="figure", image=_data_address(image, data[image]), width=width, words=words)
    elif "application/json" in data:
        yield _printed(json.dumps(data["application/json"], indent=2, ensure_ascii=False))
    elif data.keys() - {"text/plain"}:
        # The plain text of a widget or a script is only its name, or the state in which it began.
        yield replace(block, content=rich_text.LEFT_OUT)
    elif data:
        yield _printed(data["text/plain"])


def _printed(text: str) -> Block:
    return Block("printed", rich_text.from_terminal(text))


def render(template: str, **values: Any) -> str:
    """One of the templates in `assets/templates`, filled in."""
    page = TEMPLATES.get_template(template)
    return page.render(version=__version__, script=SCRIPT, script_digest=SCRIPT_DIGEST, **values)


def notebook_page(notebook: Any, title: str, links: Links, siblings: Links = ()) -> str:
    """One notebook with its code folded away. `links` lead to other pages, `siblings` to this page of other runs."""
    return render("notebook.html", title=title, links=links, siblings=siblings, blocks=numbered(blocks_of(notebook)))
