"""Where outputs share an input, as in a grouped convolution, the Reduction rule puts a spatial loop
inside the loop that is reduced across threads. LowerCrossThreadReduction needs that one innermost.
"""

from typing import Any

from fuzz.fixes.kit import around

ENTRY = "3f0f39"
FAULT = "python/tvm/s_tir/dlight/gpu/reduction.py", "Reduction._sch_inner_reduction"


@around(
    "tvm.s_tir.dlight.gpu.reduction:Reduction._sch_inner_reduction",
    when=lambda rule, sch, target, block, sharing_outputs, *_: sharing_outputs,
)
def threads_innermost(
    schedule: Any, rule: Any, sch: Any, target: Any, block: Any, *rest: Any
) -> None:
    schedule(rule, sch, target, block, *rest)
    *_, threads, spatial = sch.get_loops(block)
    if sch.get(threads).thread_binding is not None:
        sch.reorder(spatial, threads)
