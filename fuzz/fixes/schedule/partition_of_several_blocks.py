"""loop_partition segfaults on a loop that holds more than one block.

To name the parts it looks for one block, and takes whatever else it meets for a loop.
"""

from typing import Any

from tvm import tirx
from tvm.s_tir import SBlock, SBlockRealize

from fuzz.fixes.kit import around
from fuzz.fixes.schedule._editing import replace_statement, scope_sref, stages_in

ENTRY = "3fb181"
FAULT = "src/s_tir/schedule/primitive/loop_transformation.cc", "get_sblock_name"


def _several(schedule: Any, loop: Any, *_: Any, **__: Any) -> bool:
    return not isinstance(_innermost_body(schedule.get(loop)), SBlockRealize)


@around("tvm.s_tir.schedule.schedule:Schedule.loop_partition", when=_several)
def as_one_block(partition: Any, schedule: Any, loop: Any, *rest: Any, **options: Any) -> Any:
    body = _innermost_body(schedule.get(loop))
    name = next((each.block.name_hint for each, _ in stages_in(body)), "body")
    wrapper = SBlockRealize([], True, SBlock([], [], [], name, body))
    replace_statement(schedule, scope_sref(schedule.get_sref(loop)), body, wrapper)
    parts = [loop]
    try:
        parts = partition(schedule, loop, *rest, **options)
    finally:
        for part in parts:
            wrapper = _innermost_body(schedule.get(part))
            scope = scope_sref(schedule.get_sref(part))
            replace_statement(schedule, scope, wrapper, wrapper.block.body)
    return parts


def _innermost_body(statement: Any) -> Any:
    return _innermost_body(statement.body) if isinstance(statement, tirx.For) else statement
