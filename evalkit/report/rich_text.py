"""A notebook's Markdown, formulas, HTML and printed text, as HTML that needs no script and no other file."""

import html
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import mistune

PLUGINS = ["table", "strikethrough", "url", "task_lists"]
_parse_markdown = mistune.create_markdown(renderer=None, plugins=PLUGINS)
_render_markdown = mistune.HTMLRenderer(escape=False, allow_harmful_protocols=["data:image/"])
# This teaches the renderer the plugins' elements.
mistune.create_markdown(renderer=_render_markdown, plugins=PLUGINS)

# A dollar sign before a digit ends no formula, so "$5 or $10" stays text.
FORMULA = r"""
    \$\$(?P<block>.+?)\$\$
    | (?P<environment>\\begin\{(?P<name>[a-z]+\*?)\}.+?\\end\{(?P=name)\})
    | \\{1,2}\$
    | \$(?P<inline>(?:(?!\n\s*\n)[^$\\`]|\\.)+)\$(?!\d)
    | BRACKET\[(?P<in_brackets>.+?)BRACKET\]
    | BRACKET\((?P<in_parentheses>.+?)BRACKET\)
"""
LATEX_FORMULA = re.compile(FORMULA.replace("BRACKET", r"\\"), re.VERBOSE | re.DOTALL)
# Markdown takes one backslash for itself, and has no formula in its code or in the address of a link.
MARKDOWN_FORMULA = re.compile(
    r"(?P<code>(?P<fence>`+|~~~+).+?(?P=fence) | \]\([^)\s]*\)) |" + FORMULA.replace("BRACKET", r"\\\\"),
    re.VERBOSE | re.DOTALL,
)
STAND_IN = re.compile("\ue000(\\d+)\ue001")
NOT_STATIC = re.compile(r"<(script|iframe|object|embed)\b|<(img|video|audio)\b(?![^>]*src=.?data:)", re.IGNORECASE)
LEFT_OUT = '<span class="absent">Left out here: content that needs a script or another file.</span>'
TERMINAL_CODES = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
WARNING = re.compile(r"^.*:\d+: (\w*Warning: )", re.MULTILINE)
FOLDERS = re.compile(r"(?<![\w:/.~])(?:[A-Za-z]:\\|~?/)(?:[^\s/\\]+[/\\])+")


def from_markdown(markdown: str) -> Iterator[tuple[str, int, str]]:
    """Each paragraph, list, table or heading: its type, a heading's level, and its HTML."""
    formulas: list[re.Match] = []

    def set_aside(match: re.Match) -> str:
        formulas.append(match)
        return match[0] if match["code"] else f"\ue000{len(formulas) - 1}\ue001"

    def put_back(markup: str) -> str:
        # Only the parser knows an indented block for code.
        parts = re.split(r"(?s)(<code.*?</code>|<[^>]*>)", markup)
        parts[::2] = [STAND_IN.sub(lambda found: _typeset(formulas[int(found[1])]), part) for part in parts[::2]]
        return STAND_IN.sub(lambda found: html.escape(formulas[int(found[1])][0]), "".join(parts))

    # As in JupyterLab, the parser never sees a formula, whose * and _ it would take for emphasis.
    tokens: Any
    tokens, state = _parse_markdown.parse(MARKDOWN_FORMULA.sub(set_aside, markdown.replace("\ue000", "")))
    for token in (token for token in tokens if token["type"] != "blank_line"):
        level = token["attrs"]["level"] if token["type"] == "heading" else 0
        yield token["type"], level, static(put_back(_render_markdown(token["children"] if level else [token], state)))


def from_latex(text: str) -> str:
    """Text with formulas in it, as `Math` and `Latex` give."""
    parts, end = [], 0
    for match in LATEX_FORMULA.finditer(text):
        parts += [html.escape(text[end : match.start()]), _typeset(match)]
        end = match.end()
    return "".join([*parts, html.escape(text[end:])])


def _typeset(match: re.Match) -> str:
    """A formula as MathML, which browsers draw themselves."""
    from latex2mathml.converter import convert_to_element

    in_line = match["inline"] or match["in_parentheses"]
    latex = in_line or match["block"] or match["environment"] or match["in_brackets"]
    if not latex:
        return "$"
    try:
        # The converter knows this layout by its other name alone.
        element = convert_to_element(latex.replace("{aligned}", "{align*}"), display="inline" if in_line else "block")
    except Exception:  # its errors have no class in common
        return f"<code>{html.escape(match[0])}</code>"
    return ElementTree.tostring(element, encoding="unicode").replace("&amp;#x", "&#x")


def static(markup: str) -> str:
    """The HTML, with a few words in place of whatever a page would show as a blank."""
    if not NOT_STATIC.search(markup):
        return markup
    from bs4 import BeautifulSoup

    page = BeautifulSoup(markup, "html.parser")
    blanks = [
        element
        for element in page.find_all(["script", "iframe", "object", "embed", "img", "video", "audio"])
        if element.name in ("script", "iframe") or not re.search(r'src="data:', str(element))
    ]
    for element in blanks:
        element.extract()
    return f"{page}{LEFT_OUT}" if blanks else markup


def from_terminal(text: str) -> str:
    """Printed text as it finally stands, after a progress bar has written over its own line."""
    lines = []
    for written in TERMINAL_CODES.sub("", text).split("\n"):
        line = ""
        for part in written.split("\r"):
            line = part + line[len(part) :]
        lines.append(line)
    final = "\n".join(lines).strip("\n")
    return f"<pre>{html.escape(final)}</pre>" if final.strip() else ""


def without_folders(text: str) -> str:
    """A warning, a log or an error, without the folders of the machine that it came from."""
    # The name of a home folder may have a space in it, which ends any other path.
    return FOLDERS.sub("…/", WARNING.sub(r"\1", text).replace(f"{Path.home()}{os.sep}", "~/"))
