"""The CUDA rules name half-precision functions that CUDA does not have (apache/tvm#17963).

They put an `h` before each name, but there is no `hcosh`, `hfmod`, `hsinh` or `hnearbyint`.
"""

from typing import Any

from fuzz.fixes.codegen._half_rules import call_through_float32, is_half_call
from fuzz.fixes.kit import around_rule

ENTRY = "c3a972"
FAULT = "src/backend/cuda/codegen/intrin_rule_cuda.cc", "CUDAMath"


def in_float32(_: Any, call: Any) -> Any:
    return call_through_float32(call)


for name in ("cosh", "fmod", "nearbyint", "sinh"):
    around_rule(f"tirx.{name}", "cuda.FLowerIntrinsic", when=is_half_call)(in_float32)
