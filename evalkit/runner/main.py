"""The course of `evalkit run`: plan, check, lock, execute, assemble."""

import contextlib
import functools
import sys
import tempfile
from pathlib import Path

from filelock import FileLock, Timeout

from evalkit.errors import InputError
from evalkit.inputs.read import read_study
from evalkit.output import PRIVATE
from evalkit.runner import publish, supplement
from evalkit.runner.plan import SUPPLEMENT, InputChanged, Job, Plan
from evalkit.runner.processes import forks, in_processes, stop_on_signals, usable_cpus
from evalkit.wording import counted


def run_study(
    path: Path,
    out: Path,
    *,
    jobs: int | None = None,
    tiers: tuple[str, ...] = (),
    force: bool = False,
    dry_run: bool = False,
) -> bool:
    """Bring the output folder up to date, and say whether that succeeded. It takes over the signals."""
    stop_on_signals()
    plan = Plan(read_study(path), out, tiers)
    stale = _stale(plan, force)
    _check_inputs(plan, plan.jobs if dry_run else stale)
    publish.require_room(plan, stale)
    if dry_run:
        for job in plan.jobs:
            print(f"{'would run ' if job in stale else 'up to date'}  {job.label}")
        for receipt in publish.departed(plan) if plan.whole else ():
            print(f"would remove {receipt.place}/{receipt.name}")
        return True

    try:
        return _update(plan, stale, force, jobs or usable_cpus())
    except InputChanged as changed:
        _tell(f"Error: an input changed while the notebooks ran ({changed}), so the output is not current. Run again.")
        return False


def _update(plan: Plan, stale: list[Job], force: bool, at_once: int) -> bool:
    with contextlib.ExitStack() as locks:
        # Commands for different tiers share the folder; only a whole study needs all of it.
        with contextlib.ExitStack() as briefly:
            _lock(plan, "study", locks if plan.whole else briefly)
            if stale:
                supplement.mark_pending(plan)
        for tier in sorted({job.place.partition("/")[0] for job in plan.jobs if job.run}):
            _lock(plan, f"tier-{tier}", locks)
        # Another command may have done some of the work while this one waited.
        stale = _stale(plan, force)
        for job in plan.jobs:
            publish.clear_failure(job)
        for place in dict.fromkeys(job.place for job in plan.jobs):
            publish.mark_pending(plan, place, stale)
        if stale and not _execute(plan, stale, at_once):
            return False
        publish.refresh_links(plan)
        if plan.whole:
            for receipt in publish.departed(plan):
                publish.withdraw(receipt)
                _tell(f"Removed the output of {receipt.place}/{receipt.name}, which has left the study.")
            supplement.publish(plan)
    done = f"Ran {counted(len(stale), 'notebook')}; {len(plan.jobs) - len(stale)} up to date."
    _tell(f"{done} Open {plan.out / SUPPLEMENT}" if plan.whole else done)
    return True


def _tell(message: str) -> None:
    print(message, file=sys.stderr)


def _stale(plan: Plan, force: bool) -> list[Job]:
    return [job for job in plan.jobs if force or not publish.receipt_of(plan, job).is_current(job.fingerprint)]


def _check_inputs(plan: Plan, jobs: list[Job]) -> None:
    """Read all that the jobs will read. Inputs that are unchanged since a good run were checked then."""
    if not jobs:
        return
    from evalkit.inputs.load import load_cohort
    from evalkit.inputs.samples import read_list

    for path in plan.training:
        read_list(path)
    for run in plan.runs:
        if any(job.run in (run, None) for job in jobs):
            load_cohort(run)


def _lock(plan: Plan, name: str, held: contextlib.ExitStack) -> None:
    (plan.out / PRIVATE).mkdir(parents=True, exist_ok=True)
    lock = FileLock(plan.out / PRIVATE / f"{name}.lock")
    try:
        held.enter_context(lock.acquire(timeout=0.5))
    except Timeout:
        _tell(f"Waiting for another evalkit run in {plan.out}...")
        held.enter_context(lock.acquire())


def _execute(plan: Plan, stale: list[Job], at_once: int) -> bool:
    from tqdm import tqdm

    from evalkit.runner import worker

    if forks():
        worker.warm_up()
    # The longest first, so that no core is left waiting for one long notebook at the end.
    order = sorted(stale, key=lambda job: (job.run is None, job.notebook.path.stat().st_size))[::-1]
    pending, tqdm.monitor_interval = list(stale), 0
    with contextlib.ExitStack() as stack:
        for job in stale:
            publish.clear_staging(job)
            stack.callback(publish.clear_staging, job)
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="evalkit-")))
        finished = stack.enter_context(in_processes(functools.partial(worker.execute, scratch=scratch), order, at_once))
        for job, exit_code in tqdm(finished, total=len(order), unit="notebook", desc="Running"):
            plan.require_unchanged()
            if cause := _publish(plan, job, exit_code, pending):
                tqdm.write(publish.keep_failure(job, cause), file=sys.stderr)
            publish.clear_staging(job)
    if pending:
        _tell(f"Error: {counted(len(pending), 'notebook')} failed. Earlier output is kept, marked as out of date.")
    return not pending


def _publish(plan: Plan, job: Job, exit_code: int, pending: list[Job]) -> str:
    """Publish a job that succeeded. Returns why not, otherwise."""
    if exit_code:
        stated = job.failure.read_text("utf-8", "replace") if job.failure.exists() else ""
        return stated or f"its process ended with status {exit_code}; is the memory or the disk full?"
    try:
        publish.publish_job(plan, job, pending)
        pending.remove(job)
        publish.mark_pending(plan, job.place, pending)
    except (InputError, OSError) as error:
        return f"its output could not be published: {error}"
    return ""
