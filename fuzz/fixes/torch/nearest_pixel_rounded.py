"""The PyTorch importer's nearest interpolation rounds to the nearest source pixel.

PyTorch takes the floor. The two agree only where the image grows by a whole factor.
"""

from typing import Any

from fuzz.fixes.torch._helpers import (
    AtenCall,
    are_constant,
    around_aten,
    convert_and_edit,
    setting_attrs,
)

ENTRY = "40681c"
FAULT = (
    "python/tvm/relax/frontend/torch/exported_program_translator.py",
    "ExportedProgramImporter._upsample_impl",
)


def _is_uneven(call: AtenCall) -> bool:
    pairs = zip(call.traced("input").shape[2:], call.result.shape[2:], strict=True)
    if (factors := call["scale_factors"]) is not None:
        return any(factor % 1 for factor in factors)
    return not all(are_constant(old, new) and new % old == 0 for old, new in pairs)


@around_aten("upsample_nearest2d", when=_is_uneven)
def floored(convert: Any, call: AtenCall) -> Any:
    edit = setting_attrs(coordinate_transformation_mode="asymmetric", rounding_method="floor")
    return convert_and_edit(convert, call, "image.resize2d", edit)
