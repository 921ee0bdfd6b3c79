"""TVMScript prints a uint64 of 2**63 or more as `T.uint64(N)`, which its parser does not take."""

from typing import Any

from tvm import tirx

from fuzz.fixes.kit import around

ENTRY = "7d7f06"
FAULT = "python/tvm/tirx/script/builder/ir.py", "DtypeConstructor.__call__"


@around(
    "tvm.tirx.script.builder.ir:DtypeConstructor.__call__",
    when=lambda _, expr=None: isinstance(expr, int) and expr >= 2**63,
)
def as_a_constant(usual: Any, constructor: Any, expr: int) -> Any:
    return tirx.const(expr, constructor._dtype_str)
