"""An ONNX operator that broadcasts gives no inferred shape where a symbol meets another extent.

Either could be 1 at run time, which Relax's broadcasting does not allow for. Converters and
legalisations read the missing shape regardless.
"""

import functools
import itertools
from typing import Any

from tvm import relax, tirx

from fuzz.fixes.onnx._helpers import OnnxNode, around_onnx, onnx_all_numbers, onnx_same

ENTRY = "497147"
FAULT = "python/tvm/relax/frontend/onnx/onnx_frontend.py", "BinaryBase.base_impl"

_BROADCASTING = (
    "Add Sub Mul Div Mod Pow And Or Xor BitwiseAnd BitwiseOr BitwiseXor BitShift "
    "Equal Less LessOrEqual Greater GreaterOrEqual Where Max Min Mean Sum PRelu"
)


def _candidates(node: OnnxNode) -> list[list[Any]]:
    """For each axis of the result, the distinct extents other than 1."""
    shapes = [node.shape(index)[::-1] for index in range(len(node.inputs))]
    axes: list[list[Any]] = []
    for extents in itertools.zip_longest(*shapes, fillvalue=1):
        axes.insert(0, found := list[Any]())
        for extent in extents:
            if not any(onnx_same(extent, each) for each in (1, *found)):
                found.append(extent)
    return axes


def _is_undecided(node: OnnxNode) -> bool:
    is_unlike = any(len(each) > 1 and not onnx_all_numbers(each) for each in _candidates(node))
    return is_unlike and all(map(node.has_shape, range(len(node.inputs))))


@around_onnx(_BROADCASTING, when=_is_undecided)
def decided_at_run_time(node: OnnxNode) -> Any:
    def broadcast(extents: list[Any]) -> Any:
        numbers = [each for each in extents if isinstance(each, int)]
        if numbers or len(extents) < 2:
            return [*numbers, *extents, 1][0]
        one = tirx.const(1, "int64")
        chosen = functools.reduce(lambda a, b: tirx.Select(tirx.EQ(a, one), b, a), extents)
        symbol = tirx.Var("broadcast", "int64")
        node.builder.match_cast(relax.ShapeExpr([chosen]), relax.ShapeType([symbol]))
        return symbol

    shape = [broadcast(each) for each in _candidates(node)]
    return node.with_inputs(*(node.stretched(each, shape) for each in node.inputs)).convert()
