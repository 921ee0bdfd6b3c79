import pytest

from generators.case import Case
from generators.programs.graph import Graph
from generators.programs.graph.nodes import Node
from generators.programs.kernel.staging import Buffer, Staging
from generators.shrinkers.order import sort_key
from oracles.outcome import Outcome, Setup, Symptom
from tests.support import PASSES, STOCK, chain, tensor
from triage.reduce.reducer import Reducer


@pytest.mark.parametrize(("size", "kind", "smallest"), [(6, "invalid-cuda", 1), (44, "memory", 9)])
def test_a_sub_byte_buffer_shrinks_to_the_smallest_that_fails(sandbox, size, kind, smallest):
    inputs = tensor((40,), "int8", "a"), tensor((size,), "int4", "b")
    case = Case(program=Staging(buffers=(Buffer(), Buffer())), inputs=inputs)
    reducer = Reducer(case, sandbox.judge(case, STOCK), lambda each: sandbox.judge(each, STOCK))
    reducer.run()
    assert reducer.outcome.symptom.kind == kind
    assert [each.shape for each in reducer.best.inputs] == [(smallest,)]
    assert sandbox.judge(reducer.best, Setup()).verdict == "pass"


def test_reduction_makes_no_program_that_fits_only_where_a_symbol_is_1():
    node = Node(op="add", operands=("x", "y"), results=("z",))
    inputs = tuple(tensor((6,), name=name).but(symbols=("n",)) for name in "xy")
    case = Case(program=Graph(nodes=(node,), outputs=("z",)), inputs=inputs)
    failure = Outcome(verdict="finding", symptom=Symptom(kind="crash", stage="build", message=""))

    tried = []

    def fails_while_symbolic(candidate):
        tried.append(candidate)
        is_sum = candidate.program.operators() == ("add",) and candidate.inputs[0].symbols
        return failure if is_sum else PASSES

    Reducer(case, failure, fails_while_symbolic).run()
    shapes = {tuple(each.declared_shape for each in candidate.inputs) for candidate in tried}
    assert (("n",), ("n",)) in shapes
    assert not shapes & {(("n",), (size,)) for size in range(2, 7)}


def test_reduction_keeps_its_best_when_the_budget_ends(sandbox):
    case = chain(tensor((6, 0)), "exp", "abs", "negative")
    reducer = Reducer(case, sandbox.judge(case, STOCK), lambda each: sandbox.judge(each, STOCK), 1)
    reducer.run()
    assert reducer.attempts == 1
    assert len(reducer.best.program.nodes) == 1


def test_reduction_reports_each_gain_and_each_is_down_the_one_order():
    case, smaller = chain(tensor((6,)), "exp", "abs", "negative"), []
    failure = Outcome(verdict="finding", symptom=Symptom(kind="crash", stage="build", message=""))
    reducer = Reducer(
        case, failure, lambda _: failure, on_smaller=lambda each, _: smaller.append(each)
    )
    reducer.run()
    assert smaller[-1] == reducer.best
    keys = [*map(sort_key, (case, *smaller))]
    assert keys == sorted({*keys}, reverse=True)
    assert reducer.best.describe() == "negative(float32[])"
