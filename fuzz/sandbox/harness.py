"""What answers requests inside a sandbox: TVM, with its fixes and patches, on a device."""

import contextlib
import math
import traceback
from collections.abc import Callable, Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import Any, cast

from fuzz.devices import compilers, recorder, toolkit
from fuzz.devices.device import Device
from fuzz.devices.nvrtc import Nvrtc
from fuzz.fixes.fingerprint import fingerprint
from fuzz.fixes.loaded import Fixes
from fuzz.sandbox.diagnosis import audit, diagnose
from fuzz.sandbox.messages import Call, Exported, ExportOrder, ScriptOrder, ScriptResult, Service
from fuzz.sandbox.script_outputs import Afterwards
from fuzz.sandbox.script_run import ScriptRun
from fuzz.sandbox.trial import Trial
from fuzz.tvm.excerpts import MOST_CHARACTERS
from fuzz.tvm.execution import execute, namespace_for, preload_torch
from fuzz.tvm.loading import LoadedTvm
from fuzz.tvm.meaning import with_values
from fuzz.tvm.options import require_config
from fuzz.tvm.quick import terse_schedule_errors
from fuzz.tvm.reach import Probe
from fuzz.tvm.tracing import RuleTracer
from generators import emit
from generators.case import Case
from generators.families import draw_case, strategy_of
from generators.family_rows import FAMILIES
from generators.neighbours import draw_neighbour
from generators.plan import Emphasis
from generators.programs.parts import Model, Part, Place
from oracles.outcome import Environment, Outcome, Setup
from oracles.verdicts import Stage
from triage.blame.steps import CODE_GENERATION, Depth, Diagnosis, kernels_in
from triage.classify.symptoms import from_our_error
from triage.classify.tracebacks import CASE_FILE, PATCH_PREFIX
from triage.errors import BadInput, BrokenEnvironment
from triage.reports.recording import Recording


