"""The PyTorch importer does not tell Relax that two operands' extents are equal by a guard.

Where they are spelled differently, as `(n + 3) // 4` and 3 are, an elementwise result gets no
inferred shape, and no legalisation can take it.
"""

from typing import Any

from tvm import relax, sym

from fuzz.fixes.torch._helpers import ATEN_BINARY, AtenCall, around_aten, extents_of

ENTRY = "b26cc6"
FAULT = (
    "python/tvm/relax/frontend/torch/base_fx_graph_translator.py",
    "BaseFXGraphImporter._binary_op",
)

_OPERANDS = "self", "other"


def _unlike(call: AtenCall) -> dict[int, Any]:
    """For each such axis, counted from the end, a number if there is one, or else either extent."""
    if not (call.traced_dtype("self") and call.traced_dtype("other")):
        return {}
    # A symbol of `torch.export` is never 1, so it does not broadcast. One of `from_fx` may.
    if all(isinstance(n, int) for name in _OPERANDS for n in call.traced(name).shape):
        return {}
    pairs = enumerate(zip(*(call.shape(name)[::-1] for name in _OPERANDS), strict=False), 1)
    return {
        -n: b if isinstance(b, int) else a
        for n, (a, b) in pairs
        if not any(isinstance(each, int) and each == 1 for each in (a, b))
        and not (a == b if isinstance(a - b, int) else sym.Analyzer().can_prove(a == b))
    }


@around_aten(ATEN_BINARY, when=_unlike)
def with_shapes_matched(convert: Any, call: AtenCall) -> Any:
    chosen = _unlike(call)

    def matched(tensor: Any) -> Any:
        shape = [chosen.get(n, e) for n, e in enumerate(extents_of(tensor), -tensor.ty.ndim)]
        kind = relax.TensorType(shape, tensor.ty.dtype)
        return call.importer.block_builder.match_cast(tensor, kind)

    return convert(call.but(**{name: matched(call[name]) for name in _OPERANDS}))
