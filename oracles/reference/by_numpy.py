"""From the outputs of one run to a judgement of them."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from generators.arithmetic import Arithmetic, Undefined, Value
from generators.case import Case, Feed
from generators.dtypes import ArrayModule
from generators.programs.onnx.runners import run_onnxruntime
from oracles.compare import Expected, Mismatch, compare, mostly_left_out
from oracles.reference.tolerance import NOMINAL, QUICK, THOROUGH, expect

NAN_MATTER = "an ordering operator drops NaN"


class Judgement(NamedTuple):
    """A pass, unless there is a mismatch or a doubt."""

    mismatch: Mismatch | None = None
    # The mismatch is only in elements that depend on how a NaN is ordered.
    nan_matter: bool = False
    doubt: str = ""


def conclude(
    expected: Sequence[Expected],
    outputs: Sequence[np.ndarray],
    forgiving_nan: Callable[[], Sequence[Expected]],
) -> Judgement:
    """Differences that the NaN matter does not explain come first, so that it hides none."""
    mismatch = compare(expected, outputs)
    if mismatch is None:
        vague = mostly_left_out(expected)
        return Judgement(doubt="most elements hang on rounding or on a disputed reference" * vague)
    if other := compare(forgiving_nan(), outputs):
        return Judgement(other)
    return Judgement(mismatch, nan_matter=True)


def judge_by_meaning(
    case: Case, feed: Feed, outputs: Sequence[np.ndarray], cupy: ArrayModule | None = None
) -> Judgement:
    """Against numpy, with onnxruntime and cupy as second opinions."""
    program = case.program
    opinions: dict[str, list[np.ndarray]] = {}
    model = program.onnx_model(case.inputs, case.build.opset)
    if model is not None and (second := run_onnxruntime(model, feed)) is not None:
        opinions["onnxruntime"] = second
    if cupy is not None and (third := _run_cupy(case, feed, cupy)) is not None:
        opinions["cupy"] = third

    try:
        for effort in (NOMINAL, QUICK, THOROUGH):
            expected = expect(program, feed, effort)
            agreed = not any(any(map(_disputes, expected, other)) for other in opinions.values())
            if agreed and compare(expected, outputs) is None and not mostly_left_out(expected):
                return Judgement()
    except Undefined as error:
        return Judgement(doubt=f"within rounding of undefined behaviour: {error}")

    try:
        has_nan = _meets_nan(case, feed)
        forgiving = expect(program, feed, THOROUGH, forgive_nan=True) if has_nan else expected
    except Undefined as error:
        return Judgement(doubt=f"undefined, depending on how NaN is ordered: {error}")
    for name, other in opinions.items():
        if [array.shape for array in other] != [output.nominal.shape for output in expected]:
            return Judgement(doubt=f"numpy and {name} disagree on the shape")
        # onnxruntime has its own ways with NaN, which say nothing of what numpy should give.
        disputed = [output.wrong(array) for output, array in zip(forgiving, other, strict=True)]
        if name == "cupy" and any(elements.any() for elements in disputed):
            return Judgement(doubt="numpy and cupy disagree")
        expected = list(map(Expected.without, expected, disputed))
        forgiving = list(map(Expected.without, forgiving, disputed))
    return conclude(expected, outputs, lambda: forgiving)


def _run_cupy(case: Case, feed: Feed, cupy: ArrayModule) -> list[np.ndarray] | None:
    try:
        return [output.nominal for output in expect(case.program, feed, NOMINAL, xp=cupy)]
    except MemoryError:
        raise
    except Exception:  # numpy has run this very code, so cupy lacks an operation or a dtype.
        return None


def _disputes(expected: Expected, other: np.ndarray) -> bool:
    return other.shape != expected.nominal.shape or bool(expected.wrong(other).any())


def _meets_nan(case: Case, feed: Feed) -> bool:
    watcher = _NanWatcher()
    with np.errstate(all="ignore"):
        case.program.evaluate({name: Value.of(array) for name, array in feed.items()}, watcher)
    return watcher.seen


class _NanWatcher(Arithmetic):
    seen = False

    def compared(self, operand: np.ndarray) -> np.ndarray:
        self.seen |= bool(np.isnan(operand).any())
        return operand
