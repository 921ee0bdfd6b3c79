"""CombineParallelMatmul joins biases that are broadcast as if each had its branch's width.

The pull request apache/tvm#20243 is about it.
"""

from typing import Any

from tvm import relax

from fuzz.fixes.kit import before_pass
from fuzz.fixes.relax._bindings import (
    are_same_extents,
    bound_values,
    call_on,
    is_relax_call,
    known_extents,
    parallel_matmuls,
    rebound,
)

ENTRY = "8a8588"
FAULT = "src/relax/transform/combine_parallel_matmul.cc", "GetRewriter"


@before_pass("tvm.relax.transform:CombineParallelMatmul", of=relax.Function)
def added_after_the_split(function: Any, *_: Any, **__: Any) -> Any:
    """The products are still combined, but the pass does not look past a `broadcast_to`."""

    def set_apart(builder: Any, call: Any) -> Any:
        product, bias = call.args
        return call_on(call, relax.op.broadcast_to(product, call.ty.shape), bias)

    values, apart = bound_values(function), list[Any]()
    for products in parallel_matmuls(values):
        sums = {
            variable: call
            for variable, call in values.items()
            if is_relax_call(call, "add")
            and call.args[0] in products
            and known_extents(call.ty) is not None
        }
        if len(sums) > 1 and not _can_be_joined(list(sums.values())):
            apart += sums
    return rebound(function, dict.fromkeys(apart, set_apart))


def _can_be_joined(sums: list[Any]) -> bool:
    shapes = [[known_extents(operand.ty) or [] for operand in call.args] for call in sums]
    return all(
        0 < len(bias) <= len(product)
        and are_same_extents(bias[-1:], product[-1:])
        and all(
            len(other) != len(bias) or are_same_extents(other[:-1], bias[:-1])
            for _, other in shapes
        )
        for product, bias in shapes
    )
