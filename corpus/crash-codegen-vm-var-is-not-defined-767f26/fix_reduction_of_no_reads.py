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
from typing import Any
from tvm import s_tir, tirx
from collections.abc import Callable, Iterable, Sequence
from tvm import s_tir, sym, tirx
from tvm.s_tir import dlight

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

# Both moved in 0.27.
sblocks: Any = s_tir if hasattr(s_tir, "SBlock") else tirx


def is_literally(expression: Any, value: int) -> bool:
    return isinstance(expression, tirx.IntImm) and expression.value == value
REDUCTION_LAYOUT = "gpu.reduction:Reduction._normalize"
_Condition = Callable[..., object]


def declines(function: str) -> Callable[[_Condition], _Condition]:
    """Where the condition holds of its arguments, this function of dlight's says "not mine".

    The next rule then has its turn.
    """

    def decorate(condition: _Condition) -> _Condition:
        @around(f"tvm.s_tir.dlight.{function}", when=condition)
        @functools.wraps(condition)
        def decline(*_: Any, **__: Any) -> Any:
            return (None,) * 4 if function == REDUCTION_LAYOUT else None

        return condition

    return decorate


def top_blocks(func: Any) -> list[Any]:
    """The blocks directly under the root, in order."""

    def under(node: Any) -> list[Any]:
        if isinstance(node, tirx.SeqStmt):
            return [block for part in node.seq for block in under(part)]
        if isinstance(node, tirx.For):
            return under(node.body)
        return [node.block] if isinstance(node, sblocks.SBlockRealize) else []

    is_rooted = isinstance(func, tirx.PrimFunc) and isinstance(func.body, sblocks.SBlockRealize)
    return under(func.body.block.body) if is_rooted else []


def long_axes(block: Any, kind: int | None = None) -> list[Any]:
    """Those of that kind whose extent is not 1."""
    axes = [axis for axis in block.iter_vars if kind in (None, axis.iter_type)]
    return [axis for axis in axes if not is_literally(axis.dom.extent, 1)]


def is_reducing(block: Any) -> bool:
    return bool(long_axes(block, tirx.IterVar.CommReduce))


def inlined_stages(func: Any) -> list[Any]:
    """The blocks that GeneralReduction is left with, for a function that reduces."""
    if not any(map(is_reducing, top_blocks(func))):
        return []
    sch = s_tir.Schedule(func, error_render_level="none")
    left = dlight.try_inline_contiguous_spatial(sch, dlight.normalize_prim_func(sch))
    return [sch.get(each.block_rv) for each in left or ()]


@once
def reduction_of_no_reads():
    """Reduction asserts that its block reads a buffer, which a sum of inlined constants does not."""

    from typing import Any

    ENTRY = "6061b4"
    FAULT = "python/tvm/s_tir/dlight/gpu/reduction.py", "Reduction.apply"


    @declines("gpu.reduction:Reduction.apply")
    def reads_nothing(rule: Any, func: Any, *_: Any) -> bool:
        if all(block.reads for block in top_blocks(func)):
            return False
        return any(block.init is not None and not block.reads for block in inlined_stages(func)[:1])
