"""SpecializePrimFuncBasedOnCallSite fails on a kernel whose constant extents are int32.

Relax's are int64, and `Specialize` takes equal constants of two types for different extents.
"""

from typing import Any

import tvm
from tvm import relax, tirx

from fuzz.fixes.kit import before_pass
from fuzz.fixes.relax._bindings import bound_values, is_relax_call, with_parameter_shapes

ENTRY = "6fd58c"
FAULT = "src/tirx/ir/specialize.cc", "UpdateSpecializeVarMap"


@before_pass("tvm.relax.transform:SpecializePrimFuncBasedOnCallSite", of=tvm.IRModule)
def in_int64(mod: Any) -> Any:
    called = {
        call.args[0]
        for function in mod.functions.values()
        if isinstance(function, relax.Function)
        for call in bound_values(function).values()
        if is_relax_call(call, "call_tir")
    }
    for name in called:
        shapes = {
            buffer: [
                tirx.IntImm("int64", int(each)) if _is_narrow(each) else each
                for each in buffer.shape
            ]
            for buffer in mod[name].params
            if isinstance(buffer.ty, tirx.BufferType) and any(map(_is_narrow, buffer.shape))
        }
        if shapes:
            mod = mod.clone()
            mod[name] = with_parameter_shapes(mod[name], shapes)
    return mod


def _is_narrow(extent: Any) -> bool:
    return isinstance(extent, tirx.IntImm) and str(extent.ty.dtype) != "int64"
