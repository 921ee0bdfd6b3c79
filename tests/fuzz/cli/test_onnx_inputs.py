"""The sizes and the values that a model is tried with."""

import numpy as np
import onnx
import pytest

from fuzz.cli.readers.onnx_files import OutOfScope, dimension_names, read_case
from generators.programs.onnx.runners import run_either
from tests.support import onnx_model
from triage.errors import BadInput

NEGATE = "(float[a, b] x) => (float[a, b] y) { y = Neg(x) }"
TIED = "(float[a, 2] x, float[b, 2] z) => (float[?, ?] y) { y = Concat<axis=1>(x, z) }"
IN_FOURS = "(float[n] x) => (float[?, 4] y) <int64[2] s = {-1, 4}> { y = Reshape(x, s) }"
DICTATED = "(float[a, b] x) => (float[a] y) <float[5] w = {1, 2, 3, 4, 5}> { y = MatMul(x, w) }"
POOLED = "(float[1, 1, n] x) => (float[1, 1, ?] y) { y=MaxPool<kernel_shape=[4],strides=[4]>(x) }"
SLICED = "(float[n] x) => (float[?] y) <int64[1] a = {1}, int64[1] b = {9}> { y = Slice(x, a, b) }"
SQUARED = "(float[n, 1] x) => (float[n, n] y) { t = Transpose(x)  y = MatMul(x, t) }"


@pytest.fixture
def read(tmp_path):
    def read(text, feed=None, **dims):
        onnx.save(onnx_model(text), tmp_path / "m.onnx")
        if feed:
            np.savez(tmp_path / "m.npz", **feed)
        return read_case(tmp_path / "m.onnx", None, dims)

    return read


def runs(case):
    return [case.say(sizes) for sizes in ({}, *case.reruns)]


@pytest.mark.parametrize(
    ("text", "tried", "large"),
    [
        (
            NEGATE,
            "a=3, b=3; a=1, b=3; a=37, b=3; a=3, b=1; a=3, b=37; a=1, b=1",
            "a=131072, b=1; a=1, b=131072",
        ),
        (TIED, "a=3, b=3; a=37, b=37; a=1, b=1", "a=131072, b=131072"),
        (IN_FOURS, "n=4; n=36", "n=131072"),
        (DICTATED, "a=3, b=5; a=1, b=5; a=37, b=5", "a=131072, b=5"),
        (POOLED, "n=4; n=37", "n=131072"),
        (SLICED, "n=3; n=37", "n=131072"),
        (SQUARED, "n=3; n=1; n=37", "n=32768"),
    ],
)
def test_a_dimension_gets_only_sizes_that_the_model_can_have(read, text, tried, large):
    case = read(text)
    assert "; ".join(runs(case)) == tried
    assert "; ".join(map(case.say, case.dry_runs)) == large


def test_a_feed_gives_the_first_size_and_not_the_only_one(read):
    case = read(SQUARED, {"x": np.ones((6, 1))})
    assert runs(case) == ["n=6", "n=1", "n=37"]


def test_sizes_that_are_asked_for_replace_ours(read, tmp_path):
    assert runs(read(NEGATE, a=(2, 4), b=(5,), other=(9,))) == ["a=2, b=5", "a=4, b=5"]
    assert dimension_names(tmp_path / "m.onnx") == {"a", "b"}
    assert runs(read(TIED, a=(2, 6))) == ["a=2, b=2", "a=6, b=6"]


@pytest.mark.parametrize("sizes", [(6,), (8, 6), (8, 2**30)])
def test_a_size_that_is_asked_for_and_cannot_be_used_is_an_error(read, sizes):
    with pytest.raises(BadInput, match=f"cannot be run with n={sizes[-1]}: "):
        read(IN_FOURS, n=sizes)


@pytest.mark.parametrize(
    ("types", "body", "is_fine"),
    [
        ("float float", "y = Log(a)", lambda a, b: a > 0),
        ("float float", "c = Acosh(a)  d = Asin(b)  y = Add(c, d)", lambda a, b: a > abs(b)),
        ("float float", "c = Sqrt(a)  y = Relu(c)", lambda a, b: a >= 0),
        ("float uint8", "y = Cast<to=2>(a)", lambda a, b: a > -1),
        ("float int8", "c = Div(a, b)  y = Cast<to=3>(c)", lambda a, b: abs(a / b) < 128),
        ("int32 int32", "c = Sub(a, b)  y = Div(a, c)", lambda a, b: a != b),
        ("int32 int32", "c = Sub(a, b)  y = Pow(a, c)", lambda a, b: a >= b),
    ],
)
def test_made_values_give_results_that_are_defined_and_finite(read, types, body, is_fine):
    given, result = types.split()
    case = read(f"({given}[999] a, {given}[999] b) => ({result}[999] y) {{ {body} }}")
    [feed] = case.feeds()
    assert is_fine(**feed).all()
    assert np.isfinite(run_either(case.program.proto(), feed)[0]).all()


def test_made_values_have_both_signs_where_they_can(read):
    [feed] = read(NEGATE).feeds()[:1]
    assert feed["x"].min() < 0 < feed["x"].max()


def test_a_model_that_kills_its_reference_does_not_kill_the_command(read):
    text = """(int32[1] x) => (int32[1] y) <int32[1] least = {-2147483648}> {
        one = Sign(x)  a = Neg(one)  y = Div(least, a)
    }"""
    with pytest.raises(OutOfScope, match="its reference dies"):
        read(text)


@pytest.mark.parametrize(
    ("operator", "indices", "updates"),
    [("ScatterElements<axis=1>", "n, 3", "n, 3"), ("ScatterND", "n, 1", "n, 5")],
)
def test_no_run_scatters_twice_to_one_element(read, operator, indices, updates):
    case = read(f"""(float[n, 5] x, int64[{indices}] i, float[{updates}] u) => (float[n, 5] y) {{
        y = {operator}(x, i, u)
    }}""")
    for feed in case.feeds():
        [y] = run_either(case.program.proto(), feed | {"x": feed["x"] * 0})
        assert np.count_nonzero(y) == feed["u"].size
