"""ewise_fma has no legalisation, so it reaches the VM's code generator."""

from typing import Any

import tvm
from tvm import relax

from fuzz.fixes.kit import around_rule

ENTRY = "6ec1d3"
FAULT = "python/tvm/relax/transform/legalize_ops/binary.py", "register_legalize"

_HAS_RULE = tvm.ir.Op.get("relax.ewise_fma").get_attr("FLegalize") is not None


@around_rule("relax.ewise_fma", "FLegalize", when=lambda *_: not _HAS_RULE)
def as_product_and_sum(_: Any, builder: Any, call: Any) -> Any:
    left, right, addend = call.args
    return relax.op.add(builder.emit(relax.op.multiply(left, right)), addend)
