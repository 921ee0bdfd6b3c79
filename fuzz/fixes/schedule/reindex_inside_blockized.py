"""After blockize, reindex of a reduction's result is accepted.

It puts the new buffer inside the outer reduction block, which does not declare it, and leaves the
initial value in the old one. LowerCrossThreadReduction then refuses the block.
"""

from fuzz.fixes.scene import Scene

ENTRY = "b82b8f"
FAULT = "src/s_tir/schedule/primitive/cache_read_write.cc", "ReIndex"
STEPS = ("LowerCrossThreadReduction",)


def holds(scene: Scene) -> bool:
    return "is not in the block's signature" in scene.failure.message and any(
        "_reindex" in buffer.name
        for outer in scene.nodes("SBlock")
        if outer.init is not None
        for inner in outer.body.walk()
        if inner.tag == "SBlock"
        for buffer in inner.alloc_buffers
    )
