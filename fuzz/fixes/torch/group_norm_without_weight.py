"""The PyTorch importer's group_norm fails without a weight or a bias, decomposed or not."""

from typing import Any

from fuzz.fixes.torch._helpers import AtenCall, around_aten, with_weight_and_bias

ENTRY = "098301"
FAULT = (
    "python/tvm/relax/frontend/torch/exported_program_translator.py",
    "ExportedProgramImporter._native_group_norm",
)


@around_aten(
    "group_norm native_group_norm", when=lambda call: call["weight"] is None or call["bias"] is None
)
def with_neutral_ones(convert: Any, call: AtenCall) -> Any:
    return convert(with_weight_and_bias(call, call.shape("input")[1:2]))
