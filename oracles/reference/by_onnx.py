"""Judges an ONNX model by onnxruntime and onnx.reference."""

from collections.abc import Iterator, Sequence

import numpy as np
import onnx

from generators import dtypes
from generators.case import Case, Feed
from generators.programs.onnx import OnnxModel
from generators.programs.onnx.model import every_node
from generators.programs.onnx.runners import Runner, run_onnx_reference, run_onnxruntime
from oracles.compare import Expected, compare
from oracles.reference.fixed_tolerance import TOLERANCE, within_tolerance
from oracles.reference.oracle import Aids, Judgement, conclude

_RANDOM = {"Bernoulli", "Multinomial", "RandomNormal", "RandomNormalLike", "RandomUniform"}
_RANDOM |= {"RandomUniformLike"}
_ORDERING = {"ArgMax", "ArgMin", "Clip", "GlobalMaxPool", "Hardmax", "Max", "MaxPool", "Min"}
_ORDERING |= {"ReduceMax", "ReduceMin", "Relu", "TopK"}
_PERTURBED_RUNS = 8
_RUNNERS = {"onnxruntime": run_onnxruntime, "onnx.reference": run_onnx_reference}
_DISAGREEMENT = Judgement(doubt="onnxruntime and onnx.reference disagree")


def accepts(case: Case[OnnxModel]) -> bool:
    return bool(_opinions(case.program.proto(), case.feeds()[0]))


def judge(
    case: Case[OnnxModel], feed: Feed, outputs: Sequence[np.ndarray], aids: Aids
) -> Judgement:
    model = case.program.proto()
    operators = [node.op_type for node in every_node(model.graph)]
    if _RANDOM.intersection(operators) or _trains_dropout(model, feed):
        return Judgement(doubt="the model is random")
    opinions = _opinions(model, feed)
    if not opinions:
        return Judgement(doubt="neither onnxruntime nor onnx.reference runs the model")
    (name, first), *others = opinions
    runner, expected = _RUNNERS[name], _tolerated(model, first)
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


def bounds(case: Case[OnnxModel], feed: Feed, forgive_nan: bool) -> Sequence[Expected]:
    model = case.program.proto()
    name, arrays = _opinions(model, feed)[0]
    runner = _RUNNERS[name]
    expected = _forgiving_rounding(runner, model, feed, _tolerated(model, arrays))
    return _forgiving_nan(runner, model, feed, expected) if forgive_nan else expected


def _tolerated(model: onnx.ModelProto, arrays: Sequence[np.ndarray]) -> Sequence[Expected]:
    # Resize's scales are float32 whatever its data is, so its weights may be too.
    resizes = any(node.op_type == "Resize" for node in every_node(model.graph))
    return [within_tolerance(array, TOLERANCE["float32"] * resizes) for array in arrays]


def _opinions(model: onnx.ModelProto, feed: Feed) -> list[tuple[str, list[np.ndarray]]]:
    results = [(name, runner(model, feed)) for name, runner in _RUNNERS.items()]
    return [(name, arrays) for name, arrays in results if arrays is not None]


def _forgiving_rounding(
    runner: Runner, model: onnx.ModelProto, feed: Feed, expected: Sequence[Expected]
) -> Sequence[Expected]:
    """One operator's rounding can tip the next over a boundary."""
    has_several = len(list(every_node(model.graph))) > 1
    return _steady_under(runner, model, expected, _perturbed(feed)) if has_several else expected


def _forgiving_nan(
    runner: Runner, model: onnx.ModelProto, feed: Feed, expected: Sequence[Expected]
) -> Sequence[Expected]:
    orders = any(node.op_type in _ORDERING for node in every_node(model.graph))
    return _steady_under(runner, model, expected, _without_nan(feed)) if orders else expected


def _trains_dropout(model: onnx.ModelProto, feed: Feed) -> bool:
    known = {t.name: onnx.numpy_helper.to_array(t) for t in model.graph.initializer} | feed
    return any(
        all(name == "" or np.any(known.get(name, True)) for name in node.input[1:3])
        for node in every_node(model.graph)
        if node.op_type == "Dropout" and len(node.input) == 3 and node.input[2]
    )


def _steady_under(
    runner: Runner, model: onnx.ModelProto, expected: Sequence[Expected], feeds: Iterator[Feed]
) -> Sequence[Expected]:
    """Leaves out the elements that any of these feeds moves."""
    for feed in feeds:
        moved = runner(model, feed) or []
        if [array.shape for array in moved] == [output.nominal.shape for output in expected]:
            expected = [o.without(o.wrong(array)) for o, array in zip(expected, moved, strict=True)]
    return expected


def _floats(feed: Feed) -> Feed:
    return {name: array for name, array in feed.items() if array.dtype.name in TOLERANCE}


def _without_nan(feed: Feed) -> Iterator[Feed]:
    with_nan = {name: array for name, array in _floats(feed).items() if np.isnan(array).any()}
    for stand_in in (np.inf, -np.inf, 0) if with_nan else ():
        yield feed | {
            name: np.where(np.isnan(array), stand_in, array).astype(array.dtype)
            for name, array in with_nan.items()
        }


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
            perturbed = {name: perturb(array) for name, array in _floats(feed).items()}
        yield feed | perturbed
