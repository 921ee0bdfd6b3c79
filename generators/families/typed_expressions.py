"""Expressions of any dtype in TVMScript. Each is evaluated as it grows, so every step is exact."""

import math
import operator
from collections.abc import Callable, Sequence
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from generators import dtypes
from generators.arithmetic import Undefined, require
from generators.dtypes import FLOAT8, FLOATS, INTEGERS, NUMERIC, SIGNED
from generators.ops.draw import Choices

_NUMBERS = (*NUMERIC, *FLOAT8)
DTYPES = ("bool", *_NUMBERS)
_ATTEMPTS = 4
_CONSTANTS = (0, 1, 1, 2, 2, 3, 4, 5, 7, 8, 16, 31, 100, -1, -2, -3, -8)


class Typed(NamedTuple):
    text: str
    dtype: str
    # At each element of the result, as an int or a Fraction.
    values: Sequence[Any]


class _Form(NamedTuple):
    text: str
    dtypes: Sequence[str]
    compute: Callable[..., Any]
    is_condition: bool = False
    divides: bool = False


def _truncated(a: Fraction, b: Fraction) -> int:
    return math.trunc(Fraction(a) / b)


def _ceiling(a: int, b: int) -> int:
    require(b > 0 and abs(a) + b < 2**31, "TVM adds the divisor first")
    return -(-a // b)


_LOGICAL = (*INTEGERS, "bool")
_FORMS = (
    *[_Form("({} + {})", _NUMBERS, operator.add), _Form("({} - {})", _NUMBERS, operator.sub)] * 2,
    _Form("({} * {})", _NUMBERS, operator.mul),
    _Form("({} / {})", FLOATS, lambda a, b: Fraction(a) / b, divides=True),
    _Form("({} // {})", INTEGERS, operator.floordiv, divides=True),
    _Form("({} % {})", INTEGERS, operator.mod, divides=True),
    _Form("T.truncdiv({}, {})", INTEGERS, _truncated, divides=True),
    _Form("T.truncmod({}, {})", INTEGERS, lambda a, b: a - b * _truncated(a, b), divides=True),
    _Form("T.fmod({}, {})", FLOATS, lambda a, b: a - b * _truncated(a, b), divides=True),
    _Form("T.min({}, {})", _NUMBERS, min),
    _Form("T.max({}, {})", _NUMBERS, max),
    _Form("(-{})", (*SIGNED, *FLOATS), operator.neg),
    _Form("T.abs({})", NUMERIC, abs),
    _Form("({} & {})", _LOGICAL, operator.and_),
    _Form("({} | {})", _LOGICAL, operator.or_),
    _Form("({} ^ {})", _LOGICAL, operator.xor),
    _Form("(~{})", INTEGERS, operator.invert),
    _Form("T.And({}, {})", ["bool"], operator.and_),
    _Form("T.Or({}, {})", ["bool"], operator.or_),
    _Form("T.Not({})", ["bool"], operator.not_),
    _Form("T.popcount({})", ("uint32", "uint64"), int.bit_count),
    _Form("T.floor({})", FLOATS, math.floor),
    _Form("T.ceil({})", FLOATS, math.ceil),
    _Form("T.trunc({})", FLOATS, math.trunc),
    _Form("T.nearbyint({})", FLOATS, round),
    _Form("T.round({})", FLOATS, round),
    _Form("T.ceildiv({}, {})", ("int32", "int64"), _ceiling, divides=True),
    _Form("T.isnan({})", FLOATS, math.isnan, is_condition=True),
    _Form("T.isinf({})", FLOATS, math.isinf, is_condition=True),
    *(
        _Form(f"({{}} {sign} {{}})", _NUMBERS, getattr(operator, name), is_condition=True)
        for sign, name in {"<": "lt", "<=": "le", ">": "gt", "==": "eq", "!=": "ne"}.items()
    ),
)


def _bits(dtype: str) -> int:
    return 8 * dtypes.numpy_dtype(dtype).itemsize


def _wrapped(values: Sequence[int], dtype: str) -> list[int]:
    least = dtypes.limits(dtype)[0]
    return [(each - least) % 2 ** _bits(dtype) + least for each in values]


def typed(text: str, dtype: str, values: Sequence[Any]) -> Typed:
    """Raises `Undefined` where a signed type would overflow, or a float would round."""
    if dtype in dtypes.UNSIGNED:
        return Typed(text, dtype, _wrapped(values, dtype))
    least, greatest = dtypes.limits(dtype)
    require(least <= min(values) and max(values) <= greatest, "it overflows")
    if not dtypes.is_float(dtype):
        return Typed(text, dtype, [*map(int, values)])
    held = np.array(values, "float64").astype(dtypes.numpy_dtype(dtype)).astype("float64")
    exact = [*map(Fraction, held)]
    require(exact == list(values), "it rounds")
    return Typed(text, dtype, exact)


def cast(term: Typed, dtype: str) -> Typed:
    values = term.values
    if dtype == "bool":
        values = [each != 0 for each in values]
    elif dtype in INTEGERS and dtypes.is_float(term.dtype):
        values = [*map(math.trunc, values)]
        require(values == _wrapped(values, dtype), "C leaves the cast undefined")
    elif dtype in INTEGERS:
        values = _wrapped(values, dtype)
    return term if dtype == term.dtype else typed(f'T.Cast("{dtype}", {term.text})', dtype, values)


class TypedExpressions:
    def __init__(self, choices: Choices, leaves: Sequence[Typed], used: Sequence[str]) -> None:
        self.choices, self.leaves, self.used = choices, list(leaves), used

    def term(self, depth: int) -> Typed:
        """It always has a variable in it, so that Python computes none of it."""
        if depth <= 0:
            return self.choices.pick(self.leaves)
        first = self.term(depth - 1)
        for _ in range(_ATTEMPTS):
            try:
                return self.choices.weighted(_GROWTH)(self, first, depth - 1)
            except (Undefined, ZeroDivisionError):
                continue
        return first

    def _constant(self, like: Typed) -> Typed:
        dtype = like.dtype
        least, greatest = dtypes.limits(dtype)
        edges = (
            (0.5, -1.5, 0.25) if dtypes.is_float(dtype) else (least, greatest, greatest // 2 + 1)
        )
        fitting = [each for each in (*_CONSTANTS, *edges) if least <= each <= greatest]
        value = self.choices.pick(fitting)
        return typed(f"T.{dtype}({value})", dtype, [value] * len(like.values))

    def _partner(self, first: Typed, depth: int) -> Typed:
        if self.choices.chance(0.4):
            return self._constant(first)
        return cast(self.term(self.choices.between(0, depth)), first.dtype)

    def _applied(self, first: Typed, depth: int) -> Typed:
        form = self.choices.pick([each for each in _FORMS if first.dtype in each.dtypes])
        operands = [first, *(self._partner(first, depth) for _ in range(form.text.count("{}") - 1))]
        if self.choices.chance(0.25):
            operands.reverse()
        values = [*map(form.compute, *(each.values for each in operands))]
        text = form.text.format(*(each.text for each in operands))
        if form.divides:
            _require_a_plain_division(*operands)
        return typed(text, "bool" if form.is_condition else first.dtype, values)

    def _shifted(self, first: Typed, depth: int) -> Typed:
        require(first.dtype in INTEGERS, "only integers shift")
        most, dtype = _bits(first.dtype) - 1, first.dtype
        fixed = self.choices.pick((1, 2, 3, most // 2, most))
        by = Typed(f"T.{dtype}({fixed})", dtype, [fixed] * len(first.values))
        if self.choices.chance(0.3):
            other = cast(self.term(depth // 2), dtype)
            by = Typed(f"({other.text} & T.{dtype}(3))", dtype, [n & 3 for n in other.values])
        sign, shift = self.choices.pick(((">>", operator.rshift), ("<<", operator.lshift)))
        require(sign == ">>" or min(first.values) >= 0, "C leaves the shift undefined")
        values = [*map(shift, first.values, by.values)]
        return typed(f"({first.text} {sign} {by.text})", dtype, values)

    def _selected(self, first: Typed, depth: int) -> Typed:
        condition, other = cast(self.term(depth), "bool"), self._partner(first, depth // 2)
        name = self.choices.pick(("Select", "if_then_else"))
        values = zip(condition.values, first.values, other.values, strict=True)
        text = f"T.{name}({condition.text}, {first.text}, {other.text})"
        return Typed(text, first.dtype, [yes if which else no for which, yes, no in values])

    def _cast(self, first: Typed, depth: int) -> Typed:
        return cast(first, self.choices.pick(self.used))

    def _reinterpreted(self, first: Typed, depth: int) -> Typed:
        """From a float, only where it is not zero, whose sign a simplifier need not keep."""
        require(first.dtype in INTEGERS or (first.dtype in FLOATS and all(first.values)), "a zero")
        dtype = f"{self.choices.pick(('int', 'uint'))}{_bits(first.dtype)}"
        working = dtypes.working_dtype(first.dtype)
        held = np.array(first.values, working).astype(dtypes.numpy_dtype(first.dtype))
        return Typed(f'T.reinterpret("{dtype}", {first.text})', dtype, held.view(dtype).tolist())


def _require_a_plain_division(dividend: Typed, divisor: Typed) -> None:
    """Fast math divides exactly only by a power of two, and C overflows on the least over -1."""
    least = dtypes.limits(dividend.dtype)[0]
    require((least, -1) not in zip(dividend.values, divisor.values, strict=True), "it overflows")
    if dtypes.is_float(divisor.dtype):
        require(all(abs(math.frexp(each)[0]) == 0.5 for each in divisor.values), "it rounds")


_GROWTH = {
    TypedExpressions._applied: 14,
    TypedExpressions._cast: 4,
    TypedExpressions._shifted: 2,
    TypedExpressions._selected: 2,
    TypedExpressions._reinterpreted: 1,
}
