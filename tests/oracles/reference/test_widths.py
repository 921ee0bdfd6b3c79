"""Each element of a model, a torch program or a script has a bound of its own."""

import numpy as np
import pytest
from onnx.numpy_helper import from_array

from benchmarks.bugs import in_cuda
from generators import dtypes
from generators.arithmetic import Arithmetic, Value
from generators.case import Case
from generators.handling import Handling
from generators.inputs import Fill, Input
from generators.ops.error_bounds import Bounded, contract
from generators.programs.graph.nodes import Node
from generators.programs.module import TirModule
from generators.programs.module.drawn import DrawnRelax
from generators.programs.onnx import OnnxModel
from generators.programs.pytorch import TorchModule
from oracles.compare import Expected
from oracles.reference.oracle import conclude
from tests.support import QUICK, STOCK, graph, onnx_model, patched, tensor


def model(text, *inputs):
    return Case(program=OnnxModel.of(onnx_model(text)), inputs=inputs)


def kernel(line, x, result="float32"):
    text = f"""
@I.ir_module
class Module:
    @T.prim_func(s_tir=True)
    def main(x: T.Buffer({x.shape}, "{x.dtype}"), y: T.Buffer({x.shape}, "{result}")):
        for i in T.thread_binding({x.size}, thread="threadIdx.x"):
            y[i] = {line}
"""
    y = Input(name="y", shape=x.shape, dtype=result, data=Fill(mode="zeros"))
    return Case(program=TirModule(text=text, how=Handling()), inputs=(x, y))


ZEROS = """
import tvm

zeros = lambda bb, call: bb.call_te(tvm.topi.full_like, call.args[0], 0.0)
tvm.ir.register_op_attr("relax.nn.softmax", "FLegalize", zeros, 99)
"""


def kind(outcome):
    return outcome.symptom.kind if outcome.symptom else outcome.verdict


@pytest.mark.parametrize("length", [8, 2304])
def test_a_half_precision_softmax_of_zeros_is_wrong(sandbox, length):
    text = f"(float16[1, {length}] x) => (float16[1, {length}] y) {{ y = Softmax(x) }}"
    case = model(text, tensor((1, length), "float16"))
    assert kind(sandbox.judge(case, STOCK)) == "pass"
    assert kind(sandbox.judge(case, patched(ZEROS))) == "wrong-result"


MASKED = tensor([1, 2, 3, 4]), tensor([-1e9, 0, 0, 0], name="m")


@pytest.mark.parametrize(
    "case",
    [
        model("(float[4] x, float[4] m) => (float[4] y) { y = Add(x, m) }", *MASKED),
        kernel("x[i] + T.if_then_else(i == 0, T.float32(-1e9), T.float32(0.5))", MASKED[0]),
    ],
    ids=["model", "script"],
)
def test_one_huge_element_hides_nothing_of_the_others(sandbox, case):
    assert kind(sandbox.judge(case, STOCK)) == "pass"
    off_by_one = patched(in_cuda(r"\] = ", "'] = 1.0f + '"))
    assert sandbox.judge(case, off_by_one).message.startswith("3 of 4 elements")


@pytest.mark.parametrize(
    "case",
    [
        model("(float[4] x) => (float[4] y) { y = Neg(x) }", tensor((4,))),
        kernel("x[i] * T.float32(3)", tensor([1, 2, 3, 4])),
    ],
    ids=["model", "script"],
)
def test_an_exact_step_may_not_be_off_by_its_last_place(sandbox, case):
    last_place = patched(in_cuda(r"\] = (.*);", r"r'] = nextafterf(\1, 99.0f);'"))
    assert kind(sandbox.judge(case, STOCK)) == "pass"
    assert kind(sandbox.judge(case, last_place)) == "wrong-result"


