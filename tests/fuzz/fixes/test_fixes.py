"""Each fix repairs what stock TVM gets wrong, and leaves alone what it gets right."""

import numpy as np
import pytest

from generators.build import PIPELINES, Build
from generators.case import Case
from generators.handling import Handling
from generators.inputs import Fill, Input
from generators.programs.graph.nodes import Node
from generators.programs.kernel.mixed import Function, Mixed
from generators.programs.kernel.staging import Buffer, Staging
from generators.programs.module.drawn import DrawnRelax
from generators.programs.onnx import OnnxModel
from generators.programs.recipes import RECIPES, FromRecipe
from oracles.outcome import Setup
from tests.support import QUICK, STOCK, chain, graph, onnx_model, tensor
from triage.corpus.folders import SHIPPED
from triage.corpus.store import Corpus

pytestmark = pytest.mark.slow


def staged(dtype, size):
    data = Fill(mode="whole", low=-8, high=15)
    inputs = (Input(name="a", shape=(size,), dtype=dtype, data=data),)
    return Case(program=Staging(buffers=(Buffer(),)), inputs=inputs)


def after_exp(op, left, right, **attrs):
    """`op(exp(x), y)`, which fuses into one function with a buffer between its two blocks."""
    nodes = (
        Node(op="exp", operands=("x",), results=("e",)),
        Node(op=op, operands=("e", "y"), results=("z",), attrs=attrs),
    )
    return graph((tensor(left), tensor(right, name="y")), *nodes)


def product(x, y, out_dtype=None, then=None, **build):
    nodes = [Node(op="matmul", operands=("x", "y"), results=("z",), attrs={"out_dtype": out_dtype})]
    nodes += [Node(op=then, operands=("z",), results=("w",))] if then else []
    return graph((x, y), *nodes, **build)


UNTAKEN_BRANCH = """
@I.ir_module
class Module:
    @R.function
    def main(x: R.Tensor((4,), "float32")):
        if R.const(True):
            y = x
        else:
            y = R.negative(R.negative(x))
        return R.abs(R.abs(y))
"""
ROWS = {"axis": [1], "keepdims": False}
TRAINING = {"axis": 1, "epsilon": 0.001, "momentum": 0.5} | dict.fromkeys(
    ("training", "center", "scale"), True
)
NORMS = {
    "layer_norm": {"axes": [2]},
    "group_norm": {"num_groups": 1, "channel_axis": 1, "axes": [2]},
    "instance_norm": {"channel_axis": 1, "axes": [2]},
}
BROKEN = {
    "division": chain(tensor((4, 0)), "negative"),
    "launch": chain(tensor((0, 4)), "negative"),
    "symbolic-launch": chain(tensor((0, 4)).but(symbols=("n", None)), ("softmax", {"axis": 1})),
    "no-rows": after_exp("matmul", (0, 3), (3, 5), out_dtype=None),
    "orphaned-producer": after_exp("add", (3,), (0, 3)),
    "mean-of-nothing": chain(tensor((3, 0)), ("mean", ROWS)),
    "sort": chain(tensor((3, 0)), ("sort", {"axis": 1, "descending": False})),
    "rows-past-the-end": after_exp("matmul", (18, 2), (2,), out_dtype=None),
    "fused-under-default-gpu-schedule": chain(
        tensor((4, 3)), "exp", "negative", pipeline="default-gpu-schedule"
    ),
    "fused-and-empty": chain(tensor((0,)), "exp", "negative", pipeline="default-gpu-schedule"),
    "declined-product": product(
        tensor((3, 8)).but(symbols=("n", None)), tensor((8, 5), name="y"), pipeline="all-rules"
    ),
    "int8-tensor-cores": product(
        tensor((65, 65), "int8"), tensor((65, 65), "int8", "y"), out_dtype="int32"
    ),
    "epilogue-twice": product(tensor((3, 1)), tensor((1, 2), name="y"), then="exp"),
    "mean-with-two-readers": graph(
        (tensor((1, 2, 1)), *(tensor([1.0, 2.0], name=name) for name in "abcd")),
        Node(op="batch_norm", operands=tuple("xabcd"), results=("z",), attrs=TRAINING),
        pipeline="unfused",
    ),
    "scan": chain(tensor((3, 5)), ("cumprod", {"axis": 1, "exclusive": False})),
    "untaken-branch": Case(
        program=DrawnRelax(text=UNTAKEN_BRANCH, how=Handling(layout=["tensor"])),
        inputs=(tensor((4,)),),
    ),
    "result-where-the-operands-were": product(
        tensor((1, 2), "float16"),
        tensor((2, 2), "float16", "y"),
        out_dtype="float32",
        pipeline="meta-schedule-tensorcore",
    ),
    "result-in-static-shared-memory": FromRecipe(
        recipe="wmma",
        options={name: values[0] for name, values in RECIPES["wmma"].options.items()}
        | {"types": "float16 float32", "load": "shared", "store": "shared", "steps": 2, "turns": 4},
        seed=0,
    ).case(Build()),
    "tile-permutation": FromRecipe(
        recipe="tile permutation", options={"rows": 4, "dtype": "float32"}, seed=0
    ).case(Build()),
    "no-words": staged("int1", 12),
    "overrun": staged("int4", 12),
    "no-half-rule": chain(tensor((5,), "float16"), "asinh"),
    "no-half-function": chain(tensor((5,), "bfloat16"), "cosh"),
    "gram": Case(program=Mixed(functions=(Function(operation="gram"),)), inputs=(tensor((3, 4)),)),
    "two-tiny-buffers": Case(
        program=Staging(buffers=(Buffer(scope="shared.dyn"),) * 2),
        inputs=(tensor((1,)), tensor((2,), "float16", "y")),
    ),
}
BROKEN |= {
    f"{op}-without-{flag}": graph(
        (tensor((1, 2, 2)), *(tensor([2.0, 3.0], name=name) for name in "gb")),
        Node(
            op=op,
            operands=tuple("xgb"),
            results=("z",),
            attrs=attrs | {"epsilon": 0.001, "center": True, "scale": True, flag: False},
        ),
    )
    for op, attrs in NORMS.items()
    for flag in ("center", "scale")
}
# An empty input does not mean an empty output.
FILLED = {
    "empty-sum": chain(tensor((3, 0)), ("sum", ROWS), "exp"),
    "empty-product": chain(tensor((3, 0)), ("prod", ROWS)),
    "empty-contraction": after_exp("matmul", (3, 0), (0, 5), out_dtype=None),
    "empty-operand": after_exp("concat", (0, 3), (2, 3), axis=0),
}
# Stock TVM passes these only because a reduction over one element keeps a block of its own.
SPARED = {
    "variance-of-nan": chain(tensor([float("nan")]), ("variance", ROWS | {"axis": [0]})),
    "attention-to-one-key": graph(
        tuple(tensor((2, 1, 1, 2), name=x).but(symbols=(None, None, None, "n")) for x in "qkv"),
        Node(op="attention", operands=("q", "k", "v"), results=("z",)),
    ),
}
SOUND = BROKEN | FILLED | SPARED


