"""The long-lived process of a sandbox: it loads TVM, forks workers and outlives their crashes."""

import ctypes
import dataclasses
import faulthandler
import importlib
import mmap
import os
import resource
import shutil
import signal
import sys
import time
import traceback
from importlib.abc import MetaPathFinder
from multiprocessing import Pipe
from multiprocessing.connection import Connection, wait
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn, cast

from fuzz.sandbox.messages import Reply, Request, Start
from oracles.outcome import Patch, Setup, Stage
from triage.errors import BadInput, BrokenEnvironment

if TYPE_CHECKING:
    from fuzz.sandbox.harness import Bench

# Far above what a case needs, and low enough that a runaway compile does not take the machine.
MEMORY_LIMIT = 8 * 2**30
# TVM never unloads a compiled module's code, so a worker grows with every case.
REQUESTS_PER_WORKER = 400
# Importing these takes many seconds. A worker that needs one asks the server to import it, so that
# it is paid for once and not after each fork.
SLOW_IMPORTS = ("tvm.s_tir.tensor_intrin",)

_PROGRESS_BYTES = 512
_LOG_TAIL = 20_000
_PR_SET_PDEATHSIG = 1


class Worker:
    def __init__(self, bench: "Bench", setup: Setup, log: Path, owner: Connection) -> None:
        self.log, self.served, self.cpu_s = log, 0, 0.0
        # The stage and the dlight rules so far, where they outlive the worker.
        self.progress = mmap.mmap(-1, _PROGRESS_BYTES)
        self._note("reference")
        self.connection, theirs = Pipe()
        self.pid = os.fork()
        if self.pid == 0:
            try:
                owner.close()
                self.connection.close()
                self._serve(theirs, bench, setup)
            except BaseException:
                traceback.print_exc()
            finally:
                os._exit(1)
        theirs.close()

    def _serve(self, connection: Connection, bench: "Bench", setup: Setup) -> NoReturn:
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
        if setup.device == "sim":
            # A real driver reserves memory by the terabyte.
            resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_LIMIT, MEMORY_LIMIT))
        _send_output_to(self.log)
        # TVM's own handler takes a second over a backtrace that a release has no symbols for.
        signal.signal(signal.SIGSEGV, signal.SIG_DFL)
        faulthandler.enable(all_threads=False)
        sys.meta_path.insert(0, _AskForSlowImports(connection))
        bench.on_stage = lambda stage: self._note(stage, *dict.fromkeys(bench.rules.fired))
        prepared = False
        while True:
            request: Request = connection.recv()
            os.ftruncate(2, 0)
            bench.on_stage("reference")
            try:
                if not prepared:
                    bench.prepare(setup)
                    prepared = True
                reply = Reply(getattr(bench, request.method)(*request.arguments))
            except (BadInput, BrokenEnvironment) as error:
                reply = Reply(error=error)
            spent = bench.is_spent or not prepared
            connection.send((dataclasses.replace(reply, cpu_s=time.process_time()), spent))

    def _note(self, *words: str) -> None:
        self.progress[:] = " ".join(words).encode().ljust(_PROGRESS_BYTES)

    def end(self) -> str:
        """Says how it ended."""
        os.kill(self.pid, signal.SIGKILL)
        self.connection.close()
        status = os.waitstatus_to_exitcode(os.waitpid(self.pid, 0)[1])
        return signal.Signals(-status).name if status < 0 else f"exit status {status}"

    def obituary(self, death: str) -> Reply:
        log = self.log.read_bytes()[-_LOG_TAIL:].decode(errors="replace")
        stage, *rules = self.progress[:].decode().split()
        return Reply(
            death=death,
            stage=cast(Stage, stage),
            rules=tuple(rules),
            log=log,
            was_fresh=not self.served,
        )


class _AskForSlowImports(MetaPathFinder):
    def __init__(self, connection: Connection) -> None:
        self.connection = connection

    def find_spec(self, fullname: str, path: Any, target: Any = None) -> None:
        if fullname in SLOW_IMPORTS:
            self.connection.send(fullname)
            os._exit(0)


class Server:
    def __init__(self, owner: Connection, bench: "Bench", workdir: Path) -> None:
        self.owner, self.bench, self.log = owner, bench, workdir / "worker.log"
        # Fixes and patches cannot be undone, so each combination has a worker of its own.
        self.workers: dict[tuple[bool, tuple[str, ...], tuple[Patch, ...]], Worker] = {}

    def serve(self) -> None:
        while True:
            reply = self._answer(self.owner.recv())
            live = sum(worker.cpu_s for worker in self.workers.values())
            self.owner.send(dataclasses.replace(reply, cpu_s=sum(os.times()[:4]) + live))

    def _answer(self, request: Request) -> Reply:
        key = request.setup.fixes, request.setup.without_fixes, request.setup.patches
        if request.fresh and key in self.workers and self.workers[key].served:
            self.workers.pop(key).end()
        if key not in self.workers:
            self.workers[key] = Worker(self.bench, request.setup, self.log, self.owner)
        worker = self.workers[key]
        try:
            worker.connection.send(request)
            ready = wait([worker.connection, self.owner], request.time_limit)
            answer = worker.connection.recv() if worker.connection in ready else None
        except (EOFError, OSError):
            return worker.obituary(self.workers.pop(key).end())
        if self.owner in ready:
            raise EOFError
        if answer is None:
            self.workers.pop(key).end()
            return worker.obituary("timeout")
        if isinstance(answer, str):
            self.end_workers()
            importlib.import_module(answer)
            return self._answer(request)
        reply: Reply = answer[0]
        worker.cpu_s, worker.served = reply.cpu_s, worker.served + 1
        if answer[1] or worker.served >= REQUESTS_PER_WORKER:
            self.workers.pop(key).end()
        return reply

    def end_workers(self) -> None:
        while self.workers:
            self.workers.popitem()[1].end()


def _send_output_to(log: Path) -> None:
    descriptor = os.open(log, os.O_WRONLY | os.O_CREAT | os.O_APPEND)
    os.dup2(descriptor, 1)
    os.dup2(descriptor, 2)
    os.close(descriptor)


def main() -> NoReturn:
    owner = Connection(int(sys.argv[1]))
    start: Start = owner.recv()
    workdir = Path(start.workdir)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    try:
        try:
            from fuzz.tvm.loading import load_bench

            server = Server(owner, load_bench(start), workdir)
        except Exception as error:
            owner.send(Reply(error=BrokenEnvironment(f"the sandbox cannot start: {error}")))
            raise
        owner.send(Reply())
        try:
            server.serve()
        finally:
            server.end_workers()
    except (EOFError, BrokenPipeError, ConnectionResetError):
        pass  # The owner has gone, perhaps killed.
    except BaseException:
        traceback.print_exc()
    finally:
        shutil.rmtree(workdir, ignore_errors=True)
        # TVM's destructors would call the driver stand-in after Python has shut down.
        os._exit(0)


if __name__ == "__main__":
    main()
