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
from collections.abc import Callable
from typing import Any
from tvm import s_tir, sym, tirx

Function = Callable[..., Any]
Kind = type | tuple[type, ...]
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


def rewrite(node: Any, kind: Kind, replace: Function) -> Any:
    """With `replace(each)` for each node of that kind in a PrimFunc or a part of one, leaves first.

    It is the same object if nothing was replaced.
    """
    if isinstance(node, tvm.tirx.PrimFunc):
        body = rewrite(node.body, kind, replace)
        return node if body.same_as(node.body) else node.with_body(body)
    if hasattr(tvm.tirx, "stmt_functor"):  # Before 0.27.
        keys = [f"tirx.{each.__name__}" for each in (kind if isinstance(kind, tuple) else [kind])]
        return tvm.tirx.stmt_functor.ir_transform(node, None, replace, keys)
    return tvm_ffi.structural_map(node, (kind, replace))


def nodes(node: Any, kind: Kind) -> list[Any]:
    """Each node of that kind in a PrimFunc or a part of one, leaves first."""
    found = []

    def note(each: Any) -> Any:
        found.append(each)
        return each

    rewrite(node, kind, note)
    return found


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


def variables_in(*parts: Any) -> set[Any]:
    return {var for part in parts if part is not None for var in nodes(part, tirx.Var)}


@once
def stale_double_buffer():
    """CompactBufferAllocation replaces a buffer, but not where `double_buffer_scope` names it.

    InjectDoubleBuffer then finds no allocation for it, even on the kernel of TVM's own test.
    """

    from typing import Any

    from tvm import tirx

    ENTRY = "559a8e"
    FAULT = "src/s_tir/transform/compact_buffer_region.cc", "BufferCompactor"


    @before_pass("tvm.s_tir.transform:InjectDoubleBuffer")
    def name_the_new_buffer(function: Any) -> Any:
        def renamed(attribute: Any) -> Any:
            if attribute.attr_key != "double_buffer_scope":
                return attribute
            written = [store.buffer for store in nodes(attribute.body, tirx.BufferStore)]
            named = variables_in(attribute.node)
            names = {each.name for each in named.difference(written)}
            new = next((each for each in written if each.name in names), None)
            if new is None:
                return attribute
            return tirx.AttrStmt(new.data, attribute.attr_key, attribute.value, attribute.body)

        return rewrite(function, tirx.AttrStmt, renamed)
