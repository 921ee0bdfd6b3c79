"""The PyTorch importer's batch_norm uses the batch's statistics, although it is not training.

Where it is not decomposed, the importer does not know of its argument `training`, and so it also
takes the momentum for eps.
"""

from typing import Any

from fuzz.fixes.torch._helpers import AtenCall, around_aten

ENTRY = "5b8b22"
FAULT = (
    "python/tvm/relax/frontend/torch/exported_program_translator.py",
    "ExportedProgramImporter._batch_norm",
)


@around_aten(
    "batch_norm", when=lambda call: not call["training"] or call["eps"] != call["momentum"]
)
def as_decomposed(convert: Any, call: AtenCall) -> Any:
    if call["training"]:
        operator, middle = "_native_batch_norm_legit.no_stats", ["training"]
    else:
        operator = "_native_batch_norm_legit_no_training.default"
        middle = ["running_mean", "running_var"]
    names = ["input", "weight", "bias", *middle, "momentum", "eps"]
    return call.convert_as(operator, *(call[name] for name in names))
