"""Writes ONNX nodes. An operator's schema says which arguments are attributes at an opset."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
import onnx
from onnx import defs, helper, numpy_helper

from generators import dtypes
from generators.case import Case
from generators.families.graph import DTYPE_WEIGHTS
from generators.families.operands import First, Operands, with_a_symbol
from generators.ops.draw import Choices
from generators.plan import Plan, narrowed
from generators.programs.onnx import OnnxModel
from generators.programs.onnx.assembly import assemble, if_valid
from generators.programs.onnx.runners import run_onnxruntime

# The opsets that onnxruntime runs.
_OPSETS = range(7, 25)
# For onnxruntime's own operators, which are named with their domain and have no schema here.
_CONTRIB_OPSET = 17
_ONNX_NAMES = {"float32": "float", "float64": "double"}
_ATTEMPTS = 8


class Writer(Operands):
    def __init__(self, choices: Choices, first: First, dtype: str, name: str, opset: int) -> None:
        super().__init__(choices, first, dtype)
        self.name, self.opset = name, opset
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []

    def _signed(self, axis: int) -> int:
        # ONNX counts axes from the end only since then, though onnxruntime always does.
        return super()._signed(axis) if self.opset >= 11 else axis

    def op(self, *operands: str, results: int = 1, **arguments: Any) -> str:
        """The operator that the case is about."""
        return self.node(self.name, *operands, results=results, **arguments)

    def node(self, name: str, *operands: str, results: int = 1, **arguments: Any) -> str:
        """An argument that is None, or that this opset lacks, is left out. So is an optional one,
        at times, which tests its default."""
        inputs, attributes = list(operands), arguments
        domain, _, name = name.rpartition(".")
        if domain == "":
            schema = defs.get_schema(name, self.opset)
            attributes = {
                key: value
                for key, value in arguments.items()
                if key in schema.attributes
                and (schema.attributes[key].required or not self.choices.chance(0.2))
            }
            formals = schema.inputs[len(operands) :]
            inputs += [self._input(arguments.get(each.name), each, schema) for each in formals]
        while inputs and not inputs[-1]:
            inputs.pop()
        outputs = [f"y{len(self.nodes)}_{n}" for n in range(results)]
        self.nodes.append(helper.make_node(name, inputs, outputs, domain=domain, **attributes))
        return outputs[0]

    def _input(self, value: Any, formal: Any, schema: defs.OpSchema) -> str:
        if value is None or isinstance(value, str):
            return value or ""
        array = np.asarray(value)
        if formal.type_str == schema.inputs[0].type_str:
            array = array.astype(dtypes.numpy_dtype(self.dtype))
        elif array.dtype == np.float64:
            array = array.astype("float32")
        return self.constant(array)

    def constant(self, array: np.ndarray) -> str:
        name = f"c{len(self.nodes)}_{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(array, name))
        return name

    def bit(self) -> int:
        return self.between(0, 1)

    def element_type(self) -> int:
        return helper.np_dtype_to_tensor_dtype(
            np.dtype(self.pick("float32", "int32", "bool", "float16", "int64"))
        )


@cache
def _versions(name: str) -> list[int]:
    """Each opset that changed it."""
    if not defs.has(name):
        return [_CONTRIB_OPSET]
    changed = {
        each.since_version for each in defs.get_all_schemas_with_history() if each.name == name
    }
    return sorted({max(n, _OPSETS[0]) for n in changed if n <= _OPSETS[-1]})


def _dtypes(name: str, opset: int) -> dict[str, int]:
    inputs = defs.get_schema(name, opset).inputs if defs.has(name) else ()
    allowed = inputs[0].types if inputs else ()
    fits = [each for each in DTYPE_WEIGHTS if f"tensor({_ONNX_NAMES.get(each, each)})" in allowed]
    return {each: DTYPE_WEIGHTS[each] for each in fits} or {"float32": 1}


def drawn(
    choices: Choices, plan: Plan, name: str, first: First, write: Callable[[Writer], object]
) -> Case | None:
    """None if a few tries give no model that the checker takes and onnxruntime runs."""
    for _ in range(_ATTEMPTS):
        opset = choices.pick(_versions(name))
        dtype = choices.weighted(narrowed(_dtypes(name, opset), plan.route.dtypes))
        writer = Writer(choices, first, dtype, name, opset)
        write(writer)
        used = {each for node in writer.nodes for each in node.input}
        inputs = with_a_symbol(choices, [each for each in writer.inputs if each.name in used])
        # Weights are mostly initialisers, and the importer has other code for those.
        weights = [each for each in inputs[1:] if not each.symbols and choices.chance(0.3)]
        constants = [
            *writer.constants,
            *(numpy_helper.from_array(t.array(), t.name) for t in weights),
        ]
        passed = tuple(each for each in inputs if each not in weights)
        domains = {"": opset} | {node.domain: 1 for node in writer.nodes if node.domain}
        opsets = [helper.make_opsetid(*each) for each in domains.items()]
        version = helper.find_min_ir_version_for(opsets, ignore_unknown=True)
        like = onnx.ModelProto(ir_version=version, opset_import=opsets)
        model = assemble(like, writer.nodes, passed, constants, writer.nodes[-1].output)
        case: Case[Any] = Case(program=OnnxModel.of(model), inputs=passed)
        if run_onnxruntime(model, case.feeds()[0]) and (valid := next(if_valid(case, model), None)):
            return valid
    return None
