"""FuseTIR matches a kernel's extent to a tensor's term by term, so `n + 1 + 1` is not `n + 2`.

Legalisation keeps the first spelling in the kernel, and a later pass simplifies the tensor's.
"""

from typing import Any

import tvm
import tvm_ffi
from tvm import relax, sym, tirx

from fuzz.fixes.kit import before_pass
from fuzz.fixes.relax._bindings import (
    bound_values,
    buffers_and_tensors,
    is_relax_call,
    known_extents,
)

ENTRY = "a4a7e0"
FAULT = ("src/relax/transform/fuse_tir.cc", "SymbolicMatcher")


@before_pass("tvm.relax.transform:FuseTIR", of=tvm.IRModule)
def with_sums_simplified(mod: Any) -> Any:
    groups = {
        name: function
        for name, function in mod.functions_items()
        if isinstance(function, relax.Function) and "Primitive" in function.attrs
    }
    if not any(_has_unlike_sums(mod, each) for each in groups.values()):
        return mod
    shown, analyzer = mod.clone(), sym.Analyzer()

    def simplified(each: Any) -> Any:
        is_extent = isinstance(each.b, tirx.IntImm) and each.ty.dtype == "int64"
        return analyzer.simplify(each) if is_extent else each

    for name, function in mod.functions_items():
        shown[name] = tvm_ffi.structural_map(function, (tirx.Add, simplified))
    return shown


def _has_unlike_sums(mod: Any, group: Any) -> bool:
    return any(
        isinstance(own, tirx.Add)
        and isinstance(given, tirx.Add)
        and not tvm_ffi.structural_equal(own, given, map_free_vars=True)
        for call in bound_values(group).values()
        if is_relax_call(call, "call_tir")
        for buffer, tensor in buffers_and_tensors(mod[call.args[0]], call)
        for own, given in zip(buffer.shape, known_extents(tensor) or (), strict=False)
    )
