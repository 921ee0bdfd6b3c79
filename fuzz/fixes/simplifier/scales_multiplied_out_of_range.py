"""The canonical simplifier writes `x * a * b` as `x * (a * b)`, with a literal of the type of `x`.

It fails where that product does not fit, though the expression is sound if `x` is 0.
"""

from fuzz.fixes.scene import Scene
from oracles.interpreter.ir import Node

ENTRY = "48c611"
FAULT = "src/sym/canonical_simplify.cc", "SplitExprNode::NormalizeWithScale"
STEPS = ("StmtSimplify",)


def holds(scene: Scene) -> bool:
    values = {each.var: each.value for each in scene.nodes("Bind")}

    def scale(node: Node) -> int:
        node = values.get(node, node)
        is_scaled = node.tag == "Mul" and node.b.tag == "IntImm"
        return abs(int(node.b.value)) * scale(node.a) if is_scaled else 1

    return "exceeds range of int32" in scene.failure.message and any(
        scale(each) >= 2**31 for each in scene.nodes("Mul")
    )
