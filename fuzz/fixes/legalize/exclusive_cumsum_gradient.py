"""The gradient of cumsum is that of an inclusive sum, even where the sum is exclusive."""

from typing import Any

from tvm import relax

from fuzz.fixes.kit import around_rule

ENTRY = "935c29"
FAULT = "python/tvm/relax/op/_op_gradient.py", "cumsum_grad"


@around_rule("relax.cumsum", "FPrimalGradient", when=lambda _, call, *__: call.attrs.exclusive)
def without_its_own_term(usual: Any, result: Any, call: Any, gradient: Any, builder: Any) -> Any:
    (inclusive,), given = usual(result, call, gradient, builder), call.args[0].ty
    own = relax.op.astype(relax.op.reshape(gradient, given.shape), given.dtype)
    return [relax.op.subtract(inclusive, own)]
