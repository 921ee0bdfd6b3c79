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
import tvm_ffi
from collections.abc import Callable, Iterator
from typing import Any
from tvm import relax, tirx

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


def before_pass(target: str, of: type = tvm.tirx.PrimFunc) -> Callable[[F], F]:
    """`repair(function, *the pass's arguments)` returns each function `of` that type, or another.

    With `of=tvm.IRModule` it is given the whole module.
    """
    return _in_pass(target, of, lambda edit, usual, mod: usual(edit(mod)))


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


def _edited(name: str, repair: Function, old: Any, /, *arguments: Any, **options: Any) -> Any:
    if name in board.off:
        return old
    new = _asked(name, repair, old, *arguments, **options)
    is_same = new == old if isinstance(old, str) else new is old
    if is_same or (isinstance(old, tvm_ffi.Object) and old.same_as(new)):
        return old
    board.on_act(name)
    return new


def _in_pass(target: str, of: type, order: Function) -> Callable[[F], F]:
    def wrap(name: str, repair: Function, make: Function) -> Function:
        def running(usual: Function, *arguments: Any, **options: Any) -> Function:
            def edit(mod: Any) -> Any:
                if isinstance(mod, of):
                    return _edited(name, repair, mod, *arguments, **options)
                for key, old in mod.functions_items():
                    if isinstance(old, of) and (new := edit(old)) is not old:
                        mod = mod.clone()
                        mod[key] = new
                return mod

            return functools.partial(order, edit, usual)

        return _pass_maker(make, running)

    return _fix(functools.partial(_replace, target), wrap)


def _pass_maker(make: Function, running: Function) -> Function:
    """The pass keeps its name and level, so it is disabled, and blamed, as TVM's own would be."""

    def made(*arguments: Any, **options: Any) -> Any:
        usual = make(*arguments, **options)
        run, info = running(usual, *arguments, **options), usual.info
        return tvm.transform.module_pass(
            lambda mod, _: run(mod), opt_level=info.opt_level, name=info.name
        )

    return made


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


def bound_values(function: Any) -> dict[Any, Any]:
    """The value of each variable, those of branches included."""
    return {each.var: each.value for each in _bindings_under(function.body)}


def _bindings_under(sequence: Any) -> Iterator[Any]:
    for block in sequence.blocks:
        for binding in block.bindings:
            if isinstance(binding.value, relax.If):
                yield from _bindings_under(binding.value.true_branch)
                yield from _bindings_under(binding.value.false_branch)
            yield binding


def is_relax_call(value: Any, *operators: str) -> bool:
    op = value.op if isinstance(value, relax.Call) else None
    return isinstance(op, tvm.ir.Op) and op.name.removeprefix("relax.") in operators


def known_extents(tensor_type: Any) -> list[Any] | None:
    shape = getattr(tensor_type, "shape", None)
    return list(shape.values) if isinstance(shape, relax.ShapeExpr) else None


def rebound(function: Any, makers: dict[Any, Callable[[Any, Any], Any]]) -> Any:
    """With each of those variables bound to `make(builder, its old value)`."""
    if not makers:
        return function

    @relax.expr_functor.mutator
    class Rebinder(relax.PyExprMutator):  # type: ignore[misc]
        def visit_var_binding_(self, binding: Any) -> None:
            if binding.var in makers:
                value = makers[binding.var](self.builder_, self.visit_expr(binding.value))
                binding = relax.VarBinding(binding.var, self.builder_.normalize(value))
            super().visit_var_binding_(binding)

    return Rebinder().visit_expr(function)


def call_on(call: Any, *operands: Any) -> Any:
    return relax.Call(call.op, list(operands), call.attrs, call.ty_args)


