"""TIRx's reduction in shared memory and its `permute_layout` are refused by its own parser.

Each implementation uses its caller's thread index, but is parsed as a function of its own, and
forgets to turn off the check that a function defines all that it uses.
"""

from typing import Any

from fuzz.fixes.kit import around

ENTRY = "5d352c"
FAULT = "python/tvm/backend/cuda/tile_primitive/reduction/shared.py", "_emit_reduction_shared_cta"

_FORGETFUL = (
    "tvm.backend.cuda.tile_primitive.reduction.shared",
    "tvm.backend.cuda.tile_primitive.permute_layout.warp_xor_swizzle",
)


@around(
    "tvm.tirx.script.parser.entry:parse",
    when=lambda program, *_, **__: getattr(program, "__module__", "") in _FORGETFUL,
)
def unchecked(parse: Any, *arguments: Any, **options: Any) -> Any:
    return parse(*arguments, **options | {"check_well_formed": False})
