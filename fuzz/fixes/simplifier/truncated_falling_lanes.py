"""The simplifier drops a multiple of the divisor from a vector's base under a truncating remainder.

It asks only that the base is not negative. Where the lanes fall, that changes their signs.
"""

from fuzz.fixes.scene import Scene
from oracles.interpreter.ir import Node

ENTRY = "6b66f2"
FAULT = "src/sym/rewrite_simplify.cc", "RewriteSimplifier::Impl::VisitExpr_"
STEPS = ("HoistIfThenElse", "StmtSimplify")


def holds(scene: Scene) -> bool:
    return bool(scene.failure.symptom and scene.failure.symptom.silent) and any(
        _falls(each.a) and each.b.tag == "Broadcast" and each.b.value.tag == "IntImm"
        for each in scene.nodes("Mod")
    )


def _falls(vector: Node) -> bool:
    return vector.tag == "Ramp" and vector.stride.tag == "IntImm" and vector.stride.value < 0
