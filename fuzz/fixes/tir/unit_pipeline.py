"""InjectSoftwarePipeline loses track of the fragments of a pipelined loop of one iteration.

The int8 tensor-core schedule asks for one, so no int8 product past 64 in every direction compiles.
0.25 is right.
"""

from typing import Any

from tvm import tirx

from fuzz.fixes.kit import before_pass, nodes, rewrite
from fuzz.fixes.tir._sblocks import is_literally

ENTRY = "f6f7a3"
FAULT = "src/s_tir/transform/inject_software_pipeline.cc", "PipelineOpaqueAccessRewriter"

_ANNOTATIONS = ("software_pipeline_order", "software_pipeline_stage")


@before_pass("tvm.s_tir.transform:InjectSoftwarePipeline")
def unpipelined(func: Any) -> Any:
    """An outer loop's stages count those of an inner one, so its pipeline goes too."""
    pipelined = [loop for loop in nodes(func, tirx.For) if _ANNOTATIONS[0] in loop.annotations]
    has_unit = any(is_literally(loop.extent, 1) for loop in pipelined)
    return rewrite(func, tirx.For, _plain) if has_unit and "wmma." in func.script() else func


def _plain(loop: Any) -> Any:
    if _ANNOTATIONS[0] not in loop.annotations:
        return loop
    kept = {key: value for key, value in loop.annotations.items() if key not in _ANNOTATIONS}
    return tirx.For(
        loop.loop_var, loop.min, loop.extent, loop.kind, loop.body, loop.thread_binding, kept
    )
