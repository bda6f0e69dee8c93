"""Timing a whole process, and a row of the table of results."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

HEADING = "| Work | Measured | Target |\n|---|---|---|"


class Row(NamedTuple):
    work: str
    measured: str
    target: str = ""
    met: bool = True

    def __str__(self) -> str:
        return f"| {self.work} | {self.measured} | {self.target}{'' if self.met else ' (missed)'} |"


class Timing(NamedTuple):
    seconds: float
    # The peak resident size of the process, or of the largest one that it started and waited for.
    peak_bytes: int
    output: str


def measure(*arguments: str | Path, source: Path | None = None) -> Timing:
    """Run Python with these arguments, and stop if it fails. `source` is a checkout to import evalkit from."""
    # As in an activated environment, so that a kernelspec's `python` is this one.
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    if source:
        environment["PYTHONPATH"] = str(source)
    start = time.perf_counter()
    with tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as errors:
        command = [sys.executable, *arguments]
        process = subprocess.Popen(command, stdout=output, stderr=errors, env=environment, cwd=source)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        process.returncode = os.waitstatus_to_exitcode(status)
        output.seek(0)
        errors.seek(0)
        if process.returncode:
            sys.exit(errors.read().decode())
        unit = 1 if sys.platform == "darwin" else 1024
        return Timing(seconds, usage.ru_maxrss * unit, output.read().decode())
