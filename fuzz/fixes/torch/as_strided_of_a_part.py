"""The PyTorch importer's as_strided only reshapes, so a view with fewer elements fails."""

import math
from typing import Any

from tvm import relax

from fuzz.fixes.torch._helpers import AtenCall, are_constant, around_aten

ENTRY = "c94760"
FAULT = (
    "python/tvm/relax/frontend/torch/exported_program_translator.py",
    "ExportedProgramImporter._as_strided",
)


def _is_a_part(call: AtenCall) -> bool:
    viewed, whole = math.prod(call["size"]), math.prod(call.shape("self"))
    return are_constant(viewed) and (not are_constant(whole) or viewed < whole)


@around_aten("as_strided", when=_is_a_part)
def sliced_first(convert: Any, call: AtenCall) -> Any:
    flat = relax.op.flatten(call["self"])
    part = relax.op.strided_slice(flat, [0], [0], [math.prod(call["size"])], assume_inbound=True)
    return convert(call.but(self=part))
