"""topi.nn never imports its pixel_shuffle module, so the operator cannot be legalised at all."""

import runpy
from typing import Any

from tvm import topi

from fuzz.fixes.kit import around_rule

ENTRY = "44b438"
FAULT = "python/tvm/relax/transform/legalize_ops/nn.py", "_nn_pixel_shuffle"


@around_rule(
    "relax.nn.pixel_shuffle",
    "FLegalize",
    when=lambda *_: not callable(getattr(topi.nn, "pixel_shuffle", None)),
)
def from_its_module(legalize: Any, builder: Any, call: Any) -> Any:
    # An import would bind the module to the name by which TVM looks for the function.
    shuffle = runpy.run_module("tvm.topi.nn.pixel_shuffle")["pixel_shuffle"]
    return builder.call_te(shuffle, call.args[0], call.attrs.upscale_factor)
