"""Works out which elements a block visits, by running its loops in numpy."""

import math
import operator
from typing import Any

import numpy as np
from tvm import tirx

_LARGEST_TILE = 2**14
_OPERATIONS: dict[str, Any] = {
    "Add": operator.add,
    "Sub": operator.sub,
    "Mul": operator.mul,
    "And": operator.and_,
    "FloorDiv": np.floor_divide,
    "FloorMod": np.mod,
    "Min": np.minimum,
    "Max": np.maximum,
    "LT": operator.lt,
    "LE": operator.le,
    "GT": operator.gt,
    "GE": operator.ge,
    "EQ": operator.eq,
    "NE": operator.ne,
    "Or": operator.or_,
}


def points_visited(at: dict[Any, Any], turns: int, realize: Any, loops: list[Any]) -> Any:
    """A number for each pair of a turn and an element that the block visits in it.

    Raises LookupError for a symbolic size, a huge tile, or an unusual index.
    """
    sizes = [int(np.max(index_value(each.extent, at))) for each in loops]
    if math.prod(sizes) > _LARGEST_TILE:
        raise LookupError
    at, runs = dict(at), np.ones((turns, math.prod(sizes)), bool)
    for each, n in zip(loops, np.indices(sizes).reshape(len(sizes), runs.shape[1]), strict=True):
        runs &= n < index_value(each.extent, at)
        at[each.loop_var] = n + index_value(each.min, at)
    numbers = np.arange(turns)[:, None] + np.zeros(runs.shape, int)
    for axis, value in zip(realize.block.iter_vars, realize.iter_values, strict=True):
        numbers = numbers * int(index_value(axis.dom.extent, {})) + index_value(value, at)
    return numbers[runs & np.asarray(index_value(realize.predicate, at), bool)]


def index_value(expression: Any, at: dict[Any, Any]) -> Any:
    if isinstance(expression, tirx.IntImm):
        return int(expression)
    if isinstance(expression, tirx.Var):
        return at[expression]
    if isinstance(expression, tirx.Cast):
        return index_value(expression.value, at)
    operation = _OPERATIONS[type(expression).__name__]
    return operation(index_value(expression.a, at), index_value(expression.b, at))
