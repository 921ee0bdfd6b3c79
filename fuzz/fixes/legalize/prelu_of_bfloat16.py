"""prelu does not count bfloat16 as a float, and refuses it when the call is built."""

from typing import Any

from tvm import relax

from fuzz.fixes.kit import around

ENTRY = "415d50"
FAULT = "src/relax/op/nn/nn.cc", "InferTypePRelu"


def is_of_bfloat16(data: Any, alpha: Any, *_: Any, **__: Any) -> bool:
    """The slope may have no type yet."""
    return str(getattr(data.ty, "dtype", "")) == "bfloat16"


@around("tvm.relax.op.nn.nn:prelu", when=is_of_bfloat16)
def in_float32(usual: Any, data: Any, alpha: Any, *rest: Any, **options: Any) -> Any:
    wide = (relax.op.astype(each, "float32") for each in (data, alpha))
    return relax.op.astype(usual(*wide, *rest, **options), "bfloat16")
