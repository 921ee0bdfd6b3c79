"""Relax accepts power of integers, but the scalar pow takes only floats.

Both importers make one: from ONNX Pow, and from torch.pow with an exponent that is a tensor.
"""

from typing import Any

from tvm import te, tirx, topi

from fuzz.fixes.kit import around

ENTRY = "6ce009"
FAULT = "python/tvm/relax/transform/legalize_ops/binary.py", "_binary"
# More factors than this overflow, unless the base is 0, 1 or -1. It is even, to keep the sign.
_MOST_FACTORS = 64


def _dtype(operand: Any) -> str:
    return str(operand.dtype if isinstance(operand, te.Tensor) else operand.ty.dtype)


def _are_integers(*operands: Any) -> bool:
    is_typed = not any(isinstance(each, int | float) for each in operands)
    return is_typed and all("int" in _dtype(each) for each in operands)


@around("tvm.topi.cpp:power", when=_are_integers)
def by_multiplying(_: Any, base: Any, exponent: Any) -> Any:
    shape = topi.add(base, exponent).shape
    zero, one = (tirx.const(n, _dtype(base)) for n in (0, 1))
    step = te.reduce_axis((0, tirx.const(_MOST_FACTORS, "int64")), "step")
    product = te.comm_reducer(lambda a, b: a * b, lambda _: one, "product")

    def element(*at: Any) -> Any:
        x, y = (_broadcast_element(each, at) for each in (base, exponent))
        y = y.astype("int64")
        is_plain = tirx.all(y >= 0, y <= _MOST_FACTORS)
        count = tirx.Select(is_plain, y, _MOST_FACTORS - y % 2)
        factor = tirx.Select(tirx.all(y < 0, tirx.abs(x) > one), zero, x)
        return product(tirx.Select(step < count, factor, one), axis=step)

    return te.compute(shape, element, name="power")


def _broadcast_element(operand: Any, at: Any) -> Any:
    if not isinstance(operand, te.Tensor):
        return operand
    pairs = zip(at[len(at) - operand.ndim :], operand.shape, strict=True)
    return operand(*(0 if isinstance(n, tirx.IntImm) and n.value == 1 else i for i, n in pairs))
