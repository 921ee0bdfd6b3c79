"""Compiles a failing case once more, step by step, and says which step went wrong."""

import contextlib
import re
import time
from collections.abc import Callable
from typing import Any, NamedTuple

from fuzz.fixes.scene import Scene
from fuzz.tvm import sources
from fuzz.tvm.excerpts import Excerpter, script_of
from fuzz.tvm.execution import execute, namespace_for
from fuzz.tvm.history import History
from fuzz.tvm.last_ir import watching_last_ir
from fuzz.tvm.meaning import with_values
from fuzz.tvm.tracing import RuleTracer
from generators import emit
from generators.case import Case
from generators.programs.onnx.model import every_node
from oracles.interpreter.ir import Functions
from oracles.outcome import Outcome
from oracles.simulator.faults import OutOfSteps, Unmodelled
from triage.blame import steps
from triage.blame.search import Search
from triage.blame.steps import Depth, Diagnosis, Excerpt, Snapshot, Step
from triage.classify.tracebacks import CASE_FILE, Raised

_BEYOND_A_LIMIT = Diagnosis(doubt="the interpreter does not model a card's limits")
_CODE_GENERATION = Step(name=steps.CODE_GENERATION, file=sources.CODE_GENERATOR_FILE)


class _Lowered(Exception):
    pass


class _Found(NamedTuple):
    diagnosis: Diagnosis
    # The snapshot that the bad step leaves, and the place of its bad primitive.
    position: int | None = None
    primitive: int | None = None


def diagnose(
    case: Case,
    failure: Outcome,
    rules: RuleTracer,
    on_step: Callable[[str], None],
    depth: Depth,
    cuda: list[str],
    witnesses: Callable[[Scene], list[str]],
) -> Diagnosis:
    """It runs no kernel, so it outlives a crash at run time. It adds their source to `cuda`."""
    may_die = failure.symptom is not None and failure.symptom.kind == "crash"

    def witnessed(found: _Found) -> Diagnosis:
        scene = _scene(case, failure, found, history, "".join(cuda))
        return found.diagnosis.but(witnesses=tuple(witnesses(scene)))

    def announce(name: str) -> None:
        """The witnesses of a step that kills the worker have to be asked before it does."""
        step = history.failed_step() or _CODE_GENERATION
        holding = witnessed(_Found(Diagnosis(step=step))).witnesses if may_die else ()
        on_step(" ".join((name, steps.BEFORE_WITNESSES, *holding)))

    history = History(announce)
    return witnessed(_first_bad_step(case, failure, rules, on_step, depth, cuda, history))


def _scene(case: Case, failure: Outcome, found: _Found, history: History, cuda: str) -> Scene:
    snapshots, step = history.snapshots, found.diagnosis.step
    if found.position is None:
        before, after = snapshots[-1].functions if snapshots else {}, {}
        primitives = history.calls_so_far() if history.rule or not snapshots else ()
    else:
        before = snapshots[max(found.position - 1, 0)].functions
        after = snapshots[found.position].functions
        count = None if found.primitive is None else found.primitive + 1
        primitives = snapshots[found.position].primitives[:count]
    if step.name == steps.SCHEDULE and primitives:
        before, after = primitives[-1 if step.part else 0].before, primitives[-1].after
    quirk = found.diagnosis.quirk
    return Scene(case, failure, step, quirk, before, snapshots, cuda, after, primitives)


