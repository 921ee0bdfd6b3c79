"""reverse_compute_at finds a block's turns from the two ends of the region that it is to read.

Where an index joins two axes, as `j * 2 + k` does, that can leave out turns.
"""

from fuzz.fixes.scene import Scene
from fuzz.fixes.schedule._scenes import accesses, bad_call, loads_in, written_by

ENTRY = "8737bd"
FAULT = "src/s_tir/schedule/primitive/compute_at.cc", "InverseAffineIterMap"
STEPS = ("schedule",)


def holds(scene: Scene) -> bool:
    if not (call := bad_call(scene, "reverse_compute_at")):
        return False
    block, loop = call.arguments["block"], call.arguments["loop"]
    axes = {each.var for each in block.iter_vars}
    made = written_by(*(each for each in loop.walk() if each.tag == "SBlock"))
    joined = {
        load.source
        for load in loads_in(block)
        if load.source in made and any(len(axes & {*each.walk()}) > 1 for each in load.indices)
    }
    before, after = (
        {
            (buffer, index)
            for buffer in joined
            for each in functions.values()
            for index in accesses(each.body, buffer, "TensorLoad")
        }
        for functions in (scene.before, scene.after)
    )
    return not before <= after
