"""The PyTorch importer's std ignores the correction, which is 1 by default."""

from typing import Any

from tvm import relax

from fuzz.fixes.torch._helpers import AtenCall, around_aten, torch_working_dtype

ENTRY = "992aec"
FAULT = "python/tvm/relax/frontend/torch/base_fx_graph_translator.py", "BaseFXGraphImporter._std"


@around_aten("std.correction", when=lambda call: call["correction"] != 0)
def corrected(convert: Any, call: AtenCall) -> Any:
    correction = 1 if call["correction"] is None else call["correction"]
    x, dim = call["self"], call["dim"] or None
    working = torch_working_dtype(call.dtype)
    if (size := call.importer._reduction_size(x, dim)) is not None:
        count = relax.const(size, working)
    else:
        ones = relax.op.ones(call.shape("self"), working)
        count = call.emit(relax.op.sum(ones, dim, keepdims=call["keepdim"]))
    freedom = relax.op.nn.relu(relax.op.subtract(count, relax.const(correction, working)))
    factor = relax.op.sqrt(relax.op.divide(count, freedom))
    return call.cast(relax.op.multiply(call.cast(convert(call), working), factor), call.dtype)
