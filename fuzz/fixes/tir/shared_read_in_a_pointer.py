"""ThreadSync fails on a buffer that is declared over an address which reads shared memory."""

from typing import Any

import tvm
from tvm import tirx

from fuzz.fixes.kit import before_pass, nodes, rewrite

ENTRY = "e577e3"
FAULT = ("src/s_tir/transform/storage_access.cc", "StorageAccessVisitor")


@before_pass("tvm.s_tir.transform:ThreadSync")
def read_beforehand(function: Any, scope: str) -> Any:
    def edited(declaration: Any) -> Any:
        before: list[Any] = []

        def held(load: Any) -> Any:
            if load.source.scope() != scope or any(load.same_as(each) for each in addressed):
                return load
            # A buffer, because MergeSharedMemoryAllocations does not see the loads of a binding.
            buffer = tirx.decl_buffer((1,), load.ty.dtype, "held", scope="local", layout=None)
            before.extend([tirx.AllocBuffer(buffer), tirx.BufferStore(buffer, load, [0])])
            return tirx.BufferLoad(buffer, [0])

        calls = nodes(declaration.data, tvm.ir.Call)
        addressed = [each.args[0] for each in calls if each.op.name == "tirx.address_of"]
        data = rewrite(declaration.data, tvm.ir.TensorLoad, held)
        moved = tirx.DeclBuffer(declaration.buffer, data=data)
        return tirx.SeqStmt([*before, moved]) if before else declaration

    return rewrite(function, tirx.DeclBuffer, edited)
