"""CompactBufferAllocation divides by zero on an index in which a variable cancels, such as `i - i`.

The iterator analysis keeps the variable with a scale of 0, and then divides by that scale.
"""

from typing import Any

import tvm
from tvm import sym, tirx

from fuzz.fixes.kit import before_pass, rewrite
from fuzz.fixes.tir._statements import allocated_buffers, buffer_of, variables_in

ENTRY = "4023ef"
FAULT = "src/sym/iter_affine_map.cc", "IterMapRewriter::TryFuseIters"


@before_pass("tvm.s_tir.transform:CompactBufferAllocation")
def cancel_first(function: Any, *_: Any) -> Any:
    compacted = set(allocated_buffers(function))

    def cancelled(access: Any) -> Any:
        if buffer_of(access) not in compacted:
            return access
        indices = [*map(_cancelled, access.indices)]
        if all(new.same_as(old) for new, old in zip(indices, access.indices, strict=True)):
            return access
        if isinstance(access, tirx.BufferStore):
            return tirx.BufferStore(access.buffer, access.value, indices)
        return tirx.BufferLoad(access.source, indices)

    accesses = tvm.ir.TensorLoad, tirx.BufferStore
    return rewrite(function, accesses, cancelled) if compacted else function


def _cancelled(index: Any) -> Any:
    def difference(node: Any) -> Any:
        if not (common := variables_in(node.a) & variables_in(node.b)):
            return node
        simple = sym.Analyzer().canonical_simplify(node)
        return simple if common - variables_in(simple) else node

    return rewrite(index, tirx.Sub, difference)
