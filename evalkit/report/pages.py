"""Filling the templates of the pages, and the two kinds that are for the author: a notebook's, and the index."""

import base64
import hashlib
from collections.abc import Sequence
from pathlib import PurePosixPath
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

import jinja2

from evalkit import __version__
from evalkit.bundled import ASSETS
from evalkit.report import display
from evalkit.report.blocks import blocks_of, numbered
from evalkit.report.limitations import Limitations

if TYPE_CHECKING:
    from evalkit.runner.plan import Job
    from evalkit.study import Study

TEMPLATES = jinja2.Environment(
    loader=jinja2.FileSystemLoader(ASSETS / "templates"), autoescape=True, trim_blocks=True, lstrip_blocks=True
)
SCRIPT = (ASSETS / "templates" / "tables.js").read_text("utf-8")
# The pages allow this one script, so none in a user's text or notebook can run.
SCRIPT_DIGEST = base64.b64encode(hashlib.sha256(SCRIPT.encode()).digest()).decode()
# Labels and addresses. The page's own has no address.
Links = Sequence[tuple[str, str | None]]


def render(template: str, **values: Any) -> str:
    """One of the templates in `assets/templates`, filled in."""
    shared = {"version": __version__, "script": SCRIPT, "script_digest": SCRIPT_DIGEST, "marked_up": display.marked_up}
    return TEMPLATES.get_template(template).render(**shared, **values)


def notebook_page(notebook: Any, title: str, links: Links, siblings: Links = ()) -> str:
    """One notebook with its code folded away. `links` lead to other pages, `siblings` to this page of other runs."""
    return render("notebook.html", title=title, links=links, siblings=siblings, blocks=numbered(blocks_of(notebook)))


def index_page(study: "Study", jobs: Sequence["Job"], limitations: Limitations, extras: Sequence[str]) -> str:
    """The author's way in: the findings with their advice, and links to every page and file.

    `extras` are the files that are published beside the supplement.
    """
    places: dict[str, dict[str, Any]] = {}
    for job in jobs:
        place = places.setdefault(job.place, {"run": job.run, "pages": {}, "files": set()})
        place["pages"][job.notebook.name] = quote(f"{job.place}/{job.notebook.name}.html")
        place["files"].update(job.files())
    for name, place in places.items():
        place["folders"] = _by_folder(name, place["files"])

    cohorts = list(study.runs)
    runs = [place for place in places.values() if place["run"]]
    runs.sort(key=lambda place: cohorts.index(place["run"].cohort))
    italic = display.italic_names(study.lead.cohort)
    return render(
        "index.html",
        title=study.spec.file.title,
        simulated=study.simulated,
        lead=study.lead.cohort.spec,
        italic=italic,
        limitations=limitations,
        variants=display.to_html(display.readable(limitations.variants_table("text")), italic),
        runs=runs,
        notebooks=list(dict.fromkeys(name for place in runs for name in place["pages"])),
        study_wide=[place for place in places.values() if not place["run"]],
        extras=_by_folder(".", set(extras)),
    )


def _by_folder(place: str, files: set[str]) -> dict[str, list[tuple[str, str]]]:
    """The name and address of each file, under its folder."""
    folders: dict[str, list[tuple[str, str]]] = {}
    for file in map(PurePosixPath, sorted(files)):
        folders.setdefault(str(file.parent), []).append((file.name, quote(str(place / file))))
    return folders
