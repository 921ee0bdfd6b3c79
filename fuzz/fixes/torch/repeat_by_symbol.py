"""The PyTorch importer's repeat passes its counts to tile, which takes only constants.

A decomposed instance_norm repeats its weight by the batch, so a symbolic batch fails.
"""

import itertools
from typing import Any

from tvm import relax

from fuzz.fixes.torch._helpers import AtenCall, are_constant, around_aten

ENTRY = "72d79c"
FAULT = "python/tvm/relax/frontend/torch/base_fx_graph_translator.py", "BaseFXGraphImporter._repeat"


@around_aten("repeat tile", when=lambda call: not are_constant(*call[call.names[1]]))
def as_a_broadcast(convert: Any, call: AtenCall) -> Any:
    shape, counts = call.shape("self"), call[call.names[1]]
    pairs = [*itertools.zip_longest(counts[::-1], shape[::-1], fillvalue=1)][::-1]
    spaced = relax.op.reshape(call["self"], [n for _, extent in pairs for n in (1, extent)])
    repeated = relax.op.broadcast_to(spaced, [n for pair in pairs for n in pair])
    return call.emit(relax.op.reshape(repeated, [count * extent for count, extent in pairs]))
