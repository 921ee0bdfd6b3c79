"""The gradient of triu gives fewer partials than the call has arguments: none for the diagonal."""

from typing import Any

from tvm import relax

from fuzz.fixes.kit import around_rule

ENTRY = "10bdee"
FAULT = "python/tvm/relax/op/_op_gradient.py", "triu_grad"


@around_rule("relax.triu", "FPrimalGradient", when=lambda _, call, *__: len(call.args) == 2)
def with_none_for_the_diagonal(usual: Any, result: Any, call: Any, *rest: Any) -> Any:
    return [usual(result, call, *rest)[0], relax.op.grad.no_grad(call.args[1])]
