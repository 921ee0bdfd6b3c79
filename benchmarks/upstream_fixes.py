"""Upstream's fixes since 0.25.0.post1, by pull request: a random 28 of the 55 that reach CUDA.

Which failure is which fix is model-labelled, from reading each diff. No generator reads this.
"""

from typing import NamedTuple

# Ends a kind of failure that the pinned release passes.
MENDED = " | mended"


class Fix(NamedTuple):
    # Matches the kinds of failure that are this bug, as `recall.kind_of` words them.
    kinds: str = ""
    # Why no family can draw it.
    obstacle: str = ""


def _mended(kinds: str) -> Fix:
    """For a symptom that other bugs give too."""
    return Fix(rf"{kinds}.* \| mended$")


FIXES = {
    19801: _mended(r"wrong values \| drawn-relax .*matmul"),
    19827: Fix("value wrap in attribute"),
    19832: Fix(obstacle="an iterator map that TVM declines to analyse counts as no failure"),
    19843: Fix(r"only N-dimensional arrays.*NonMaxSuppression"),
    19901: _mended(r"well.formed.*\| drawn-relax"),
    19902: Fix(r"value\.dtype\(\) == var\.dtype\(\).*\| recipe"),
    19958: _mended(r"const_fold\.h: divide by zero"),
    19963: _mended(r"make_packed_api.*are used.*\| (graph|drawn-kernel)"),
    19966: _mended(r"wrong shape \| onnx (?!.*Shape).*Squeeze"),
    19968: _mended(r"wrong shape \| onnx Gather Shape"),
    19975: _mended("multiple types of integer divisions.*onnx .*Div"),
    19979: Fix("to have the same dtype.*BatchNormalization"),
    19993: _mended(r"wrong dtype \| onnx QuantizeLinear"),
    20002: Fix(r"'Var' has no len.*ConstantOfShape.*kept"),
    20050: _mended(r"wrong shape \| onnx Shape"),
    20053: _mended(r"wrong values \| onnx LpPool"),
    20067: Fix(obstacle="the kernels with swizzled slices do not build before 0.27"),
    20068: Fix(obstacle="tcgen05 is compiled and never run"),
    20069: _mended(r"var_use_def_analysis.*variable _ has been used before.*drawn-kernel"),
    20089: Fix(obstacle="no family applies TVM's Python visitors to a tile call"),
    # It is drawn, but a refusal is a failure only beside a baseline.
    20091: Fix(),
    20092: _mended(r"Tuple of Tensors \| onnx Shape( kept)?(?= \|)"),
    20108: _mended(r"^launch.*cumprod"),
    20115: Fix(r"ShapeExpr index out of range \| onnx PRelu"),
    20128: _mended(r"CodeGenVM cannot handle.*\| torch (?!.*onv).*\beq\b"),
    20134: _mended(r"wrong values \| .*cumsum"),
    20154: Fix(obstacle="no tensor map swizzles in atoms"),
    20158: Fix("gemv: fuse: The loops can't be fused because the inner loop"),
}
