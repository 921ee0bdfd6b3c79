"""What a schema does not say of an operator: its domain, and how its operands' shapes relate.

An operator with no row here is drawn from its schema alone, as is any argument that a row omits.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from onnx import numpy_helper

from generators.families.onnx.writer import Writer
from generators.families.operands import (
    IMAGE,
    MATRICES,
    MATRIX,
    POSITIVE,
    SPATIAL,
    UNIT,
    WITH_AXES,
    First,
)


class Row(NamedTuple):
    first: First = First()
    write: Callable[[Writer], object] = Writer.op


_LEFT_OUT = {
    "Its result is random": "Bernoulli Multinomial RandomNormal RandomNormalLike RandomUniform "
    "RandomUniformLike",
    "It takes text or an image file": "ImageDecoder RegexFullMatch StringConcat StringNormalizer "
    "StringSplit TfIdfVectorizer",
    "It takes a graph, and `contexts` writes only If": "If Loop Scan SequenceMap",
    "It needs a row, and TVM has no converter for it": "BlackmanWindow Col2Im ConvInteger DFT "
    "DeformConv GRU HammingWindow HannWindow LSTM MelWeightMatrix NegativeLogLikelihoodLoss "
    "QLinearConv QLinearMatMul RNN ReverseSequence RotaryEmbedding STFT SoftmaxCrossEntropyLoss "
    "TensorScatter",
}
LEFT_OUT = {name for names in _LEFT_OUT.values() for name in names.split()}
_ANY, _CUBE, _WHOLE = First(), First((3, 3)), First(within=(-9, 9), mode="whole")
_REAL_IMAGE = IMAGE._replace(mode="real")
_PADDINGS = ("NOTSET", "NOTSET", "NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER")


def _window(w: Writer) -> dict[str, Any]:
    auto_pad = w.pick(*_PADDINGS)
    is_explicit = auto_pad == "NOTSET"
    return {
        "kernel_shape": w.window,
        "strides": w.each_spatial(1, 3),
        "auto_pad": auto_pad,
        "pads": w.each_spatial(0, 1, 2) if is_explicit else None,
        # The references disagree on these together with automatic padding.
        "dilations": w.each_spatial(1, 2) if is_explicit and w.flag() else None,
        "ceil_mode": w.bit() if is_explicit else None,
    }


def _conv(w: Writer) -> str:
    channels, each = w.shape[1], w.between(1, 2)
    leading = (each * w.groups, channels // w.groups) if w.name == "Conv" else (channels, each)
    weight, bias = w.tensor(*leading, *w.window), w.tensor(each * w.groups) if w.flag() else None
    extra = w.each_spatial(0, 1) if w.flag() else None
    return w.op(w.x, weight, B=bias, group=w.groups, output_padding=extra, **_window(w))


def _gemm(w: Writer) -> str:
    a, b, columns = w.bit(), w.bit(), w.size()
    rows, depth = w.shape[::-1] if a else w.shape
    other = w.tensor(*((columns, depth) if b else (depth, columns)))
    added = w.tensor(*w.pick((), (columns,), (rows, 1), (rows, columns))) if w.flag() else None
    return w.op(w.x, other, C=added, transA=a, transB=b, beta=w.pick(1.0, 0.0, 2.0))


def _slice(w: Writer) -> str:
    limits = (*range(-5, 6), 2**63 - 1, -(2**63))
    starts, ends = (w.each(limits, len(w.axes)) for _ in range(2))
    steps = w.each((1, 1, 2, 3, -1, -2), len(w.axes)) if w.flag() else None
    return w.op(w.x, starts=starts, ends=ends, axes=w.axes, steps=steps)


def _pad(w: Writer) -> str:
    axes = w.axes if w.opset >= 18 and w.flag() else None
    pads = w.each((0, 0, 1, 2, -1), 2 * (len(axes) if axes else w.rank))
    return w.op(w.x, pads=pads, axes=axes)


def _resize(w: Writer) -> str:
    by_size, axes = w.opset > 10 and w.flag(), w.opset >= 18 and w.choices.chance(0.3)
    kept = 0 if axes else 2
    scales = [1.0] * kept + w.each((0.5, 1.0, 2.0, 1.5), w.rank - 2)
    transforms = ("half_pixel", "asymmetric", "align_corners", "pytorch_half_pixel")
    return w.op(
        w.x,
        roi=[] if 10 < w.opset < 13 else None,
        scales=None if by_size else scales,
        sizes=[*w.shape[:kept], *w.each_spatial(1, 8)] if by_size else None,
        axes=w.choices.shuffled(range(2, w.rank)) if axes else None,
        mode=w.pick("nearest", "linear", "cubic"),
        coordinate_transformation_mode=w.pick(*transforms, *["half_pixel_symmetric"] * axes),
        nearest_mode=w.pick("round_prefer_floor", "round_prefer_ceil", "floor", "ceil"),
        keep_aspect_ratio_policy=w.pick("stretch", "not_larger", "not_smaller") if axes else None,
        cubic_coeff_a=w.pick(-0.75, -0.5),
        antialias=w.pick(0, 0, 0, 1),
    )


def _quantisation(w: Writer, dtype: str) -> str:
    """One scale in all, one for each place on an axis, or one for each block along it."""
    block = w.pick(0, 0, 0, 2) if w.opset >= 21 and w.rank else 0
    per_axis = (w.extent,) if w.opset >= 13 and w.rank and w.flag() else ()
    shape = w.along(-(-w.extent // block)) if block else per_axis
    # A power of two divides exactly, so that a tie is one in every implementation.
    scale = w.given(np.full(shape, w.pick(0.5, 0.25, 2.0), w.pick("float32", "float32", w.dtype)))
    zero = w.tensor(*shape, dtype=dtype, mode="whole") if w.choices.chance(0.7) else ""
    return w.op(w.x, scale, zero, axis=w.axis if w.rank else None, block_size=block)


def _scatter(w: Writer) -> str:
    indices, shape = w.distinct_indices
    return w.op(w.x, indices, w.tensor(*shape), axis=w.axis)


def _boxes(w: Writer, *leading: int) -> np.ndarray:
    corners = np.random.RandomState(w.choices.seed()).uniform(0, 1.4, (*leading, 2, 2))
    return np.asarray(corners.cumsum(-2).reshape(*leading, 4), "float32")


def _grid_sample(w: Writer) -> str:
    modes = ("linear", "cubic") if w.opset >= 20 else ("bilinear", "bicubic")
    grid = w.tensor(w.shape[0], *w.each_spatial(1, 3), w.rank - 2, within=(-1.3, 1.3))
    return w.op(w.x, grid, mode=w.pick("nearest", *modes))


def _unpool(w: Writer) -> str:
    window: dict[str, Any] = {"kernel_shape": w.window, "strides": w.window}
    pooled = w.node("MaxPool", w.x, results=2, **window)
    return w.op(pooled, w.nodes[-1].output[1], output_shape=w.pick(None, w.shape), **window)


def _attention(w: Writer) -> str:
    batch, heads, rows, depth = w.shape
    keys, shared = w.size(), w.pick(heads, 1)
    return w.op(
        w.x,
        *(w.tensor(batch, shared, keys, depth) for _ in range(2)),
        attn_mask=w.tensor(rows, keys) if w.flag() else None,
        past_key=None,
        past_value=None,
        q_num_heads=None,
        kv_num_heads=None,
        nonpad_kv_seqlen=None,
    )


def _embedding(w: Writer) -> str:
    ids = (w.tensor(2, 3, within=(0, 1), dtype="int32", mode="whole") for _ in range(2))
    width = w.shape[1] + 1
    tables = (w.tensor(rows, width) for rows in (2, 3, 2))
    return w.op(*ids, *tables, w.tensor(width), w.tensor(width), results=2, epsilon=0.01)


def _sequence(w: Writer) -> str:
    return w.node("SequenceConstruct", w.x, w.like(), w.like())


def _joined(w: Writer, sequence: str) -> str:
    return w.node("ConcatFromSequence", sequence, axis=w.axis, new_axis=w.bit())


def _bytes(w: Writer, dtype: str) -> tuple[str, str]:
    rows, depth = w.shape
    return w.tensor(rows, depth, dtype=dtype), w.tensor(depth, w.size(), dtype=dtype)


def _where(w: Writer, dtype: str) -> str:
    return w.op(w.x, w.other(dtype=dtype), w.other(dtype=dtype))


def _split(w: Writer) -> str:
    parts = w.parts() if w.flag() else None
    count = len(parts) if parts else w.between(1, 3)
    return w.op(w.x, results=count, axis=w.axis, split=parts, num_outputs=None if parts else count)


def _squeeze(w: Writer) -> str:
    """It may have unit axes that are not named."""
    units = {axis % w.rank for axis in w.axes}
    x = w.tensor(*(1 if axis in units else n for axis, n in enumerate(w.shape)))
    return w.op(x, axes=w.pick(None, w.axes, w.axes[:1]))


def _constant(w: Writer) -> str:
    array = w.inputs[0].array()
    forms = {"value_int": 3, "value_ints": [2, -1], "value_float": 1.5, "value_floats": [0.5]}
    name = w.pick("value", w.pick(*forms))
    value: Any = forms.get(name) or numpy_helper.from_array(array)
    return w.node("Constant", **{name: value})


def _suppression(w: Writer) -> str:
    limits = np.array(w.size()), np.array(0.3, "float32"), np.array(0.2, "float32")
    # Exporters write each limit as a scalar or as a vector of one.
    given = [w.constant(each.reshape(w.pick((), (1,)))) for each in limits]
    scores = w.tensor(1, w.between(1, 2), 5, within=(0, 1))
    return w.op(w.given(_boxes(w, 1, 5)), scores, *given[: w.between(2, 3)], score_threshold=None)


_TABLE: dict[str, tuple[First] | tuple[First, Callable[[Writer], object]]] = {
    "Acos Asin Atanh Tan": (UNIT,),
    "Acosh Log Reciprocal Sqrt": (First(within=(1, 6)),),
    "IsNaN IsInf": (First(mode="special"),),
    "ReduceLogSum ReduceProd": (First((0, 3), within=(0.9, 1.1)),),
    "Unique": (First((0, 2), mode="whole"),),
    "DynamicQuantizeLinear": (First((0, 2), mode="real"),),
    "GlobalAveragePool GlobalMaxPool GlobalLpPool": (SPATIAL,),
    "MeanVarianceNormalization LRN": (_REAL_IMAGE,),
    "Trilu": (MATRICES,),
    "EyeLike": (MATRIX,),
    "com.microsoft.BiasGelu com.microsoft.FastGelu": (
        WITH_AXES,
        lambda w: w.op(w.x, w.tensor(w.shape[-1])),
    ),
    "Div Mod": (_WHOLE, lambda w: w.op(w.x, w.divisor())),
    "Pow": (POSITIVE, lambda w: w.op(w.x, w.other((0, 3), w.pick("", "", "int64")))),
    "BitShift": (_WHOLE, lambda w: w.op(w.x, w.other((0, 3)))),
    "Where": (_ANY, lambda w: _where(w, w.pick("float32", "float16", "int64", "int32"))),
    "CastLike": (_ANY, lambda w: w.op(w.x, w.other(dtype=w.pick("float32", "int32", "bool")))),
    "Dropout": (_ANY, lambda w: w.op(w.x, results=w.between(1, 2) if w.opset >= 12 else 1)),
    "TopK": (WITH_AXES, lambda w: w.op(w.x, k=1, K=[w.between(1, w.extent)], axis=w.axis)),
    "Compress": (WITH_AXES, lambda w: w.op(w.x, w.tensor(w.extent, dtype="bool"), axis=w.axis)),
    "Concat": (WITH_AXES, lambda w: w.op(w.x, w.tensor(*w.along(w.size())), axis=w.axis)),
    "Split": (WITH_AXES, _split),
    "Slice": (WITH_AXES, _slice),
    "Pad": (WITH_AXES, _pad),
    "Reshape": (_ANY, lambda w: w.op(w.x, shape=w.pick(w.reshaped(), [0, -1]))),
    "Squeeze": (WITH_AXES, _squeeze),
    "Unsqueeze": (_ANY, lambda w: w.op(w.x, axes=w.axes if w.rank else [0])),
    "Expand": (
        _ANY,
        lambda w: w.op(w.x, shape=[w.size(), *(w.pick(1, n, 3 if n == 1 else n) for n in w.shape)]),
    ),
    "Constant": (_ANY, _constant),
    "ConstantOfShape": (
        _ANY,
        lambda w: w.op(
            w.constant(np.array(w.shape, "int64")),
            value=numpy_helper.from_array(np.array([3], w.pick("float32", "int32", "bool"))),
        ),
    ),
    "Range": (
        _ANY,
        lambda w: w.op(start=w.between(-3, 3), limit=w.between(-9, 9), delta=w.pick(1, 2, -1, -3)),
    ),
    "OneHot": (
        First((1, 3)),
        lambda w: w.op(
            w.indices(*w.shape, below=4, signed=w.opset > 9 and w.flag()),
            depth=w.pick(3, 4, 6),
            values=[0.5, 2.0],
        ),
    ),
    "Gather": (
        WITH_AXES,
        lambda w: w.op(
            w.x,
            w.indices(*w.each((1, 2, 3), w.between(0, 2)), below=w.extent, signed=w.opset > 10),
            axis=w.axis,
        ),
    ),
    "GatherElements": (
        WITH_AXES,
        lambda w: w.op(
            w.x, w.indices(*w.along(w.size()), below=w.extent, signed=w.flag()), axis=w.axis
        ),
    ),
    "GatherND": (
        MATRICES,
        lambda w: w.op(
            w.x,
            w.indices(w.shape[0], w.size(), 1, below=min(w.shape[:2]), signed=w.flag()),
        ),
    ),
    "Scatter ScatterElements": (WITH_AXES, _scatter),
    "ScatterND": (
        WITH_AXES,
        lambda w: w.op(
            w.x, w.indices(1, 1, below=w.shape[0], signed=True), w.tensor(1, *w.shape[1:])
        ),
    ),
    "MatMul": (
        WITH_AXES,
        lambda w: w.op(
            w.x, w.tensor(*w.pick((w.shape[-1],), (w.shape[-1], 3), (1, w.shape[-1], 2)))
        ),
    ),
    "Gemm": (MATRIX, _gemm),
    "Einsum": (
        MATRIX,
        lambda w: w.op(
            w.x,
            w.like(),
            equation=w.pick("ij,kj->ik", "ij,ij->", "ij,kl->li", "ij, kj", "...j,kj->...k"),
        ),
    ),
    "MatMulInteger": (MATRIX, lambda w: w.op(*_bytes(w, w.dtype))),
    "com.microsoft.MatMulInteger16": (MATRIX, lambda w: w.op(*_bytes(w, "int16"))),
    "QuantizeLinear": (
        First(within=(-90, 90)),
        lambda w: _quantisation(w, w.pick("uint8", "int8")),
    ),
    "DequantizeLinear": (First(within=(-128, 255)), lambda w: _quantisation(w, w.dtype)),
    "Conv ConvTranspose": (SPATIAL, _conv),
    "AveragePool MaxPool LpPool": (SPATIAL, lambda w: w.op(w.x, **_window(w))),
    "MaxUnpool": (_REAL_IMAGE, _unpool),
    "DepthToSpace": (
        IMAGE,
        lambda w: w.op(w.tensor(w.shape[0], 4 * w.size(), *w.shape[2:]), blocksize=2),
    ),
    "SpaceToDepth": (
        IMAGE,
        lambda w: w.op(w.tensor(*w.shape[:2], 2 * w.size(), 2 * w.size()), blocksize=2),
    ),
    "Resize": (SPATIAL, _resize),
    "Upsample": (
        IMAGE,
        lambda w: w.op(
            w.x, scales=[1.0, 1.0, *w.each((1.0, 2.0, 3.0), 2)], mode=w.pick("nearest", "linear")
        ),
    ),
    "GridSample": (SPATIAL._replace(ranks=(4, 5), mode="real"), _grid_sample),
    "AffineGrid": (
        _ANY,
        lambda w: w.op(w.tensor(2, 2, 3), size=[2, 1, *w.each((2, 3, 5), 2)]),
    ),
    "RoiAlign": (
        _REAL_IMAGE,
        lambda w: w.op(
            w.x,
            w.given(_boxes(w, 2)),
            w.indices(2, below=w.shape[0]),
            output_height=w.between(1, 3),
            output_width=2,
            sampling_ratio=w.between(0, 2),
        ),
    ),
    "MaxRoiPool": (
        _REAL_IMAGE,
        lambda w: w.op(
            w.x, w.given(np.pad(_boxes(w, 2), ((0, 0), (1, 0)))), pooled_shape=w.each((1, 2), 2)
        ),
    ),
    "NonMaxSuppression": (First((0, 0), mode="real"), _suppression),
    "BatchNormalization": (
        MATRICES,
        lambda w: w.op(
            w.x, *(w.per_channel() for _ in range(3)), w.per_channel((1, 3)), results=1, spatial=1
        ),
    ),
    "InstanceNormalization GroupNormalization": (
        SPATIAL,
        lambda w: w.op(w.x, w.per_channel(), w.per_channel()),
    ),
    "LayerNormalization RMSNormalization": (
        WITH_AXES,
        lambda w: w.op(
            w.x,
            w.tensor(*w.shape[w.axis :]),
            B=w.pick(None, w.tensor(*w.shape[w.axis :])),
            axis=w.axis,
        ),
    ),
    "com.microsoft.SkipLayerNormalization": (
        _CUBE,
        lambda w: w.op(
            w.x, w.like(), *(w.tensor(w.shape[2]) for _ in range(w.between(1, 3))), epsilon=0.01
        ),
    ),
    "com.microsoft.EmbedLayerNormalization": (MATRIX, _embedding),
    "Attention": (First((4, 4), within=(-1, 1)), _attention),
    "com.microsoft.Attention": (
        _CUBE._replace(within=(-1, 1)),
        lambda w: w.op(
            w.x, w.tensor(w.shape[2], 12, within=(-1, 1)), w.tensor(12), num_heads=w.pick(1, 2, 4)
        ),
    ),
    "SequenceConstruct": (WITH_AXES, lambda w: _joined(w, w.op(w.x, w.like()))),
    "ConcatFromSequence": (WITH_AXES, lambda w: _joined(w, _sequence(w))),
    "SequenceAt": (_ANY, lambda w: w.op(_sequence(w), position=w.between(-3, 2))),
    "SequenceLength": (_ANY, lambda w: w.op(_sequence(w))),
    "SequenceErase": (
        WITH_AXES,
        lambda w: _joined(w, w.op(_sequence(w), position=w.pick(None, w.between(-3, 2)))),
    ),
    "SequenceInsert": (
        WITH_AXES,
        lambda w: _joined(w, w.op(_sequence(w), w.like(), position=w.pick(None, w.between(-3, 3)))),
    ),
    "SequenceEmpty": (
        WITH_AXES,
        lambda w: _joined(w, w.node("SequenceInsert", w.op(dtype=None), w.x)),
    ),
    "SplitToSequence": (
        WITH_AXES,
        lambda w: w.node(
            "SequenceAt",
            w.op(w.x, split=w.pick(None, 2, w.parts()), axis=w.axis),
            position=w.pick(0, -1),
        ),
    ),
    "Optional": (_ANY, lambda w: w.node("OptionalGetElement", w.op(w.x))),
    "OptionalGetElement OptionalHasElement": (_ANY, lambda w: w.op(w.node("Optional", w.x))),
}
ROWS = {name: Row(*row) for names, row in _TABLE.items() for name in names.split()}
