"""A fresh IPython kernel for one notebook.

It is a child of this interpreter, never a kernelspec's, which might belong to another environment. Where the
child is forked it starts with the libraries imported and the inputs read, which is most of evalkit's speed.
"""

import contextlib
import os
import queue
import signal
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import zmq
import zmq.asyncio
from ipykernel.kernelapp import IPKernelApp
from jupyter_client.asynchronous.client import AsyncKernelClient
from jupyter_client.manager import AsyncKernelManager

from evalkit.runner.processes import process_context

LONGEST_SOCKET_PATH = 90


def skip_debugger() -> None:
    """A batch kernel is never debugged, and ipykernel does without debugpy where it cannot be imported."""
    sys.modules["debugpy"] = None  # type: ignore[assignment]


def _serve(connection_file: str, cwd: Path) -> None:
    os.chdir(cwd)
    # A forked child would otherwise repeat its siblings' unseeded random numbers.
    np.random.seed()
    # An empty profile, so that nobody's IPython start-up files alter the results.
    os.environ["IPYTHONDIR"] = str(Path(connection_file).parent)
    skip_debugger()
    app: Any = IPKernelApp.instance()
    app.initialize(["-f", connection_file, "--HistoryManager.enabled=False"])

    def finish(*_: Any) -> None:
        # Dropping the variables flushes any file that a cell left open. A full shutdown takes far longer.
        app.shell.user_ns.clear()
        os._exit(0)

    signal.signal(signal.SIGTERM, finish)
    app.start()


class Client(AsyncKernelClient):
    async def is_alive(self) -> bool:
        """The inherited method takes a kernel that its manager did not start to be alive for ever."""
        return await self.parent.is_alive()  # type: ignore[union-attr]

    async def wait_for_ready(self, timeout: float | None = None) -> None:
        """Return at the first published message, without the usual fifth of a second's wait for silence."""
        deadline = time.monotonic() + (timeout or 60)
        while await self.is_alive() and time.monotonic() < deadline:
            self.kernel_info()
            with contextlib.suppress(queue.Empty):
                await self.iopub_channel.get_msg(timeout=1)
                return
        raise RuntimeError("the kernel did not start")


class Manager(AsyncKernelManager):
    """Hands papermill a kernel that is already starting."""

    process: Any

    @property
    def has_kernel(self) -> bool:
        return True

    async def is_alive(self) -> bool:  # type: ignore[override]
        return bool(self.process.is_alive())

    def client(self, **options: Any) -> Any:
        context = zmq.asyncio.Context()
        context.setsockopt(zmq.RECONNECT_IVL, 5)
        return Client(parent=self, context=context, **self.get_connection_info(session=True), **options)


@contextlib.contextmanager
def fresh_kernel(scratch: Path, cwd: Path) -> Iterator[Manager]:
    """`scratch` is a private folder for the connection file and the sockets."""
    manager = Manager(connection_file=str(scratch / "kernel.json"))
    # Sockets in a private folder cannot collide as ports can, nor be reached by other users.
    if sys.platform != "win32" and len(os.fsencode(scratch)) < LONGEST_SOCKET_PATH:
        manager.transport, manager.ip = "ipc", str(scratch / "k")
    manager.write_connection_file()
    manager.process = process_context().Process(target=_serve, args=(manager.connection_file, cwd))
    manager.process.start()
    try:
        yield manager
    finally:
        manager.process.terminate()
        manager.process.join(2)
        manager.process.kill()
