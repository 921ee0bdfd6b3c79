"""`cache_index` puts its stages in a sequence inside the scope's own.

A later cache is placed by counting statements, so its write-back can come before its block.
"""

from typing import Any

from tvm import tirx

from fuzz.fixes.kit import after_in_place
from fuzz.fixes.schedule._editing import block_sref, in_sequence, replace_block, scope_sref

ENTRY = "387fd8"
FAULT = ("src/s_tir/schedule/primitive/cache_index.cc", "InsertIndexStage")


@after_in_place("tvm.s_tir.schedule.schedule:Schedule.cache_index")
def in_one_sequence(stages: Any, schedule: Any, block: Any, *_: Any, **__: Any) -> bool:
    scope = scope_sref(block_sref(schedule, block))
    parts = [*getattr(scope.stmt.body, "seq", ())]
    if is_nested := any(isinstance(each, tirx.SeqStmt) for each in parts):
        replace_block(schedule, scope, body=in_sequence(parts))
    return is_nested
