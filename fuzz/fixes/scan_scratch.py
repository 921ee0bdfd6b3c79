"""Gives each thread of a scan its own scratch variables.

`topi.gpu.scan` declares them `local`, but outside its kernels. So the host allocates them in
global memory, where all the threads of a launch race on them.
"""

from typing import Any

import tvm
import tvm_ffi
from tvm import te, tirx, topi


def is_needed() -> bool:
    with tvm.target.Target({"kind": "cuda", "arch": "sm_80"}):
        data = te.placeholder((1, 4), "int32")
        body = topi.gpu.scan.exclusive_scan(data).op.body
    return not _moved_into_kernels(body).same_as(body)


def apply() -> None:
    build = topi.gpu.scan.exclusive_scan_ir
    topi.gpu.scan.exclusive_scan_ir = lambda *args, **options: _moved_into_kernels(
        build(*args, **options)
    )


def _moved_into_kernels(body: Any) -> Any:
    def move(sequence: Any) -> Any:
        *declarations, kernel = sequence.seq
        is_kernel = isinstance(kernel, tirx.AttrStmt) and kernel.attr_key == "thread_extent"
        is_scratch = all(
            isinstance(each, tirx.AllocBuffer | tirx.DeclBuffer) and each.buffer.scope() == "local"
            for each in declarations
        )
        return _inside(kernel, declarations) if is_kernel and is_scratch else sequence

    if hasattr(tirx, "stmt_functor"):
        return tirx.stmt_functor.ir_transform(body, None, move, ["tirx.SeqStmt"])
    return tvm_ffi.structural_map(body, (tirx.SeqStmt, move))


def _inside(statement: Any, declarations: list[Any]) -> Any:
    if not isinstance(statement, tirx.AttrStmt):
        rest = statement.seq if isinstance(statement, tirx.SeqStmt) else [statement]
        return tirx.SeqStmt([*declarations, *rest])
    body = _inside(statement.body, declarations)
    return tirx.AttrStmt(statement.node, statement.attr_key, statement.value, body)
