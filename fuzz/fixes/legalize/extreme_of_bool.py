"""max and min have no initial value for bool."""

from typing import Any

from tvm import topi

from fuzz.fixes.kit import around

ENTRY = "0c99d4"
FAULT = "src/tirx/op/op.cc", "min_value"


@around("tvm.topi.cpp:max", when=lambda data, *_: str(data.dtype) == "bool")
def as_any(usual: Any, *arguments: Any) -> Any:
    return topi.any(*arguments)


@around("tvm.topi.cpp:min", when=lambda data, *_: str(data.dtype) == "bool")
def as_all(usual: Any, *arguments: Any) -> Any:
    return topi.all(*arguments)
