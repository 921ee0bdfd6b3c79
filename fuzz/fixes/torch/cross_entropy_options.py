"""The PyTorch importer's cross_entropy takes the mean, whichever reduction is asked for.

It looks for the reduction and for ignore_index among the keywords, and an export gives both by
position.
"""

from typing import Any

from fuzz.fixes.torch._helpers import AtenCall, around_aten

ENTRY = "92f5c9"
FAULT = (
    "python/tvm/relax/frontend/torch/exported_program_translator.py",
    "ExportedProgramImporter._cross_entropy_default",
)

_REDUCTIONS = "none", "mean", "sum"


@around_aten(
    "cross_entropy_loss",
    when=lambda call: (_REDUCTIONS[call["reduction"]], call["ignore_index"]) != ("mean", -100),
)
def with_options(convert: Any, call: AtenCall) -> Any:
    tensors = (call[name] for name in ("self", "target", "weight"))
    return call.importer._cross_entropy_loss(
        *tensors, _REDUCTIONS[call["reduction"]], call["ignore_index"]
    )
