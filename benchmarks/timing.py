"""Timing a whole process."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path


def measure(arguments: list[str | Path], output: Path) -> tuple[float, int]:
    """Seconds and peak resident bytes of one Python process, whose standard output goes to a file."""
    # As in an activated environment, so that a kernelspec's `python` is this one.
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    start = time.perf_counter()
    with output.open("wb") as stream, tempfile.TemporaryFile() as errors:
        process = subprocess.Popen([sys.executable, *arguments], stdout=stream, stderr=errors, env=environment)
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode:
            errors.seek(0)
            sys.exit(errors.read().decode())
    return time.perf_counter() - start, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
