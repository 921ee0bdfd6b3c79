import functools
import importlib.util
import inspect
import sys
from collections import defaultdict
from collections.abc import Callable, Container
from importlib.abc import MetaPathFinder
from importlib.machinery import ModuleSpec
from typing import Any, TypeVar
import tvm
import dataclasses
import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any
import numpy as np
from tvm import relax, te, tirx

Function = Callable[..., Any]
F = TypeVar("F", bound=Function)


class Board:
    """By itself, a fix is installed as it is read and is always on. The fuzzer changes both."""

    def __init__(self) -> None:
        self.off: Container[str] = ()
        self.on_act: Callable[[str], None] = lambda name: None
        self.install: Callable[[str, Callable[[], None]], None] = lambda name, install: install()


board = Board()
# Kept in TVM, since each file of fixes has a kit of its own.
applied: set[str] = vars(tvm).setdefault("_applied_fixes", set())


def once(fix: Function) -> None:
    """Applies it now, unless another file has. Two copies of a fix might correct twice."""
    if fix.__name__ not in applied:
        fix()
        applied.add(fix.__name__)


def around(target: str, *, when: Callable[..., object]) -> Callable[[F], F]:
    """Calls `repair(usual, *arguments)` in place of the target, `when(*arguments)`."""
    return _fix(functools.partial(_replace, target), functools.partial(_instead, when))


def _fix(place: Callable[[str, Function], None], wrap: Function) -> Callable[[F], F]:
    def decorate(repair: F) -> F:
        name = repair.__module__.rpartition(".")[2]
        board.install(name, lambda: place(name, functools.partial(wrap, name, repair)))
        return repair

    return decorate


def _asked(name: str, function: Function, *arguments: Any, **options: Any) -> Any:
    """A fix that raises has acted."""
    try:
        return function(*arguments, **options)
    except Exception:
        board.on_act(name)
        raise


def _instead(when: Function, name: str, repair: Function, usual: Function) -> Function:
    def call(*arguments: Any, **options: Any) -> Any:
        if name in board.off or not _asked(name, when, *arguments, **options):
            return usual(*arguments, **options)
        board.on_act(name)
        return repair(usual, *arguments, **options)

    return call


def _replace(target: str, name: str, wrap: Function) -> None:
    module, _, path = target.partition(":")
    if module not in sys.modules:
        _on_import.waiting[module].append(
            lambda: board.install(name, lambda: _replace(target, name, wrap))
        )
        return
    *outer, attribute = path.split(".")
    owner = functools.reduce(getattr, outer, sys.modules[module])
    stored = inspect.getattr_static(owner, attribute)
    is_bound = isinstance(stored, classmethod | staticmethod)
    usual = stored.__func__ if is_bound else stored
    wrapped = functools.wraps(usual, updated=())(wrap(usual))
    # TVM's modules import functions from each other by name.
    others = () if outer else _modules_of_tvm(len(sys.modules))
    for each in (owner, *(each for each in others if vars(each).get(attribute) is stored)):
        setattr(each, attribute, type(stored)(wrapped) if is_bound else wrapped)


@functools.lru_cache(1)
def _modules_of_tvm(count_of_all: int) -> list[Any]:
    return [each for key, each in sys.modules.items() if key.startswith("tvm.")]


class _OnImport(MetaPathFinder):
    def __init__(self) -> None:
        self.waiting: defaultdict[str, list[Callable[[], None]]] = defaultdict(list)

    def find_spec(self, fullname: str, path: Any, target: Any = None) -> ModuleSpec | None:
        installs = self.waiting.pop(fullname, None)
        spec: Any = installs and importlib.util.find_spec(fullname)
        if not (installs and spec):
            return None
        load = spec.loader.exec_module

        def exec_module(module: Any) -> None:
            load(module)
            for install in installs:
                install()

        spec.loader.exec_module = exec_module
        return spec  # type: ignore[no-any-return]


_on_import = _OnImport()
sys.meta_path.insert(0, _on_import)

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


def onnx_same(left: Any, right: Any) -> bool:
    """Whether two extents are sure to be equal."""
    if onnx_all_numbers([left, right]):
        return bool(left == right)
    return bool(tvm.sym.Analyzer().can_prove(tirx.EQ(*relax.ShapeExpr([left, right]).values)))


@once
def split_to_sequence_of_one_part():
    """ONNX SplitToSequence gives a tensor, and no sequence, where there is one part.

    That is what Relax's split gives for one section, and it is passed on as it is.
    """

    from typing import Any

    import numpy as np
    from tvm import relax

    ENTRY = "1a4227"
    FAULT = "python/tvm/relax/frontend/onnx/onnx_frontend.py", "SplitToSequence._impl_v11"


    def _has_one_part(node: OnnxNode) -> bool:
        length = 1 if node[1] is None else node.constant(1)
        if length is None or np.ndim(length) or not node.shape():
            return False
        extent = node.shape()[node.attrs.get("axis", 0)]
        return isinstance(extent, int) and 0 < extent <= length


    @around_onnx("SplitToSequence", when=_has_one_part)
    def as_a_sequence(node: OnnxNode) -> Any:
        part = node[0]
        if node[1] is None and not node.attrs.get("keepdims", 1):
            part = relax.op.squeeze(part, node.attrs.get("axis", 0))
        return node.builder.emit(relax.Tuple([part]))
