"""Reduction passes. Each yields simpler candidates, boldest first, and never runs TVM."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from generators.case import Case
from generators.graph import Graph
from generators.imported import OnnxModel, Script
from triage.passes import builds, graphs, kernels, onnx_models, tensors

Pass = Callable[[Case], Iterator[Case]]


class Passes(NamedTuple):
    # They settle all that a signature is made of, so a known bug needs no others.
    structure: tuple[Pass, ...]
    details: tuple[Pass, ...]


_BY_PROGRAM: dict[type, Passes] = {
    Graph: Passes(
        (*graphs.STRUCTURE, *builds.PASSES, tensors.fill_empty_axes),
        (*tensors.TYPES, *graphs.DETAILS, *tensors.DATA),
    ),
    OnnxModel: Passes(
        (*onnx_models.STRUCTURE, *builds.PASSES, onnx_models.retyping(tensors.fill_empty_axes)),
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


def passes_for(case: Case) -> Passes:
    return _BY_PROGRAM[type(case.program)]
