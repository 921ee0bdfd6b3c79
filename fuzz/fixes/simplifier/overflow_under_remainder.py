"""Under a remainder, the simplifier replaces a factor with its own remainder: -8 becomes 989.

That is larger where the factor is negative, and a product that fitted its type then overflows, as
in `x * -8 % 2**30 % 997`.
"""

from fuzz.fixes.scene import Scene
from fuzz.fixes.simplifier._integers import Integers, constant, largest

ENTRY = "6fe255"
FAULT = "src/sym/rewrite_simplify.cc", "RewriteSimplifier::Impl::VisitExpr_(FloorModNode)"
STEPS = ("StmtSimplify",)


def holds(scene: Scene) -> bool:
    factors = {min(constant(each.b), 0) for each in scene.nodes("Mul")} - {0}
    after = Integers(scene, after=True)
    return any(
        constant(product.b) in {factor % constant(remainder.b) for factor in factors}
        and max(map(abs, after.interval(product))) > largest(product)
        for remainder in after.nodes("FloorMod")
        if constant(remainder.b) > 0
        for product in remainder.a.walk()
        if product.tag == "Mul"
    )
