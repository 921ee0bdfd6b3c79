"""Judging programs that have no meaning in our tables, by other implementations' outputs."""

from collections.abc import Iterator, Sequence

import numpy as np
import onnx

from generators import dtypes
from generators.case import Feed
from generators.programs.onnx.runners import Runner, run_onnx_reference, run_onnxruntime
from generators.programs.script import every_node
from oracles.compare import Expected, compare
from oracles.reference.by_numpy import Judgement, conclude

# Each element may be off by this part of itself, plus a tenth of this part of the output's
# largest element (or of 1), since a sum that cancels keeps the error of its terms.
TOLERANCE = {"float64": 1e-6, "float32": 5e-4, "float16": 2e-2, "bfloat16": 8e-2}

_RANDOM = {"Bernoulli", "Multinomial", "RandomNormal", "RandomNormalLike", "RandomUniform"}
_RANDOM |= {"RandomUniformLike"}
_ORDERING = {"ArgMax", "ArgMin", "Clip", "GlobalMaxPool", "Hardmax", "Max", "MaxPool", "Min"}
_ORDERING |= {"ReduceMax", "ReduceMin", "Relu", "TopK"}
_PERTURBED_RUNS = 8
_DISAGREEMENT = Judgement(doubt="onnxruntime and onnx.reference disagree")


def within_tolerance(reference: np.ndarray, least: float = 0) -> Expected:
    dtype = reference.dtype.name
    nominal = reference.astype(dtypes.working_dtype(dtype))
    dtype = dtypes.unpacked_dtype(dtype)
    if dtype not in TOLERANCE:
        return Expected.exactly(nominal, dtype)
    size = np.where(np.isfinite(nominal), np.abs(nominal), 0)
    slack = max(TOLERANCE[dtype], least) * (size + size.max(initial=1) / 10)
    return Expected(dtype, nominal, nominal - slack, nominal + slack, np.zeros(size.shape, bool))


def has_reference(model: onnx.ModelProto, feed: Feed) -> bool:
    return bool(_opinions(model, feed))


def judge_by_onnx(model: onnx.ModelProto, feed: Feed, outputs: Sequence[np.ndarray]) -> Judgement:
    operators = [node.op_type for node in every_node(model.graph)]
    if _RANDOM.intersection(operators) or _trains_dropout(model, feed):
        return Judgement(doubt="the model is random")
    opinions = _opinions(model, feed)
    if not opinions:
        return Judgement(doubt="neither onnxruntime nor onnx.reference runs the model")
    (runner, first), *others = opinions
    expected = _tolerated(model, first)
    if disputed := any(compare(expected, other) for _, other in others):
        # They may differ only in how they order NaN, which leaves the other elements to judge.
        expected = _forgiving_nan(runner, model, feed, expected)
        if any(compare(expected, other) for _, other in others):
            return _DISAGREEMENT
    if len(operators) > 1 and compare(expected, outputs):
        # One operator's rounding can tip the next over a boundary.
        expected = _steady_under(runner, model, expected, _perturbed(feed))
    judgement = conclude(expected, outputs, lambda: _forgiving_nan(runner, model, feed, expected))
    return _DISAGREEMENT if disputed and not judgement.mismatch else judgement


def expect_of_onnx(model: onnx.ModelProto, feed: Feed, *, forgive_nan: bool) -> Sequence[Expected]:
    runner, arrays = _opinions(model, feed)[0]
    expected = _tolerated(model, arrays)
    return _forgiving_nan(runner, model, feed, expected) if forgive_nan else expected


def _tolerated(model: onnx.ModelProto, arrays: Sequence[np.ndarray]) -> Sequence[Expected]:
    # Resize's scales are float32 whatever its data is, so its weights may be too.
    resizes = any(node.op_type == "Resize" for node in every_node(model.graph))
    return [within_tolerance(array, TOLERANCE["float32"] * resizes) for array in arrays]


def _opinions(model: onnx.ModelProto, feed: Feed) -> list[tuple[Runner, list[np.ndarray]]]:
    results = [(runner, runner(model, feed)) for runner in (run_onnxruntime, run_onnx_reference)]
    return [(runner, arrays) for runner, arrays in results if arrays is not None]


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
