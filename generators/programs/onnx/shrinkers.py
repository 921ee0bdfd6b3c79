"""Simpler candidates for a user's ONNX model."""

import functools
from collections.abc import Iterator
from typing import Any

import numpy as np
import onnx
from onnx import numpy_helper

from generators import dtypes
from generators.case import Case, Shrinker, Shrinkers
from generators.inputs import Input
from generators.programs.onnx.assembly import assemble, if_valid, input_maker
from generators.programs.onnx.branches import with_branches_taken
from generators.programs.onnx.model import StoredModel, operands
from generators.programs.onnx.runners import every_value, run_onnxruntime
from generators.shrinkers import builds, is_defined, tensors
from generators.shrinkers.dataflow import Wiring, smaller_parts


def keep_a_part(case: Case[StoredModel]) -> Iterator[Case]:
    model = case.program.proto()
    graph = model.graph
    if (values := every_value(model, case.feeds()[0])) is None:
        return
    given = {tensor.name: tensor for tensor in case.inputs}
    constants = {tensor.name: tensor for tensor in graph.initializer}
    nodes = []
    for node in graph.node:
        if node.op_type == "Constant":
            name = node.output[0]
            constants[name] = numpy_helper.from_array(values[name], name)
        else:
            nodes.append(node)
    as_input = input_maker(case, model, values)
    wiring = [Wiring(operands(node), node.output) for node in nodes]
    for part in smaller_parts(wiring, [output.name for output in graph.output]):
        kept = [nodes[n] for n in part.nodes]
        computed = [name for name in part.inputs if name not in given and name not in constants]
        if any(values[name].dtype.name not in dtypes.ALL for name in computed):
            continue
        # TVM has no use for a computed shape as an input, so try it as a constant too.
        shapes = [n for n in computed if values[n].dtype == np.int64 and values[n].ndim < 2]
        for frozen in ([], shapes) if shapes else ([],):
            fixed = constants | {n: numpy_helper.from_array(values[n], n) for n in frozen}
            inputs = tuple(as_input(name) for name in part.inputs if name not in fixed)
            initializers = [fixed[name] for name in part.inputs if name in fixed]
            smaller = assemble(model, kept, inputs, initializers, part.outputs)
            yield from if_valid(case.but(inputs=inputs), smaller)


def _rebuilt(case: Case[Any], model: onnx.ModelProto) -> Iterator[Case]:
    graph = model.graph
    outputs = [output.name for output in graph.output]
    return if_valid(case, assemble(model, graph.node, case.inputs, graph.initializer, outputs))


def take_a_branch(case: Case[StoredModel]) -> Iterator[Case]:
    model = case.program.proto()
    if (plain := with_branches_taken(model, case.feeds()[0])) is not model:
        yield from _rebuilt(case, plain)


def pass_weights_in(case: Case[StoredModel]) -> Iterator[Case]:
    """As inputs, they can shrink with the tensors that they meet."""
    for n, initializer in enumerate(case.program.proto().graph.initializer):
        array = numpy_helper.to_array(initializer)
        if array.dtype.name in dtypes.FLOATS and array.size > 1:
            model = case.program.proto()
            del model.graph.initializer[n]
            inputs = (*case.inputs, Input.of(initializer.name, array))
            yield from _rebuilt(case.but(inputs=inputs), model)


def drop_attributes(case: Case[StoredModel]) -> Iterator[Case]:
    for n, node in enumerate(case.program.proto().graph.node):
        for position in range(len(node.attribute)):
            model = case.program.proto()
            del model.graph.node[n].attribute[position]
            yield from _rebuilt(case, model)


def retyping(edit: Shrinker) -> Shrinker:
    """Makes the model declare the inputs that a shrinker has changed."""

    @functools.wraps(edit)
    def retyped(case: Case[StoredModel]) -> Iterator[Case]:
        model = case.program.proto()
        for candidate in edit(case):
            yield from _rebuilt(candidate, model)

    return retyped


def shrinkers_for(case: Case[StoredModel]) -> Shrinkers:
    return Shrinkers(
        (take_a_branch, keep_a_part, *builds.OPTIONS, *map(retyping, tensors.STRUCTURE)),
        (pass_weights_in, drop_attributes, *map(retyping, tensors.TYPES), *tensors.DATA),
        # onnx.reference runs much that is not valid ONNX, so it alone is not enough.
        _onnxruntime_runs if _onnxruntime_runs(case) else is_defined,
    )


def _onnxruntime_runs(case: Case[Any]) -> bool:
    return bool(run_onnxruntime(case.program.proto(), case.feeds()[0]))
