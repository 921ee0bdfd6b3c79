"""Regressions in TIR passes."""

from benchmarks.regressions.cases import (
    LAST,
    Regression,
    case,
    layer_norm,
    matmul,
    op,
    reduce,
    tensor,
)
from benchmarks.regressions.patches import in_pass

# For a slip in how a pass reads its input.
EDIT_FIRST = "original(each(mod))"

# A new rule rewrites a - (b - c) to (a - b) - c.
LOST_SIGN = """
def reassociate(sub):
    if not isinstance(sub.b, tirx.Sub):
        return sub
    return tirx.Sub(tirx.Sub(sub.a, sub.b.a), sub.b.b)

def edit(body):
    return structural_map(body, (tirx.Sub, reassociate))
"""

# Shared buffers of one type are merged although both are live.
MERGED_WHILE_LIVE = """
def edit(body):
    first, merged = {}, {}

    def drop(allocation):
        buffer = allocation.buffer
        if buffer.scope() != "shared":
            return allocation
        kept = first.setdefault((str(buffer.dtype), str(buffer.shape)), buffer)
        if kept.same_as(buffer):
            return allocation
        merged[buffer] = kept
        return tirx.Evaluate(0)

    body = structural_map(body, (tirx.AllocBuffer, drop))
    return structural_map(body, (tirx.Var, lambda var: merged.get(var, var))) if merged else body
"""

# A loop's write is not checked against the reads of the iteration before.
NO_CARRIED_BARRIER = """
def drop_first(loop):
    seen = []

    def drop(statement):
        if not calls(statement.value, "tvm_storage_sync"):
            return statement
        seen.append(statement)
        return statement if len(seen) > 1 else tirx.Evaluate(0)

    return structural_map(loop, (tirx.Evaluate, drop))

def edit(body):
    return structural_map(body, (tirx.For, drop_first))
"""

# A loop that a pragma unrolls loses its last iteration.
SHORT_UNROLL = """
def shorten(loop):
    if not isinstance(loop.extent, tirx.IntImm) or not 3 <= loop.extent.value <= 16:
        return loop
    return tirx.For(
        loop.loop_var, loop.min, loop.extent - 1, loop.kind, loop.body, None, loop.annotations
    )

def under_pragma(attribute):
    if attribute.attr_key != "pragma_auto_unroll_max_step":
        return attribute
    return structural_map(attribute, (tirx.For, shorten))

def edit(body):
    return structural_map(body, (tirx.AttrStmt, under_pragma))
"""

# The condition for running a block's init tests only the first of its reduction axes.
FIRST_AXIS_ONLY = """
def weaken(branch):
    test = branch.condition
    while isinstance(test, tirx.And) and isinstance(test.b, tirx.EQ):
        test = test.a
    if not isinstance(test, tirx.EQ):
        return branch
    return tirx.IfThenElse(test, branch.then_case, branch.else_case)

def edit(body):
    return structural_map(body, (tirx.IfThenElse, weaken))
"""

# The tree of shuffles starts at the wrong offset, so the upper half of a warp is left out.
HALF_A_WARP = """
def halve(call):
    if not calls(call, "tvm_warp_shuffle_down") or int(call.args[2]) != 16:
        return call
    return with_args(call, [*call.args[:2], call.args[2] // 2, *call.args[3:]])

def edit(body):
    return structural_map(body, (tvm.ir.Call, halve))
"""

# Every dividend is taken to be non-negative.
TRUNCATED = """
def edit(body):
    return structural_map(
        body,
        [
            (tirx.FloorDiv, lambda e: tirx.Div(e.a, e.b)),
            (tirx.FloorMod, lambda e: tirx.Mod(e.a, e.b)),
        ],
    )
"""

REGRESSIONS = [
    Regression(
        "subtraction-reassociated",
        "StmtSimplify",
        in_pass("s_tir.transform.StmtSimplify", LOST_SIGN),
        (
            case(op("subtract", tensor(3, 4), tensor(4)), op("subtract", tensor(3, 4), LAST)),
            case(
                op("abs", tensor(6, dtype="float16")),
                op("subtract", LAST, tensor(6, dtype="float16")),
                op("subtract", tensor(2, 6, dtype="float16"), LAST),
                opset=18,
            ),
        ),
    ),
    Regression(
        "live-buffers-merged",
        "StorageRewrite",
        in_pass("tirx.transform.StorageRewrite", MERGED_WHILE_LIVE),
        (
            case(op("abs", tensor(3, 7)), op("softmax", axis=-1)),
            case(layer_norm(tensor(2, 3, 40), 40), op("negative"), opset=18),
        ),
    ),
    Regression(
        "loop-carried-barrier-missed",
        "ThreadSync",
        in_pass("s_tir.transform.ThreadSync", NO_CARRIED_BARRIER),
        (
            case(matmul(tensor(20, 70), tensor(70, 9)), op("negative")),
            case(
                op("abs", tensor(2, 33, 50, dtype="int32")),
                matmul(LAST, tensor(50, 12, dtype="int32")),
                opset=18,
            ),
        ),
    ),
    Regression(
        "unroll-one-short",
        "UnrollLoop",
        in_pass("tirx.transform.UnrollLoop", SHORT_UNROLL, EDIT_FIRST),
        (
            case(matmul(tensor(16, 96), tensor(96)), op("abs")),
            case(op("negative", tensor(2, 700)), op("log_softmax", axis=-1), opset=18),
        ),
    ),
    Regression(
        "init-on-first-axis",
        "LowerInitBlock",
        in_pass("s_tir.transform.LowerInitBlock", FIRST_AXIS_ONLY),
        (
            case(
                op("abs", tensor(2, 3, 4)),
                reduce("sum", LAST, 1, 2),
                pipeline="default-gpu-schedule",
            ),
            case(
                reduce("prod", tensor(2, 5, 3, dtype="int32", low=1), 0, 2),
                op("negative"),
                pipeline="default-gpu-schedule",
                opset=18,
            ),
        ),
    ),
    Regression(
        "half-a-warp-reduced",
        "LowerThreadAllreduce",
        in_pass("s_tir.transform.LowerThreadAllreduce", HALF_A_WARP),
        (
            case(matmul(tensor(16, 32), tensor(32)), op("negative")),
            case(op("abs", tensor(3, 50, dtype="int32")), reduce("sum", LAST, 1), opset=18),
        ),
    ),
    Regression(
        "floor-division-truncates",
        "LowerIntrin",
        in_pass("tirx.transform.LowerIntrin", TRUNCATED, EDIT_FIRST),
        (
            case(
                op(
                    "floor_divide",
                    tensor(3, 4, dtype="int32", low=-9, high=9),
                    tensor(4, dtype="int32", low=2),
                ),
                op("abs"),
            ),
            case(
                op("negative", tensor(10, dtype="int64", low=1, high=20)),
                op("floor_mod", LAST, tensor(10, dtype="int64", low=3, high=7)),
            ),
        ),
    ),
]
