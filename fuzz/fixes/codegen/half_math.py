"""acosh and its kin have no CUDA rule, and the default rule covers only float32 and float64."""

from typing import Any

from fuzz.fixes.codegen._half_rules import call_through_float32, is_half_call
from fuzz.fixes.kit import around_rule

ENTRY = "e953eb"
FAULT = "src/target/intrin_rule.h", "FloatSuffix"


def in_float32(_: Any, call: Any) -> Any:
    return call_through_float32(call)


for name in ("acos", "acosh", "asin", "asinh", "atan2", "atanh"):
    around_rule(f"tirx.{name}", "cuda.FLowerIntrinsic", when=is_half_call)(in_float32)
