"""Writes ONNX nodes. What a row leaves unsaid about its operator is drawn from the schema."""

from typing import Any

import numpy as np
import onnx
from onnx import helper

from generators import dtypes
from generators.arithmetic import require
from generators.families.onnx.arguments import BY_NAME, attribute_value
from generators.families.operands import First, Operands
from generators.ops.draw import Choices
from generators.programs.onnx.schemas import Formal, Schema, nth, schema_of

# The share of type variables, after the first, that get another dtype than the row gave them.
_RETYPED = 0.3
_KINDS = (("float16", "float32", "float64"), ("int32", "int64"), ("int8", "uint8"))


class Writer(Operands):
    def __init__(self, choices: Choices, first: First, dtype: str, name: str, opset: int) -> None:
        super().__init__(choices, first, dtype)
        self.name, self.opset = name, opset
        self.nodes: list[onnx.NodeProto] = []
        self.constants: dict[str, np.ndarray] = {}
        # Inputs that have become constants or computed values, and keep their numbers.
        self.hidden: set[str] = set()
        self._count = 0

    def _signed(self, axis: int) -> int:
        # ONNX counts axes from the end only since then, though onnxruntime always does.
        return super()._signed(axis) if self.opset >= 11 else axis

    def op(self, *operands: str, results: int = 0, **given: Any) -> str:
        """The operator that the case is about. An argument that is given as None is left out."""
        if not (schema := schema_of(self.name, self.opset)):
            return self.node(self.name, *operands, results=results or 1, **given)
        has_an_axis = "axis" in schema.attributes and "axis" not in given
        require(self.rank or not has_an_axis, "a scalar lacks the default axis too")
        if not operands and schema.inputs and schema.inputs[0].name not in given:
            operands = (self.x,)
        arguments = {
            name: given[name] if name in given else attribute_value(self, attribute)
            for name, attribute in schema.attributes.items()
            # Leaving one out tests its default.
            if attribute.required or self.choices.chance(0.8 if name in given else 0.6)
        }
        for formal in schema.inputs[len(operands) :]:
            is_given = formal.name in given
            arguments[formal.name] = given[formal.name] if is_given else self._any(formal)
        if len(schema.inputs) == len(operands) == 1 and schema.inputs[0].is_repeated:
            operands += tuple(self.other() for _ in range(self.between(0, 2)))
        least = sum(not formal.is_optional for formal in schema.outputs)
        results = results or self.pick(least, self.between(least, len(schema.outputs)))
        made = self.node(self.name, *operands, results=results, **arguments)
        self._retype(self.nodes[-1], schema)
        return made

    def _any(self, formal: Formal) -> Any:
        if formal.is_optional and self.choices.chance(0.4):
            return None
        if formal.name in BY_NAME:
            return BY_NAME[formal.name](self)
        is_like_first = self.dtype in formal.dtypes or not formal.dtypes
        dtype = self.dtype if is_like_first else self.pick(*formal.dtypes)
        if formal.is_optional:
            return self.tensor(within=(0, 3), dtype=dtype)
        return self.other(dtype=dtype)

    def _retype(self, node: onnx.NodeProto, schema: Schema) -> None:
        """Within its kind, so that the values stay fit for their purpose."""
        formals = {name: nth(schema.inputs, n) for n, name in enumerate(node.input)}
        own = schema.inputs[0].variable if schema.inputs else ""
        for variable in sorted({formal.variable for formal in formals.values()} - {own}):
            if not self.choices.chance(_RETYPED):
                continue
            choice = self.choices.below(6)
            for name, formal in formals.items():
                old = self.dtype_of(name) if formal.variable == variable else ""
                alike = [d for kind in _KINDS if old in kind for d in kind if d in formal.dtypes]
                if alike:
                    self._convert(name, alike[choice % len(alike)])

    def dtype_of(self, name: str) -> str:
        """Empty for what a node computes."""
        if name in self.constants:
            return self.constants[name].dtype.name
        return next((each.dtype for each in self.inputs if each.name == name), "")

    def _convert(self, name: str, dtype: str) -> None:
        if name in self.constants:
            array = self.constants[name]
            array = array.clip(*dtypes.limits(dtype)) if array.dtype == np.int64 else array
            self.constants[name] = np.asarray(array, dtype)
        self.inputs = [
            each.of(name, each.array().astype(dtype)) if each.name == name else each
            for each in self.inputs
        ]

    def node(self, name: str, *operands: str, results: int = 1, **arguments: Any) -> str:
        """An argument is an attribute or a constant input, whichever it is in this opset."""
        inputs, attributes = list(operands), arguments
        domain, _, name = name.rpartition(".")
        if schema := not domain and schema_of(name, self.opset):
            attributes = {key: arguments.get(key) for key in schema.attributes}
            formals = schema.inputs[len(operands) :]
            inputs += [self._input(arguments.get(each.name), each, schema) for each in formals]
        while inputs and not inputs[-1]:
            inputs.pop()
        outputs = [self.fresh("y") for _ in range(results)]
        self.nodes.append(helper.make_node(name, inputs, outputs, domain=domain, **attributes))
        return outputs[0]

    def _input(self, value: Any, formal: Formal, schema: Schema) -> str:
        if value is None or isinstance(value, str):
            return value or ""
        array = np.asarray(value)
        if formal.variable == schema.inputs[0].variable:
            array = array.astype(dtypes.numpy_dtype(self.dtype))
        elif array.dtype == np.float64:
            array = array.astype("float32")
        return self.constant(array)

    def fresh(self, prefix: str) -> str:
        self._count += 1
        return f"{prefix}{self._count}"

    def constant(self, values: Any) -> str:
        self.constants[name := self.fresh("c")] = np.asarray(values)
        return name

    def bit(self) -> int:
        return self.between(0, 1)
