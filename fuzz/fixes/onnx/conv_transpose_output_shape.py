"""ONNX ConvTranspose ignores `output_shape`."""

from typing import Any

from tvm import relax, tirx, topi

from fuzz.fixes.onnx._helpers import OnnxNode, around_onnx, onnx_shape

ENTRY = "a0adc0"
FAULT = "python/tvm/relax/frontend/onnx/onnx_frontend.py", "ConvTranspose._impl_v1"


@around_onnx("ConvTranspose", when=lambda node: "output_shape" in node.attrs and node.has_shape())
def cropped_or_extended(node: OnnxNode) -> Any:
    whole = node.with_attrs(pads=None, auto_pad=None).with_input(2, None).convert()
    extents = onnx_shape(whole)[2:]
    wanted = node.attrs["output_shape"][-len(extents) :]
    is_upper = node.attrs.get("auto_pad") == b"SAME_UPPER"

    def fitted(x: Any) -> Any:
        excess = [n - goal for n, goal in zip(x.shape[2:], wanted, strict=True)]
        # What is missing comes at the end.
        cut = [(tirx.max(each, 0) + (0 if is_upper else 1)) // 2 for each in excess]
        before = [-each for each in cut]
        behind = [first - each for first, each in zip(cut, excess, strict=True)]
        return topi.nn.pad(x, [0, 0, *before], [0, 0, *behind])

    result = node.builder.emit_te(fitted, whole)
    if node[2] is None:
        return result
    return relax.op.add(result, relax.op.reshape(node[2], [-1, *[1] * len(extents)]))
