"""A study whose notebooks are replaced by light ones, so that the runner can be tried many times."""

import os
import re
import shutil
import subprocess
import sys
import time

import nbformat
import psutil
import yaml

from evalkit.bundled import EXAMPLE_STUDY, NOTEBOOKS

PER_RUN = "study = None\ntier = None\nholdout = None\nout_dir = None"
PER_STUDY = "study = None\nout_dir = None"
RUN_NOTEBOOKS = sorted(path.stem for path in NOTEBOOKS.glob("*.ipynb") if "scaling" not in path.stem)
# Every execution leaves a line beside the notebooks, and a file of its own in the output.
TRACE = """import os, pathlib
with open("trace.log", "a") as trace:
    trace.write(f"{{globals().get('tier', 'scaling')}}/{name} {{os.getpid()}}\\n")
pathlib.Path(out_dir, "{name}.txt").write_text("result");"""


class Light:
    def __init__(self, folder):
        self.folder, self.out = shutil.copytree(EXAMPLE_STUDY.parent, folder / "in"), folder / "out {x}"
        self.study, self.notebooks = self.folder / "study.yaml", self.folder / "notebooks {y}"
        self.notebooks.mkdir()
        self.edit(
            lambda study: (study.pop("holdouts"), study.pop("callers"), study.update(notebooks=self.notebooks.name))
        )
        for path in NOTEBOOKS.glob("*.ipynb"):
            self.notebook(path.stem)

    def edit(self, change):
        study = yaml.safe_load(self.study.read_text())
        change(study)
        self.study.write_text(yaml.safe_dump(study, sort_keys=False))

    def notebook(self, name, *sources, tags=None):
        """`tags` gives the tag of some of the sources."""
        parameters = nbformat.v4.new_code_cell(PER_STUDY if "scaling" in name else PER_RUN)
        parameters.metadata.tags = ["parameters"]
        cells = [parameters, *map(nbformat.v4.new_code_cell, [TRACE.format(name=name), *sources])]
        for cell in cells:
            if cell.source in (tags or {}):
                cell.metadata.tags = [tags[cell.source]]
        nbformat.write(nbformat.v4.new_notebook(cells=cells), self.notebooks / f"{name}.ipynb")

    def start(self, *options, **popen):
        line = [sys.executable, "-m", "evalkit", "run", self.study, "--out", self.out, "--jobs", "2", *options]
        # Where it sees this variable, ipykernel does not catch what other processes print.
        popen["env"] = {name: value for name, value in popen.get("env", os.environ).items() if "PYTEST" not in name}
        return subprocess.Popen(line, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **popen)

    def run(self, *options, status=0, **popen):
        """The notebooks that were executed."""
        (self.notebooks / "trace.log").write_text("")
        with self.start(*options, **popen) as process:
            self.stdout, self.stderr = process.communicate(timeout=300)
        assert process.returncode == status, self.stderr
        assert "Traceback" not in self.stderr
        return sorted(name for name, _ in self.trace())

    def trace(self):
        return re.findall(r"(\S+) (\d+)", (self.notebooks / "trace.log").read_text())

    def files(self):
        visible = (path for path in self.out.rglob("*") if path.is_file() and ".evalkit" not in path.parts)
        return {path.relative_to(self.out).as_posix(): path.read_bytes() for path in visible}


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.05)


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True
