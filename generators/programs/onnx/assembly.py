"""Makes a model of some of another's nodes."""

from collections.abc import Callable, Iterator, Sequence

import onnx
from onnx import helper

from generators import dtypes
from generators.case import Case, Feed
from generators.inputs import Input, sizes_of
from generators.programs.onnx.dimensions import sizes_agree
from generators.programs.onnx.model import StoredModel
from generators.programs.onnx.runners import run_either
from generators.programs.onnx.shapes import shapes_at


def input_maker(
    case: Case[StoredModel], model: onnx.ModelProto, values: Feed
) -> Callable[[str], Input]:
    """Makes an input of any of the model's values, with the symbols that ONNX infers for it."""
    given, known = {tensor.name: tensor for tensor in case.inputs}, sizes_of(case.inputs)
    symbols = {
        value.name: tuple(
            dim.dim_param if dim.dim_param in known else None
            for dim in value.type.tensor_type.shape.dim
        )
        for value in onnx.shape_inference.infer_shapes(model).graph.value_info
    }

    def as_input(name: str) -> Input:
        named = symbols.get(name, ())
        return given.get(name) or Input.of(name, values[name], symbols=named if any(named) else ())

    return as_input


def assemble(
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


def if_valid(case: Case[StoredModel], model: onnx.ModelProto) -> Iterator[Case]:
    """The case with this model, its outputs declared, if it is valid at each of its sizes."""
    try:
        model = onnx.shape_inference.infer_shapes(model, check_type=True, strict_mode=True)
        if not sizes_agree(case.inputs):
            return
        arrays, *others = (run_either(model, feed) for feed in case.feeds())
        if arrays is None or None in others:
            return
        del model.graph.value_info[:]
        for output, array in zip(model.graph.output, arrays, strict=True):
            element = helper.np_dtype_to_tensor_dtype(array.dtype)
            shape = [None] * array.ndim if sizes_of(case.inputs) else array.shape
            output.type.CopyFrom(helper.make_tensor_type_proto(element, shape))
        onnx.checker.check_model(model)
    except (onnx.shape_inference.InferenceError, onnx.checker.ValidationError):
        return
    uninferred = shapes_at(model, case.inputs, {}).refusing if case.dry_runs else set()
    if all(shapes_at(model, case.inputs, sizes).refusing <= uninferred for sizes in case.dry_runs):
        yield case.but(program=case.program.of(model))
