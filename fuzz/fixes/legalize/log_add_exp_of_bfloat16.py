"""Relax accepts log_add_exp of bfloat16, but the scalar logaddexp does not count it as a float."""

from typing import Any

from fuzz.fixes.kit import around
from fuzz.fixes.legalize._helpers import has_bfloat16, through_float32

ENTRY = "876cc8"
FAULT = "src/tirx/op/op.cc", "logaddexp"


@around("tvm.topi.cpp:log_add_exp", when=has_bfloat16)
def log_add_exp_in_float32(log_add_exp: Any, left: Any, right: Any) -> Any:
    return through_float32(log_add_exp, left, right)
