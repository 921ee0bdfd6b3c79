"""Relax's operators before legalisation. Their meanings are the rows of the operator table."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from generators import dtypes
from generators.arithmetic import Arithmetic, Undefined, Value
from generators.ops import OPS
from oracles.simulator.faults import Unmodelled

# An attribute that a row does not take must be absent, or have a value that changes nothing.
_HARMLESS: dict[str, Callable[[Any, dict[str, Any]], bool]] = {
    "out_layout": lambda value, attrs: value == attrs["layout"],
    "kernel_layout": lambda value, attrs: (
        value
        in (f"OI{attrs['layout'][2:]}", f"IO{attrs['layout'][2:]}", f"{attrs['layout'][1:-1]}IO")
    ),
    "count_include_pad": lambda value, attrs: not value,
    **dict.fromkeys(("roi", "extrapolation_value", "assume_inbound"), lambda value, attrs: True),
}
# From the order of Relax's operands to that of the row's.
_ORDER: dict[str, Callable[..., Sequence[Any]]] = {
    "where": lambda condition, x, y: (x, y, condition),
    "index_put": lambda x, indices, values: (x, values, indices),
}
# What the importer makes to compute shapes and constants with. The table has no rows for them.
_WITHOUT_ROWS: dict[str, Callable[..., Any]] = {
    "shape_of": lambda x: x.shape,
    "shape_to_tensor": lambda shape: np.array(shape, "int64"),
    "tensor_to_shape": lambda x: tuple(x.tolist()),
    "arange": lambda *limits, dtype: np.arange(*limits).astype(dtype),
    "full": lambda shape, x, dtype: np.full(shape, x, dtype or x.dtype),
    "ones": np.ones,
    "zeros": np.zeros,
    "eye": lambda n, m, k, dtype: np.eye(n, m, k, dtype),
    "size": lambda x: np.array(x.size, "int64"),
    "ewise_fma": lambda a, b, c: a * b + c,
    "no_grad": lambda x: x,
    "hint_on_device": lambda x, **device: x,
    "collapse_sum_like": lambda x, like: apply(
        "collapse_sum_to", [x, like.shape], {}, Arithmetic()
    ),
    "cross_entropy_with_logits": lambda x, y: -(x * y).sum() / (len(x) if x.ndim > 1 else 1),
    "quantize": lambda x, scale, zero, axis, out_dtype: np.clip(
        np.rint(x / _on(axis, scale, x)) + _on(axis, zero, x), *dtypes.limits(out_dtype)
    ).astype(out_dtype),
    "dequantize": lambda x, scale, zero, axis, out_dtype: (
        (x.astype(float) - _on(axis, zero, x)) * _on(axis, scale, x)
    ).astype(out_dtype),
    "full_like": lambda like, x, dtype: np.full_like(like, x, dtype),
    "dynamic_strided_slice": lambda x, *limits: x[tuple(map(slice, *limits))],
}
# Only their legalised forms say where these round.
_ROUNDING = (
    "ewise_fma",
    "collapse_sum_like",
    "cross_entropy_with_logits",
    "quantize",
    "dequantize",
)


def apply(
    operator: str, arguments: Sequence[Any], attrs: dict[str, Any], arithmetic: Arithmetic
) -> Any:
    """Tensors are arrays, and shapes and tuples are tuples."""
    name = operator.rpartition(".")[2]
    may_round = name in _ROUNDING or (name == "arange" and dtypes.is_float(attrs["dtype"]))
    if may_round and type(arithmetic) is not Arithmetic:
        raise Unmodelled(f"the error of {operator}")
    if name in _WITHOUT_ROWS:
        arithmetic.steps += may_round
        return _WITHOUT_ROWS[name](*arguments, **attrs)
    if name not in OPS:
        raise Unmodelled(f"the operator {operator}")
    row, operands, others = OPS[name], list[Any](), list[Any]()
    for argument in _ORDER[name](*arguments) if name in _ORDER else arguments:
        parts = argument if isinstance(argument, tuple) and argument else (argument,)
        # A pass may give an operator that has no attributes a plain number for a tensor.
        is_number = isinstance(argument, np.generic) and not row.attribute_types
        if is_number or isinstance(parts[0], np.ndarray):
            operands += map(np.asarray, parts)
        else:
            others.append(argument)
    attrs = {key.removeprefix("data_"): value for key, value in attrs.items()}
    if name == "one_hot":
        attrs["dtype"], others = others[0].dtype.name, [_whole(each) for each in others]
    # What the call gives as arguments, a row takes as attributes, in the same order.
    missing = [key for key in row.attribute_types if key not in attrs]
    attrs |= dict.fromkeys(missing) | dict(zip(missing, others, strict=False))
    if name == "strided_slice":
        attrs["strides"] = attrs["strides"] or (1,) * len(attrs["axes"])
    for key, value in attrs.items():
        is_taken = key in row.attribute_types or value is None
        if not (is_taken or (key in _HARMLESS and _HARMLESS[key](value, attrs))):
            raise Unmodelled(f"{operator} with {key}={value!r}")
    taken = {key: _plain(attrs[key]) for key in row.attribute_types}
    try:
        results = row.apply([arithmetic.received(Value.of(a)) for a in operands], taken, arithmetic)
    except Undefined as error:
        raise Unmodelled(f"{operator} where {error}") from None
    return tuple(array.astype(dtypes.numpy_dtype(dtype)) for array, dtype in results)


def _on(axis: int, values: np.ndarray, x: np.ndarray) -> np.ndarray:
    """One value for all of `x`, or one for each place on its axis."""
    return values.reshape(-1, *[1] * (x.ndim - 1 - axis % x.ndim)) if values.ndim else values


def _whole(number: Any) -> Any:
    return int(number) if int(number) == number else number


def _plain(value: Any) -> Any:
    if isinstance(value, tuple):
        return list(map(_plain, value))
    return value.item() if isinstance(value, np.generic) else value
