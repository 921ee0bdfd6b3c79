"""What the interpreter makes of one of TVM's modules."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from fuzz.tvm.mirror import Mirror
from generators.case import Case
from generators.handling import Layout
from oracles.interpreter import Output, interpret
from oracles.interpreter.machine import Machine, NoOverflow, Semantics
from oracles.reference.by_meaning import INTERPRETER, recorded
from oracles.simulator.faults import OutOfSteps, Unmodelled

# They are small, and reduction can leave one with a loop that never ends.
_STEPS_OF_A_DRAWN_PROGRAM = 20_000


def interpreted(
    mod: Any, layout: Layout | None, arrays: Sequence[np.ndarray], *, is_strict: bool = False
) -> Sequence[Output] | Exception:
    """The outputs of `main`, its first fault, or why the interpreter cannot say."""
    semantics = NoOverflow() if is_strict else Semantics()
    machine = Machine(Mirror().functions(mod, {}), sees_global_races=True, semantics=semantics)
    if is_strict:
        machine.steps_left = _STEPS_OF_A_DRAWN_PROGRAM
    try:
        outputs = interpret(machine, "in-place", arrays, layout=layout)
    except (Unmodelled, OutOfSteps) as error:
        return error
    return next(iter(machine.faults.values()), outputs)


def with_values(case: Case[Any], namespace: dict[str, Any]) -> Case:
    """A user's module with its meaning recorded, for those who have no TVM to parse it with."""
    if case.program.oracle != "meaning" or case.program.recorded or case.reruns:
        return case
    arrays = [tensor.array() for tensor in case.inputs]
    meant = interpreted(namespace["Module"], case.program.handling.layout, arrays)
    if isinstance(meant, Exception):
        return case
    return case.edited(recorded=recorded(INTERPRETER, meant))
