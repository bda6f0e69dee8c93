"""The jobs of a study: one notebook each, with a fingerprint of everything that its output depends on."""

import dataclasses
import functools
import hashlib
import json
import platform
from importlib import metadata
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

from pydantic import BaseModel

from evalkit import __version__
from evalkit.bundled import ASSETS, PACKAGE
from evalkit.errors import InputError
from evalkit.inputs.freshness import Stamps, changed_files, files_of, input_files, sha256, stamps
from evalkit.inputs.study_file import RunSpec, StudySpec
from evalkit.output import PRIVATE, Receipt, safe_name
from evalkit.runner.notebooks import Notebook, find_notebooks, read_notebook

if TYPE_CHECKING:
    from evalkit.study import Study

SCALING, OUT_OF_DATE = "scaling", "OUT_OF_DATE.txt"
INDEX, SUPPLEMENT, MANIFEST = "index.html", "supplement.html", "manifest.json"
# What else lies at the top of the output folder, in lower case.
TAKEN_NAMES = (SCALING, INDEX, SUPPLEMENT, MANIFEST, OUT_OF_DATE.casefold(), "supplement_figures", "sample_key.tsv")
ONLY_IN_FULL_SUPPLEMENT = "06_signal"
# The tag of the cell that lets a published notebook import the modules beside its original.
IMPORT_PATH = "import-path"
LIBRARIES = "numpy pandas pyarrow scipy scikit-learn matplotlib seaborn papermill ipython ipykernel mistune python-docx"
# Labels and addresses. The page that shows them has no address of its own.
Links = list[tuple[str, str | None]]


class InputChanged(Exception):
    """A file was saved while the study ran."""


@dataclasses.dataclass(frozen=True, eq=False)
class Job:
    notebook: Notebook
    # None for a study-wide notebook.
    run: RunSpec | None
    # The output folder, and the job's place in it, such as "5K/all".
    out: Path
    place: str
    parameters: dict[str, str | None]
    fingerprint: str
    # To the other notebooks, and to this notebook of the other runs.
    links: Links
    siblings: Links

    @property
    def label(self) -> str:
        return f"{self.place}/{self.notebook.name}"

    @property
    def folder(self) -> Path:
        return self.out / self.place

    @property
    def receipt(self) -> Receipt:
        return Receipt(self.out, self.place, self.notebook.name)

    @property
    def staging(self) -> Path:
        """Where the notebook writes, until it has run to its end."""
        return self.folder / PRIVATE / f"staging-{safe_name(self.notebook.name)}"

    @property
    def log(self) -> Path:
        return self.staging / PRIVATE / "log"

    @property
    def unfinished(self) -> Path:
        """The notebook as far as it ran, if it failed."""
        return self.staging / PRIVATE / "unfinished.ipynb"

    @property
    def cause_of_failure(self) -> Path:
        return self.staging / PRIVATE / "cause"

    def files(self) -> list[str]:
        """The names of its published files."""
        return list(self.receipt.files())

    def executed(self) -> Any:
        """Its published notebook, as it ran."""
        import nbformat

        notebook = nbformat.v4.reads((self.folder / self.notebook.path.name).read_text("utf-8"))
        notebook.cells = [cell for cell in notebook.cells if IMPORT_PATH not in cell.metadata.get("tags", ())]
        return notebook


