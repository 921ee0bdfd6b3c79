"""The GPU cumsum gives each row a block along the grid's y axis, which holds at most 65,535."""

from typing import Any

import tvm
from tvm import relax, tirx

from fuzz.fixes.kit import after_pass, rewrite
from fuzz.fixes.legalize._helpers import constant_of

ENTRY = "472a6c"
FAULT = "python/tvm/relax/backend/gpu_generic/cumsum.py", "gpu_2d_continuous_cumsum"
MOST_ROWS = 65535


@after_pass("tvm.relax.backend.dispatch_sort_scan:DispatchSortScan", of=tvm.IRModule)
def with_rows_along_x(mod: Any, *_: Any, **__: Any) -> Any:
    kernels = [name for name in mod.get_global_vars() if name.name_hint.startswith(FAULT[1])]
    for name in kernels:
        if any(rows is None or rows > MOST_ROWS for rows in row_counts(mod, name)):
            mod = mod.clone()
            mod[name] = rewrite(mod[name], tirx.For, on_one_grid_axis)
    return mod


def row_counts(mod: Any, kernel: Any) -> list[int | None]:
    found: list[Any] = []
    for function in mod.functions.values():
        if isinstance(function, relax.Function):
            relax.analysis.post_order_visit(function, found.append)
    calls = [each for each in found if isinstance(each, relax.Call) and each.args]
    return [constant_of(call.ty.shape[0]) for call in calls if call.args[0].same_as(kernel)]


def on_one_grid_axis(rows: Any) -> Any:
    if rows.thread_binding is None or rows.thread_binding.thread_tag != "blockIdx.y":
        return rows
    parts, block = rows.body, tirx.Var("block", "int64")

    def in_terms_of_block(var: Any) -> Any:
        if var.same_as(rows.loop_var):
            return block // parts.extent
        return block % parts.extent if var.same_as(parts.loop_var) else var

    body = rewrite(parts.body, tirx.Var, in_terms_of_block)
    count = rows.extent * parts.extent
    return tirx.For(block, parts.min, count, parts.kind, body, parts.thread_binding)
