"""Judges an ONNX model by onnxruntime and onnx.reference."""

from collections.abc import Iterator, Sequence
from itertools import chain

import numpy as np
import onnx

from generators import dtypes
from generators.case import Case, Feed
from generators.programs.onnx import OnnxModel
from generators.programs.onnx.model import every_node
from generators.programs.onnx.runners import (
    Runner,
    every_value,
    run_either,
    run_onnx_reference,
    run_onnxruntime,
)
from oracles.compare import Expected, compare
from oracles.reference import stand_ins
from oracles.reference.fixed_tolerance import TOLERANCE, within_tolerance
from oracles.reference.oracle import Aids, Judgement, conclude

_RANDOM = {"Bernoulli", "Multinomial", "RandomNormal", "RandomNormalLike", "RandomUniform"}
_RANDOM |= {"RandomUniformLike"}
_PERTURBED_RUNS = 8
_RUNNERS = {"onnxruntime": run_onnxruntime, "onnx.reference": run_onnx_reference}
_DISAGREEMENT = Judgement(doubt="onnxruntime and onnx.reference disagree")


def accepts(case: Case[OnnxModel], aids: Aids) -> bool:
    return run_either(case.program.proto(), case.feeds()[0]) is not None


def judge(
    case: Case[OnnxModel], feed: Feed, outputs: Sequence[np.ndarray], aids: Aids
) -> Judgement:
    model = case.program.proto()
    if is_random(model, feed):
        return Judgement(doubt="the model is random")
    opinions = _opinions(model, feed)
    if not opinions:
        return Judgement(doubt="neither onnxruntime nor onnx.reference runs the model")
    (name, first), *others = opinions
    runner = _RUNNERS[name]
    expected = _tolerated(runner, model, feed, first)
    if disputed := any(compare(expected, other) for _, other in others):
        # They may differ only in how they order NaN, which leaves the other elements to judge.
        expected = _forgiving_nan(runner, model, feed, expected)
        if any(compare(expected, other) for _, other in others):
            return _DISAGREEMENT
    if compare(expected, outputs):
        expected = _forgiving_rounding(runner, model, feed, expected)
    by = [name for name, _ in opinions]
    judgement = conclude(
        by, expected, outputs, lambda: _forgiving_nan(runner, model, feed, expected)
    )
    return _DISAGREEMENT if disputed and not judgement.mismatch else judgement


def is_random(model: onnx.ModelProto, feed: Feed) -> bool:
    operators = {node.op_type for node in every_node(model.graph)}
    return bool(_RANDOM & operators) or _trains_dropout(model, feed)


def bounds(case: Case[OnnxModel], feed: Feed, forgive_nan: bool) -> Sequence[Expected] | None:
    return bounds_of(case.program.proto(), feed, forgive_nan)


def bounds_of(model: onnx.ModelProto, feed: Feed, forgive_nan: bool) -> Sequence[Expected] | None:
    for runner in _RUNNERS.values():
        if (arrays := runner(model, feed)) is not None:
            expected = _tolerated(runner, model, feed, arrays)
            expected = _forgiving_rounding(runner, model, feed, expected)
            return _forgiving_nan(runner, model, feed, expected) if forgive_nan else expected
    return None


def _tolerated(
    runner: Runner, model: onnx.ModelProto, feed: Feed, arrays: Sequence[np.ndarray]
) -> Sequence[Expected]:
    # Resize's scales are float32 whatever its data is, so its weights may be too.
    resizes = any(node.op_type == "Resize" for node in every_node(model.graph))
    expected = [within_tolerance(array, TOLERANCE["float32"] * resizes) for array in arrays]
    undefined = stand_ins.for_undefined_casts, stand_ins.for_integer_logarithms
    return _steady_under(runner, expected, chain(*(each(model, feed) for each in undefined)))


def _opinions(model: onnx.ModelProto, feed: Feed) -> list[tuple[str, list[np.ndarray]]]:
    results = [(name, runner(model, feed)) for name, runner in _RUNNERS.items()]
    return [(name, arrays) for name, arrays in results if arrays is not None]


def _forgiving_rounding(
    runner: Runner, model: onnx.ModelProto, feed: Feed, expected: Sequence[Expected]
) -> Sequence[Expected]:
    """One operator's rounding can tip the next over a boundary."""
    has_several = len(list(every_node(model.graph))) > 1
    fed = ((model, each) for each in _perturbed(feed))
    variants = chain(fed, stand_ins.for_rounded_means(model, feed))
    return _steady_under(runner, expected, variants) if has_several else expected


def _forgiving_nan(
    runner: Runner, model: onnx.ModelProto, feed: Feed, expected: Sequence[Expected]
) -> Sequence[Expected]:
    return _steady_under(runner, expected, stand_ins.for_ordered_nans(model, feed))


def _trains_dropout(model: onnx.ModelProto, feed: Feed) -> bool:
    nodes = [n for n in every_node(model.graph) if n.op_type == "Dropout" and any(n.input[2:])]
    known = (nodes and every_value(model, feed)) or {}
    return any(
        all(name == "" or np.any(known.get(name, True)) for name in node.input[1:3])
        for node in nodes
    )


def _steady_under(
    runner: Runner, expected: Sequence[Expected], variants: Iterator[stand_ins.Variant]
) -> Sequence[Expected]:
    """Leaves out the elements that any of these variants moves."""
    for model, feed in variants:
        moved = runner(model, feed) or []
        if [array.shape for array in moved] == [output.nominal.shape for output in expected]:
            expected = [o.without(o.wrong(array)) for o, array in zip(expected, moved, strict=True)]
    return expected


def _perturbed(feed: Feed) -> Iterator[Feed]:
    random = np.random.RandomState(0)

    def perturb(array: np.ndarray) -> np.ndarray:
        wide = array.astype("float64")
        error = 8 * dtypes.unit_roundoff(array.dtype.name) * random.uniform(-1, 1, array.shape)
        # Round numbers stay: arithmetic on them is exact, so their ties are meant.
        return np.where(wide * 16 == np.rint(wide * 16), wide, wide * (1 + error)).astype(
            array.dtype
        )

    for _ in range(_PERTURBED_RUNS):
        with np.errstate(all="ignore"):
            perturbed = {name: perturb(a) for name, a in feed.items() if a.dtype.name in TOLERANCE}
        yield feed | perturbed
