"""The owner's end of a sandbox: asks it to judge cases, and makes verdicts of its deaths."""

import contextlib
import functools
import os
import pickle
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable
from contextlib import AbstractContextManager
from multiprocessing import Pipe
from typing import cast

from fuzz.devices import toolkit
from fuzz.durations import parse_duration
from fuzz.sandbox.messages import (
    ON_IMPORT,
    Call,
    Checkable,
    Death,
    Exported,
    ExportOrder,
    Order,
    Progress,
    R,
    Reply,
    Request,
    ScriptOrder,
    ScriptResult,
    Service,
    Start,
)
from fuzz.sandbox.probes import Probes
from fuzz.scratch import Scratch
from fuzz.tvm.releases import overlay_for
from fuzz.tvm.sources import step_named
from generators.case import Case
from oracles.outcome import DeviceName, Environment, Outcome, Setup, Symptom
from triage.blame import ptxas
from triage.blame.refusal import as_failure
from triage.blame.steps import BEFORE_WITNESSES, Depth, Diagnosis
from triage.classify import symptoms
from triage.classify.mistakes import with_its_line
from triage.classify.refusals import lacks_a_type
from triage.classify.tracebacks import Raised
from triage.errors import BadInput, BrokenEnvironment, last_line

# Seconds for a case: hundreds of times the usual. TVM_FUZZ_TIME_LIMIT sets another.
TIME_LIMIT = 40.0
# A case that runs out of time is tried again for this many times as long.
HANG_FACTOR = 4
_OPERATORS_IN_A_LIMIT = 20
# A sandbox that is killed this often on one request is not just unlucky.
_ATTEMPTS = 8
_MACHINE_FAULTS = (
    "no space left on device|disk quota exceeded|too many open files|input/output error"
    "|read-only file system|file too large"
)
_LEAST_FREE_BYTES = 2**20
# TVM and NVRTC free and allocate megabytes for each case. Keeping them saves a tenth of the time.
_MALLOC = {"mmap_threshold": 2**25, "trim_threshold": 2**28, "top_pad": 2**24, "tcache_count": 2048}
VARIABLES = {
    "GLIBC_TUNABLES": ":".join(f"glibc.malloc.{name}={size}" for name, size in _MALLOC.items()),
    "PYTHONHASHSEED": "0",
    # Threads do not survive a fork, and each sandbox has one core anyway.
    "OPENBLAS_NUM_THREADS": "1",
    "OMP_NUM_THREADS": "1",
    "TVM_NUM_THREADS": "1",
}


def time_limit() -> float:
    given = os.environ.get("TVM_FUZZ_TIME_LIMIT")
    return parse_duration(given, "TVM_FUZZ_TIME_LIMIT") if given else TIME_LIMIT


class Stopped(Exception):
    """The sandbox was closed from another thread while it worked."""


class _Process:
    def __init__(self, tvm: str | None, device: DeviceName, variables: dict[str, str]) -> None:
        overlay = overlay_for(tvm)
        self._scratch = Scratch()
        self.workdir = self._scratch.path
        # What it cannot work without. It makes its other files again when they are gone.
        self._needed = [self.workdir]
        self.connection, theirs = Pipe()
        self.started, self.cpu_s = False, 0.0
        environment = os.environ | variables | VARIABLES | overlay.variables
        environment |= dict.fromkeys(("HYPOTHESIS_STORAGE_DIRECTORY", "TMPDIR"), str(self.workdir))
        self.log = tempfile.TemporaryFile()  # noqa: SIM115
        # Its own session keeps the terminal's Ctrl-C away: the owner decides when it stops.
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-m", "fuzz.sandbox.server", str(theirs.fileno())],
            pass_fds=[theirs.fileno()],
            stdin=subprocess.DEVNULL,
            stdout=self.log,
            stderr=self.log,
            env=environment,
            start_new_session=True,
        )
        theirs.close()
        self.connection.send(Start(device, str(self.workdir), overlay.folder))

    def ask(self, order: Order[R]) -> Reply[R]:
        if not self.started:
            if error := self.connection.recv():
                raise error
            self.started = True
            self._needed += toolkit.files(self.workdir)
        self.connection.send(order)
        reply: Reply[R] = self.connection.recv()
        self.cpu_s = reply.cpu_s
        return reply

    def has_lost_files(self) -> bool:
        return not all(map(os.path.lexists, self._needed))

    def last_words(self) -> str:
        self.log.seek(0)
        return last_line(self.log.read().decode(errors="replace"))

    def kill(self) -> None:
        if self.process.returncode is None:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()
        self._scratch.remove()


