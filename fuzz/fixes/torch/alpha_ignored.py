"""The PyTorch importer's add, sub and rsub ignore alpha."""

from typing import Any

from tvm import relax

from fuzz.fixes.torch._helpers import AtenCall, around_aten, torch_working_dtype

ENTRY = "6016af"
FAULT = (
    "python/tvm/relax/frontend/torch/base_fx_graph_translator.py",
    "BaseFXGraphImporter._binary_op",
)


@around_aten("add add_ sub rsub", when=lambda call: call["alpha"] != 1)
def scaled_first(convert: Any, call: AtenCall) -> Any:
    name = "self" if call.operator == "rsub" else "other"
    working = torch_working_dtype(call.dtype)
    wide = call.with_tensors_as(call.dtype, "self", "other").with_tensors_as(
        working, "self", "other"
    )
    if call.traced_dtype(name):
        scaled = relax.op.multiply(wide[name], relax.const(call["alpha"], working))
    else:
        scaled = call[name] * call["alpha"]
    changed = wide.but(**{name: scaled}, alpha=1)
    # The overloads for a number take alpha by position, which `_binary_op` cannot unpack.
    changed.node.args = changed.node.args[:2]
    return call.cast(convert(changed), call.dtype)
