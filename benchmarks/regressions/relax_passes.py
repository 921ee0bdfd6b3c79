"""Regressions in Relax passes."""

from benchmarks.regressions.cases import LAST, Regression, case, matmul, op, tensor
from benchmarks.regressions.patches import in_pass

# A folded result is copied out in column-major order.
COLUMN_MAJOR = """
def edit(body, before):
    functions = [f for f in before.functions.values() if isinstance(f, relax.Function)]
    given = [c for f in functions for c in find(f.body, tvm.ir.GenericConst)]

    def copy_out(constant):
        is_tensor = isinstance(constant.value, tvm.runtime.Tensor)
        if not is_tensor or len(constant.value.shape) < 2 or any(map(constant.same_as, given)):
            return constant
        array = constant.value.numpy()
        return relax.const(array.ravel("F").reshape(array.shape), str(constant.value.dtype))

    return structural_map(body, (tvm.ir.GenericConst, copy_out))
"""

# Arguments are matched to a fused function's parameters by type, from the back.
SWAPPED_ARGUMENTS = """
def reorder(call):
    if not (calls(call, "call_tir") and call.args[0].name_hint.startswith("fused_")):
        return call
    given = list(call.args[1].fields)
    by_type = {}
    for argument in given:
        by_type.setdefault(str(argument.ty), []).append(argument)
    if len(by_type) == len(given):
        return call
    matched = relax.Tuple([by_type[str(argument.ty)].pop() for argument in given])
    return with_args(call, [call.args[0], matched, *call.args[2:]])

def edit(body):
    return structural_map(body, (tvm.ir.Call, reorder))
"""

# A storage is handed out again while the tensor that it holds is still live.
REUSED_EARLY = """
def edit(body):
    first = {}

    def reuse(call):
        if not calls(call, "memory.alloc_tensor"):
            return call
        storage = first.setdefault(str(call.ty), call.args[0])
        return with_args(call, [storage, *call.args[1:]])

    return structural_map(body, (tvm.ir.Call, reuse))
"""

REGRESSIONS = [
    Regression(
        "folded-column-major",
        "FoldConstant",
        in_pass("relax.transform.FoldConstant", COLUMN_MAJOR, "each(original(mod), mod)"),
        (
            case(op("negative", tensor(3, 4, constant=True)), op("add", LAST, tensor(3, 4))),
            case(
                op("permute_dims", tensor(5, 3, constant=True), axes=[1, 0]),
                matmul(tensor(2, 3), LAST),
                op("abs"),
            ),
        ),
    ),
    Regression(
        "fused-arguments-swapped",
        "FuseTIR",
        in_pass("relax.transform.FuseTIR", SWAPPED_ARGUMENTS),
        (
            case(op("subtract", tensor(3, 4), tensor(3, 4)), op("exp")),
            case(
                op("abs", tensor(6, dtype="int32")),
                op("add", LAST, tensor(6, dtype="int32")),
                op("negative"),
                opset=18,
            ),
        ),
    ),
    Regression(
        "storage-reused-early",
        "StaticPlanBlockMemory",
        in_pass("relax.transform.StaticPlanBlockMemory", REUSED_EARLY),
        (
            case(op("exp", tensor(3, 4)), op("negative"), op("subtract", 0, 1), pipeline="unfused"),
            case(
                op("softmax", tensor(2, 6), axis=-1),
                op("log_softmax", tensor(2, 6), axis=-1),
                op("concat", 0, 1, axis=0),
                opset=18,
            ),
        ),
    ),
]
