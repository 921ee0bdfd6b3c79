"""Where the tasks of one sandbox run: in this process, or in one of their own."""

import contextlib
import multiprocessing
import os
import signal
import sys
import traceback
from collections.abc import Callable
from multiprocessing.connection import Connection
from typing import Any, Protocol, TypeVar, cast

from fuzz.sandbox.client import Sandbox, Stopped
from fuzz.sandbox.fork_guard import end_with_parent
from triage.errors import BrokenEnvironment

T = TypeVar("T")


class Owner(Protocol):
    @property
    def cpu_s(self) -> float:
        """Spent outside this process, so far."""

    def run(self, task: Callable[..., T], *arguments: Any) -> T: ...
    def close(self) -> None: ...


class OwnerHere:
    def __init__(self, variables: dict[str, str]) -> None:
        self.sandbox = Sandbox(variables)

    @property
    def cpu_s(self) -> float:
        return self.sandbox.cpu_s

    def run(self, task: Callable[..., T], *arguments: Any) -> T:
        return task(self.sandbox, *arguments)

    def close(self) -> None:
        self.sandbox.close()


class OwnerApart:
    """A task's own work, such as shrinking, would hold the GIL that every other sandbox waits for.

    Make it on the main thread, before any other thread starts. Its tasks must pickle.
    """

    def __init__(self, variables: dict[str, str]) -> None:
        self.cpu_s, self._is_closed = 0.0, False
        self._connection, theirs = multiprocessing.Pipe()
        self._process = multiprocessing.get_context("fork").Process(
            target=_serve, args=(theirs, variables, os.getpid()), daemon=True
        )
        self._process.start()
        theirs.close()

    def run(self, task: Callable[..., T], *arguments: Any) -> T:
        try:
            self._connection.send((task, arguments))
            result, error, self.cpu_s = self._connection.recv()
        except (EOFError, OSError):
            if self._is_closed:
                raise Stopped from None
            raise BrokenEnvironment(
                f"process {self._process.pid} of this run was killed. Go on with --resume."
            ) from None
        if error:
            raise error
        return cast(T, result)

    def close(self) -> None:
        self._is_closed = True
        self._process.terminate()
        self._process.join()


def _serve(connection: Connection, variables: dict[str, str], parent: int) -> None:
    # The terminal's Ctrl-C is for the parent, which decides when this stops.
    os.setsid()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    end_with_parent(signal.SIGTERM)
    with Sandbox(variables) as sandbox, contextlib.suppress(EOFError, ConnectionError):
        while os.getppid() == parent:
            task, arguments = connection.recv()
            result, error = None, None
            try:
                result = task(sandbox, *arguments)
            except Exception as raised:
                error = raised
                error.add_note(traceback.format_exc())
            connection.send((result, error, sandbox.cpu_s + sum(os.times()[:2])))
