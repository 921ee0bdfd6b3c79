"""The gradient of where is not summed back to the shape of an operand that was broadcast."""

from typing import Any

import tvm_ffi
from tvm.relax.op._op_gradient import _fit_shape

from fuzz.fixes.kit import around_rule

ENTRY = "1da1ad"
FAULT = "python/tvm/relax/op/_op_gradient.py", "where_grad"


def broadcasts_a_choice(result: Any, call: Any, *_: Any) -> bool:
    return not all(tvm_ffi.structural_equal(x.ty.shape, result.ty.shape) for x in call.args[1:])


@around_rule("relax.where", "FPrimalGradient", when=broadcasts_a_choice)
def summed_back(usual: Any, result: Any, call: Any, gradient: Any, builder: Any) -> Any:
    condition, *partials = usual(result, call, gradient, builder)
    pairs = zip(partials, call.args[1:], strict=True)
    return [condition, *(_fit_shape(builder, *pair) for pair in pairs)]
