"""The TIR programs, their families and their shrinkers, with no TVM involved."""

import ast
from collections import Counter
from functools import cache
from typing import get_args

import numpy as np
import pytest
from pydantic import ValidationError

from generators import dtypes
from generators.arithmetic import Arithmetic, Undefined, Value
from generators.case import Case
from generators.families import draw_case
from generators.inputs import Fill, Input
from generators.programs.kernel.mixed import Function, Mixed
from generators.programs.kernel.scheduled import Scheduled
from generators.programs.kernel.staging import Buffer, Staging
from generators.programs.kernel.steps import THREADS, Action, Schedule, Step
from generators.programs.kernel.workload import Workload

FAMILIES = ("sub-byte", "target-attrs", "schedule")

# One process draws the samples.
pytestmark = pytest.mark.xdist_group("kernels")


@cache
def drawn(family):
    cases = [draw_case([family], 0, index)[1] for index in range(120)]
    kernels = [case for case in cases if not case.program.is_operator_graph]
    assert len(kernels) > 60
    return kernels


def meaning(program, *arrays, arithmetic=None):
    inputs = {f"a{n}": Value.of(array) for n, array in enumerate(arrays)}
    return program.evaluate(inputs, arithmetic or Arithmetic())


def is_defined(case):
    try:
        meaning(case.program, *case.feeds()[0].values())
    except Undefined:
        return False
    return True


def reduced(case, fails):
    while True:
        structure, details, _ = case.program.shrinkers(case)
        candidates = (c for propose in (*structure, *details) for c in propose(case))
        simpler = next((c for c in candidates if is_defined(c) and fails(c)), None)
        if simpler is None:
            return case
        case = simpler


def tensor(shape, dtype="float32", name="a0"):
    return Input(name=name, shape=shape, dtype=dtype, data=Fill(mode="whole"))


@pytest.mark.parametrize("family", FAMILIES)
def test_cases_are_defined_round_trip_and_are_python(family):
    for case in drawn(family):
        assert is_defined(case), case.describe()
        assert Case.model_validate_json(case.model_dump_json()) == case
        ast.parse(case.program.source(case.inputs, case.build))


def test_sub_byte_cases_vary():
    seen = Counter()
    for case in drawn("sub-byte"):
        assert any(t.dtype in dtypes.SUB_BYTE_BITS for t in case.inputs)
        seen["several"] += len(case.inputs) > 1
        for buffer, t in zip(case.program.buffers, case.inputs, strict=True):
            bits = t.size * dtypes.SUB_BYTE_BITS.get(t.dtype, 0)
            words = "bytes" if not bits else "part" if bits < 32 else f"ragged {bits % 32 > 0}"
            seen.update([t.dtype, len(t.shape), (buffer.scope, words)])
    wanted = [*dtypes.SUB_BYTE_BITS, "several", 1, 2]
    for words in ("bytes", "part", "ragged True", "ragged False"):
        wanted += [("shared", words), ("shared.dyn", words)]
    assert [feature for feature in wanted if seen[feature] < 2] == []


def test_target_attrs_cases_vary():
    cases = drawn("target-attrs")
    assert {f.target for case in cases for f in case.program.functions} == {None, "cuda", "llvm"}
    assert {case.program.verifies_memory for case in cases} == {False, True}
    assert {bool(case.inputs[0].symbols) for case in cases} == {False, True}
    assert any(case.build.target == {"kind": "cuda"} for case in cases)


def test_schedules_take_every_step_and_bind_every_axis():
    steps = [step for case in drawn("schedule") for step in case.program.steps]
    assert {step.action for step in steps} == set(get_args(Action))
    assert {step.thread for step in steps if step.action == "bind"} == set(THREADS)


