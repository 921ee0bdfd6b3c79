"""Each row of the operator table, against onnxruntime and against the rules of validity."""

import os
from random import Random

import numpy as np
import onnx
import pytest

from generators.arithmetic import Undefined
from generators.families.graph_builder import Builder, Style
from generators.families.graph_case import OPSETS
from generators.inputs import Input
from generators.ops import OPS
from generators.ops.draw import Choices
from generators.programs.graph import Graph
from generators.programs.graph.nodes import Node
from oracles.compare import compare
from oracles.reference.tolerance import NOMINAL, THOROUGH, expect

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import onnxruntime


def lone_cases(name, count, dtypes=("float32",)):
    """Cases of this one operator, in these dtypes where it takes them."""
    for index in range(count):
        random = Random(f"{name}:{index}")
        style = Style(random.choice(dtypes), random.choice(["whole", "real"]), size=64, scale=1)
        builder = Builder(Choices(random.randrange), style)
        if builder.grow([OPS[name]]):
            yield builder.case()


def run_onnx(model, case):
    """None where onnxruntime has no kernel, or numpy no type."""
    types = {
        value.type.tensor_type.elem_type for value in (*model.graph.input, *model.graph.output)
    }
    if max(types) >= onnx.TensorProto.BFLOAT16:
        return None
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    try:
        session = onnxruntime.InferenceSession(model.SerializeToString(), options)
        return session.run(None, {t.name: t.array() for t in case.inputs if not t.constant})
    except Exception as error:
        if "NOT_IMPLEMENTED" in str(error) or "'Cubic' mode only supports" in str(error):
            return None
        raise


def expected(op, *arrays, effort=NOMINAL, results=("y",), **attrs):
    feed = {f"x{i}": np.asarray(array) for i, array in enumerate(arrays)}
    node = Node(op=op, operands=tuple(feed), results=results, attrs=attrs)
    return expect(Graph(nodes=(node,), outputs=results), feed, effort)


@pytest.mark.parametrize("name", [name for name, op in OPS.items() if op.onnx])
def test_the_meaning_agrees_with_onnxruntime(name):
    compared = 0
    for index, case in enumerate(lone_cases(name, 100, ("float32",) * 4 + OPS[name].dtypes[::3])):
        model = case.program.onnx_model(case.inputs, (None, *OPSETS)[index % (len(OPSETS) + 1)])
        if model is None:
            continue
        onnx.checker.check_model(model, full_check=True)
        if (outputs := run_onnx(model, case)) is None:
            continue
        feed = case.feeds()[0]
        if compare(expect(case.program, feed), outputs):
            assert compare(expect(case.program, feed, THOROUGH), outputs) is None, case
        if (compared := compared + 1) == 8:
            break
    assert compared >= 3


@pytest.mark.parametrize("name", OPS)
def test_a_blind_edit_has_a_meaning_or_is_undefined(name):
    cases = list(lone_cases(name, 3))
    assert cases
    for case in cases:
        (node,) = case.program.nodes
        attrs = [node.attrs | {key: v} for key in node.attrs for v in (0, 1, False, None, [], "")]
        edits = [case.but(program=case.program.but(nodes=(node.but(attrs=a),))) for a in attrs]
        for i, tensor in enumerate(case.inputs):
            for shape in (tensor.shape[1:], (0, *tensor.shape[1:]), (*tensor.shape[:-1], 1)):
                changed = Input.of(tensor.name, np.ones(shape, tensor.array().dtype))
                edits.append(case.but(inputs=(*case.inputs[:i], changed, *case.inputs[i + 1 :])))
        for edit in edits:
            try:
                expect(edit.program, edit.feeds()[0])
            except Undefined:
                continue
            compile(edit.program.source(edit.inputs, edit.build), name, "exec")
            if model := edit.program.onnx_model(edit.inputs, None):
                onnx.checker.check_model(model)


@pytest.mark.parametrize("name", [name for name, op in OPS.items() if "float32" in op.dtypes])
def test_an_error_of_one_part_in_a_thousand_shows_in_float32(name):
    for case in lone_cases(name, 8):
        wanted = expect(case.program, case.feeds()[0])
        if wanted[0].dtype == "float32" and wanted[0].nominal.any():
            arrays = [output.nominal.astype(output.dtype) for output in wanted]
            assert compare(wanted, arrays) is None
            if compare(wanted, [arrays[0] * np.float32(1.001), *arrays[1:]]):
                return
    assert wanted[0].dtype != "float32" or not wanted[0].nominal.any()


i8, i32, f32 = np.int8, np.int32, np.float32
EVERYTHING = {"axis": None, "keepdims": False}
UNDEFINED = {
    "mixed dtypes": ("add", [f32([1]), i32([1])], {}),
    "a dtype that the row lacks": ("exp", [i32([1])], {}),
    "shapes that do not broadcast": ("add", [f32([1, 2]), f32([1, 2, 3])], {}),
    "a missing attribute": ("sum", [f32([1])], {"axis": None}),
    "False for an axis": ("flip", [f32([1])], {"axis": False}),
    "division by zero": ("divide", [i32([1]), i32([0])], {}),
    "an overflowing quotient": ("floor_mod", [i8([-128]), i8([-1])], {}),
    "an overflowing sum": ("add", [i8([127]), i8([1])], {}),
    "an overflowing product": ("multiply", [np.int64([2**62]), np.int64([2])], {}),
    "an overflowing partial sum": ("sum", [i8([100, 100, -100])], EVERYTHING),
    "an overflowing partial product": ("prod", [i8([100, 100, 0])], EVERYTHING),
    "the negative of the least": ("negative", [i8([-128])], {}),
    "a shift by the width": ("right_shift", [i32([1]), i32([32])], {}),
    "a shift into the sign": ("left_shift", [i32([1]), i32([31])], {}),
    "a cast out of range": ("astype", [f32([-1])], {"dtype": "uint8"}),
    "a cast of NaN": ("astype", [f32([np.nan])], {"dtype": "int32"}),
    "the greatest of nothing": ("max", [f32([])], EVERYTHING),
    "an unchecked negative index": ("take", [f32([1]), i32([-1])], {"axis": 0, "mode": "fast"}),
    "two updates to one place": (
        "scatter_elements",
        [f32([1, 2]), i32([1, -1]), f32([3, 4])],
        {"axis": 0, "reduction": "update"},
    ),
}


