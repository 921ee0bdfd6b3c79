"""ONNX Resize ignores the sizes or scales that it is given for the batch and channel axes."""

from typing import Any

import numpy as np
from tvm import relax

from fuzz.fixes.onnx._helpers import OnnxNode, around_onnx, onnx_shape

ENTRY = "0a6977"
FAULT = "python/tvm/relax/frontend/onnx/onnx_frontend.py", "Resize._impl_v18"


def _given(node: OnnxNode) -> int:
    """The position of the sizes, or else of the scales."""
    return 2 if node[3] is None else 3


def _resizes_them(node: OnnxNode) -> bool:
    wanted, shape = node.constant(_given(node)), node.shape()
    if wanted is None or "axes" in node.attrs or not len(wanted) == len(shape) > 2:
        return False
    unchanged = [1, 1] if _given(node) == 2 else shape[:2]
    pairs = zip(unchanged, wanted, strict=False)
    return not node.is_computed(1) and any(isinstance(a, int) and a != b for a, b in pairs)


@around_onnx("Resize", when=_resizes_them)
def in_a_second_step(node: OnnxNode) -> Any:
    first, given, rank = node.convert(), _given(node), len(node.shape())
    batch, channels, *spatial = onnx_shape(first)
    # They become the two spatial axes of an image.
    moved = relax.op.permute_dims(first, [*range(2, rank), 0, 1])
    image = relax.op.reshape(node.builder.normalize(moved), [1, -1, batch, channels])
    wanted = node.constant(given)
    second = node.with_input(0, image).with_input(given, wanted[[0, 1, 0, 1]])
    if node[1] is not None and node.constant(1).size:
        second = second.with_input(1, node.constant(1).reshape(2, -1)[:, [0, 1, 0, 1]].ravel())
    if given == 2:
        second = second.with_input(2, np.array([1, 1, *wanted[:2]], wanted.dtype))
    resized = second.convert()
    unfolded = relax.op.reshape(resized, [*spatial, *onnx_shape(resized)[2:]])
    return relax.op.permute_dims(unfolded, [rank - 2, rank - 1, *range(rank - 2)])
