"""Sees which parts of TVM a case reaches, for `run --reach`. Each is named as `kind name`."""

import contextlib
import functools
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from unittest import mock

import tvm
import tvm_ffi
from tvm import relax, s_tir

from fuzz.tvm.functions import Traps
from fuzz.tvm.history import instrumented, primitives
from fuzz.tvm.sources import snake_case
from generators.case import Case
from generators.programs.onnx.model import every_node
from oracles.outcome import Outcome


class Probe:
    def __init__(self, workdir: Path) -> None:
        self._traps = Traps(workdir)
        self._reported: set[str] = set()
        self._met: set[str] = set()
        # For each pass that no other ran, whether it changed the module.
        self._changes: list[bool] = []

    @contextlib.contextmanager
    def watching(self) -> Iterator[None]:
        self._traps.arm()
        self._met, self._changes = set(), []
        before: list[Any] = []

        def before_pass(mod: Any, name: str) -> None:
            before.append(mod.clone())
            if name in ("LegalizeOps", "DispatchSampling", "ConvertToDataflow", "VMShapeLower"):
                self._note_operators(mod)

        def after_pass(mod: Any, name: str) -> None:
            old, part = before.pop(), f"pass {name.rpartition('.')[2]}"
            is_wanted = not before or part not in self._reported
            has_changed = is_wanted and not tvm_ffi.structural_equal(old, mod)
            self._met.update([part] * has_changed)
            self._changes += [has_changed] * (not before)

        methods = {name: self._noted(name, method) for name, method in primitives().items()}
        replay = self._noted_trace(s_tir.Trace.apply_to_schedule)
        with (
            instrumented(before_pass, after_pass),
            # For the passes that a case applies while it defines its module.
            tvm.transform.PassContext(),
            mock.patch.multiple(s_tir.Schedule, **methods),
            mock.patch.object(s_tir.Trace, "apply_to_schedule", replay),
        ):
            yield

    def news(self, case: Case, outcome: Outcome, namespace: dict[str, Any]) -> tuple[str, ...]:
        """What this worker has not yet reported. But for C++, it takes a pass or a finding."""
        # Some passes call themselves by another name than the one that makes them.
        applied = zip(case.program.handling.pass_names, self._changes, strict=False)
        met = self._met | {f"pass {name}" for name, has_changed in applied if has_changed}
        met |= {*_named_by(case, namespace)}
        new = met - self._reported if outcome.verdict in ("pass", "finding") else set()
        self._reported |= new
        return (*sorted(new), *(f"c++ {n}" for n in self._traps.newly_hit()))

    def _note_operators(self, mod: Any) -> None:
        def note(node: Any) -> None:
            if isinstance(node, tvm.ir.Op):
                self._met.add(f"operator {node.name}")

        for function in mod.functions.values():
            if isinstance(function, relax.Function):
                relax.analysis.post_order_visit(function, note)

    def _noted(self, name: str, method: Any) -> Any:
        @functools.wraps(method)
        def noted(schedule: Any, *arguments: Any, **options: Any) -> Any:
            result = method(schedule, *arguments, **options)
            self._met.add(f"primitive {name}")
            if name == "tensorize":
                self._met.update(f"intrinsic {each}" for each in arguments[1:2])
            return result

        return noted

    def _noted_trace(self, method: Any) -> Any:
        def noted(trace: Any, *arguments: Any, **options: Any) -> None:
            method(trace, *arguments, **options)
            self._met.update(f"primitive {snake_case(each.kind.name)}" for each in trace.insts)

        return noted


def _named_by(case: Case, namespace: dict[str, Any]) -> Iterator[str]:
    program = case.program
    yield from (f"option {name}" for name in program.handling.config | case.build.config)
    if model := namespace.get("model"):
        yield from (f"onnx {node.op_type}" for node in every_node(model.graph))
    if graph := getattr(namespace.get("program"), "graph", None):
        yield from (f"torch {getattr(node.target, '__name__', '')}" for node in graph.nodes)
    if "tir_pipeline" in program.handling.options:
        called = re.findall(r"Tx\.\w+\.(\w+)\(", program.source(case.inputs, case.build))
        yield from (f"tile {name}" for name in called)
