"""Regressions in how CUDA is printed."""

from benchmarks.regressions.cases import LAST, Regression, case, matmul, op, pad, reduce, tensor
from benchmarks.regressions.patches import in_cuda

REGRESSIONS = [
    Regression(
        "constants-lose-digits",
        "code generation",
        in_cuda(r"(0x1\.[0-9a-f]{2})[0-9a-f]+p", r"\1p"),
        (
            case(op("leakyrelu", tensor(3, 4), alpha=0.1), op("negative")),
            case(op("add", tensor(2, 5), tensor(5)), op("gelu"), opset=20),
        ),
    ),
    Regression(
        "trunc-printed-as-floor",
        "code generation",
        in_cuda(r"\b(h?)trunc(f?)\(", r"\1floor\2("),
        (
            case(op("trunc", tensor(3, 4)), op("abs")),
            case(op("negative", tensor(2, 6, dtype="float64")), op("trunc"), op("flip", axis=1)),
        ),
    ),
    Regression(
        "int8-printed-unsigned",
        "code generation",
        in_cuda(r"\bsigned char\b", "unsigned char"),
        (
            case(op("astype", tensor(3, 4, dtype="int8"), dtype="float32"), op("negative")),
            case(op("negative", tensor(4, 6, dtype="int8")), reduce("max", LAST, 1)),
        ),
    ),
    Regression(
        "less-equal-printed-as-less",
        "code generation",
        in_cuda(" <= ", " < "),
        (
            case(pad(tensor(3, 4), [1, 1, 2, 0]), op("exp")),
            case(
                op("less_equal", tensor(4, 5, dtype="int32"), tensor(5, dtype="int32")),
                op("astype", dtype="int32"),
                opset=18,
            ),
        ),
    ),
    Regression(
        "barrier-printed-for-a-warp",
        "code generation",
        in_cuda(r"__syncthreads\(\)", "__syncwarp()"),
        (
            case(op("abs", tensor(3, 70)), op("softmax", axis=-1)),
            case(matmul(tensor(20, 24), tensor(24, 40)), op("negative"), opset=18),
        ),
    ),
]
