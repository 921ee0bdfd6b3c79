"""ONNX Resize ignores `antialias`, which widens its filter wherever an axis shrinks."""

from typing import Any

import numpy as np
from tvm import relax

from fuzz.fixes.onnx._helpers import OnnxNode, around_onnx, onnx_all_numbers

ENTRY = "61fbe6"
FAULT = "python/tvm/relax/frontend/onnx/onnx_frontend.py", "Resize._impl_v18"

# Where the result's element `x` lies in an axis of `n` elements, which is scaled by `s` to `m`.
_PLACES: dict[bytes, Any] = {
    b"half_pixel": lambda x, n, s, m: (x + 0.5) / s - 0.5,
    b"half_pixel_symmetric": lambda x, n, s, m: (n - m / s) / 2 + (x + 0.5) / s - 0.5,
    b"pytorch_half_pixel": lambda x, n, s, m: (x + 0.5) / s - 0.5 if m > 1 else 0 * x,
    b"align_corners": lambda x, n, s, m: x * (n - 1) / max(m - 1, 1),
    b"asymmetric": lambda x, n, s, m: x / s,
}


def _wanted(node: OnnxNode) -> dict[int, tuple[str, Any]]:
    """The constant scale or size of each axis."""
    sizes = node.constant(3) if node[3] is not None else None
    name, values = ("scales", node.constant(2)) if sizes is None else ("sizes", sizes)
    axes = node.attrs.get("axes", range(len(node.shape())))
    return {} if values is None else {a: (name, n) for a, n in zip(axes, values, strict=False)}


def _transformation(node: OnnxNode) -> Any:
    return node.attrs.get("coordinate_transformation_mode", b"half_pixel")


def _filter(node: OnnxNode, n: int, scale: float, m: int) -> Any:
    """The weight of each of the `n` elements in each of the `m`."""
    narrowing = min(scale, 1)
    reach = int(2 / narrowing) + 2
    taps = np.arange(-reach, n + reach)
    places = _PLACES[_transformation(node)](np.arange(m), n, scale, m)
    d, a = np.abs(taps[:, None] - places) * narrowing, node.attrs.get("cubic_coeff_a", -0.75)
    near, far = (a + 2) * d**3 - (a + 3) * d**2 + 1, a * (d - 1) * (d - 2) ** 2
    is_cubic = node.attrs["mode"] == b"cubic"
    weights = np.select([d <= 1, d < 2], [near, far]) if is_cubic else np.maximum(1 - d, 0)
    if node.attrs.get("exclude_outside"):
        weights[(taps < 0) | (taps >= n)] = 0
    matrix = np.zeros((n, m))
    np.add.at(matrix, taps.clip(0, n - 1), weights / weights.sum(0))
    return matrix


def _shrinks(node: OnnxNode) -> bool:
    is_filtered = node.attrs.get("antialias") and node.attrs.get("mode", b"nearest") != b"nearest"
    is_plain = node.attrs.get("keep_aspect_ratio_policy", b"stretch") == b"stretch"
    is_plain &= _transformation(node) in _PLACES
    if not (is_filtered and is_plain and "float" in node.dtype()):
        return False
    shape, wanted = node.shape(), _wanted(node).items()
    changed = [shape[axis] for axis, (name, n) in wanted if name == "sizes" or n != 1]
    return onnx_all_numbers(changed) and any(
        n < (1 if name == "scales" else shape[axis]) for axis, (name, n) in wanted
    )


@around_onnx("Resize", when=_shrinks)
def by_a_matrix_for_each_axis(node: OnnxNode) -> Any:
    x, shape = relax.op.astype(node[0], "float64"), node.shape()
    for axis, (name, given) in _wanted(node).items():
        if given != (1 if name == "scales" else shape[axis]):
            n, value = shape[axis], given.item()
            scale, m = (value, int(n * value)) if name == "scales" else (value / n, value)
            order = list(range(len(shape)))
            order[axis], order[-1] = order[-1], order[axis]
            weights = relax.const(_filter(node, n, scale, m), "float64")
            along = relax.op.matmul(relax.op.permute_dims(x, order), weights)
            x = relax.op.permute_dims(along, order)
    return relax.op.astype(x, node.dtype())
