"""LowerThreadAllreduce allows only one all-reduce into each buffer, but unrolling copies them.

It fails an assertion, or else never allocates the result of the later ones.
"""

from typing import Any

import tvm
from tvm import tirx

from fuzz.fixes.kit import before_pass, nodes, rewrite
from fuzz.fixes.tir._statements import is_intrinsic, with_values

ENTRY = "6bb79e"
FAULT = "src/s_tir/transform/lower_thread_allreduce.cc", "ThreadAllreduceBuilder::MakeAllreduce"


@before_pass("tvm.s_tir.transform:LowerThreadAllreduce")
def give_each_its_buffer(function: Any) -> Any:
    results = [each for node in nodes(function, tirx.Evaluate) for each in _results(node)]
    # For each buffer that is used again, one for each all-reduce so far.
    copies: dict[Any, list[Any]] = {each: [] for each in results}
    if len(copies) == len(results):
        return function

    def renamed(node: Any) -> Any:
        if isinstance(node, tvm.ir.TensorLoad):
            made = copies.get(node.source)
            return tirx.BufferLoad(made[-1], node.indices) if made else node
        fresh = {}
        for used in _results(node):
            made = (
                copies[used]
                if used in copies
                else next(each for each in copies.values() if used in set(each))
            )
            fresh[used] = tirx.Var(used.name, used.ty) if made else used
            made.append(fresh[used])
        return with_values(node, fresh) if fresh else node

    def allocated(node: Any) -> Any:
        more = [tirx.AllocBuffer(each) for each in copies.get(node.buffer, [])[1:]]
        return tirx.SeqStmt([node, *more]) if more else node

    function = rewrite(function, (tvm.ir.TensorLoad, tirx.Evaluate), renamed)
    return rewrite(function, tirx.AllocBuffer, allocated)


def _results(statement: Any) -> list[Any]:
    if not is_intrinsic(statement.value, "tvm_thread_allreduce"):
        return []
    count = int(statement.value.args[0])
    places = statement.value.args[count + 2 : 2 * count + 2]
    return [nodes(each, tvm.ir.TensorLoad)[-1].source for each in places]
