"""One case through build, compile, run and compare."""

import contextlib
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from fuzz.devices.device import Device
from fuzz.devices.nvrtc import Nvrtc
from fuzz.devices.sim import SimDevice
from fuzz.sandbox import large
from fuzz.sandbox.forms import forms_in
from fuzz.tvm.execution import (
    case_namespace,
    execute,
    importers_node,
    namespace_for,
    unlowered_operator,
)
from fuzz.tvm.meaning import forms_of, interpreted
from fuzz.tvm.quick import unoptimised_host_code
from fuzz.tvm.tracing import RuleTracer
from generators import emit
from generators.arithmetic import Undefined
from generators.case import Case, Feed
from generators.inputs import Input
from oracles.compare import Expected
from oracles.interpreter import Output
from oracles.outcome import Outcome, Ptx, Setup, Symptom
from oracles.reference import ORACLES
from oracles.reference.oracle import Aids, Judgement
from oracles.reference.tolerance import Effort
from oracles.reference.widths import module_bounds
from oracles.simulator.faults import LEFT_OUT, UNCHECKED, Fault, OutOfSteps, Unmodelled
from oracles.verdicts import Stage
from triage.classify import symptoms
from triage.classify.authorship import TVMS, Authorship
from triage.classify.mistakes import moved_name
from triage.classify.silent import from_fault, from_judgements
from triage.classify.tracebacks import CASE_FILE, Raised


class _Ended(Exception):
    def __init__(self, outcome: Outcome) -> None:
        self.outcome = outcome


