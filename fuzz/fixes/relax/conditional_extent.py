"""FuseOps and FuseTIR take an `if_then_else` in a shape for a call of a Relax operator.

With `ceil_mode` and a symbolic extent, a pool's output shape holds one.
"""

from typing import Any

import tvm
import tvm_ffi
from tvm import relax, tirx

from fuzz.fixes.kit import before_pass, nodes
from fuzz.fixes.relax._bindings import bound_values, known_extents
from fuzz.fixes.tir._sblocks import BufferRead

ENTRY = "3ec8d2"
FAULT = "src/relax/ir/block_builder.cc", "Normalizer::VisitExpr_(CallNode)"


@before_pass("tvm.relax.transform:FuseOps", of=tvm.IRModule)
def as_selections(mod: Any, *_: Any, **__: Any) -> Any:
    has_one = any(
        _is_conditional_extent(call)
        for function in mod.functions.values()
        if isinstance(function, relax.Function)
        for variable in bound_values(function)
        for extent in known_extents(variable.ty) or ()
        if not isinstance(extent, tirx.IntImm | tirx.Var)
        for call in nodes(extent, tvm.ir.Call)
    )

    def select(call: Any) -> Any:
        return tirx.Select(*call.args) if _is_conditional_extent(call) else call

    # The kernels too, as their buffers must keep the shapes of the tensors.
    return tvm_ffi.structural_map(mod, (tvm.ir.Call, select)) if has_one else mod


def _is_conditional_extent(call: Any) -> bool:
    """A selection evaluates both branches, so they must read nothing."""
    is_conditional = getattr(call.op, "name", "") == "prim.if_then_else"
    return is_conditional and str(call.ty.dtype) == "int64" and not nodes(call, BufferRead)
