"""ExpandMatmulOfSum multiplies by each term of a sum, although one term was broadcast.

The product with that term is then ill-typed, or has another shape.
"""

from typing import Any

from tvm import relax

from fuzz.fixes.kit import before_pass
from fuzz.fixes.relax._bindings import (
    are_same_extents,
    bound_values,
    call_on,
    is_relax_call,
    known_extents,
    rebound,
)

ENTRY = "e45e6c"
FAULT = "src/relax/transform/expand_matmul_of_sum.cc", "CreatePatterns"


@before_pass("tvm.relax.transform:ExpandMatmulOfSum", of=relax.Function)
def with_whole_terms(function: Any) -> Any:
    def broadcast(builder: Any, call: Any) -> Any:
        terms = [
            term if _is_whole(term, call) else relax.op.broadcast_to(term, call.ty.shape)
            for term in call.args
        ]
        return call_on(call, *terms)

    values, sums = bound_values(function), []

    def source(variable: Any) -> Any:
        value: Any = values.get(variable)
        if is_relax_call(value, "permute_dims"):
            return source(value.args[0])
        return source(value) if isinstance(value, relax.Var) else variable

    for product in values.values():
        if is_relax_call(product, "matmul"):
            call: Any = values.get(variable := source(product.args[1]))
            if is_relax_call(call, "add") and not all(_is_whole(each, call) for each in call.args):
                sums.append(variable)
    return rebound(function, dict.fromkeys(sums, broadcast))


def _is_whole(term: Any, call: Any) -> bool:
    part, whole = known_extents(term.ty), known_extents(call.ty)
    return part is None or whole is None or are_same_extents(part, whole)
