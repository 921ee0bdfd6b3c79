"""merge accepts a loop twice, such as two that it has merged already, and segfaults."""

from fuzz.fixes.scene import Scene
from fuzz.fixes.schedule._scenes import bad_call, has_crashed

ENTRY = "5b4be2"
FAULT = "src/s_tir/schedule/primitive/loop_transformation.cc", "Merge"
STEPS = ("schedule",)


def holds(scene: Scene) -> bool:
    if not (has_crashed(scene) and (call := bad_call(scene, "merge"))):
        return False
    return len({*call.arguments["loops"]}) == 1
