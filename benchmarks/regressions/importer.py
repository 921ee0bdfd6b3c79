"""Regressions in the ONNX importer."""

from benchmarks.regressions.cases import LAST, Regression, case, op, pad, reduce, resize, tensor
from benchmarks.regressions.patches import in_python

FRONTEND = "relax.frontend.onnx.onnx_frontend"

MIN_AS_MAX = f"""
from tvm.{FRONTEND} import Max, Min

Min.relax_op = Max.relax_op
"""


def scatter(data, shape, dtype, axis, reduction):
    indices = tensor(*shape, dtype="int64", mode="whole", low=0, high=2)
    updates = tensor(*shape, dtype=dtype)
    return op("scatter_elements", data, indices, updates, axis=axis, reduction=reduction)


REGRESSIONS = [
    Regression(
        "min-imported-as-max",
        "importer",
        MIN_AS_MAX,
        (
            case(op("minimum", tensor(3, 4), tensor(3, 4)), op("exp"), opset=18),
            case(
                op("abs", tensor(2, 5, dtype="int32")),
                op("minimum", tensor(5, dtype="int32"), LAST),
                op("negative"),
                opset=13,
            ),
        ),
    ),
    Regression(
        "scatter-reduction-dropped",
        "importer",
        in_python(
            FRONTEND,
            "ScatterElements._impl_v16 ScatterElements._impl_v18",
            "reduction=reduction",
            "",
        ),
        (
            case(scatter(tensor(3, 4), (1, 4), "float32", 0, "add"), op("abs"), opset=18),
            case(
                op("negative", tensor(2, 3, dtype="int32")),
                scatter(LAST, (2, 1), "int32", 1, "mul"),
                opset=16,
            ),
        ),
    ),
    Regression(
        "argmin-defaults-to-last",
        "importer",
        in_python(
            FRONTEND, "ArgMin._impl_v12", '"select_last_index", False', '"select_last_index", True'
        ),
        (
            case(op("relu", tensor(3, 8)), op("argmin", axis=1, keepdims=False), opset=18),
            case(
                op("argmin", tensor(9, 4, dtype="int32", low=0, high=2), axis=0, keepdims=True),
                op("negative"),
                opset=13,
            ),
        ),
    ),
    Regression(
        "pad-sides-swapped",
        "importer",
        in_python(
            FRONTEND,
            "Pad._parse_pads_and_axes",
            "pad_before, pad_after = _np.split",
            "pad_after, pad_before = _np.split",
        ),
        (
            case(pad(tensor(3, 4), [1, 0, 0, 2]), op("sigmoid"), opset=18),
            case(
                op("abs", tensor(2, 3, 5, dtype="float16")),
                pad(LAST, [0, 0, 0, 0, 2, 1], "replicate"),
                opset=13,
            ),
        ),
    ),
    Regression(
        "resize-coefficient-misspelt",
        "importer",
        in_python(FRONTEND, "Resize._impl_v18", '"cubic_coeff_a"', '"cubic_coef_a"'),
        (
            case(
                resize(tensor(1, 1, 4, 4), [8, 8], "cubic", "half_pixel", alpha=-0.5),
                op("negative"),
                opset=18,
            ),
            case(
                op("abs", tensor(1, 2, 3, 5)),
                resize(LAST, [5, 7], "cubic", "asymmetric", alpha=-0.5),
                reduce("sum", LAST, 1),
                opset=19,
            ),
        ),
    ),
    Regression(
        "leaky-relu-float32-slope",
        "importer",
        in_python(
            FRONTEND,
            "LeakyRelu._impl_v1",
            "relax.op.nn.leakyrelu(x, alpha)",
            "relax.op.maximum(x, relax.op.multiply(x, relax.const(alpha)))",
        ),
        (
            case(op("leakyrelu", tensor(3, 4, dtype="float16"), alpha=0.25), op("abs"), opset=18),
            case(
                op("add", tensor(6, dtype="float64"), tensor(6, dtype="float64")),
                op("leakyrelu", alpha=0.5),
                opset=16,
            ),
        ),
        crashes_like="3a3395",
    ),
]
