"""CUDA rules that compute a function of half precision in float32."""

from typing import Any

from tvm import tirx


def _dtype_parts(call: Any) -> tuple[str, str, str]:
    return str(call.ty.dtype if hasattr(call, "ty") else call.dtype).partition("x")


def is_half_call(call: Any) -> bool:
    return _dtype_parts(call)[0] in ("float16", "bfloat16")


def call_through_float32(call: Any) -> Any:
    scalar, times, lanes = _dtype_parts(call)
    wide = f"float32{times}{lanes}"
    arguments = [tirx.Cast(wide, argument) for argument in call.args]
    return tirx.Cast(f"{scalar}{times}{lanes}", tirx.call_intrin(wide, call.op.name, *arguments))
