"""Variants of an ONNX model, with other values in place of those that ONNX leaves open.

An element of an output that differs between the variants depends on such a value.
"""

import copy
import itertools
from collections.abc import Callable, Collection, Iterator, Sequence

import numpy as np
import onnx
from onnx.helper import make_node

from generators import dtypes
from generators.case import Feed
from generators.programs.onnx.model import every_node
from generators.programs.onnx.runners import every_value

Variant = tuple[onnx.ModelProto, Feed]
# Marks the open elements of a float operand, given the node's first result.
_Marker = Callable[[np.ndarray, np.ndarray], np.ndarray]

_ORDERING = {"ArgMax", "ArgMin", "Clip", "GlobalMaxPool", "Hardmax", "Max", "MaxPool", "Min"}
_ORDERING |= {"ReduceMax", "ReduceMin", "Relu", "TopK"}
# Their weights are not exact, so a mean of equal values may be a little more or less than they are.
_AVERAGING = {"AveragePool", "GlobalAveragePool", "GridSample", "Mean", "ReduceMean", "Resize"}
_AVERAGING |= {"RoiAlign", "Upsample"}
# ONNX defines them by Log, which takes no integers.
_LOGARITHMIC = {"ReduceLogSum", "ReduceLogSumExp"}
_FOR_NAN = (np.inf, -np.inf, 0)
# Every integer type holds them.
_FOR_A_CAST = (0, 1, 100)


def for_ordered_nans(model: onnx.ModelProto, feed: Feed) -> Iterator[Variant]:
    yield from _variants(model, feed, _ORDERING, lambda operand, _: np.isnan(operand), _FOR_NAN)
    # The operands of a node in a subgraph are out of reach, but the feed is not.
    nested = [node for node in every_node(model.graph) if node not in model.graph.node]
    floats = {name: array for name, array in feed.items() if dtypes.is_float(array.dtype.name)}
    for value in _FOR_NAN if any(node.op_type in _ORDERING for node in nested) else ():
        yield model, feed | {name: _with(a, np.isnan(a), value) for name, a in floats.items()}


def for_undefined_casts(model: onnx.ModelProto, feed: Feed) -> Iterator[Variant]:
    return _variants(model, feed, ("Cast", "CastLike"), _is_out_of_range, _FOR_A_CAST)


def for_integer_logarithms(model: onnx.ModelProto, feed: Feed) -> Iterator[Variant]:
    for position, dtype in _results(model, feed, _LOGARITHMIC):
        if dtype.name in dtypes.INTEGERS:
            yield _followed_by(model, position, "Add", np.asarray(1, dtype)), feed


def for_sampled_maxima(model: onnx.ModelProto, feed: Feed) -> Iterator[Variant]:
    """RoiAlign's max mode takes the largest sample. Both runners take a weighted corner of one."""
    for position, dtype in _results(model, feed, ("RoiAlign",)):
        if any(each.s == b"max" for each in model.graph.node[position].attribute):
            for sign in (1, -1):
                yield _followed_by(model, position, "Add", np.asarray(sign * 100, dtype)), feed


def for_rounded_means(model: onnx.ModelProto, feed: Feed) -> Iterator[Variant]:
    """Each mean in turn is a little more, and a little less."""
    for (position, dtype), sign in itertools.product(_results(model, feed, _AVERAGING), (1, -1)):
        if dtypes.is_float(dtype.name):
            # Weights may be float32 whatever the data is.
            error = 8 * max(map(dtypes.unit_roundoff, (dtype.name, "float32")))
            yield _followed_by(model, position, "Mul", np.asarray(1 + sign * error, dtype)), feed


def _results(
    model: onnx.ModelProto, feed: Feed, operators: Collection[str]
) -> list[tuple[int, np.dtype]]:
    """The position of each node of these operators, and the dtype of its result."""
    nodes = {n: node for n, node in enumerate(model.graph.node) if node.op_type in operators}
    if not (nodes and (values := every_value(model, feed))):
        return []
    return [(position, values[node.output[0]].dtype) for position, node in nodes.items()]


def _followed_by(
    model: onnx.ModelProto, position: int, operator: str, operand: np.ndarray
) -> onnx.ModelProto:
    changed, name = copy.deepcopy(model), model.graph.node[position].output[0]
    constant, nodes = onnx.numpy_helper.from_array(operand, "a change"), changed.graph.node
    nodes[position].output[0] = "unchanged"
    nodes.insert(position + 1, make_node(operator, ["unchanged", constant.name], [name]))
    nodes.insert(0, make_node("Constant", [], [constant.name], value=constant))
    return changed


def _is_out_of_range(operand: np.ndarray, result: np.ndarray) -> np.ndarray:
    if result.dtype.name not in dtypes.INTEGERS or operand.shape != result.shape:
        return np.zeros(operand.shape, bool)
    return dtypes.is_beyond(operand, result.dtype.name)


def _variants(
    model: onnx.ModelProto,
    feed: Feed,
    operators: Collection[str],
    mark: _Marker,
    stand_ins: Sequence[float],
) -> Iterator[Variant]:
    """Each operand that has an open element becomes an input, for its node alone."""
    positions = [n for n, node in enumerate(model.graph.node) if node.op_type in operators]
    if not (positions and (values := every_value(model, feed))):
        return
    rewired, opened = copy.deepcopy(model), dict[str, tuple[np.ndarray, np.ndarray]]()
    for node in (rewired.graph.node[n] for n in positions):
        for n, name in enumerate(node.input):
            if name not in values or not dtypes.is_float(values[name].dtype.name):
                continue
            if (elements := mark(values[name], values[node.output[0]])).any():
                node.input[n] = new = f"stand-in {len(opened)}"
                opened[new] = values[name], elements
                element = onnx.helper.np_dtype_to_tensor_dtype(values[name].dtype)
                declared = onnx.helper.make_tensor_value_info(new, element, values[name].shape)
                rewired.graph.input.append(declared)
    for value in stand_ins if opened else ():
        yield rewired, feed | {name: _with(*each, value) for name, each in opened.items()}


def _with(array: np.ndarray, elements: np.ndarray, value: float) -> np.ndarray:
    return np.where(elements, value, array).astype(array.dtype)
