"""The PyTorch importer's fmod does not promote its operands.

It casts a float divisor to an integer tensor's dtype, and fails on tensors of different dtypes.
"""

from typing import Any

from fuzz.fixes.torch._helpers import AtenCall, around_aten, needs_promotion

ENTRY = "32b788"
FAULT = "python/tvm/relax/frontend/torch/base_fx_graph_translator.py", "BaseFXGraphImporter._fmod"


@around_aten("fmod", when=lambda call: needs_promotion(call, "self", "other"))
def promoted(convert: Any, call: AtenCall) -> Any:
    return convert(call.with_tensors_as(call.dtype, "self", "other"))
