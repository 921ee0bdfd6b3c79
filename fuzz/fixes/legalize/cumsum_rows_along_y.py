"""The GPU cumsum gives each row a block along the grid's y axis, which holds at most 65,535."""

from typing import Any

import tvm
from tvm import relax, tirx
from tvm.relax.backend import gpu_generic

from fuzz.fixes.kit import after_pass, rewrite
from fuzz.fixes.legalize._helpers import constant_of
from fuzz.fixes.relax._bindings import bound_values, is_relax_call, rebound

ENTRY = "472a6c"
FAULT = "python/tvm/relax/backend/gpu_generic/cumsum.py", "gpu_2d_continuous_cumsum"
MOST_ROWS = 65535


@after_pass("tvm.relax.backend.dispatch_sort_scan:DispatchSortScan", of=tvm.IRModule)
def with_rows_along_x(mod: Any, *_: Any, **__: Any) -> Any:
    kernels = {name for name in mod.get_global_vars() if name.name_hint.startswith(FAULT[1])}
    if not kernels:
        return mod
    builder, symbolic, changed = relax.BlockBuilder(mod.clone()), set(), False

    def by_a_thread_a_row(emitter: Any, call: Any) -> Any:
        """TVM's own kernel for other axes, where that many rows are sure to fill the card."""
        (data,), shape = call.args[1].fields, call.ty.shape
        kernel = gpu_generic.gpu_3d_axis_1_cumsum(
            in_dtype=str(data.ty.dtype), out_dtype=str(call.ty.dtype)
        )
        deep = relax.ShapeExpr([*shape.values, 1])
        sums = relax.call_tir(
            builder.add_func(kernel, "cumsum_of_many_rows"),
            emitter.emit(_viewed(data, deep)),
            relax.TensorType(deep, call.ty.dtype, vdevice=call.ty.vdevice),
        )
        return _viewed(emitter.emit(sums), shape)

    for name, function in mod.functions_items():
        values = bound_values(function) if isinstance(function, relax.Function) else {}
        makers = {}
        for variable, call in values.items():
            if is_relax_call(call, "call_tir") and call.args[0] in kernels:
                if (rows := constant_of(call.ty.shape[0])) is None:
                    symbolic.add(call.args[0])
                elif rows > MOST_ROWS:
                    makers[variable], changed = by_a_thread_a_row, True
        if makers:
            builder.update_func(name, rebound(function, makers))
    for name in symbolic:
        builder.update_func(name, rewrite(mod[name], tirx.For, on_one_grid_axis))
    return builder.get() if changed or symbolic else mod


def _viewed(tensor: Any, shape: Any) -> Any:
    kind = relax.TensorType(shape, tensor.ty.dtype, vdevice=tensor.ty.vdevice)
    return relax.call_pure_packed("vm.builtin.reshape", tensor, shape, ty_args=kind)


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