class Plan:
    """With `tiers`, only their runs, and nothing study-wide. `overrides` are options that replace study keys."""

    def __init__(
        self, study: StudySpec, out: Path, tiers: tuple[str, ...] = (), overrides: dict[str, Any] | None = None
    ) -> None:
        self.study, self.out, self.tiers, self.whole = study, out.expanduser().resolve(), tiers, not tiers
        self.runs = study.runs(tiers)
        self.notebooks = find_notebooks(study.file.notebooks)
        # A notebook takes a study and no options, so options reach it as a small file that is based on the study.
        self.variant = json.dumps({"based_on": str(study.path), **overrides}, ensure_ascii=False) if overrides else ""
        self.study_path = self.out / PRIVATE / f"study-{digest(self.variant)[:8]}.yaml" if overrides else study.path
        self._stamps = self._stamps_now()
        self.inputs = {file: sha256(file) for file in input_files(study, tiers)}
        self.jobs = [job for run in self.runs for job in self._jobs(run, run)]
        if self.whole:
            # Its notebooks may read any input. Of the study file, the keys count and the comments do not.
            keys = study.file.model_dump_json(exclude={"notebooks"})
            self.jobs += self._jobs(None, (self.runs, keys, [file for file in self.inputs if file != study.path]))

    @functools.cached_property
    def results(self) -> "Study":
        """The study's tables. A command with nothing to do never asks, and so does not wait for pandas."""
        from evalkit.study import Study

        return Study(self.study)

    @functools.cached_property
    def lead(self) -> RunSpec | None:
        """The run that the supplement shows in full. None while that depends on a tier that has no calls yet."""
        try:
            return self.results.lead_spec
        except InputError:
            return None

    def in_supplement(self, job: Job) -> bool:
        """Whether the supplement shows this job's figures."""
        if job.notebook.name == ONLY_IN_FULL_SUPPLEMENT and self.study.file.supplement != "full":
            return False
        return job.run is None or job.run == self.lead

    def _jobs(self, run: RunSpec | None, settings: Any) -> list[Job]:
        place = place_of(run) if run else SCALING
        parameters: dict[str, str | None] = {"study": str(self.study_path)}
        if run:
            parameters |= {"tier": run.tier, "holdout": run.cohort if run.held_out else None}
        parameters["out_dir"] = str(self.out / place)
        contents = [(file, self.inputs.get(file)) for file in files_of(settings)]
        shared = digest(software_digest(), parameters, settings, contents)
        jobs = []
        for notebook in self.notebooks:
            if notebook.per_run == bool(run):
                fingerprint = digest(shared, notebook.digest, [sha256(module) for module in notebook.modules])
                links, siblings = self._links(notebook), self._siblings(notebook, run)
                jobs.append(Job(notebook, run, self.out, place, parameters, fingerprint, links, siblings))
        return jobs

    def _links(self, page: Notebook) -> Links:
        top = "../../" if page.per_run else "../"
        links: Links = []
        for other in self.notebooks:
            label, file = other.name.replace("_", " "), quote(f"{other.name}.html")
            if other.per_run == page.per_run:
                links.append((label, None if other is page else file))
            elif page.per_run:
                links.append((label, f"{top}{SCALING}/{file}"))
        return [*links, ("Overview", top + INDEX), ("Supplement", top + SUPPLEMENT)]

    def _siblings(self, page: Notebook, run: RunSpec | None) -> Links:
        """The same notebook of every run. A study-wide page leads to each run's first notebook."""
        target = page if run else next((notebook for notebook in self.notebooks if notebook.per_run), None)
        siblings: Links = []
        for other in self.study.runs() if target else ():
            address = ("../../" if run else "../") + quote(f"{place_of(other)}/{target and target.name}.html")
            siblings.append((f"{other.tier} {other.cohort}", None if other == run else address))
        return siblings

    def _stamps_now(self) -> Stamps:
        modules = [module for notebook in self.notebooks for module in notebook.modules]
        return stamps([*input_files(self.study, self.tiers), *modules])

    def require_unchanged(self) -> None:
        """Notebooks read the inputs for themselves, so one that was saved since the plan was made spoils their work."""
        try:
            changed = changed_files(self._stamps, self._stamps_now())
        except InputError as error:
            raise InputChanged(error) from None
        changed += [notebook.path for notebook in self.notebooks if _was_edited(notebook)]
        if changed:
            raise InputChanged(min(changed))


def _was_edited(notebook: Notebook) -> bool:
    try:
        return notebook.path.read_bytes() != notebook.content and read_notebook(notebook.path).digest != notebook.digest
    except (OSError, InputError):
        # Caught in the middle of a save. What runs is the content that was read at the start.
        return False


def place_of(run: RunSpec) -> str:
    tier = safe_name(run.tier)
    if tier.casefold() in TAKEN_NAMES:
        tier = f"%{ord(tier[0]):02X}{tier[1:]}"
    return f"{tier}/{safe_name(run.cohort)}"


def digest(*values: Any) -> str:
    def plain(value: Any) -> Any:
        return vars(value) if isinstance(value, BaseModel) or dataclasses.is_dataclass(value) else str(value)

    return hashlib.sha256(json.dumps(values, default=plain).encode()).hexdigest()


@functools.cache
def versions() -> dict[str, str]:
    libraries = {name: metadata.version(name) for name in LIBRARIES.split()}
    return {"evalkit": __version__, "python": platform.python_version(), **libraries}


@functools.cache
def software_digest() -> str:
    """Changes with any edit to evalkit, released or not, and with the libraries that compute or draw."""
    files = [*sorted(PACKAGE.rglob("*.py")), *sorted((ASSETS / "templates").iterdir())]
    return digest(versions(), [sha256(file) for file in files])
