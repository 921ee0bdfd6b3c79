"""argmax and argmin start from index -1 and the dtype's extreme finite value.

They keep that index if nothing beats it.
"""

import functools
from typing import Any

from tvm import tirx

from fuzz.fixes.kit import after, around_rule
from fuzz.fixes.legalize._helpers import (
    from_infinity,
    is_ieee_float,
    recomputed,
    register_from_infinity,
)

ENTRY = "567a4d"
FAULT = "include/tvm/topi/reduction.h", "MakeArgmaxReducer"


def searches_floats(builder: Any, call: Any) -> bool:
    return is_ieee_float(call.args[0].ty.dtype)


@around_rule("relax.argmax", "FLegalize", when=searches_floats)
@around_rule("relax.argmin", "FLegalize", when=searches_floats)
def search_from_infinity(legalize: Any, builder: Any, call: Any) -> Any:
    register_searches()
    return from_infinity(builder, legalize(builder, call))


@after("tvm.topi.cpp:argmax")
@after("tvm.topi.cpp:argmin")
def first_if_all_tie(index: Any, data: Any, *_: Any) -> Any:
    """Nothing beats the start only where every element equals it."""
    if not data.ndim:
        return index
    (found,) = index.op.body
    return recomputed(index, body=tirx.Max(found, tirx.const(0, index.dtype)))


@functools.cache
def register_searches() -> None:
    def combine(beats: Any, x: Any, y: Any) -> list[Any]:
        wins = tirx.Or(beats(x[1], y[1]), tirx.And(tirx.EQ(x[1], y[1]), tirx.LT(x[0], y[0])))
        return [tirx.Select(wins, x[0], y[0]), tirx.Select(beats(x[1], y[1]), x[1], y[1])]

    register_from_infinity(-1, functools.partial(combine, tirx.GT), indices=1)
    register_from_infinity(1, functools.partial(combine, tirx.LT), indices=1)
