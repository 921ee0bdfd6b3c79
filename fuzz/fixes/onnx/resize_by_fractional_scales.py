"""ONNX Resize maps coordinates by the ratio of the sizes, where ONNX uses the given scales.

They differ wherever an extent times its scale is no whole number. Upsample does the same.
Upstream: apache/tvm#19570.
"""

from typing import Any

from tvm import tirx

from fuzz.fixes.legalize._resizing import resized_to
from fuzz.fixes.onnx._helpers import OnnxNode, around_onnx

ENTRY = "4d72c5"
FAULT = "python/tvm/relax/frontend/onnx/onnx_frontend.py", "Resize._impl_v18"

_BY_SCALE = (b"half_pixel", b"pytorch_half_pixel", b"asymmetric", b"tf_half_pixel_for_nn")


def _is_fractional(shape: list[Any], scales: Any) -> bool:
    if scales is None or len(scales) != len(shape) or not 3 <= len(shape) <= 5:
        return False
    pairs = list(zip(shape[2:], scales[2:], strict=True))
    if any(isinstance(n, int) and n * scale < 1 for n, scale in pairs):
        return False  # An empty result has no coordinates.
    return any((n if isinstance(n, int) else 1) * float(scale) % 1 for n, scale in pairs)


def _transform(node: OnnxNode) -> Any:
    return node.attrs.get("coordinate_transformation_mode", b"half_pixel")


@around_onnx("Upsample", when=lambda node: _is_fractional(node.shape(), node.attrs.get("scales")))
def as_resize(node: OnnxNode) -> Any:
    return node.upsample_as_resize().convert()


@around_onnx(
    "Resize",
    when=lambda node: (
        _transform(node) in _BY_SCALE
        and "axes" not in node.attrs
        and _is_fractional(node.shape(), node.constant(2))
    ),
)
def with_unrounded_sizes(node: OnnxNode) -> Any:
    scales, mode = node.constant(2)[2:].tolist(), node.attrs.get("mode", b"nearest").decode()

    def resize(x: Any) -> Any:
        exact = [n.astype("float32") * scale for n, scale in zip(x.shape[2:], scales, strict=True)]
        whole = [each.astype("int64") for each in exact]
        if _transform(node) == b"pytorch_half_pixel":  # It treats a length of 1 apart.
            exact = [tirx.if_then_else(each < 2, 1.0, each) for each in exact]
        return resized_to(
            [*x.shape[:2], *whole],
            x,
            exact,
            method="nearest_neighbor" if mode == "nearest" else mode,
            coordinate_transformation_mode=_transform(node).decode(),
            rounding_method=node.attrs.get("nearest_mode", b"round_prefer_floor").decode(),
            bicubic_alpha=node.attrs.get("cubic_coeff_a", -0.75),
            bicubic_exclude=node.attrs.get("exclude_outside", 0),
        )

    return node.builder.emit_te(resize, node[0])