# What stock TVM does with each, where that is not to give wrong values.
SYMPTOMS = {
    "divide by zero": "division mean-of-nothing sort",
    "null pointer access": "launch symbolic-launch orphaned-producer",
    "dom.IsNothing": "no-rows",
    "write out of bounds": "rows-past-the-end overrun",
    "duplicated block name": "fused-under-default-gpu-schedule fused-and-empty",
    "SIGSEGV": "declined-product untaken-branch",
    "inject_software_pipeline": "int8-tensor-cores",
    "flatten_buffer": "mean-with-two-readers",
    "write-write race": "scan",
    "tvm_access_ptr element": "result-where-the-operands-were result-in-static-shared-memory",
    "Program is not well-formed": "tile-permutation",
    "the size of an array": "no-words",
    "unresolved call": "no-half-rule",
    "hcosh is undefined": "no-half-function",
    "collect_block_iter": "gram",
    "merge_shared_memory_allocations": "two-tiny-buffers",
}


@pytest.mark.parametrize("name", BROKEN)
def test_stock_tvm_fails(sandbox, name):
    expected = (symptom for symptom, names in SYMPTOMS.items() if name in names.split())
    assert next(expected, "wrong values") in str(sandbox.judge(BROKEN[name], STOCK).symptom)


@pytest.mark.parametrize("name", SOUND)
def test_the_fixed_path_passes(sandbox, name):
    outcome = sandbox.judge(SOUND[name], Setup())
    assert outcome.verdict == "pass", outcome.message


@pytest.mark.parametrize("duplicate", ["45a421", "5098b7", "756719", "d9e253", "178a42", "d02b19"])
def test_a_fix_reaches_its_cause_by_a_rare_route(sandbox, duplicate):
    assert sandbox.judge(Corpus(SHIPPED).get(duplicate).case, QUICK).verdict == "pass"


def test_a_layer_norm_with_a_whole_scale_stands_in_a_branch(sandbox):
    branch = "g () => (float[2,3] z) { z = LayerNormalization(x, x) }"
    model = onnx_model(
        f"(float[2,3] x, bool c) => (float[2,3] y) {{ y = If<then_branch={branch}, "
        f"else_branch={branch}>(c) }}"
    )
    inputs = tensor((2, 3)), Input.of("c", np.array(True))
    assert sandbox.judge(Case(program=OnnxModel.of(model), inputs=inputs), QUICK).verdict == "pass"


def test_the_shape_of_a_scalar_is_reshaped_at_run_time(sandbox):
    model = onnx_model("(float x, int64[1] n) => (int64[0] y) { s = Shape(x) y = Reshape(s, n) }")
    inputs = Input.of("x", np.ones((), "float32")), Input.of("n", np.array([-1]))
    assert sandbox.judge(Case(program=OnnxModel.of(model), inputs=inputs), QUICK).verdict == "pass"


@pytest.mark.parametrize("pipeline", [name for name in PIPELINES if "meta" not in name])
def test_every_pipeline_of_dlight_and_the_default_schedule_is_fixed(sandbox, pipeline):
    outcome = sandbox.judge(chain(tensor((2, 0, 3)), "negative", pipeline=pipeline), Setup())
    assert (outcome.verdict, outcome.launches) == ("pass", 0), outcome.message
