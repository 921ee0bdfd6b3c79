"""reverse_compute_at accepts a loop that the producer reduces over.

The consumer then runs at every turn, on partial sums. A consumer that reduces adds them all up.
"""

from fuzz.fixes.scene import Scene
from fuzz.fixes.schedule._scenes import bad_call, read_by, written_by

ENTRY = "e07a6f"
FAULT = "src/s_tir/schedule/primitive/compute_at.cc", "ComputeAtOrReverseComputeAtImpl"
STEPS = ("schedule",)
# From TVM's headers: the kind of a block's variable that it reduces over.
_REDUCTION = 2


def holds(scene: Scene) -> bool:
    if not (call := bad_call(scene, "reverse_compute_at")):
        return False
    loop, taken = call.arguments["loop"], read_by(call.arguments["block"])
    return any(
        axis.iter_type == _REDUCTION and loop.loop_var in value.walk()
        for each in loop.walk()
        if each.tag == "SBlockRealize" and written_by(each.block) & taken
        for axis, value in zip(each.block.iter_vars, each.iter_values, strict=True)
    )
