"""pixel_shuffle's shape inference follows a null pointer where the channels are symbolic."""

from typing import Any

from tvm import relax

from fuzz.fixes.kit import around_rule
from fuzz.fixes.legalize._helpers import constant_of

ENTRY = "45a8ca"
FAULT = "src/relax/op/nn/nn.cc", "InferTypePixelShuffle"


def has_symbolic_channels(call: Any, builder: Any) -> bool:
    shape: Any = getattr(getattr(call.args[0].ty, "shape", None), "values", ())
    return len(shape) >= 3 and constant_of(shape[-3]) is None


@around_rule("relax.nn.pixel_shuffle", "FInferType", when=has_symbolic_channels)
def with_channels_apart(infer: Any, call: Any, builder: Any) -> Any:
    given, area = call.args[0].ty, call.attrs.upscale_factor**2
    *batch, channels, height, width = given.shape.values
    static = relax.Var("static", relax.TensorType([*batch, area, height, width], given.dtype))
    *_, height, width = infer(relax.Call(call.op, [static], call.attrs), builder).shape.values
    return relax.TensorType([*batch, channels // area, height, width], given.dtype, given.vdevice)
