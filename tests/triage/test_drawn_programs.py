"""Reduction and blame for the kinds of program that the wider families draw."""

import pytest

from benchmarks.bugs import patch
from generators.case import Case
from generators.handling import Handling
from generators.programs.indices import IndexQuestions
from generators.programs.module.drawn import DrawnKernel
from oracles.outcome import Setup
from tests.support import STOCK, patched, tensor
from triage.matching import Known
from triage.pipeline import investigate

KERNEL = """
@I.ir_module
class Module:
    @T.prim_func(s_tir=True)
    def main(X: T.Buffer((5,)), Y: T.Buffer((5,))):
        for thread in T.thread_binding(1, thread="threadIdx.x"):
            with T.sblock("all"):
                for i in range(5):
                    with T.sblock("s0"):
                        vi = T.axis.spatial(5, i)
                        Y[vi] = X[vi]
"""
SPLIT = 'sch.split(loop("s0", 0), [None, 2])'
# Only the split of these tests goes wrong, and none of dlight's.
BROKEN_SPLIT = """
import ctypes
from tvm import s_tir

split = s_tir.Schedule.split
s_tir.Schedule.split = lambda sch, loop, factors, **options: (
    {} if factors == [None, 2] else split(sch, loop, factors, **options)
)
"""


def entry_of(sandbox, case, setup):
    [finding] = investigate(case, sandbox.judge(case, setup), setup, sandbox, Known())
    return finding.entry


def scheduled(*steps):
    program = DrawnKernel(text=KERNEL, schedule=steps, how=Handling(layout=["tensor"] * 2))
    return Case(program=program, inputs=(tensor((5,)), tensor((5,), name="y")))


def test_questions_are_cut_to_one_expression_and_one_analysis(sandbox):
    program = IndexQuestions(
        dtype="int32",
        ranges={"i": (0, 8), "j": (0, 3)},
        expressions=("i + j", "(i + j) % 4", "i * 2"),
        analyses=("simplify", "const_int_bound"),
    )
    setup = Setup(patches=(patch("bound-one-short"),))
    entry = entry_of(sandbox, Case(program=program, inputs=()), setup)
    assert entry.blame.culprit == "Analyzer (const_int_bound)"
    assert entry.case.program.expressions == ("i % 4",)


@pytest.mark.parametrize(
    "bug", ["split(sch, loop, factors, disable_predication=True)", "ctypes.string_at(0)"]
)
def test_the_primitive_that_goes_wrong_is_the_whole_cause(sandbox, bug):
    setup = patched(BROKEN_SPLIT.format(bug))
    entry = entry_of(sandbox, scheduled(SPLIT, 'sch.unroll(loop("s0", 1))'), setup)
    assert (entry.blame.culprit, entry.case.program.schedule) == ("schedule (split)", (SPLIT,))


def test_a_step_that_tvm_refuses_is_passed_over(sandbox):
    outcome = sandbox.judge(scheduled('sch.rfactor(loop("s0", 0), 0)', SPLIT), STOCK)
    assert (outcome.verdict, outcome.compared) == ("pass", 10)


def test_a_program_that_is_not_valid_is_never_blamed_for_killing_the_process(sandbox):
    setup = patched("import ctypes, tvm; tvm.compile = lambda *_: ctypes.string_at(0)")
    overrun = scheduled().edited(text=KERNEL.replace("X[vi]", "X[vi + 1]"))
    assert sandbox.judge(scheduled(), setup).symptom.kind == "crash"
    assert sandbox.judge(overrun, setup).verdict == "inconclusive"


def test_a_step_that_this_tvm_does_not_have_is_no_pass(sandbox):
    assert sandbox.judge(scheduled("sch.no_such_primitive()"), STOCK).verdict == "inconclusive"


@pytest.mark.parametrize("depth", [0, 1])
def test_a_new_buffer_is_made_local_however_deep_its_block_lies(sandbox, depth):
    nested = ['sch.blockize(loop("s0", 0))'] * depth
    outcome = sandbox.judge(scheduled(*nested, "sch.reindex(block('s0'), ('write', 0))"), STOCK)
    assert (outcome.verdict, outcome.compared) == ("pass", 10)
