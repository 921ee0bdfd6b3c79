"""merge joins loops although one reads what the other wrote in an earlier turn.

PlanAndUpdateBufferAllocationLocation looks for no such dependence between spatial blocks, and
allocates the buffer afresh in each turn. reverse_compute_at leaves such a read too, where it has to
round a consumer's region up to a box.
"""

from collections.abc import Iterator

from fuzz.fixes.scene import Scene
from oracles.interpreter.ir import Node

ENTRY = "d4f306"
FAULT = "src/s_tir/analysis/sblock_buffer_access_lca_detector.cc", "LCADetector"
STEPS = ("PlanAndUpdateBufferAllocationLocation",)


def holds(scene: Scene) -> bool:
    allocated = {buffer for block in scene.nodes("SBlock") for buffer in block.alloc_buffers}
    return any(
        buffer is same and writer is not reader and buffer in allocated and written != read
        for loop in filter(_is_joined, scene.nodes("For"))
        for writer, buffer, written in _accesses(loop, "BufferStore")
        for reader, same, read in _accesses(loop, "TensorLoad")
    )


def _is_joined(loop: Node) -> bool:
    """merge names its loop so, and such a box changes its size from turn to turn."""
    extents = (each.extent for each in loop.body.walk() if each.tag == "For")
    return "_m" in loop.loop_var.name or any(loop.loop_var in each.walk() for each in extents)


def _accesses(loop: Node, tag: str) -> Iterator[tuple[Node, Node, list[bool]]]:
    """Each with its block, and for each axis whether the index is just that of this turn."""
    for realize in (each for each in loop.body.walk() if each.tag == "SBlockRealize"):
        bindings = zip(realize.block.iter_vars, realize.iter_values, strict=True)
        turns = {axis.var for axis, value in bindings if loop.loop_var in value.walk()}
        for access in (each for each in realize.block.body.walk() if each.tag == tag):
            buffer = access.buffer if tag == "BufferStore" else access.source
            if turns:
                yield realize, buffer, [index in turns for index in access.indices]
