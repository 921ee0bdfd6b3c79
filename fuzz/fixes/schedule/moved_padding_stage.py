"""reverse_compute_at keeps only those turns of a block that read what the producer writes.

When it moves a padding stage, the padding is never written.
"""

from fuzz.fixes.scene import Scene
from fuzz.fixes.schedule._scenes import bad_call, reads_conditionally, stores_to, written_by

ENTRY = "abd3d4"
FAULT = "src/s_tir/schedule/primitive/compute_at.cc", "CalculateBlockVarDomain"
STEPS = ("schedule",)


def holds(scene: Scene) -> bool:
    if not (call := bad_call(scene, "reverse_compute_at")):
        return False
    block = call.arguments["block"]
    return bool(reads_conditionally(block)) and any(
        stores_to(each, call.before) - stores_to(each, call.after) for each in written_by(block)
    )
