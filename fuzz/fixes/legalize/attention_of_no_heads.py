"""Attention's type inference divides by the number of the keys' heads, which may be 0."""

from typing import Any

from tvm import relax

from fuzz.fixes.kit import around
from fuzz.fixes.legalize._helpers import constant_of
from fuzz.fixes.relax._bindings import known_extents

ENTRY = "699ce2"
FAULT = "src/relax/op/nn/attention.cc", "InferTypeAttention"


def _has_no_heads(query: Any, key: Any, value: Any, *_: Any, **__: Any) -> bool:
    shapes = (known_extents(each.ty) or [] for each in (query, key, value))
    return all(len(shape) == 4 and constant_of(shape[2]) == 0 for shape in shapes)


@around("tvm.relax.op.nn.nn:attention", when=_has_no_heads)
@around("tvm.relax.op.nn.nn:attention_bias", when=_has_no_heads)
def as_an_empty_tensor(_: Any, query: Any, key: Any, value: Any, *__: Any, **___: Any) -> Any:
    return relax.op.zeros([*query.ty.shape.values[:3], value.ty.shape[3]], query.ty.dtype)
