"""Where a variable cancels out of a sum, the iterator analysis keeps it with a scale of 0.

It then divides by that scale.
"""

from collections import Counter

from fuzz.fixes.scene import Scene
from fuzz.fixes.simplifier._integers import Integers, asks, constant
from oracles.interpreter.ir import Node

ENTRY = "1e6879"
FAULT = "src/sym/iter_affine_map.cc", "IterMapRewriter::AddToLhs"
STEPS = ("Analyzer", "CompactBufferAllocation", "FlattenBuffer")


def holds(scene: Scene) -> bool:
    is_by_zero = scene.failure.symptom is not None and "by zero" in scene.failure.symptom.message
    sums = Integers(scene).nodes("Add", "Sub", "Mul")
    cancels = any(0 in _scales(each, 1, Counter()).values() for each in sums)
    return is_by_zero and asks(scene, "iter_map_simplify") and cancels


def _scales(node: Node, scale: int, found: Counter[Node]) -> Counter[Node]:
    if node.tag == "Var":
        found[node] += scale
    elif node.tag in ("Add", "Sub"):
        _scales(node.a, scale, found)
        _scales(node.b, scale if node.tag == "Add" else -scale, found)
    elif node.tag == "Mul" and constant(node.b):
        _scales(node.a, scale * constant(node.b), found)
    return found
