"""The jobs of a study: one notebook each, with a fingerprint of everything that its output depends on."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import quote

from evalkit.errors import InputError
from evalkit.inputs.files import files_of
from evalkit.inputs.study_file import RunSpec, StudySpec
from evalkit.output import PRIVATE, safe_name
from evalkit.runner.notebooks import Notebook, find_notebooks
from evalkit.runner.provenance import digest, file_states, input_digests, software_digest

SCALING, SUPPLEMENT, MANIFEST, OUT_OF_DATE = "scaling", "supplement.html", "manifest.json", "OUT_OF_DATE.txt"
Links = list[tuple[str, str | None]]


class InputChanged(Exception):
    """A file was saved while the study ran."""


@dataclass(frozen=True)
class Job:
    notebook: Notebook
    # None for a study-wide notebook.
    run: RunSpec | None
    # Its place in the output folder, such as "5K/all", and that place on disk.
    place: str
    folder: Path
    parameters: dict[str, str | None]
    fingerprint: str
    links: Links

    @property
    def label(self) -> str:
        return f"{self.place}/{self.notebook.name}"

    @property
    def staging(self) -> Path:
        """Where the notebook writes, until it has run to its end."""
        return self.folder / PRIVATE / f"staging-{safe_name(self.notebook.name)}"

    @property
    def log(self) -> Path:
        return self.staging / PRIVATE / "log"

    @property
    def failure(self) -> Path:
        return self.staging / PRIVATE / "failure"


def place_of(run: RunSpec) -> str:
    tier = safe_name(run.tier)
    taken = tier.casefold() in (SCALING, SUPPLEMENT, MANIFEST, OUT_OF_DATE.casefold())
    return f"{f'%{ord(tier[0]):02X}{tier[1:]}' if taken else tier}/{safe_name(run.cohort)}"


class Plan:
    """With `tiers`, only their runs, and nothing study-wide."""

    def __init__(self, study: StudySpec, out: Path, tiers: tuple[str, ...] = ()) -> None:
        self.study, self.out, self.whole = study, out.resolve(), not tiers
        self.runs = study.runs(tiers)
        self.notebooks = find_notebooks(study.file.notebooks)
        self.training = tuple(tier.training for tier in study.file.tiers.values() if tier.training)
        self._states = file_states(self._read())
        self.inputs = input_digests((*self.runs, self.training))
        self.jobs = [job for run in self.runs for job in self._jobs(run, run)]
        if self.whole:
            sizes = tuple((name, tier.size, tier.training) for name, tier in study.file.tiers.items())
            self.jobs += self._jobs(None, (*self.runs, sizes))

    def _jobs(self, run: RunSpec | None, settings: Any) -> list[Job]:
        place = place_of(run) if run else SCALING
        parameters: dict[str, str | None] = {"study": str(self.study.path)}
        if run:
            parameters |= {"tier": run.tier, "holdout": run.cohort if run.held_out else None}
        parameters["out_dir"] = str(self.out / place)
        contents = [(file, self.inputs.get(file)) for file in files_of(settings)]
        shared = digest(software_digest(), parameters, settings, contents)
        notebooks = [notebook for notebook in self.notebooks if notebook.per_run == bool(run)]
        return [
            Job(
                notebook,
                run,
                place,
                self.out / place,
                parameters,
                digest(shared, notebook.digests),
                self._links(notebook),
            )
            for notebook in notebooks
        ]

    def _links(self, page: Notebook) -> Links:
        """From one notebook's page to its neighbours, the study-wide pages or else the runs, and the supplement."""
        top, links = "../../" if page.per_run else "../", []
        for other in self.notebooks:
            if page.per_run or not other.per_run:
                address = ("" if other.per_run == page.per_run else f"{top}{SCALING}/") + quote(f"{other.name}.html")
                links.append((other.name.replace("_", " "), None if other is page else address))
        first = quote(f"{self.notebooks[0].name}.html")
        for run in () if page.per_run or not self.notebooks[0].per_run else self.runs:
            links.append((f"{run.tier} {run.cohort}", f"../{quote(place_of(run))}/{first}"))
        return [*links, ("Supplement", top + SUPPLEMENT)]

    def _read(self) -> tuple:
        """All that the notebooks read, themselves included."""
        return (self.study.path, self.study.panel_path, *self.runs, self.training, *(n.files for n in self.notebooks))

    def require_unchanged(self) -> None:
        """Kernels read the files for themselves, so one that was saved since the plan was made spoils their work."""
        try:
            changed = dict(file_states(self._read()).items() ^ self._states.items())
        except InputError as error:
            raise InputChanged(error) from None
        if changed:
            raise InputChanged(min(changed))
