"""Worker processes that never outlive the command."""

import contextlib
import multiprocessing
import multiprocessing.connection
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

import psutil

T = TypeVar("T")
STOP_SIGNALS = [signal.SIGINT, signal.SIGTERM]
# A closed terminal stops the run too, unless nohup has said otherwise.
if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:
    STOP_SIGNALS.append(signal.SIGHUP)


def forks() -> bool:
    """Forking is safe on Linux only. EVALKIT_START=spawn chooses the other systems' way there too."""
    return sys.platform == "linux" and os.environ.get("EVALKIT_START") != "spawn"


def usable_cpus() -> int:
    """A cluster job may use fewer CPUs than its machine has."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def kill_tree(pid: int) -> None:
    """Kill a worker, its kernel, and whatever a cell started."""
    family = []
    with contextlib.suppress(psutil.Error):
        family = [*psutil.Process(pid).children(recursive=True), psutil.Process(pid)]
    for process in family:
        if process.pid != os.getpid():
            with contextlib.suppress(psutil.Error):
                process.kill()
    # The group also holds descendants whose own parent has died.
    if hasattr(os, "killpg"):
        with contextlib.suppress(OSError):
            os.killpg(pid, signal.SIGKILL)


def detach() -> None:
    """In a new worker: leave Ctrl-C to the command, which stops its workers itself."""
    if hasattr(os, "setsid"):
        os.setsid()
    for number in STOP_SIGNALS:
        signal.signal(number, signal.default_int_handler if number == signal.SIGINT else signal.SIG_DFL)


def die_with_parent() -> None:
    """In a worker: go when the command does, even if it was killed outright."""

    def watch() -> None:
        multiprocessing.connection.wait([multiprocessing.parent_process().sentinel])  # type: ignore[union-attr]
        kill_tree(os.getpid())
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def stop_on_signals() -> None:
    """Make SIGTERM as orderly as Ctrl-C, and let no second signal cut the clean-up short."""

    def stop(*_: Any) -> None:
        for number in STOP_SIGNALS:
            signal.signal(number, signal.SIG_IGN)
        raise KeyboardInterrupt

    for number in STOP_SIGNALS:
        signal.signal(number, stop)


@contextlib.contextmanager
def in_processes(
    items: Sequence[T], work_for: Callable[[T], Callable[[], None]], at_once: int
) -> Iterator[Iterator[tuple[T, int]]]:
    """Each item with its exit code, as its own process ends. Leaving the block stops all, and starts no more.

    `work_for` gives the function for an item's process. It is called here, an item ahead, so that no core waits for it.
    """
    context: Any = multiprocessing.get_context("fork" if forks() else "spawn")
    running: dict[int, tuple[Any, T]] = {}
    waiting = ((context.Process(target=work_for(item)), item) for item in items)
    upcoming = next(waiting, None)

    def fill() -> None:
        nonlocal upcoming
        while upcoming and len(running) < at_once:
            upcoming[0].start()
            running[upcoming[0].pid] = upcoming
            upcoming = next(waiting, None)

    def finished() -> Iterator[tuple[T, int]]:
        fill()
        while running:
            # What a killed worker started keeps the sentinel open, so the exit codes are polled as well.
            ready = multiprocessing.connection.wait([process.sentinel for process, _ in running.values()], 0.5)
            for pid, (process, item) in list(running.items()):
                if process.sentinel in ready or process.exitcode is not None:
                    process.join()
                    kill_tree(pid)
                    del running[pid]
                    fill()
                    yield item, process.exitcode

    try:
        yield finished()
    finally:
        for pid, (process, _) in running.items():
            kill_tree(pid)
            process.join()
