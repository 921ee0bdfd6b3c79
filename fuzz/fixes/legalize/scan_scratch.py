"""The GPU scan declares each thread's scratch variables outside its kernels.

So the host allocates them in global memory, where all the threads of a launch race on them.
"""

from typing import Any

from tvm import tirx

from fuzz.fixes.kit import after, rewrite

ENTRY = "e17ef6"
FAULT = "python/tvm/topi/gpu/scan.py", "exclusive_scan_ir"


@after("tvm.topi.gpu.scan:exclusive_scan_ir")
def moved_into_kernels(body: Any, *_: Any, **__: Any) -> Any:
    def move(sequence: Any) -> Any:
        *declarations, kernel = sequence.seq
        is_kernel = isinstance(kernel, tirx.AttrStmt) and kernel.attr_key == "thread_extent"
        is_scratch = all(
            isinstance(each, tirx.AllocBuffer | tirx.DeclBuffer) and each.buffer.scope() == "local"
            for each in declarations
        )
        return _inside(kernel, declarations) if is_kernel and is_scratch else sequence

    return rewrite(body, tirx.SeqStmt, move)


def _inside(statement: Any, declarations: list[Any]) -> Any:
    if not isinstance(statement, tirx.AttrStmt):
        rest = statement.seq if isinstance(statement, tirx.SeqStmt) else [statement]
        return tirx.SeqStmt([*declarations, *rest])
    body = _inside(statement.body, declarations)
    return tirx.AttrStmt(statement.node, statement.attr_key, statement.value, body)