class Harness(Service):
    def __init__(self, device: Device, loaded: LoadedTvm, workdir: Path) -> None:
        self.device, self.loaded = device, loaded
        self.nvrtc = Nvrtc(workdir, for_simulator=device.runs_ptx)
        compilers.install(self.nvrtc)
        self.on_stage: Callable[[Stage], None] = lambda stage: None
        self.rules = RuleTracer(on_change=lambda: self.on_stage("compile"))
        self.probe = Probe(workdir)
        # Before any fork, so that no worker pays for their imports.
        for family in FAMILIES:
            strategy_of(family)
        # The step that a diagnosis has come to.
        self.step = ""
        # The worker may be in no state for another case.
        self.is_spent = False
        self.on_act: Callable[[], None] = lambda: None
        self.fixes = Fixes(on_act=lambda: self.on_act())

    def prepare(self, setup: Setup) -> None:
        if setup.fixes:
            self.fixes.install()
        for patch in setup.patches:
            try:
                execute(patch.source, f"{PATCH_PREFIX} {patch.name}>", {"__name__": "patch"})
            except (Exception, SystemExit) as error:
                raise BadInput(f"the patch {patch.name} failed: {error!r}") from None
        # Last, so that it sees each rule as the fixes and patches have left it.
        self.rules.install()
        compilers.require_usable_switches()

    def environment(self) -> Environment:
        return Environment(
            **self.loaded._asdict(),
            nvrtc=toolkit.nvrtc_version(),
            device=self.device.name,
            card_arch=self.device.card_arch,
            fixes=tuple(self.fixes.active),
            stood_down=self.fixes.unfit,
            switches=compilers.switches(),
        )

    def fingerprint(self) -> str:
        return fingerprint()

    def draw(
        self, families: Sequence[str], seed: int, index: int, scale: int, emphasis: Emphasis
    ) -> tuple[str, Case] | str:
        try:
            return draw_case(families, seed, index, scale, emphasis)
        except Exception:
            return traceback.format_exc()

    def draw_neighbour(
        self, centres: Sequence[Case], seed: int, index: int, scale: int
    ) -> tuple[str, Case] | str:
        try:
            return draw_neighbour(centres, seed, index, scale)
        except Exception:
            return traceback.format_exc()

    def judge(self, case: Case, setup: Setup) -> Outcome:
        try:
            with terse_schedule_errors() if setup.quick else contextlib.nullcontext():
                outcome = self._try(case, setup)
            if setup.quick and "ScheduleError" in outcome.message:
                again = self._try(case, setup)
                outcome = again.but(reached=outcome.reached + again.reached)
        except (BadInput, BrokenEnvironment):
            raise
        except MemoryError:
            outcome = Outcome(verdict="inconclusive", message="out of memory")
        except Exception as error:
            outcome = from_our_error(error).but(route=setup.route)
        self.is_spent |= case.program.calling == "script"
        self.is_spent |= outcome.verdict == "harness-error" or self.device.is_spent
        label, arch = self.loaded.label, self.device.card_arch
        return outcome.but(tvm=label, fixes=tuple(sorted(self.fixes.acted)), card_arch=arch)

    def _try(self, case: Case, setup: Setup) -> Outcome:
        trial = Trial(case, setup, self.device, self.nvrtc, self.rules, self.on_stage)
        if not setup.reach:
            return trial.outcome()
        with self.probe.watching():
            outcome = trial.outcome()
        return outcome.but(reached=self.probe.news(case, outcome, trial.namespace))

    def diagnose(self, case: Case, failure: Outcome, depth: Depth) -> Diagnosis:
        def on_step(name: str) -> None:
            self.step = name
            self.on_stage("compile" if name else "reference")

        # It would take minutes to find that out. Reduction may leave a case that it can run.
        if failure.is_sampled and failure.symptom and failure.symptom.kind != "launch":
            return Diagnosis(doubt="it is too large for the interpreter")
        self.device.begin(case.build.arch)
        self.nvrtc.begin(case.build.arch)
        # TVM may have left a pass context or a builder open.
        self.is_spent |= case.program.calling == "script"
        self.is_spent |= failure.symptom is not None and failure.symptom.kind == "crash"
        try:
            diagnosis = diagnose(
                case, failure, self.rules, on_step, depth, self.nvrtc.sources, self.fixes.witnesses
            )
        except MemoryError:
            diagnosis, self.is_spent = Diagnosis(doubt="the interpreter ran out of memory"), True
        self.step = ""
        if diagnosis.step.name == CODE_GENERATION and diagnosis.excerpt:
            cuda = kernels_in(self.nvrtc.sources)[:MOST_CHARACTERS]
            return diagnosis.but(excerpt=diagnosis.excerpt.but(cuda=cuda))
        return diagnosis

    def audit(self, case: Case, budget_s: float = math.inf) -> list[tuple[str, str]]:
        self.nvrtc.begin(case.build.arch)
        return audit(case, self.rules, budget_s)

    def record(self, case: Case, setup: Setup) -> Recording | None:
        trial = Trial(case, setup, self.device, self.nvrtc, self.rules, self.on_stage)
        with recorder.recording() as heard:
            has_passed = trial.outcome().verdict == "pass"
        is_whole = has_passed and heard.are_plain and len(self.nvrtc.sources) == 1
        return Recording(*self.nvrtc.request, heard.calls, trial.outputs) if is_whole else None

    def run_script(self, order: ScriptOrder) -> ScriptResult:
        if "from_exported_program" in order.text:
            preload_torch()
        # The file's code runs here, and may change anything.
        self.is_spent = True
        kind = _suite_run(order) if order.is_suite else ScriptRun
        result = kind(order, self.device, self.nvrtc, self.on_stage).result()
        return result._replace(fixes=tuple(sorted(self.fixes.acted)))

    def judge_calls(self, calls: Sequence[Call], setup: Setup) -> list[Call]:
        trial = Afterwards(calls[0].case, setup, self.device, self.nvrtc, self.rules, self.on_stage)
        return trial.judged(calls)

    def with_values(self, case: Case) -> Case:
        execute(emit.stages(case).define, f"{CASE_FILE} define", namespace := namespace_for(case))
        return with_values(case, namespace)

    def read_exported(self, order: ExportOrder) -> Exported:
        preload_torch()
        from fuzz.sandbox.exported import read_exported

        # Loading it can run code.
        self.is_spent = True
        return read_exported(order)

    def parts(self, case: Case[Any], places: Sequence[Place]) -> list[Part]:
        return cast(Model, case.program).parts(case, places)

    def require_config(self, config: dict[str, Any]) -> None:
        require_config(config)


def _suite_run(order: ScriptOrder) -> type[ScriptRun]:
    if not find_spec("pytest"):
        raise BadInput(f"{order.path} holds tests. Install pytest beside tvm-fuzz to run them.")
    from fuzz.sandbox.script_tests import SuiteRun

    return SuiteRun
