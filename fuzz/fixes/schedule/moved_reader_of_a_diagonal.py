"""reverse_compute_at joins the ranges that two indices allow one axis, where it should cut them.

So a block that reads `t[i, i]` also runs on elements that are not made yet.
"""

from fuzz.fixes.scene import Scene
from fuzz.fixes.schedule._scenes import bad_call, loads_in

ENTRY = "cffabb"
FAULT = "src/s_tir/schedule/primitive/compute_at.cc", "UpdateBlockVarDomainDimwise"
STEPS = ("schedule",)


def holds(scene: Scene) -> bool:
    call = bad_call(scene, "reverse_compute_at")
    loads = loads_in(call.arguments["block"]) if call else []
    bare = ([each for each in load.indices if each.tag == "Var"] for load in loads)
    return any(len({*indices}) < len(indices) for indices in bare)
