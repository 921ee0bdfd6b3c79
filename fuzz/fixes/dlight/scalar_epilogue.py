"""`rfactor` takes any block that has no loop around it for its own (apache/tvm#20061).

So dlight's Reduction fails on a reduction to a scalar that has an epilogue, such as a mean.
"""

from typing import Any

from fuzz.fixes.kit import around

ENTRY = "45f97c"
FAULT = "src/s_tir/schedule/primitive/reduction.cc", "BlockReplacer::VisitStmt_"


@around(
    "tvm.s_tir.dlight.gpu.reduction:Reduction._sch_inner_reduction",
    when=lambda rule, sch, target, block, factor, epilogue, *_: (
        epilogue and not sch.get_loops(epilogue.block_rv)
    ),
)
def under_a_unit_loop(
    schedule: Any, rule: Any, sch: Any, target: Any, block: Any, *rest: Any
) -> Any:
    for epilogue in sch.get_consumers(block):
        sch.add_unit_loop(epilogue)
    return schedule(rule, sch, target, block, *rest)
