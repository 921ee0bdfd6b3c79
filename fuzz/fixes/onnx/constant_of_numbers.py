"""ONNX Constant reads only `value`, and fails on `value_int`, `value_float` and their lists."""

from typing import Any

import numpy as np
from tvm import relax

from fuzz.fixes.onnx._helpers import OnnxNode, around_onnx

ENTRY = "a73909"
FAULT = ("python/tvm/relax/frontend/onnx/onnx_frontend.py", "Constant._impl_v13")


_DTYPES = {
    **dict.fromkeys(("value_int", "value_ints"), "int64"),
    **dict.fromkeys(("value_float", "value_floats"), "float32"),
}


@around_onnx("Constant", when=lambda node: _DTYPES.keys() & node.attrs.keys())
def as_a_tensor(node: OnnxNode) -> Any:
    [name] = _DTYPES.keys() & node.attrs.keys()
    return relax.const(np.array(node.attrs[name], _DTYPES[name]), _DTYPES[name])
