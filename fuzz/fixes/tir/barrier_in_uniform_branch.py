"""ThreadSync takes every unmarked condition for one on which threads may diverge.

So it refuses a barrier under a condition that no thread's index enters, even in a kernel of one
thread.
"""

from typing import Any

from tvm import tirx

from fuzz.fixes.kit import before_pass, buffer_of, rewrite
from fuzz.fixes.tir._barriers import ThreadAxes, is_store, shared_storage
from fuzz.fixes.tir._statements import is_intrinsic, loads_and_stores

ENTRY = "cb4a10"
FAULT = "src/s_tir/transform/storage_access.cc", "IsThreadInvariant"


@before_pass("tvm.s_tir.transform:ThreadSync")
def mark_as_uniform(function: Any, scope: str) -> Any:
    shared = {each for each in shared_storage(function) if each.scope() == scope}

    def marked(branch: Any) -> Any:
        condition = branch.condition
        kinds = {is_store(each) for each in loads_and_stores(branch) if buffer_of(each) in shared}
        if len(kinds) < 2 or is_intrinsic(condition, "tvm_thread_invariant"):
            return branch
        if ThreadAxes(function).of(condition):
            return branch
        condition = tirx.call_intrin("bool", "tirx.tvm_thread_invariant", condition)
        return tirx.IfThenElse(condition, branch.then_case, branch.else_case)

    return rewrite(function, tirx.IfThenElse, marked) if shared else function
