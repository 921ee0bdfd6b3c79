"""Simpler candidates for a user's ONNX model."""

import functools
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from generators import dtypes
from generators.case import Case, Shrinker, Shrinkers
from generators.inputs import Input
from generators.programs.onnx.model import StoredModel, every_node
from generators.programs.onnx.runners import run_onnx_reference, run_onnxruntime
from generators.shrinkers import builds, is_defined, tensors
from generators.shrinkers.dataflow import Wiring, smaller_parts


def _operands(node: onnx.NodeProto) -> list[str]:
    """With the outer values that its subgraphs use."""
    graphs = [attribute.g for attribute in node.attribute if attribute.HasField("g")]
    inner = [nested for graph in graphs for nested in every_node(graph)]
    local = {name for nested in inner for name in nested.output}
    local |= {value.name for graph in graphs for value in graph.input}
    local |= {tensor.name for graph in graphs for tensor in graph.initializer}
    return [*node.input, *(name for nested in inner for name in nested.input if name not in local)]


def _assemble(
    like: onnx.ModelProto,
    nodes: Sequence[onnx.NodeProto],
    inputs: Sequence[Input],
    initializers: Sequence[onnx.TensorProto],
    outputs: Sequence[str],
) -> onnx.ModelProto:
    declared = [
        helper.make_tensor_value_info(
            t.name, helper.np_dtype_to_tensor_dtype(dtypes.numpy_dtype(t.dtype)), t.declared_shape
        )
        for t in inputs
    ]
    untyped = list(map(helper.make_empty_tensor_value_info, outputs))
    graph = helper.make_graph(nodes, "reduced", declared, untyped, initializers)
    # Before version 4, every initializer had to be an input too.
    ir_version = max(like.ir_version, 4)
    return helper.make_model(
        graph, opset_imports=like.opset_import, ir_version=ir_version, functions=like.functions
    )


def _run(model: onnx.ModelProto, case: Case[StoredModel]) -> list[np.ndarray] | None:
    feed = case.feeds()[0]
    return run_onnxruntime(model, feed) or run_onnx_reference(model, feed)


def _if_valid(case: Case[StoredModel], model: onnx.ModelProto) -> Iterator[Case]:
    """The case with this model, its outputs declared, if it passes the checker and runs."""
    try:
        model = onnx.shape_inference.infer_shapes(model, check_type=True, strict_mode=True)
        if (arrays := _run(model, case)) is None:
            return
        del model.graph.value_info[:]
        for output, array in zip(model.graph.output, arrays, strict=True):
            element = helper.np_dtype_to_tensor_dtype(array.dtype)
            output.type.CopyFrom(helper.make_tensor_type_proto(element, array.shape))
        onnx.checker.check_model(model)
    except (onnx.shape_inference.InferenceError, onnx.checker.ValidationError):
        return
    yield case.but(program=case.program.of(model))


def keep_a_part(case: Case[StoredModel]) -> Iterator[Case]:
    model = case.program.proto()
    graph = model.graph
    names = [name for node in graph.node for name in node.output if name]
    arrays = _run(_assemble(model, graph.node, case.inputs, graph.initializer, names), case)
    if arrays is None:
        return
    values = dict(zip(names, arrays, strict=True))
    given = {tensor.name: tensor for tensor in case.inputs}
    constants = {tensor.name: tensor for tensor in graph.initializer}
    nodes = []
    for node in graph.node:
        if node.op_type == "Constant":
            name = node.output[0]
            constants[name] = numpy_helper.from_array(values[name], name)
        else:
            nodes.append(node)
    symbols = {
        value.name: tuple(
            dim.dim_param if any(dim.dim_param in t.symbols for t in case.inputs) else None
            for dim in value.type.tensor_type.shape.dim
        )
        for value in onnx.shape_inference.infer_shapes(model).graph.value_info
    }

    def as_input(name: str) -> Input:
        named = symbols.get(name, ())
        return given.get(name) or Input.of(name, values[name], symbols=named if any(named) else ())

    wiring = [Wiring(_operands(node), node.output) for node in nodes]
    for part in smaller_parts(wiring, [output.name for output in graph.output]):
        kept = [nodes[n] for n in part.nodes]
        computed = [name for name in part.inputs if name in values and name not in constants]
        if any(values[name].dtype.name not in dtypes.ALL for name in computed):
            continue
        # TVM has no use for a computed shape as an input, so try it as a constant too.
        shapes = [n for n in computed if values[n].dtype == np.int64 and values[n].ndim < 2]
        for frozen in ([], shapes) if shapes else ([],):
            fixed = constants | {n: numpy_helper.from_array(values[n], n) for n in frozen}
            inputs = tuple(as_input(name) for name in part.inputs if name not in fixed)
            initializers = [fixed[name] for name in part.inputs if name in fixed]
            smaller = _assemble(model, kept, inputs, initializers, part.outputs)
            yield from _if_valid(case.but(inputs=inputs), smaller)


def _rebuilt(case: Case[Any], model: onnx.ModelProto) -> Iterator[Case]:
    graph = model.graph
    outputs = [output.name for output in graph.output]
    return _if_valid(case, _assemble(model, graph.node, case.inputs, graph.initializer, outputs))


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
        (keep_a_part, *builds.OPTIONS, *map(retyping, tensors.STRUCTURE)),
        (pass_weights_in, drop_attributes, *map(retyping, tensors.TYPES), *tensors.DATA),
        # onnx.reference runs much that is not valid ONNX, so it alone is not enough.
        _onnxruntime_runs if _onnxruntime_runs(case) else is_defined,
    )


def _onnxruntime_runs(case: Case[Any]) -> bool:
    return bool(run_onnxruntime(case.program.proto(), case.feeds()[0]))
