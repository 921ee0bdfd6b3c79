"""ONNX Reshape takes a symbolic element of its shape for an extent, though it may come to -1."""

import math
from typing import Any

from tvm import relax, tirx

from fuzz.fixes.kit import nodes
from fuzz.fixes.onnx._helpers import OnnxNode, around_onnx, onnx_extents

ENTRY = "ed9e99"
FAULT = "python/tvm/relax/frontend/onnx/onnx_frontend.py", "Reshape._impl_v13"


def _may_be_negative(extent: Any) -> bool:
    if isinstance(extent, int):
        return False
    return bool(nodes(extent, tirx.Sub)) or any(n.value < 0 for n in nodes(extent, tirx.IntImm))


def _has_a_doubtful_extent(node: OnnxNode) -> bool:
    wanted = onnx_extents(node[1].values) if isinstance(node[1], relax.ShapeExpr) else []
    # Beside a -1 or a 0 that is written out, the others are extents.
    is_plain = all(each > 0 for each in wanted if isinstance(each, int))
    return is_plain and node.has_shape() and sum(map(_may_be_negative, wanted)) == 1


@around_onnx("Reshape", when=_has_a_doubtful_extent)
def with_it_inferred(node: OnnxNode) -> Any:
    """It is what the others leave, whether or not it is -1."""
    wanted = onnx_extents(node[1].values)
    others = math.prod(each for each in wanted if not _may_be_negative(each))
    inferred = math.prod(node.shape()) // others
    shape = [inferred if _may_be_negative(each) else each for each in wanted]
    return relax.op.reshape(node[0], relax.ShapeExpr(shape))
