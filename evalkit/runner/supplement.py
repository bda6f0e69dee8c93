"""The study-wide files at the top of the output folder: the supplement and its manifest."""

import json

from evalkit.output import OutputFolder
from evalkit.runner.plan import MANIFEST, OUT_OF_DATE, SUPPLEMENT, Plan
from evalkit.runner.provenance import digest, manifest
from evalkit.runner.publish import NOTICE, read_executed, receipt_of
from evalkit.runner.receipts import Receipt


def _receipt(plan: Plan) -> Receipt:
    return Receipt(plan.out, ".", "supplement")


def mark_pending(plan: Plan) -> None:
    folder, files = OutputFolder(plan.out, publishing=True), _receipt(plan).read()["files"]
    if plan.whole or files:
        folder.write({OUT_OF_DATE: NOTICE + f"{SUPPLEMENT}\n"})
    if MANIFEST in files and folder.digest_of(MANIFEST) == files[MANIFEST]:
        folder.write({MANIFEST: _json(json.loads((plan.out / MANIFEST).read_bytes()) | {"status": "out of date"})})


def _json(value: object) -> str:
    return json.dumps(value, indent=2, ensure_ascii=False) + "\n"


def publish(plan: Plan) -> None:
    record, receipt = manifest(plan.study, plan.notebooks, plan.inputs), _receipt(plan)
    executed = [receipt_of(plan, job).read()["files"][f"{job.notebook.name}.ipynb"] for job in plan.jobs]
    fingerprint = digest(record, executed)
    if not receipt.is_current(fingerprint):
        page = _assemble(plan)
        plan.require_unchanged()
        receipt.publish({**page, MANIFEST: _json(record)}, fingerprint=fingerprint)
    receipt.folder.remove([OUT_OF_DATE])


def _assemble(plan: Plan) -> dict:
    from types import SimpleNamespace

    from evalkit.report.supplement import study_pages
    from evalkit.study import Study

    lead = Study(plan.study).lead.cohort.spec
    jobs = [
        SimpleNamespace(
            run=job.run,
            place=job.place,
            folder=job.folder,
            notebook=SimpleNamespace(name=job.notebook.name, path=job.notebook.path, is_unedited=True),
            files=lambda job=job: list(receipt_of(plan, job).read()["files"]),
            executed=lambda job=job: read_executed(job),
        )
        for job in plan.jobs
    ]
    return study_pages(SimpleNamespace(study=plan.study, jobs=jobs, in_supplement=lambda job: job.run in (None, lead)))
