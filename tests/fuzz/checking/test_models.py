"""Models whole and in parts, and what ONNX leaves open."""

import numpy as np
import pytest

from fuzz.campaign.findings import known_in
from fuzz.checking.checker import Checker
from fuzz.checking.models import check_model
from generators.programs.onnx.parts import parts_of, place_behind
from tests.support import STOCK
from triage.corpus.store import Corpus


def test_each_distinct_bug_is_named_once_at_its_first_node(pool, read, tmp_path):
    case = read(
        """(float[4] x) => (float[4] y, float[4] z) <float two = {2}> {
            a = Neg(x)  b = Pow(a, two)  c = Sub(x, b)  y = Pow(c, two)  d = Sqrt(x)  z = Relu(d)
        }""",
        x=[1.0, -2, 3, -4],
    )
    corpus = Corpus(tmp_path)
    checker = Checker(STOCK, lambda: known_in(corpus), False, lambda: print)
    power, relu = check_model(pool, checker, case, "m.onnx")
    assert (power.nodes, relu.nodes) == (["b (Pow)", "y (Pow)"], ["z (Relu)"])
    assert relu.found[0].finding.known_as.endswith("427074")


def test_parts_have_real_values_real_sizes_and_one_form_each(read):
    case = read("""(float[64, 512] x, float[512, 512] w) => (float[?, ?] y) {
        a = MatMul(x, w)  b = Relu(a)  c = MatMul(b, w)  d = Relu(c)
        s = Shape(d)  y = Reshape(d, s)
    }""")
    product, relu, reshape, *chains = parts_of(case)
    assert (product.names, relu.places) == (["a (MatMul)", "c (MatMul)"], [(1,), (3,)])
    assert product.cases[0].describe() == "ONNX MatMul(float32[64, 512], float32[512, 512])"
    x, w = case.feeds()[0].values()
    np.testing.assert_allclose(relu.cases[0].inputs[0].array(), x @ w, atol=1e-3)
    assert reshape.cases[0].program.operators() == ("Reshape",)
    assert chains[0].cases[0].program.operators() == ("MatMul", "Relu")


def test_a_part_keeps_its_symbols_its_sizes_and_what_computes_its_shape(read):
    case = read("""(float[n, 8] x) => (float[?, ?] y) {
        a = Exp(x)  s = Shape(a)  b = Expand(a, s)  c = Concat<axis=0>(b, x)  y = Neg(c)
    }""")
    _, expand, _, negate, *_ = parts_of(case)
    assert expand.cases[0].describe() == "ONNX Shape → Expand(float32[n0=3, 8])"
    assert (expand.has_new_symbols, negate.has_new_symbols) == (False, True)
    [doubled] = negate.cases
    assert [feed["c"].shape for feed in doubled.feeds()] == [(6, 8), (2, 8), (74, 8)]
    assert [doubled.inputs[0].shape_at(sizes) for sizes in doubled.dry_runs] == [(2**18, 8)]


def test_the_place_behind_a_node_has_the_integers_that_lead_to_it(read):
    case = read("""(float[n] x) => (int64[?] y) <int64 zero = {0}, int64 one = {1}> {
        a = Exp(x)  n = Size(a)  r = Range(zero, n, one)  s = Shape(r)  e = Expand(r, s)  y = Neg(e)
    }""")
    name, place = place_behind(case, "e")
    [part] = parts_of(case, [place])
    assert name == "e (Expand)"
    assert part.cases[0].describe() == "ONNX Size → Range → Shape → Expand(float32[n0=3])"


@pytest.mark.parametrize(
    ("text", "x", "compared"),
    [
        (
            "(float[5] x) => (int8[5] y) { a = Neg(x)  y = Cast<to=3>(a) }",
            [1, 300, 2, 3, np.nan],
            3,
        ),
        (
            """(float[2] x) => (float[2] y) {
                r = Constant<value=float {0.5}>()  t = Constant<value=bool {0}>()
                y = Dropout(x, r, t)
            }""",
            [1.0, 2],
            2,
        ),
    ],
)
def test_only_what_onnx_defines_is_compared(sandbox, read, text, x, compared):
    outcome = sandbox.judge(read(text, x=x), STOCK)
    assert (outcome.verdict, outcome.compared) == ("pass", compared)