@pytest.mark.parametrize(
    ("shape", "steps", "taken"),
    [
        ((2000, 2000), [Step(action="bind"), Step(action="cache_shared")], 0),
        ((32, 32), [Step(action="bind"), Step(action="bind", thread="threadIdx.y")], 1),
        ((4, 4), [Step(action="bind"), Step(action="bind")], 1),
        ((100, 65), [Step(action="bind", thread="threadIdx.z")], 0),
    ],
)
def test_steps_that_would_exceed_a_limit_are_passed_over(shape, steps, taken):
    copy = Workload(operands=("ij",), output="ij")
    assert len(Schedule(copy, [tensor(shape)], steps).taken) == taken


def test_workloads_mean_what_numpy_does():
    a, b = np.arange(6, dtype="int32").reshape(2, 3), np.arange(12, dtype="int32").reshape(4, 3)
    product = Workload(operands=("ik", "jk"), output="ji", producer="negative", epilogue="twice")
    np.testing.assert_array_equal(meaning(Scheduled(workload=product), a, b)[0].array, -2 * b @ a.T)
    stencil = Scheduled(workload=Workload(operands=("i", "w"), output="i", radius=1))
    expected = np.correlate(b.ravel(), a[1], "same")
    np.testing.assert_array_equal(meaning(stencil, b.ravel(), a[1])[0].array, expected)


@pytest.mark.parametrize(
    ("value", "count", "exact"), [(1, 2000, True), (1, 2100, False), (0.1, 2, False)]
)
def test_sums_have_no_tolerance_where_they_are_exact(value, count, exact):
    bounds = []

    class Watcher(Arithmetic):
        def settle(self, ideal, dtype, error):
            bounds.append(error())
            return ideal

    total = Scheduled(workload=Workload(operands=("k",), output=""))
    meaning(total, np.full(count, value, "float16"), arithmetic=Watcher())
    assert [bool(bound == 0) for bound in bounds] == [exact]


@pytest.mark.parametrize(
    ("program", "arrays"),
    [
        (Staging(buffers=(Buffer(),)), [np.zeros(0, "int8")]),
        (Staging(buffers=(Buffer(),)), [np.zeros(50000, "int8")]),
        (Staging(buffers=(Buffer(), Buffer())), [np.zeros(1, "int8")]),
        (Mixed(functions=(Function(operation="twice"),)), [np.full(1, 100, "int8")]),
        (Mixed(functions=(Function(operation="max"),)), [np.full(1, np.nan)]),
        (Scheduled(workload=Workload(operands=("k", "k"), output="")), [np.ones(2), np.ones(3)]),
        (Scheduled(workload=Workload(operands=("k",), output="i")), [np.ones(2)]),
    ],
)
def test_invalid_edits_are_undefined(program, arrays):
    with pytest.raises(Undefined):
        meaning(program, *arrays)


def test_a_case_file_cannot_put_code_in_the_source():
    with pytest.raises(ValidationError):
        Workload(operands=("i]; print(1) #",), output="")
    hostile = tensor((2,), name="print(1)").but(symbols=("print(2)",))
    program = Mixed(functions=(Function(operation="negative"),))
    assert "print" not in program.source([hostile], drawn("schedule")[0].build)


def test_a_sub_byte_failure_ends_at_one_buffer_of_the_least_size():
    def overruns(case):
        return any(t.dtype == "int4" and t.size > 8 and t.size % 8 for t in case.inputs)

    failing = [case for case in drawn("sub-byte") if overruns(case)]
    assert len(failing) >= 4
    for case in failing[:4]:
        for start in (case, case.explicit()):
            result = reduced(start, overruns)
            assert (result.program, result.inputs[0].shape) == (Staging(buffers=(Buffer(),)), (9,))


@pytest.mark.parametrize("family", FAMILIES)
def test_reduction_ends_with_at_most_one_operator_and_one_input(family):
    for case in drawn(family)[:8]:
        result = reduced(case, lambda _: True)
        assert len(result.program.operators()) <= 1
        assert len(result.inputs) == 1
