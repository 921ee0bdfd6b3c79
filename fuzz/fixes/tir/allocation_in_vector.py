"""VectorizeLoop does not widen a buffer that is allocated inside the loop.

So all the lanes share one element. compute_at and reverse_compute_at move stages there.
"""

from typing import Any

import tvm_ffi
from tvm import tirx

from fuzz.fixes.codegen._kernels import ACCESSES, access_to, all_of, buffer_like, dtype_of
from fuzz.fixes.kit import before_pass, buffer_of, rewrite

ENTRY = "fd7163"
FAULT = "src/tirx/transform/vectorize_loop.cc", "Vectorizer"


@before_pass("tvm.tirx.transform:VectorizeLoop")
def one_for_each_lane(func: Any, *_: Any, **__: Any) -> Any:
    return rewrite(func, tirx.For, _widened)


def _widened(loop: Any) -> Any:
    if loop.kind != tirx.ForKind.VECTORIZED or not isinstance(loop.extent, tirx.IntImm):
        return loop
    lanes, lane = loop.extent.value, loop.loop_var - loop.min
    wide = {
        old: buffer_like(old, old.shape[0] * lanes, str(old.dtype))
        for old in (each.buffer for each in all_of(loop.body, tirx.AllocBuffer))
        if lanes > 1 and isinstance(old.shape[0], tirx.IntImm)
    }
    if not wide:
        return loop

    def allocation(node: Any) -> Any:
        return tirx.Evaluate(0) if node.buffer in wide else node

    def access(node: Any) -> Any:
        if (old := buffer_of(node)) not in wide:
            return node
        (index,) = node.indices
        return access_to(wide[old], index * lanes + lane.astype(dtype_of(index)), like=node)

    edited = tvm_ffi.structural_map(loop, [(tirx.AllocBuffer, allocation), (ACCESSES, access)])
    # What is left takes a buffer's address, and its lanes cannot be told apart.
    if any(each in wide for each in all_of(edited, tirx.Var)):
        return loop
    return tirx.SeqStmt([*map(tirx.AllocBuffer, wide.values()), edited])
