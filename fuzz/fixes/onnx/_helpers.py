"""What the fixes of the ONNX importer share: a node to look at, change and convert."""

import dataclasses
import functools
import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import tvm
from tvm import relax, te, tirx

from fuzz.fixes.kit import around

ONNX_FRONTEND = "tvm.relax.frontend.onnx.onnx_frontend"


@dataclasses.dataclass(frozen=True, eq=False)
class OnnxNode:
    importer: Any
    name: str
    inputs: Sequence[Any]
    attrs: dict[str, Any]
    opset: int

    @property
    def builder(self) -> Any:
        return self.importer.bb

    @property
    def output_count(self) -> int:
        return int(self.attrs["tvm_custom"]["num_outputs"])

    def __getitem__(self, index: int) -> Any:
        return self.inputs[index] if index < len(self.inputs) else None

    def dtype(self, index: int = 0) -> str:
        """Empty for what is no tensor."""
        kind: Any = getattr(self[index], "ty", None)
        return str(kind.dtype) if isinstance(kind, relax.TensorType) else ""

    def shape(self, index: int = 0) -> list[Any]:
        """Empty for what is no tensor, or has no known shape."""
        return onnx_shape(self[index])

    def has_shape(self, index: int = 0) -> bool:
        return bool(self.dtype(index)) and isinstance(self[index].ty.shape, relax.ShapeExpr)

    def constant(self, index: int) -> Any:
        """As an array, or None. A weight that stays a parameter counts, as in the importer."""
        value = self[index]
        if isinstance(value, relax.ShapeExpr):
            values = onnx_extents(value.values)
            return np.array(values, "int64") if onnx_all_numbers(values) else None
        if isinstance(value, relax.Var) and value.name in self.importer._params:
            return self.importer._params[value.name][1].numpy()
        return value.value.numpy() if isinstance(value, tvm.ir.GenericConst) else None

    def is_computed(self, index: int) -> bool:
        """Whether it is a tensor that is known only at run time."""
        return bool(self.dtype(index)) and self.constant(index) is None

    def with_attrs(self, **attrs: Any) -> "OnnxNode":
        """None removes one."""
        kept = {key: value for key, value in (self.attrs | attrs).items() if value is not None}
        return dataclasses.replace(self, attrs=kept)

    def with_input(self, index: int, value: Any) -> "OnnxNode":
        inputs = [*self.inputs, *[None] * (index + 1 - len(self.inputs))]
        inputs[index] = value
        return self.with_inputs(*inputs)

    def with_inputs(self, *inputs: Any) -> "OnnxNode":
        return dataclasses.replace(self, inputs=inputs)

    def other(self, name: str, *inputs: Any, opset: int = 0, **attrs: Any) -> "OnnxNode":
        """A node of another operator, with one output."""
        attrs["tvm_custom"] = {"name": name, "num_outputs": 1}
        return OnnxNode(self.importer, name, inputs, attrs, opset or self.opset).with_attrs()

    def convert(self) -> Any:
        """By the importer, and by each fix that has not had this node yet."""
        from tvm.relax.frontend.onnx.onnx_frontend import onnx_input

        inputs = onnx_input(map(self._operand, self.inputs))
        return self.importer._convert_operator(self.name, inputs, dict(self.attrs), self.opset)

    def convert_in(self, dtype: str) -> Any:
        """With its first input cast to that dtype, and its result cast back."""
        result = self.with_input(0, relax.op.astype(self[0], dtype)).convert()
        return relax.op.astype(result, self.dtype())

    def _operand(self, value: Any) -> Any:
        if isinstance(value, np.ndarray | np.generic):
            return relax.const(np.asarray(value), str(value.dtype))
        is_untyped = isinstance(value, relax.Call) and value.ty.is_missing()
        return self.builder.normalize(value) if is_untyped else value

    def tensor_of(self, extents: Sequence[Any]) -> Any:
        values = onnx_extents(extents)
        if onnx_all_numbers(values):
            return relax.const(np.array(values, "int64"), "int64")
        return self.builder.normalize(relax.op.shape_to_tensor(relax.ShapeExpr(values)))

    def as_tensor(self, value: Any) -> Any:
        """Of a shape or a bare number, which are the importer's other forms of a tensor."""
        if isinstance(value, relax.ShapeExpr):
            return self.tensor_of(value.values)
        if not tvm.ir.is_prim_expr(value):
            return value
        if isinstance(value, tirx.IntImm | tirx.FloatImm):
            return relax.const(value.value, str(value.ty.dtype))

        def extent(number: Any) -> Any:
            return te.compute((), lambda: number, "extent")

        return self.builder.emit_te(extent, value)

    def with_tensors(self) -> "OnnxNode":
        return self.with_inputs(*map(self.as_tensor, self.inputs))

    def symbols_of(self, tensor: Any, count: int | None = None) -> list[Any]:
        """A new symbol for each element of a list of extents that is computed at run time."""
        from tvm.relax.frontend.onnx.onnx_frontend import _tensor_to_shape_expr

        tensor = self.builder.normalize(tensor)
        if count is None:
            (count,) = onnx_shape(tensor)
        tensor = self.builder.match_cast(tensor, relax.TensorType([count], tensor.ty.dtype))
        return list(_tensor_to_shape_expr(self.builder, tensor, count, "extent"))

    def traced(self, value: Any) -> list[Any] | None:
        """The elements of a list of integers that only picks and joins extents and constants."""
        if isinstance(value, relax.Var):
            value = self.builder.lookup_binding(value)
        if isinstance(value, relax.ShapeExpr):
            return onnx_extents(value.values)
        if isinstance(value, tvm.ir.GenericConst):
            is_list = value.ty.ndim == 1 and str(value.ty.dtype) == "int64"
            return value.value.numpy().tolist() if is_list else None
        match getattr(getattr(value, "op", None), "name", ""):
            case "relax.shape_to_tensor":
                return self.traced(value.args[0])
            case "relax.concat":
                parts: list[Any] = [self.traced(each) for each in value.args[0].fields]
                return None if None in parts else [*itertools.chain(*parts)]
            case "relax.take" if isinstance(value.args[1], relax.Var):
                # Gather's indices are the last operand of the `where` that mends negative ones.
                chosen = self.builder.lookup_binding(value.args[1])
                if getattr(getattr(chosen, "op", None), "name", "") == "relax.where":
                    values, indices = self.traced(value.args[0]), self.traced(chosen.args[2])
                    is_gather = self._is_test_of_sign(*chosen.args[::2])
                    if is_gather and values and indices and onnx_all_numbers(indices):
                        return [values[index] for index in indices]
        return None

    def _is_test_of_sign(self, condition: Any, indices: Any) -> bool:
        test = isinstance(condition, relax.Var) and self.builder.lookup_binding(condition)
        return isinstance(test, relax.Call) and bool(test.args[0].same_as(indices))

    def stretched(self, tensor: Any, shape: Sequence[Any]) -> Any:
        """As `broadcast_to`, but a symbolic extent may turn out to be 1."""

        def stretch(x: Any, shape: Any) -> Any:
            def element(*indices: Any) -> Any:
                pairs = zip(indices[len(shape) - x.ndim :], x.shape, strict=True)
                return x(*(tirx.min(index, extent - 1) for index, extent in pairs))

            return te.compute(shape, element, name="stretch")

        pairs = zip(onnx_shape(tensor)[::-1], shape[::-1], strict=False)
        if all(onnx_same(old, 1) or onnx_same(old, new) for old, new in pairs):
            return self.builder.normalize(relax.op.broadcast_to(tensor, relax.ShapeExpr(shape)))
        return self.builder.emit_te(stretch, tensor, relax.ShapeExpr(shape))

    def expanded(self, wanted: Sequence[Any]) -> Any:
        """The first input, broadcast with a shape whose extents are numbers."""
        pairs = itertools.zip_longest(self.shape()[::-1], wanted[::-1], fillvalue=1)
        return self.stretched(self[0], [old if new == 1 else int(new) for old, new in pairs][::-1])

    def unpooled(self, shape: Sequence[Any]) -> Any:
        """Zeros, with each element of the first input at the flat index that the second gives."""
        values, indices = (relax.op.flatten(self[index]) for index in (0, 1))
        zeros = relax.op.zeros([math.prod(shape)], self.dtype())
        return relax.op.reshape(relax.op.scatter_elements(zeros, indices, values), shape)

    def normalised_shape(self) -> list[Any]:
        return self.shape()[self.attrs.get("axis", -1) :]

    def upsample_as_resize(self) -> "OnnxNode":
        scales = np.array(self.attrs["scales"], "float32")
        return self.other("Resize", self[0], None, scales, opset=13).with_attrs(
            mode=self.attrs.get("mode"),
            coordinate_transformation_mode=b"asymmetric",
            nearest_mode=b"floor",
        )


