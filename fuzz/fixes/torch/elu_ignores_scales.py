"""The PyTorch importer's elu ignores its two scales, one of which a decomposed selu has."""

from typing import Any

from tvm import relax

from fuzz.fixes.torch._helpers import AtenCall, around_aten, exponential_unit

ENTRY = "78cdf0"
FAULT = "python/tvm/relax/frontend/torch/base_fx_graph_translator.py", "BaseFXGraphImporter._elu"


@around_aten("elu", when=lambda call: (call["scale"], call["input_scale"]) != (1, 1))
def scaled(convert: Any, call: AtenCall) -> Any:
    if call["input_scale"] == 1:
        unit = convert(call)
    else:
        unit = exponential_unit(call["self"], call["alpha"], call["input_scale"])
    return call.emit(relax.op.multiply(unit, relax.const(call["scale"], call.dtype)))
