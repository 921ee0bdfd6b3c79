"""Attention's legalisation reshapes keys and values as if they had as many heads as the queries.

Relax accepts fewer, each of which serves a group of the queries' heads.
"""

from typing import Any

import tvm_ffi
from tvm import te

from fuzz.fixes.kit import around

ENTRY = "976898"
FAULT = "python/tvm/relax/transform/legalize_ops/nn.py", "_te_attention"


def _has_fewer_heads(x: Any, queries: Any) -> bool:
    return not tvm_ffi.structural_equal(x.shape[2], queries.shape[2])


@around(
    "tvm.relax.transform.legalize_ops.nn:_te_attention",
    when=lambda q, k, v, *_: _has_fewer_heads(k, q) or _has_fewer_heads(v, q),
)
def with_repeated_heads(attention: Any, q: Any, k: Any, v: Any, *rest: Any) -> Any:
    def repeated(x: Any) -> Any:
        if not _has_fewer_heads(x, q):
            return x
        batch, length, heads, depth = x.shape
        group = q.shape[2] // heads
        shape = batch, length, q.shape[2], depth
        return te.compute(shape, lambda b, i, h, d: x[b, i, h // group, d], name="repeated_heads")

    return attention(q, repeated(k), repeated(v), *rest)
