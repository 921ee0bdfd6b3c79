"""The interval of a truncating remainder by a positive number leaves out its negative values."""

from fuzz.fixes.scene import Scene
from fuzz.fixes.simplifier._integers import Integers, asks

ENTRY = "706c99"
FAULT = "src/sym/int_set.cc", "Combine<tirx::Mod>"
STEPS = ("Analyzer",)


def holds(scene: Scene) -> bool:
    integers = Integers(scene)
    is_wrong = scene.failure.symptom is not None and scene.failure.symptom.kind != "crash"
    has_negatives = any(
        integers.interval(each.a)[0] < 0 <= integers.interval(each.b)[0]
        for each in integers.nodes("Mod")
    )
    return is_wrong and asks(scene, "int_set") and has_negatives
