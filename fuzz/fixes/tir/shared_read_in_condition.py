"""ThreadSync fails on an `if`, a `while` or a loop's extent that reads shared memory."""

from typing import Any

import tvm
from tvm import tirx

from fuzz.fixes.kit import before_pass, nodes, rewrite
from fuzz.fixes.tir._statements import is_intrinsic, with_fields

ENTRY = "4cc470"
FAULT = "src/s_tir/transform/storage_access.cc", "StorageAccessVisitor::VisitStmt_"


@before_pass("tvm.s_tir.transform:ThreadSync")
def read_beforehand(function: Any, scope: str) -> Any:
    def edited(node: Any) -> Any:
        value = node.extent if isinstance(node, tirx.For) else node.condition
        if all(load.source.scope() != scope for load in nodes(value, tvm.ir.TensorLoad)):
            return node
        # A buffer, because MergeSharedMemoryAllocations does not see the loads of a binding.
        held = tirx.decl_buffer((1,), value.ty.dtype, "held", scope="local", layout=None)
        read, again = tirx.BufferStore(held, value, [0]), tirx.BufferLoad(held, [0])
        if is_intrinsic(value, "tvm_thread_invariant"):
            again = tirx.call_intrin(value.ty.dtype, "tirx.tvm_thread_invariant", again)
        if isinstance(node, tirx.For):
            node = with_fields(node, extent=again)
        elif isinstance(node, tirx.IfThenElse):
            node = tirx.IfThenElse(again, node.then_case, node.else_case)
        else:
            body = rewrite(node.body, tirx.Continue, lambda jump: tirx.SeqStmt([read, jump]))
            node = tirx.While(again, tirx.SeqStmt([body, read]))
        return tirx.SeqStmt([tirx.AllocBuffer(held), read, node])

    if all(each.buffer.scope() != scope for each in nodes(function, tirx.AllocBuffer)):
        return function
    return rewrite(function, (tirx.IfThenElse, tirx.While, tirx.For), edited)