class Sandbox(AbstractContextManager["Sandbox"]):
    """For one thread at a time, though any may close it. It has a process per TVM and device."""

    def __init__(self, variables: dict[str, str] | None = None) -> None:
        self.variables = variables or {}
        self._processes: dict[tuple[str | None, DeviceName], _Process] = {}
        self._lock, self._closed, self._lost_cpu_s = threading.Lock(), False, 0.0
        self._time_limit = time_limit()
        self._probes: dict[str, Probes] = {}
        # For large tensors, which any sandbox may read while this one is open.
        self._tensors: Scratch | None = None
        self.on_smaller: Callable[[Case, Outcome], None] = lambda case, outcome: None

    def __exit__(self, *error: object) -> None:
        self.close()

    def close(self) -> None:
        with self._lock:
            self._closed = True
            for process in self._processes.values():
                process.kill()
            if self._tensors:
                self._tensors.remove()

    def _folder(self) -> str:
        with self._lock:
            if self._closed:
                raise Stopped
            self._tensors = self._tensors or Scratch()
            return str(self._tensors.path)

    @property
    def cpu_s(self) -> float:
        return self._lost_cpu_s + sum(process.cpu_s for process in list(self._processes.values()))

    def environment(self, setup: Setup) -> Environment:
        loaded = self.call(Request(setup, Service.environment))
        probes = self._probes_for(setup)
        return loaded.but(stood_down=loaded.stood_down | probes.stood_down) if probes else loaded

    def call(self, request: Request[R]) -> R:
        """For a request that has no business killing its worker."""
        result = self._ask(Order(request, HANG_FACTOR * TIME_LIMIT))
        if isinstance(result, Death):
            blamed = BadInput if request.setup.patches else BrokenEnvironment
            raise blamed(
                f"the sandbox died ({result.cause}) in {request.method}: {last_line(result.log)}"
            )
        return result

    def read_exported(self, order: ExportOrder, setup: Setup) -> Exported:
        request = Request(setup, Service.read_exported, order._replace(folder=self._folder()))
        result = self._ask(Order(request, HANG_FACTOR * self._time_limit))
        return Exported(_post_mortem(result, setup)) if isinstance(result, Death) else result

    def run_script(self, order: ScriptOrder, setup: Setup) -> ScriptResult:
        return self._settled(order, self._run_script(order, setup), setup)

    def _settled(self, order: ScriptOrder, result: ScriptResult, setup: Setup) -> ScriptResult:
        tests = result.tests.items()
        result = result._replace(
            tests={n: self._settled(order._replace(test=n), each, setup) for n, each in tests}
        )
        if result.ending is None:
            return result
        ending = self._labelled(result.ending, setup)
        if setup.baseline and ending.verdict == "unsupported":
            before = self._run_script(order, setup.baseline)
            if not before.mistake and (before.ending is None or before.ending.verdict == "pass"):
                ending = as_failure(ending)
        return result._replace(ending=ending)

    def _labelled(self, outcome: Outcome, setup: Setup) -> Outcome:
        """For one that did not come from a sandbox's own judging of a case."""
        loaded = self.environment(setup)
        return outcome.but(tvm=loaded.label, card_arch=loaded.card_arch)

    def _run_script(self, order: ScriptOrder, setup: Setup) -> ScriptResult:
        with Scratch() as folder:
            (journal := folder / "programs").touch()
            order = order._replace(journal=str(journal), folder=self._folder())
            request = Request(setup, Service.run_script, order)
            result = self._ask(Order(request, HANG_FACTOR * self._time_limit, fresh=True))
            if not isinstance(result, Death):
                return result
            programs, tests = dict[str, Checkable](), dict[str, ScriptResult]()
            last = Progress(ON_IMPORT)
            with journal.open("rb") as file, contextlib.suppress(EOFError, pickle.UnpicklingError):
                while event := pickle.load(file):
                    if isinstance(event, Checkable):
                        programs[event.name] = event
                    else:
                        last, programs = event, {}
                        tests |= {event.test: event.result} if event.result else {}
        died = _cut_short([*programs.values()], result, setup)
        if not order.is_suite or order.test is not None:
            return tests.get(order.test or "", died)
        is_ours = any(each.is_in_hand for each in died.programs)
        if last.result is None:
            # An earlier test may have left the damage, so it is to be run again by itself.
            tests[last.test] = died._replace(has_more=is_ours or result.cause != "timeout")
        has_begun = last.test != ON_IMPORT or is_ours
        if not (has_begun or last.result is None):
            tests[ON_IMPORT] = died
        return ScriptResult([], has_more=has_begun, tests=tests)

    def judge_calls(self, calls: list[Call], setup: Setup) -> list[Call]:
        request = Request(setup, Service.judge_calls, calls, setup)
        result = self._ask(Order(request, HANG_FACTOR * self._time_limit))
        if isinstance(result, Death):
            lost = _post_mortem(result, setup)
            result = [c if isinstance(c.got, Outcome) else c._replace(got=lost) for c in calls]
        return [c._replace(got=self._labelled(cast(Outcome, c.got), setup)) for c in result]

    def judge(self, case: Case, setup: Setup) -> Outcome:
        outcome = self._judge(case, setup)
        if self._is_broken_by_a_fix(case, outcome, setup):
            fixes = " and ".join(outcome.fixes) or "our fixes"
            said = f"stock TVM passes it, but with {fixes} it gives {outcome}"
            return outcome.but(verdict="harness-error", symptom=None, message=said)
        if outcome.verdict != "unsupported" or setup.baseline is None:
            return outcome
        has_passed = self._judge(case, setup.baseline).verdict == "pass"
        return as_failure(outcome) if has_passed else outcome

    def _is_broken_by_a_fix(self, case: Case, outcome: Outcome, setup: Setup) -> bool:
        def passes(other: Setup) -> bool:
            return self._judge(case, other).verdict == "pass"

        # A fix may also give a later step the right dtype, which that step lacks.
        is_declined = outcome.verdict == "unsupported" and not lacks_a_type(outcome.message)
        has_failed = outcome.verdict == "finding" or is_declined
        # A fix that does not act still looks at the IR, which may take long.
        is_hang = outcome.symptom is not None and outcome.symptom.kind == "hang"
        may_be_ours = outcome.fixes or (is_hang and setup.fixes and not setup.impatient)
        if not (has_failed and may_be_ours) or setup.only_fixes is not None:
            return False
        # Once more with the fixes, since it may be a patch's failure, or one that comes and goes.
        # One fix may lead to the bug of another that is off, so all are on.
        all_fixes = setup.but(patches=(), without_fixes=())
        return passes(setup.but(fixes=False)) and not passes(all_fixes)

    def _judge(self, case: Case, setup: Setup) -> Outcome:
        request = Request(setup, Service.judge, case, setup)
        # A real model takes TVM as long as many drawn cases do.
        shares = 1 + len(case.program.operators()) // _OPERATORS_IN_A_LIMIT
        # And each run of a user's case has the simulator's whole budget.
        shares += case.may_sample * (len(case.reruns) + case.budgets - 1) // 2
        limit = self._time_limit * min(shares, HANG_FACTOR)
        # A trace is the record of a finding, so no earlier case may have a hand in it.
        result = self._ask(Order(request, limit, fresh=setup.trace))
        if isinstance(result, Death) and result.cause != "timeout" and not result.was_fresh:
            # An earlier case may have left the damage.
            result = self._ask(Order(request, limit))
        if isinstance(result, Death) and result.cause == "timeout" and not setup.impatient:
            result = self._ask(Order(request, HANG_FACTOR * limit))
        if isinstance(result, Death):
            ending = _post_mortem(result, setup).but(route=setup.route, fixes=result.fixes)
            result = self._labelled(ending, setup)
        if result.card_arch:
            result = result.but(card_arch=case.build.arch_on(result.card_arch))
        if result.verdict in ("finding", "harness-error"):
            _require_sound_machine(result.message)
        elif case.dry_runs and not setup.is_simulated:
            # Only the simulator can launch a kernel without running it.
            as_built = case.built_with(arch=result.card_arch)
            dry = self.judge(as_built, setup.simulated.but(dry=True))
            if dry.symptom and dry.symptom.kind == "launch":
                return dry.but(card_arch=result.card_arch)
            if result.verdict == "pass":
                return result.remarking(dry.message)
        return result

    def diagnose(
        self, case: Case, failure: Outcome, setup: Setup, depth: Depth = "excerpt"
    ) -> Diagnosis:
        in_tvm = functools.partial(self._search, case, failure, setup, depth)
        return ptxas.diagnose(case, failure, setup, self.judge, in_tvm)

    def _search(self, case: Case, failure: Outcome, setup: Setup, depth: Depth) -> Diagnosis:
        request = Request(setup, Service.diagnose, case, failure, depth)
        result = self._ask(Order(request, HANG_FACTOR * TIME_LIMIT))
        if not isinstance(result, Death):
            return result
        if result.stage == "compile" and result.cause != "timeout":
            name, _, witnesses = " ".join(result.rules).partition(BEFORE_WITNESSES)
            return Diagnosis(step=step_named(name.strip()), witnesses=tuple(witnesses.split()))
        if result.cause.startswith("exit status"):
            raise RuntimeError(f"the diagnosis failed:\n{result.log}")
        # TVM may have died of the IR that reduction gave it.
        doubt = Diagnosis(doubt=f"the diagnosis ended with {result.cause}")
        return doubt if depth == "step" else self._search(case, failure, setup, "step")

    def _probes_for(self, setup: Setup) -> Probes | None:
        """Our tests prove every fix on the pinned TVM. A probe chooses its own fixes."""
        if not (setup.fixes and setup.tvm) or setup.is_probe:
            return None
        if setup.tvm not in self._probes:
            plain = Setup(tvm=setup.tvm, is_probe=True, quick=True)
            label = self.environment(plain).label
            self._probes[setup.tvm] = Probes(label, plain, self._judge)
        return self._probes[setup.tvm]

    def _ask(self, order: Order[R]) -> R | Death:
        """Again, for as long as a fix that has acted turns out to stand down."""
        setup = order.request.setup
        probes = self._probes_for(setup)
        while True:
            if probes:
                without = (*setup.without_fixes, *probes.stood_down)
                order.request.setup = setup.but(without_fixes=without)
            result, acted = self._answer(order)
            if not probes or probes.approve(acted):
                return result

    def _answer(self, order: Order[R]) -> tuple[R | Death, tuple[str, ...]]:
        key = order.request.setup.tvm, order.request.setup.device
        was_disturbed = False
        for attempts_left in reversed(range(_ATTEMPTS)):
            with self._lock:
                if self._closed:
                    raise Stopped
                if key not in self._processes:
                    self._processes[key] = _Process(*key, self.variables)
                process = self._processes[key]
            try:
                result = (reply := process.ask(order)).result
                if process.has_lost_files():
                    raise FileNotFoundError
            except (EOFError, OSError, BadInput, BrokenEnvironment) as error:
                was_disturbed = process.has_lost_files()
                with self._lock:
                    self._processes.pop(key).kill()
                    self._lost_cpu_s += process.cpu_s
                if was_disturbed:
                    continue
                if isinstance(error, BadInput | BrokenEnvironment):
                    raise
                if process.process.returncode != -signal.SIGKILL:
                    break
                continue
            if isinstance(result, BadInput | BrokenEnvironment):
                raise result
            # No program sends itself SIGKILL: a person or the kernel did.
            if not (isinstance(result, Death) and result.cause == "SIGKILL" and attempts_left):
                return result, result.fixes if isinstance(result, Death) else reply.fixes
        if self._closed:
            raise Stopped
        if was_disturbed:
            raise BrokenEnvironment(
                f"something keeps deleting our files in {tempfile.gettempdir()}. Set TMPDIR."
            )
        raise BrokenEnvironment(
            f"the sandbox ended with status {process.process.returncode}: {process.last_words()}"
        )


