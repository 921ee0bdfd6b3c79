"""RewriteCUDAGraph fetches all of a function's storage where the first of it was allocated.

If that is in a branch, what the other branch and the rest of the function use is never fetched.
"""

from typing import Any

import tvm_ffi
from tvm import relax

from fuzz.fixes.kit import after_pass

ENTRY = "7be30b"
FAULT = ("src/relax/transform/rewrite_cuda_graph.cc", "CUDAGraphRewritePlanner::Plan")


def _is_the_fetch(binding: Any) -> bool:
    callee = next(iter(getattr(binding.value, "args", ())), None)
    return getattr(callee, "global_symbol", "") == "vm.builtin.cuda_graph.get_cached_alloc"


@after_pass("tvm.relax.transform:RewriteCUDAGraph", of=relax.Function)
def fetched_first(function: Any) -> Any:
    found: list[Any] = []
    if any(_is_the_fetch(each) for block in function.body.blocks for each in block.bindings):
        return function

    def without_it(block: Any) -> Any:
        found.extend(own := [*filter(_is_the_fetch, block.bindings)])
        rest = [each for each in block.bindings if not _is_the_fetch(each)]
        return relax.BindingBlock(rest) if own else block

    body = tvm_ffi.structural_map(function.body, (relax.BindingBlock, without_it))
    if not found:
        return function
    whole = relax.SeqExpr([relax.BindingBlock(found), *body.blocks], body.body)
    return relax.Function(function.params, whole, function.ret_ty, function.is_pure, function.attrs)
