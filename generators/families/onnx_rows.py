"""How to write each ONNX operator. A model that onnxruntime refuses is drawn again."""

from collections.abc import Callable
from typing import Any

import numpy as np
from onnx import numpy_helper

from generators.families.onnx_writer import Writer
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
    alpha, beta = w.pick(1.0, 0.5), w.pick(1.0, 0.0, 2.0)
    return w.op(w.x, other, C=added, transA=a, transB=b, alpha=alpha, beta=beta)


def _slice(w: Writer) -> str:
    limits = (*range(-5, 6), 2**63 - 1, -(2**63))
    starts, ends = (w.each(limits, len(w.axes)) for _ in range(2))
    steps = w.each((1, 1, 2, 3, -1, -2), len(w.axes)) if w.flag() else None
    return w.op(w.x, starts=starts, ends=ends, axes=w.axes, steps=steps)


def _pad(w: Writer) -> str:
    axes = w.axes if w.opset >= 18 and w.flag() else None
    pads = w.each((0, 0, 1, 2, -1), 2 * (len(axes) if axes else w.rank))
    mode = w.pick("constant", "reflect", "edge", *["wrap"] * (w.opset >= 19))
    return w.op(w.x, pads=pads, mode=mode, value=1.5, constant_value=w.pick(None, 3), axes=axes)


def _resize(w: Writer) -> str:
    by_size = w.opset > 10 and w.flag()
    scales = [1.0, 1.0, *w.each((0.5, 1.0, 2.0, 1.5), w.rank - 2)]
    transforms = ("half_pixel", "asymmetric", "align_corners", "pytorch_half_pixel")
    return w.op(
        w.x,
        roi=[] if 10 < w.opset < 13 else None,
        scales=None if by_size else scales,
        sizes=[*w.shape[:2], *w.each_spatial(1, 8)] if by_size else None,
        mode=w.pick("nearest", "linear", "cubic"),
        coordinate_transformation_mode=w.pick(*transforms),
        nearest_mode=w.pick("round_prefer_floor", "round_prefer_ceil", "floor", "ceil"),
        cubic_coeff_a=w.pick(-0.75, -0.5),
        exclude_outside=w.pick(0, 0, 1),
        antialias=w.pick(0, 0, 0, 1),
    )


def _quantisation(w: Writer, dtype: str) -> tuple[str, str]:
    shape = (w.extent,) if w.opset >= 13 and w.flag() else ()
    # A power of two divides exactly, so that a tie is one in every implementation.
    scale = w.given(np.full(shape, w.pick(0.5, 0.25, 2.0), "float32"))
    return scale, w.tensor(*shape, dtype=dtype, mode="whole")


def _scatter(w: Writer) -> str:
    indices, shape = w.distinct_indices
    reduction = w.pick("none", "add", "mul", *["max", "min"] * (w.opset >= 18))
    return w.op(w.x, indices, w.tensor(*shape), axis=w.axis, reduction=reduction)


def _boxes(w: Writer, *leading: int) -> np.ndarray:
    corners = np.random.RandomState(w.choices.seed()).uniform(0, 1.4, (*leading, 2, 2))
    return np.asarray(corners.cumsum(-2).reshape(*leading, 4), "float32")


def _grid_sample(w: Writer) -> str:
    modes = ("linear", "cubic") if w.opset >= 20 else ("bilinear", "bicubic")
    return w.op(
        w.x,
        w.tensor(w.shape[0], 2, 3, 2, within=(-1.3, 1.3)),
        mode=w.pick("nearest", *modes),
        padding_mode=w.pick("zeros", "border", "reflection"),
        align_corners=w.bit(),
    )


def _unpool(w: Writer) -> str:
    pooled = w.node("MaxPool", w.x, results=2, kernel_shape=w.window, strides=w.window)
    return w.op(pooled, w.nodes[-1].output[1], kernel_shape=w.window, strides=w.window)


