"""What a model's shapes come to at other sizes, without computing or allocating its tensors."""

import math
import warnings
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import onnx
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator

from generators import dtypes
from generators.case import Feed
from generators.inputs import Input
from generators.programs.onnx.model import operands

READS_A_SHAPE = ("Shape", "Size")
# In elements: shapes, and the positions along one long axis.
_MOST_COMPUTED = 2**18


class Shapes(NamedTuple):
    # Each value whose shape is known. One that is not computed holds zeros, and takes no memory.
    values: Feed
    # The positions of the nodes that refuse their operands, or that ONNX cannot infer.
    refusing: set[int]


def shapes_at(model: onnx.ModelProto, inputs: Sequence[Input], sizes: Mapping[str, int]) -> Shapes:
    """Only small values that follow from shapes and constants are computed."""
    walk, refusing = _Walk(model), set()
    for tensor in inputs:
        element = helper.np_dtype_to_tensor_dtype(dtypes.numpy_dtype(tensor.dtype))
        walk.declare(tensor.name, helper.make_tensor_type_proto(element, tensor.shape_at(sizes)))
        if not any(tensor.symbols) and tensor.dtype in dtypes.INTEGERS:
            walk.learn(tensor.name, tensor.array())
    for weights in model.graph.initializer:
        walk.declare(weights.name, helper.make_tensor_type_proto(weights.data_type, weights.dims))
        if math.prod(weights.dims) <= _MOST_COMPUTED:
            walk.learn(weights.name, numpy_helper.to_array(weights))
    for position, node in enumerate(model.graph.node):
        try:
            walk.visit(node)
        except Exception:  # Inference and numpy refuse with classes that share no base.
            refusing.add(position)
    return Shapes(walk.values, refusing)


class _Walk:
    def __init__(self, model: onnx.ModelProto) -> None:
        self.model = model
        self.opsets = {each.domain: each.version for each in model.opset_import}
        self.types: dict[str, onnx.TypeProto] = {}
        self.values: Feed = {}
        self.computed: set[str] = set()

    def declare(self, name: str, declared: onnx.TypeProto) -> None:
        self.types[name], tensor = declared, declared.tensor_type
        if tensor.HasField("shape") and all(d.HasField("dim_value") for d in tensor.shape.dim):
            zero = np.zeros((), helper.tensor_dtype_to_np_dtype(tensor.elem_type))
            self.values[name] = np.broadcast_to(zero, [d.dim_value for d in tensor.shape.dim])

    def learn(self, name: str, array: np.ndarray) -> None:
        if array.size <= _MOST_COMPUTED:
            self.values[name] = array
            self.computed.add(name)

    def visit(self, node: onnx.NodeProto) -> None:
        names, results = [*filter(None, operands(node))], [*filter(None, node.output)]
        known = {name: self.values[name] for name in names if name in self.computed}
        inferred = onnx.shape_inference.infer_node_outputs(
            onnx.defs.get_schema(node.op_type, self.opsets[node.domain], node.domain),
            node,
            {name: self.types[name] for name in names},
            {name: numpy_helper.from_array(array, name) for name, array in known.items()},
            opset_imports=[*self.model.opset_import],
        )
        for name, declared in inferred.items():
            self.declare(name, declared)
        if not self.values.keys() >= {*names, *results}:
            return
        self._check(node)
        is_known = node.op_type in READS_A_SHAPE or known.keys() >= {*names}
        if is_known and all(self.values[name].size <= _MOST_COMPUTED for name in results):
            # Given a bare node, it would take the latest opset.
            alone, feed = helper.make_graph([node], "", [], []), {n: self.values[n] for n in names}
            with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
                arrays = ReferenceEvaluator(alone, opsets=self.opsets).run(results, feed)
            for name, array in zip(results, arrays, strict=True):
                self.learn(name, np.asarray(array, self.values[name].dtype))

    def _check(self, node: onnx.NodeProto) -> None:
        """What ONNX's inference lets through."""
        first, second = (self.values.get(name, np.zeros(0)) for name in [*node.input, "", ""][:2])
        if node.op_type == "Reshape" and first.size != self.values[node.output[0]].size:
            raise ValueError("it changes the number of elements")
        if node.op_type in ("Gather", "GatherElements") and node.input[1] in self.computed:
            axis = next((each.i for each in node.attribute if each.name == "axis"), 0)
            if (second >= first.shape[axis]).any():
                raise IndexError("an index lies beyond the table")
