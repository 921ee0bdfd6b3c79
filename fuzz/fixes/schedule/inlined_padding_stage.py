"""reverse_compute_inline trusts that the producer visits the whole of its declared domain.

After compute_at, the producer of a padding stage visits only what that stage reads, so the padding
is never written.
"""

from fuzz.fixes.scene import Scene
from fuzz.fixes.schedule._scenes import bad_call, reads_conditionally, stores_to, written_by

ENTRY = "1f287c"
FAULT = "src/s_tir/schedule/primitive/compute_inline.cc", "ReverseComputeInliner"
STEPS = ("schedule",)


def holds(scene: Scene) -> bool:
    if not (call := bad_call(scene, "reverse_compute_inline")):
        return False
    block = call.arguments["block"]
    return bool(reads_conditionally(block)) and any(
        stores_to(each, call.before) - stores_to(each, call.after) for each in written_by(block)
    )
