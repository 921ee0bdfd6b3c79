"""ONNX Resize ignores `axes`, and reads its sizes or scales as if they were for every axis."""

from typing import Any

import numpy as np
from tvm import relax

from fuzz.fixes.onnx._helpers import OnnxNode, around_onnx, onnx_all_numbers

ENTRY = "e5dc45"
FAULT = "python/tvm/relax/frontend/onnx/onnx_frontend.py", "Resize._impl_v18"


def names_its_axes(node: OnnxNode) -> bool:
    is_constant = not any(map(node.is_computed, range(1, len(node.inputs))))
    return "axes" in node.attrs and is_constant and onnx_all_numbers(node.shape())


@around_onnx("Resize", when=names_its_axes)
def on_every_axis(node: OnnxNode) -> Any:
    axes, rank = [*node.attrs["axes"]], len(node.shape())
    # The region of interest, the scales and the sizes, where nothing is to change.
    unchanged = np.repeat([[0], [1]], rank, 1), np.ones(rank), np.array(node.shape())
    for index, usual in enumerate(unchanged[: len(node.inputs) - 1], 1):
        if (given := node.constant(index)) is not None and given.size:
            whole = usual.astype(given.dtype)
            whole[..., axes] = given.reshape(*whole.shape[:-1], -1)
            node = node.with_input(index, relax.const(whole.ravel()))
    return node.with_attrs(axes=None).convert()
