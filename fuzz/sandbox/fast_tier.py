"""Passes a case on the interpreter's word, or says why it has to go the whole way."""

import math

from generators.case import Case
from oracles.interpreter import interpret
from oracles.interpreter.ir import Functions
from oracles.interpreter.machine import MILESTONES, Machine
from oracles.outcome import Outcome
from oracles.reference import ORACLES
from oracles.reference.oracle import Aids
from oracles.simulator.faults import OutOfSteps, Unmodelled
from oracles.simulator.gpu import MAX_BLOCK, MAX_GRID, MAX_SHARED, MAX_THREADS
from oracles.verdicts import Route
from triage.classify.silent import from_judgements

# About what NVRTC, LLVM and the device would take.
_STEPS = 2500
_CHECKS = ("shapes", "dtypes")


def by_interpreter(case: Case, functions: Functions, aids: Aids) -> Outcome | Route:
    """It never makes a finding: that takes the real kernels."""
    machine = Machine(functions, functions, MILESTONES, sees_global_races=True, steps_left=_STEPS)
    program, judgements, has_values = case.program, [], False
    for feed, results in zip(case.feeds(), case.output_types(), strict=True):
        arrays = [feed[tensor.name] for tensor in case.inputs if not tensor.constant]
        try:
            outputs = interpret(
                machine, program.calling, arrays, results, layout=program.handling.layout
            )
        except (Unmodelled, OutOfSteps):
            return "suspect" if machine.faults else "not modelled"
        if machine.faults or any(output.undefined.any() for output in outputs):
            return "suspect"
        has_values |= any(output.array.size for output in outputs)
        values = [output.array for output in outputs]
        judgements.append(ORACLES[program.oracle].judge(case, feed, values, aids))
        if judgements[-1].mismatch:
            return "suspect"
    outcome = from_judgements(judgements, () if has_values else _CHECKS)
    if outcome.verdict != "pass" or not all(map(_is_launchable, machine.launches)):
        return "not modelled"
    return outcome.but(route="interpreted", launches=len(machine.launches))


def _is_launchable(extents: dict[str, int]) -> bool:
    grid, block = ([extents.get(f"{of}Idx.{a}", 1) for a in "xyz"] for of in ("block", "thread"))
    pairs = zip(
        (*grid, *block, math.prod(block)), (*MAX_GRID, *MAX_BLOCK, MAX_THREADS), strict=True
    )
    return extents.get("shared", 0) <= MAX_SHARED and all(0 < n <= most for n, most in pairs)