def buffers_and_tensors(kernel: Any, call: Any) -> list[tuple[Any, Any]]:
    """Each buffer of a kernel, with the type of the tensor that a `call_tir` gives for it."""
    results = list(getattr(call.ty, "fields", [call.ty]))
    if is_relax_call(call, "call_tir_inplace"):
        places = zip(results, call.attrs.inplace_indices, strict=True)
        results = [result for result, index in places if index < 0]
    types = [*(operand.ty for operand in call.args[1].fields), *results]
    return [
        (buffer, tensor)
        for buffer, tensor in zip(kernel.params, types, strict=False)
        if isinstance(buffer.ty, tirx.BufferType) and known_extents(tensor) is not None
    ]


def reshaped_buffer(buffer: Any, shape: Any) -> Any:
    return tirx.decl_buffer(
        shape,
        buffer.dtype,
        buffer.name,
        strides=buffer.strides,
        elem_offset=buffer.elem_offset,
        scope=buffer.scope(),
        data_alignment=buffer.data_alignment,
        offset_factor=buffer.offset_factor,
        layout=None,
    )


def with_parameter_shapes(kernel: Any, shapes: dict[Any, Any]) -> Any:
    """The new shapes must be other spellings of the old ones."""
    new = {buffer: reshaped_buffer(buffer, shape) for buffer, shape in shapes.items()}
    return tvm_ffi.structural_map(kernel, (tirx.Var, lambda each: new.get(each, each)))


@once
def respelled_buffer():
    """FuseTIR wants all the kernels that touch a tensor to spell its shape alike.

    It fails where one has a symbol for a constant extent, or a constant of another integer type.
    """

    from typing import Any

    import tvm
    import tvm_ffi
    from tvm import relax, tirx

    ENTRY = "6eb309"
    FAULT = "src/relax/transform/fuse_tir.cc", "RelaxToTIRVarMapCollector::CollectVarMapping"


    @before_pass("tvm.relax.transform:FuseTIR", of=tvm.IRModule)
    def spelled_as_the_tensors(mod: Any) -> Any:
        groups = {
            name: calls
            for name, function in mod.functions_items()
            if isinstance(function, relax.Function)
            and "Primitive" in function.attrs
            and _disagree(mod, calls := _kernel_calls(function))
        }
        if not groups:
            return mod
        outer = relax.BlockBuilder(mod)

        def to_a_copy(builder: Any, call: Any) -> Any:
            name = call.args[0]
            copy = outer.add_func(_fitted(mod[name], call), name.name_hint)
            return call_on(call, copy, *call.args[1:])

        for name, calls in groups.items():
            outer.update_func(name, rebound(mod[name], dict.fromkeys(calls, to_a_copy)))
        return outer.get()


    def _kernel_calls(function: Any) -> dict[Any, Any]:
        values = bound_values(function).items()
        return {
            key: each for key, each in values if is_relax_call(each, "call_tir", "call_tir_inplace")
        }


    def _disagree(mod: Any, calls: dict[Any, Any]) -> bool:
        types: dict[Any, Any] = {}
        for result, call in calls.items():
            tensors = [*call.args[1].fields, result]
            for tensor, buffer in zip(tensors, mod[call.args[0]].params, strict=False):
                is_buffer = isinstance(buffer.ty, tirx.BufferType)
                if is_buffer and not tvm_ffi.structural_equal(
                    types.setdefault(tensor, buffer.ty), buffer.ty
                ):
                    return True
        return False


    def _fitted(kernel: Any, call: Any) -> Any:
        def with_symbols_given(buffer: Any, tensor: Any) -> Any:
            extents = zip(buffer.shape, tensor.shape.values, strict=True)
            shape = [
                given.astype(own.ty.dtype) if isinstance(own, tirx.Var) and own not in passed else own
                for own, given in extents
            ]
            return reshaped_buffer(buffer, shape)

        passed, pairs = set(kernel.params), buffers_and_tensors(kernel, call)
        kernel = kernel.specialize({pair[0]: with_symbols_given(*pair) for pair in pairs})
        shapes = {buffer: known_extents(tensor) for buffer, tensor in buffers_and_tensors(kernel, call)}
        return with_parameter_shapes(kernel, shapes).without_attr("global_symbol")
