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
        receipt.publish({SUPPLEMENT: page, MANIFEST: _json(record)}, fingerprint=fingerprint)
    receipt.folder.remove([OUT_OF_DATE])


def _assemble(plan: Plan) -> str:
    from evalkit.analyses.labels import name_run
    from evalkit.report.pages import supplement
    from evalkit.study import Study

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
