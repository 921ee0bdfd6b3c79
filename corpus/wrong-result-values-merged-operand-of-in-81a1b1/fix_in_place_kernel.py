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


def around(target: str, *, when: Callable[..., object]) -> Callable[[F], F]:
    """Calls `repair(usual, *arguments)` in place of the target, `when(*arguments)`."""
    return _fix(functools.partial(_replace, target), functools.partial(_instead, when))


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


def accessed_buffer(access: Any) -> Any:
    return access.source if hasattr(access, "source") else access.buffer


def sblock_with(block: Any, **changes: Any) -> Any:
    fields = "iter_vars reads writes name_hint body init alloc_buffers match_buffers annotations"
    return sblocks.SBlock(**{name: getattr(block, name) for name in fields.split()} | changes)


def is_literally(expression: Any, value: int) -> bool:
    return isinstance(expression, tirx.IntImm) and expression.value == value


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


def reads_from(consumer: Any, producers: Iterable[Any]) -> list[Any]:
    """The regions that a block reads of what those blocks write."""
    written = {accessed_buffer(region) for block in producers for region in block.writes}
    return [region for region in consumer.reads if accessed_buffer(region) in written]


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
def in_place_kernel():
    """dlight cannot schedule the kernels that DataflowUseInplaceCalls makes.

    Each reads the buffer that it writes, so `bind` does not take it for a complete block, though every
    element depends only on itself.
    """

    from typing import Any

    from tvm import s_tir, tirx

    ENTRY = "b16cad"
    FAULT = "python/tvm/s_tir/dlight/gpu/fallback.py", "Fallback.apply"


    def _updates_each_element(block: Any) -> bool:
        own = reads_from(block, [block])
        if not own or block.init is not None or not isinstance(block.body, tirx.BufferStore):
            return False
        (write,) = block.writes
        is_spatial = all(axis.iter_type == axis.DataPar for axis in block.iter_vars)
        return (
            is_spatial
            and {axis.var for axis in long_axes(block)} <= set(block.body.indices)
            and all(
                is_literally(extent, 1)
                or (read.min.same_as(written.min) and is_literally(read.extent, 1))
                for region in own
                for read, written, extent in zip(
                    region.region, write.region, block.body.buffer.shape, strict=True
                )
            )
        )


    def _is_in_place(rule: Any, func: Any, target: Any, *_: Any) -> bool:
        updates = [each for each in top_blocks(func) if each.init is None and reads_from(each, [each])]
        return bool(
            updates and all(map(_updates_each_element, updates)) and rule.is_target_available(target)
        )


    @around("tvm.s_tir.dlight.gpu.fallback:Fallback.apply", when=_is_in_place)
    def bind_directly(_: Any, rule: Any, func: Any, target: Any, *rest: Any) -> Any:
        return s_tir.Schedule(with_a_kernel_per_nest(func, target))
