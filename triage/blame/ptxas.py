"""Tells a bug in NVIDIA's assembler from TVM's, where a card fails and the PTX is right."""

import re
from collections.abc import Callable, Sequence

from generators.case import Case
from oracles.outcome import Judge, Outcome, Setup
from triage.blame.steps import CODE_GENERATION, PTXAS, Diagnosis, Step

# Instructions that move data, make addresses or steer threads. They change with a kernel's
# shape and schedule, so they would give one bug many entries.
_PLUMBING = re.compile(
    r"(ld|st|mov|cvta|bra|ret|bar|shfl|activemask|setp|shl|shr)\b"
    r"|(add|mul\.wide|mul\.lo|mad\.lo|mad\.wide|and|or|cvt\.[su](32|64))\.([sub](32|64)|pred)$"
)
_NOT_THE_PTX = (
    "the PTX is right on the simulator, and wrong on the card even without ptxas's optimiser. "
    "It may be ptxas, a race, or the error of an approximate instruction"
)


def diagnose(
    case: Case, failure: Outcome, setup: Setup, judge: Judge, in_tvm: Callable[[], Diagnosis]
) -> Diagnosis:
    """`in_tvm` searches TVM's own steps."""
    symptom = failure.symptom
    may_be_ptxas = symptom and symptom.silent and symptom.kind in ("wrong-result", "memory")
    if setup.is_simulated or not (may_be_ptxas and failure.launches):
        return in_tvm()
    simulated = judge(case.built_with(arch=failure.card_arch), setup.simulated)
    if simulated.verdict != "pass":
        return in_tvm()
    # Then once more as it was, since a failure that comes and goes can pass by luck.
    is_cured = judge(case, setup.but(unoptimised=True)).verdict == "pass"
    if is_cured and judge(case, setup).shows(symptom):
        return Diagnosis(step=Step(name=PTXAS), needs=computing(simulated.ptx.instructions))
    found = in_tvm()
    if found.step.name == CODE_GENERATION:
        return found.but(step=Step(), doubt=_NOT_THE_PTX)
    return found


def computing(instructions: Sequence[str]) -> tuple[str, ...]:
    """What a reduced kernel computes with, which tells one bug of ptxas from another."""
    return tuple([each for each in instructions if not _PLUMBING.match(each)] or instructions)
