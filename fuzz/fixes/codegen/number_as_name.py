"""A variable whose name begins with a digit is declared under that name.

A symbolic extent that torch.export has fixed becomes a variable whose name is a number.
"""

from typing import Any

import tvm_ffi
from tvm import tirx

from fuzz.fixes.codegen._kernels import before_codegen

ENTRY = "b9062b"
FAULT = "src/target/source/codegen_source_base.cc", "CodeGenSourceBase::AllocVarID"


@before_codegen
def renamed(kernel: Any) -> Any:
    names = {
        old: tirx.Var(f"v{old.name}", old.ty) for old in kernel.params if old.name[:1].isdigit()
    }
    if not names:
        return kernel
    return tvm_ffi.structural_map(kernel, (tirx.Var, lambda var: names.get(var, var)))
