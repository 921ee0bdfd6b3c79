"""Runs tasks on threads that each own a sandbox."""

import itertools
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager
from typing import Any, Protocol, TypeVar

from fuzz.sandbox.client import Sandbox

T = TypeVar("T")


class Pool(Protocol):
    @property
    def slots(self) -> int:
        """How many tasks can run at once, now."""

    @property
    def cpu_s(self) -> float:
        """Spent outside this process, so far."""

    def submit(self, task: Callable[..., T], *arguments: Any) -> Future[T]:
        """Calls `task(sandbox, *arguments)`."""

    def close(self) -> None:
        """Abandons whatever is still running."""


class LocalPool(AbstractContextManager["LocalPool"]):
    def __init__(self, slots: int, variables: Sequence[dict[str, str]] = ({},)) -> None:
        """Sandboxes take the sets of environment `variables` in turn: one for each GPU."""
        self.slots = slots
        self._sandboxes = [
            Sandbox(each) for each in itertools.islice(itertools.cycle(variables), slots)
        ]
        unowned, self._own = list(self._sandboxes), threading.local()
        self._threads = ThreadPoolExecutor(
            slots, initializer=lambda: setattr(self._own, "sandbox", unowned.pop())
        )

    def __exit__(self, *error: object) -> None:
        self.close()

    @property
    def cpu_s(self) -> float:
        return sum(sandbox.cpu_s for sandbox in self._sandboxes)

    def submit(self, task: Callable[..., T], *arguments: Any) -> Future[T]:
        return self._threads.submit(lambda: task(self._own.sandbox, *arguments))

    def close(self) -> None:
        for sandbox in self._sandboxes:
            sandbox.close()
        self._threads.shutdown(wait=False, cancel_futures=True)


class OneSandbox:
    """For a task that has a sandbox, and would wait in vain for another. It runs each at once."""

    slots = 1

    def __init__(self, sandbox: Sandbox) -> None:
        self._sandbox = sandbox

    @property
    def cpu_s(self) -> float:
        return self._sandbox.cpu_s

    def submit(self, task: Callable[..., T], *arguments: Any) -> Future[T]:
        (future := Future[T]()).set_result(task(self._sandbox, *arguments))
        return future

    def close(self) -> None:
        """The sandbox stays its owner's."""
