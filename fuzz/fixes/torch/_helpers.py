"""How a fix meets the PyTorch importers: one ATen call at a time, with its arguments by name."""

import functools
import sys
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any, cast

import tvm
from tvm import relax

from fuzz.fixes.kit import around_in_table
from fuzz.fixes.torch._traced import as_exported

FX_CONVERTERS = "tvm.relax.frontend.torch.fx_translator:TorchFXImporter.create_convert_map"
# Those that the importer's `_binary_op` converts, and that promote their operands.
ATEN_BINARY = (
    "add add_ atan2 bitwise_and bitwise_or bitwise_or_ bitwise_xor __and__ __or__ __xor__ "
    "div.Scalar div.Tensor eq floor_divide ge gt le logaddexp lt max.other maximum min.other "
    "minimum mul mul_ ne pow remainder sub"
)


def loaded_torch() -> Any:
    """The importer has loaded it by the time that a fix acts, and a remedy needs no PyTorch."""
    return sys.modules["torch"]


class AtenCall:
    """A node that is about to be converted. The names of its arguments are those of its schema."""

    def __init__(self, importer: Any, node: Any) -> None:
        self.importer, self.node = importer, node
        self.operator = node.target.__name__.partition(".")[0]
        self._schema = {each.name: each for each in node.target._schema.arguments}
        self.names = list(self._schema)
        self._given = dict(zip(self.names, node.args, strict=False)) | dict(node.kwargs)

    def __getitem__(self, name: str) -> Any:
        """As the converter gets it: a Relax expression, a number, a list of them or None."""
        value = self.importer._retrieve_args(self._raw(name))
        # Some converters leave their result without a type.
        is_untyped = isinstance(value, relax.Call) and not tvm.ir.is_prim_expr(value)
        return self.importer.block_builder.normalize(value) if is_untyped else value

    def traced(self, name: str) -> Any:
        """As PyTorch has traced it, so no fault in converting an earlier node shows in it."""
        return loaded_torch().fx.node.map_arg(self._raw(name), lambda node: node.meta.get("val"))

    def traced_dtype(self, name: str) -> str | None:
        """None unless it is a tensor."""
        dtype = getattr(self.traced(name), "dtype", None)
        return dtype and str(dtype).removeprefix("torch.")

    def shape(self, name: str) -> list[Any]:
        """With an int for each constant extent."""
        return extents_of(self[name])

    @property
    def result(self) -> Any:
        """As PyTorch has traced it."""
        return self.node.meta["val"]

    @property
    def dtype(self) -> str:
        first = self.result[0] if isinstance(self.result, list | tuple) else self.result
        return str(first.dtype).removeprefix("torch.")

    def emit(self, value: Any) -> Any:
        return self.importer.block_builder.emit(value)

    def cast(self, value: Any, dtype: str) -> Any:
        """A number becomes a tensor."""
        if isinstance(value, int | float):
            return relax.const(value, dtype)
        value = value if isinstance(value, relax.Var) else self.emit(value)
        return value if value.ty.dtype == dtype else self.emit(relax.op.astype(value, dtype))

    def but(self, /, **changes: Any) -> "AtenCall":
        given = self._given | {name: self._as_argument(each) for name, each in changes.items()}
        positional = [name for name, each in self._schema.items() if not each.kwarg_only]
        while positional and positional[-1] not in given:
            positional.pop()
        arguments = [given.pop(name, self._schema[name].default_value) for name in positional]
        return AtenCall(self.importer, self._node(self.node.target, arguments, given))

    def with_tensors_as(self, dtype: str, *names: str) -> "AtenCall":
        tensors = [name for name in names if self.traced_dtype(name)]
        return self.but(**{name: self.cast(self[name], dtype) for name in tensors})

    def convert_as(self, operator: str, *arguments: Any, **options: Any) -> Any:
        """Hands the node to the importer as a call of another operator, with the same result."""
        target = functools.reduce(getattr, operator.split("."), loaded_torch().ops.aten)
        node = self._node(target, self._as_argument(arguments), options)
        return self.importer.convert_map[operator](node)

    def _raw(self, name: str) -> Any:
        if name in self._given:
            return self._given[name]
        return self._schema[name].default_value if name in self._schema else None

    def _node(self, target: Any, arguments: Any, options: Any) -> Any:
        # A real node would enter itself in the user's graph, as a reader of its arguments.
        return SimpleNamespace(
            target=target,
            args=tuple(arguments),
            kwargs=options,
            **{name: getattr(self.node, name) for name in ("name", "meta", "users")},
        )

    def _as_argument(self, value: Any) -> Any:
        torch = loaded_torch()
        if isinstance(value, list | tuple):
            return [self._as_argument(each) for each in value]
        if not isinstance(value, relax.Expr) or tvm.ir.is_prim_expr(value):
            return value
        tensor = value if isinstance(value, relax.Var) else self.emit(value)
        node = torch.fx.Graph().placeholder("changed")
        # Only its dtype and rank are true.
        dtype = getattr(torch, str(tensor.ty.dtype))
        node.meta["val"] = torch.empty([1] * tensor.ty.ndim, dtype=dtype)
        self.importer.env[node] = tensor
        return node


