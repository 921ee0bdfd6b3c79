"""The PyTorch importer asks for float32 from every product and convolution, whatever its dtype.

So linear, matmul, mm, bmm, addmm and the convolutions return float32, as does all that is
decomposed into them, such as attention and einsum. With a bias of the true dtype the import fails.
"""

from typing import Any

from fuzz.fixes.torch._helpers import (
    AtenCall,
    around_aten,
    convert_and_edit,
    setting_attrs,
    torch_working_dtype,
)

ENTRY = "d43090"
FAULT = "python/tvm/relax/frontend/torch/base_fx_graph_translator.py", "BaseFXGraphImporter._linear"

_CONVOLUTIONS = "conv1d conv2d conv3d conv_transpose1d conv_transpose2d convolution"
_IN_RELAX = "matmul nn.conv1d nn.conv2d nn.conv3d nn.conv1d_transpose nn.conv2d_transpose"


@around_aten(
    f"addmm bmm linear matmul mm _sparse_addmm _sparse_mm {_CONVOLUTIONS}",
    when=lambda call: call.dtype != "float32",
)
def in_own_dtype(convert: Any, call: AtenCall) -> Any:
    if torch_working_dtype(call.dtype) != "float32":
        return convert_and_edit(convert, call, _IN_RELAX, setting_attrs(out_dtype=call.dtype))
    # A narrow float is rightly summed in float32, and is rounded once, after its bias.
    bias = "self" if call.operator.endswith("addmm") else "bias"
    return call.cast(convert(call.with_tensors_as("float32", bias)), call.dtype)
