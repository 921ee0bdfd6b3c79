"""ONNX LpPool multiplies an average by the kernel's size.

With ceil_mode, a window that overhangs the input is averaged over fewer elements, so its norm is
too large.
"""

import dataclasses
from typing import Any

from tvm import relax

from fuzz.fixes.onnx._helpers import OnnxNode, around_onnx, onnx_shape

ENTRY = "5b09a4"
FAULT = "python/tvm/relax/frontend/onnx/onnx_frontend.py", "LpPool._impl_v1"


@around_onnx(
    "LpPool",
    when=lambda node: node.attrs.get("ceil_mode") and max(node.attrs.get("strides", [1])) > 1,
)
def padded_instead(node: OnnxNode) -> Any:
    # An average pool has the same shape, and its converter emits nothing.
    pool = dataclasses.replace(node, name="AveragePool").convert()
    strides, pads = node.attrs["strides"], [int(each) for each in pool.attrs.padding]
    rank = len(strides)
    ends = [pad + stride - 1 for pad, stride in zip(pads[rank:], strides, strict=True)]
    result = node.with_attrs(ceil_mode=0, auto_pad=None, pads=pads[:rank] + ends).convert()
    # A last window that would start in the padding does not count.
    axes, extents = list(range(2, rank + 2)), onnx_shape(pool)[2:]
    return relax.op.strided_slice(result, axes, [0] * rank, extents, assume_inbound=True)
