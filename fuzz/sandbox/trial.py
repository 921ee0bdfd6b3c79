"""One case through build, compile, run and compare."""

import contextlib
import linecache
import re
import sys
import types
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from fuzz.tvm.tracing import PassWatcher
from generators import emit
from generators.arithmetic import Undefined
from generators.case import Case, Feed
from generators.programs.graph.inferred_types import type_checks
from generators.programs.script import Imported, OnnxModel, Script
from oracles.compare import Expected
from oracles.outcome import Access, Code, Outcome, Setup, Stage, Symptom
from oracles.reference.by_numpy import NAN_MATTER, Judgement, conclude, judge_by_meaning
from oracles.reference.by_onnx import has_reference, judge_by_onnx, within_tolerance
from oracles.reference.tolerance import NOMINAL, expect
from oracles.simulator.faults import Fault, OutOfSteps, Unmodelled
from triage.classify import symptoms
from triage.classify.tracebacks import CASE_FILE, Raised
from triage.dedup.basic_operators import primitives_in

if TYPE_CHECKING:
    from fuzz.sandbox.harness import Bench


def execute(source: str, filename: str, namespace: dict[str, Any]) -> None:
    """Runs source so that tracebacks and TVMScript's parser can read its lines."""
    linecache.cache[filename] = (len(source), None, source.splitlines(True), filename)
    namespace["__file__"] = filename
    exec(compile(source, filename, "exec", dont_inherit=True), namespace)


def case_namespace() -> dict[str, Any]:
    # TVMScript finds a class's source through its module.
    module = sys.modules["case"] = types.ModuleType("case")
    execute(emit.IMPORTS, f"{CASE_FILE} imports", vars(module))
    return vars(module)


class _Ended(Exception):
    def __init__(self, outcome: Outcome) -> None:
        self.outcome = outcome


