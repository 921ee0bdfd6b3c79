"""A graph as an ONNX model. What each opset allows is read from ONNX's own schemas."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from generators import dtypes
from generators.arithmetic import Value
from generators.inputs import Input
from generators.ops import OPS
from generators.programs.graph.computed_parameters import STEPS
from generators.programs.graph.nodes import Dataflow
from generators.programs.onnx.schemas import OPSETS, Schema, element_type, nth, schema_of

# Before 11 most operators take no negative axes, which the rows rely on.
OLDEST_OPSET = 11
# Tried in turn when any will do. onnxruntime has the most kernels for the first.
_FITTING_OPSETS = (21, 23)


class Inexpressible(Exception):
    """This opset has no exact equivalent."""


@dataclass(frozen=True)
class Tensor:
    """An ONNX value. Only a row's operands have their `value`."""

    name: str
    dtype: str
    value: np.ndarray | None = None
    # Whether it depends on a symbolic extent, so that its shape must not be built into the model.
    varies: bool = False

    @property
    def rank(self) -> int:
        assert self.value is not None
        return self.value.ndim

    @property
    def empty(self) -> bool:
        assert self.value is not None
        return self.value.size == 0

    @property
    def array(self) -> np.ndarray:
        assert self.value is not None
        if self.varies:
            raise Inexpressible
        return self.value

    @property
    def shape(self) -> tuple[int, ...]:
        return self.array.shape


class Writer:
    """Stands in for the ONNX operators: `ox.Add(x, y)` adds a node and returns its output.

    A keyword becomes an attribute or a constant input, whichever it is in this opset; None is
    left out. `outputs` asks for a list of that many.
    """

    def __init__(self, opset: int) -> None:
        self.opset = opset
        # The steps that are left to compute the parameters of the node being written.
        self.steps: list[str] = []
        self.nodes: list[onnx.NodeProto] = []
        self.initializers: list[onnx.TensorProto] = []

    def __getattr__(self, op_type: str) -> Any:
        return partial(self._add, op_type)

    def require(self, condition: object) -> None:
        if not condition:
            raise Inexpressible

    def constant(self, values: Any, dtype: str) -> Tensor:
        # The colon keeps made-up names apart from the graph's identifiers.
        name = f"constant:{len(self.initializers)}"
        array = np.array(values).astype(dtypes.numpy_dtype(dtype))
        self.initializers.append(numpy_helper.from_array(array, name))
        return Tensor(name, dtype)

    def parameter(self, value: Any) -> Tensor:
        """An int64 input, computed by the next of the node's steps if there is one."""
        if not self.steps or np.ndim(value) != 1 or not len(value):
            return self.constant(value, "int64")
        computed: Tensor = STEPS[self.steps.pop(0)](self, list(value))
        return Tensor(computed.name, "int64")

    def cast(self, x: Tensor, dtype: str) -> Tensor:
        self.require(dtype in _schema("Cast", self.opset).outputs[0].dtypes)
        return Tensor(self.Cast(x, to=_element_type(dtype)).name, dtype)

    def _add(self, op_type: str, *operands: Tensor, outputs: int = 0, **keywords: Any) -> Any:
        schema = _schema(op_type, self.opset)
        inputs: dict[int, Tensor] = dict(enumerate(operands))
        attributes: dict[str, Any] = {}
        formals = [formal.name for formal in schema.inputs]
        for key, value in keywords.items():
            if value is None:
                continue
            if key in schema.attributes:
                is_float = schema.attributes[key].type == onnx.defs.OpSchema.AttrType.FLOAT
                attributes[key] = float(value) if is_float else value
            else:
                self.require(key in formals)
                tensor = value if isinstance(value, Tensor) else self.parameter(value)
                inputs[formals.index(key)] = tensor

        bound: dict[str, str] = {}
        for position, tensor in inputs.items():
            formal = nth(schema.inputs, position)
            self.require(tensor.dtype in formal.dtypes)
            self.require(bound.setdefault(formal.variable, tensor.dtype) == tensor.dtype)
        results = []
        for position in range(outputs or 1):
            formal = nth(schema.outputs, position)
            dtype = bound.get(formal.variable, formal.dtypes[0])
            results.append(Tensor(f"{op_type}:{len(self.nodes)}:{position}", dtype))
        names = [inputs[i].name if i in inputs else "" for i in range(max(inputs) + 1)]
        self.nodes.append(helper.make_node(op_type, names, [t.name for t in results], **attributes))
        return results if outputs else results[0]


def onnx_model(
    graph: Dataflow, inputs: Sequence[Input], values: dict[str, Value], opset: int | None
) -> onnx.ModelProto | None:
    for version in _FITTING_OPSETS if opset is None else [opset]:
        try:
            return _model(graph, inputs, values, Writer(version))
        except Inexpressible:
            continue
    return None


def _model(
    graph: Dataflow, inputs: Sequence[Input], values: dict[str, Value], ox: Writer
) -> onnx.ModelProto:
    ox.require(OLDEST_OPSET <= ox.opset <= OPSETS[-1])
    tensors = {
        t.name: Tensor(t.name, t.dtype, values[t.name].array, any(t.symbols)) for t in inputs
    }
    ox.initializers += [numpy_helper.from_array(t.array(), t.name) for t in inputs if t.constant]
    for node in graph.nodes:
        form = OPS[node.op].onnx
        if form is None:
            raise Inexpressible
        operands = [tensors[name] for name in node.operands]
        ox.steps = list(node.parameter_steps)
        made = form(ox, *operands, **node.attrs)
        varies = any(operand.varies for operand in operands)
        for name, result in zip(
            node.results, made if isinstance(made, list) else [made], strict=True
        ):
            tensors[name] = Tensor(result.name, values[name].dtype, values[name].array, varies)

    taken, outputs = {t.name for t in inputs}, []
    for tensor in (tensors[name] for name in graph.outputs):
        name = ox.Identity(tensor).name if tensor.name in taken else tensor.name
        taken.add(name)
        outputs.append(
            _declare(name, tensor.dtype, [None] * tensor.rank if tensor.varies else tensor.shape)
        )
    declared = [_declare(t.name, t.dtype, t.declared_shape) for t in inputs if not t.constant]
    opsets = [helper.make_opsetid("", ox.opset)]
    return helper.make_model(
        helper.make_graph(ox.nodes, "main", declared, outputs, ox.initializers),
        opset_imports=opsets,
        ir_version=helper.find_min_ir_version_for(opsets),
    )


def _declare(name: str, dtype: str, shape: Sequence[int | str | None]) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(name, _element_type(dtype), shape)


def _element_type(dtype: str) -> int:
    if dtype in dtypes.SUB_BYTE_BITS:
        raise Inexpressible
    return element_type(dtype)


def _schema(op_type: str, opset: int) -> Schema:
    if not (schema := schema_of(op_type, opset)):
        raise Inexpressible
    return schema
