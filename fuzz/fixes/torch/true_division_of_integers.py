"""The PyTorch importer's reciprocal and true division keep an integer dtype.

PyTorch gives a float. See apache/tvm#20373.
"""

from typing import Any

from fuzz.fixes.torch._helpers import AtenCall, around_aten, needs_promotion, torch_common_dtype

ENTRY = "c2066f"
FAULT = (
    "python/tvm/relax/frontend/torch/exported_program_translator.py",
    "ExportedProgramImporter._reciprocal",
)


def _divides_integers(call: AtenCall) -> bool:
    if call.operator == "reciprocal":
        return needs_promotion(call, "self")
    return call["rounding_mode"] is None and "float" not in torch_common_dtype(call)


@around_aten("reciprocal div", when=_divides_integers)
def in_float(convert: Any, call: AtenCall) -> Any:
    return convert(call.with_tensors_as(call.dtype, "self", "other"))
