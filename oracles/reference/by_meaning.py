"""Judges a user's module by the values that were recorded for it, or else by the interpreter."""

from collections.abc import Sequence

import numpy as np

from generators.case import Case, Feed
from generators.inputs import Input
from generators.programs.module import Module, Recorded
from oracles.compare import Expected
from oracles.interpreter import Output
from oracles.reference import by_llvm
from oracles.reference.fixed_tolerance import least_tolerance, within_tolerance
from oracles.reference.oracle import Aids, Judgement, conclude
from oracles.simulator.faults import Fault

INTERPRETER = "the interpreter"


def recorded(by: str, outputs: Sequence[Output]) -> Recorded:
    return Recorded(
        by=by,
        outputs=tuple(Input.of("output", each.array) for each in outputs),
        left_out=tuple(Input.of("left_out", np.asarray(each.undefined)) for each in outputs),
    )


def accepts(case: Case[Module], aids: Aids) -> bool:
    """Recorded values vouch for it, even on a TVM whose IR the interpreter does not know."""
    must_run = case.program.is_sound and case.program.recorded is None
    return not (must_run and isinstance(aids.interpret(case.feeds()[0]), Exception))


def bounds(case: Case[Module], feed: Feed, forgive_nan: bool) -> Sequence[Expected] | None:
    if (values := case.program.recorded) is None:
        return None
    pairs = zip(values.outputs, values.left_out, strict=True)
    return _bounded(case, [Output(array.array(), mask.array()) for array, mask in pairs])


def judge(case: Case[Module], feed: Feed, outputs: Sequence[np.ndarray], aids: Aids) -> Judgement:
    program, expected = case.program, bounds(case, feed, True)
    if expected is None:
        meant = aids.interpret(feed)
        if isinstance(meant, Fault):
            return Judgement(doubt=f"its values are undefined: as it is written, it has a {meant}")
        if isinstance(meant, Exception):
            by_host = by_llvm.judge(case, feed, outputs, aids)
            why = f"{by_host.doubt}, and nor can the interpreter ({meant})"
            return by_host if by_host.by else Judgement(doubt=why)
        expected = _bounded(case, meant)
    by = program.recorded.by if program.recorded else INTERPRETER
    return conclude([by], expected, outputs, lambda: expected)


def _bounded(case: Case[Module], outputs: Sequence[Output]) -> Sequence[Expected]:
    least = least_tolerance(case)
    return [within_tolerance(each.array, least).without(each.undefined) for each in outputs]
