"""Relax accepts power of bfloat16, but the scalar pow does not count bfloat16 as a float."""

from typing import Any

from fuzz.fixes.kit import around
from fuzz.fixes.legalize._helpers import has_bfloat16, through_float32

ENTRY = "265a29"
FAULT = "src/tirx/op/op.cc", "pow"


@around("tvm.topi.cpp:power", when=has_bfloat16)
def power_in_float32(power: Any, base: Any, exponent: Any) -> Any:
    return through_float32(power, base, exponent)
