"""The legalisations of layer_norm, group_norm and instance_norm ignore `scale` and `center`.

They multiply by gamma even with `scale=False`, and add beta even with `center=False`.
"""

from typing import Any

from tvm import relax, topi

from fuzz.fixes.kit import around_rule

ENTRY = "060add"
FAULT = "python/tvm/relax/transform/legalize_ops/nn.py", "_nn_layer_norm"


def _lacks_either(builder: Any, call: Any) -> bool:
    return not (call.attrs.scale and call.attrs.center)


@around_rule("relax.nn.layer_norm", "FLegalize", when=_lacks_either)
@around_rule("relax.nn.group_norm", "FLegalize", when=_lacks_either)
@around_rule("relax.nn.instance_norm", "FLegalize", when=_lacks_either)
def with_neutral_operands(usual: Any, builder: Any, call: Any) -> Any:
    x, gamma, beta = call.args
    if not call.attrs.scale:
        gamma = builder.emit_te(topi.full_like, gamma, 1)
    if not call.attrs.center:
        beta = builder.emit_te(topi.full_like, beta, 0)
    return usual(builder, builder.normalize(relax.Call(call.op, [x, gamma, beta], call.attrs)))
