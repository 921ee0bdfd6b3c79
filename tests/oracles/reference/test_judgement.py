import math

import numpy as np
import pytest

from generators import dtypes
from generators.case import Case
from generators.inputs import Input
from generators.programs.onnx import OnnxModel
from generators.programs.onnx.runners import run_onnx_reference
from oracles.reference import ORACLES
from oracles.reference.oracle import Aids
from tests.support import chain, onnx_model, tensor

SUM = ("sum", {"axis": [-1], "keepdims": False})


def judge(case, output):
    oracle = ORACLES[case.program.oracle]
    return oracle.judge(case, case.feeds()[0], [np.asarray(output)], Aids(None))


def judge_by_onnx(model, feed, outputs):
    inputs = tuple(Input.of(name, array) for name, array in feed.items())
    return judge(Case(program=OnnxModel.of(model), inputs=inputs), *outputs)


def passes(judgement):
    return judgement.compared > 0 and not (judgement.mismatch or judgement.doubt)


def test_another_order_of_summation_passes():
    case = chain(tensor((4, 300)), SUM)
    backwards = np.cumsum(case.inputs[0].array()[:, ::-1], axis=1, dtype="float32")[:, -1]
    assert passes(judge(case, backwards))


def test_a_sum_kept_in_half_precision_is_wrong():
    case = chain(tensor((4, 30)), SUM)
    halved = np.cumsum(case.inputs[0].array(), axis=1, dtype="float16")[:, -1]
    assert judge(case, halved.astype("float32")).mismatch.what == "values"


@pytest.mark.parametrize("operator", ["exp", "tanh", "square"])
def test_one_part_in_a_thousand_is_wrong(operator):
    case = chain(tensor((20,)), operator)
    right = getattr(np, operator)(case.inputs[0].array())
    assert passes(judge(case, right))
    assert judge(case, right * np.float32(1.001)).mismatch


@pytest.mark.parametrize(
    ("operator", "kept", "flushed"), [("negative", -1e-39, 0), ("abs", 1e-39, 0), ("sign", 1, 0)]
)
def test_a_denormal_input_may_be_flushed(operator, kept, flushed):
    case = chain(tensor([1e-39, 0, 0]), operator)
    assert passes(judge(case, np.float32([kept, 0, 0])))
    assert passes(judge(case, np.float32([flushed, 0, 0])))
    assert judge(case, np.float32([5, 0, 0])).mismatch


def test_a_small_error_is_told_from_a_large_one():
    case = chain(tensor([1, 2]), "negative")
    assert judge(case, np.float32([-1, -2.002])).mismatch.is_slight
    assert not judge(case, np.float32([-1, -3])).mismatch.is_slight
    assert not judge(case, np.float32([-1.002, -3])).mismatch.is_slight


def test_whole_numbers_compare_exactly():
    case = chain(tensor([[1, 2, 3]]), SUM)
    assert judge(case, np.nextafter(np.float32([6]), np.float32(7))).mismatch


def test_an_element_on_a_boundary_may_fall_either_way():
    case = chain(tensor([3, 3.5, 4.5]), "log", "exp", "floor")
    assert passes(judge(case, np.float32([2, 3, 4])))
    assert judge(case, np.float32([3, 2, 4])).mismatch.first[0].index == (1,)


def test_the_sign_of_a_zero_that_was_computed_is_not_judged():
    case = chain(tensor([-1, 4, 4]), "relu", "rsqrt")
    assert judge(case, np.float32([-np.inf, 0.5, 0.5])).compared == 2


def test_the_tangent_of_a_half_precision_sum_may_be_anything_near_a_pole():
    case = chain(tensor([[40.1, 0.1, -38.6], [0.1, 0.2, 0.3], [0.1] * 3], "float16"), SUM, "tan")
    assert passes(judge(case, np.float16([-60000, np.tan(0.6), np.tan(0.3)])))
    assert judge(case, np.float16([0, 0.7, np.tan(0.3)])).mismatch


def test_an_element_that_is_left_out_does_not_count_as_compared():
    case = chain(tensor([3, 3.5, 4.5]), "log", "exp", ("astype", {"dtype": "int32"}))
    assert judge(case, np.int32([2, 3, 4])).compared == 2


def test_a_case_of_nothing_but_boundaries_is_in_doubt():
    case = chain(tensor([3, 5, 7]), "log", "exp", ("astype", {"dtype": "int32"}))
    judgement = judge(case, np.int32([1, 1, 1]))
    assert judgement.doubt
    assert not judgement.mismatch


@pytest.mark.parametrize(
    ("output", "what"), [(np.float32([[-1, -2]]), "shape"), (np.float64([-1, -2]), "dtype")]
)
def test_shape_and_dtype_are_compared(output, what):
    assert judge(chain(tensor([1, 2]), "negative"), output).mismatch.what == what


def test_a_dropped_nan_is_told_apart_and_hides_nothing():
    case = chain(tensor([np.nan, 1, 2]), "relu")
    assert judge(case, np.float32([0, 1, 2])).drops_nan
    both = judge(case, np.float32([0, 1, 5]))
    assert not both.drops_nan
    assert [difference.index for difference in both.mismatch.first] == [(2,)]


