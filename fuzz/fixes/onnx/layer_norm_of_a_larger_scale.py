"""Where the scale has more axes than are normalised, ONNX LayerNormalization normalises more.

It counts on from `axis`, and so wraps round to the first axes.
"""

from typing import Any

from tvm import relax

from fuzz.fixes.onnx._helpers import OnnxNode, around_onnx

ENTRY = "65ceb3"
FAULT = "python/tvm/relax/frontend/onnx/onnx_frontend.py", "LayerNormalization._impl_v17"


@around_onnx(
    "LayerNormalization",
    when=lambda node: 0 < len(node.normalised_shape()) < max(map(len, map(node.shape, (1, 2)))),
)
def scaled_afterwards(node: OnnxNode) -> Any:
    ones = relax.op.ones(node.normalised_shape(), node.dtype())
    zeros = relax.op.zeros(node.normalised_shape(), node.dtype())
    results = node.with_inputs(node[0], ones, zeros).convert()
    # In a branch, another fix has taken the first of the three already.
    plain, *statistics = results.fields if isinstance(results, relax.Tuple) else [results]
    scaled = relax.op.multiply(plain, node[1])
    scaled = scaled if node[2] is None else relax.op.add(scaled, node[2])
    return relax.Tuple([scaled, *statistics]) if statistics else scaled
