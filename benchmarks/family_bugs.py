"""For each of the wider families, a bug in the part of TVM that the family is there to reach."""

from benchmarks.regressions.patches import in_pass, in_python

# x @ (a + b) becomes x @ a + x @ a.
_SECOND_TERM_LOST = """
def edit(body, before):
    functions = [f for f in before.functions.values() if isinstance(f, relax.Function)]
    def products(root):
        return sum(calls(call, "matmul") for call in find(root, tvm.ir.Call))

    if products(body) in [products(f.body) for f in functions]:
        return body
    twice = lambda call: with_args(call, [call.args[0]] * 2) if calls(call, ".add") else call
    return structural_map(body, (tvm.ir.Call, twice))
"""
_BRANCHES_SWAPPED = """
def edit(body):
    swap = lambda node: relax.If(node.cond, node.false_branch, node.true_branch)
    return structural_map(body, (relax.If, swap))
"""
# Right wherever the operands are not negative, as the indices of most kernels are not.
_FLOOR_AS_TRUNCATION = """
def edit(body):
    return structural_map(body, (tirx.FloorMod, lambda node: tirx.Mod(node.a, node.b)))
"""
_LAST_TURN_LOST = """
def shorten(loop):
    if not (isinstance(loop.extent, tirx.IntImm) and 2 < loop.extent.value <= 4):
        return loop
    return tirx.For(loop.loop_var, loop.min, loop.extent - 1, loop.kind, loop.body)

def edit(body):
    is_asked = "tirx.UnrollLoop" in tvm.transform.PassContext.current().config
    return structural_map(body, (tirx.For, shorten)) if is_asked else body
"""
_GUARD_LOST = """
from tvm import s_tir, tirx
from tvm.s_tir.meta_schedule.postproc import Postproc
from tvm_ffi import structural_map

right = Postproc.apply

def unguarded(realize):
    return type(realize)(realize.iter_values, True, realize.block)

def apply(self, sch):
    is_kept = right(self, sch)
    if is_kept and type(self).__name__ == "VerifyGPUCode":
        main = sch.mod["main"]
        body = structural_map(main.body, (s_tir.SBlockRealize, unguarded))
        sch.mod["main"] = main.with_body(body)
    return is_kept

Postproc.apply = apply
"""
_STRIDE_HALVED = """
def halve(call):
    if not (calls(call, "tvm_load_matrix_sync") and call.args[-1].value == "col_major"):
        return call
    return with_args(call, [*call.args[:-2], call.args[-2] // 2, call.args[-1]])

def edit(body):
    return structural_map(body, (tvm.ir.Call, halve))
"""
# A grid with more blocks than a small tensor needs loses the rest.
_LARGE_GRID_CUT = """
def cut(loop):
    is_grid = loop.thread_binding is not None and "block" in loop.thread_binding.thread_tag
    if not (is_grid and isinstance(loop.extent, tirx.IntImm) and loop.extent.value > 64):
        return loop
    extent = tirx.const(64, loop.extent.ty.dtype)
    return tirx.For(loop.loop_var, loop.min, extent, loop.kind, loop.body, loop.thread_binding)

def edit(body):
    return structural_map(body, (tirx.For, cut))
"""

# By name: the family, and the text of a `--patch`.
FAMILY_BUGS = {
    "onnx-operands-swapped": (
        "onnx",
        in_python(
            "relax.frontend.onnx.onnx_frontend",
            "BinaryBase.base_impl",
            "relax_op(inputs[0], inputs[1])",
            "relax_op(inputs[1], inputs[0])",
        ),
    ),
    "torch-operands-swapped": (
        "torch",
        in_python(
            "relax.frontend.torch.base_fx_graph_translator",
            "BaseFXGraphImporter._binary_op",
            "emit(op(lhs, rhs))",
            "emit(op(rhs, lhs))",
        ),
    ),
    "expanded-sum-loses-a-term": (
        "passes",
        in_pass("relax.transform.ExpandMatmulOfSum", _SECOND_TERM_LOST, "each(original(mod), mod)"),
    ),
    "branches-swapped": (
        "control-flow",
        in_pass("relax.transform.ToNonDataflow", _BRANCHES_SWAPPED),
    ),
    "gradient-loses-a-sign": (
        "gradient",
        in_python("relax.op._op_gradient", "subtract_grad", "-output_grad", "output_grad"),
    ),
    "floor-as-truncation": (
        "tir",
        in_pass("tirx.transform.LowerIntrin", _FLOOR_AS_TRUNCATION, "original(each(mod))"),
    ),
    "bound-one-short": (
        "indices",
        in_python(
            "sym.analyzer",
            "Analyzer.const_int_bound",
            "return _ffi_api.AnalyzerConstIntBound(self, expr)",
            "b = _ffi_api.AnalyzerConstIntBound(self, expr); return ConstIntBound("
            "b.min_value, b.max_value - (type(expr).__name__ == 'FloorMod'))",
        ),
    ),
    "split-without-its-guard": (
        "primitives",
        in_python(
            "s_tir.schedule.schedule",
            "Schedule.split",
            "disable_predication,\n            )",
            "True,\n            )",
        ),
    ),
    "unrolling-loses-a-turn": (
        "options",
        in_pass("tirx.transform.UnrollLoop", _LAST_TURN_LOST, "original(each(mod))"),
    ),
    "postprocessor-drops-guards": ("meta-schedule", _GUARD_LOST),
    "fragment-stride-halved": (
        "tensor-cores",
        in_pass("s_tir.transform.InferFragment", _STRIDE_HALVED),
    ),
    "tile-operands-swapped": (
        "tirx",
        in_python(
            "backend.cuda.tile_primitive.elementwise.ops.binary",
            "_compute_sub",
            "src_vals[0] - src_vals[1]",
            "src_vals[1] - src_vals[0]",
        ),
    ),
    "causal-mask-off-by-one": (
        "llm",
        in_python("relax.frontend.nn.llm._kernel_common", "_causal_mask", "row + 1", "row + 2"),
    ),
    "large-grid-cut": ("model-sized", in_pass("s_tir.transform.LowerInitBlock", _LARGE_GRID_CUT)),
}
