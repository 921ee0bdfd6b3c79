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
from typing import Any
from tvm import s_tir, tirx
import itertools
from collections.abc import Callable, Iterable, Sequence
from tvm import s_tir, sym, tirx
from tvm.s_tir import dlight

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


def after(target: str) -> Callable[[F], F]:
    """Hands the target's result to `repair(result, *arguments)`, which returns it or another."""
    return _fix(functools.partial(_replace, target), _afterwards)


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


def sblock_with(block: Any, **changes: Any) -> Any:
    fields = "iter_vars reads writes name_hint body init alloc_buffers match_buffers annotations"
    return sblocks.SBlock(**{name: getattr(block, name) for name in fields.split()} | changes)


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


def has_nested_blocks(func: Any) -> bool:
    return any(each.iter_vars and nodes(each.body, sblocks.SBlock) for each in top_blocks(func))


def on_threads(loops: Sequence[Any], body: Any, target: Any) -> Any:
    """A kernel with a thread for each iteration of these loops, which must be independent.

    It is for what the `bind` primitive cannot prove to be so.
    """
    dtype = str(loops[0].loop_var.ty.dtype) if loops else "int32"
    total, width = tirx.const(1, dtype), int(dlight.base.max_threads_per_block(target))
    for loop in loops:
        total = total * loop.extent
    width = max(1, min(width, total.value)) if isinstance(total, tirx.IntImm) else width
    block, thread = tirx.Var("block", dtype), tirx.Var("thread", dtype)
    index = rest = block * width + thread
    values = {}
    for loop in reversed(loops):
        value = rest if loop is loops[0] else rest % loop.extent
        values[loop.loop_var] = (loop.min + value).astype(loop.loop_var.ty.dtype)
        rest = rest // loop.extent
    body = rewrite(body, tirx.Var, lambda var: values.get(var, var))
    body = bound_loop(
        thread, tirx.const(width, dtype), "threadIdx.x", _only_if(index < total, body)
    )
    return bound_loop(block, (total + (width - 1)) // width, "blockIdx.x", body)


def _only_if(condition: Any, body: Any) -> Any:
    """As `split` does, it guards the block where there is one."""
    if isinstance(body, sblocks.SBlockRealize):
        return sblocks.SBlockRealize(
            body.iter_values, tirx.all(body.predicate, condition), body.block
        )
    if isinstance(body, tirx.For) and nodes(body, sblocks.SBlock):
        inner = _only_if(condition, body.body)
        return tirx.For(
            body.loop_var, body.min, body.extent, body.kind, inner, None, body.annotations
        )
    return tirx.IfThenElse(condition, body, None)


def thread_axis_of(node: Any) -> str:
    """Such as `blockIdx.x`, for a loop that is bound to one."""
    is_bound = isinstance(node, tirx.For) and node.thread_binding is not None
    return str(node.thread_binding.thread_tag) if is_bound else ""


def bound_loop(var: Any, extent: Any, axis: str, body: Any, annotations: Any = None) -> Any:
    thread = tirx.IterVar(None, tirx.Var("iter", var.ty), tirx.IterVar.ThreadIndex, axis)
    zero = tirx.const(0, var.ty.dtype)
    return tirx.For(var, zero, extent, tirx.ForKind.THREAD_BINDING, body, thread, annotations)


def with_a_kernel_per_nest(func: Any, target: Any) -> Any:
    """Each loop nest under the root gets a thread for each point of its leading spatial loops."""

    def kernel(nest: Any) -> Any:
        if isinstance(nest, tirx.SeqStmt):
            return tirx.SeqStmt([kernel(part) for part in nest.seq])
        loops, inner = [], nest
        while isinstance(inner, tirx.For):
            loops.append(inner)
            inner = inner.body
        if any(map(thread_axis_of, loops)) or not isinstance(inner, sblocks.SBlockRealize):
            return nest
        bindings = zip(inner.block.iter_vars, inner.iter_values, strict=True)
        spatial = {value for axis, value in bindings if axis.iter_type == axis.DataPar}
        leading = [*itertools.takewhile(lambda loop: loop.loop_var in spatial, loops)]
        return on_threads(leading, leading[-1].body if leading else nest, target)

    root = func.body.block
    root = sblock_with(root, body=kernel(root.body))
    return func.with_body(sblocks.SBlockRealize([], True, root))


@once
def nested_blocks():
    """Every dlight rule declines nested blocks, so they run on the host (apache/tvm#19520).

    A reduction whose extent varies with the output position makes them: an adaptive pool whose windows
    differ, or RoiAlign with no fixed sampling ratio. The host then follows device pointers.
    """

    from typing import Any

    from tvm import s_tir

    ENTRY = "05e391"
    FAULT = "python/tvm/s_tir/dlight/gpu/fallback.py", "Fallback.apply"


    @after("tvm.s_tir.dlight.gpu.fallback:Fallback.apply")
    def bind_outer_loops(schedule: Any, rule: Any, func: Any, target: Any, *_: Any) -> Any:
        if schedule is not None or not (rule.is_target_available(target) and has_nested_blocks(func)):
            return schedule
        return s_tir.Schedule(with_a_kernel_per_nest(func, target))
