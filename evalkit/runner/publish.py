"""Moving finished work into the output folder, and saying there what is not current."""

import contextlib
import hashlib
import json
import shutil
from pathlib import Path
from typing import Any

from evalkit.bundled import ASSETS
from evalkit.errors import InputError
from evalkit.output import FORMAT_VERSION, PRIVATE, OutputFolder, Receipt, receipts_among
from evalkit.runner.plan import INDEX, MANIFEST, OUT_OF_DATE, SUPPLEMENT, Job, Plan, digest, software_digest, versions

NOTICE = "Not current: a run began and has not completed. `evalkit run` resumes it, and removes this file.\n\n"


def require_room(plan: Plan, jobs: list[Job]) -> None:
    """Refuse before any work where a file of the user's stands in the way."""
    for job in jobs:
        names = [f"{job.notebook.name}.ipynb", f"{job.notebook.name}.html", "params.yaml", "evaluation.txt"]
        OutputFolder(job.folder).require_free(names)
    OutputFolder(plan.out).require_free([INDEX, SUPPLEMENT, MANIFEST] if plan.whole else [])


def mark_pending(plan: Plan, place: str, pending: list[Job]) -> None:
    """List a folder's unfinished notebooks beside their old output, or take the notice away."""
    folder = OutputFolder(plan.out / place, publishing=True)
    lines = sorted(f"{job.notebook.name}, with its tables and figures\n" for job in pending if job.place == place)
    if lines:
        folder.write({OUT_OF_DATE: NOTICE + "".join(lines)})
    else:
        folder.remove([OUT_OF_DATE])


def publish_job(plan: Plan, job: Job, pending: list[Job]) -> None:
    found = {file.relative_to(job.staging): file for file in sorted(job.staging.rglob("*")) if file.is_file()}
    files = {name.as_posix(): file.read_bytes() for name, file in found.items() if PRIVATE not in name.parts}
    for other in plan.jobs:
        if other.place == job.place and other not in pending:
            for name in files.keys() & other.files():
                if (job.folder / name).read_bytes() != files[name]:
                    cause = f"both this and {other.notebook.name} write {name}; give one of them another name"
                    raise InputError(job.notebook.path, cause)
    links = digest(job.links, job.siblings)
    job.receipt.publish(files, fingerprint=job.fingerprint, links=links, in_supplement=plan.in_supplement(job))


def refresh_links(plan: Plan) -> None:
    """Where notebooks or runs came or went, remake the other pages without running their notebooks."""
    for job in plan.jobs:
        receipt, links = job.receipt, digest(job.links, job.siblings)
        if receipt.read()["links"] != links:
            from evalkit.runner.worker import page_of

            page = receipt.folder.write({f"{job.notebook.name}.html": page_of(job, job.executed())})
            receipt.amend(files=receipt.files() | page, links=links)


def clear_staging(job: Job) -> None:
    shutil.rmtree(job.staging, ignore_errors=True)


def _failed_files(name: str) -> list[str]:
    return [f"failed/{name}.log", f"failed/{name}.ipynb"]


def keep_failure(job: Job, cause: str, as_far_as_it_ran: bytes) -> str:
    """Keep the log and the unfinished notebook, apart from the good output. Returns the message."""
    log, notebook = _failed_files(job.notebook.name)
    try:
        logged = job.log.read_bytes() if job.log.exists() else b""
        job.receipt.folder.write({log: f"{cause}\n\n".encode() + logged, notebook: as_far_as_it_ran})
    except (OSError, InputError) as error:
        return f"{job.label} failed: {cause}\n  Its log could not be kept: {error}"
    return f"{job.label} failed: {cause}\n  Log: {job.folder / log}"


def clear_failure(job: Job) -> None:
    """An earlier failure's log goes once the notebook is current, or is about to be tried again."""
    with contextlib.suppress(OSError):
        if (job.folder / "failed").is_dir():
            job.receipt.folder.remove(_failed_files(job.notebook.name))
            (job.folder / "failed").rmdir()


