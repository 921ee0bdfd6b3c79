"""What runs on a Dask worker: a sandbox for each thread, for as long as a run renews its lease."""

import hashlib
import itertools
import logging
import pickle
import threading
import time
from collections.abc import Iterator
from importlib.resources import files
from pathlib import Path
from typing import Any

from fuzz.campaign.tasks import Source
from fuzz.devices import DEVICES
from fuzz.sandbox.client import Sandbox, Stopped
from oracles.outcome import DeviceName, Setup

# A run that has been silent for this many seconds was killed, or cut off.
LEASE_S = 20
# C++ headers may have no suffix.
_SOURCE_SUFFIXES = (".py", ".c", ".h", ".jinja", "")

# Dask would log every renewal, all night.
logging.getLogger("distributed.worker").addFilter(lambda record: record.args != ("renew",))


def code_on_disk() -> str:
    """A digest of tvm-fuzz's source, since its version number stays the same between commits."""
    digest = hashlib.sha256()
    for package in ("fuzz", "generators", "oracles", "triage"):
        root = Path(str(files(package)))
        for path in sorted(root.rglob("*")):
            parts = path.relative_to(root).parts
            # A wheel has the shipped corpus in `known`.
            is_source = parts[0] != "known" and not any(p.startswith((".", "__py")) for p in parts)
            if is_source and path.suffix in _SOURCE_SUFFIXES and path.is_file():
                digest.update(repr((package, parts, path.read_bytes())).encode())
    return digest.hexdigest()[:12]


# A worker keeps what it has imported, while each new sandbox reads the disk again.
CODE_LOADED = code_on_disk()


class _Lease:
    def __init__(self, run: str) -> None:
        self.renewed, self.ended = time.monotonic(), threading.Event()
        self._sandboxes: dict[int, Sandbox] = {}
        self._cards: Iterator[dict[str, str]] | None = None
        self._lock, self._reported_cpu_s = threading.Lock(), time.process_time()
        threading.Thread(target=self._expire, args=(run,), daemon=True).start()

    def sandbox(self, device: DeviceName) -> Sandbox:
        thread = threading.get_ident()
        with self._lock:
            if self.ended.is_set():
                raise Stopped
            if thread not in self._sandboxes:
                self._cards = self._cards or itertools.cycle(DEVICES[device].sandbox_variables())
                self._sandboxes[thread] = Sandbox(next(self._cards))
            return self._sandboxes[thread]

    def unreported_cpu_s(self) -> float:
        with self._lock:
            before = self._reported_cpu_s
            in_sandboxes = sum(sandbox.cpu_s for sandbox in self._sandboxes.values())
            self._reported_cpu_s = time.process_time() + in_sandboxes
            return self._reported_cpu_s - before

    def close(self) -> None:
        with self._lock:
            self.ended.set()
            for sandbox in self._sandboxes.values():
                sandbox.close()

    def _expire(self, run: str) -> None:
        while not self.ended.wait(1) and time.monotonic() - self.renewed < LEASE_S:
            pass
        self.close()
        # Kept a while, so that a task that was on its way starts no new sandbox.
        time.sleep(LEASE_S)
        with _LOCK:
            del _LEASES[run]


_LEASES: dict[str, _Lease] = {}
_LOCK = threading.Lock()


def _lease(run: str) -> _Lease:
    with _LOCK:
        if run not in _LEASES:
            _LEASES[run] = _Lease(run)
        return _LEASES[run]


def renew(run: str) -> None:
    _lease(run).renewed = time.monotonic()


def release(run: str) -> None:
    _lease(run).close()


def perform(run: str, device: DeviceName, call: bytes) -> tuple[Any, float]:
    """The result and the CPU seconds. `call` is pickled, or Dask would look for tasks inside it."""
    task, arguments = pickle.loads(call)
    lease = _lease(run)
    result = task(lease.sandbox(device), *(_on(device, argument) for argument in arguments))
    return result, lease.unreported_cpu_s()


def _on(device: DeviceName, argument: object) -> object:
    """New cases run on this worker's device. A failure stays on the one that it was seen on."""
    if isinstance(argument, Source):
        return argument._replace(setup=argument.setup.but(device=device))
    return argument.but(device=device) if isinstance(argument, Setup) else argument
