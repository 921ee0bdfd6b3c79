"""How to call each PyTorch operator. A call that PyTorch itself refuses is drawn again."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from generators.families.operands import (
    DISTINCT,
    IMAGE,
    MATRICES,
    MATRIX,
    POSITIVE,
    SPATIAL,
    UNIT,
    WITH_AXES,
    First,
    Operands,
)

Call = Callable[[Operands], str]
FLOATS = ("float32", "float16", "float64")
# Long sums in float16 round differently in every implementation.
WIDE = ("float32", "float64")
NUMBERS = (*FLOATS, "int64", "int32")
BITS = ("int64", "int32", "bool")
ANY = (*NUMBERS, "bool")


class Row(NamedTuple):
    dtypes: tuple[str, ...]
    first: First
    call: Call


def _rows(dtypes: tuple[str, ...], first: First, *calls: Call) -> list[Row]:
    return [Row(dtypes, first, call) for call in calls]


def _each(names: str, arguments: Call = lambda o: "", prefix: str = "torch.") -> list[Call]:
    """These operators, on the first operand and then the same further arguments."""

    def call(name: str, o: Operands) -> str:
        return f"{prefix}{name}({', '.join(filter(None, (o.x, arguments(o))))})"

    return [partial(call, name) for name in names.split()]


_nn = partial(_each, prefix="F.")


def _tensor_or_scalar(o: Operands) -> str:
    if o.flag():
        return o.other()
    return str(o.scalar()) if o.flag() else o.other(dtype="int32")


def _divisor(o: Operands) -> str:
    return o.divisor() if o.flag() else str(o.scalar())


def _dtype(o: Operands) -> str:
    return f"torch.{o.pick('float32', 'float64', 'int64', 'int32')}"


def _over_axes(o: Operands) -> str:
    return o.pick("", f"dim={o.axis}, keepdim={o.flag()}", f"dim={o.axes}, keepdim={o.flag()}")


def _over_an_axis(o: Operands) -> str:
    return o.pick("", *[f"dim={o.axis}, keepdim={o.flag()}"] * 2)


def _strided(o: Operands) -> str:
    return f"stride={o.each_spatial(1, 3)}, padding={o.each_spatial(0, 1)}"


def _pool(kind: str, extra: Call) -> Call:
    return lambda o: (
        f"F.{kind}_pool{o.rank - 2}d({o.x}, {o.window}, {_strided(o)}, ceil_mode={o.flag()}, "
        f"{extra(o)})"
    )


def _conv(o: Operands, *, transposed: bool) -> str:
    channels, each = o.shape[1], o.between(1, 2)
    leading = (channels, each) if transposed else (each * o.groups, channels // o.groups)
    weight = o.tensor(*leading, *o.window)
    bias = o.tensor(each * o.groups) if o.flag() else None
    more = f", output_padding={o.each_spatial(0, 1)}" * (transposed and o.flag())
    return (
        f"F.conv{'_transpose' * transposed}{o.rank - 2}d({o.x}, {weight}, {bias}, {_strided(o)}, "
        f"dilation={o.each_spatial(1, 2)}, groups={o.groups}{more})"
    )


def _affine(o: Operands, *shape: int) -> str:
    weight, bias = (o.tensor(*shape) if o.flag() else None for _ in range(2))
    return f"weight={weight}, bias={bias}, eps={o.pick(1e-5, 0.1)}"


def _interpolate(o: Operands) -> str:
    sizes, factor = o.each_spatial(1, 9), o.pick(2.0, 0.5, 1.5)
    size, width = o.pick(
        (f"size={sizes}", sizes[-1]), (f"scale_factor={factor}", o.shape[-1] * factor)
    )
    mode = o.pick("nearest", "bilinear", "bicubic")
    is_aligned, is_filtered = o.flag(), o.choices.chance(0.2)
    # Where its filter makes a single column, PyTorch repeats the first row.
    smooth = f", align_corners={is_aligned}, antialias={is_filtered and width >= 2}"
    return f"F.interpolate({o.x}, {size}, mode={mode!r}{smooth * (mode != 'nearest')})"


def _attention(o: Operands) -> str:
    *batch, rows, depth = o.shape
    keys = o.pick(rows, o.size())
    key, value = o.tensor(*batch, keys, depth), o.tensor(*batch, keys, depth)
    mask = f"is_causal={o.flag()}" if o.flag() else f"attn_mask={o.tensor(*batch, rows, keys)}"
    return (
        f"F.scaled_dot_product_attention({o.x}, {key}, {value}, {mask}, scale={o.pick(None, 0.5)})"
    )


def _recurrent(name: str, gates: int) -> Call:
    def call(o: Operands) -> str:
        hidden, is_batch_first, directions = o.between(1, 3), o.flag(), o.between(1, 2)
        states = [
            o.tensor(directions, o.shape[not is_batch_first], hidden, within=(-1, 1))
            for _ in range(1 + (name == "lstm"))
        ]
        shapes = [(o.shape[2],), (hidden,), (), ()] * directions
        weights = [o.tensor(gates * hidden, *shape, within=(-1, 1)) for shape in shapes]
        state = f"[{', '.join(states)}]" if name == "lstm" else states[0]
        return (
            f"torch.{name}({o.x}, {state}, [{', '.join(weights)}], True, 1, 0.0, False, "
            f"{directions == 2}, {is_batch_first})[0]"
        )

    return call


def _slice(o: Operands) -> str:
    start, stop = (o.pick("", o.position(2)) for _ in range(2))
    return f"{o.x}[{':, ' * (o.axis % o.rank)}{start}:{stop}:{o.between(1, 3)}]"


def _bounds(o: Operands) -> str:
    return f"min={o.pick(None, -1, 0.5, 2)}, max={o.pick(None, 1, 2.5, -2)}"


def _layers(names: str, arguments: Call = lambda o: "") -> list[Call]:
    """In a name, `#` stands for the number of spatial axes."""

    def call(name: str, o: Operands) -> str:
        return f"nn.{name.replace('#', str(o.rank - 2))}({arguments(o)})({o.x})"

    return [partial(call, name) for name in names.split()]


def _convolving(o: Operands) -> str:
    return (
        f"{o.shape[1]}, {o.groups * o.between(1, 2)}, {o.window}, {_strided(o)}, "
        f"dilation={o.each_spatial(1, 2)}, groups={o.groups}, bias={o.flag()}"
    )


def _normalising(o: Operands) -> str:
    return f"{o.shape[1]}, eps={o.pick(1e-5, 0.1)}, affine={o.flag()}"


_LAYERS = [
    *_rows(
        ("float32",),
        WITH_AXES,
        *_layers("CELU ELU LeakyReLU Softplus", lambda o: o.pick("", "0.5", "2.0")),
        *_layers("GELU", lambda o: repr(o.pick("none", "tanh"))),
        *_layers("Hardtanh", lambda o: o.pick("", "-2.5, 3.0")),
        *_layers("Softmax LogSoftmax Flatten", lambda o: str(o.axis)),
        *_layers("Linear", lambda o: f"{o.shape[-1]}, {o.size()}, bias={o.flag()}"),
        *_layers("LayerNorm", lambda o: f"{o.trailing}, elementwise_affine={o.flag()}"),
    ),
    *_rows(
        ("float32",),
        SPATIAL,
        *_layers("Conv#d ConvTranspose#d", _convolving),
        *_layers(
            "AvgPool#d MaxPool#d", lambda o: f"{o.window}, {_strided(o)}, ceil_mode={o.flag()}"
        ),
        *_layers("AdaptiveAvgPool#d", lambda o: str(o.each_spatial(1, 5))),
        *_layers("BatchNorm#d InstanceNorm#d", _normalising),
        *_layers("GroupNorm", lambda o: f"{o.groups}, {_normalising(o)}"),
        *_layers("PReLU", lambda o: str(o.pick(1, o.shape[1]))),
    ),
]
ROWS = [
    *_LAYERS,
    *_rows(
        FLOATS,
        First(),
        *_each("asinh atan cos cosh erf exp expm1 sigmoid sin sinh tanh"),
        *_each("round", lambda o: o.pick("", "decimals=0")),
        *_nn("hardsigmoid hardswish relu6 selu silu softsign mish logsigmoid"),
        *_nn("celu elu", lambda o: f"alpha={o.pick(1.0, 0.5, 2.0)}"),
        *_nn("gelu", lambda o: f"approximate={o.pick('none', 'tanh')!r}"),
        *_nn("hardtanh", lambda o: f"min_val={o.pick(-1.0, -2.5)}, max_val={o.pick(1.0, 3.0)}"),
        *_nn("leaky_relu", lambda o: f"negative_slope={o.pick(0.01, 0.5, 2.0, -1.0)}"),
        *_nn("softplus", lambda o: f"beta={o.pick(1.0, 2.0)}, threshold={o.pick(20.0, 1.0)}"),
        *_nn("softshrink", lambda o: f"lambd={o.pick(0.5, 2.0)}"),
        *_nn("dropout", lambda o: "0.5, False"),
        *_each("atan2 logaddexp", Operands.other),
        *_each("lerp", lambda o: f"{o.other()}, 0.25"),
    ),
    *_rows(FLOATS, UNIT, *_each("acos asin atanh tan log1p")),
    *_rows(FLOATS, First(within=(1, 6)), *_each("acosh")),
    *_rows(FLOATS, First(mode="special"), *_each("isnan isinf isfinite")),
    *_rows(
        NUMBERS,
        POSITIVE,
        *_each("log log2 log10 sqrt rsqrt reciprocal"),
        *_each("pow", lambda o: o.other((0, 3)) if o.flag() else str(o.pick(2, 3, 0.5, -1))),
        lambda o: f"torch.pow({o.pick(2, 0.5)}, {o.x})",
    ),
    *_rows(
        NUMBERS,
        First(),
        *_each("abs neg sign square relu ceil floor trunc"),
        *_each("add sub rsub", lambda o: f"{_tensor_or_scalar(o)}, alpha={o.pick(1, 1, 2, -3)}"),
        *_each("mul eq ne lt le gt ge", _tensor_or_scalar),
        *_each("maximum minimum max min", Operands.other),
        *_each("div", _divisor),
        *_each("clamp", _bounds),
        *_each("clamp", lambda o: f"min={o.other()}, max={o.other()}"),
        *_each("clamp_min clamp_max fill full_like", lambda o: str(o.scalar())),
        *_each("isin", lambda o: o.tensor(o.size())),
        lambda o: f"torch.where({o.mask()}, {o.x}, {_tensor_or_scalar(o)})",
        *_each("masked_fill", lambda o: f"{o.mask()}, {o.scalar()}"),
        *_each("masked_select", Operands.mask),
        lambda o: (
            f"torch.bucketize({o.x}, torch.arange(-3, 4, 2).to({o.x}.dtype), right={o.flag()})"
        ),
        lambda o: f"{o.x}.clone().{o.pick('add_', 'mul_', 'copy_')}({o.other()})",
        lambda o: f"{o.x}.clone().{o.pick('relu_', 'zero_')}()",
    ),
    # A quotient of whole numbers is far from the next whole number, or exactly it.
    *_rows(
        NUMBERS,
        First(within=(-9, 9), mode="whole"),
        *_each("floor_divide fmod remainder", _divisor),
        *_each("div", lambda o: f"{_divisor(o)}, rounding_mode={o.pick('floor', 'trunc')!r}"),
    ),
    *_rows(
        BITS,
        First(),
        *_each("bitwise_not"),
        *_each("bitwise_and bitwise_or bitwise_xor", lambda o: o.other() if o.flag() else "5"),
        lambda o: f"{o.x}.__{o.pick('and', 'or', 'xor')}__({o.other()})",
        lambda o: f"F.one_hot({o.x}.long().abs(), {o.pick(5, 8)})",
    ),
    *_rows(
        ANY,
        First(),
        *_each("logical_not clone detach"),
        *_each("zeros_like ones_like", lambda o: f"dtype={o.pick(None, _dtype(o))}"),
        *_each("logical_and logical_or logical_xor", Operands.other),
        lambda o: f"{o.x}.to({o.pick(_dtype(o), 'torch.bool')})",
        lambda o: f"{o.x}.type_as({o.other(dtype='float32')})",
        lambda o: f"{o.x}.{o.pick('new_ones', 'new_zeros')}({o.each((1, 2, 3), 2)})",
        lambda o: (
            f"{o.x}.expand({[o.size(), *(o.pick(-1, n, 3 if n == 1 else n) for n in o.shape)]})"
        ),
        lambda o: f"{o.other()}.expand_as({o.x})",
        *_each("broadcast_to", lambda o: str([o.size(), *o.shape])),
        *_each("unsqueeze", lambda o: str(o.between(-o.rank - 1, o.rank))),
        lambda o: f"torch.stack([{o.x}, {o.like()}], dim={o.between(-o.rank - 1, o.rank)})",
        lambda o: f"{o.x}.repeat({o.each((1, 2, 3), o.rank + o.flag())})",
        *_each("tile", lambda o: str(o.each((1, 2), o.between(1, 4)))),
        *_each("reshape", lambda o: str(o.reshaped())),
        lambda o: f"{o.x}.view({o.reshaped()})",
    ),
    *_rows(
        ANY,
        First((0, 0)),
        lambda o: f"torch.arange({o.between(-3, 3)}, {o.between(-6, 9)}, {o.scalar()}) + {o.x}",
        lambda o: f"torch.arange({o.size()}, dtype={_dtype(o)}) + {o.x}",
        lambda o: f"torch.linspace({o.scalar()}, {o.scalar()}, {o.size()}) + {o.x}",
        lambda o: f"torch.eye({o.size()}{o.pick('', f', {o.size()}')}) + {o.x}",
        lambda o: f"torch.full([{o.size()}], {o.scalar()}) + {o.x}",
        lambda o: f"torch.{o.pick('ones', 'zeros')}([{o.size()}], dtype={_dtype(o)}) + {o.x}",
        lambda o: (
            f"torch.hamming_window({o.size()}, "
            f"{o.flag()}{o.pick('', ', 0.5', ', 0.5, 0.25')}) + {o.x}"
        ),
    ),
    *_rows(
        ANY,
        WITH_AXES,
        *_each("any all", _over_axes),
        *_each("flip", lambda o: str(o.axes)),
        *_each("roll", lambda o: f"{o.each(range(-4, 9), len(o.axes))}, {o.axes}"),
        *_each("roll", lambda o: str(o.between(-4, 9))),
        *_each("permute", lambda o: str(o.permutation())),
        *_each("transpose flatten", lambda o: f"{o.axis}, {o.between(-1, o.rank - 1)}"),
        *_each("squeeze", lambda o: str(o.pick("", o.axis, o.axes))),
        *_each("unflatten", lambda o: f"{o.axis}, {o.pick([-1, 1], [1, o.extent], [2, -1])}"),
        *_each("select", lambda o: f"{o.axis}, {o.position()}"),
        *_each("narrow", lambda o: f"{o.axis}, {o.position()}, {o.between(1, 2)}"),
        *_each("unbind", lambda o: f"dim={o.axis}"),
        *_each("chunk split", lambda o: f"{o.between(2, 4)}, dim={o.axis}"),
        *_each("split", lambda o: f"{o.parts()}, dim={o.axis}"),
        *[_slice] * 2,
        lambda o: (
            f"torch.{o.pick('cat', 'concat')}([{o.x}, {o.tensor(*o.along(o.size()))}], "
            f"dim={o.axis})"
        ),
        *_each("index_select", lambda o: f"{o.axis}, {o.indices(o.size(), below=o.extent)}"),
        *_each("gather", lambda o: f"{o.axis}, {o.indices(*o.along(o.size()), below=o.extent)}"),
        *_each("take", lambda o: o.indices(o.size(), 2, below=o.extent, signed=o.flag())),
        lambda o: (
            f"{o.x}["
            f"{':, ' * (o.axis % o.rank)}{o.indices(o.size(), below=o.extent, signed=o.flag())}]"
        ),
        *_each(
            "scatter",
            lambda o: (
                f"{o.axis}, {o.distinct_indices[0]}, "
                f"{o.tensor(*o.distinct_indices[1]) if o.flag() else 1}"
            ),
        ),
        *_each(
            "slice_scatter", lambda o: f"{o.tensor(*o.along(1))}, {o.axis}, {o.position()}, step=50"
        ),
        *_each(
            "index_put",
            lambda o: (
                f"[{o.indices(1, below=o.shape[0])}], {o.tensor(1, *o.shape[1:])}, "
                f"accumulate={o.flag()}"
            ),
        ),
        *_each(
            "as_strided", lambda o: f"{o.each((1, 2), 2)}, {o.each((1, 2), 2)}, {o.between(0, 1)}"
        ),
        *_nn(
            "pad",
            lambda o: f"{o.each((0, 1, 2, -1), 2 * o.between(1, o.rank))}, value={o.pick(0, 1)}",
        ),
    ),
    *_rows(
        ANY,
        MATRICES,
        *_each("tril triu", lambda o: f"diagonal={o.between(-3, 3)}"),
        *_each(
            "diagonal",
            lambda o: f"offset={o.between(-2, 2)}, dim1={o.axis}, dim2={o.between(0, o.rank - 1)}",
        ),
        lambda o: (
            f"{o.x}[{o.indices(3, below=o.shape[0])}, {o.indices(o.pick(1, 3), below=o.shape[1])}]"
        ),
    ),
    *_rows(
        (*WIDE, "int64", "int32", "bool"),
        WITH_AXES,
        *_each("sum", _over_axes),
        *_each("sum cumsum", lambda o: f"dim={o.axis}, dtype={o.pick(None, 'torch.float64')}"),
        *_each("amax amin", _over_axes),
    ),
    *_rows(
        WIDE,
        First((1, 3), within=(0.9, 1.1), mode="real"),
        *_each("prod", _over_an_axis),
        *_each("cumprod", lambda o: f"dim={o.axis}"),
    ),
    *_rows(
        WIDE,
        WITH_AXES,
        *_each("mean", _over_axes),
        *_each(
            "var std",
            lambda o: (
                f"dim={o.pick(None, o.axes)}, correction={o.pick(0, 1, 1, 2)}, keepdim={o.flag()}"
            ),
        ),
        *_each(
            "linalg.vector_norm",
            lambda o: f"ord={o.pick(2, 1, 3, 0, 'torch.inf')}, {_over_axes(o)}",
        ),
        *_each("softmax log_softmax logsumexp", lambda o: f"dim={o.axis}"),
        *_nn("layer_norm", lambda o: f"{o.trailing}, {_affine(o, *o.trailing)}"),
        *_nn("rms_norm", lambda o: f"{o.trailing}, eps=0.1"),
        *_nn("normalize", lambda o: f"dim={o.axis}"),
        *_nn(
            "linear", lambda o: f"{o.tensor(3, o.shape[-1])}, {o.tensor(3) if o.flag() else None}"
        ),
        *_each(
            "matmul",
            lambda o: o.tensor(*o.pick((o.shape[-1],), (o.shape[-1], 3), (1, o.shape[-1], 2))),
        ),
    ),
    *_rows(
        ("float32", "int64"),
        DISTINCT._replace(ranks=(1, 2), within=(-600, 600)),
        *_each("argmax argmin max min median", _over_an_axis),
        *_each("sort argsort", lambda o: f"dim={o.axis}, descending={o.flag()}"),
        *_each("topk", lambda o: f"{o.between(1, o.extent)}, dim={o.axis}, largest={o.flag()}"),
    ),
    *_rows(
        WIDE,
        MATRIX,
        *_each("mm", lambda o: o.tensor(o.shape[1], o.size())),
        lambda o: (
            f"torch.addmm({o.tensor(3)}, {o.x}, {o.tensor(o.shape[1], 3)}, beta={o.pick(1, 0, 2)}, "
            f"alpha={o.pick(1, 0.5)})"
        ),
        lambda o: (
            f"torch.einsum({o.pick('ij,kj->ik', 'ij,ij->', 'ij,kl->li', '...j,kj')!r}, {o.x}, "
            f"{o.like()})"
        ),
        lambda o: (
            f"F.embedding({o.indices(*o.each((1, 2, 3), o.between(1, 2)), below=o.shape[0])}, "
            f"{o.x})"
        ),
        *_nn(
            "cross_entropy nll_loss",
            lambda o: (
                f"{o.indices(o.shape[0], below=o.shape[1])}, "
                f"weight={o.per_channel((1, 2)) if o.flag() else None}, "
                f"ignore_index={o.pick(-100, 1)}, reduction={o.pick('mean', 'sum', 'none')!r}"
            ),
        ),
    ),
    *_rows(
        NUMBERS,
        First((1, 1)),
        *_each("outer", lambda o: o.tensor(o.size())),
        *_each("meshgrid", lambda o: f"{o.tensor(o.size())}, indexing={o.pick('ij', 'xy')!r}"),
    ),
    *_rows(
        WIDE,
        First((3, 3), within=(-1, 1)),
        *_each("bmm", lambda o: o.tensor(o.shape[0], o.shape[2], 2)),
        lambda o: (
            f"torch.baddbmm({o.tensor(2)}, {o.x}, {o.tensor(o.shape[0], o.shape[2], 2)}, "
            f"beta={o.pick(1, 0, 2)}, alpha={o.pick(1, 0.5)})"
        ),
        _recurrent("lstm", 4),
        _recurrent("gru", 3),
        _recurrent("rnn_tanh", 1),
        lambda o: (
            f"F.affine_grid({o.tensor(2, 2, 3)}, [2, 1, {o.size() + 1}, {o.size() + 1}], "
            f"align_corners={o.flag()})"
        ),
    ),
    *_rows(
        WIDE,
        SPATIAL,
        *[partial(_conv, transposed=False), partial(_conv, transposed=True)] * 2,
        *[_pool("max", lambda o: f"dilation={o.each_spatial(1, 2)}")] * 2,
        *[_pool("avg", lambda o: f"count_include_pad={o.flag()}")] * 2,
        lambda o: f"F.adaptive_avg_pool{o.rank - 2}d({o.x}, {o.each_spatial(1, 5)})",
        *_nn(
            "batch_norm",
            lambda o: f"{o.per_channel()}, {o.per_channel((1, 3))}, {_affine(o, o.shape[1])}",
        ),
        *_nn("batch_norm", lambda o: f"None, None, training=True, {_affine(o, o.shape[1])}"),
        *_nn("instance_norm", lambda o: _affine(o, o.shape[1])),
        *_nn("group_norm", lambda o: f"{o.groups}, {_affine(o, o.shape[1])}"),
        *_nn("prelu", lambda o: o.tensor(o.pick(1, o.shape[1]))),
        *_nn(
            "pad",
            lambda o: (
                f"{o.each_spatial(0, 2, 2)}, mode={o.pick('reflect', 'replicate', 'circular')!r}"
            ),
        ),
    ),
    *_rows(
        WIDE,
        IMAGE._replace(mode="real"),
        *[_interpolate, _attention] * 2,
        _pool("max", lambda o: "return_indices=True"),
        lambda o: f"F.pixel_shuffle({o.x}.repeat(1, 4, 1, 1), 2)",
        *_nn(
            "grid_sample",
            lambda o: (
                f"{o.tensor(o.shape[0], 2, 3, 2, within=(-1.3, 1.3))}, "
                f"mode={o.pick('bilinear', 'nearest', 'bicubic')!r}, "
                f"padding_mode={o.pick('zeros', 'border', 'reflection')!r}, "
                f"align_corners={o.flag()}"
            ),
        ),
    ),
]
