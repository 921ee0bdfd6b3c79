"""What the interpreter makes of one of TVM's modules."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from tvm import relax

from fuzz.tvm.mirror import Mirror
from generators.case import Case
from generators.handling import Layout
from oracles.interpreter import Output, interpret
from oracles.interpreter.ir import Functions
from oracles.interpreter.machine import Defined, Machine, NoOverflow
from oracles.reference.by_meaning import INTERPRETER, recorded
from oracles.simulator.faults import OutOfSteps, Unmodelled

# They are small, and reduction can leave one with a loop that never ends.
_STEPS_OF_A_DRAWN_PROGRAM = 20_000


def interpreted(
    mod: Any, layout: Layout | None, arrays: Sequence[np.ndarray], *, is_strict: bool = False
) -> Sequence[Output] | Exception:
    """The outputs of `main`, its first fault, or why the interpreter cannot say."""
    semantics = NoOverflow() if is_strict else Defined()
    machine = Machine(Mirror().functions(mod, {}), sees_global_races=True, semantics=semantics)
    if is_strict:
        machine.steps_left = _STEPS_OF_A_DRAWN_PROGRAM
    try:
        outputs = interpret(machine, "in-place", arrays, layout=layout)
    except (Unmodelled, OutOfSteps) as error:
        return error
    return next(iter(machine.faults.values()), outputs)


def forms_of(mod: Any) -> Iterator[Functions]:
    """As it is, and then with the operators that have no row spelled out as TIR."""
    yield Mirror().functions(mod, {})
    if isinstance(mod["main"], relax.Function):
        try:
            spelled = relax.transform.DecomposeOpsForInference()(mod.clone())
            spelled = relax.transform.LegalizeOps()(spelled)
        except Exception:  # The case's own pipeline may have other passes before these.
            return
        yield Mirror().functions(spelled, {})


def with_values(case: Case[Any], namespace: dict[str, Any]) -> Case:
    """A user's module with its meaning recorded, for those who have no TVM to parse it with."""
    if case.program.oracle != "meaning" or case.program.recorded or case.reruns:
        return case
    arrays = [tensor.array() for tensor in case.inputs]
    meant = interpreted(namespace["Module"], case.program.handling.layout, arrays)
    if isinstance(meant, Exception):
        return case
    return case.edited(recorded=recorded(INTERPRETER, meant))
