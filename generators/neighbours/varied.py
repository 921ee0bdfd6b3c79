"""A case itself, with other extents, dtypes and values, or with other numbers in its text."""

import ast
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from generators import dtypes
from generators.case import Case
from generators.inputs import Fill, Input, spell_out
from generators.ops.draw import Choices
from generators.shrinkers import is_defined

_TRIES = 16
# An input may grow by this factor, or to this many elements.
_GROWTH, _SMALL = 4, 256
_OTHER_DTYPE, _OTHER_VALUES = 0.3, 0.6
# The calls whose arguments are any numbers, unlike a vector's width or a buffer's shape.
_ON_NUMBERS = ("min", "max", "truncdiv", "truncmod", "serial", "unroll", "int32", "int64")


def varied(choices: Choices, centre: Case) -> Case | None:
    """None for a kind that does not vary so, and if a few tries give nothing with a meaning."""
    if not (vary := _VARIATIONS.get(centre.program.type)):
        return None
    is_valid = centre.program.shrinkers(centre).is_valid
    cases = (case for _ in range(_TRIES) for case in vary(choices, centre))
    return next((c for c in cases if c != centre and is_defined(c) and is_valid(c)), None)


def _near(choices: Choices, n: int) -> int:
    near = (n - 1, n + 1, n + 2, n // 2, 2 * n, 3 * n, choices.between(1, 9))
    return choices.pick([each for each in near if 0 < each < 2**31])


def _inputs(choices: Choices, case: Case, *, may_convert: bool = True) -> Iterator[Case]:
    """Axes of one extent change together, and 0 and 1 mostly stay, since they are features."""
    extents = sorted({n for tensor in case.inputs for n in tensor.shape})
    sizes = {n: _near(choices, n) if choices.chance(0.6 if n > 1 else 0.15) else n for n in extents}
    converted = {
        first.dtype: choices.pick(group)
        for first in case.inputs[:1]
        for group in (dtypes.FLOATS, dtypes.INTEGERS)
        if first.dtype in group and may_convert and choices.chance(_OTHER_DTYPE)
    }

    def edited(tensor: Input) -> Input:
        array, shape = tensor.array(), tuple(sizes[n] for n in tensor.shape)
        dtype = converted.get(tensor.dtype, tensor.dtype)
        fill = Fill(mode=choices.pick(("whole", "real")), seed=choices.seed())
        is_float = dtypes.is_float(dtype)
        if array.size and not is_float:
            # They may be indices.
            fill = fill.but(mode="whole", low=float(array.min()), high=float(array.max()))
        # A model's integers may be a shape, or places that must be distinct.
        is_free = (is_float or not case.program.is_onnx) and choices.chance(_OTHER_VALUES)
        is_new = is_free or not array.size or dtype != tensor.dtype
        data = fill if is_new else spell_out(np.resize(array, shape))
        return tensor.but(shape=shape, dtype=dtype, data=data)

    if all(
        np.prod([sizes[n] for n in tensor.shape]) <= max(_GROWTH * tensor.size, _SMALL)
        for tensor in case.inputs
    ):
        yield case.but(inputs=tuple(map(edited, case.inputs)))


def _model(choices: Choices, case: Case) -> Iterator[Case]:
    from generators.programs.onnx.shrinkers import retyping  # It imports onnxruntime.

    return retyping(partial(_inputs, choices))(case)


def _renumbered(choices: Choices, source: str) -> str:
    def is_arithmetic(node: ast.AST) -> bool:
        if isinstance(node, ast.Call):
            return getattr(node.func, "attr", "") in _ON_NUMBERS
        return isinstance(node, ast.BinOp | ast.UnaryOp | ast.Compare)

    tree = ast.parse(source)
    operands = (
        x for node in ast.walk(tree) if is_arithmetic(node) for x in ast.iter_child_nodes(node)
    )
    numbers = [x for x in operands if isinstance(x, ast.Constant) and type(x.value) is int]
    for number in choices.shuffled(numbers)[: choices.between(1, 2)]:
        assert isinstance(number.value, int)
        number.value = _near(choices, number.value)
    return ast.unparse(tree)


def _kernel(choices: Choices, case: Case[Any]) -> Iterator[Case]:
    """Only the interpreter can tell whether it is valid, which it is asked first."""
    yield case.edited(text=f"{_renumbered(choices, case.program.text)}\n", recorded=None)


def _indices(choices: Choices, case: Case[Any]) -> Iterator[Case]:
    ranges = {
        name: (start, start + _near(choices, stop - start) if choices.flag() else stop)
        for name, (start, stop) in case.program.ranges.items()
    }
    # Only an expression that is alone is checked for overflow.
    expression = _renumbered(choices, choices.pick(case.program.expressions))
    yield case.edited(ranges=ranges, expressions=(expression,))


_VARIATIONS: dict[str, Callable[[Choices, Case[Any]], Iterator[Case]]] = {
    **dict.fromkeys(("graph", "scheduled", "staging", "mixed"), _inputs),
    "gradient": partial(_inputs, may_convert=False),
    "onnx": _model,
    "drawn-kernel": _kernel,
    "indices": _indices,
}
