"""The PyTorch importer lets a tensor with no axes widen one that has axes.

PyTorch does so only where it is of a higher kind, so float32[3] + float64[] is float32, and
int32[3] + int64[] is int32. See apache/tvm#20405.
"""

from typing import Any

from fuzz.fixes.torch._helpers import ATEN_BINARY, AtenCall, around_aten, torch_common_dtype

ENTRY = "55a505"
FAULT = (
    "python/tvm/relax/frontend/torch/base_fx_graph_translator.py",
    "BaseFXGraphImporter._promote_common_dtype",
)


def _is_widened(call: AtenCall) -> bool:
    dtypes = [call.traced_dtype(name) for name in call.names[:2]]
    imported = call.importer._promote_common_dtype(*dtypes)
    return imported is not None and imported != torch_common_dtype(call)


@around_aten(ATEN_BINARY, when=_is_widened)
def promoted(convert: Any, call: AtenCall) -> Any:
    return convert(call.with_tensors_as(torch_common_dtype(call), *call.names[:2]))
