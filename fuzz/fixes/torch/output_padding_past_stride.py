"""The PyTorch importer passes on an output padding that Relax's transposed convolution refuses.

Relax needs it to be less than the stride. PyTorch also allows one that is less than the dilation.
"""

from typing import Any

import numpy as np
from tvm import relax

from fuzz.fixes.torch._helpers import AtenCall, around_aten

ENTRY = "b3ce78"
FAULT = (
    "python/tvm/relax/frontend/torch/base_fx_graph_translator.py",
    "BaseFXGraphImporter._conv_transpose2d_impl",
)


def _in_strides(call: AtenCall) -> list[tuple[int, int]]:
    """For each spatial axis, the whole strides in its output padding and the rest."""
    rank = call.traced("weight").dim() - 2
    paddings, strides = (
        np.broadcast_to(call[name], rank).tolist() for name in ("output_padding", "stride")
    )
    return [divmod(padding, stride) for padding, stride in zip(paddings, strides, strict=True)]


@around_aten(
    "conv_transpose1d conv_transpose2d convolution",
    when=lambda call: call["transposed"] is not False and any(n for n, _ in _in_strides(call)),
)
def with_longer_input(convert: Any, call: AtenCall) -> Any:
    # One more element of the input, if it is 0, only lengthens the output by a stride.
    parts = _in_strides(call)
    widths = [0, 0] * (call.traced("input").dim() - len(parts)) + [
        w for n, _ in parts for w in (0, n)
    ]
    longer = relax.op.nn.pad(call["input"], widths)
    return convert(call.but(input=longer, output_padding=[rest for _, rest in parts]))
