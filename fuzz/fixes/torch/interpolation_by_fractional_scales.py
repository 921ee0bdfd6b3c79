"""The PyTorch importer's smooth interpolation maps coordinates by the ratio of the sizes.

PyTorch uses the given scales. They differ wherever an extent times its scale is no whole number.
"""

from typing import Any

from tvm import tirx

from fuzz.fixes.legalize._resizing import resized_to
from fuzz.fixes.torch._helpers import AtenCall, are_constant, around_aten

ENTRY = "7a1b30"
FAULT = (
    "python/tvm/relax/frontend/torch/exported_program_translator.py",
    "ExportedProgramImporter._upsample_impl",
)


def _exact_sizes(call: AtenCall) -> list[float]:
    """Empty unless one of them is a fraction."""
    sizes = call.shape("input")[2:]
    if call["scale_factors"] is None or call["align_corners"] or not are_constant(*sizes):
        return []
    exact = [size * scale for size, scale in zip(sizes, call["scale_factors"], strict=True)]
    return exact * any(each % 1 for each in exact)


@around_aten("upsample_bilinear2d.vec upsample_bicubic2d.vec", when=_exact_sizes)
def with_unrounded_sizes(_: Any, call: AtenCall) -> Any:
    exact, method = _exact_sizes(call), "cubic" if "cubic" in call.operator else "linear"

    def resize(x: Any) -> Any:
        sizes = [tirx.const(each, "float32") for each in exact]
        return resized_to([*x.shape[:2], *map(int, exact)], x, sizes, method=method)

    return call.importer.block_builder.emit_te(resize, call["input"])
