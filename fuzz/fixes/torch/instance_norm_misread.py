"""The PyTorch importer's instance_norm reads eps from the wrong argument, and so ignores it.

That argument is the running variance, so the import fails where there is one.
"""

from typing import Any

from fuzz.fixes.torch._helpers import AtenCall, around_aten, convert_and_edit, setting_attrs

ENTRY = "703a0a"
FAULT = (
    "python/tvm/relax/frontend/torch/exported_program_translator.py",
    "ExportedProgramImporter._instance_norm",
)


@around_aten(
    "instance_norm", when=lambda call: call["eps"] != 1e-5 or call["running_var"] is not None
)
def with_eps(convert: Any, call: AtenCall) -> Any:
    if not call["use_input_stats"]:
        names = "input", "weight", "bias", "running_mean", "running_var", "momentum", "eps"
        arguments = (call[name] for name in names)
        return call.convert_as("_native_batch_norm_legit_no_training.default", *arguments)
    edit = setting_attrs(epsilon=call["eps"])
    return convert_and_edit(convert, call.but(running_var=None), "nn.instance_norm", edit)
