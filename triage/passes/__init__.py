"""Reduction passes. Each yields simpler candidates, boldest first, and never runs TVM."""

from collections.abc import Callable, Iterator

from generators.case import Case
from generators.graph import Graph
from generators.imported import OnnxModel, Script
from triage.passes import builds, graphs, kernels, onnx_models, tensors

Pass = Callable[[Case], Iterator[Case]]

_BY_PROGRAM: dict[type, tuple[Pass, ...]] = {
    Graph: (*graphs.STRUCTURE, *builds.PASSES, *tensors.TYPES, *graphs.DETAILS, *tensors.DATA),
    OnnxModel: (
        *onnx_models.STRUCTURE,
        *builds.PASSES,
        *map(onnx_models.retyping, tensors.TYPES),
        *onnx_models.DETAILS,
        *tensors.DATA,
    ),
    # A script's signature is in its text, which is not ours to edit.
    Script: (*builds.PASSES, *tensors.DATA),
    **{
        program: (*passes, *builds.PASSES, *tensors.TYPES, *tensors.DATA)
        for program, passes in kernels.PASSES.items()
    },
}


def passes_for(case: Case) -> tuple[Pass, ...]:
    return _BY_PROGRAM[type(case.program)]