def test_a_torch_program_is_held_to_its_own_roundings(sandbox):
    pytest.importorskip("torch")
    x = tensor((9,), name="x0")
    case = Case(program=TorchModule(calls=("torch.exp(x0)",)), inputs=(x,))
    assert kind(sandbox.judge(case, STOCK)) == "pass"
    assert (
        kind(sandbox.judge(case, patched(in_cuda(r"\] = ", "'] = 1.0001f * '")))) == "wrong-result"
    )


def test_half_precision_between_two_casts_gets_its_own_roundings(sandbox):
    text = """(float[4, 48] x, float[48, 4] w) => (float[4, 4] y) {
        a = Cast<to=10>(x) b = Cast<to=10>(w) c = MatMul(a, b) y = Cast<to=1>(c) }"""
    case = model(text, tensor((4, 48)), tensor((48, 4), name="w"))
    assert kind(sandbox.judge(case, STOCK)) == "pass"


def test_an_importer_that_loses_precision_does_not_widen_the_bounds(sandbox):
    narrowing = """
from tvm import relax
from tvm.relax.frontend.onnx import onnx_frontend

def in_bfloat16(cls, bb, inputs, *rest):
    return relax.op.astype(relax.op.negative(relax.op.astype(inputs[0], "bfloat16")), "float32")

onnx_frontend.Neg._impl_v13 = classmethod(in_bfloat16)
"""
    case = model("(float[32] x) => (float[32] y) { y = Neg(x) }", tensor((32,)))
    assert kind(sandbox.judge(case, patched(narrowing))) == "wrong-result"


def test_what_cancels_to_noise_is_not_compared(sandbox):
    text = "(float[4] x, float[4] m) => (float[4] y) { s = Add(x, m) y = Sub(s, m) }"
    case = model(text, tensor([0.3, 0.7, 1.1, 1.9]), tensor([1e9] * 4, name="m"))
    assert kind(sandbox.judge(case, STOCK)) == "inconclusive"


@pytest.mark.parametrize(
    ("line", "x", "result"),
    [
        ('T.Cast("uint8", x[i])', tensor([-70, 300, 1e9, 7]), "uint8"),
        ("x[i] * x[i]", tensor([2**20, 2**21, 2**22, 7], "int32"), "int32"),
        ("T.shift_left(1, x[i])", tensor([32, 40, -1, 7], "int32"), "int32"),
    ],
)
def test_what_c_leaves_undefined_is_not_judged(sandbox, line, x, result):
    outcome = sandbox.judge(kernel(line, x, result), STOCK)
    assert (outcome.verdict, outcome.compared) == ("inconclusive", 4 + 1)


def test_a_select_guards_no_read_but_an_if_then_else_does(sandbox):
    def verdict(guard):
        case = kernel(f"T.{guard}(i < 3, x[i + 1], T.float32(1))", tensor((4,)))
        return sandbox.judge(case, STOCK)

    assert verdict("if_then_else").verdict == "pass"
    assert "out of bounds" in verdict("Select").message


@pytest.mark.parametrize(
    ("width", "actual", "compared"), [(0.09, 1.08, 1), (0.5, 1.08, 0), (0.5, 1.01, 1), (2, 1, 0)]
)
def test_an_element_counts_only_if_a_tenth_would_have_shown(width, actual, compared):
    expected = [Expected.of(np.float32([1])).widened(width)]
    judgement = conclude(["numpy"], expected, [np.float32([actual])], list)
    assert (judgement.compared, not judgement.doubt) == (compared, bool(compared))


