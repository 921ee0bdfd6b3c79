"""What a fix is made of: ways to wrap a part of TVM, each of which records that the fix acted.

A target is `module:attribute`, such as `tvm.topi.math:sign`. One in a module that is not loaded
yet is wrapped once it is.
"""

import functools
import importlib.util
import inspect
import re
import sys
from collections import defaultdict
from collections.abc import Callable, Container
from importlib.abc import MetaPathFinder
from importlib.machinery import ModuleSpec
from typing import Any, TypeVar

import tvm
import tvm_ffi

Function = Callable[..., Any]
Kind = type | tuple[type, ...]
F = TypeVar("F", bound=Function)
# TVM's own, so that a patch can still register its rule at any level above.
_RULE_LEVEL = 10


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


def after(target: str) -> Callable[[F], F]:
    """Hands the target's result to `repair(result, *arguments)`, which returns it or another."""
    return _fix(functools.partial(_replace, target), _afterwards)


def after_in_place(target: str) -> Callable[[F], F]:
    """As `after`, for a target that edits its arguments. `repair` says whether it did too."""

    def wrap(name: str, repair: Function, usual: Function) -> Function:
        def call(*arguments: Any, **options: Any) -> Any:
            result = usual(*arguments, **options)
            if name not in board.off and _asked(name, repair, result, *arguments, **options):
                board.on_act(name)
            return result

        return call

    return _fix(functools.partial(_replace, target), wrap)


def around_rule(operator: str, rule: str, *, when: Callable[..., object]) -> Callable[[F], F]:
    """As `around`, for an operator's rule such as `FLegalize`. It need not have one yet."""

    def place(name: str, wrap: Function) -> None:
        op = tvm.ir.Op.get(operator)
        # A rule that returns its call leaves it as if there were none.
        usual = op.get_attr(rule) or (lambda *arguments: arguments[-1])
        op.reset_attr(rule)
        op.set_attr(rule, wrap(usual), _RULE_LEVEL)

    return _fix(place, functools.partial(_instead, when))


def around_global(function: str, *, when: Callable[..., object]) -> Callable[[F], F]:
    """As `around`, for a function that C++ looks up by its name each time."""
    return _fix(functools.partial(_replace_global, function), functools.partial(_instead, when))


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


def edit_cuda(repair: F) -> F:
    """`repair(source)` returns the CUDA source, changed or not, before it is compiled."""

    def wrap(name: str, repair: Function, usual: Function) -> Function:
        return lambda source, *rest: usual(_edited(name, repair, str(source)), *rest)

    return _fix(functools.partial(_replace_global, "tvm_callback_cuda_compile"), wrap)(repair)


def before_pass(target: str, of: type = tvm.tirx.PrimFunc) -> Callable[[F], F]:
    """`repair(function, *the pass's arguments)` returns each function `of` that type, or another.

    With `of=tvm.IRModule` it is given the whole module.
    """
    return _in_pass(target, of, lambda edit, usual, mod: usual(edit(mod)))


def after_pass(target: str, of: type = tvm.tirx.PrimFunc) -> Callable[[F], F]:
    """As `before_pass`, on what the pass returns."""
    return _in_pass(target, of, lambda edit, usual, mod: edit(usual(mod)))


def around_pass(target: str, *, when: Callable[..., object]) -> Callable[[F], F]:
    """Calls `repair(run, mod)` in place of `run(mod)`, `when(mod)`."""

    def wrap(name: str, repair: Function, make: Function) -> Function:
        return _pass_maker(make, lambda usual, *_, **__: _instead(when, name, repair, usual))

    return _fix(functools.partial(_replace, target), wrap)


def redo_pass(target: str) -> Callable[[F], F]:
    """As `after_pass`, for a whole module. `repair(result, run, mod)` may run the pass again."""

    def wrap(name: str, repair: Function, make: Function) -> Function:
        def running(usual: Function, *_: Any, **__: Any) -> Function:
            return lambda mod: _edited(name, repair, usual(mod), usual, mod)

        return _pass_maker(make, running)

    return _fix(functools.partial(_replace, target), wrap)


def rescue_pass(*targets: str, error: str) -> Callable[[F], F]:
    """Calls `repair(run, mod)` where `run(mod)` has raised an error that matches the pattern."""

    def wrap(name: str, repair: Function, make: Function) -> Function:
        def rescued(usual: Function, mod: Any) -> Any:
            try:
                return usual(mod)
            except Exception as raised:
                if name in board.off or not re.search(error, str(raised).partition("\n")[0]):
                    raise
            board.on_act(name)
            return repair(usual, mod)

        return _pass_maker(make, lambda usual, *_, **__: functools.partial(rescued, usual))

    def decorate(repair: F) -> F:
        for target in targets:
            _fix(functools.partial(_replace, target), wrap)(repair)
        return repair

    return decorate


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


def buffer_of(access: Any) -> Any:
    """Of a load or a store."""
    return access.buffer if isinstance(access, tvm.tirx.BufferStore) else access.source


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


def _afterwards(name: str, repair: Function, usual: Function) -> Function:
    def call(*arguments: Any, **options: Any) -> Any:
        return _edited(name, repair, usual(*arguments, **options), *arguments, **options)

    return call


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


def _replace_global(function: str, name: str, wrap: Function) -> None:
    usual = tvm_ffi.get_global_func(function)
    tvm_ffi.register_global_func(function, wrap(usual), override=True)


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