def _first_bad_step(
    case: Case,
    failure: Outcome,
    rules: RuleTracer,
    on_step: Callable[[str], None],
    depth: Depth,
    cuda: list[str],
    history: History,
) -> _Found:
    def stop_if_it_compiles(source: str) -> None:
        if failure.symptom and failure.symptom.needs_a_device:
            cuda.append(source)
            raise _Lowered

    stages, namespace = emit.stages(case), namespace_for(case)
    first = _first_step(case, namespace)
    if case.program.calling == "analysis":
        return _Found(Diagnosis(step=first))
    try:
        with history.recording(rules):
            on_step(first.name)
            execute(stages.define, f"{CASE_FILE} define", namespace)
            if case.program.calling == "script":
                return _Found(Diagnosis(doubt="a whole script has no steps"))
            history.begin(first, namespace["mod"], is_scheduled=case.program.calling == "kernel")
            if failure.symptom and failure.symptom.stage == "build":
                return _Found(Diagnosis(step=first), 0)
            with contextlib.suppress(_Lowered), watching_last_ir(stop_if_it_compiles):
                execute(stages.compile, f"{CASE_FILE} compile", namespace)
    except Exception as error:
        if "too much" in failure.message.partition("\n")[0]:
            return _Found(_BEYOND_A_LIMIT)
        if failure.symptom and failure.symptom.stage in ("build", "compile"):
            return _Found(_where_it_raised(history, first, Raised.of(error)))
        return _Found(Diagnosis(doubt=f"it did not compile again: {error!r}"[:200]))
    on_step("")
    try:
        return _searched(with_values(case, namespace), failure, history, namespace, depth)
    except (OutOfSteps, Unmodelled) as error:
        return _Found(Diagnosis(doubt=f"the interpreter gave up: {error}"))


def audit(case: Case, rules: RuleTracer, budget_s: float) -> list[tuple[str, str]]:
    """Interprets every step, where a diagnosis bisects. It measures the interpreter itself."""
    history, stages, namespace = History(lambda step: None), emit.stages(case), namespace_for(case)
    with history.recording(rules):
        execute(stages.define, f"{CASE_FILE} define", namespace)
        first = _first_step(case, namespace)
        history.begin(first, namespace["mod"], is_scheduled=case.program.calling == "kernel")
        execute(stages.compile, f"{CASE_FILE} compile", namespace)
    search, deadline = Search(case, history.snapshots, None), time.process_time() + budget_s

    def said_of(snapshot: Snapshot) -> str:
        if time.process_time() > deadline:
            return "unjudged: the time for this case was spent"
        try:
            shown = search.signs(snapshot)
        except OutOfSteps as error:
            return f"unjudged: {error}"
        return f"unjudged: {search.doubt}" if shown is None else ", ".join(sorted(shown))

    # The last first, as a diagnosis does.
    return [(each.step.name, said_of(each)) for each in reversed(history.snapshots)][::-1]


def _first_step(case: Case, namespace: dict[str, Any]) -> Step:
    if importer := case.program.handling.importer:
        part = case.program.part_of_origin()
        return Step(name=importer, part=part, file=sources.IMPORTER_FILES.get(importer, ""))
    if not case.uses_importer:
        program = case.program
        is_users = program.is_code and program.calling != "script" and not program.may_be_invalid
        return Step(name=steps.AS_WRITTEN if is_users else steps.CONSTRUCTION)
    operators = {node.op_type for node in every_node(namespace["model"].graph)} - {"Constant"}
    return Step(
        name=steps.IMPORTER,
        part=", ".join(sorted(operators)),
        file=sources.IMPORTER_FILES[steps.IMPORTER],
    )


def _where_it_raised(history: History, first: Step, raised: Raised) -> Diagnosis:
    step = history.failed_step() or (_CODE_GENERATION if history.snapshots else first)
    # These steps are spread over many files, and the error says which.
    is_wide = step.name in (steps.LEGALISATION, steps.CODE_GENERATION, steps.CONSTRUCTION)
    files = [frame.file for frame in raised.frames if frame.owner == "tvm"]
    files = [file for file in files if re.search("topi/|legalize_ops/|codegen|relax/op/", file)]
    if is_wide and files and raised.raised_by != "ours":
        step = step.but(file=sources.repository_path(files[-1]))
    functions = history.snapshots[-1].functions if history.snapshots else {}
    if step.name == steps.CODE_GENERATION:
        functions = _kernels(functions) or functions
    call = sources.pass_call(history.steps()[0]) if history.steps() and not history.rule else ""
    return Diagnosis(
        step=step,
        excerpt=Excerpt(call=call, before=script_of(history.mirror, functions))
        if functions
        else None,
    )


