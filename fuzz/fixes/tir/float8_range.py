"""Where float8 is emulated, its conversions treat every value as a normal one (apache/tvm#20315).

The exponent's bias is added to a zero too, so 0 becomes a small number. Subnormal numbers,
infinities and NaN go wrong as well, in both directions.
"""

import math
from typing import Any, NamedTuple

import tvm
from tvm import tirx

from fuzz.fixes.codegen._kernels import (
    bits_of,
    calls,
    constant_like,
    dtype_of,
    element_of,
    replace_in,
    with_lanes_of,
)
from fuzz.fixes.kit import after_pass

ENTRY = "f82c4d"
FAULT = "src/tirx/transform/dtype_conversion.cc", "DTypeConversion"


class _Format(NamedTuple):
    # The spacing of the subnormal numbers, and how many there are with zero.
    step: float
    subnormals: int
    largest: float
    largest_code: int


_FORMATS = {
    "float8_e4m3fn": _Format(2.0**-9, 8, 448.0, 0x7E),
    "float8_e5m2": _Format(2.0**-16, 4, 57344.0, 0x7B),
}
_NAN_CODE = 0x7F


@after_pass("tvm.tirx.transform:FP8ComputeLegalize")
def over_the_whole_range(func: Any, *_: Any) -> Any:
    return replace_in(func, (tvm.ir.Call, _conversion))


def _conversion(call: Any) -> Any:
    if not calls(call, "tirx.reinterpret"):
        return call
    (fields,) = call.args
    if element_of(call) in _FORMATS and calls(fields, "prim.if_then_else"):
        source = _source_of(fields.args[2])
        return (
            call if source is None or element_of(source) != "float32" else _narrowed(source, call)
        )
    source = _source_of(fields) if element_of(call) == "float32" else None
    return call if source is None or element_of(source) not in _FORMATS else _widened(source, call)


def _source_of(fields: Any) -> Any:
    """What `mantissa | exponent | sign` was converted from, as the sign shows."""
    if not (isinstance(fields, tirx.BitwiseOr) and isinstance(fields.b, tirx.LShift)):
        return None
    sign = fields.b.a
    if not (isinstance(sign, tirx.Cast) and isinstance(sign.value, tirx.RShift)):
        return None
    bits = sign.value.a
    bits = bits.a if isinstance(bits, tirx.Add) else bits  # It may have been rounded.
    return bits.args[0] if calls(bits, "tirx.reinterpret") else None


def _widened(source: Any, usual: Any) -> Any:
    form = _FORMATS[element_of(source)]
    bits = bits_of(source).astype(with_lanes_of(source, "int32"))
    code = bits & constant_like(bits, 0x7F)
    is_infinite = tirx.EQ(code, constant_like(code, 0x7C))  # Only e5m2 has no number there.
    special = tirx.Select(
        is_infinite, *(constant_like(usual, each) for each in (math.inf, math.nan))
    )
    is_small = code < form.subnormals
    size = tirx.Select(is_small, code.astype(dtype_of(usual)) * form.step, special)
    sign = (bits >> 7 << 31).astype(with_lanes_of(source, "uint32"))
    signed = tirx.reinterpret(dtype_of(usual), bits_of(size) | sign)
    return tirx.Select(tirx.Or(is_small, code > form.largest_code), signed, usual)


def _narrowed(source: Any, usual: Any) -> Any:
    """It saturates, as CUDA's own conversion does."""
    form, size, wide = (
        _FORMATS[element_of(usual)],
        tirx.abs(source),
        with_lanes_of(source, "uint32"),
    )
    bits, is_small = bits_of(source), size < form.step * form.subnormals
    is_nan = bits & constant_like(bits, 0x7FFFFFFF) > constant_like(bits, 0x7F800000)
    special = tirx.Select(
        is_nan, *(constant_like(bits, each) for each in (_NAN_CODE, form.largest_code))
    )
    code = tirx.Select(is_small, tirx.nearbyint(size * (1 / form.step)).astype(wide), special)
    signed = (code | bits >> 31 << 7).astype(dtype_of(usual.args[0]))
    is_normal = tirx.And(size >= form.step * form.subnormals, size <= form.largest)
    return tirx.reinterpret(dtype_of(usual), tirx.Select(is_normal, usual.args[0], signed))