def test_a_nan_that_one_sort_hands_to_the_next_is_still_a_dropped_nan():
    line = [*range(26, 0, -1), -np.inf, np.nan]
    sorts = [("sort", {"axis": axis, "descending": True}) for axis in (0, 1)]
    assert judge(chain(tensor([line]), *sorts), np.float32([line])).drops_nan


def test_a_nan_lost_by_arithmetic_is_a_wrong_result():
    judgement = judge(chain(tensor([np.nan, 1]), "negative"), np.float32([0, -1]))
    assert judgement.mismatch
    assert not judgement.drops_nan


@pytest.mark.parametrize("dtype", ["bfloat16", "float8_e5m2"])
def test_rounding_agrees_with_ml_dtypes(dtype):
    values = (np.random.RandomState(0).randn(500) * 10.0 ** np.arange(-8, 12, 0.04)).astype("f4")
    with np.errstate(all="ignore"):
        expected = values.astype(dtypes.numpy_dtype(dtype)).astype("float64")
        np.testing.assert_array_equal(dtypes.round_to(np, values.astype("f8"), dtype), expected)


def test_an_imported_model_is_held_to_its_tolerance():
    model = onnx_model("(float[3] x) => (float[3] y) { y = Exp(x) }")
    x = np.float32([0, 1, 2])
    assert passes(judge_by_onnx(model, {"x": x}, [np.exp(x) * np.float32(1.0001)]))
    assert judge_by_onnx(model, {"x": x}, [np.exp(x) * np.float32(1.002)]).mismatch


@pytest.mark.parametrize(("padding", "is_judged"), [(0, False), (1, True)])
def test_a_window_that_onnxruntime_counts_and_the_formula_does_not(padding, is_judged):
    pool = f"MaxPool<kernel_shape=[3], strides=[2], pads=[0, {padding}]>"
    model = onnx_model(f"(float[1,1,2] x) => (float[1,1,?] y) {{ y = {pool}(x) }}")
    judgement = judge_by_onnx(model, {"x": np.ones((1, 1, 2), "f4")}, [np.ones((1, 1, 0), "f4")])
    assert (bool(judgement.mismatch), bool(judgement.doubt)) == (is_judged, not is_judged)


def test_the_reference_keeps_the_digits_of_a_float64_erf():
    model = onnx_model("(double[1] x) => (double[1] y) { y = Erf(x) }")
    assert run_onnx_reference(model, {"x": np.float64([3.35])})[0] == math.erf(3.35)


def test_a_float64_resize_may_have_float32_weights():
    text = '(double[1] x) => (double[3] y) <int64[1] n = {3}> { y = Resize<mode="linear">(x,,,n) }'
    model, feed = onnx_model(text), {"x": np.float64([6])}
    assert not judge_by_onnx(model, feed, [np.full(3, 6.00001)]).mismatch
    assert judge_by_onnx(model, feed, [np.full(3, 6.01)]).mismatch


@pytest.mark.parametrize(
    ("text", "x", "doubt"),
    [
        ("(float[2] x) => (float[2] y) { y = RandomUniformLike(x) }", [0, 0], "random"),
        (
            "(float[2, 0] x) => (float[2] y) <int64[1] a = {1}>"
            "{ y = ReduceMean<keepdims=0>(x, a) }",
            [[], []],
            "disagree",
        ),
    ],
)
def test_an_imported_model_with_no_one_answer_is_in_doubt(text, x, doubt):
    judgement = judge_by_onnx(onnx_model(text), {"x": np.float32(x)}, [np.float32([7, 7])])
    assert doubt in judgement.doubt
    assert not judgement.mismatch


@pytest.mark.parametrize(
    "mean",
    [
        'n = Constant <value_ints = [2, 3]> () m = Resize <mode = "linear"> (x, "", "", n)',
        "a = Constant <value_ints = [1]> () m = ReduceMean(wide, a)",
    ],
)
def test_rounding_decides_a_tie_with_a_mean_of_equal_values_but_no_other_comparison(mean):
    model = onnx_model(
        "(double[2, 1] x, double[2, 3] z) => (bool[2, 3] y) {"
        f"s = Shape(z) wide = Expand(x, s) {mean} y = Less(z, m) }}"
    )
    feed = {"x": np.float64([[1], [5]]), "z": np.float64([[1, 0, 2], [5, 4, 6]])}
    for tie in False, True:
        assert not judge_by_onnx(model, feed, [np.array([[tie, True, False]] * 2)]).mismatch
    assert judge_by_onnx(model, feed, [np.array([[False, False, False]] * 2)]).mismatch


@pytest.mark.parametrize(
    ("declared", "dtype"), [("uint64", "uint64"), ("int32", "int32"), ("float", "float32")]
)
def test_a_logarithm_of_integers_is_left_open(declared, dtype):
    model = onnx_model(
        f"({declared}[2] x) => ({declared}[4] y) {{"
        "r = ReduceLogSumExp <noop_with_empty_axes = 1> (x) y = Concat <axis = 0> (r, x) }"
    )

    def is_wrong(y):
        return bool(
            judge_by_onnx(model, {"x": np.array([1, 2], dtype)}, [np.array(y, dtype)]).mismatch
        )

    assert not is_wrong([1, 2, 1, 2])
    assert is_wrong([2, 3, 1, 2]) == (dtype == "float32")
    assert is_wrong([1, 2, 2, 3])
