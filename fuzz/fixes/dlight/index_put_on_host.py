"""index_put has only a definition for CPUs, and neither dlight nor MetaSchedule schedules it.

Its loops run on the host, over device pointers.
"""

from typing import Any

from tvm import s_tir, tirx

from fuzz.fixes.dlight._rules import on_threads
from fuzz.fixes.kit import after, after_pass, nodes, rewrite
from fuzz.fixes.tir._sblocks import BufferRead, sblocks

ENTRY = "262e3a"
FAULT = "python/tvm/topi/index_put.py", "index_put"


@after("tvm.s_tir.dlight.gpu.fallback:Fallback.apply")
def in_fallback(schedule: Any, rule: Any, func: Any, target: Any, *_: Any) -> Any:
    if schedule is not None or (bound := _in_kernels(func, target)) is func:
        return schedule
    return s_tir.Schedule(bound)


@after_pass("tvm.tirx.transform:BindTarget")
def after_other_schedules(func: Any, *_: Any) -> Any:
    return _in_kernels(func, func.attrs.get("target"))


def _in_kernels(func: Any, target: Any) -> Any:
    if not isinstance(func.body, sblocks.SBlockRealize) or target is None:
        return func
    if "index_put" not in func.body.block.name_hint or "gpu" not in target.keys:
        return func

    def kernel(loop: Any) -> Any:
        if loop.kind != tirx.ForKind.PARALLEL:
            return loop
        stores = nodes(loop.body, tirx.BufferStore)
        if not any(nodes(index, BufferRead) for store in stores for index in store.indices):
            return on_threads([loop], loop.body, target)
        # Indices may repeat, so the updates are made in order.
        serial = tirx.For(loop.loop_var, loop.min, loop.extent, tirx.ForKind.SERIAL, loop.body)
        return on_threads([], serial, target)

    return rewrite(func, tirx.For, kernel)
