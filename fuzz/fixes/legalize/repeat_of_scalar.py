"""With no axis, repeat starts the flattened size from the first extent, which a scalar lacks."""

from typing import Any

from tvm import relax

from fuzz.fixes.kit import around_rule

ENTRY = "49c50e"
FAULT = "python/tvm/relax/transform/legalize_ops/manipulate.py", "_repeat"


@around_rule("relax.repeat", "FLegalize", when=lambda _, call: call.args[0].ty.ndim == 0)
def of_one_element(legalize: Any, builder: Any, call: Any) -> Any:
    return relax.Call(call.op, [builder.emit(relax.op.reshape(call.args[0], [1]))], call.attrs)
