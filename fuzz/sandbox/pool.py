"""Runs tasks on threads that each have a sandbox."""

import itertools
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager
from typing import Any, Protocol, TypeVar

from fuzz.sandbox.client import Sandbox
from fuzz.sandbox.owners import Owner, OwnerHere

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
    def __init__(
        self,
        slots: int,
        variables: Sequence[dict[str, str]] = ({},),
        owner: Callable[[dict[str, str]], Owner] = OwnerHere,
    ) -> None:
        """Sandboxes take the sets of environment `variables` in turn: one for each GPU."""
        self.slots, self.cpu_s = slots, 0.0
        self._owners = [*map(owner, itertools.islice(itertools.cycle(variables), slots))]
        idle, self._own, self._lock = list(self._owners), threading.local(), threading.Lock()
        self._threads = ThreadPoolExecutor(
            slots, initializer=lambda: setattr(self._own, "owner", idle.pop())
        )

    def __exit__(self, *error: object) -> None:
        self.close()

    def submit(self, task: Callable[..., T], *arguments: Any) -> Future[T]:
        return self._threads.submit(self._run, task, arguments)

    def _run(self, task: Callable[..., T], arguments: Sequence[Any]) -> T:
        owner: Owner = self._own.owner
        before = owner.cpu_s
        try:
            return owner.run(task, *arguments)
        finally:
            with self._lock:
                self.cpu_s += owner.cpu_s - before

    def close(self) -> None:
        for owner in self._owners:
            owner.close()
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
