"""Moving finished work into the output folder, and saying there what is not current."""

import contextlib
import shutil
from pathlib import Path

from evalkit.errors import InputError
from evalkit.output import PRIVATE, OutputFolder
from evalkit.runner.plan import MANIFEST, OUT_OF_DATE, SUPPLEMENT, Job, Plan
from evalkit.runner.provenance import digest
from evalkit.runner.receipts import Receipt, notebook_receipts

NOTICE = "Not current: a run began and has not completed. `evalkit run` resumes it, and removes this file.\n\n"


def receipt_of(plan: Plan, job: Job) -> Receipt:
    return Receipt(plan.out, job.place, job.notebook.name)


def failed_files(name: str) -> list[str]:
    return [f"failed/{name}.log", f"failed/{name}.ipynb"]


def require_room(plan: Plan, jobs: list[Job]) -> None:
    """Refuse before any work where a file of the user's stands in the way."""
    for job in jobs:
        names = [f"{job.notebook.name}.ipynb", f"{job.notebook.name}.html", "params.yaml", "evaluation.txt"]
        OutputFolder(job.folder, publishing=True).require_free(names)
    OutputFolder(plan.out, publishing=True).require_free([SUPPLEMENT, MANIFEST] if plan.whole else [])


def mark_pending(plan: Plan, place: str, pending: list[Job]) -> None:
    """List a folder's unfinished notebooks beside their old output, or take the notice away."""
    folder, names = (
        OutputFolder(plan.out / place, publishing=True),
        [job.notebook.name for job in pending if job.place == place],
    )
    if names:
        folder.write(
            {OUT_OF_DATE: NOTICE + "".join(f"{name}, with its tables and figures\n" for name in sorted(names))}
        )
    else:
        folder.remove([OUT_OF_DATE])


def publish_job(plan: Plan, job: Job, pending: list[Job]) -> None:
    found = {file.relative_to(job.staging): file for file in sorted(job.staging.rglob("*")) if file.is_file()}
    files = {name.as_posix(): file.read_bytes() for name, file in found.items() if PRIVATE not in name.parts}
    receipt = receipt_of(plan, job)
    for other in plan.jobs:
        if other.place == job.place and other not in pending:
            for name in receipt_of(plan, other).read()["files"].keys() & files.keys():
                if (job.folder / name).read_bytes() != files[name]:
                    cause = f"both this and {other.notebook.name} write {name}; give one of them another name"
                    raise InputError(job.notebook.path, cause)
    receipt.publish(files, fingerprint=job.fingerprint, links=digest(job.links))


def clear_failure(job: Job) -> None:
    """An earlier failure's log goes once the notebook is current, or is about to be tried again."""
    with contextlib.suppress(OSError):
        if (job.folder / "failed").is_dir():
            OutputFolder(job.folder, publishing=True).remove(failed_files(job.notebook.name))
            (job.folder / "failed").rmdir()


def keep_failure(job: Job, cause: str) -> str:
    """Keep the log and the notebook as far as it ran, apart from the good output. Returns the message."""
    log, notebook = failed_files(job.notebook.name)
    partial = job.staging / f"{job.notebook.name}.ipynb"
    try:
        files = {log: f"{cause}\n\n".encode() + (job.log.read_bytes() if job.log.exists() else b"")}
        OutputFolder(job.folder, publishing=True).write(
            files | ({notebook: partial.read_bytes()} if partial.exists() else {})
        )
    except (OSError, InputError) as error:
        return f"{job.label} failed: {cause}\n  Its log could not be kept: {error}"
    return f"{job.label} failed: {cause}\n  Log: {job.folder / log}"


def clear_staging(job: Job) -> None:
    shutil.rmtree(job.staging, ignore_errors=True)


def departed(plan: Plan) -> list[Receipt]:
    """The output of tiers, holdouts and notebooks that have left the study."""
    wanted = {(job.place, job.notebook.name) for job in plan.jobs}
    return [receipt for receipt in notebook_receipts(plan.out) if (receipt.place, receipt.name) not in wanted]


def withdraw(receipt: Receipt) -> None:
    """Remove what evalkit wrote for one notebook, and the folders that this empties."""
    receipt.withdraw()
    receipt.folder.remove([OUT_OF_DATE, *failed_files(receipt.name)])
    if not receipt.neighbours():
        receipt.folder.prune()
        with contextlib.suppress(OSError):
            receipt.folder.path.parent.rmdir()


def read_executed(job: Job) -> object:
    import nbformat

    return nbformat.v4.reads(Path(job.folder / f"{job.notebook.name}.ipynb").read_text("utf-8"))


def refresh_links(plan: Plan) -> None:
    """Where notebooks came or went, remake their neighbours' pages without running them."""
    for job in plan.jobs:
        receipt = receipt_of(plan, job)
        record = receipt.read()
        if record["links"] != digest(job.links):
            from evalkit.runner.worker import page_of

            page = receipt.folder.write({f"{job.notebook.name}.html": page_of(job, read_executed(job))})
            receipt.amend(files=record["files"] | page, links=digest(job.links))
