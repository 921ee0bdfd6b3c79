"""fuse_reduction_epilogue applies the epilogue at every turn of the reduction, and starts from 0.

That is right only for a bias after a sum from 0. TVM documents the change for a relu and a clip,
but takes any other epilogue, reducer and first value as well.
"""

from fuzz.fixes.scene import Scene
from fuzz.fixes.schedule._scenes import bad_call, loads_in, reads_in_place
from oracles.interpreter.ir import Node

ENTRY = "47b97b"
FAULT = "src/s_tir/schedule/primitive/compute_inline.cc", "ReductionEpilogueFuser"
STEPS = ("schedule",)


def holds(scene: Scene) -> bool:
    if not (call := bad_call(scene, "fuse_reduction_epilogue")):
        return False
    summed, after = call.arguments["reduction_block"], call.arguments["epilogue_block"]
    first, made = summed.init.value, summed.init.buffer
    is_from_zero = first.tag in ("IntImm", "FloatImm") and first.value == 0
    values = summed.body.value, _unclipped(after.body.value)
    is_documented = is_from_zero and all(_is_or_adds_to(made, each) for each in values)
    return reads_in_place(after, made) and not is_documented


def _is_or_adds_to(buffer: Node, value: Node) -> bool:
    loads = [each for each in loads_in(value) if each.source is buffer]
    return len(loads) == 1 and loads[0] in ((value.a, value.b) if value.tag == "Add" else (value,))


def _unclipped(value: Node) -> Node:
    sides = (value.a, value.b) if value.tag in ("Min", "Max") else ()
    variable = [each for each in sides if loads_in(each)]
    return _unclipped(*variable) if len(variable) == 1 else value
