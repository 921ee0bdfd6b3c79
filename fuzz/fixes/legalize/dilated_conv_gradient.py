"""The gradient of conv2d ignores the dilation when it works out the output padding.

So that padding is refused, or the gradient has the wrong shape.
"""

from typing import Any

from tvm import relax

from fuzz.fixes.kit import around_rule

ENTRY = "c9d9e3"
FAULT = "python/tvm/relax/op/_op_gradient.py", "conv2d_grad"


def is_dilated(result: Any, call: Any, *_: Any) -> bool:
    return call.attrs.kernel_layout == "OIHW" and any(step != 1 for step in call.attrs.dilation)


@around_rule("relax.nn.conv2d", "FPrimalGradient", when=is_dilated)
def as_of_a_wider_filter(usual: Any, result: Any, call: Any, gradient: Any, builder: Any) -> Any:
    (data, weight), attrs = call.args, call.attrs
    channels, taps = weight.ty.shape.values[:2], weight.ty.shape.values[2:]
    spans = [(n - 1) * step + 1 for n, step in zip(taps, attrs.dilation, strict=True)]
    # Only its shape matters: the filter's own gradient does not depend on it.
    wide = relax.Var("wide", relax.TensorType([*channels, *spans], weight.ty.dtype))
    common = {name: getattr(attrs, name) for name in ("strides", "padding", "groups", "out_dtype")}
    dense = relax.op.nn.conv2d(data, wide, data_layout=attrs.data_layout, **common)
    of_data, of_wide = usual(result, dense, gradient, builder)
    padding = of_data.attrs.output_padding
    return [
        relax.op.nn.conv2d_transpose(
            gradient, weight, output_padding=padding, dilation=attrs.dilation, **common
        ),
        relax.op.strided_slice(of_wide, [2, 3], [0, 0], spans, list(attrs.dilation)),
    ]
