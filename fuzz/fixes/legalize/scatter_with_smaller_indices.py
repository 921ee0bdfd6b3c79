"""scatter_elements misplaces updates where the indices are smaller than the data.

It finds a line of the data by that line's position among the indices. llvm is wrong too.
"""

from typing import Any

from tvm import relax, te, tirx

from fuzz.fixes.kit import around_rule
from fuzz.fixes.legalize._helpers import are_provably_equal

ENTRY = "137a10"
FAULT = "python/tvm/topi/gpu/scatter_elements.py", "scatter_elements"


def shorter_axes(builder: Any, call: Any) -> list[int]:
    data, indices = (each.ty.shape.values for each in call.args[:2])
    # The first axis has no part in any stride.
    others = (n for n in range(1, len(data)) if n != call.attrs.axis % len(data))
    return [n for n in others if not are_provably_equal(data[n], indices[n])]


@around_rule("relax.scatter_elements", "FLegalize", when=shorter_axes)
def into_a_corner(legalize: Any, builder: Any, call: Any) -> Any:
    data, indices, updates = call.args
    shorter = shorter_axes(builder, call)

    def corner(data: Any, indices: Any) -> Any:
        shape = [(indices if n in shorter else data).shape[n] for n in range(data.ndim)]
        return te.compute(shape, lambda *i: data(*i), "corner")

    def with_corner(data: Any, new: Any) -> Any:
        def element(*i: Any) -> Any:
            is_inside = tirx.all(*(i[n] < new.shape[n] for n in shorter))
            return tirx.if_then_else(is_inside, new(*i), data(*i))

        return te.compute(data.shape, element, "with_corner")

    operands = [builder.emit_te(corner, data, indices), indices, updates]
    scattered = legalize(builder, builder.normalize(relax.Call(call.op, operands, call.attrs)))
    return builder.call_te(with_corner, data, builder.emit(scattered))
