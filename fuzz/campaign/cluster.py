"""A pool of Dask workers.

Each task is sent to one worker by name, since only those that were admitted may have any. A thread
here stands for each thread there, and puts its task back if the worker goes.
"""

import contextlib
import importlib.metadata
import itertools
import logging
import pickle
import pkgutil
import secrets
import threading
import time
from collections.abc import Callable
from concurrent.futures import CancelledError, Future
from dataclasses import dataclass
from typing import Any, TypeVar

from fuzz.campaign import cluster_worker
from fuzz.campaign.backlog import Failure
from fuzz.devices import choose_device
from fuzz.output import note
from fuzz.sandbox.client import Sandbox, Stopped
from fuzz.sandbox.selftest import checked_environment
from fuzz.tvm.releases import imported_identity
from oracles.outcome import IMPORTED, SIMULATOR, DeviceName, Setup
from triage.errors import BadInput, BrokenEnvironment

T = TypeVar("T")

# Verdicts and case numbers depend on these.
_SAME_EVERYWHERE = ("tvm-fuzz", "apache-tvm", "apache-tvm-ffi", "hypothesis")
_CONNECT_S = 5
# Workers that start together with the run have this long to join.
_FIRST_WORKER_S = 60
_POLL_S = 1


@dataclass
class _Worker:
    address: str
    name: str
    threads: int
    state: str = "joining"  # then "working", and in the end "refused" or "gone"
    device: DeviceName = SIMULATOR
    problem: str = ""


@dataclass
class _Job:
    call: bytes
    # Every worker has the simulator.
    needs: DeviceName
    future: Future[Any]

    def suits(self, worker: _Worker) -> bool:
        return self.needs in (SIMULATOR, worker.device)