class Trial:
    def __init__(
        self,
        case: Case,
        setup: Setup,
        device: Device,
        nvrtc: Nvrtc,
        rules: RuleTracer,
        on_stage: Callable[[Stage], None],
    ) -> None:
        self.setup, self.device, self.nvrtc, self.on_stage = setup, device, nvrtc, on_stage
        # A real card runs only what was compiled for it.
        self.case = case.built_with(arch=case.build.arch_on(device.card_arch))
        self.oracle = ORACLES[case.program.oracle]
        self.rules = rules
        self.outputs: list[list[np.ndarray]] = []
        self.namespace: dict[str, Any] = {}
        self.simulator = device if isinstance(device, SimDevice) else None
        # Those of the run in hand, where they are not the inputs' own.
        self.sizes: Mapping[str, int] = {}
        # The module before any schedule or pass, and the case's build for llvm.
        self._as_defined: Any = None
        self._on_llvm: dict[str, Any] = {}
        self._meant: tuple[object, Sequence[Output] | Exception] | None = None

    def outcome(self) -> Outcome:
        arch = self.case.build.arch
        self.device.begin(arch)
        self.nvrtc.begin(arch, self.setup.trace, self.setup.unoptimised, self.setup.quick)
        self.rules.fired, self.outputs, self.sizes = [], [], {}
        try:
            outcome = self._try()
        except _Ended as ended:
            outcome = ended.outcome
        cuda = "".join(self.nvrtc.sources)
        return outcome.but(
            kernels=tuple(dict.fromkeys(re.findall(r"\w+_kernel\w*(?=\()", cuda))),
            launches=self.device.launches,
            # The routes part only where there are kernels.
            route=self.setup.route if cuda else "own",
            forms=tuple(sorted(forms_in(cuda, arch))),
            rules=tuple(dict.fromkeys(self.rules.fired)),
            ptx=_summary(self.nvrtc.ptx.decode()),
        )

    def _try(self) -> Outcome:
        case, feeds = self.case, self.case.feeds()
        if lack := case.program.lack:
            return Outcome(verdict="inconclusive", message=lack)
        if arch := case.needed_arch:
            later = "" if arch.endswith("a") else " or later"
            return Outcome(verdict="unsupported", message=f"it needs {arch}{later}")
        try:
            output_types = case.output_types()
        except Undefined as error:
            return Outcome(verdict="inconclusive", message=f"the case is undefined: {error}")
        namespace = self.namespace = namespace_for(case)
        if case.uses_importer and namespace["model"] is None:
            message = f"ONNX cannot express the case at opset {case.build.opset}"
            return Outcome(verdict="inconclusive", message=message)

        stages = emit.stages(case, llvm=self.setup.llvm)
        try:
            with self._stage("build"):
                execute(stages.define, f"{CASE_FILE} define", namespace)
        finally:
            _check_inferred_types(case, namespace)
        self._keep_module()
        # Asked first, since a program that is not valid may kill the process.
        if case.program.may_be_invalid and not self._is_accepted():
            return Outcome(verdict="inconclusive", message="its reference does not accept it")
        host_code = unoptimised_host_code if self.setup.quick else contextlib.nullcontext
        with self._stage("compile"), host_code():
            execute(stages.compile, f"{CASE_FILE} compile", namespace)
        if obstacle := case.program.handling.obstacle:
            message = f"it compiles, but {obstacle}"
            return Outcome(verdict="inconclusive", message=message, is_only_compiled=True)
        execute(stages.run, f"{CASE_FILE} run", namespace)

        if self.setup.dry:
            return self._with_dry_runs(Outcome(verdict="inconclusive"))
        sampled = None
        if self.simulator and case.may_sample and "download" in namespace:
            sampled = large.SampledRuns(self.simulator.gpu, namespace, case.budgets)
        try:
            outcome = self._run(sampled or namespace["run"], feeds, output_types)
        except _Ended as ended:
            outcome = ended.outcome
        if sampled and sampled.remark:
            outcome = outcome.but(is_sampled=True).remarking(sampled.remark)
        return outcome if outcome.symptom else self._with_dry_runs(outcome)

    def _run(
        self,
        run: Callable[..., list[np.ndarray]],
        feeds: Sequence[Feed],
        output_types: Sequence[object],
    ) -> Outcome:
        case, judgements = self.case, []
        for sizes, feed, results in zip(case.sizes_of_runs, feeds, output_types, strict=True):
            self.sizes = sizes
            with self._stage("run"):
                outputs = run(self._arguments(feed), results)
            self.outputs.append(outputs)
            self.on_stage("compare")
            judgements.append(self._judgement(feed, outputs))
            if judgements[-1].mismatch or LEFT_OUT in judgements[-1].doubt:
                break
        has_values = any(output.size for outputs in self.outputs for output in outputs)
        checks = ("shapes", "dtypes", *self.device.checks * bool(self.device.launches))
        outcome = from_judgements(judgements, () if has_values else checks)
        if self.setup.trace and outcome.mismatch and case.program.oracle != "numpy":
            widths = [Input.of("width", each.stored_width) for each in judgements[-1].expected]
            outcome = outcome.but(widths={len(judgements) - 1: widths})
        return (
            outcome.but(message=self._with_sizes(outcome.message)) if outcome.symptom else outcome
        )

    def _judgement(self, feed: Feed, outputs: Sequence[np.ndarray]) -> Judgement:
        unknown, judgement = [*map(large.is_unknown, outputs)], Judgement()
        if not (unknown and all(unknown)):
            judgement = self.oracle.judge(self.case, feed, outputs, self._aids())
        doubt = f"a whole output depends on {LEFT_OUT}" if any(unknown) else judgement.doubt
        return judgement._replace(doubt=doubt and self._with_sizes(doubt))

    def _with_dry_runs(self, outcome: Outcome) -> Outcome:
        """They include any run that was too long to finish."""
        case, remarks = self.case, defaultdict(list)
        if not self.simulator or "upload" not in self.namespace:
            return outcome
        unfinished = ({}, *case.reruns)[len(self.outputs) :] if case.may_sample else ()
        for sizes in (*unfinished, *case.dry_runs):
            self.on_stage("run")
            self.sizes, found = sizes, large.run_dry(self.simulator, self.namespace, case, sizes)
            if isinstance(found, Fault) and (sizes in case.dry_runs or self._is_accepted()):
                finding = from_fault(found, self.nvrtc.sources)
                return finding.but(message=self._with_sizes(finding.message))
            if sizes in case.dry_runs and (outcome.verdict == "pass" or self.setup.dry):
                remarks["launch limits also hold" if found else UNCHECKED].append(case.say(sizes))
        said = (f"{remark} at {' and at '.join(sizes)}" for remark, sizes in remarks.items())
        return outcome.remarking(*said)

    def _with_sizes(self, message: str) -> str:
        """Of the run in hand, unless they are simply those of the inputs."""
        first, newline, rest = message.partition("\n")
        sizes = self.case.say(self.sizes) if self.sizes or self.case.labels else ""
        return f"{first}, with {sizes}{newline}{rest}" if sizes else message

    def _keep_module(self) -> None:
        if (module := self.namespace.get("Module", self.namespace.get("mod"))) is not None:
            self._as_defined = module.clone()

    def _is_accepted(self) -> bool:
        self.on_stage("reference")
        case = self.case.at(self.sizes) if self.sizes else self.case
        return self.oracle.accepts(case, self._aids())

    def _aids(self) -> Aids:
        given = self._run_on_llvm, self.device.cupy, self._interpret, self._module_bounds
        return Aids(*given, is_hurried=self.setup.quick)

    def _module_bounds(self, feed: Feed, effort: Effort, roundoff: float) -> list[Expected] | None:
        forms = () if self._as_defined is None else forms_of(self._as_defined)
        return module_bounds(forms, self.case, feed, effort, roundoff)

    def _interpret(self, feed: Feed) -> Sequence[Output] | Exception:
        if "Module" not in self.namespace:
            return Unmodelled("a module that does not parse")
        program, arrays = self.case.program, self._arguments(feed)
        layout, is_strict = program.handling.layout, program.may_be_invalid
        # A drawn program is interpreted to accept it, and again to judge it.
        key = [(each.shape, each.tobytes()) for each in arrays]
        if self._meant is None or self._meant[0] != key:
            meant = interpreted(self.namespace["Module"], layout, arrays, is_strict=is_strict)
            self._meant = key, meant
        return self._meant[1]

    def _run_on_llvm(self, feed: Feed) -> list[np.ndarray] | str:
        try:
            if not self._on_llvm:
                namespace = case_namespace()
                for name, source in emit.stages(self.case, llvm=True)._asdict().items():
                    execute(source, f"{CASE_FILE} {name}", namespace)
                self._on_llvm = namespace
            return list(self._on_llvm["run"](self._arguments(feed), ()))
        except Exception as error:  # llvm cannot build a function that binds threads.
            raised = Raised.of(error)
            if raised.raised_by == "ours":
                raise
            return symptoms.normalise(raised.message) or raised.type

    def _arguments(self, feed: Feed) -> list[np.ndarray]:
        return [feed[tensor.name] for tensor in self.case.inputs if not tensor.constant]

    @contextlib.contextmanager
    def _stage(self, stage: Stage) -> Iterator[None]:
        self.on_stage(stage)
        raised, node = None, ""
        try:
            yield
        except Exception as error:
            raised, node = Raised.of(error), importers_node(error)
        # A fault can outlive the call that caused it, so the device is asked either way.
        if failure := self._failure(raised, stage):
            message = self._with_sizes(failure.message) if stage == "run" else failure.message
            raise _Ended(failure.but(node=node, message=message))

    def _failure(self, raised: Raised | None, stage: Stage) -> Outcome | None:
        authorship = Authorship.of(self.case) if raised else TVMS
        failure = failure_of(self.device, self.nvrtc, raised, stage, authorship)
        is_doubtful = self.case.program.may_be_invalid
        # On our own TVM, a name that our text lacks is a fault of ours.
        errors = ("finding", "harness-error") if self.setup.tvm else ("finding",)
        is_error = failure and failure.verdict in errors
        is_open = is_doubtful or (is_error and not authorship.is_users)
        if raised and is_open and (name := self._moved_name(raised)):
            return Outcome(verdict="inconclusive", message=f"this TVM has no `{name}`")
        if is_doubtful and raised and raised.raised_by == "case" and stage == "build":
            return Outcome(verdict="inconclusive", message=f"it is not valid: {raised.message}")
        is_unasked = stage == ("build" if is_doubtful else "run")
        if failure and failure.symptom and is_unasked and not self._is_accepted():
            when = "at run time" if stage == "run" else f"to {stage} ({failure.symptom})"
            message = f"it fails {when}, but no reference accepts these inputs either"
            return Outcome(verdict="inconclusive", message=message)
        if failure and failure.symptom and (name := unlowered_operator(failure.message)):
            return failure.but(symptom=failure.symptom.but(message=f"no pass lowers {name}"))
        return failure

    def _moved_name(self, raised: Raised) -> str:
        is_script = self.case.program.calling == "script"
        return "" if is_script else moved_name(raised, "".join(emit.stages(self.case)))


