"""The PyTorch importer's narrow takes the length for the end.

The result has the wrong shape. Where the end then lies at or before the start, the slice is empty
or has a negative extent, and later steps crash or read out of bounds.
"""

from typing import Any

from fuzz.fixes.torch._helpers import AtenCall, are_constant, around_aten

ENTRY = "fdb86e"
FAULT = (
    "python/tvm/relax/frontend/torch/exported_program_translator.py",
    "ExportedProgramImporter._narrow",
)


@around_aten(
    "narrow.default", when=lambda call: not are_constant(call["start"]) or call["start"] != 0
)
def with_end(convert: Any, call: AtenCall) -> Any:
    start, extent = call["start"], call.shape("self")[call["dim"]]
    if are_constant(start) and start < 0:
        start += extent
    return convert(call.but(start=start, length=start + call["length"]))
