"""Models that are too long to simulate, and models with named dimensions."""

import numpy as np
import pytest

from benchmarks.regressions.patches import in_cuda
from fuzz.checking.models import check_model
from tests.fuzz.checking.conftest import Untriaged
from tests.support import STOCK, patched
from triage.matching import Known

# So that a small model is a long one.
SHORT = "import oracles.simulator.gpu\noracles.simulator.gpu.STEP_BUDGET = 2 * 10**8\n"
LAYER = "(float[2048, 64] x, float[64, 128] w) => (float[2048, 128] y)"
ZERO, STORE = r"0x0p\+0f", r"(\*\(float2\*\)\(matmul_ptr)"
IS_LAST = "(blockIdx.x == gridDim.x - 1 && blockIdx.y == gridDim.y - 1)"


@pytest.fixture
def check(pool):
    def check(case, setup):
        checker = Untriaged(setup, Known, False, lambda: print)
        [checked] = check_model(pool, checker, case, "m.onnx")
        return checked

    return check


def test_a_pass_says_that_it_rests_on_a_sample(read, check):
    case = read(LAYER + "{ a = MatMul(x, w)  b = Relu(a)  y = Softmax<axis=0>(b) }")
    outcome = check(case, patched(SHORT)).outcome
    assert (outcome.verdict, outcome.is_sampled) == ("pass", True)
    assert "on a sample of their blocks" in outcome.message


@pytest.mark.parametrize(
    ("pattern", "bug", "kind"),
    [
        (ZERO, f"1.0f * {IS_LAST}", "wrong-result"),
        (STORE, rf"if (!{IS_LAST}) \1", "memory"),
        # Only the real size has so many blocks.
        (ZERO, "1.0f * (gridDim.x >= 64)", "wrong-result"),
    ],
)
def test_a_sample_shows_a_bug_of_the_last_block_or_of_the_real_size(
    sandbox, read, pattern, bug, kind
):
    setup = patched(SHORT + in_cuda(pattern, bug))
    outcome = sandbox.judge(read(LAYER + "{ y = MatMul(x, w) }"), setup)
    assert (outcome.symptom.kind, outcome.is_sampled) == (kind, True)


def test_a_node_that_no_sample_can_judge_is_named(read, check):
    case = read("""(float[64, 1024] x) => (float[64, 900] y) <int64[1] k = {900}> {
        a = Neg(x)  y, i = TopK(a, k)
    }""")
    checked = check(case, patched(SHORT))
    assert (checked.outcome.verdict, checked.nodes) == ("inconclusive", ["y (TopK)"])


@pytest.mark.parametrize(("condition", "size"), [("n0 == 1", 1), ("n0 > 32", 37)])
def test_a_wrong_value_that_needs_a_size_says_which(sandbox, read, condition, size):
    setup = patched(in_cuda(r"(ptr\[[^=]*\] = )", rf"\1({condition}) + "))
    outcome = sandbox.judge(read("(float[rows, 4] x) => (float[rows, 4] y) { y = Neg(x) }"), setup)
    assert outcome.symptom.kind == "wrong-result"
    assert outcome.message.endswith(f", with rows={size}")


def test_a_launch_limit_is_met_at_a_large_size_unless_the_model_forbids_it(sandbox, read):
    text = """(float[rows, 4] x) => (float[rows, 4] y)
        <int64 one = {1}, int64[1] zero = {0}, float[40, 1] table = {%s}> {
        n = Shape<end=1>(x)  t = Slice(table, zero, n)  %s  y = CumSum(a, one)
    }"""
    table = ", ".join(map(str, np.arange(40)))
    free = sandbox.judge(read(text % (table, "a = Neg(x)")), STOCK)
    assert free.symptom.kind == "launch"
    assert free.message.endswith(", with rows=131072")
    assert read(text % (table, "a = Add(x, t)")).dry_runs == ({"n0": 37},)


def test_a_launch_limit_is_met_at_the_real_size_after_the_budget_is_spent(sandbox, read):
    case = read("""(float[66000, 2] x) => (float[66000, 2] y) <int64 one = {1}> {
        a = Softmax(x)  y = CumSum(a, one)
    }""")
    outcome = sandbox.judge(case, patched(SHORT.replace("10**8", "10**4")))
    assert outcome.message.startswith("grid too large: (1, 66000, 1)")


@pytest.mark.parametrize("bug", ["", "0x1p-1f"])
def test_a_long_narrow_sum_is_judged_with_most_of_its_terms_zero(sandbox, read, check, bug):
    random = np.random.default_rng(0)
    x, w = (random.normal(size=shape).astype("float16") / 2 for shape in ((1, 4096), (4096, 8)))
    text = "(float16[1, 4096] x, float16[4096, 8] w) => (float16[1, 8] y)"
    case = read(text + "{ a = MatMul(x, w)  y = Neg(a) }", x=x, w=w)
    assert sandbox.judge(case, STOCK).verdict == "inconclusive"
    setup = patched(in_cuda(r"(?<=__float2half_rn\()0[^()]*", bug)) if bug else STOCK
    assert (check(case, setup).outcome.verdict == "pass") == (not bug)
