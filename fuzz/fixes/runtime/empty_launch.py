"""The runtime turns a launch extent of 0 into 1 (apache/tvm#20278).

So a kernel runs on tensors with no elements, whose pointers are null.
"""

from typing import Any

import tvm
from tvm import tirx

from fuzz.fixes.kit import after_pass, rewrite

ENTRY = "894c99"
FAULT = "src/runtime/thread_storage_scope.h", "LaunchParamConfig::Extract"


@after_pass("tvm.tirx.transform:SplitHostDevice", of=tvm.IRModule)
def launched_unless_empty(mod: Any) -> Any:
    kernels = {
        str(func.attrs["global_symbol"]): func
        for func in mod.functions.values()
        if "tirx.kernel_launch_params" in func.attrs
    }

    def guard(statement: Any) -> Any:
        # A launch is a call with the kernel's name, its arguments, and then its launch parameters.
        name, *arguments = getattr(statement.value, "args", None) or [None]
        kernel = kernels.get(getattr(name, "value", ""))
        if kernel is None:
            return statement
        tags = kernel.attrs["tirx.kernel_launch_params"]
        conditions = [
            extent > 0
            for tag, extent in zip(tags, arguments[len(kernel.params) :], strict=False)
            if "Idx." in tag and not (isinstance(extent, tirx.IntImm) and extent.value > 0)
        ]
        return tirx.IfThenElse(tirx.all(*conditions), statement, None) if conditions else statement

    for name, func in mod.functions_items() if kernels else ():
        if isinstance(func, tirx.PrimFunc) and "tirx.kernel_launch_params" not in func.attrs:
            guarded = rewrite(func, tirx.Evaluate, guard)
            if guarded is not func:
                mod = mod.clone()
                mod[name] = guarded
    return mod
