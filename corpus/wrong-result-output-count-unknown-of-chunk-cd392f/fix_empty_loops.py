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

# Both moved in 0.27.
sblocks: Any = s_tir if hasattr(s_tir, "SBlock") else tirx
BufferRead: Any = getattr(tvm.ir, "TensorLoad", None) or tirx.BufferLoad


def accessed_buffer(access: Any) -> Any:
    return access.source if hasattr(access, "source") else access.buffer


def sblock_with(block: Any, **changes: Any) -> Any:
    fields = "iter_vars reads writes name_hint body init alloc_buffers match_buffers annotations"
    return sblocks.SBlock(**{name: getattr(block, name) for name in fields.split()} | changes)


def is_literally(expression: Any, value: int) -> bool:
    return isinstance(expression, tirx.IntImm) and expression.value == value


def has_zero_extent(extents: Any) -> bool:
    return any(is_literally(extent, 0) for extent in extents)


@once
def empty_loops():
    """GPU schedules assume that no loop is empty (apache/tvm#20278).

    They fuse and split loops, which divides by their extents. Each of dlight's rules trips over that in
    its own way, and so does DefaultGPUSchedule.
    """

    from collections.abc import Iterator
    from typing import Any

    from tvm import s_tir, tirx

    ENTRY = "f37e00"
    FAULT = "src/s_tir/schedule/primitive/loop_transformation.cc", "Fuse"


    def _has_empty_loop(func: Any) -> bool:
        if "tirx.is_scheduled" in func.attrs or not isinstance(func.body, sblocks.SBlockRealize):
            return False
        return any(_is_empty(each) or _reduces_nothing(each) for each in _leaves(func.body.block.body))


    def _trips_dlight(func: Any, *_: Any, **__: Any) -> bool:
        """dlight drops loops of one iteration, and a lone loop needs no fusing."""
        if not _has_empty_loop(func):
            return False
        first, *others = _leaves(func.body.block.body)
        loops = [axis for axis in first.iter_vars if not is_literally(axis.dom.extent, 1)]
        return bool(others) or len(loops) != 1 or first.init is not None


    @around("tvm.s_tir.dlight.base.transform:_apply_rules", when=_trips_dlight)
    def on_what_is_left(apply_rules: Any, func: Any, *rest: Any, **options: Any) -> Any:
        func = pruned(func)
        if "tirx.is_scheduled" in func.attrs:
            return [s_tir.Schedule(func)]
        return apply_rules(func, *rest, **options)


    @before_pass("tvm.s_tir.transform:DefaultGPUSchedule")
    def pruned(func: Any) -> Any:
        """An empty input need not mean an empty output: a reduction keeps its initial value."""
        if not _has_empty_loop(func):
            return func
        root = func.body.block
        body, allocated = _without(root.body, set()), list(root.alloc_buffers)
        # A producer whose readers have all gone would leave an allocation inside its kernel.
        # A block with no axes is opaque, and may use buffers that it does not declare.
        while all(
            block.iter_vars or isinstance(block.body, tirx.BufferStore) for block in _leaves(body)
        ):
            unread = set(allocated) - {
                accessed_buffer(r) for block in _leaves(body) for r in block.reads
            }
            body = _without(body, unread)
            unread -= {accessed_buffer(region) for block in _leaves(body) for region in block.writes}
            if not unread:
                break
            allocated = [buffer for buffer in allocated if buffer not in unread]
        if body is None:
            func, body = func.with_attr("tirx.is_scheduled", True), tirx.Evaluate(0)
        root = sblock_with(root, body=body, alloc_buffers=allocated)
        return func.with_body(sblocks.SBlockRealize([], True, root))


    def _without(node: Any, unused: set[Any]) -> Any:
        """`node` less its empty loops and the blocks that write only `unused`; None for nothing."""
        if isinstance(node, tirx.SeqStmt):
            kept = [child for part in node.seq if (child := _without(part, unused)) is not None]
            return tirx.SeqStmt(kept) if kept[1:] else next(iter(kept), None)
        if isinstance(node, tirx.For):
            body = _without(node.body, unused)
            if body is None or _was_reduced_over(node):
                return body
            return tirx.For(
                node.loop_var, node.min, node.extent, node.kind, body, node.thread_binding,
                node.annotations,
            )  # fmt: skip
        if not isinstance(node, sblocks.SBlockRealize):
            return node
        block, values = node.block, list(node.iter_values)
        if _is_empty(block) or (block.writes and {accessed_buffer(r) for r in block.writes} <= unused):
            return None
        if _reduces_nothing(block):
            spatial = [n for n, axis in enumerate(block.iter_vars) if axis.iter_type == axis.DataPar]
            axes, values = [block.iter_vars[n] for n in spatial], [values[n] for n in spatial]
            block = sblock_with(block, iter_vars=axes, reads=[], body=block.init, init=None)
        return sblocks.SBlockRealize(values, node.predicate, _without_dead_loads(block))


    def _without_dead_loads(block: Any) -> Any:
        """A concatenation or a padding names its empty operands in branches that are never taken."""
        reads = [region for region in block.reads if not has_zero_extent(accessed_buffer(region).shape)]
        if len(reads) == len(block.reads):
            return block

        def replace(load: Any) -> Any:
            buffer = accessed_buffer(load)
            return tirx.const(0, buffer.dtype) if has_zero_extent(buffer.shape) else load

        body = rewrite(block.body, BufferRead, replace)
        return sblock_with(block, reads=reads, body=body)


    def _leaves(node: Any) -> Iterator[Any]:
        if isinstance(node, tirx.SeqStmt):
            for part in node.seq:
                yield from _leaves(part)
        elif isinstance(node, tirx.For):
            yield from _leaves(node.body)
        elif isinstance(node, sblocks.SBlockRealize):
            yield node.block


    def _was_reduced_over(loop: Any) -> bool:
        """Whether `loop` is a reduction axis of a block that is left with its initial value alone."""
        node = loop.body
        while isinstance(node, tirx.For):
            node = node.body
        if not isinstance(node, sblocks.SBlockRealize) or not _reduces_nothing(node.block):
            return False
        bindings = zip(node.block.iter_vars, node.iter_values, strict=True)
        return any(v.same_as(loop.loop_var) and axis.iter_type != axis.DataPar for axis, v in bindings)


    def _is_empty(block: Any) -> bool:
        return bool(block.writes) and all(
            has_zero_extent(accessed_buffer(region).shape) for region in block.writes
        )


    def _reduces_nothing(block: Any) -> bool:
        extents = [axis.dom.extent for axis in block.iter_vars if axis.iter_type == axis.CommReduce]
        return block.init is not None and has_zero_extent(extents)
