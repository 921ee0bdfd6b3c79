"""The canonical simplifier divides both sides of a comparison by a common factor.

It rebuilds a truncating remainder there as a flooring one, which is wrong where the dividend is
negative.
"""

import math

from fuzz.fixes.scene import Scene
from fuzz.fixes.simplifier._integers import Integers, asks, constant
from oracles.interpreter.ir import Node

ENTRY = "1c1b3b"
FAULT = "src/sym/canonical_simplify.cc", "CanonicalSimplifier::Impl::VisitExpr_(LTNode)"
STEPS = ("Analyzer", "StmtSimplify")


def holds(scene: Scene) -> bool:
    integers = Integers(scene)

    def is_rebuilt(comparison: Node) -> bool:
        scales = [constant(each.b) for each in comparison.walk() if each.tag == "Mul"]
        return any(
            integers.interval(each.a)[0] < 0
            and any(math.gcd(scale, constant(each.b)) > 1 for scale in scales if scale)
            for each in comparison.walk()
            if each.tag == "Mod"
        )

    is_wrong = scene.failure.symptom is not None and scene.failure.symptom.kind != "crash"
    comparisons = integers.nodes("LT", "LE", "GT", "GE")
    is_canonical = asks(scene, "canonical_simplify", "simplify")
    return is_wrong and is_canonical and any(map(is_rebuilt, comparisons))
