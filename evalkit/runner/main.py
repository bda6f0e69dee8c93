"""The course of `evalkit run`: plan, check, lock, execute, assemble."""

import contextlib
import functools
import shlex
import sys
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from evalkit.errors import InputError
from evalkit.inputs.study_file import read_study
from evalkit.output import PRIVATE
from evalkit.runner import changes, prepare, publish
from evalkit.runner.notebooks import built_in, duplicates_in, unused_notebooks
from evalkit.runner.plan import INDEX, SUPPLEMENT, InputChanged, Job, Plan
from evalkit.runner.processes import forks, in_processes, stop_on_signals, usable_cpus
from evalkit.wording import counted, listing


def run_study(
    path: Path,
    out: Path,
    *,
    jobs: int | None = None,
    tiers: tuple[str, ...] = (),
    force: bool = False,
    dry_run: bool = False,
    **overrides: Any,
) -> bool:
    """Bring the output folder up to date, and say whether that succeeded. It takes over the signals.

    The parameters are the arguments and options of `evalkit run`. `overrides` replace keys of the study file.
    """
    stop_on_signals()
    study = read_study(path, **overrides)
    if overrides.get("panel"):
        overrides["panel"] = str(study.panel_path)
    plan = Plan(study, out, tiers, {key: value for key, value in overrides.items() if value})
    _warn_of_unused_notebooks(plan)
    stale = _stale(plan, force)
    # Inputs that are unchanged since a good run were checked then.
    if to_check := plan.jobs if dry_run else stale:
        prepare.check_inputs(plan, to_check, warm_up=forks() and not dry_run)
    publish.require_room(plan, stale)
    if dry_run:
        for job in plan.jobs:
            print(f"{'would run ' if job in stale else 'up to date'}  {job.label}")
        for receipt in publish.departed(plan) if plan.whole else ():
            print(f"would remove {receipt.place}/{receipt.name}")
        return True

    earlier = changes.headline_scores(plan)
    try:
        return _update(plan, stale, force, jobs or usable_cpus())
    except InputChanged as changed:
        _tell(f"Error: an input changed while the notebooks ran ({changed}), so the output is not current. Run again.")
        return False
    finally:
        # After a failure too, since what was published before it will not move again when the study resumes.
        if earlier:
            print(changes.what_moved(earlier, changes.headline_scores(plan)))


def _tell(message: str) -> None:
    print(message, file=sys.stderr)


def _warn_of_unused_notebooks(plan: Plan) -> None:
    study, named = plan.study.path, plan.study.file.notebooks
    for path in unused_notebooks(study, named):
        key = f"notebooks: {path.parent.relative_to(study.parent)}"
        advice = f"move it to {named}" if named else f"add `{key}` to {study.name}"
        _tell(f"Warning: {path} is not used, since the study does not name its folder. To run it, {advice}.")
    for path in duplicates_in(named) if named else ():
        _tell(f"Warning: {path} is passed over, since it is named as a duplicate. To run it, rename it.")


def _stale(plan: Plan, force: bool) -> list[Job]:
    outdated = [job for job in plan.jobs if force or not job.receipt.is_current(job.fingerprint)]
    if not outdated and (not plan.whole or publish.study_is_current(plan)):
        return []

    def lacks_print_figures(job: Job) -> bool:
        """It ran before the supplement came to show it."""
        return not job.receipt.read().get("in_supplement") and plan.in_supplement(job)

    return [job for job in plan.jobs if job in outdated or lacks_print_figures(job)]


def _update(plan: Plan, stale: list[Job], force: bool, at_once: int) -> bool:
    with contextlib.ExitStack() as locks:
        # Commands for different tiers share the folder; only a whole study needs all of it.
        with contextlib.ExitStack() as briefly:
            _lock(plan, "study", locks if plan.whole else briefly)
            if stale:
                publish.mark_study_pending(plan)
            if plan.variant and not plan.study_path.exists():
                plan.study_path.write_text(plan.variant, "utf-8")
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
            publish.publish_study(plan)
    _tell(f"Ran {counted(len(stale), 'notebook')}; {len(plan.jobs) - len(stale)} up to date.")
    if plan.whole:
        _tell(f"Open {plan.out / INDEX}\nFor reviewers: {plan.out / SUPPLEMENT}")
    return True


def _lock(plan: Plan, name: str, held: contextlib.ExitStack) -> None:
    (plan.out / PRIVATE).mkdir(parents=True, exist_ok=True)
    lock = FileLock(plan.out / PRIVATE / f"{name}.lock")
    try:
        held.enter_context(lock.acquire(timeout=0.5))
    except Timeout:
        _tell(f"Waiting for another evalkit run in {plan.out}...")
        held.enter_context(lock.acquire())


def _longest_first(plan: Plan, jobs: list[Job]) -> list[Job]:
    """So that no core is left waiting at the end. Figures for print take longest, and then the most code."""
    order = sorted(jobs, key=lambda job: (plan.in_supplement(job), len("".join(job.notebook.code))), reverse=True)
    # The tables of the whole study are computed before its notebooks start, and a run's can be busy meanwhile.
    of_runs = [job for job in order if job.run]
    return of_runs[:1] + [job for job in order if not job.run] + of_runs[1:]


def _execute(plan: Plan, stale: list[Job], at_once: int) -> bool:
    from tqdm import tqdm

    from evalkit.runner import kernel, worker

    def work_for(job: Job) -> Callable[[], None]:
        if forks():
            prepare.compute_shared_tables(plan, job, stale)
        return functools.partial(worker.execute, job, scratch, plan.in_supplement(job))

    order = _longest_first(plan, stale)
    pending = list(stale)
    # The bar's own thread would not survive a fork.
    tqdm.monitor_interval = 0
    # Its usual lock is shared with forked notebooks, and one that is killed would never give it back.
    tqdm.set_lock(threading.RLock())
    with contextlib.ExitStack() as stack:
        for job in stale:
            publish.clear_staging(job)
            stack.callback(publish.clear_staging, job)
        scratch = Path(stack.enter_context(kernel.folder_for_sockets()))
        if forks():
            kernel.prepare_forks(scratch)
        finished = stack.enter_context(in_processes(order, work_for, at_once))
        for job, exit_code in tqdm(finished, total=len(order), unit="notebook", desc="Running"):
            plan.require_unchanged()
            if exit_code:
                tqdm.write(publish.keep_failure(job, *worker.failure(job, exit_code)), file=sys.stderr)
            else:
                try:
                    publish.publish_job(plan, job, pending)
                    pending.remove(job)
                    publish.mark_pending(plan, job.place, pending)
                except (InputError, OSError) as error:
                    executed = (job.staging / job.notebook.path.name).read_bytes()
                    cause = f"its output could not be published: {error}"
                    tqdm.write(publish.keep_failure(job, cause, executed), file=sys.stderr)
            publish.clear_staging(job)
    if pending:
        _tell(f"Error: {counted(len(pending), 'notebook')} failed. Earlier output is kept, marked as out of date.")
    failed = {job.notebook.name for job in pending if not job.notebook.is_unedited}
    if copies := sorted(failed & built_in().keys()):
        _tell(
            f"Your edited copy of {listing(copies, most=len(copies))} may use a name that evalkit no longer has. If "
            f"so, `evalkit init {shlex.quote(str(plan.study.path.parent))} --notebooks` gives today's notebooks, and "
            "keeps yours under another name."
        )
    return not pending
