"""Each kind of TIR program, compiled by TVM and run on the simulator."""

import pytest

from generators.case import Case
from generators.inputs import Fill, Input
from generators.programs.kernel.mixed import Function, Mixed
from generators.programs.kernel.scheduled import Scheduled
from generators.programs.kernel.staging import Buffer, Staging
from generators.programs.kernel.steps import Step
from generators.programs.kernel.workload import Workload
from oracles.outcome import Setup


def case(program, *shapes, dtype="float32", symbols=()):
    inputs = [
        Input(
            name=f"a{n}", shape=shape, dtype=dtype, data=Fill(mode="whole", seed=n), symbols=symbols
        )
        for n, shape in enumerate(shapes)
    ]
    return Case(program=program, inputs=tuple(inputs))


TILED_MATMUL = Scheduled(
    workload=Workload(operands=("ik", "kj"), output="ij", producer="negative", epilogue="relu"),
    steps=(
        Step(action="compute_inline"),
        Step(action="split", at=2, factor=4),
        Step(action="vectorize", factor=2),
        Step(action="bind", thread="blockIdx.x"),
        Step(action="bind"),
        Step(action="cache_write"),
        Step(action="fuse_epilogue"),
        Step(action="cache_shared", at=1, operand=1),
        Step(action="cache_local", at=1),
        Step(action="unroll", at=1),
        Step(action="decompose_reduction"),
    ),
)
FACTORED_STENCIL = Scheduled(
    workload=Workload(operands=("ik",), output="i", reducer="max", radius=1),
    steps=(
        Step(action="rfactor", factor=2),
        Step(action="cross_thread"),
        Step(action="bind", thread="threadIdx.y"),
    ),
)
BOTH_DEVICES = Mixed(
    functions=(
        Function(operation="repeat", target="cuda", max_num_threads=64),
        Function(operation="negative", target="llvm"),
        Function(operation="negative", target="llvm"),
        Function(operation="flatten"),
    ),
    verifies_memory=True,
)
CASES = {
    "staging": case(
        Staging(buffers=(Buffer(order="reversed"), Buffer(scope="shared.dyn")), threads=3),
        (2, 4),
        (8,),
        dtype="int32",
    ),
    "mixed": case(BOTH_DEVICES, (3, 4), symbols=("n", None)),
    "tiled-matmul": case(TILED_MATMUL, (5, 8), (8, 12)),
    "factored-stencil": case(FACTORED_STENCIL, (3, 8)),
}


@pytest.mark.parametrize("name", CASES)
def test_it_passes(sandbox, name):
    outcome = sandbox.judge(CASES[name], Setup())
    assert (outcome.verdict, outcome.launches > 0) == ("pass", True), outcome.message