def around_onnx(names: str, *, when: Callable[[OnnxNode], object]) -> Callable[[Any], Any]:
    """Calls `repair(node)` in place of the converter of each of these operators, `when(node)`."""
    operators = set(names.split())

    def decorate(repair: Callable[[OnnxNode], Any]) -> Any:
        def applies(importer: Any, name: str, inputs: Any, attrs: Any, opset: int) -> object:
            is_due = name in operators and repair not in attrs.get("repaired_by", ())
            return is_due and when(OnnxNode(importer, name, inputs, attrs, opset))

        @functools.wraps(repair)
        def instead(_: Any, *arguments: Any) -> Any:
            node = OnnxNode(*arguments)
            node = node.with_attrs(repaired_by=(*node.attrs.get("repaired_by", ()), repair))
            return node.builder.normalize(repair(node))

        target = f"{ONNX_FRONTEND}:ONNXGraphImporter._convert_operator"
        return around(target, when=applies)(instead)

    return decorate


def onnx_extents(values: Any) -> list[Any]:
    """With each constant as a number."""
    return [int(each) if isinstance(each, tirx.IntImm | np.integer) else each for each in values]


def onnx_shape(tensor: Any) -> list[Any]:
    shape: Any = getattr(getattr(tensor, "ty", None), "shape", None)
    return onnx_extents(shape.values) if isinstance(shape, relax.ShapeExpr) else []


def onnx_all_numbers(extents: Sequence[Any]) -> bool:
    return all(isinstance(each, int) for each in extents)


def onnx_is_empty(extents: Sequence[Any]) -> bool:
    return any(isinstance(each, int) and each == 0 for each in extents)


def onnx_same(left: Any, right: Any) -> bool:
    """Whether two extents are sure to be equal."""
    if onnx_all_numbers([left, right]):
        return bool(left == right)
    return bool(tvm.sym.Analyzer().can_prove(tirx.EQ(*relax.ShapeExpr([left, right]).values)))