def around_aten(operators: str, *, when: Callable[[AtenCall], object]) -> Callable[[Any], Any]:
    """Calls `repair(convert, call)` in place of `convert(call)`, `when(call)`.

    An operator that is named without an overload stands for all of them.
    """
    wanted = set(operators.split())

    def is_wanted(key: str) -> bool:
        # Python's own operators, on sizes, have no overload.
        return "." in key and not wanted.isdisjoint((key, key.partition(".")[0]))

    def decorate(repair: Any) -> Any:
        @around_in_table(
            "tvm.relax.frontend.torch.exported_program_translator:"
            "ExportedProgramImporter.create_convert_map",
            is_wanted,
            when=lambda importer, node: "val" in node.meta and when(AtenCall(importer, node)),
        )
        @functools.wraps(repair)
        def on_node(usual: Any, importer: Any, node: Any) -> Any:
            return repair(lambda call: usual(importer, call.node), AtenCall(importer, node))

        def applies(importer: Any, node: Any) -> object:
            exported = as_exported(importer, node)
            return exported and is_wanted(exported[1].target.__name__) and when(AtenCall(*exported))

        @around_in_table(FX_CONVERTERS, lambda key: True, when=applies)
        @functools.wraps(repair)
        def on_traced_node(usual: Any, importer: Any, node: Any) -> Any:
            return _by_the_twin(importer, node)

        return repair

    return decorate


def as_aten_call(function: str) -> Callable[[Any], Any]:
    """Makes a fix of a test of `from_fx`'s node, which the other importer then converts."""

    def decorate(is_misread: Callable[[Any], bool]) -> Any:
        def applies(importer: Any, node: Any) -> object:
            return is_misread(node) and as_exported(importer, node)

        @around_in_table(FX_CONVERTERS, lambda key: key == function, when=applies)
        @functools.wraps(is_misread)
        def convert(_: Any, importer: Any, node: Any) -> Any:
            return _by_the_twin(importer, node)

        return is_misread

    return decorate


def _by_the_twin(importer: Any, node: Any) -> Any:
    twin, exported = cast(tuple[Any, Any], as_exported(importer, node))
    return twin.convert_map[exported.target.__name__](exported)


def traced_with(node: Any, args: Any, kwargs: Any) -> Any:
    """A node of `from_fx`, with other arguments."""
    kept = {name: getattr(node, name) for name in ("name", "meta", "users", "target")}
    return SimpleNamespace(args=tuple(args), kwargs=kwargs, **kept)


