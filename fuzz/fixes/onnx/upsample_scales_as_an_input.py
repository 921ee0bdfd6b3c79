"""ONNX Upsample looks for its scales in an attribute, and since opset 9 they are an input.

Upstream: apache/tvm#20415.
"""

from typing import Any

from tvm import relax, topi

from fuzz.fixes.onnx._helpers import OnnxNode, around_onnx

ENTRY = "f88158"
FAULT = "python/tvm/relax/frontend/onnx/onnx_frontend.py", "Upsample._impl_v9"


@around_onnx("Upsample", when=lambda node: node.constant(1) is not None)
def as_an_attribute(node: OnnxNode) -> Any:
    return node.with_inputs(node[0]).with_attrs(scales=node.constant(1).tolist()).convert()


@around_onnx("Upsample", when=lambda node: node.is_computed(1) and len(node.shape()) == 4)
def read_by_the_kernel(node: OnnxNode) -> Any:
    def resize(x: Any, sizes: Any, shape: Any) -> Any:
        return topi.image.resize2d(
            x,
            [0.0] * 4,
            [sizes[2], sizes[3]],
            method="linear" if node.attrs.get("mode") == b"linear" else "nearest_neighbor",
            coordinate_transformation_mode="asymmetric",
            output_shape=shape,
        )

    extents = relax.op.astype(node.tensor_of(node.shape()), "float32")
    sizes = node.builder.emit(relax.op.multiply(extents, node[1]))
    shape = node.symbols_of(relax.op.astype(sizes, "int64"))
    # As in TVM's converter, only the spatial axes may grow. This checks it at run time.
    node.builder.match_cast(relax.ShapeExpr(shape[:2]), relax.ShapeType(node.shape()[:2]))
    shape = relax.ShapeExpr([*node.shape()[:2], *shape[2:]])
    return node.builder.emit_te(resize, node[0], sizes, shape)
