"""FuseOps does not see the operands of an element of a tuple literal, as in `(a, b)[1]`.

ConvertLayout writes that. The groups then use variables that are not bound, and FuseTIR fails on
one that is left with no kernel (apache/tvm#20194).
"""

from typing import Any

from tvm import relax

from fuzz.fixes.kit import before_pass
from fuzz.fixes.relax._bindings import bound_values, rebound

ENTRY = "34eba2"
FAULT = "src/relax/transform/fuse_ops.cc", "GraphCreator::VisitTupleGetItem"


@before_pass("tvm.relax.transform:FuseOps", of=relax.Function)
def as_the_field(function: Any, *_: Any, **__: Any) -> Any:
    def field(builder: Any, element: Any) -> Any:
        return element.tuple_value.fields[element.index]

    elements = [
        variable
        for variable, value in bound_values(function).items()
        if isinstance(value, relax.TupleGetItem) and isinstance(value.tuple_value, relax.Tuple)
    ]
    return rebound(function, dict.fromkeys(elements, field))
