"""Reduction passes. Each yields simpler candidates, boldest first, and never runs TVM."""

from collections.abc import Callable, Container, Iterator
from typing import NamedTuple

from generators.case import Case
from generators.programs.graph import Graph
from generators.programs.graph import shrinkers as graphs
from generators.programs.kernel import shrinkers as kernels
from generators.programs.onnx import shrinkers as onnx_models
from generators.programs.script import OnnxModel, Script
from generators.shrinkers import builds, tensors

Pass = Callable[[Case], Iterator[Case]]


class Passes(NamedTuple):
    # They settle all that a signature is made of, so a known bug needs no others.
    structure: tuple[Pass, ...]
    details: tuple[Pass, ...]


# A bug that shows under the plainest schedule is not that of a cleverer one.
PLAINEST_PIPELINE = builds.use_pipeline("fallback", "default")
# A report is best made on what users run.
USUAL_PIPELINE = builds.use_pipeline("default")


def passes_for(case: Case, primitives: Callable[[], Container[str]]) -> Passes:
    """`primitives` gives those in the kernels of the best case so far."""
    program = type(case.program)
    if program is Graph:
        return Passes(
            (
                *graphs.STRUCTURE,
                *builds.PASSES,
                lambda best: graphs.use_a_primitive(best, primitives()),
                *tensors.STRUCTURE,
            ),
            (*tensors.TYPES, *graphs.DETAILS, *tensors.DATA),
        )
    return _BY_PROGRAM[program]


_BY_PROGRAM: dict[type, Passes] = {
    OnnxModel: Passes(
        (*onnx_models.STRUCTURE, *builds.PASSES, *map(onnx_models.retyping, tensors.STRUCTURE)),
        (*onnx_models.DETAILS, *map(onnx_models.retyping, tensors.TYPES), *tensors.DATA),
    ),
    # A script's signature is in its text, which is not ours to edit.
    Script: Passes(builds.PASSES, tensors.DATA),
    **{
        program: Passes(
            (*structure, *builds.PASSES),
            (*kernels.DETAILS.get(program, ()), *tensors.TYPES, *tensors.DATA),
        )
        for program, structure in kernels.STRUCTURE.items()
    },
}
