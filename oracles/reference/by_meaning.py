"""Judges a user's module by the values that were recorded for it, or else by the interpreter."""

import re
from collections.abc import Sequence

import numpy as np

from generators.case import Case, Feed
from generators.inputs import Input
from generators.programs.module import Module, Recorded
from oracles.compare import Expected
from oracles.interpreter import Output
from oracles.reference import bounded, by_llvm
from oracles.reference.oracle import Aids, Judgement
from oracles.simulator.faults import Fault

INTERPRETER = "the interpreter"
# After these passes, a sum that is exact as it is written is one of rounded terms.
_CALLS_OUT = r"\bR\.call_(pure_|dps_)?packed\("
_ROUNDING_ELSEWHERE = {"ToMixedPrecision", "FoldBatchnormToConv2D"}


def recorded(by: str, outputs: Sequence[Output]) -> Recorded:
    return Recorded(
        by=by,
        outputs=tuple(Input.of("output", each.array) for each in outputs),
        left_out=tuple(Input.of("left_out", np.asarray(each.undefined)) for each in outputs),
    )


def centre_of(values: Recorded) -> list[Expected]:
    pairs = zip(values.outputs, values.left_out, strict=True)
    return [Expected.of(array.array(), mask.array()) for array, mask in pairs]


def accepts(case: Case[Module], aids: Aids) -> bool:
    """Recorded values vouch for it, even on a TVM whose IR the interpreter does not know."""
    must_run = case.program.is_sound and case.program.recorded is None
    return not (must_run and isinstance(aids.interpret(case.feeds()[0]), Exception))


def bounds(
    case: Case[Module], feed: Feed, forgive_nan: bool, aids: Aids
) -> Sequence[Expected] | None:
    said = _said(case, feed, aids)
    return None if isinstance(said, Exception) else bounded.bounds(said, feed, aids, forgive_nan)


def judge(case: Case[Module], feed: Feed, outputs: Sequence[np.ndarray], aids: Aids) -> Judgement:
    said = _said(case, feed, aids)
    if isinstance(said, Fault):
        return Judgement(doubt=f"its values are undefined: as it is written, it has a {said}")
    if isinstance(said, Exception):
        by_host = by_llvm.judge(case, feed, outputs, aids)
        if by_host.mismatch and re.search(_CALLS_OUT, case.program.text):
            return Judgement(
                doubt="llvm differs, but may drop or reorder its calls of outside code"
            )
        why = f"{by_host.doubt}, and nor can the interpreter ({said})"
        return by_host if by_host.by else Judgement(doubt=why)
    return bounded.judge(said, feed, outputs, aids)


def _said(case: Case[Module], feed: Feed, aids: Aids) -> bounded.Said | Exception:
    def rerun(other: Feed) -> list[np.ndarray] | None:
        again = aids.interpret(other)
        return None if isinstance(again, Exception) else [each.array for each in again]

    if values := case.program.recorded:
        widths = [each.array() for each in values.widths]
        return bounded.Said(
            [values.by], centre_of(values), bounded.roundoff_of(case), widths=widths
        )
    if isinstance(meant := aids.interpret(feed), Exception):
        return meant
    said = bounded.Said([INTERPRETER], [Expected.of(*e) for e in meant], bounded.roundoff_of(case))
    is_as_compiled = _ROUNDING_ELSEWHERE.isdisjoint(case.program.how.pass_names)
    return said._replace(rerun=rerun, is_as_compiled=is_as_compiled, is_independent=False)
