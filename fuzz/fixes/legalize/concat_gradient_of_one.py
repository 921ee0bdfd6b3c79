"""The gradient of a concat of one tensor is a split with no cuts, which gives no tuple."""

from typing import Any

from tvm import relax

from fuzz.fixes.kit import around_rule

ENTRY = "71d41b"
FAULT = "python/tvm/relax/op/_op_gradient.py", "concat_grad"


@around_rule(
    "relax.concat", "FPrimalGradient", when=lambda _, call, *__: len(call.args[0].ty.fields) == 1
)
def in_a_tuple(usual: Any, result: Any, call: Any, gradient: Any, builder: Any) -> Any:
    return [relax.Tuple([gradient])]
