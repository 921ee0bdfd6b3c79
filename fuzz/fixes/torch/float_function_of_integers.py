"""The PyTorch importer's functions of a float do not promote an integer tensor, as PyTorch does.

Relax then refuses it, in log, log2, log10, exp, sin and the like. See apache/tvm#18443.
"""

from typing import Any

from fuzz.fixes.torch._helpers import AtenCall, around_aten

ENTRY = "1cf713"
FAULT = (
    "python/tvm/relax/frontend/torch/base_fx_graph_translator.py",
    "BaseFXGraphImporter._unary_op",
)


def _is_left_integer(call: AtenCall) -> bool:
    if call.operator in ("sqrt", "rsqrt"):  # These do promote an integer.
        return call.traced_dtype("self") == "bool"
    return not any("float" in (call.traced_dtype(name) or "") for name in call.names)


@around_aten(
    "acos acosh asin asinh atan atan2 atanh cos cosh erf exp expm1 log log10 log1p log2 rsqrt "
    "sigmoid sin sinh sqrt tan tanh",
    when=_is_left_integer,
)
def in_float(convert: Any, call: AtenCall) -> Any:
    return convert(call.with_tensors_as(call.dtype, *call.names))
