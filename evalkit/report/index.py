"""`index.html`: the author's way in."""

from collections.abc import Sequence
from pathlib import PurePosixPath
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

from evalkit.report import display
from evalkit.report.limitations import Limitations
from evalkit.report.pages import render

if TYPE_CHECKING:
    from evalkit.runner.plan import Job
    from evalkit.study import Study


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
    italic = display.italic_names(study.lead.frames)
    return render(
        "index.html",
        title=study.spec.file.title,
        simulated=study.simulated,
        lead=study.lead.about,
        findings=limitations.html(italic, advice=True),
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
