"""Cuts the IR that enters a bad step down to what shows the bug, by applying that step again."""

import contextlib
import copy
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, get_args

import tvm
from tvm import relax

from fuzz.tvm.mirror import Mirror
from generators.ops import OPS
from oracles.compare import Expected
from oracles.interpreter import Output, run_main
from oracles.interpreter.ir import Functions, Node
from oracles.interpreter.machine import Machine, Semantics
from oracles.reference.tolerance import Effort
from oracles.reference.widths import nudged
from oracles.simulator.faults import OutOfSteps, Unmodelled
from triage.blame.search import WRONG, Search, signs
from triage.blame.steps import LEGALISATION, Diagnosis, Excerpt
from triage.reduce.ir import reduced

MOST_CHARACTERS = 12_000
# For each try. An edit can leave a loop that never ends.
_STEPS = 30_000
# What an index can be made of, beyond sums and multiples.
_INDEX_ARITHMETIC = {
    "FloorDiv": "a quotient in an index",
    "FloorMod": "a remainder in an index",
    "Sub": "a difference in an index",
    "Ramp": "a vector index",
    **dict.fromkeys(("Min", "Max", "Select"), "a choice in an index"),
}
_EFFORT = Effort(8, 0)


class Excerpter:
    """`namespace` is the case's, after its compile."""

    def __init__(
        self, search: Search, position: int, mirror: Mirror, namespace: dict[str, Any]
    ) -> None:
        self.search, self.mirror, self.namespace = search, mirror, namespace
        self.after = search.snapshots[position]
        self.before = search.snapshots[position - 1] if position else None

    def explained(self, diagnosis: Diagnosis) -> Diagnosis:
        earlier, later = self.before.functions if self.before else {}, self.after.functions
        changed = [name for name in earlier | later if earlier.get(name) is not later.get(name)]
        # A step can also go wrong by leaving something undone.
        changed = changed or [name for name, each in later.items() if each.tag == "PrimFunc"]
        texts = (self._text(each, changed) for each in (earlier, later))
        diagnosis = diagnosis.but(
            excerpt=Excerpt(call=self.after.call, before=next(texts), after=next(texts))
        )
        calls = list(self._calls())
        if self.after.step.name == LEGALISATION:
            return self._of_operator([c for c in calls if c[0].tag == "Call"], diagnosis)
        edited = {earlier.get(name) for name in changed}
        for function, arguments in calls:
            if function in edited and self._breaks({"main": function}, arguments):
                return self._of_function(function, arguments, diagnosis)
        return diagnosis

    def _calls(self) -> Iterator[tuple[Node, Any]]:
        """Each operator and PrimFunc that the module calls before the step, with its arguments."""
        calls: list[tuple[Node, Any]] = []
        for run in range(len(self.search.runs)) if self.before else ():
            assert self.before is not None
            self.search.run(
                self.before, run, lambda node, given: calls.append((node, _copied(given)))
            )
        return iter(calls)

    def _of_function(
        self, function: Node, arguments: Sequence[Any], diagnosis: Diagnosis
    ) -> Diagnosis:
        elements = sum(getattr(each, "size", 1) for each in arguments)
        least = reduced(function, lambda each: self._breaks({"main": each}, arguments), elements)
        accesses = [node for node in least.walk() if node.tag in ("TensorLoad", "BufferStore")]
        tags = {part.tag for node in accesses for index in node.indices for part in index.walk()}
        needs = sorted({_INDEX_ARITHMETIC[tag] for tag in tags & _INDEX_ARITHMETIC.keys()})
        return diagnosis.but(
            excerpt=self._excerpt({"main": least}), needs=(*diagnosis.needs, *needs)
        )

    def _of_operator(self, calls: Sequence[tuple[Node, Any]], diagnosis: Diagnosis) -> Diagnosis:
        def breaks(call: Node, operands: dict[Node, Any]) -> bool:
            return self._breaks(self._alone(call, operands), list(operands.values()))

        # An error within the fixed tolerance is still that of the only operator.
        only = calls[0] if len({call.op.name for call, _ in calls}) == 1 else None
        if (found := next((each for each in calls if breaks(*each)), only)) is None:
            return diagnosis
        call, operands = found
        file = _legaliser(call.op.name)
        diagnosis = diagnosis.but(
            step=diagnosis.step.but(
                part=call.op.name.removeprefix("relax."), file=file or diagnosis.step.file
            )
        )
        if not breaks(call, operands):
            return diagnosis
        needs = [
            f"{name}={call.attrs.fields[name]}"
            for name, others in _choices(call).items()
            if all(
                self._is_right(call.but(attrs=call.attrs.but(**{name: other})), operands)
                for other in others
            )
        ]
        return diagnosis.but(excerpt=self._excerpt(self._alone(call, operands)), needs=needs)

    def _is_right(self, call: Node, operands: dict[Node, Any]) -> bool:
        return self._signs(self._alone(call, operands), list(operands.values())) == set()

    def _alone(self, call: Node, operands: dict[Node, Any]) -> Functions:
        """Empty if the call needs more than its operands."""
        with contextlib.suppress(Exception):  # TVM refuses in many ways.
            parameters = [relax.Var(var.name, self.mirror.back(var.ty)) for var in operands]
            for var, parameter in zip(operands, parameters, strict=True):
                call = call.replacing(var, self.mirror.of(parameter))
            made, builder = self.mirror.back(call), relax.BlockBuilder()
            with builder.function("main", parameters):
                builder.emit_func_output(relax.Call(made.op, made.args, made.attrs, made.ty_args))
            return self.mirror.functions(builder.get(), {})
        return {}

    def _applied(self, functions: Functions) -> Functions:
        mod = tvm.IRModule({name: self.mirror.back(each) for name, each in functions.items()})
        context = tvm.transform.PassContext(opt_level=self.search.case.build.opt_level)
        with self.namespace["target"], context:
            return self.mirror.functions(eval(self.after.call, self.namespace)(mod), {})

    def _breaks(self, functions: Functions, arguments: Sequence[Any]) -> bool:
        return bool(self._signs(functions, arguments))

    def _signs(self, functions: Functions, arguments: Sequence[Any]) -> set[str] | None:
        """What the step does to IR that is sound before it. None if that cannot be told."""
        if not functions:
            return None
        try:
            applied = self._applied(functions)
        except Exception:  # An edit has made IR that the pass refuses.
            return None
        # A Relax pass drops a PrimFunc that nothing calls.
        if "main" not in applied or self.before is None:
            return None
        passed = self.before.passed

        def run_first(semantics: Semantics) -> tuple[Machine, list[Output]]:
            machine = self.search.machine(
                functions, (), passed, semantics=semantics, steps_left=_STEPS
            )
            return machine, run_main(machine, _copied(arguments))

        is_scheduled = (
            ("main",)
            if self.after.scheduled and self.after.scheduled != self.before.scheduled
            else ()
        )
        second = self.search.machine(applied, is_scheduled, self.after.passed, steps_left=_STEPS)
        try:
            first, wanted = run_first(Semantics())
            if first.faults:
                return None
            outputs = run_main(second, _copied(arguments))
            shown = signs(second, outputs, [Expected.of(*each) for each in wanted])
            return signs(second, outputs, nudged(run_first, _EFFORT)) if WRONG in shown else shown
        except (Unmodelled, OutOfSteps):
            return None

    def _excerpt(self, functions: Functions) -> Excerpt:
        before, after = (
            self._text(each, [*each]) for each in (functions, self._applied(functions))
        )
        return Excerpt(call=self.after.call, before=before, after=after)

    def _text(self, functions: Functions, names: Sequence[str]) -> str:
        return script_of(
            self.mirror, {name: functions[name] for name in names if name in functions}
        )


