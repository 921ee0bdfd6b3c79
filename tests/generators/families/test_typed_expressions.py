"""Typed arithmetic is drawn so that each of its steps is exact."""

from random import Random

import pytest

from generators.arithmetic import Undefined
from generators.families.tir_arithmetic import arithmetic_case
from generators.families.typed_expressions import Typed, cast, typed
from generators.ops.draw import Choices
from tests.support import QUICK


@pytest.mark.parametrize(
    ("dtype", "value"),
    [("int8", 128), ("int64", -(2**63) - 1), ("bfloat16", 257), ("float16", 1e5)],
)
def test_a_step_that_overflows_or_rounds_is_refused(dtype, value):
    with pytest.raises(Undefined):
        typed("x", dtype, [0, value])


def test_unsigned_steps_and_casts_between_integers_wrap():
    assert typed("x", "uint8", [-1, 256]).values == [255, 0]
    assert cast(Typed("x", "uint32", [2**32 - 1, 128]), "int8").values == [-1, -128]


def test_the_interpreter_finds_a_meaning_in_each_drawn_kernel(sandbox):
    cases = (arithmetic_case(Choices(Random(seed).randrange)) for seed in range(8))
    outcomes = [sandbox.judge(case, QUICK) for case in cases]
    assert {each.verdict for each in outcomes} - {"unsupported"} == {"pass"}
