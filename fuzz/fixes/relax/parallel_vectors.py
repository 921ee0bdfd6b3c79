"""CombineParallelMatmul takes every operand for a matrix (apache/tvm#20197).

Where one is a vector, such as a single token, it splits the result along an axis that is not there.
"""

from typing import Any

from tvm import relax

from fuzz.fixes.kit import before_pass
from fuzz.fixes.relax._bindings import bound_values, call_on, parallel_matmuls, rebound

ENTRY = "e4076f"
FAULT = "src/relax/transform/combine_parallel_matmul.cc", "GetRewriter"


@before_pass("tvm.relax.transform:CombineParallelMatmul", of=relax.Function)
def as_matrices(function: Any, *_: Any, **__: Any) -> Any:
    rows: dict[Any, Any] = {}

    def of_matrices(builder: Any, call: Any) -> Any:
        left, right = call.args
        axes = [axis for axis, operand in ((-2, left), (-1, right)) if operand.ty.ndim == 1]
        if left.ty.ndim == 1:
            # The products of one block share their row, so that they are still parallel.
            key = left, blocks[variables[call]] if call in variables else None
            if key not in rows or key[1] is None:
                rows[key] = builder.emit(relax.op.expand_dims(left, 0))
            left = rows[key]
        if right.ty.ndim == 1:
            right = relax.op.expand_dims(right, 1)
        return relax.op.squeeze(call_on(call, left, right), axes)

    variables = {
        call: variable
        for products in parallel_matmuls(bound_values(function))
        for variable, call in products.items()
        if any(operand.ty.ndim == 1 for operand in call.args)
    }
    blocks: dict[Any, int | None] = dict.fromkeys(variables.values())
    for number, block in enumerate(function.body.blocks):
        blocks |= {binding.var: number for binding in block.bindings}
    return rebound(function, dict.fromkeys(variables.values(), of_matrices))
