"""The runtime cannot pass a half-precision or narrow scalar to a kernel (apache/tvm#13532).

CommonSubexprElim makes one when it hoists an expression out of the kernels that share it, such as
the number of elements that a mean divides by.
"""

from typing import Any

import tvm
import tvm_ffi
from tvm import tirx

from fuzz.fixes.codegen._kernels import all_of, dtype_of, replace_in
from fuzz.fixes.kit import before_pass

ENTRY = "596c40"
FAULT = "src/runtime/pack_args.h", "GetArgConvertCode"


_PASSABLE = ("", "int32", "uint32", "int64", "float32", "float64")


@before_pass("tvm.tirx.transform:SplitHostDevice")
def computed_in_each_kernel(func: Any) -> Any:
    values: dict[Any, Any] = {}

    def inlined(node: Any) -> Any:
        return tvm_ffi.structural_map(node, (tirx.Var, lambda var: values.get(var, var)))

    def on_host(node: Any) -> Any:
        if isinstance(node, tirx.AttrStmt):
            return tvm_ffi.WalkResult.SKIP if node.attr_key == "thread_extent" else None
        if dtype_of(node.var) not in _PASSABLE and not all_of(
            node.value, (tvm.ir.TensorLoad, tvm.ir.Call)
        ):
            values[node.var] = inlined(node.value)
        return None

    if "target" not in func.attrs or func.attrs["target"].kind.name != "cuda":
        return func
    tvm_ffi.structural_walk(func.body, ((tirx.AttrStmt, tirx.Bind), on_host), order="pre")
    if not values:
        return func
    unbound = replace_in(
        func, (tirx.Bind, lambda each: tirx.Evaluate(0) if each.var in values else each)
    )
    return unbound.with_body(inlined(unbound.body))