def failure_of(
    device: Device, nvrtc: Nvrtc, raised: Raised | None, stage: Stage, authorship: Authorship = TVMS
) -> Outcome | None:
    """TVM's own error says less than what NVRTC or the device said first."""
    error = device.error
    if nvrtc.refusal is not None:
        raise nvrtc.refusal
    if nvrtc.error is not None:
        return symptoms.from_compiler_log(nvrtc.error)
    if isinstance(error, Unmodelled | OutOfSteps):
        return Outcome(verdict="inconclusive", message=f"the simulator gave up: {error}")
    if isinstance(error, Fault):
        return from_fault(error, nvrtc.sources)
    if error is not None:
        raise error
    return raised and symptoms.from_raised(raised, stage, authorship)


def _check_inferred_types(case: Case, namespace: dict[str, Any]) -> None:
    try:
        execute(emit.type_checks(case), f"{CASE_FILE} types", namespace)
    except AssertionError as error:
        summary = str(error).removeprefix("mismatch: ")
        what = f"{summary.partition(' is ')[0]} is wrong"
        symptom = Symptom(kind="wrong-result", stage="build", message=what)
        raise _Ended(Outcome(verdict="finding", symptom=symptom, message=summary)) from None


def _summary(ptx: str) -> Ptx:
    return Ptx(
        instructions=tuple(sorted(set(re.findall(r"^\t(?:@\S+ )?([a-z][\w.]+)", ptx, re.M)))),
        # Without the paths in it, or steering would depend on where a run was started.
        size=len(re.sub(r"\t\.file.*\n", "", ptx)),
    )
