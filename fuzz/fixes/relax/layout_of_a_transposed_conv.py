"""ConvertLayout passes a layout on to conv2d_transpose, which is legalised only in NCHW."""

from typing import Any

from fuzz.fixes.kit import around_pass
from fuzz.fixes.relax._layouts import CONVERT_LAYOUT, calls_operator, in_its_own_layout

ENTRY = "c234ec"
FAULT = "src/relax/op/nn/convolution.cc", "InferLayoutConv2dTranspose"


@around_pass(CONVERT_LAYOUT, when=lambda mod: calls_operator(mod, "nn.conv2d_transpose"))
def transposed_as_written(run: Any, mod: Any) -> Any:
    return in_its_own_layout("nn.conv2d_transpose", run, mod)
