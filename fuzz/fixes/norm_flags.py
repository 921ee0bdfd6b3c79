"""Makes the norms' legalisations obey `scale=False` and `center=False`, which they ignore."""

import functools
from typing import Any

import tvm
import tvm_ffi
from tvm import relax, topi
from tvm.script import relax as R

_NORMS = ("layer_norm", "group_norm", "instance_norm")
_RULE = "FLegalize"
# TVM's own, so that a patch can still register its rule at any level above.
_LEVEL = 10


def is_needed() -> bool:
    return bool(tvm_ffi.structural_equal(_legalised(scale=True), _legalised(scale=False)))


def apply() -> None:
    for name in _NORMS:
        op = tvm.ir.Op.get(f"relax.nn.{name}")
        usual = op.get_attr(_RULE)
        op.reset_attr(_RULE)
        op.set_attr(_RULE, functools.partial(_legalise, usual), _LEVEL)


def _legalised(scale: bool) -> Any:
    x = relax.Var("x", R.Tensor((2,), "float32"))
    builder = relax.BlockBuilder()
    with builder.function("main", [x]):
        builder.emit_func_output(builder.emit(R.nn.layer_norm(x, x, x, [0], scale=scale)))
    return relax.transform.LegalizeOps()(builder.get())


def _legalise(usual: Any, builder: Any, call: Any) -> Any:
    x, gamma, beta = call.args
    if not call.attrs.scale:
        gamma = builder.emit_te(topi.full_like, gamma, 1)
    if not call.attrs.center:
        beta = builder.emit_te(topi.full_like, beta, 0)
    return usual(builder, builder.normalize(relax.Call(call.op, [x, gamma, beta], call.attrs)))
