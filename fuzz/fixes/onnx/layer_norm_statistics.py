"""ONNX LayerNormalization gives a scalar 0 for each of its optional outputs.

They should be the mean and the inverse of the standard deviation.
"""

from typing import Any

from tvm import relax

from fuzz.fixes.onnx._helpers import OnnxNode, around_onnx

ENTRY = "440e1f"
FAULT = "python/tvm/relax/frontend/onnx/onnx_frontend.py", "LayerNormalization._impl_v17"


@around_onnx("LayerNormalization", when=lambda node: node.output_count > 1)
def computed(node: OnnxNode) -> Any:
    from tvm.relax.frontend.onnx.onnx_frontend import get_type

    rank = node[0].ty.ndim
    axes = list(range(rank))[node.attrs.get("axis", -1) :]
    x = node.builder.normalize(relax.op.astype(node[0], "float32"))
    mean = node.builder.normalize(relax.op.mean(x, axes, keepdims=True))
    deviation = node.builder.normalize(relax.op.subtract(x, mean))
    variance = relax.op.mean(relax.op.multiply(deviation, deviation), axes, keepdims=True)
    epsilon = relax.const(node.attrs.get("epsilon", 1e-5), "float32")
    inverse = relax.op.rsqrt(relax.op.add(variance, epsilon))
    dtype = get_type(node.attrs.get("stash_type", 1))
    statistics = [relax.op.astype(each, dtype) for each in (mean, inverse)]
    return relax.Tuple([node.convert().fields[0], *statistics])