@pytest.mark.parametrize(("op", "arrays", "attrs"), UNDEFINED.values(), ids=UNDEFINED)
def test_what_has_no_meaning_is_undefined(op, arrays, attrs):
    with pytest.raises(Undefined):
        expected(op, *arrays, **attrs)


def test_integer_division_rounds_as_each_operator_says():
    x, y = i32([7, -7, 7, -7, -6]), i32([2, 2, -2, -2, 2])
    assert expected("divide", x, y)[0].nominal.tolist() == [3, -3, -3, 3, -3]
    assert expected("floor_divide", x, y)[0].nominal.tolist() == [3, -4, -4, 3, -3]
    assert expected("mod", x, y)[0].nominal.tolist() == [1, -1, 1, -1, 0]
    assert expected("floor_mod", x, y)[0].nominal.tolist() == [1, 1, -1, -1, 0]


def test_a_sum_of_whole_numbers_is_exact_while_it_fits_the_significand():
    (fits,) = expected("sum", np.ones(2048, "float16"), effort=THOROUGH, **EVERYTHING)
    (spills,) = expected("sum", np.ones(2050, "float16"), effort=THOROUGH, **EVERYTHING)
    assert fits.low == fits.high == 2048
    assert spills.low <= 2048


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_a_sum_in_any_order_is_within_the_bound(dtype):
    random = np.random.RandomState(0)
    x = random.uniform(-4, 4, (50, 300)).astype(dtype)
    wanted = expected("sum", x, effort=THOROUGH, axis=[1], keepdims=False)
    for ordered in (x, np.sort(x), x[:, ::-1]):
        assert compare(wanted, [np.cumsum(ordered, 1, dtype)[:, -1]]) is None


def test_the_order_of_ties_is_left_out():
    attrs = {"axis": 0, "descending": False, "dtype": "int32"}
    (order,) = expected("argsort", i32([5, 1, 5, 0]), effort=THOROUGH, **attrs)
    assert order.left_out.tolist() == [False, False, True, True]


def test_forgiving_nan_leaves_out_the_lines_of_a_sort_that_hold_one():
    node = Node(op="sort", operands=("x",), results=("y",), attrs={"axis": 1, "descending": False})
    feed = {"x": f32([[3, np.nan, 1, 2], [3, 0, 1, 2]])}
    (lines,) = expect(Graph(nodes=(node,), outputs=("y",)), feed, THOROUGH, forgive_nan=True)
    assert lines.left_out.tolist() == [[True] * 4, [False] * 4]


inf, nan = np.inf, np.nan
DEFINED = {
    "a negative base": ("power", [[-3, -2, -2], [2, 3, 0.5]], {}, [9, -8, nan]),
    "a power of 0 or 1": ("power", [[0, 0, nan, 1], [0, -1, 0, nan]], {}, [1, inf, 1, 1]),
    "division by a zero that is given": ("divide", [[1, 1], [0, -0.0]], {}, [inf, -inf]),
    "a huge divisor": ("divide", [[2.0**127, 1], [2.0**127, inf]], {}, [1, 0]),
    "a remainder by infinity": ("mod", [[3], [inf]], {}, [3]),
    "the cut of atan2": ("atan2", [[0, -0.0], [-1, -1]], {}, [np.pi, -np.pi]),
    "the pole of rsqrt": ("rsqrt", [[0]], {}, [inf]),
    "a result that overflows or vanishes": ("exp", [[100, -inf]], {}, [inf, 0]),
    "the sine of infinity": ("sin", [[inf]], {}, [nan]),
    "an infinite term": ("sum", [[1.5, inf]], EVERYTHING, inf),
    "an infinite factor": ("prod", [[-1.5, inf]], EVERYTHING, -inf),
    "a masked score": ("softmax", [[0.3, -inf]], {"axis": 0}, [1, 0]),
}


@pytest.mark.parametrize(("op", "operands", "attrs", "right"), DEFINED.values(), ids=DEFINED)
def test_what_ieee_754_defines_is_judged(op, operands, attrs, right):
    (wanted,) = expected(op, *map(f32, operands), effort=THOROUGH, **attrs)
    assert not wanted.wrong(np.asarray(f32(right))).any()
    assert wanted.wrong(np.full(np.shape(right), 7, f32)).all()


def test_power_is_drawn_with_a_negative_base_and_a_whole_exponent():
    feeds = (case.feeds()[0].values() for case in lone_cases("power", 20))
    assert any((x < 0).any() and (y % 1 == 0).all() for x, *_, y in map(list, feeds))
