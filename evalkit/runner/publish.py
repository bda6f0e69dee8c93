"""Moving finished work into the output folder, and saying there what is not current."""

import contextlib
import json
import shutil
from pathlib import Path

from evalkit.errors import InputError
from evalkit.output import PRIVATE, OutputFolder
from evalkit.runner.plan import MANIFEST, OUT_OF_DATE, SUPPLEMENT, Job, Plan
from evalkit.runner.provenance import digest, manifest
from evalkit.runner.receipts import Receipt, notebook_receipts

NOTICE = "Not current: a run began and has not completed. `evalkit run` resumes it, and removes this file.\n\n"


def receipt_of(plan: Plan, job: Job) -> Receipt:
    return Receipt(plan.out, job.place, job.notebook.name)


def supplement_receipt(plan: Plan) -> Receipt:
    return Receipt(plan.out, ".", "supplement")


def failed_files(name: str) -> list[str]:
    return [f"failed/{name}.log", f"failed/{name}.ipynb"]


def require_room(plan: Plan, jobs: list[Job]) -> None:
    """Refuse before any work where a file of the user's stands in the way."""
    for job in jobs:
        names = [f"{job.notebook.name}.ipynb", f"{job.notebook.name}.html", "params.yaml", "evaluation.txt"]
        OutputFolder(job.folder).require_free(names)
    OutputFolder(plan.out).require_free([SUPPLEMENT, MANIFEST] if plan.whole else [])


def mark_pending(plan: Plan, place: str, pending: list[Job]) -> None:
    """List a folder's unfinished notebooks beside their old output, or take the notice away."""
    folder, names = OutputFolder(plan.out / place), [job.notebook.name for job in pending if job.place == place]
    if names:
        folder.write(
            {OUT_OF_DATE: NOTICE + "".join(f"{name}, with its tables and figures\n" for name in sorted(names))}
        )
    else:
        folder.remove([OUT_OF_DATE])


def mark_supplement_pending(plan: Plan) -> None:
    folder, files = OutputFolder(plan.out), supplement_receipt(plan).read()["files"]
    if plan.whole or files:
        folder.write({OUT_OF_DATE: NOTICE + f"{SUPPLEMENT}\n"})
    if MANIFEST in files and folder.digest_of(MANIFEST) == files[MANIFEST]:
        folder.write({MANIFEST: _json(json.loads((plan.out / MANIFEST).read_bytes()) | {"status": "out of date"})})


def _json(value: object) -> str:
    return json.dumps(value, indent=2, ensure_ascii=False) + "\n"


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
    receipt.folder.remove(failed_files(job.notebook.name))
    with contextlib.suppress(OSError):
        (job.folder / "failed").rmdir()


def keep_failure(job: Job, cause: str) -> str:
    """Keep the log and the notebook as far as it ran, apart from the good output. Returns the message."""
    log, notebook = failed_files(job.notebook.name)
    partial = job.staging / f"{job.notebook.name}.ipynb"
    try:
        files = {log: f"{cause}\n\n".encode() + (job.log.read_bytes() if job.log.exists() else b"")}
        OutputFolder(job.folder).write(files | ({notebook: partial.read_bytes()} if partial.exists() else {}))
    except (OSError, InputError) as error:
        return f"{job.label} failed: {cause}\n  Its log could not be kept: {error}"
    return f"{job.label} failed: {cause}\n  Log: {job.folder / log}"


def clear_staging(job: Job) -> None:
    shutil.rmtree(job.staging, ignore_errors=True)


def withdraw_departed(plan: Plan) -> None:
    """Remove what evalkit wrote for tiers, holdouts and notebooks that have left the study."""
    wanted = {(job.place, job.notebook.name) for job in plan.jobs}
    for receipt in notebook_receipts(plan.out):
        if (receipt.place, receipt.name) not in wanted:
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


def publish_supplement(plan: Plan) -> None:
    record, receipt = manifest(plan.study, plan.notebooks, plan.inputs), supplement_receipt(plan)
    executed = [receipt_of(plan, job).read()["files"][f"{job.notebook.name}.ipynb"] for job in plan.jobs]
    fingerprint = digest(record, executed)
    if not receipt.is_current(fingerprint):
        receipt.publish({SUPPLEMENT: _supplement(plan), MANIFEST: _json(record)}, fingerprint=fingerprint)
    receipt.folder.remove([OUT_OF_DATE])


def _supplement(plan: Plan) -> str:
    from evalkit.pages.render import supplement
    from evalkit.results.study import Study
    from evalkit.text.labels import name_run

    study = Study(plan.study)

    def executed(run: object, most: int | None = None) -> list[object]:
        return [read_executed(job) for job in [job for job in plan.jobs if job.run == run][:most]]

    lead = study.lead.cohort
    others = [run.cohort for runs in study.runs.values() for run in runs.values() if run is not study.lead]
    return supplement(
        plan.study.file.title,
        executed(None),
        (name_run(lead), executed(lead.spec)),
        {name_run(cohort): executed(cohort.spec, 1) for cohort in others},
        simulated=study.simulated,
    )
