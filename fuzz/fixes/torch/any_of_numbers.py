"""The PyTorch importer's any takes the maximum of numbers, and returns it in their dtype.

PyTorch asks whether one is not 0, and returns a bool. See apache/tvm#20376.
"""

from typing import Any

from fuzz.fixes.torch._helpers import AtenCall, around_aten

ENTRY = "fb237e"
FAULT = "python/tvm/relax/frontend/torch/base_fx_graph_translator.py", "BaseFXGraphImporter._any"


@around_aten("any", when=lambda call: call.traced_dtype("self") != "bool")
def of_bools(convert: Any, call: AtenCall) -> Any:
    return call.cast(convert(call.with_tensors_as("bool", "self")), call.dtype)