def _searched(
    case: Case, failure: Outcome, history: History, namespace: dict[str, Any], depth: Depth
) -> _Found:
    snapshots = history.snapshots
    if failure.symptom and failure.symptom.kind == "launch" and failure.access:
        # The rule that scheduled a kernel has chosen its threads and its shared memory.
        function = failure.access.kernel.rpartition("_kernel")[0]
        first = next((n for n, each in enumerate(snapshots) if function in each.scheduled), 0)
        if snapshots[first].step.name.startswith("dlight "):
            return _Found(Diagnosis(step=snapshots[first].step), first)
        if case.dry_runs:
            # The search would run its inputs, which are not of the size that fails.
            return _Found(_BEYOND_A_LIMIT)
    search = Search(case, snapshots, failure.symptom)
    right, wrong = boundary = search.boundary()
    quirk = search.quirk(boundary, failure.mismatch) if failure.mismatch else ""
    if wrong is None:
        if right != len(snapshots) - 1:
            return _Found(Diagnosis(doubt=search.doubt))
        found = _after_the_last(failure, search, history)
        return _Found(found.but(quirk=quirk))
    # What a case writes directly is right by construction, whether or not it can be judged.
    is_imported = case.uses_importer or case.program.handling.importer
    since = right if right is not None else -1 if is_imported or not wrong else 0
    if since != wrong - 1:
        span = f"{snapshots[since + 1].step.name} and {snapshots[wrong].step.name}"
        return _Found(Diagnosis(doubt=f"it lies between {span}, and {search.doubt}", quirk=quirk))
    step, needs, bad = snapshots[wrong].step, [], None
    if snapshots[wrong].primitives and not (
        case.program.is_code and not wrong and search.is_wrong_unscheduled()
    ):
        is_crash = failure.symptom and failure.symptom.kind == "crash"
        bad = None if depth == "step" or is_crash else search.first_bad_primitive(wrong)
        primitive = "" if bad is None else snapshots[wrong].primitives[bad].name
        needs = [] if primitive or is_crash else ["threads, and memory of their own"]
        step = step.but(part=primitive) if wrong else sources.primitive_step(primitive)
    diagnosis = Diagnosis(step=step, quirk=quirk, needs=tuple(needs))
    has_parts = depth == "part" and step.name == steps.LEGALISATION
    if (has_parts or depth == "excerpt") and not (wrong and right is None):
        diagnosis = Excerpter(search, wrong, history.mirror, namespace).explained(diagnosis)
    return _Found(diagnosis, wrong, bad)


def _after_the_last(failure: Outcome, search: Search, history: History) -> Diagnosis:
    """The last TIR is right, so what follows it is not."""
    assert failure.symptom is not None
    if failure.symptom.kind == "launch":
        return _BEYOND_A_LIMIT
    if "asynchronous copy" in failure.symptom.message:
        return Diagnosis(doubt="the interpreter ends every asynchronous copy at once")
    before = script_of(history.mirror, _kernels(history.snapshots[-1].functions))
    if search.has_empty_launch and failure.launches:
        return Diagnosis(step=Step(name=steps.RUNTIME, file=sources.RUNTIME_FILE))
    if failure.symptom.kind == "crash":
        return Diagnosis(step=Step(name=steps.RUNTIME))
    return Diagnosis(step=_CODE_GENERATION, excerpt=Excerpt(before=before))


def _kernels(functions: Functions) -> Functions:
    return {
        name: function
        for name, function in functions.items()
        if function.attrs and "tirx.kernel_launch_params" in function.attrs.fields
    }
