"""The PyTorch importer's binary operators give a Python number the tensor's dtype.

PyTorch promotes the tensor where the number is of a higher kind: a bool tensor with an integer, or
an integer tensor with a float. So results have the wrong dtype, comparisons are wrong, and a
divisor of 0.5 becomes 0. See apache/tvm#20372.
"""

from typing import Any

from fuzz.fixes.torch._helpers import ATEN_BINARY, AtenCall, around_aten, torch_common_dtype

ENTRY = "433498"
FAULT = (
    "python/tvm/relax/frontend/torch/base_fx_graph_translator.py",
    "BaseFXGraphImporter._binary_op",
)


def _number_promotes(call: AtenCall) -> bool:
    dtypes = [dtype for name in call.names[:2] if (dtype := call.traced_dtype(name))]
    return len(dtypes) == 1 and dtypes[0] != torch_common_dtype(call)


@around_aten(ATEN_BINARY, when=_number_promotes)
def promoted(convert: Any, call: AtenCall) -> Any:
    return convert(call.with_tensors_as(torch_common_dtype(call), *call.names[:2]))