def departed(plan: Plan) -> list[Receipt]:
    """The output of tiers, callers, holdouts and notebooks that have left the study."""
    wanted = {(job.place, job.notebook.name) for job in plan.jobs}
    receipts = receipts_among(plan.out, [*plan.out.glob("*/"), *plan.out.glob("*/*/")])
    return [receipt for receipt in receipts if (receipt.place, receipt.name) not in wanted]


def withdraw(receipt: Receipt) -> None:
    """Remove what evalkit wrote for one notebook, and the folders that this empties."""
    receipt.withdraw()
    receipt.folder.remove([OUT_OF_DATE, *_failed_files(receipt.name)])
    if not receipt.neighbours():
        receipt.folder.prune()
        with contextlib.suppress(OSError):
            receipt.folder.path.parent.rmdir()


def _study_receipt(plan: Plan) -> Receipt:
    """That of the files at the top of the output folder."""
    return Receipt(plan.out, ".", "supplement")


def _study_fingerprint(plan: Plan) -> str:
    executed = [job.receipt.files().get(job.notebook.path.name) for job in plan.jobs]
    return digest(manifest(plan), executed)


def study_is_current(plan: Plan) -> bool:
    return _study_receipt(plan).is_current(_study_fingerprint(plan))


def mark_study_pending(plan: Plan) -> None:
    folder, files = _study_receipt(plan).folder, _study_receipt(plan).files()
    if plan.whole or files:
        folder.write({OUT_OF_DATE: f"{NOTICE}{INDEX}\n{SUPPLEMENT}\n"})
    if MANIFEST in files and folder.digest_of(MANIFEST) == files[MANIFEST]:
        folder.write({MANIFEST: _json(json.loads((plan.out / MANIFEST).read_bytes()) | {"status": "out of date"})})


def publish_study(plan: Plan) -> None:
    """The index, the supplement and the manifest, once every notebook is current."""
    receipt = _study_receipt(plan)
    if not study_is_current(plan):
        from evalkit.paper.index import Page
        from evalkit.paper.supplement import study_pages

        pages = [
            Page(
                job.notebook.name,
                job.run,
                job.folder,
                job.place,
                job.files(),
                job.notebook.is_unedited,
                plan.in_supplement(job),
                job.executed,
            )
            for job in plan.jobs
        ]
        files = study_pages(plan.results, pages)
        plan.require_unchanged()
        receipt.publish({**files, MANIFEST: _json(manifest(plan))}, fingerprint=_study_fingerprint(plan))
    receipt.folder.remove([OUT_OF_DATE])


def _json(value: object) -> str:
    return json.dumps(value, indent=2, ensure_ascii=False) + "\n"


def manifest(plan: Plan) -> dict[str, Any]:
    """Paths are as the study file gives them, but an absolute one is cut short: it would tell of the machine."""
    study = plan.study

    def relative(path: Path) -> str:
        if path.is_relative_to(ASSETS / "panels"):
            return f"built-in panel {path.stem}"
        if path.is_relative_to(study.path.parent):
            return path.relative_to(study.path.parent).as_posix()
        return f".../{path.parent.name}/{path.name}"

    runs = []
    for run in plan.runs:
        seeds = [relative(seed.calls) for seed in study.seeds(run.tier, run.cohort)]
        runs.append({"tier": run.tier, "cohort": run.cohort, "role": run.role, "calls": seeds[0], "seeds": seeds})
    parameters = study.settings.model_dump() | study.file.model_dump(include={"plateau_margin", "supplement"})
    parameters |= study.file.truth.model_dump(include={"fragments", "counts_copies"})
    return {
        "format_version": FORMAT_VERSION,
        "status": "complete",
        "title": study.file.title,
        "seed": study.settings.seed,
        "parameters": parameters,
        "runs": runs,
        "inputs": [{"path": relative(path), "sha256": value} for path, value in plan.inputs.items()],
        "notebooks": [
            {"name": notebook.path.name, "sha256": hashlib.sha256(notebook.content).hexdigest()}
            for notebook in plan.notebooks
        ],
        "versions": versions(),
        "software_sha256": software_digest(),
    }
