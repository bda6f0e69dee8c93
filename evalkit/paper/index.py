"""`index.html`: the author's way in."""

import math
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple
from urllib.parse import quote

import pandas as pd

from evalkit.analyses.explanations import UNEXPLAINED
from evalkit.analyses.labels import describe
from evalkit.inputs.study_file import RunSpec
from evalkit.paper import tables
from evalkit.paper.limitations import Limitations
from evalkit.report import display
from evalkit.report.pages import render
from evalkit.run import Run
from evalkit.study import Study
from evalkit.wording import counted, joined, listing, number

NOTEBOOK_OF_SIDE = {"chromosomal": "02_chromosomal", "plasmid": "03_plasmid"}
ERRORS = {"FN": ("miss", "misses"), "FP": ("false call", "false calls")}
# The rest are folded away.
MOST_FIXES = 10
MOST_GENES = 3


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
    """The author's way in: the result, what to fix first, the findings, and links to every page and file.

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
    lead, italic = study.lead, display.italic_names(study.lead.frames)
    # A small holdout may show nothing where the model's own samples do.
    advised = lead if len(tables.fixes_of(lead)) else study.run(lead.about.tier)
    return render(
        "index.html",
        title=study.spec.file.title,
        simulated=study.simulated,
        lead=lead.about,
        scope=display.marked_up(joined(describe(lead.frames), _errors(lead), display.gene_notes(lead.metrics)), italic),
        scores=display.to_html(_scores(lead), italic),
        fixes=list(_fixes(advised, _pages_of(advised, pages), italic)),
        is_of_own_samples=advised is not lead,
        most_fixes=MOST_FIXES,
        unexplained=display.marked_up(_unexplained(lead), italic),
        discordant=_files(_pages_of(lead, pages), "discordant"),
        findings=limitations.html(italic, advice=True),
        limitations=limitations,
        variants=display.to_html(display.readable(limitations.variants_table("text")), italic),
        runs=runs,
        notebooks=list(dict.fromkeys(name for place in runs for name in place["pages"])),
        study_wide=[place for place in places.values() if not place["run"]],
        extras=_by_folder(".", set(extras)),
    )


def _pages_of(run: Run, pages: Sequence[Page]) -> list[Page]:
    name = run.about.tier, run.about.cohort
    return [page for page in pages if page.run and (page.run.tier, page.run.cohort) == name]


def _scores(run: Run) -> pd.DataFrame:
    metrics = run.metrics
    metrics[["fn", "fp"]] = metrics[["fn", "fp"]].mask(run.genes["presence_only"], axis=0)
    columns = ["gene", "n_eval", "n_events", "fn", "fp", *tables.SCORES, "call_rate"]
    return display.readable(metrics, columns, tables.SCORES).rename(columns={"FN": "Misses", "FP": "False calls"})


def _errors(run: Run) -> str:
    outcomes = run.discordant["outcome"]
    errors = [counted((outcomes == outcome).sum(), *nouns) for outcome, nouns in ERRORS.items()]
    if len(run.unconfirmed):
        errors.append(counted(len(run.unconfirmed), "unconfirmed amplification"))
    return f"In all, the calls have {listing(errors)}."


def _unexplained(run: Run) -> str:
    """The errors that the list does not account for, which may be most of them."""
    errors = run.discordant[run.discordant["explained_by"] == UNEXPLAINED]
    parts = []
    for outcome, nouns in reversed(ERRORS.items()):
        genes = errors["gene"][errors["outcome"] == outcome].astype("str").value_counts()
        if len(genes):
            most = [f"{n:,} of {gene}" for gene, n in genes.head(MOST_GENES).items()]
            most += [f"{genes[MOST_GENES:].sum():,} of other genes"] if len(genes) > MOST_GENES else []
            whose = f"({listing(most)})" if len(genes) > 1 else f"of {genes.index[0]}"
            parts.append(f"{counted(genes.sum(), *nouns)} {whose}")
    return f"Among the errors in the table above, no trait goes with {', or with '.join(parts)}." if parts else ""


def _fixes(run: Run, pages: Sequence[Page], italic: Sequence[str]) -> Iterator[dict[str, Any]]:
    """Each piece of advice, with links to the figure and the tables that are its evidence."""
    sides = dict(zip(run.genes["gene"], run.genes["side"], strict=True))
    for fix in tables.fixes_of(run).itertuples():
        is_cutoff = fix.kind == "cut-off"
        name, notebook = ("cutoffs", "06_signal") if is_cutoff else ("explanations", NOTEBOOK_OF_SIDE[sides[fix.gene]])
        links = [
            (notebook.replace("_", " "), f"{quote(f'{page.place}/{notebook}.html')}#{name}")
            for page in pages
            if page.name == notebook
        ]
        yield {
            "gene": fix.gene,
            "gain": "" if math.isnan(fix.gain) else number(fix.gain),
            "fact": display.marked_up(fix.fact, italic),
            "advice": display.marked_up(fix.advice, italic),
            "links": links + _files(pages, name) + (_files(pages, "discordant") if fix.kind == "explanation" else []),
        }


def _files(pages: Sequence[Page], table: str) -> list[tuple[str, str]]:
    """The name and address of a core table, if a notebook has saved it."""
    file = f"tables/{table}.tsv"
    return [(f"{table}.tsv", quote(f"{page.place}/{file}")) for page in pages if file in page.files][:1]


def _by_folder(place: str, files: set[str]) -> dict[str, list[tuple[str, str]]]:
    """The name and address of each file, under its folder."""
    folders: dict[str, list[tuple[str, str]]] = {}
    for file in map(PurePosixPath, sorted(files)):
        folders.setdefault(str(file.parent), []).append((file.name, quote(str(place / file))))
    return folders
