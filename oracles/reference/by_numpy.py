"""Judges a program by its meaning in numpy, with onnxruntime and cupy as second opinions."""

from collections.abc import Sequence

import numpy as np

from generators.arithmetic import Arithmetic, Undefined, Value
from generators.case import Case, Feed
from generators.dtypes import ArrayModule
from generators.programs.onnx.runners import run_onnxruntime
from oracles.compare import Expected, compare
from oracles.reference.oracle import Aids, Judgement, conclude
from oracles.reference.tolerance import NOMINAL, QUICK, THOROUGH, expect


def bounds(case: Case, feed: Feed, forgive_nan: bool, aids: Aids) -> Sequence[Expected]:
    effort = QUICK if aids.is_hurried else THOROUGH
    return expect(case.program, feed, effort, forgive_nan=forgive_nan)


def judge(case: Case, feed: Feed, outputs: Sequence[np.ndarray], aids: Aids) -> Judgement:
    program, cupy = case.program, aids.cupy
    opinions: dict[str, list[np.ndarray]] = {}
    model = program.onnx_model(case.inputs, case.build.opset)
    if model is not None and (second := run_onnxruntime(model, feed)) is not None:
        opinions["onnxruntime"] = second
    if cupy is not None and (third := _run_cupy(case, feed, cupy)) is not None:
        opinions["cupy"] = third
    by = ["numpy", *opinions]

    try:
        for effort in (*[NOMINAL] * aids.is_hurried, QUICK, THOROUGH):
            expected = expect(program, feed, effort)
            agreed = not any(any(map(_disputes, expected, other)) for other in opinions.values())
            if agreed and compare(expected, outputs) is None:
                return conclude(by, expected, outputs, lambda: ())
    except Undefined as error:
        return Judgement(doubt=f"within rounding of undefined behaviour: {error}")

    try:
        has_nan = _meets_nan(case, feed)
        forgiving = bounds(case, feed, True, Aids()) if has_nan else expected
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
    return conclude(by, expected, outputs, lambda: forgiving)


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
