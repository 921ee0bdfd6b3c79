"""ConvertLayout names a stack's new axis S, though a layout of five axes names them A to E.

Nor does it take an axis that counts from the end.
"""

from typing import Any

from fuzz.fixes.kit import around_pass
from fuzz.fixes.relax._layouts import CONVERT_LAYOUT, calls_operator, in_its_own_layout

ENTRY = "5cf4d1"
FAULT = "src/relax/op/tensor/manipulate.cc", "InferLayoutStack"


@around_pass(CONVERT_LAYOUT, when=lambda mod: calls_operator(mod, "stack"))
def stacked_as_written(run: Any, mod: Any) -> Any:
    return in_its_own_layout("stack", run, mod)
