"""An executed notebook as a list of blocks: headings, prose, code, figures and tables."""

import base64
import html
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from nbconvert.filters import strip_ansi
from nbconvert.filters.markdown_mistune import IPythonRenderer, MarkdownWithMath

IMAGE_TYPES = ("image/png", "image/jpeg", "image/svg+xml")
PARAMETER_TAGS = {"parameters", "injected-parameters"}


@dataclass(frozen=True)
class Block:
    """`content` and `caption` are HTML. `tags` are those of the cell."""

    kind: str
    content: str
    tags: frozenset[str] = frozenset()
    caption: str = ""
    level: int = 0


def blocks_of(notebook: Any) -> list[Block]:
    """Parameters and warnings are left out, since both hold local paths."""
    blocks: list[Block] = []
    for cell in notebook.cells:
        tags = frozenset(cell.metadata.get("tags", ()))
        if cell.cell_type == "markdown":
            blocks += _prose(cell, tags)
        elif cell.cell_type == "code" and cell.source.strip() and not tags & PARAMETER_TAGS:
            shown = [block for output in cell.outputs for block in _output(output, tags)]
            # Two cells of one section may give the same reason for showing nothing.
            blocks += [block for block in shown if block.kind != "absent" or block not in blocks[-2:]]
            blocks.append(Block("code", html.escape(cell.source), tags))
    return blocks


def _prose(cell: Any, tags: frozenset[str]) -> Iterator[Block]:
    renderer = IPythonRenderer(escape=False, attachments=cell.get("attachments", {}), exclude_anchor_links=True)
    before, *rest = re.split(
        r"<h([1-6])[^>]*>(.*?)</h\1>", str(MarkdownWithMath(renderer=renderer).render(cell.source))
    )
    if before.strip():
        yield Block("prose", before, tags)
    for level, title, after in zip(rest[::3], rest[1::3], rest[2::3], strict=True):
        yield Block("heading", title, tags, level=int(level))
        if after.strip():
            yield Block("prose", after, tags)


def _output(output: Any, tags: frozenset[str]) -> Iterator[Block]:
    if output.output_type == "stream" and output.name == "stdout":
        yield Block("printed", f"<pre>{html.escape(strip_ansi(output.text))}</pre>", tags)
    data, metadata = output.get("data", {}), output.get("metadata", {})
    about = metadata.get("evalkit", {})
    if about.get("kind") == "caption":
        # Only for JupyterLab: its figure or table carries the same words.
        return
    if image_type := next((kind for kind in IMAGE_TYPES if kind in data), None):
        yield Block(
            "figure", _image(image_type, data[image_type], metadata.get(image_type, {})), tags, about.get("caption", "")
        )
    elif "text/html" in data:
        yield Block(about.get("kind", "prose"), data["text/html"], tags, about.get("caption", ""))
    elif "text/markdown" in data:
        yield Block("prose", str(MarkdownWithMath(renderer=IPythonRenderer()).render(data["text/markdown"])), tags)
    elif "text/plain" in data:
        yield Block("printed", f"<pre>{html.escape(data['text/plain'])}</pre>", tags)


def _image(kind: str, content: str, metadata: dict[str, Any]) -> str:
    encoded = base64.b64encode(content.encode()).decode() if kind == "image/svg+xml" else content.strip()
    width = f' width="{int(metadata["width"])}"' if "width" in metadata else ""
    alt = html.escape(metadata.get("alt", "A figure made by the notebook"))
    return f'<img src="data:{kind};base64,{encoded}" alt="{alt}"{width}>'
