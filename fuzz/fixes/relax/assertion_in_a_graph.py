"""RewriteCUDAGraph takes an assertion for a kernel, and captures it, though it runs on the host.

The VM fails on the function that is made of it, which has no result.
"""

from typing import Any

import tvm
import tvm_ffi
from tvm import relax

from fuzz.fixes.kit import around_pass

ENTRY = "0e87e6"
FAULT = ("src/relax/transform/rewrite_cuda_graph.cc", "CUDAGraphRewritePlanner::VisitBinding_")


_ASSERTION = "relax.run.assert_op"
# The pass leaves the functions with this prefix outside a graph.
_DISGUISED = f"vm.builtin.{_ASSERTION}"


def _renamed(mod: Any, old: str, new: str) -> Any:
    def rename(each: Any) -> Any:
        return relax.ExternFunc(new) if each.global_symbol == old else each

    edited = mod
    for name, function in mod.functions_items():
        if isinstance(function, relax.Function):
            changed = tvm_ffi.structural_map(function, (relax.ExternFunc, rename))
            if not changed.same_as(function):
                edited = edited.clone()
                edited[name] = changed
    return edited


def _may_capture_one(mod: Any) -> bool:
    is_on = tvm.transform.PassContext.current().config.get("relax.backend.use_cuda_graph")
    return bool(is_on) and _renamed(mod, _ASSERTION, _DISGUISED) is not mod


@around_pass("tvm.relax.transform:RewriteCUDAGraph", when=_may_capture_one)
def as_a_builtin(run: Any, mod: Any) -> Any:
    return _renamed(run(_renamed(mod, _ASSERTION, _DISGUISED)), _DISGUISED, _ASSERTION)
