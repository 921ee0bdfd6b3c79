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
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any
from tvm import relax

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


def around_in_table(
    method: str, keys: Callable[[Any], bool], *, when: Callable[..., object]
) -> Callable[[F], F]:
    """As `around`, for the functions in the table that a method returns.

    `when` and `repair` are given the method's object before the function's own arguments.
    """

    def wrap(name: str, repair: Function, make: Function) -> Function:
        def wrapped(owner: Any, usual: Function) -> Function:
            call = _instead(when, name, repair, lambda _, *arguments: usual(*arguments))
            return functools.partial(call, owner)

        return lambda owner: {
            key: wrapped(owner, usual) if keys(key) else usual for key, usual in make(owner).items()
        }

    return _fix(functools.partial(_replace, method), wrap)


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
    others = [each for key, each in sys.modules.items() if key.startswith("tvm.") and not outer]
    for each in (owner, *(each for each in others if vars(each).get(attribute) is stored)):
        setattr(each, attribute, type(stored)(wrapped) if is_bound else wrapped)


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

        return repair

    return decorate


def extents_of(tensor: Any) -> list[Any]:
    return [int(n) if isinstance(n, tvm.tirx.IntImm) else n for n in tensor.ty.shape or ()]


def torch_working_dtype(dtype: str) -> str:
    """PyTorch computes in float32 what it stores in a narrower float."""
    return "float32" if dtype in ("float16", "bfloat16") else dtype


@once
def std_ignores_correction():
    """The PyTorch importer's std ignores the correction, which is 1 by default."""

    from typing import Any

    from tvm import relax

    ENTRY = "992aec"
    FAULT = "python/tvm/relax/frontend/torch/base_fx_graph_translator.py", "BaseFXGraphImporter._std"


    @around_aten("std.correction", when=lambda call: call["correction"] != 0)
    def corrected(convert: Any, call: AtenCall) -> Any:
        correction = 1 if call["correction"] is None else call["correction"]
        x, dim = call["self"], call["dim"] or None
        working = torch_working_dtype(call.dtype)
        if (size := call.importer._reduction_size(x, dim)) is not None:
            count = relax.const(size, working)
        else:
            ones = relax.op.ones(call.shape("self"), working)
            count = call.emit(relax.op.sum(ones, dim, keepdims=call["keepdim"]))
        freedom = relax.op.nn.relu(relax.op.subtract(count, relax.const(correction, working)))
        factor = relax.op.sqrt(relax.op.divide(count, freedom))
        return call.cast(relax.op.multiply(call.cast(convert(call), working), factor), call.dtype)
