"""`index.html`: the author's way in."""

from collections.abc import Callable, Sequence
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple
from urllib.parse import quote

from evalkit.inputs.study_file import RunSpec
from evalkit.paper.limitations import Limitations
from evalkit.report import display
from evalkit.report.pages import render
from evalkit.study import Study


class Page(NamedTuple):
    """A notebook as it was published for one run, or with no `run` for the whole study."""

    name: str
    run: RunSpec | None
    # Its folder, and that folder's place in the output, such as "5K/all".
    folder: Path
    place: str
    files: list[str]
    is_unedited: bool
    in_supplement: bool
    executed: Callable[[], Any]


def index_page(study: Study, pages: Sequence[Page], limitations: Limitations, extras: Sequence[str]) -> str:
    """The author's way in: the findings with their advice, and links to every page and file.

    `extras` are the files that are published beside the supplement.
    """
    places: dict[str, dict[str, Any]] = {}
    for page in pages:
        place = places.setdefault(page.place, {"run": page.run, "pages": {}, "files": set()})
        place["pages"][page.name] = quote(f"{page.place}/{page.name}.html")
        place["files"].update(page.files)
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