def _attention(w: Writer) -> str:
    batch, heads, rows, depth = w.shape
    keys, shared = w.size(), w.pick(heads, 1)
    return w.op(
        w.x,
        *(w.tensor(batch, shared, keys, depth) for _ in range(2)),
        attn_mask=w.tensor(rows, keys) if w.flag() else None,
        is_causal=w.bit(),
        scale=w.pick(None, 0.5),
        softcap=w.pick(0.0, 0.0, 2.0),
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


def _epsilon(w: Writer) -> float:
    return w.pick(1e-5, 0.1)


_TABLE: dict[str, tuple[First, Callable[[Writer], object]]] = {
    "Abs Asinh Atan BitwiseNot Ceil Cos Cosh Erf Exp Floor HardSwish Identity Mish Neg Not Relu "
    "Round Sigmoid Sign Sin Sinh Size Softplus Softsign Tanh NonZero": (_ANY, lambda w: w.op(w.x)),
    "Acos Asin Atanh Tan": (UNIT, lambda w: w.op(w.x)),
    "Acosh Log Reciprocal Sqrt": (First(within=(1, 6)), lambda w: w.op(w.x)),
    "IsNaN IsInf": (
        First(mode="special"),
        lambda w: w.op(w.x, detect_negative=w.bit(), detect_positive=w.bit()),
    ),
    "Elu HardSigmoid LeakyRelu Selu ThresholdedRelu Shrink": (
        _ANY,
        lambda w: w.op(
            w.x,
            results=1,
            **{key: w.pick(0.5, 1.0, 2.0) for key in ("alpha", "beta", "gamma", "bias", "lambd")},
        ),
    ),
    "Gelu": (_ANY, lambda w: w.op(w.x, approximate=w.pick("none", "tanh"))),
    "com.microsoft.BiasGelu com.microsoft.FastGelu": (
        WITH_AXES,
        lambda w: w.op(w.x, w.tensor(w.shape[-1])),
    ),
    "Add Sub Mul And Or Xor BitwiseAnd BitwiseOr BitwiseXor Equal Greater GreaterOrEqual Less "
    "LessOrEqual PRelu": (_ANY, lambda w: w.op(w.x, w.other())),
    "Max Min Mean Sum": (_ANY, lambda w: w.op(w.x, *(w.other() for _ in range(w.between(0, 2))))),
    "Div Mod": (_WHOLE, lambda w: w.op(w.x, w.divisor(), fmod=w.bit())),
    "Pow": (POSITIVE, lambda w: w.op(w.x, w.other((0, 3), w.pick("", "", "int64")))),
    "BitShift": (_WHOLE, lambda w: w.op(w.x, w.other((0, 3)), direction=w.pick("LEFT", "RIGHT"))),
    "Where": (
        _ANY,
        lambda w: w.op(
            w.tensor(*w.shape, dtype="bool"), w.other(dtype="float32"), w.other(dtype="float32")
        ),
    ),
    "Clip": (_ANY, lambda w: w.op(w.x, min=w.pick(None, 1.0, 3.0), max=w.pick(None, 2.0))),
    "Cast": (_ANY, lambda w: w.op(w.x, to=w.element_type())),
    "CastLike": (_ANY, lambda w: w.op(w.x, w.other(dtype=w.pick("float32", "int32", "bool")))),
    "Dropout": (_ANY, lambda w: w.op(w.x, results=w.between(1, 2) if w.opset >= 12 else 1)),
    "ReduceL1 ReduceL2 ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceSum ReduceSumSquare": (
        WITH_AXES,
        lambda w: w.op(
            w.x, axes=w.pick(w.axes, w.axes, None), keepdims=w.bit(), noop_with_empty_axes=w.bit()
        ),
    ),
    "ReduceLogSum ReduceProd": (
        First((1, 3), within=(0.9, 1.1)),
        lambda w: w.op(w.x, axes=w.pick(w.axes, None), keepdims=w.bit()),
    ),
    "ArgMax ArgMin": (
        WITH_AXES,
        lambda w: w.op(w.x, axis=w.axis, keepdims=w.bit(), select_last_index=w.bit()),
    ),
    "Softmax LogSoftmax Hardmax Flatten": (WITH_AXES, lambda w: w.op(w.x, axis=w.axis)),
    "CumSum": (WITH_AXES, lambda w: w.op(w.x, axis=w.axis, exclusive=w.bit(), reverse=w.bit())),
    "TopK": (
        WITH_AXES,
        lambda w: w.op(
            w.x, results=2, k=1, K=[w.between(1, w.extent)], axis=w.axis, largest=w.bit()
        ),
    ),
    "Unique": (
        First((1, 2), mode="whole"),
        lambda w: w.op(w.x, results=w.between(1, 4), axis=w.pick(None, w.axis), sorted=w.bit()),
    ),
    "Compress": (WITH_AXES, lambda w: w.op(w.x, w.tensor(w.extent, dtype="bool"), axis=w.axis)),
    "Concat": (WITH_AXES, lambda w: w.op(w.x, w.tensor(*w.along(w.size())), axis=w.axis)),
    "Split": (
        WITH_AXES,
        lambda w: w.op(
            w.x,
            results=2,
            axis=w.axis,
            **({"split": w.parts()} if w.flag() else {"num_outputs": 2}),
        ),
    ),
    "Slice": (WITH_AXES, _slice),
    "Pad": (WITH_AXES, _pad),
    "Reshape": (
        WITH_AXES,
        lambda w: w.op(w.x, shape=w.pick(w.reshaped(), [0, -1]), allowzero=w.bit()),
    ),
    "Transpose": (WITH_AXES, lambda w: w.op(w.x, perm=w.permutation())),
    "Squeeze": (WITH_AXES, lambda w: w.op(w.tensor(*w.along(1)), axes=w.pick(None, [w.axis]))),
    "Unsqueeze": (WITH_AXES, lambda w: w.op(w.x, axes=w.axes)),
    "Expand": (
        _ANY,
        lambda w: w.op(w.x, shape=[w.size(), *(w.pick(1, n, 3 if n == 1 else n) for n in w.shape)]),
    ),
    "Tile": (WITH_AXES, lambda w: w.op(w.x, repeats=w.each((1, 2, 3), w.rank))),
    "Shape": (WITH_AXES, lambda w: w.op(w.x, start=w.between(-5, 2), end=w.between(-1, 5))),
    "Trilu": (MATRICES, lambda w: w.op(w.x, k=w.pick(None, w.between(-3, 3)), upper=w.bit())),
    "EyeLike": (MATRIX, lambda w: w.op(w.x, k=w.between(-2, 2), dtype=w.element_type())),
    "Constant": (_ANY, lambda w: w.op(value=numpy_helper.from_array(w.inputs[0].array()))),
    "ConstantOfShape": (
        WITH_AXES,
        lambda w: w.op(
            w.node("Shape", w.x),
            value=numpy_helper.from_array(np.array([3], w.pick("float32", "int32"))),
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
            axis=w.axis,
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
            batch_dims=w.bit(),
        ),
    ),
    "Scatter ScatterElements": (WITH_AXES, _scatter),
    "ScatterND": (
        WITH_AXES,
        lambda w: w.op(
            w.x,
            w.indices(1, 1, below=w.shape[0], signed=True),
            w.tensor(1, *w.shape[1:]),
            reduction=w.pick("none", "add", "mul"),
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
    "MatMulInteger": (
        MATRIX,
        lambda w: w.op(
            *_bytes(w, w.dtype),
            a_zero_point=w.pick(None, w.tensor()),
            b_zero_point=w.pick(None, w.tensor()),
        ),
    ),
    "com.microsoft.MatMulInteger16": (MATRIX, lambda w: w.op(*_bytes(w, "int16"))),
    "QuantizeLinear": (
        WITH_AXES._replace(within=(-90, 90)),
        lambda w: w.op(w.x, *_quantisation(w, w.pick("uint8", "int8")), axis=w.axis),
    ),
    "DequantizeLinear": (
        WITH_AXES._replace(within=(-128, 255)),
        lambda w: w.op(w.x, *_quantisation(w, w.dtype), axis=w.axis),
    ),
    "DynamicQuantizeLinear": (First((1, 2), mode="real"), lambda w: w.op(w.x, results=3)),
    "Conv ConvTranspose": (SPATIAL, _conv),
    "AveragePool MaxPool LpPool": (
        SPATIAL,
        lambda w: w.op(w.x, count_include_pad=w.bit(), p=w.between(1, 3), **_window(w)),
    ),
    "GlobalAveragePool GlobalMaxPool GlobalLpPool": (
        SPATIAL,
        lambda w: w.op(w.x, p=w.between(1, 3)),
    ),
    "MaxUnpool": (_REAL_IMAGE, _unpool),
    "DepthToSpace": (
        IMAGE,
        lambda w: w.op(
            w.tensor(w.shape[0], 4 * w.size(), *w.shape[2:]), blocksize=2, mode=w.pick("DCR", "CRD")
        ),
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
    "GridSample": (_REAL_IMAGE, _grid_sample),
    "AffineGrid": (
        _ANY,
        lambda w: w.op(
            w.tensor(2, 2, 3), size=[2, 1, *w.each((2, 3, 5), 2)], align_corners=w.bit()
        ),
    ),
    "RoiAlign": (
        _REAL_IMAGE,
        lambda w: w.op(
            w.x,
            w.given(_boxes(w, 2)),
            w.indices(2, below=w.shape[0]),
            mode=w.pick("avg", "max"),
            output_height=w.between(1, 3),
            output_width=2,
            sampling_ratio=w.between(0, 2),
            spatial_scale=w.pick(1.0, 0.5),
            coordinate_transformation_mode=w.pick("half_pixel", "output_half_pixel"),
        ),
    ),
    "MaxRoiPool": (
        _REAL_IMAGE,
        lambda w: w.op(
            w.x, w.given(np.pad(_boxes(w, 2), ((0, 0), (1, 0)))), pooled_shape=w.each((1, 2), 2)
        ),
    ),
    "NonMaxSuppression": (
        First((0, 0), mode="real"),
        lambda w: w.op(
            w.given(_boxes(w, 1, 5)),
            w.tensor(1, w.between(1, 2), 5, within=(0, 1)),
            max_output_boxes_per_class=[w.size()],
            iou_threshold=w.constant(np.array([0.3], "float32")),
            center_point_box=w.bit(),
        ),
    ),
    "BatchNormalization": (
        MATRICES,
        lambda w: w.op(
            w.x,
            w.per_channel(),
            w.per_channel(),
            w.per_channel(),
            w.per_channel((1, 3)),
            epsilon=_epsilon(w),
        ),
    ),
    "InstanceNormalization GroupNormalization": (
        SPATIAL,
        lambda w: w.op(
            w.x, w.per_channel(), w.per_channel(), num_groups=w.groups, epsilon=_epsilon(w)
        ),
    ),
    "LayerNormalization RMSNormalization": (
        WITH_AXES,
        lambda w: w.op(
            w.x,
            w.tensor(*w.shape[w.axis :]),
            B=w.pick(None, w.tensor(*w.shape[w.axis :])),
            axis=w.axis,
            epsilon=_epsilon(w),
        ),
    ),
    "MeanVarianceNormalization": (
        _REAL_IMAGE,
        lambda w: w.op(w.x, axes=w.pick([2, 3], [1, 2], [0, 3])),
    ),
    "LRN": (
        IMAGE,
        lambda w: w.op(
            w.x,
            size=w.pick(1, 3, 5),
            alpha=w.pick(0.5, 1e-4),
            beta=w.pick(0.75, 0.5),
            bias=w.pick(1.0, 2.0),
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
    "SequenceEmpty": (WITH_AXES, lambda w: _joined(w, w.node("SequenceInsert", w.op(), w.x))),
    "SplitToSequence": (
        WITH_AXES,
        lambda w: w.node(
            "SequenceAt",
            w.op(w.x, split=w.pick(None, 2, w.parts()), axis=w.axis, keepdims=w.bit()),
            position=w.pick(0, -1),
        ),
    ),
    "Optional": (_ANY, lambda w: w.node("OptionalGetElement", w.op(w.x))),
    "OptionalGetElement OptionalHasElement": (_ANY, lambda w: w.op(w.node("Optional", w.x))),
}
ROWS = {name: row for names, row in _TABLE.items() for name in names.split()}
