"""max, min, relu, argmax, sort and their kin drop NaN, partly on purpose.

They are built from comparisons, to which NaN is neither larger nor smaller.
"""

from fuzz.fixes.scene import Scene
from oracles.reference.oracle import DROPS_NAN

ENTRY = "427074"
FAULT = "src/tirx/op/op.cc", "max"
STEPS = ("LegalizeOps", "DispatchSortScan", "importer")


def holds(scene: Scene) -> bool:
    return scene.failure.symptom is not None and scene.failure.symptom.message == DROPS_NAN