def script_of(mirror: Mirror, functions: Functions) -> str:
    texts = (str(mirror.back(function).script(name=name)) for name, function in functions.items())
    # The host's triple is that of this machine.
    text = re.sub(r'(?m)^# from .*\n+|"mtriple": "[^"]*", ', "", "\n\n".join(texts))
    return text[:MOST_CHARACTERS]


def _copied(arguments: Any) -> Any:
    return (
        {k: copy.deepcopy(v) for k, v in arguments.items()}
        if isinstance(arguments, dict)
        else copy.deepcopy(arguments)
    )


def _choices(call: Node) -> dict[str, list[Any]]:
    """For each attribute that has only a few values, the others. Types are traits of their own."""
    row = OPS.get(call.op.name.rpartition(".")[2])
    types = row.attribute_types if row and call.attrs else {}
    values = {
        name: (False, True) if kind is bool else get_args(kind) for name, kind in types.items()
    }
    return {
        name: [each for each in choices if each != call.attrs.fields[name]]
        for name, choices in values.items()
        if not name.endswith(("dtype", "layout"))
        and call.attrs.fields.get(name, ...) in choices
        and all(isinstance(c, int | str) for c in choices)
    }


def _legaliser(operator: str) -> str:
    folder = Path(relax.transform.legalize_ops.__file__).parent
    found = (path for path in sorted(folder.glob("*.py")) if f'"{operator}"' in path.read_text())
    return next((f"python/tvm/relax/transform/legalize_ops/{path.name}" for path in found), "")
