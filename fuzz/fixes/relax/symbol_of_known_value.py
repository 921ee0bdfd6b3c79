"""FuseTIR refuses a symbol that a match_cast binds to a known extent, if a fused call is given it.

The pass first canonicalises, which puts the extent in place of the symbol, and then demands that
each shape argument be a symbol.
"""

from typing import Any

import tvm
from tvm import relax

from fuzz.fixes.kit import before_pass
from fuzz.fixes.relax._bindings import bound_values, known_extents

ENTRY = "0fb3af"
FAULT = "src/relax/transform/fuse_tir.cc", "TIRFuseMutator::VisitExpr_"


@before_pass("tvm.relax.transform:FuseTIR", of=relax.Function)
def with_the_value_hidden(function: Any) -> Any:
    passed = {
        extent
        for call in bound_values(function).values()
        if isinstance(call, relax.Call) and isinstance(call.op, tvm.ir.GlobalVar)
        for argument in call.args
        if isinstance(argument, relax.ShapeExpr)
        for extent in argument.values
    }
    if not passed:
        return function
    hidden = []

    @relax.expr_functor.mutator
    class Hider(relax.PyExprMutator):  # type: ignore[misc]
        def visit_match_cast_(self, cast: Any) -> None:
            pairs = zip(_extents(cast.ty), _extents(cast.value.ty), strict=False)
            if any(new in passed and not isinstance(old, tvm.tirx.Var) for new, old in pairs):
                hidden.append(cast)
                value = self.builder_.match_cast(self.visit_expr(cast.value), _blurred(cast.ty))
                cast = relax.MatchCast(cast.var, value, cast.ty)
            super().visit_match_cast_(cast)

    new = Hider().visit_expr(function)
    return new if hidden else function


def _extents(kind: Any) -> list[Any]:
    return list((kind.values if isinstance(kind, relax.ShapeType) else known_extents(kind)) or ())


def _blurred(kind: Any) -> Any:
    if isinstance(kind, relax.ShapeType):
        return relax.ShapeType(ndim=kind.ndim)
    return relax.TensorType(dtype=kind.dtype, vdevice=kind.vdevice, ndim=kind.ndim)
