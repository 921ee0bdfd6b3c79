"""Constant folding turns x * 0.0 into 0, even where x is infinite or NaN. TVM means it to."""

from fuzz.fixes.scene import Scene
from oracles.interpreter.quirks import TIMES_ZERO

ENTRY = "31a13b"
FAULT = "src/ir/prim/const_fold.h", "TryConstFold"
STEPS = ("LegalizeOps",)


def holds(scene: Scene) -> bool:
    return scene.quirk == TIMES_ZERO