def in_lanes(terms, lanes):
    """As a schedule adds them: each lane in turn, and then the lanes."""
    return np.cumsum(np.cumsum(terms.reshape(-1, lanes), 0, terms.dtype)[-1], dtype=terms.dtype)[-1]


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
@pytest.mark.parametrize("length", [64, 512, 4096])
@np.errstate(all="ignore")
def test_a_long_narrow_sum_is_within_its_bound_in_any_number_of_lanes(dtype, length):
    random, ramp = np.random.RandomState(length), np.linspace(0, 1, length)
    fills = [random.uniform(-2, 2, length), random.uniform(0, 1, length), ramp, ramp - 0.5]
    fills += [np.full(length, each) for each in (0.1, 0.3, 1)] + [np.sin(40 * ramp)]
    for terms in (each.astype(dtypes.numpy_dtype(dtype)) for each in fills):
        x = Bounded(Arithmetic(), *Value.of(terms))
        for total in (x.sum([0]), contract(np.sum, [x], length)):
            errors = [float(in_lanes(terms, lanes)) - total.array for lanes in (1, 2, 8, 32, 64)]
            # The samples' range is widened by half on each side.
            assert np.abs(errors).max() <= 2 * total.error


def test_a_formula_that_overflows_where_the_model_does_not_is_wrong(sandbox):
    text = """(float16[1, 1, 128] x, float16[1] s, float16[1] b) => (float16[1, 1, 128] y) {
        y = InstanceNormalization(x, s, b) }"""
    ones = [tensor([1], "float16", name) for name in "sb"]
    case = model(text, tensor([[range(0, 512, 4)]], "float16"), *ones)
    assert kind(sandbox.judge(case, STOCK)) == "wrong-result"


def test_the_float32_constants_of_a_reference_are_no_fault_of_a_float64_model(sandbox):
    text = """(double[2, 2, 3] x) => (double[2, 3, 5, 2] y) <int64[4] size = {2, 1, 3, 5}> {
        y = AffineGrid(x, size) }"""
    case = Case(program=OnnxModel.of(onnx_model(text, 20)), inputs=(tensor((2, 2, 3), "float64"),))
    assert kind(sandbox.judge(case, STOCK)) == "pass"


def test_a_range_of_floats_rounds(sandbox):
    pytest.importorskip("torch")
    program = TorchModule(calls=("torch.linspace(-2, 2.0, 7) + x0",), decompose=False)
    case = Case(program=program, inputs=(tensor(1, name="x0"),))
    assert kind(sandbox.judge(case, STOCK)) == "pass"


def test_a_pass_that_rounds_elsewhere_keeps_the_width_of_a_cancellation(sandbox):
    text = """
@I.ir_module
class Module:
    @R.function
    def main(x: R.Tensor((1, 2, 2, 2), "float32")):
        y = R.nn.conv2d(x, R.const([[[[0.0]], [[-2.0]]]], "float32"))
        one, minus = R.const([1.0], "float32"), R.const([-1.0], "float32")
        z = R.nn.batch_norm(y, minus, one, minus, one, 1, 1e-05, training=False)[0]
        return z
"""
    how = Handling(passes=("relax.transform.FoldBatchnormToConv2D()",), layout=["tensor"])
    x = tensor([[[[0, 1], [1, 0]], [[0, 1], [-1, 2]]]])
    case = Case(program=DrawnRelax(text=text, how=how), inputs=(x,))
    assert sandbox.judge(case, STOCK).verdict == "pass"


def test_fast_division_by_a_huge_number_may_give_zero(sandbox):
    inputs = tensor([-33.758, 1, 2]), tensor([-3.4e38, 3, 5], name="y")
    case = graph(inputs, Node(op="divide", operands=("x", "y"), results=("z",)))
    assert sandbox.judge(case, STOCK).verdict == "pass"


def test_a_references_rounding_of_float16_constants_is_allowed_for(sandbox):
    """Both references round each step of this attention, where our fix of it works in float32."""
    random, shapes = np.random.RandomState(0), {"q": 1, "k": 7, "v": 7}
    text = "() => (float16[64, 4, 1, 2] y) { y = Attention(q, k, v) }"
    proto = onnx_model(text, opset=23)
    for name, rows in shapes.items():
        values = random.randint(-2, 3, (64, 4, rows, 2)).astype("float16")
        proto.graph.initializer.append(from_array(values, name))
    assert sandbox.judge(Case(program=OnnxModel.of(proto), inputs=()), QUICK).verdict == "pass"
