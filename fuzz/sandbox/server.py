"""The long-lived process of a sandbox: it loads TVM, forks workers and outlives their crashes."""

import dataclasses
import faulthandler
import fcntl
import gc
import importlib
import json
import mmap
import os
import resource
import shutil
import signal
import sys
import traceback
from collections.abc import Iterable
from importlib.abc import MetaPathFinder
from multiprocessing import Pipe
from multiprocessing.connection import Connection, wait
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO, NoReturn, cast

from fuzz.sandbox import fork_guard
from fuzz.sandbox.messages import Death, Order, R, Reply, Request, Service, Start
from fuzz.sandbox.startup import start_harness
from fuzz.tvm.loading import SLOW_IMPORTS
from oracles.outcome import Patch, Setup
from oracles.verdicts import Stage
from triage.errors import BadInput, BrokenEnvironment

if TYPE_CHECKING:
    from fuzz.sandbox.harness import Harness

# TVM never unloads a compiled module's code, so a worker grows with every case.
REQUESTS_PER_WORKER = 400
# A corpus may hold any number of patches, and each idle worker keeps its memory.
MOST_WORKERS = 8

# At Python's own 700, the collector takes a twentieth of a run.
_OBJECTS_PER_COLLECTION = 20_000
_PROGRESS_BYTES = 4096
_LOG_TAIL = 20_000


class Worker:
    def __init__(self, harness: "Harness", setup: Setup, log: BinaryIO, owner: Connection) -> None:
        self.log, self.served, self.cpu_s = log, 0, 0.0
        # The stage, the step or the dlight rules so far, and the fixes. They outlive the worker.
        self.progress = mmap.mmap(-1, _PROGRESS_BYTES)
        self._note("reference", (), ())
        self.connection, theirs = Pipe()
        # The collector would otherwise touch, and so copy, every page in each fork.
        gc.freeze()
        self.pid = os.fork()
        if self.pid == 0:
            try:
                owner.close()
                self.connection.close()
                self._serve(theirs, harness, setup)
            except BaseException:
                traceback.print_exc()
            finally:
                os._exit(1)
        theirs.close()

    def _serve(self, connection: Connection, harness: "Harness", setup: Setup) -> NoReturn:
        fork_guard.end_with_parent(signal.SIGKILL)
        if limit := harness.device.memory_limit:
            resource.setrlimit(resource.RLIMIT_DATA, (limit, limit))
        for stream in (1, 2):
            os.dup2(self.log.fileno(), stream)
        # TVM's own handler takes a second over a backtrace that a release has no symbols for.
        signal.signal(signal.SIGSEGV, signal.SIG_DFL)
        faulthandler.enable(all_threads=False)
        sys.meta_path.insert(0, _AskForSlowImports(connection))
        harness.on_stage = lambda stage: self._note(
            stage, harness.step.split() or dict.fromkeys(harness.rules.fired), harness.fixes.acted
        )
        harness.on_act = lambda: harness.on_stage(self._stage)
        prepared = False
        while True:
            request: Request[object] = connection.recv()
            os.ftruncate(2, 0)
            harness.fixes.begin(request.setup)
            harness.on_stage("reference")
            try:
                if not prepared:
                    harness.prepare(setup)
                    prepared = True
                result = request.answer(harness)
            except (BadInput, BrokenEnvironment) as error:
                result = error
            cpu_s = sum(os.times()[:4])
            is_spent = harness.is_spent or not prepared
            connection.send(Reply(result, cpu_s, is_spent, tuple(harness.fixes.acted)))

    def receive(self, order: Order[R]) -> Reply[R] | str:
        """The reply, or the name of a slow import that it wants made."""
        return cast("Reply[R] | str", self.connection.recv())

    def _note(self, stage: Stage, words: Iterable[str], fixes: Iterable[str]) -> None:
        self._stage = stage
        self.progress[:] = json.dumps([stage, [*words], [*fixes]]).encode().ljust(_PROGRESS_BYTES)

    def end(self) -> str:
        """Says how it ended."""
        os.kill(self.pid, signal.SIGKILL)
        self.connection.close()
        status = os.waitstatus_to_exitcode(os.waitpid(self.pid, 0)[1])
        return signal.Signals(-status).name if status < 0 else f"exit status {status}"

    def death(self, cause: str) -> Death:
        self.log.seek(0)
        log = self.log.read()[-_LOG_TAIL:].decode(errors="replace")
        stage, rules, fixes = json.loads(self.progress[:])
        return Death(
            cause, stage, tuple(rules), tuple(sorted(fixes)), log, was_fresh=not self.served
        )


