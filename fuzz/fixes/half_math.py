"""Computes in float32 the functions that CUDA does not have in half precision.

TVM has no rule for some of them, and for the others names a function that does not exist.
"""

import functools
import os
from typing import Any
from unittest import mock

import tvm
from tvm import te, tirx

_MISSING = ("acos", "acosh", "asin", "asinh", "atan2", "atanh", "cosh", "nearbyint", "sinh")
_RULE = "cuda.FLowerIntrinsic"


def is_needed() -> bool:
    x = te.placeholder((1,), "float16")
    schedule = tvm.s_tir.Schedule(
        te.create_prim_func([x, te.compute((1,), lambda i: tirx.acos(x[i]), "y")])
    )
    schedule.bind(schedule.get_loops(schedule.get_sblock("y"))[0], "threadIdx.x")
    try:
        # The variable makes TVM stop at CUDA source.
        with mock.patch.dict(os.environ, TVM_COMPILE_FORCE_FALLBACK="1"):
            tirx.build(schedule.mod, tvm.target.Target({"kind": "cuda", "arch": "sm_80"}))
    except tvm.error.InternalError as error:
        return "Unresolved call" in str(error)
    return False


def apply() -> None:
    for name in _MISSING:
        usual = tvm.ir.Op.get(f"tirx.{name}").get_attr(_RULE)
        tvm.ir.register_op_attr(f"tirx.{name}", _RULE, functools.partial(_lower, usual), level=99)


def _lower(usual: Any, call: Any) -> Any:
    dtype = str(call.ty.dtype if hasattr(call, "ty") else call.dtype)
    scalar, times, lanes = dtype.partition("x")
    if scalar not in ("float16", "bfloat16"):
        # A rule that returns its call leaves it to the default one.
        return usual(call) if usual else call
    wide = f"float32{times}{lanes}"
    arguments = [tirx.Cast(wide, argument) for argument in call.args]
    return tirx.Cast(dtype, tirx.call_intrin(wide, call.op.name, *arguments))
