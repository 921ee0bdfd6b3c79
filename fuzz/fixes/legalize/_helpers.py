"""What the fixes of operators share."""

import math
from collections.abc import Callable
from typing import Any

import tvm
import tvm_ffi
from tvm import te, tirx, topi

from fuzz.fixes.kit import rewrite

# An index that a slice gives to mean "as far as there is".
_UNBOUNDED = 2**31 - 1


def constant_of(value: Any) -> int | None:
    return int(value) if isinstance(value, int | tirx.IntImm) else None


def are_provably_equal(left: Any, right: Any) -> bool:
    return bool(tvm.sym.Analyzer().can_prove_equal(left, right))


def is_ieee_float(dtype: Any) -> bool:
    return str(dtype) in ("float16", "bfloat16", "float32", "float64")


def may_count_past_float16(x: Any, extents: Any) -> bool:
    counts: list[Any] = [*map(constant_of, extents)]
    return str(x.dtype) == "float16" and (None in counts or math.prod(counts) > 65504)


def recomputed(tensor: Any, *, shape: Any = None, body: Any = None) -> Any:
    """The last stage of a compute definition, with another shape or another body."""
    op = tensor.op
    extents = zip(op.axis, shape or tensor.shape, strict=True)
    axes = [tirx.IterVar((0, extent), axis.var, axis.iter_type) for axis, extent in extents]
    bodies = op.body if body is None else [body]
    return te._ffi_api.ComputeOp(op.name, op.tag, op.attrs, axes, bodies).output(0)


def has_bfloat16(*operands: Any) -> bool:
    return any(str(getattr(each, "dtype", "")) == "bfloat16" for each in map(_typed, operands))


def _typed(operand: Any) -> Any:
    return operand.ty if tvm.ir.is_prim_expr(operand) else operand


def through_float32(compute: Any, *operands: Any) -> Any:
    return topi.cast(compute(*(topi.cast(each, "float32") for each in operands)), "bfloat16")


def from_infinity(builder: Any, call_tir: Any) -> Any:
    """The call, whose kernel now has an infinity for each extreme finite value of its input."""
    if getattr(call_tir.op, "name", "") != "relax.call_tir":
        return call_tir
    name, operands = call_tir.args[:2]
    dtype = str(operands.fields[-1].ty.dtype)
    largest = tirx.max_value(dtype).value

    def widen(constant: Any) -> Any:
        is_extreme = abs(constant.value) == largest
        return tirx.FloatImm(dtype, constant.value * math.inf) if is_extreme else constant

    builder.update_func(name, rewrite(builder.get()[name], tirx.FloatImm, widen))
    return call_tir


def register_from_infinity(sign: int, combine: Callable[..., list[Any]], indices: int = 0) -> None:
    """`rfactor` and reductions across threads take only reducers that are known, start and all."""

    def start(values: Any) -> list[Any]:
        *places, value = (str(each.ty.dtype) for each in values)
        first = tirx.const(sign * math.inf if is_ieee_float(value) else 0, value)
        return [*(tirx.const(-1 if each.startswith("int") else 0, each) for each in places), first]

    tvm_ffi.get_global_func("s_tir.schedule.RegisterReducer")(indices + 1, combine, start)


def may_end_before_it_begins(begin: Any, end: Any, stride: Any, extent: Any) -> bool:
    """Of a slice along one axis, once its negative and outlying indices are resolved."""
    first, last, step, size = map(constant_of, (begin, end, stride, extent))
    if step is None:
        return True
    if None not in (first, last, size):
        start, stop, _ = slice(first, last, step).indices(size or 0)
        return (stop - start) * step < 0
    is_from_the_edge = first is not None and (
        first == (0 if step > 0 else -1) or first * step <= -_UNBOUNDED * abs(step)
    )
    is_to_the_edge = last is not None and last * step >= _UNBOUNDED * abs(step)
    if is_from_the_edge or is_to_the_edge or (step > 0 and are_provably_equal(end, extent)):
        return False
    if first is None or last is None:
        return not tvm.sym.Analyzer().can_prove((end - begin) * step >= 0)
    return (first < 0) != (last < 0) or (last - first) * step < 0
