"""A cast of a constant is folded to a literal of the new type, with no conversion of its value.

So it fails once a simplifier finds that a cast to bool is of 5, or that one to uint8 is of -1.
"""

from typing import Any

from tvm import tirx

from fuzz.fixes.codegen._kernels import constant_like, dtype_of, element_of, with_lanes_of
from fuzz.fixes.kit import rescue_pass, rewrite
from fuzz.fixes.tir._statements import with_functions

ENTRY = "a71c0a"
FAULT = "src/tirx/op/op.cc", "cast"

_SIMPLIFYING = {
    "s_tir": """CompactBufferAllocation HoistExpression HoistIfThenElse InjectVirtualThread
        LoopPartition RenormalizeSplitPattern StmtSimplify""",
    "tirx": """BF16ComputeLegalize FlattenBuffer LowerIntrin RemoveNoOp StmtSimplify UnrollLoop
        VectorizeLoop""",
}
_PASSES = [f"tvm.{at}.transform:{n}" for at, names in _SIMPLIFYING.items() for n in names.split()]
_OUTLYING = r"exceeds (range of bool|(min|max)imum of u?int)|negative for unsigned|uint from neg"


@rescue_pass(*_PASSES, error=_OUTLYING)
def with_values_in_range(run: Any, mod: Any) -> Any:
    return run(with_functions(mod, lambda function: rewrite(function, tirx.Cast, _converted)))


def _converted(cast: Any) -> Any:
    value, source, target = cast.value, element_of(cast.value), element_of(cast)
    if target == "bool":
        return tirx.NE(value, constant_like(value, 0))
    if not ("int" in source and "int" in target):
        return cast
    bits, is_signed = cast.ty.dtype.bits, target.startswith("int")
    if bits > value.ty.dtype.bits and is_signed >= source.startswith("int"):
        return cast
    wide = _as(value, "uint64" if source == "uint64" else "int64")
    if bits == 64:
        return tirx.reinterpret(dtype_of(cast), wide)
    low = _as(wide & constant_like(wide, 2**bits - 1), "int64")
    sign = constant_like(low, 2 ** (bits - 1) * is_signed)
    return _as((low ^ sign) - sign, target)


def _as(value: Any, element: str) -> Any:
    return (
        value if element_of(value) == element else tirx.Cast(with_lanes_of(value, element), value)
    )