class Trial:
    def __init__(self, bench: "Bench", case: Case, setup: Setup) -> None:
        self.bench, self.setup = bench, setup
        # A real card runs only what was compiled for it.
        arch = bench.device.card_arch or case.build.arch
        self.case = case.built_with(arch=arch)
        self.passes = PassWatcher()

    def outcome(self) -> Outcome:
        bench, arch = self.bench, self.case.build.arch
        bench.device.begin(arch)
        bench.nvrtc.begin(arch, line_info=self.setup.trace)
        bench.rules.without, bench.rules.fired = self.setup.without_rules, []
        try:
            with self.passes if self.setup.trace else contextlib.nullcontext():
                outcome = self._try()
        except _Ended as ended:
            outcome = ended.outcome
        return outcome.but(
            launches=bench.device.launches,
            rules=tuple(dict.fromkeys(bench.rules.fired)),
            primitives=primitives_in(bench.nvrtc.sources) if outcome.symptom else (),
            passes=tuple(dict.fromkeys(self.passes.ran)),
            failed_pass="".join(self.passes.running[-1:]),
            code=_code(bench.nvrtc.ptx.decode()),
        )

    def _try(self) -> Outcome:
        case, feeds = self.case, self.case.feeds()
        try:
            nominal = [self._nominal(feed) for feed in feeds]
        except Undefined as error:
            return Outcome(verdict="inconclusive", message=f"the case is undefined: {error}")
        namespace = case_namespace()
        namespace["constants"] = {t.name: feeds[0][t.name] for t in case.inputs if t.constant}
        if emit.uses_importer(case):
            namespace["model"] = case.program.onnx_model(case.inputs, case.build.opset)
            if namespace["model"] is None:
                message = f"ONNX cannot express the case at opset {case.build.opset}"
                return Outcome(verdict="inconclusive", message=message)

        stages = emit.stages(case, llvm=self.setup.llvm, without_passes=self.setup.without_passes)
        try:
            with self._stage("build"):
                execute(stages.define, f"{CASE_FILE} define", namespace)
        finally:
            _check_inferred_types(case, namespace)
        with self._stage("compile"):
            execute(stages.compile, f"{CASE_FILE} compile", namespace)
        execute(stages.run, f"{CASE_FILE} run", namespace)

        doubt = ""
        for feed, expected in zip(feeds, nominal, strict=True):
            results = [(output.nominal.shape, output.dtype) for output in expected]
            with self._stage("run"):
                outputs = namespace["run"](self._arguments(feed), results)
            self.bench.on_stage("compare")
            judgement = self._judge(feed, outputs)
            if judgement.mismatch:
                return _wrong_result(judgement)
            doubt = doubt or judgement.doubt
        return Outcome(verdict="inconclusive" if doubt else "pass", message=doubt)

    def _nominal(self, feed: Feed) -> Sequence[Expected]:
        program = self.case.program
        return () if isinstance(program, Imported) else expect(program, feed, NOMINAL)

    def _arguments(self, feed: Feed) -> list[np.ndarray]:
        return [feed[tensor.name] for tensor in self.case.inputs if not tensor.constant]

    def _judge(self, feed: Feed, outputs: list[np.ndarray]) -> Judgement:
        program = self.case.program
        if isinstance(program, OnnxModel):
            return judge_by_onnx(program.proto(), feed, outputs)
        if isinstance(program, Script):
            return self._judge_by_llvm(feed, outputs)
        return judge_by_meaning(self.case, feed, outputs, self.bench.device.cupy)

    def _judge_by_llvm(self, feed: Feed, outputs: list[np.ndarray]) -> Judgement:
        namespace = case_namespace()
        try:
            for name, source in emit.stages(self.case, llvm=True)._asdict().items():
                execute(source, f"{CASE_FILE} {name}", namespace)
            reference = namespace["run"](self._arguments(feed), ())
        except Exception:  # llvm cannot build a function that binds threads.
            checked = self.setup.device == "sim"
            return Judgement(doubt="" if checked else "llvm cannot build it, so nothing judges it")
        expected = [within_tolerance(array) for array in reference]
        return conclude(expected, outputs, lambda: expected)

    @contextlib.contextmanager
    def _stage(self, stage: Stage) -> Iterator[None]:
        self.bench.on_stage(stage)
        raised = None
        try:
            yield
        except Exception as error:
            raised = Raised.of(error)
        # A fault can outlive the call that caused it, so the device is asked either way.
        if failure := self._failure(raised, stage):
            raise _Ended(failure)

    def _failure(self, raised: Raised | None, stage: Stage) -> Outcome | None:
        error, log = self.bench.device.error, self.bench.nvrtc.error
        if log is not None:
            return symptoms.from_compiler_log(log)
        if isinstance(error, Unmodelled | OutOfSteps):
            return Outcome(verdict="inconclusive", message=f"the simulator gave up: {error}")
        if error is not None and not isinstance(error, Fault):
            raise error
        if error is None and raised is None:
            return None
        program = self.case.program
        if stage == "run" and isinstance(program, OnnxModel):
            self.bench.on_stage("reference")
            if not has_reference(program.proto(), self.case.feeds()[0]):
                message = "it fails at run time, but no reference accepts these inputs either"
                return Outcome(verdict="inconclusive", message=message)
        if error is not None:
            return self._fault(error)
        assert raised is not None
        return symptoms.from_raised(raised, stage)

    def _fault(self, fault: Fault) -> Outcome:
        sources = [text for text in self.bench.nvrtc.sources if fault.kernel in text]
        lines = sources[0].splitlines() if sources else []
        is_known = fault.line is not None and 0 < fault.line <= len(lines)
        access = Access(
            kernel=fault.kernel,
            block=fault.block,
            thread=fault.thread,
            address=fault.address,
            instruction=fault.instruction,
            cuda_line=lines[(fault.line or 0) - 1].strip()[:400] if is_known else "",
        )
        symptom = Symptom(kind=fault.kind, stage="run", message=fault.what, silent=True)
        if fault.what.startswith("null pointer"):
            # Only an empty tensor has no address, so this fault names its own cause.
            symptom = symptom.but(message="null pointer access to an empty tensor", silent=False)
        return Outcome(verdict="finding", symptom=symptom, message=str(fault), access=access)


def _check_inferred_types(case: Case, namespace: dict[str, Any]) -> None:
    try:
        execute(type_checks(case), f"{CASE_FILE} types", namespace)
    except AssertionError as error:
        summary = str(error).removeprefix("mismatch: ")
        what = f"{summary.partition(' is ')[0]} is wrong"
        symptom = Symptom(kind="wrong-result", stage="build", message=what)
        raise _Ended(Outcome(verdict="finding", symptom=symptom, message=summary)) from None


def _code(ptx: str) -> Code:
    return Code(
        kernels=tuple(re.findall(r"\.entry (\w+)", ptx)),
        instructions=tuple(sorted(set(re.findall(r"^\t(?:@\S+ )?([a-z][\w.]+)", ptx, re.M)))),
        ptx_bytes=len(ptx),
    )


def _wrong_result(judgement: Judgement) -> Outcome:
    mismatch = judgement.mismatch
    assert mismatch is not None
    degree = "imprecise" if mismatch.is_slight else "wrong"
    what = NAN_MATTER if judgement.nan_matter else f"{degree} {mismatch.what}"
    symptom = Symptom(
        kind="wrong-result", stage="compare", message=what, silent=not judgement.nan_matter
    )
    return Outcome(verdict="finding", symptom=symptom, message=mismatch.summary, mismatch=mismatch)
