"""`from_fx` reads many arguments only by position, so it ignores those that are given by name.

A convolution loses its stride, padding and groups, and a layer norm its weight and bias.
"""

from typing import Any

from fuzz.fixes.kit import around_in_table
from fuzz.fixes.torch._helpers import FX_CONVERTERS, traced_with

ENTRY = "2470fa"
FAULT = (
    "python/tvm/relax/frontend/torch/base_fx_graph_translator.py",
    "BaseFXGraphImporter._conv2d",
)


_CONVOLUTION = {"bias": None, "stride": 1, "padding": 0}
# The arguments after the first two, with their defaults.
_LATER: dict[str, dict[str, Any]] = {
    **{f"conv{n}d": _CONVOLUTION | {"dilation": 1, "groups": 1} for n in (1, 2, 3)},
    **{
        f"conv_transpose{n}d": _CONVOLUTION | {"output_padding": 0, "groups": 1, "dilation": 1}
        for n in (1, 2)
    },
    **{
        f"max_pool{n}d": {"stride": None, "padding": 0, "dilation": 1, "ceil_mode": False}
        for n in (1, 2, 3)
    },
    "linear": {"bias": None},
}


@around_in_table(FX_CONVERTERS, _LATER.__contains__, when=lambda _, node: node.kwargs)
def by_position(convert: Any, importer: Any, node: Any) -> Any:
    later = [*_LATER[node.target.__name__].items()][len(node.args) - 2 :]
    given = [node.kwargs.get(name, default) for name, default in later]
    return convert(importer, traced_with(node, [*node.args, *given], {}))


@around_in_table(FX_CONVERTERS, lambda key: key == "layer_norm", when=lambda _, node: node.kwargs)
def with_its_weights(convert: Any, importer: Any, node: Any) -> Any:
    weight, bias = (importer.env.get(node.kwargs.get(name)) for name in ("weight", "bias"))
    x, shape = node.args
    return importer._layer_norm_impl(importer.env[x], weight, bias, node.kwargs["eps"], shape)
