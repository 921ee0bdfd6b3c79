"""Transpose compares two lists of indices with Python's `!=`.

For a constant against another index, that asks for the truth value of a symbolic comparison.
"""

from typing import Any

import tvm
from tvm import tirx

from fuzz.fixes.kit import around
from fuzz.fixes.tir._sblocks import BufferRead, is_literally

ENTRY = "8088ab"
FAULT = "python/tvm/s_tir/dlight/gpu/transpose.py", "Transpose.is_transpose"


def _has_no_truth_value(rule: Any, sch: Any, block: Any) -> bool:
    store = sch.get(block).body
    if not (isinstance(store, tirx.BufferStore) and isinstance(store.value, BufferRead)):
        return False
    if len(store.indices) != len(store.value.indices):
        return False
    pairs = zip(store.indices, store.value.indices, strict=True)
    return any(isinstance(a == b, tvm.ir.Expr) for a, b in pairs if not a.same_as(b))


@around("tvm.s_tir.dlight.gpu.transpose:Transpose.is_transpose", when=_has_no_truth_value)
def by_identity(_: Any, rule: Any, sch: Any, block: Any) -> bool:
    store = sch.get(block).body
    written, read = (
        [index for index in each.indices if not is_literally(index, 0)]
        for each in (store, store.value)
    )
    return (
        len(written) == len(read)
        and set(written) == set(read)
        and not all(a.same_as(b) for a, b in zip(written, read, strict=True))
    )
