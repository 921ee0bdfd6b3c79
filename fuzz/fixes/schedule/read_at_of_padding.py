"""read_at copies the region that a padded read spans, with no guard.

So it reads outside the source. write_at makes its copy in the same way.
"""

from typing import Any

from tvm import sym, tirx
from tvm.ir import Range

from fuzz.fixes.kit import after_in_place, nodes, rewrite
from fuzz.fixes.schedule._editing import conjunction, replace_block

ENTRY = "98954e"
FAULT = "src/s_tir/schedule/primitive/read_write_at.cc", "ReadWriteAtImpl::MakeSBlock"


@after_in_place("tvm.s_tir.schedule.schedule:Schedule.read_at")
@after_in_place("tvm.s_tir.schedule.schedule:Schedule.write_at")
def within_the_buffer(copy: Any, schedule: Any, *_: Any, **__: Any) -> bool:
    sref, analyzer = schedule.get_sref(copy), sym.Analyzer()
    block = sref.stmt
    for axis in block.iter_vars:
        analyzer.bind(axis.var, axis.dom)
    for loop in reversed(nodes(block.body, tirx.For)):
        analyzer.bind(loop.loop_var, Range.from_min_extent(loop.min, loop.extent))
    (store,) = nodes(block.body, tirx.BufferStore)
    bounds = [
        bound
        for index, extent in zip(store.indices, store.buffer.shape, strict=True)
        for bound in (index >= 0, index < extent)
        if not analyzer.can_prove(bound)
    ]
    if not bounds:
        return False
    guarded = tirx.IfThenElse(conjunction(bounds), store, None)
    body = rewrite(block.body, tirx.BufferStore, lambda _: guarded)
    # LowerAutoCopy knows only bare copies.
    notes = {key: value for key, value in block.annotations.items() if key != "auto_copy"}
    replace_block(schedule, sref, body=body, annotations=notes)
    return True
