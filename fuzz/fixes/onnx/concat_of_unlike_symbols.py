"""ONNX Concat makes a tensor with no inferred shape where its inputs' extents are unlike symbols.

Axes that are computed at run time give such symbols. ONNX requires the extents to be equal, and
the importer does not tell Relax. No legalisation can take the result.
"""

from typing import Any

from tvm import relax

from fuzz.fixes.onnx._helpers import OnnxNode, around_onnx, onnx_same

ENTRY = "0418ef"
FAULT = "python/tvm/relax/frontend/onnx/onnx_frontend.py", "Concat._impl_v13"


def _wanted_shapes(node: OnnxNode) -> list[list[Any]]:
    """With the same extent, and a number if any has one, on each of the other axes."""
    shapes = [node.shape(index) for index in range(len(node.inputs))]
    if len({*map(len, shapes)}) > 1 or not shapes[0]:
        return shapes
    axis = node.attrs.get("axis", 0) % len(shapes[0])
    common = [max(each, key=lambda n: isinstance(n, int)) for each in zip(*shapes, strict=True)]
    return [[*common[:axis], shape[axis], *common[axis + 1 :]] for shape in shapes]


def _is_unlike(shape: list[Any], wanted: list[Any]) -> bool:
    return any(
        not isinstance(a, int) and not onnx_same(a, b) for a, b in zip(shape, wanted, strict=True)
    )


@around_onnx(
    "Concat",
    when=lambda node: any(
        _is_unlike(node.shape(i), each) for i, each in enumerate(_wanted_shapes(node))
    ),
)
def matched(node: OnnxNode) -> Any:
    for index, wanted in enumerate(_wanted_shapes(node)):
        if _is_unlike(node.shape(index), wanted):
            kind = relax.TensorType(wanted, node.dtype(index))
            node = node.with_input(index, node.builder.match_cast(node[index], kind))
    return node.convert()
