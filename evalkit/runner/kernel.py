"""An ipykernel for one notebook. Forked, it starts with the libraries imported and the inputs read."""

import asyncio
import contextlib
import gc
import os
import queue
import sys
import tempfile
import traceback
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import psutil
import zmq
from ipykernel.compiler import XCachingCompiler
from ipykernel.iostream import OutStream
from ipykernel.kernelapp import IPKernelApp
from ipykernel.zmqshell import ZMQInteractiveShell
from jupyter_client import AsyncKernelClient, AsyncKernelManager, launch_kernel
from jupyter_core.utils import run_sync
from tqdm import tqdm
from traitlets.config import Config

from evalkit.runner.processes import forks

# Nobody's start-up file may alter the results.
SETTINGS = {"IPKernelApp": {"exec_PYTHONSTARTUP": False}, "HistoryManager": {"enabled": False}}
# Dropping the variables flushes any file that a cell left open, and is quicker than a kernel's own shutdown.
FORGET_VARIABLES = "get_ipython().reset(new_session=False); __import__('gc').collect()"


class Client(AsyncKernelClient):
    async def wait_for_ready(self, timeout: float | None = None) -> None:
        """Until the kernel's output gets through. The stock client then waits for a fifth of a second more."""
        async with asyncio.timeout(timeout):
            while await self.is_alive():
                self.kernel_info()
                with contextlib.suppress(queue.Empty):
                    await self.get_iopub_msg(timeout=0.1)
                    return
        raise RuntimeError("Kernel died before the first cell")


class Kernel(AsyncKernelManager):
    """What papermill asks of a kernel that is running already."""

    has_kernel = True
    process: psutil.Process
    connected: Client

    def client(self, **_: Any) -> Any:
        # By default, a socket that is not there yet is tried after 100 ms, and a flood of output is partly dropped.
        self.context.setsockopt(zmq.RECONNECT_IVL, 2)
        self.context.setsockopt(zmq.RCVHWM, 0)
        self.connected = Client(parent=self, context=self.context, **self.get_connection_info(session=True))
        return self.connected

    async def _async_is_alive(self) -> bool:
        return self.process.status() != psutil.STATUS_ZOMBIE if self.process.is_running() else False


def folder_for_sockets() -> tempfile.TemporaryDirectory[str]:
    """A folder that only this user can enter. A socket's path has at most 103 bytes, of which evalkit adds 30."""
    too_long = sys.platform != "win32" and len(os.fsencode(tempfile.gettempdir())) > 60
    return tempfile.TemporaryDirectory(prefix="evalkit-", dir="/tmp" if too_long else None)


@contextlib.contextmanager
def running_kernel(private: Path) -> Iterator[Kernel]:
    """A kernel in the working folder, whose sockets and profile lie in the empty folder `private`."""
    kernel = Kernel(connection_file=str(private / "connection.json"))
    # Unlike ports, these cannot collide, nor be reached by other users.
    if sys.platform != "win32":
        kernel.transport, kernel.ip = "ipc", str(private / "k")
    kernel.write_connection_file()
    pid = _fork(kernel.connection_file) if forks() else _spawn(kernel.connection_file, private)
    kernel.process = psutil.Process(pid)
    try:
        yield kernel
        run_sync(_forget_variables)(kernel)
    finally:
        with contextlib.suppress(psutil.Error):
            kernel.process.kill()
            kernel.process.wait()


async def _forget_variables(kernel: Kernel) -> None:
    reply = asyncio.ensure_future(kernel.connected.execute(FORGET_VARIABLES, silent=True, reply=True))
    while not reply.done():
        if not await kernel.connected.is_alive():
            raise RuntimeError("Kernel died")
        await asyncio.wait([reply], timeout=1)


def _spawn(connection_file: str, profile: Path) -> int:
    """A stock kernel of this Python. The user's kernelspec may belong to another environment."""
    options = [f"--{part}.{key}={value}" for part, values in SETTINGS.items() for key, value in values.items()]
    options += [f"--ipython-dir={profile}", "--IPKernelApp.exec_lines=__import__('matplotlib').rcdefaults()"]
    return launch_kernel([sys.executable, "-m", "ipykernel_launcher", "-f", connection_file, *options]).pid


class Stream(OutStream):
    """Each figure and table flushes both streams, which takes two trips to another thread even if they are empty."""

    written = False

    def write(self, string: str) -> Any:
        length = super().write(string)
        self.written = True
        return length

    def flush(self) -> None:
        if self.written:
            self.written = False
            super().flush()


class ForkedApp(IPKernelApp):
    def parse_command_line(self, argv: Any = None) -> None:
        """It has none, and building the parser is a third of a kernel's start."""


def prepare_forks(profile: Path) -> None:
    """Do once all of a kernel's start that needs no thread or socket. Nothing ever runs in this process's shell."""
    # No debugger can attach to a batch, and this one is slow to load.
    sys.modules.setdefault("debugpy", None)  # type: ignore[arg-type]
    import ipykernel.debugger  # noqa: F401
    from IPython.core.pylabtools import activate_matplotlib
    from matplotlib_inline.backend_inline import configure_inline_support

    os.environ["IPYTHONDIR"] = str(profile)
    app = ForkedApp.instance(config=Config(SETTINGS), outstream_class=f"{__name__}.Stream")
    app.init_profile_dir()
    app.init_pdb()
    shell = ZMQInteractiveShell.instance(parent=app, profile_dir=app.profile_dir, compiler_class=XCachingCompiler)
    app.shell = shell
    app.init_extensions()
    # Matplotlib was loaded before there was a shell to show its figures.
    activate_matplotlib(os.environ["MPLBACKEND"])
    configure_inline_support(shell, os.environ["MPLBACKEND"])
    gc.freeze()


def _fork(connection_file: str) -> int:
    if pid := os.fork():
        return pid
    try:
        # It would otherwise repeat its siblings' unseeded random numbers, and draw its bars below the command's.
        np.random.seed()
        getattr(tqdm, "_instances", set()).clear()
        app: Any = ForkedApp.instance()
        app.connection_file, app.parent_handle = connection_file, os.getppid()
        app.initialize()
        app.shell.kernel = app.shell.parent = app.kernel
        app.start()
    except Exception:
        traceback.print_exc()
    finally:
        os._exit(1)
