"""Regressions in the legalisation of an operator, or in the topi function that it calls."""

from benchmarks.regressions.cases import (
    LAST,
    Regression,
    case,
    layer_norm,
    op,
    pad,
    reduce,
    resize,
    tensor,
)
from benchmarks.regressions.patches import in_python

OPS = "relax.transform.legalize_ops"


def one_hot(x, depth, dtype):
    return op("one_hot", x, depth=depth, axis=-1, on=1, off=0, dtype=dtype)


REGRESSIONS = [
    Regression(
        "reflect-pad-replicates",
        "LegalizeOps",
        in_python(f"{OPS}.nn", "_nn_pad", "topi.nn.reflect_pad", "topi.nn.replicate_pad"),
        (
            case(pad(tensor(3, 4), [1, 1, 0, 2], "reflect"), op("exp")),
            case(
                op("negative", tensor(2, 6, dtype="int32")),
                pad(LAST, [0, 0, 3, 0], "reflect"),
                reduce("sum", LAST, 0),
            ),
        ),
    ),
    Regression(
        "layer-norm-gamma-for-beta",
        "LegalizeOps",
        in_python(f"{OPS}.nn", "_nn_layer_norm", "call.args[2]", "call.args[1]"),
        (
            case(layer_norm(tensor(3, 8), 8), op("negative")),
            case(op("add", tensor(2, 3, 5), tensor(5)), layer_norm(LAST, 5), opset=18),
        ),
    ),
    Regression(
        "argmax-takes-last",
        "LegalizeOps",
        in_python("topi.reduction", "argmax", "keepdims, select_last_index)", "keepdims, True)"),
        (
            case(
                op("sign", tensor(3, 8)), op("argmax", axis=1, keepdims=False), pipeline="fallback"
            ),
            case(
                op("argmax", tensor(9, 4, dtype="int32", low=0, high=2), axis=0, keepdims=True),
                op("negative"),
                opset=13,
            ),
        ),
    ),
    Regression(
        "flip-negative-axis",
        "LegalizeOps",
        in_python(
            f"{OPS}.manipulate", "_flip", "int(call.attrs.axis)", "max(int(call.attrs.axis), 0)"
        ),
        (
            case(op("flip", tensor(3, 4), axis=-1), op("exp")),
            case(
                op("abs", tensor(2, 3, 5, dtype="int16")),
                op("flip", axis=-2),
                op("add", LAST, tensor(5, dtype="int16")),
            ),
        ),
    ),
    Regression(
        "resize-coordinates-dropped",
        "LegalizeOps",
        in_python(
            f"{OPS}.image",
            "_image_resize2d",
            "coordinate_transformation_mode=call.attrs.coordinate_transformation_mode,",
            "",
        ),
        (
            case(resize(tensor(1, 1, 3, 3), [5, 5], "linear", "align_corners"), op("negative")),
            case(
                op("abs", tensor(1, 2, 4, 2)),
                resize(LAST, [8, 4], "nearest_neighbor", "asymmetric"),
                opset=18,
            ),
        ),
    ),
    Regression(
        "bool-cast-through-int8",
        "LegalizeOps",
        in_python(
            f"{OPS}.datatype",
            "_astype",
            "bb.call_te(topi.cast, arg,",
            "bb.call_te(topi.cast, "
            "bb.emit_te(topi.cast, arg, 'int8') if str(call.attrs.dtype) == 'bool' else arg,",
        ),
        (
            case(op("astype", tensor(3, 4, low=-2, high=2), dtype="bool"), op("logical_not")),
            case(
                op("sigmoid", tensor(7, dtype="float16")),
                op("astype", dtype="bool"),
                op("where", tensor(7), tensor(7), LAST),
                opset=18,
            ),
        ),
    ),
    Regression(
        "one-hot-axis-past-the-end",
        "LegalizeOps",
        in_python(
            f"{OPS}.manipulate",
            "_one_hot",
            "call.attrs.axis",
            "call.attrs.axis % (indices.ty.ndim + 2)",
        ),
        (
            case(one_hot(tensor(5, dtype="int32", low=0, high=3), 4, "float32"), op("exp")),
            case(
                op("abs", tensor(2, 3, dtype="int64")),
                one_hot(LAST, 6, "int32"),
                reduce("sum", LAST, 0),
            ),
        ),
        crashes_like="3bf8f2",
    ),
]
