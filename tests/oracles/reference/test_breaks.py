"""Over the whole operator table: an operand that errs within its interval raises no alarm."""

from typing import NamedTuple

import numpy as np
import pytest

from generators.arithmetic import Arithmetic, Undefined, Value
from generators.ops import OPS, elementwise
from generators.programs.graph.nodes import Node
from oracles.reference.tolerance import QUICK, THOROUGH, expect
from tests import support
from tests.generators.ops.test_ops import lone_cases

RADIUS = 0.02


class Blurred(NamedTuple):
    """One operator, with an operand that is within `RADIUS` of its value."""

    node: Node
    blurred: str

    def evaluate(self, inputs, arithmetic):
        array, dtype = inputs[self.blurred]
        # As after several steps, the samples see only a part of the interval.
        array = arithmetic.settle(array, dtype, lambda: np.full(array.shape, 0.6 * RADIUS))
        return self.on(inputs | {self.blurred: Value(array, dtype)}, arithmetic)

    def on(self, inputs, arithmetic):
        operands = [inputs[name] for name in self.node.operands]
        return OPS[self.node.op].apply(operands, self.node.attrs, arithmetic)


def escapes(expected, exact):
    # A curve or a kink can outrun the bound, but only by about as much as the operand has moved.
    slack = np.nan_to_num(expected.high - expected.low) if exact.dtype.kind == "f" else 0
    is_near = np.abs(exact.astype(float) - expected.nominal) <= 3 * slack + 15 * RADIUS
    return (expected.wrong(exact) & ~is_near).any()


def check(case, name, random):
    feed = case.feeds()[0]
    shape = feed[name].shape
    # Where the breaks are: poles, ends of domains, ties and thresholds.
    near = random.choice([-1, 0, 0, 1, 1.5, np.pi / 2, 2], shape)
    feed[name] = np.asarray(near + random.uniform(-2 * RADIUS, 2 * RADIUS, shape), "float32")
    program = Blurred(case.program.nodes[0], name)
    inputs = {key: Value.of(array) for key, array in feed.items()}
    expected = expect(program, feed, QUICK)
    for way in (1, -1, random.uniform(-1, 1, shape), random.choice([-1, 1], shape)):
        moved = Value(inputs[name].array + RADIUS * way, "float32")
        exact = [output.array for output in program.on(inputs | {name: moved}, Arithmetic())]
        if any(map(escapes, expected, exact)):
            expected = expect(program, feed, THOROUGH)
            assert not any(map(escapes, expected, exact)), case.describe()


@pytest.mark.parametrize("name", [name for name, op in OPS.items() if "float32" in op.dtypes])
def test_the_exact_result_is_within_its_bound_or_left_out(name):
    random, checked = np.random.RandomState(0), 0
    # The elementwise operators are cheap, and have the most breaks.
    for case in lone_cases(name, 8 if OPS[name] in elementwise.ROWS else 3):
        for tensor in [tensor for tensor in case.inputs if tensor.dtype == "float32"][:2]:
            try:
                with np.errstate(all="ignore"):
                    check(case, tensor.name, random)
            except Undefined:
                continue
            checked += 1
    assert checked


def test_a_break_that_is_held_does_not_disturb_those_after_it():
    x = support.tensor([0.0, 0.5, 1.3])
    case = support.chain(x, "exp", "floor", ("tile", {"repeats": [2]}), "floor")
    [expected] = expect(case.program, case.feeds()[0], THOROUGH)
    assert not expected.wrong(np.float32([0, 1, 3] * 2)).any()
    assert expected.wrong(np.float32([1, 0, 2] * 2)).tolist() == [False, True, True] * 2
