"""Regressions in dlight's rules."""

from benchmarks.regressions.cases import LAST, Regression, case, matmul, op, reduce, tensor
from benchmarks.regressions.patches import in_python

RULES = "s_tir.dlight.gpu"

REGRESSIONS = [
    Regression(
        "gemv-tail-unguarded",
        "dlight GEMV",
        in_python(
            f"{RULES}.gemv",
            "GEMV.sch_inner_reduction",
            "TILE_R // VEC_C, VEC_C], preserve_unit_iters=True",
            "TILE_R // VEC_C, VEC_C], preserve_unit_iters=True, disable_predication=True",
        ),
        (
            case(matmul(tensor(16, 40), tensor(40)), op("negative")),
            case(
                matmul(tensor(32, 70, dtype="int32"), tensor(70, 1, dtype="int32")),
                op("add", LAST, tensor(32, 1, dtype="int32")),
                opset=18,
            ),
        ),
    ),
    Regression(
        "reduction-partial-sums-in-half",
        "dlight Reduction",
        in_python(
            f"{RULES}.reduction",
            "Reduction._sch_inner_reduction",
            'sch.set_scope(rf, 0, "local")',
            'sch.set_scope(rf, 0, "local")\n'
            '        if str(sch.get(rf).writes[0].source.dtype) in ("float32", "float64"):\n'
            '            sch.unsafe_set_dtype(rf, 0, "float16")',
        ),
        (
            case(op("exp", tensor(3, 40)), reduce("sum", LAST, 1)),
            case(
                reduce("sum", tensor(2, 3, 9, dtype="float64"), 2),
                op("negative"),
                opset=18,
            ),
        ),
    ),
    Regression(
        "matmul-tiles-in-local-memory",
        "dlight Matmul",
        in_python(
            f"{RULES}.matmul",
            "Matmul.apply",
            'cache_read(main_block, index, "shared")',
            'cache_read(main_block, index, "local")',
        ),
        (
            case(matmul(tensor(5, 7), tensor(7, 9)), op("negative")),
            case(
                op("abs", tensor(2, 6, 20, dtype="int32")),
                matmul(LAST, tensor(20, 4, dtype="int32")),
                opset=18,
            ),
        ),
    ),
    Regression(
        "matmul-epilogue-not-inlined",
        "dlight Matmul",
        in_python(
            f"{RULES}.matmul",
            "auto_inline_consumers",
            "sch.reverse_compute_inline(",
            "sch.compute_inline(",
        ),
        (
            case(matmul(tensor(5, 7), tensor(7, 9)), op("abs")),
            case(
                matmul(tensor(2, 3, 4, dtype="int32"), tensor(4, 6, dtype="int32")),
                op("add", LAST, tensor(6, dtype="int32")),
                opset=18,
            ),
        ),
        crashes_like="232f2b",
    ),
]
