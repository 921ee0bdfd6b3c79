"""How far rounding can move each element of a module's outputs, by the steps that it names."""

import contextlib
import itertools
from collections.abc import Callable, Iterable, Sequence

import numpy as np

from generators import dtypes
from generators.arithmetic import Arithmetic, Value
from generators.case import Case, Feed
from oracles.compare import Expected
from oracles.interpreter import Output, interpret
from oracles.interpreter.ir import Functions
from oracles.interpreter.machine import BUDGET, Machine, Semantics
from oracles.interpreter.nudging import Nudging
from oracles.reference.tolerance import QUICK, Effort, sampled
from oracles.simulator.faults import OutOfSteps, Unmodelled

# Runs a module under these semantics.
Run = Callable[[Semantics], tuple[Machine, Sequence[Output]]]
# However long a module takes, a finding rests on this many samples.
_FEWEST_SAMPLES = 8
# A step takes this many times as long when it is nudged.
_NUDGING = 3
# A first look leaves a longer module to its reference, which is quicker to run again.
_QUICK_STEPS = 300


def nudged(run: Run, effort: Effort) -> list[Expected]:
    """Raises `Unmodelled` or `OutOfSteps`."""
    seeds, undefined = itertools.count(), list[np.ndarray]()
    steps = 0

    def evaluate(arithmetic: Arithmetic) -> list[Value]:
        nonlocal steps
        machine, outputs = run(Nudging(arithmetic, next(seeds)))
        steps = steps or 1 + machine.steps_taken + _NUDGING * arithmetic.steps
        if arithmetic.steps and steps > 2 * BUDGET // _FEWEST_SAMPLES:
            raise OutOfSteps("it takes too many steps to nudge")
        masks = [each.undefined for each in outputs]
        if undefined and [*map(np.shape, masks)] != [*map(np.shape, undefined)]:
            raise Unmodelled("a shape that hangs on rounding")
        undefined[:] = map(np.logical_or, masks, undefined or masks)
        return [Value.of(each.array) for each in outputs]

    def affordable() -> Effort:
        # A first look can do with all steps erring up, and all down.
        count = max(2 if effort == QUICK else _FEWEST_SAMPLES, BUDGET // 16 // steps)
        return effort if count >= sum(effort) else Effort(min(count, effort.extreme), 0)

    return [*map(Expected.without, sampled(evaluate, affordable), undefined)]


def module_bounds(
    forms: Iterable[Functions], case: Case, feed: Feed, effort: Effort, roundoff: float
) -> list[Expected] | None:
    """By the first of a module's `forms` that the interpreter can run.

    A poor formula must not widen the bounds. So a module has none if it overflows into most of its
    outputs, or names a narrower float than its program, whose `roundoff` this is.
    """
    arrays = [feed[tensor.name] for tensor in case.inputs if not tensor.constant]
    calling, layout = case.program.calling, case.program.handling.layout
    is_undefined = False
    budget = _QUICK_STEPS if effort == QUICK else BUDGET

    def run_on(functions: Functions) -> Run:
        def run(semantics: Semantics) -> tuple[Machine, Sequence[Output]]:
            nonlocal is_undefined
            machine = Machine(functions, semantics=semantics, steps_left=budget)
            outputs = interpret(machine, calling, arrays, layout=layout)
            if any(map(is_too_narrow, machine.floats)):
                raise Unmodelled("a narrower float than the program's")
            is_undefined |= any(each.undefined.any() for each in outputs)
            return machine, outputs

        return run

    def is_too_narrow(dtype: str) -> bool:
        return dtype in ("float16", "bfloat16") and dtypes.unit_roundoff(dtype) > roundoff

    with contextlib.suppress(OutOfSteps):
        for functions in forms:
            with contextlib.suppress(Unmodelled):
                found = nudged(run_on(functions), effort)
                return found if is_undefined or not _is_mostly_unbounded(found) else None
    return None


def _is_mostly_unbounded(outputs: Sequence[Expected]) -> bool:
    masks = [each.left_out for each in outputs if dtypes.is_float(each.dtype)]
    return bool(2 * sum(map(np.sum, masks)) > sum(map(np.size, masks)))