def convert_and_edit(convert: Any, call: AtenCall, operators: str, edit: Any) -> Any:
    """Converts the call, with `edit(each)` for each of these Relax operators that it emits."""
    builder, wanted = call.importer.block_builder, {f"relax.{each}" for each in operators.split()}

    def edited(value: Any) -> Any:
        if not isinstance(value, relax.Call) or tvm.ir.is_prim_expr(value):
            return value
        value = relax.Call(value.op, [*map(edited, value.args)], value.attrs, value.ty_args)
        return edit(value) if value.op.name in wanted else value

    class Editing:
        def emit(self, value: Any, *rest: Any) -> Any:
            return builder.emit(edited(value), *rest)

        def __getattr__(self, name: str) -> Any:
            return getattr(builder, name)

    call.importer.block_builder = Editing()
    try:
        return convert(call)
    finally:
        call.importer.block_builder = builder


def setting_attrs(**changes: Any) -> Callable[[Any], Any]:
    """An edit for `convert_and_edit`."""

    def edit(call: Any) -> Any:
        kind = type(call.attrs).__tvm_ffi_type_info__
        fields = {field.name: getattr(call.attrs, field.name) for field in kind.fields}
        return relax.Call(call.op, call.args, tvm.ir.make_node(kind.type_key, **fields | changes))

    return edit


def extents_of(tensor: Any) -> list[Any]:
    return [int(n) if isinstance(n, tvm.tirx.IntImm) else n for n in tensor.ty.shape or ()]


def are_constant(*extents: Any) -> bool:
    return all(isinstance(each, int) for each in extents)


def torch_common_dtype(call: AtenCall) -> str:
    """The one in which PyTorch combines the first two arguments."""
    torch = loaded_torch()

    def sample(value: Any) -> Any:
        if isinstance(value, torch.Tensor):
            return torch.empty([1] * value.dim(), dtype=value.dtype)
        return {torch.SymBool: True, torch.SymInt: 1, torch.SymFloat: 1.0}.get(type(value), value)

    operands = (sample(call.traced(name)) for name in call.names[:2])
    return str(torch.result_type(*operands)).removeprefix("torch.")


def torch_working_dtype(dtype: str) -> str:
    """PyTorch computes in float32 what it stores in a narrower float."""
    return "float32" if dtype in ("float16", "bfloat16") else dtype


def needs_promotion(call: AtenCall, *names: str) -> bool:
    """Whether a tensor among these arguments lacks the result's dtype."""
    return any(call.traced_dtype(name) not in (None, call.dtype) for name in names)


def has_bare_number_of_other_dtype(call: AtenCall) -> bool:
    """Whether `other` is a number to which `relax.const` would not give the result's dtype."""
    other = call["other"]
    return isinstance(other, int | float) and relax.const(other).ty.dtype != call.dtype


def exponential_unit(x: Any, alpha: float, input_scale: float) -> Any:
    zero, one, height, scale = (relax.const(n, x.ty.dtype) for n in (0, 1, alpha, input_scale))
    below = relax.op.subtract(relax.op.exp(relax.op.multiply(x, scale)), one)
    return relax.op.where(relax.op.greater(x, zero), x, relax.op.multiply(below, height))


def with_weight_and_bias(call: AtenCall, shape: list[Any]) -> AtenCall:
    neutral = {"weight": relax.op.ones, "bias": relax.op.zeros}
    lacking = {name: make for name, make in neutral.items() if call[name] is None}
    return call.but(**{name: make(shape, call.dtype) for name, make in lacking.items()})


def indexed_axes(call: AtenCall) -> list[int]:
    """Those that have a tensor in `indices`. There are none where one is a mask."""
    given = {axis: each for axis, each in enumerate(call.traced("indices")) if each is not None}
    has_mask = any(str(each.dtype) in ("torch.bool", "torch.uint8") for each in given.values())
    return [] if has_mask else list(given)


def place_of_indices(axes: list[int]) -> int:
    """Where their shape stands in the result: in place if they are neighbours, or else first."""
    return axes[0] if axes[-1] - axes[0] == len(axes) - 1 else 0
