"""With negative pads, ONNX Pad wraps or reflects the whole input, where ONNX crops it first."""

from typing import Any

import numpy as np

from fuzz.fixes.onnx._helpers import OnnxNode, around_onnx

ENTRY = "44887d"
FAULT = "python/tvm/relax/frontend/onnx/onnx_frontend.py", "Pad._lower_pad"


def _pads(node: OnnxNode) -> Any:
    return np.array(node.attrs["pads"]) if "pads" in node.attrs else node.constant(1)


def _with_pads(node: OnnxNode, pads: Any) -> OnnxNode:
    return node.with_attrs(pads=pads.tolist()) if "pads" in node.attrs else node.with_input(1, pads)


@around_onnx(
    "Pad",
    when=lambda node: (
        node.attrs.get("mode") in (b"wrap", b"reflect")
        and (pads := _pads(node)) is not None
        and (pads < 0).any()
    ),
)
def cropped_first(node: OnnxNode) -> Any:
    cropped = _with_pads(node, np.minimum(_pads(node), 0)).with_attrs(mode=b"constant").convert()
    return _with_pads(node, np.maximum(_pads(node), 0)).with_input(0, cropped).convert()
