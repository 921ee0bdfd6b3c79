"""The PyTorch importer's chunk makes as many pieces as are asked for. PyTorch may make fewer.

Five elements in four chunks are three pieces. The fourth gets a negative extent.
"""

from typing import Any

from tvm import relax

from fuzz.fixes.torch._helpers import AtenCall, are_constant, around_aten

ENTRY = "da9d88"
FAULT = "python/tvm/relax/frontend/torch/base_fx_graph_translator.py", "BaseFXGraphImporter._chunk"


def _makes_fewer(call: AtenCall) -> bool:
    extent = call.shape("self")[call["dim"]]
    return are_constant(extent) and len(call.result) < call["chunks"]


@around_aten("chunk", when=_makes_fewer)
def as_many_as_pytorch(convert: Any, call: AtenCall) -> Any:
    size = -(-call.shape("self")[call["dim"]] // call["chunks"])
    cuts = [size * n for n in range(1, len(call.result))]
    whole = relax.Tuple([call["self"]])
    return call.emit(relax.op.split(call["self"], cuts, call["dim"]) if cuts else whole)
