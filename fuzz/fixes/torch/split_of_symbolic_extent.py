"""The PyTorch importer's split and chunk fail where the extent or a size is symbolic.

They read both as constants, though the export has fixed only the number of pieces.
"""

import itertools
from typing import Any

from tvm import relax

from fuzz.fixes.torch._helpers import AtenCall, are_constant, around_aten

ENTRY = "4c3c6a"
FAULT = "python/tvm/relax/frontend/torch/base_fx_graph_translator.py", "BaseFXGraphImporter._split"


def _is_symbolic(call: AtenCall) -> bool:
    if call.operator == "split_with_sizes":
        return not are_constant(*call["split_sizes"][:-1])
    return not are_constant(call.shape("self")[call["dim"]], call[call.names[1]])


@around_aten("chunk split split_with_sizes", when=_is_symbolic)
def as_slices(convert: Any, call: AtenCall) -> Any:
    extent, sizes = call.shape("self")[call["dim"]], call[call.names[1]]
    if call.operator == "chunk":
        sizes = (extent + sizes - 1) // sizes
    if call.operator != "split_with_sizes":
        sizes = [sizes] * len(call.result)
    cuts = [0, *itertools.accumulate(sizes[:-1]), extent]
    pieces = [
        relax.op.strided_slice(call["self"], [call["dim"]], [start], [end], assume_inbound=True)
        for start, end in itertools.pairwise(cuts)
    ]
    return call.emit(relax.Tuple(pieces))
