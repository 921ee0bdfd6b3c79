"""Keeps an operator out of ConvertLayout's hands, which then gives it its operands as they were."""

from typing import Any

import tvm
from tvm import relax

from fuzz.fixes.relax._bindings import bound_values, is_relax_call

CONVERT_LAYOUT = "tvm.relax.transform:ConvertLayout"
_LAYOUT_RULE = "FRelaxInferLayout"


def calls_operator(mod: Any, operator: str) -> bool:
    functions = (each for each in mod.functions.values() if isinstance(each, relax.Function))
    return any(is_relax_call(v, operator) for f in functions for v in bound_values(f).values())


def in_its_own_layout(operator: str, run: Any, mod: Any) -> Any:
    op = tvm.ir.Op.get(f"relax.{operator}")
    rule = op.get_attr(_LAYOUT_RULE)
    op.reset_attr(_LAYOUT_RULE)
    try:
        return run(mod)
    finally:
        op.set_attr(_LAYOUT_RULE, rule)
