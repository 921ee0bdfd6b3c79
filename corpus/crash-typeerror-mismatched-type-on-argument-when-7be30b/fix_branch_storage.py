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


def after_pass(target: str, of: type = tvm.tirx.PrimFunc) -> Callable[[F], F]:
    """As `before_pass`, on what the pass returns."""
    return _in_pass(target, of, lambda edit, usual, mod: edit(usual(mod)))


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


@once
def branch_storage():
    """StaticPlanBlockMemory reuses storage outside the branch that allocates it (apache/tvm#20191).

    If that branch is not taken, the virtual machine reads a register that nothing has written, and
    segfaults.
    """

    from typing import Any

    from tvm import relax

    ENTRY = "0124d8"
    FAULT = "src/relax/transform/static_plan_block_memory.cc", "StorageAllocationRewriter"


    def _has_a_branch(function: Any) -> bool:
        bindings = (binding for block in function.body.blocks for binding in block.bindings)
        return any(isinstance(binding.value, relax.If) for binding in bindings)


    def _allocates_storage(value: Any) -> bool:
        return getattr(getattr(value, "op", None), "name", "") == "relax.memory.alloc_storage"


    @after_pass("tvm.relax.transform:StaticPlanBlockMemory", of=relax.Function)
    def allocated_again(function: Any) -> Any:
        if not _has_a_branch(function):
            return function
        allocations: dict[Any, Any] = {}
        escaped = []

        @relax.expr_functor.mutator
        class Scoped(relax.PyExprMutator):  # type: ignore[misc]
            # For each storage that can be used here, the variable that holds it.
            visible: dict[Any, Any]

            def visit_seq_expr_(self, sequence: Any) -> Any:
                outer = getattr(self, "visible", {})
                self.visible = dict(outer)
                sequence, self.visible = super().visit_seq_expr_(sequence), outer
                return sequence

            def visit_var_binding_(self, binding: Any) -> None:
                if _allocates_storage(binding.value):
                    allocations[binding.var], self.visible[binding.var] = binding.value, binding.var
                super().visit_var_binding_(binding)

            def visit_var_(self, variable: Any) -> Any:
                if variable not in allocations:
                    return super().visit_var_(variable)
                if variable not in self.visible:
                    escaped.append(variable)
                    self.visible[variable] = self.builder_.emit(allocations[variable])
                return self.visible[variable]

        repaired = Scoped().visit_expr(function)
        return repaired if escaped else function