class _AskForSlowImports(MetaPathFinder):
    def __init__(self, connection: Connection) -> None:
        self.connection = connection

    def find_spec(self, fullname: str, path: Any, target: Any = None) -> None:
        if fullname in SLOW_IMPORTS:
            self.connection.send(fullname)
            os._exit(0)


class Server:
    def __init__(self, owner: Connection, harness: "Harness") -> None:
        self.owner, self.harness = owner, harness
        # In memory, where neither a full disk nor a cleaner of temporary files can harm it.
        self.log = os.fdopen(os.memfd_create("worker.log"), "r+b", buffering=0)
        fcntl.fcntl(self.log, fcntl.F_SETFL, os.O_APPEND)
        # Patches cannot be undone, and stock TVM is not even wrapped, so each has its own worker.
        self.workers: dict[tuple[bool, tuple[Patch, ...]], Worker] = {}

    def serve(self) -> None:
        while True:
            try:
                reply = self._answer(self.owner.recv())
            except BrokenEnvironment as error:
                reply = Reply(error)
            live = sum(worker.cpu_s for worker in self.workers.values())
            self.owner.send(dataclasses.replace(reply, cpu_s=sum(os.times()[:4]) + live))

    def _answer(self, order: Order[R]) -> Reply[R]:
        setup = order.request.setup
        key = setup.fixes, setup.patches
        if order.fresh and key in self.workers and self.workers[key].served:
            self.workers.pop(key).end()
        if key not in self.workers:
            fork_guard.require_forkable("a thread or an earlier import")
            self.workers[key] = Worker(self.harness, setup, self.log, self.owner)
        # The one that has waited longest comes first.
        worker = self.workers[key] = self.workers.pop(key)
        if len(self.workers) > MOST_WORKERS:
            self.workers.pop(next(iter(self.workers))).end()
        try:
            worker.connection.send(order.request)
            ready = wait([worker.connection, self.owner], order.time_limit)
            answer = worker.receive(order) if worker.connection in ready else None
        except (EOFError, OSError):
            return Reply(worker.death(self.workers.pop(key).end()))
        if self.owner in ready:
            raise EOFError
        if answer is None:
            self.workers.pop(key).end()
            return Reply(worker.death("timeout"))
        if isinstance(answer, str):
            self.end_workers()
            with fork_guard.watching(f"importing {answer}"):
                importlib.import_module(answer)
            return self._answer(order)
        worker.cpu_s = answer.cpu_s
        # To be asked what it has loaded leaves a worker as good as new.
        worker.served += order.request.method != Service.environment.__name__
        if answer.is_spent or worker.served >= REQUESTS_PER_WORKER:
            self.workers.pop(key).end()
        return answer

    def end_workers(self) -> None:
        while self.workers:
            self.workers.popitem()[1].end()


def main() -> NoReturn:
    owner = Connection(int(sys.argv[1]))
    start: Start = owner.recv()
    workdir = Path(start.workdir)
    gc.set_threshold(_OBJECTS_PER_COLLECTION)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    try:
        try:
            server = Server(owner, start_harness(start))
        except Exception as error:
            broken = BrokenEnvironment(f"the sandbox cannot start: {error}")
            owner.send(error if isinstance(error, BadInput) else broken)
            raise
        owner.send(None)
        try:
            server.serve()
        finally:
            server.end_workers()
    except (EOFError, BrokenPipeError, ConnectionResetError):
        # The owner has gone, perhaps killed. One that is there would miss the folder.
        shutil.rmtree(workdir, ignore_errors=True)
    except BaseException:
        traceback.print_exc()
    finally:
        # TVM's destructors would call the driver stand-in after Python has shut down.
        os._exit(0)


if __name__ == "__main__":
    main()
