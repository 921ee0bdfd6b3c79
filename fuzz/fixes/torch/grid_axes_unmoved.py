"""The PyTorch importer does not move the axes of grid_sample's grid.

PyTorch has the two coordinates in the last axis, and Relax in the second. The result has the wrong
shape, or only the wrong values where the grid's extents are equal.
"""

from typing import Any

from tvm import relax

from fuzz.fixes.torch._helpers import AtenCall, around_aten

ENTRY = "42b94d"
FAULT = (
    "python/tvm/relax/frontend/torch/exported_program_translator.py",
    "ExportedProgramImporter._grid_sampler_2d",
)


@around_aten("grid_sampler_2d", when=lambda call: call.traced("grid").dim() == 4)
def moved(convert: Any, call: AtenCall) -> Any:
    return convert(call.but(grid=relax.op.permute_dims(call["grid"], [0, 3, 1, 2])))