class ClusterPool:
    def __init__(self, address: str, setup: Setup, *, prefer_gpu: bool = False) -> None:
        """With `prefer_gpu`, a worker that has a card uses it in place of the simulator."""
        self._client = _connect(address)
        self._address, self._setup = address, setup
        self._choice = "auto" if prefer_gpu and setup.is_simulated else setup.device
        self._run, self._numbers = secrets.token_hex(8), itertools.count()
        self.cpu_s = 0.0
        self._workers: dict[str, _Worker] = {}
        self._jobs: list[_Job] = []
        self._unfinished: set[Future[Any]] = set()
        self._tvm: dict[str, str] = {}
        self._error: Exception | None = None
        self._changed = threading.Condition()
        # The scheduler keeps a record of every spell of work for good. A task that never runs
        # makes the night one spell.
        self._anchor = self._submit(int, resources={"tvm-fuzz-never": 1})
        self._start(self._watch)

    @property
    def slots(self) -> int:
        with self._changed:
            working = [worker for worker in self._workers.values() if worker.state == "working"]
            # A task that waits for a worker to join must not keep others from those there are.
            stranded = sum(not any(map(job.suits, working)) for job in self._jobs) if working else 0
            return max(1, sum(worker.threads for worker in working) + stranded)

    def submit(self, task: Callable[..., T], *arguments: Any) -> Future[T]:
        needs = next((a.setup.device for a in arguments if isinstance(a, Failure)), SIMULATOR)
        job = _Job(pickle.dumps((task, arguments)), needs, Future())
        with self._changed:
            if self._error:
                raise self._error
            self._unfinished.add(job.future)
            self._jobs.append(job)
            self._changed.notify_all()
        return job.future

    def close(self) -> None:
        self._fail(Stopped())
        with self._changed:
            addresses = [a for a, worker in self._workers.items() if worker.state != "refused"]
            self._workers = {}
        if addresses:
            # A worker that does not answer lets its lease run out instead.
            self._start(self._release, addresses).join(_CONNECT_S)
        self._start(self._client.close).join(_CONNECT_S)

    def _release(self, addresses: list[str]) -> None:
        self._client.run(cluster_worker.release, self._run, workers=addresses, on_error="ignore")

    def _start(self, work: Callable[..., object], *arguments: Any) -> threading.Thread:
        def guarded() -> None:
            try:
                work(*arguments)
            except Exception as error:
                self._fail(error)

        thread = threading.Thread(target=guarded, daemon=True)
        thread.start()
        return thread

    def _fail(self, error: Exception) -> None:
        with self._changed:
            self._error = self._error or error
            while self._unfinished:
                self._unfinished.pop().set_exception(self._error)
            self._changed.notify_all()

    def _watch(self) -> None:
        """Follows the workers that come and go."""
        deadline = time.monotonic() + _FIRST_WORKER_S
        while not self._error:
            present = self._present()
            with self._changed:
                for address in self._workers.keys() - present.keys():
                    self._drop(self._workers.pop(address), "gone", "has gone")
                for address in present.keys() - self._workers.keys():
                    facts = present[address]
                    worker = _Worker(address, str(facts["name"]), facts["nthreads"])
                    self._workers[address] = worker
                    self._start(self._host, worker)
                workers = list(self._workers.values())
            if workers and all(worker.state == "refused" for worker in workers):
                raise BrokenEnvironment(f"no worker can be used: {workers[0].problem}")
            if not workers and not self._tvm and time.monotonic() > deadline:
                raise BrokenEnvironment(
                    f"the scheduler has no workers. Start some: dask worker {self._address}"
                )
            time.sleep(_POLL_S)

    def _present(self) -> dict[str, dict[str, Any]]:
        try:
            identity = self._client.sync(self._client.scheduler.identity, n_workers=-1)
            # Dask reconnects by itself, but by then it has cancelled every task.
            if not self._anchor.cancelled():
                return dict(identity["workers"])
        except Exception:
            pass
        raise BrokenEnvironment(f"lost the scheduler at {self._address}. Go on with --resume.")

    def _drop(self, worker: _Worker, state: str, why: str) -> None:
        with self._changed:
            if worker.state in ("joining", "working") and not self._error:
                worker.state, worker.problem = state, f"worker {worker.name} {why}"
                note(f"warning: {worker.problem}")
                self._changed.notify_all()

    def _host(self, worker: _Worker) -> None:
        """Admits a worker, and keeps its lease."""
        try:
            self._require_same_versions(worker)
            self._require_same_code(worker)
            self._start(self._renew, worker)
            worker.device = self._call(worker, choose_device, self._choice)
            environment = self._perform(worker, pickle.dumps((checked_environment, [self._setup])))
            labels = {"TVM": environment.label}
            if baseline := self._setup.baseline:
                call = pickle.dumps((Sandbox.environment, [baseline]))
                labels["the baseline"] = self._perform(worker, call).label
            for what, label in labels.items():
                if label != (first := self._tvm.setdefault(what, label)):
                    raise BrokenEnvironment(f"it has {what} {label}, not {first}.")
        except BrokenEnvironment as error:
            self._drop(worker, "refused", f"is refused: {error}")
        except (Stopped, OSError):
            self._forget(worker)
        else:
            with self._changed:
                if worker.state == "joining":
                    worker.state = "working"
                    note(f"worker {worker.name}: {worker.threads} × {environment.device}")
                    for _ in range(worker.threads):
                        self._start(self._work, worker)

    def _forget(self, worker: _Worker) -> None:
        """If it is still there, or comes back, it joins anew."""
        with self._changed:
            self._drop(worker, "gone", "has gone")
            if self._workers.get(worker.address) is worker and worker.state == "gone":
                del self._workers[worker.address]

    def _require_same_versions(self, worker: _Worker) -> None:
        # Through the standard library alone: the worker may have none of our code.
        version = importlib.metadata.version
        for name in _SAME_EVERYWHERE:
            try:
                theirs = self._call(worker, version, name)
            except importlib.metadata.PackageNotFoundError:
                raise BrokenEnvironment(f"it does not have {name}.") from None
            if theirs != version(name):
                raise BrokenEnvironment(f"it has {name} {theirs}, not {version(name)}.")

    def _require_same_code(self, worker: _Worker) -> None:
        try:
            name = f"{cluster_worker.__name__}:CODE_LOADED"
            loaded = self._call(worker, pkgutil.resolve_name, name)
        except (ImportError, AttributeError, SyntaxError):
            loaded = None
        ours = cluster_worker.CODE_LOADED
        if loaded != ours or self._call(worker, cluster_worker.code_on_disk) != ours:
            raise BrokenEnvironment(
                "its tvm-fuzz has other code. Install this one there, and start the worker again."
            )
        # Unless a release or a folder is named, the TVM under test is the one that is imported.
        if self._setup.tvm in (None, IMPORTED):
            theirs = self._call(worker, imported_identity)
            if theirs != (own := imported_identity()):
                raise BrokenEnvironment(
                    f"its Python imports TVM {theirs}, and this one's TVM {own}."
                )

    def _renew(self, worker: _Worker) -> None:
        while worker.state in ("joining", "working") and not self._error:
            with contextlib.suppress(Exception):  # `_watch` sees to a worker that has gone.
                self._client.run(cluster_worker.renew, self._run, workers=[worker.address])
            time.sleep(cluster_worker.LEASE_S / 10)

    def _work(self, worker: _Worker) -> None:
        while job := self._take(worker):
            try:
                result = self._perform(worker, job.call)
            except (Stopped, BrokenEnvironment) as error:
                if isinstance(error, BrokenEnvironment):
                    self._drop(worker, "refused", f"is broken: {error}")
                self._forget(worker)
                with self._changed:
                    self._jobs.insert(0, job)
                    self._changed.notify_all()
                return
            with self._changed:
                if job.future in self._unfinished:
                    self._unfinished.remove(job.future)
                    job.future.set_result(result)

    def _take(self, worker: _Worker) -> _Job | None:
        with self._changed:
            while worker.state == "working" and not self._error:
                if job := next((job for job in self._jobs if job.suits(worker)), None):
                    self._jobs.remove(job)
                    return job
                self._changed.wait()
        return None

    def _perform(self, worker: _Worker, call: bytes) -> Any:
        result, cpu_s = self._call(worker, cluster_worker.perform, self._run, worker.device, call)
        with self._changed:
            self.cpu_s += cpu_s
        return result

    def _call(self, worker: _Worker, function: Callable[..., T], *arguments: Any) -> T:
        """Raises `Stopped` if the worker goes first."""
        from distributed import KilledWorker

        if self._client.status != "running":
            raise Stopped
        future = self._submit(function, *arguments, workers=[worker.address])
        try:
            while worker.state in ("joining", "working") and not self._error:
                with contextlib.suppress(TimeoutError):
                    result: T = future.result(_POLL_S)
                    return result
        except (KilledWorker, CancelledError):
            pass
        finally:
            future.release()
        raise Stopped

    def _submit(self, function: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
        # Keys with one head are one group to the scheduler, which also keeps those for good.
        key = f"tvm-fuzz-{self._run}", next(self._numbers)
        return self._client.submit(function, *arguments, key=key, **options)


def _connect(address: str) -> Any:
    try:
        from distributed import Client
    except ImportError:
        raise BrokenEnvironment(
            "--scheduler needs Dask, the `cluster` extra. "
            "Run `pip install '.[cluster]'` or `uv sync --extra cluster` in tvm-fuzz."
        ) from None
    # Whatever matters comes back as an error of ours.
    for name in ("distributed", "distributed.client"):
        logging.getLogger(name).setLevel(logging.CRITICAL)
    try:
        return Client(address, timeout=_CONNECT_S, set_as_default=False)
    except ValueError as error:
        raise BadInput(f'--scheduler "{address}" is not a Dask address: {error}.') from None
    except (OSError, RuntimeError, TypeError) as error:
        raise BrokenEnvironment(
            f"cannot reach a Dask scheduler at {address}: {error.__cause__ or error}. "
            "Check the address and Dask's TLS settings."
        ) from None
