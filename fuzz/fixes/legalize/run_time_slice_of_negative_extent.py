"""A slice whose bounds come at run time is given a negative extent if it ends before it begins."""

from typing import Any

from tvm import tirx, topi

from fuzz.fixes.kit import around

ENTRY = "e03e4b"
FAULT = ("python/tvm/relax/transform/legalize_ops/index.py", "_dynamic_strided_slice")


def _is_its_shape(builder: Any, function: Any, *_: Any, **__: Any) -> bool:
    return getattr(function, "__qualname__", "") == "_dynamic_strided_slice.<locals>.shape_func"


@around("tvm.relax.block_builder:BlockBuilder.call_te", when=_is_its_shape)
def at_least_empty(call_te: Any, builder: Any, *arguments: Any, **options: Any) -> Any:
    extents = builder.emit(call_te(builder, *arguments, **options))
    return call_te(builder, topi.maximum, extents, tirx.const(0, "int64"))
