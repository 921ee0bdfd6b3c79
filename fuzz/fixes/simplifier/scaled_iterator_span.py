"""The iterator analysis multiplies an iterator's extent by its scale, in the type of the index.

It fails where that product does not fit, though a condition may keep the index itself small.
"""

import re

from fuzz.fixes.scene import Scene
from fuzz.fixes.simplifier._integers import Integers, constant

ENTRY = "1566d3"
FAULT = "src/sym/iter_affine_map.cc", "IterMapRewriter::TryFuseIters"
STEPS = ("FlattenBuffer",)


def holds(scene: Scene) -> bool:
    refused = re.search(r"Literal value (\d+) exceeds range", scene.failure.message)
    extents = {constant(each.value) for each in scene.nodes("AttrStmt")}
    extents |= {constant(each.extent) for each in scene.nodes("For")}
    scales = {
        abs(constant(side)) for each in Integers(scene).nodes("Mul") for side in (each.a, each.b)
    }
    return refused is not None and int(refused[1]) in {a * b for a in extents for b in scales}