def _cut_short(programs: list[Checkable], death: Death, setup: Setup) -> ScriptResult:
    raised = Raised.from_log(death.cause, death.log)
    if death.cause == "timeout":
        ending = Outcome(verdict="inconclusive", message="the script ran out of time")
    elif death.stage == "build" and raised.raised_by in ("case", "other"):
        return ScriptResult(programs, mistake=with_its_line(raised))
    else:
        ending = _post_mortem(death, setup)
    return ScriptResult(programs, ending)


def _require_sound_machine(message: str) -> None:
    """A failure says nothing of TVM if the machine has run out of what any program needs."""
    if lack := re.search(_MACHINE_FAULTS, message, re.IGNORECASE):
        raise BrokenEnvironment(f"the machine failed: {lack[0].lower()}.")
    with contextlib.suppress(FileNotFoundError):
        if shutil.disk_usage(folder := tempfile.gettempdir()).free < _LEAST_FREE_BYTES:
            raise BrokenEnvironment(f"the disk that holds {folder} is full. Set TMPDIR.")


def _post_mortem(death: Death, setup: Setup) -> Outcome:
    in_tvm = death.stage in ("build", "compile", "run")
    simulated = death.stage == "run" and setup.is_simulated and not setup.llvm
    if death.cause == "timeout" and in_tvm and not simulated:
        message = f"the {death.stage} stage does not end"
        symptom = Symptom(kind="hang", stage=death.stage, message=message, silent=True)
        return Outcome(verdict="finding", symptom=symptom, message=message)
    if death.cause in ("timeout", "SIGKILL"):
        return Outcome(verdict="inconclusive", message=f"{death.cause} in the {death.stage} stage")
    if re.search(symptoms.OUT_OF_MEMORY, death.log):
        return Outcome(verdict="inconclusive", message="out of memory")
    raised = Raised.from_log(death.cause, death.log)
    if in_tvm:
        return symptoms.from_raised(raised, death.stage).but(rules=death.rules)
    if death.cause.startswith("SIG"):
        return Outcome(verdict="inconclusive", message=f"a reference died of {death.cause}")
    return Outcome(verdict="harness-error", message=f"the worker ended: {death.log[-2000:]}")
