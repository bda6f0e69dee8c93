"""A papermill engine that runs a notebook in this process, which was forked for it and ends with it.

The cells run in IPython's own shell, as they do in a kernel, so magics and rich output work. But the process starts
with the libraries imported and the inputs read, and sends no messages, which is most of evalkit's speed.
"""

import base64
import contextlib
import gc
import io
import json
import os
import platform
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from IPython.core.displayhook import DisplayHook
from IPython.core.displaypub import DisplayPublisher
from IPython.core.interactiveshell import InteractiveShell
from nbformat import NotebookNode, from_dict
from papermill.engines import Engine, papermill_engines
from tqdm import tqdm
from traitlets.config import Config

ENGINE = "evalkit"
# Printed text goes on in a new output from this length, or each `print` would copy all that came before.
LONG_TEXT = 50_000


class Shell(InteractiveShell):
    """Puts what a cell shows among `outputs`, in the notebook's format."""

    outputs: list[NotebookNode]
    # How many of them `clear_output` has asked to remove, once there is something new to show.
    stale = 0

    def drop_stale(self) -> None:
        del self.outputs[: self.stale]
        self.stale = 0

    def add(self, output_type: str, **fields: Any) -> NotebookNode:
        self.drop_stale()
        # Through JSON, as from a kernel, so that the output is a copy that a notebook can hold.
        self.outputs.append(from_dict(json.loads(json.dumps({"output_type": output_type, **fields}, default=_plain))))
        return self.outputs[-1]

    def _showtraceback(self, etype: Any, evalue: Any, stb: list[str]) -> None:
        """IPython's hook for showing an error elsewhere."""
        self.add("error", ename=etype.__name__, evalue=str(evalue), traceback=stb)

    def enable_gui(self, gui: str | None = None) -> None:
        """No window opens, so there is no event loop to start."""


def _plain(value: Any) -> Any:
    if isinstance(value, bytes):
        return base64.b64encode(value).decode()
    return value.tolist() if isinstance(value, np.generic | np.ndarray) else str(value)


class Displays(DisplayPublisher):
    """Takes what `display` shows."""

    shell: Any

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self._by_id: dict[str, list[NotebookNode]] = {}

    def publish(self, data: Any, metadata: Any = None, *_: Any, **options: Any) -> None:
        output = self.shell.add("display_data", data=data, metadata=metadata or {})
        if options.get("update"):
            self.shell.outputs.pop()
        if display_id := (options.get("transient") or {}).get("display_id"):
            for earlier in self._by_id.setdefault(display_id, []):
                earlier.update(output)
            self._by_id[display_id].append(output)

    def clear_output(self, wait: bool = False) -> None:
        self.shell.stale = len(self.shell.outputs)
        if not wait:
            self.shell.drop_stale()


class Results(DisplayHook):
    """Takes the value of a cell's last line."""

    shell: Any

    def write_output_prompt(self) -> None:
        """A notebook shows its own prompts."""

    def write_format_data(self, format_dict: Any, md_dict: Any = None) -> None:
        self.shell.add("execute_result", data=format_dict, metadata=md_dict or {}, execution_count=self.prompt_count)

    def finish_displayhook(self) -> None:
        with contextlib.redirect_stdout(io.StringIO()):
            super().finish_displayhook()


class Printed(io.TextIOBase):
    """Takes what a cell prints. Other processes print to the log, which is read after each cell."""

    encoding = "utf-8"

    def __init__(self, shell: Shell, name: str, descriptor: int) -> None:
        self.shell, self.name, self._descriptor = shell, name, descriptor
        self._pid = os.getpid()

    def write(self, text: str) -> int:
        # Libraries such as click try bytes first, to learn what kind of stream this is.
        if not isinstance(text, str):
            raise TypeError(f"write() argument must be str, not {type(text)}")
        if os.getpid() != self._pid:
            os.write(self._descriptor, text.encode())
            return len(text)
        self.shell.drop_stale()
        outputs = self.shell.outputs
        earlier = outputs[-1].text if outputs and outputs[-1].get("name") == self.name else ""
        if earlier and not (len(earlier) > LONG_TEXT and earlier.endswith("\n")):
            outputs[-1].text = earlier + text
        elif text:
            self.shell.add("stream", name=self.name, text=text)
        return len(text)

    def writable(self) -> bool:
        return True

    def fileno(self) -> int:
        return self._descriptor


def create_shell(profile: Path) -> None:
    """Before forking: the shell that each notebook gets a copy of. Nothing ever runs in this one.

    `profile` is an empty folder, so that nobody's IPython start-up files alter the results.
    """
    config = Config({"HistoryManager": {"enabled": False}})
    shell = Shell.instance(
        config=config, ipython_dir=str(profile), display_pub_class=Displays, displayhook_class=Results
    )
    shell.outputs = []
    shell.enable_matplotlib("inline")


class InThisProcess(Engine):
    @classmethod
    def execute_managed_notebook(
        cls, nb_man: Any, kernel_name: str, *, on_cell_start: Callable[..., None], log: Path, **_: Any
    ) -> None:
        # A forked child would otherwise repeat its siblings' unseeded random numbers.
        np.random.seed()
        # As in a kernel: `!git log` must not wait for a key, and a cell's progress bar is the only one.
        os.environ.update(PAGER="cat", GIT_PAGER="cat")
        getattr(tqdm, "_instances", set()).clear()
        sys.path.insert(0, "")
        shell = Shell.instance()
        nb_man.nb.metadata.language_info = {"name": "python", "version": platform.python_version()}
        stdout: Any = Printed(shell, "stdout", 1)
        stderr: Any = Printed(shell, "stderr", 2)
        with contextlib.redirect_stdout(stdout), contextlib.redirect_stderr(stderr), log.open("rb") as logged:
            for index, cell in enumerate(nb_man.nb.cells):
                nb_man.cell_start(cell, index)
                on_cell_start(cell=cell, cell_index=index)
                failed = cell.cell_type == "code" and not _run(shell, cell)
                if from_other_processes := logged.read():
                    stdout.write(from_other_processes.decode(errors="replace"))
                if failed:
                    nb_man.cell_exception(cell, index)
                nb_man.cell_complete(cell, index)
                if failed:
                    break
        # Dropping the variables flushes any file that a cell left open.
        shell.reset(new_session=False)
        gc.collect()


def _run(shell: Shell, cell: NotebookNode) -> bool:
    """Whether the notebook may go on. The two tags mean what they mean to papermill."""
    if not cell.source.strip() or "skip-execution" in cell.metadata.tags:
        return True
    shell.outputs, shell.stale = cell.outputs, 0
    cell.execution_count = shell.execution_count
    return shell.run_cell(cell.source, store_history=True).success or "raises-exception" in cell.metadata.tags


papermill_engines.register(ENGINE, InThisProcess)
