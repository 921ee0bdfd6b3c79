"""VerifyMemory aborts on a PrimFunc that has no `target` attribute (apache/tvm#19382)."""

import tvm
from tvm import tirx

verify_memory = tirx.transform.VerifyMemory


@tirx.transform.prim_func_pass(opt_level=0, name="VerifyMemory")
def require_target(func, mod, context):
    if "target" not in func.attrs:
        raise tvm.error.InternalError("VerifyMemory: Require the target attribute")
    return func


tirx.transform.VerifyMemory = lambda: tvm.transform.Sequential([require_target, verify_memory()])
