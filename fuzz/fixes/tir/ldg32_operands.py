"""With the ldg32 option, every guarded load becomes one instruction, whether it fits or not.

That instruction loads a float32 from global memory where its guard holds, and gives 0 elsewhere.
Another dtype does not compile, and the other branch of the if_then_else is lost.
"""

from typing import Any

import tvm
from tvm import tirx

from fuzz.fixes.codegen._kernels import calls, dtype_of
from fuzz.fixes.kit import before_pass, rewrite

ENTRY = "47bca5"
FAULT = "src/s_tir/transform/inject_ptx_ldg32.cc", "PTXRewriter::VisitStmt_(BufferStoreNode)"


@before_pass("tvm.s_tir.transform:InjectPTXLDG32")
def only_what_fits(func: Any, *_: Any) -> Any:
    return rewrite(func, tirx.BufferStore, _fitted)


def _fitted(store: Any) -> Any:
    if not calls(store.value, "prim.if_then_else"):
        return store
    guard, taken, other = store.value.args
    load = taken if isinstance(taken, tvm.ir.TensorLoad) else other
    if not isinstance(load, tvm.ir.TensorLoad) or isinstance(load.indices[0], tirx.Ramp):
        return store

    def storing(value: Any) -> Any:
        return tirx.BufferStore(store.buffer, value, store.indices)

    is_narrow = all(dtype_of(each.indices[0]) == "int32" for each in (load, store))
    if not (dtype_of(load) == "float32" and load.source.scope() == "global" and is_narrow):
        # The pass does not look into a binding.
        value = tirx.Var("guarded", store.value.ty)
        return tirx.SeqStmt([tirx.Bind(value, store.value), storing(value)])
    if not isinstance(taken, tvm.ir.TensorLoad):
        guard, other = tirx.Not(guard), taken
    elif isinstance(other, tirx.FloatImm) and other.value == 0:
        return store
    # Every thread still runs the instruction, as TVM means it to.
    register = tirx.decl_buffer((1,), "float32", "loaded", scope="local")
    zero = tirx.const(0, "float32")
    loading = tirx.BufferStore(register, tirx.if_then_else(guard, load, zero), [0])
    choice = tirx.IfThenElse(guard, storing(register[0]), _fitted(storing(other)))
    return tirx.SeqStmt([tirx.AllocBuffer(register), loading, choice])
