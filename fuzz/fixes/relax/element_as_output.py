"""ToMixedPrecision fails where an element of a tuple is an output of a dataflow block.

It drops the element's type, and then asks for it to cast the element back.
"""

from typing import Any

from tvm import relax

from fuzz.fixes.kit import before_pass
from fuzz.fixes.relax._bindings import rebound

ENTRY = "d302a4"
FAULT = (
    "src/relax/transform/to_mixed_precision.cc",
    "ToMixedPrecisionRewriter::VisitBinding_(TupleGetItemNode)",
)


@before_pass("tvm.relax.transform:ToMixedPrecision", of=relax.Function)
def through_a_temporary(function: Any, *_: Any, **__: Any) -> Any:
    outputs = [
        binding.var
        for block in function.body.blocks
        if isinstance(block, relax.DataflowBlock)
        for binding in block.bindings
        if isinstance(binding.value, relax.TupleGetItem)
        and not isinstance(binding.var, relax.DataflowVar)
    ]
    return rebound(function, dict.fromkeys(outputs, lambda builder, element: builder.emit(element)))
