"""ThreadSync widens the range of a shared access over its loop with a scalar-only evaluator.

An index that computes with a vector variable, or casts a vector, leaves a broadcast in that range.
"""

from typing import Any

import tvm
from tvm import tirx

from fuzz.fixes.kit import after_pass, before_pass, nodes, rewrite
from fuzz.fixes.tir._statements import is_veiled, veiled, with_flat_indices

ENTRY = "aeaa78"
FAULT = "src/s_tir/transform/storage_access.cc", "StorageAccessVisitor::VisitStmt_"

_NAME = "unbounded_lanes"


@before_pass("tvm.s_tir.transform:ThreadSync")
def leave_unbounded(function: Any, scope: str) -> Any:
    def edit(buffer: Any, index: Any) -> Any:
        if (
            buffer.scope() != scope
            or isinstance(index, tirx.Var | tirx.Let)
            or not _is_vector(index)
        ):
            return index
        is_left_a_vector = any(map(_is_vector, nodes(index, (tirx.Var, tirx.Cast))))
        return veiled(index, _NAME) if is_left_a_vector else index

    if all(each.buffer.scope() != scope for each in nodes(function, tirx.AllocBuffer)):
        return function
    return rewrite(function, tirx.For, lambda loop: with_flat_indices(loop, edit))


@after_pass("tvm.s_tir.transform:ThreadSync")
def restore(function: Any, scope: str) -> Any:
    return rewrite(function, tirx.Let, lambda let: let.value if is_veiled(let, _NAME) else let)


def _is_vector(value: Any) -> bool:
    return isinstance(value.ty, tvm.ir.PrimType) and tvm.DataType(str(value.ty.dtype)).lanes > 1
